// Resizes pictures by tables of taps. A table entry is two indices, then their weights.
#include "include/emit.glsl"

void main() {
    int batch = thread_index();
    if (batch >= p_threads) return;
    int column = peel(batch, p_size(3));
    int row = peel(batch, p_size(2));
    int slice = peel(batch, p_size(1));
    int width = p_extent(1);
    int plane = (batch * p_out_slices + slice) * p_extent(0) * width;
#if PICKS
    vec4 total = x(plane + int(rows(row).x) * width + int(columns(column).x));
#else
    vec4 total = vec4(0.0);
    for (int i = 0; i < ROW_PAIRS; i++) {
        vec4 down = rows(row * ROW_PAIRS + i);
        ivec2 line = plane + ivec2(down.xy) * width;
        for (int j = 0; j < COLUMN_PAIRS; j++) {
            vec4 across = columns(column * COLUMN_PAIRS + j);
            ivec2 at = ivec2(across.xy);
            total += (x(line.x + at.x) * across.z + x(line.x + at.y) * across.w) * down.z
                   + (x(line.y + at.x) * across.z + x(line.y + at.y) * across.w) * down.w;
        }
    }
#endif
    emit(total, batch, slice, row, column, 0);
}
