// A depthwise convolution of one slice at ROWS by PIXELS neighbouring places, which share their reads.
// It takes TAP_ROWS by TAPS taps in each step; a small kernel is a single step.
#include "include/weights.glsl"

#define WINDOW_TAPS (TAP_ROWS * TAPS)

// `start` is the slice's bias.
void slide_window(out vec4 totals[ROWS * PIXELS], vec4 start, int batch, int slice, int row, int column) {
    int plane = (batch * p_slices.x + slice) * p_height * p_width;
    for (int r = 0; r < ROWS; r++) for (int p = 0; p < PIXELS; p++) totals[r * PIXELS + p] = start;
#if LOOPS
    for (int step = 0; step < STEPS; step++) {
#else
    {
        const int step = 0;
#endif
        int top = row * ROW_STRIDE - p_top;
        int left = column * STRIDE - p_left;
#if LOOPS
        int rest = step;
        left += peel(rest, p_row_steps) * TAPS * GAP;
        top += rest * TAP_ROWS * ROW_GAP;
#endif
        int first = (slice * STEPS + step) * WINDOW_TAPS;
        HOLD(taps, window, first, WINDOW_TAPS)
        vec4 weight[WINDOW_TAPS];
        for (int i = 0; i < WINDOW_TAPS; i++) weight[i] = HELD(taps, window, first, i);
        // Taps that fall on the same input are the same expression, which the compiler reads once.
        UNROLL(r, ROWS) {
            UNROLL(p, PIXELS) {
                vec4 inputs[WINDOW_TAPS];
                for (int i = 0; i < TAP_ROWS; i++) {
                    for (int j = 0; j < TAPS; j++) {
                        int at_row = top + (r * ROW_STRIDE + i * ROW_GAP);
                        int at_column = left + (p * STRIDE + j * GAP);
                        bool inside = uint(at_row) < uint(p_height) && uint(at_column) < uint(p_width);
                        vec4 element = x(inside ? plane + at_row * p_width + at_column : 0);
                        inputs[i * TAPS + j] = mix(vec4(0.0), element, bvec4(inside));
                    }
                }
                for (int i = 0; i < WINDOW_TAPS; i++) {
                    totals[r * PIXELS + p] = fma(weight[i], inputs[i], totals[r * PIXELS + p]);
                }
            }
        }
    }
}
