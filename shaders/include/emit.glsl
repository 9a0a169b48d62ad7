// For kernels that make a picture y and take an epilogue: dispatch with code=epilogue(step).
#include "include/kernel.glsl"
#include "code"

// Applies the fused elementwise work to one result and stores it. The result's spare lanes must be zero.
void emit(vec4 result, int batch, int slice, int row, int column, int nth) {
    ivec4 position = ivec4(batch, slice, row, column);
    int index = ((batch * p_out_slices + slice) * p_out_height + row) * p_out_width + column;
    result = finish(result, index, position);
#ifdef PLACED
    // Straight to where a transpose or a concatenation would have put it.
    int at = p_place + batch * p_place_0 + slice * p_place_1 + row * p_place_2 + column * p_place_3;
#if PLACED == 4
    store_y(at, result);
#else
    for (int lane = 0; lane < PLACED_LANES; lane++) {
        if (4 * slice + lane < p_out_channels) store_y(at + lane * p_place_lane, result[lane]);
    }
#endif
#else
    store_nth_y(nth, index, result);
#endif
}
