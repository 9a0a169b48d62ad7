// Depthwise convolution. A thread makes ROWS by PIXELS outputs of one slice, so neighbours share their reads.
// It takes TAP_ROWS by TAPS taps in each step; a small kernel is a single step.
#include "include/emit.glsl"

#define STEP_TAPS (TAP_ROWS * TAPS)

void main() {
    int batch = thread_index();
    if (batch >= p_threads) return;
    // The last tile of each axis moves back to end at the edge, so no store needs a bounds test.
    int column = min(peel(batch, p_row_tiles) * PIXELS, p_out_width - PIXELS);
    int row = min(peel(batch, p_column_tiles) * ROWS, p_out_height - ROWS);
    int slice = peel(batch, p_slices);
    int plane = (batch * p_out_slices + slice) * p_height * p_width;

    vec4 sum[ROWS * PIXELS];
    vec4 start = bias(slice);
    for (int r = 0; r < ROWS; r++) for (int p = 0; p < PIXELS; p++) sum[r * PIXELS + p] = start;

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
        vec4 weight[STEP_TAPS];
        for (int i = 0; i < TAP_ROWS; i++) {
            for (int j = 0; j < TAPS; j++) weight[i * TAPS + j] = w((slice * STEPS + step) * STEP_TAPS + i * TAPS + j);
        }
        // Taps that fall on the same input are the same expression, which the compiler reads once.
        UNROLL(r, ROWS) {
            UNROLL(p, PIXELS) {
                vec4 inputs[STEP_TAPS];
                for (int i = 0; i < TAP_ROWS; i++) {
                    for (int j = 0; j < TAPS; j++) {
                        int at_row = top + (r * ROW_STRIDE + i * ROW_GAP);
                        int at_column = left + (p * STRIDE + j * GAP);
                        bool inside = uint(at_row) < uint(p_height) && uint(at_column) < uint(p_width);
                        vec4 element = x(inside ? plane + at_row * p_width + at_column : 0);
                        inputs[i * TAPS + j] = mix(vec4(0.0), element, bvec4(inside));
                    }
                }
                for (int i = 0; i < TAP_ROWS; i++) {
                    for (int j = 0; j < TAPS; j++) sum[r * PIXELS + p] += weight[i * TAPS + j] * inputs[i * TAPS + j];
                }
            }
        }
    }
    UNROLL(r, ROWS) {
        UNROLL(p, PIXELS) {
            emit(sum[r * PIXELS + p], batch, slice, row + r, column + p, p);
        }
    }
}
