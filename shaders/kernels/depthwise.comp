// Depthwise convolution. A thread makes ROWS by PIXELS outputs of one slice.
#include "include/emit.glsl"
#include "include/tiles.glsl"
#include "include/window.glsl"

void main() {
#ifndef UNIFORM
    if (thread_index() >= p_threads) return;
#endif
    int slice;
    int tile = deal_tile(slice);
    int batch = min(tile, p_tiles - 1);
    // The last tile of each axis moves back to end at the edge, so no store needs a bounds test.
    int column = min(peel(batch, p_row_tiles) * PIXELS, p_out_width - PIXELS);
    int row = min(peel(batch, p_column_tiles) * ROWS, p_out_height - ROWS);
    vec4 totals[ROWS * PIXELS];
    slide_window(totals, window_bias(slice), batch, slice, row, column);
    if (tile >= p_tiles) return;
    UNROLL(r, ROWS) {
        UNROLL(p, PIXELS) {
            emit(totals[r * PIXELS + p], batch, slice, row + r, column + p, p);
        }
    }
}
