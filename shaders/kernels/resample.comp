// Resizes pictures by tables of taps. A table entry is two indices, then their weights.
// A thread makes one pixel of SLICES slices, which share the entries.
#include "include/emit.glsl"

void main() {
    int batch = thread_index();
    if (batch >= p_threads) return;
    int column = peel(batch, p_size(3));
    int row = peel(batch, p_size(2));
    int slice = SLICES * peel(batch, p_size(1));
    int width = p_extent(1);
    int pixels = p_extent(0) * width;
    int plane = (batch * p_out_slices + slice) * pixels;
    vec4 totals[SLICES];
#if PICKS
    int at = plane + int(rows(row).x) * width + int(columns(column).x);
    for (int s = 0; s < SLICES; s++) totals[s] = x(at + s * pixels);
#else
    for (int s = 0; s < SLICES; s++) totals[s] = vec4(0.0);
    for (int i = 0; i < ROW_PAIRS; i++) {
        vec4 down = rows(row * ROW_PAIRS + i);
        ivec2 line = plane + ivec2(down.xy) * width;
        for (int j = 0; j < COLUMN_PAIRS; j++) {
            vec4 across = columns(column * COLUMN_PAIRS + j);
            for (int s = 0; s < SLICES; s++) {
                ivec2 at = ivec2(across.xy) + s * pixels;
                totals[s] += (x(line.x + at.x) * across.z + x(line.x + at.y) * across.w) * down.z
                           + (x(line.y + at.x) * across.z + x(line.y + at.y) * across.w) * down.w;
            }
        }
    }
#endif
    for (int s = 0; s < SLICES; s++) emit(totals[s], batch, slice + s, row, column, 0);
}
