// The maximum, sum or mean of a window of ROWS by COLUMNS, four channels at a time.
#include "include/emit.glsl"

void main() {
    int batch = thread_index();
    if (batch >= p_threads) return;
    int column = peel(batch, p_size(3));
    int row = peel(batch, p_size(2));
    int slice = peel(batch, p_size(1));
    int height = p_extent(0), width = p_extent(1);
    int plane = (batch * p_out_slices + slice) * height * width;

    vec4 total = vec4(MAX == 1 ? uintBitsToFloat(0xFF800000u) : 0.0);
    int count = 0;
    for (int i = 0; i < ROWS; i++) {
        int at_row = row * p_stride(0) - p_before(0) + i * p_gap(0);
        int near_row = clamp(at_row, 0, height - 1);
        for (int j = 0; j < COLUMNS; j++) {
            int at_column = column * p_stride(1) - p_before(1) + j * p_gap(1);
            int near_column = clamp(at_column, 0, width - 1);
            bool inside = at_row == near_row && at_column == near_column;
            vec4 element = x(plane + near_row * width + near_column);
#if MAX
            total = mix(total, max(total, element), bvec4(inside));
#else
            total = mix(total, total + element, bvec4(inside));
#endif
#if COUNTS_PADDING
            count += int(at_row < height + p_after(0) && at_column < width + p_after(1));
#else
            count += int(inside);
#endif
        }
    }
#if MEAN
    total /= float(max(count, 1));
#endif
    emit(without_spare_lanes(total, p_out_channels - 4 * slice), batch, slice, row, column, 0);
}
