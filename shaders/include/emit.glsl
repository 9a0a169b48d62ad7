// For kernels that write a packed output y and take an epilogue: dispatch with code=epilogue(step).
#include "include/kernel.glsl"
#include "code"

// Applies the fused elementwise work to one result and stores it. The result's spare lanes must be zero.
void emit(vec4 result, int batch, int slice, int row, int column, int nth) {
    int index = ((batch * p_out_slices + slice) * p_out_height + row) * p_out_width + column;
    store_nth_y(nth, index, finish(result, index, ivec4(batch, slice, row, column)));
}
