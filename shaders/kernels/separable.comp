// A depthwise convolution, the elementwise work `inner`, and a pointwise convolution. A thread keeps ROWS by
// PIXELS pixels of SLICES output slices in registers, and makes each input slice for them as it needs it.
#include "include/emit.glsl"
#include "include/tiles.glsl"
#include "include/window.glsl"

#define STEP_TAPS 1
#define WEIGHTS w
#include "include/products.glsl"

void main() {
#ifndef UNIFORM
    if (thread_index() >= p_threads) return;
#endif
    int block;
    int tile = deal_tile(block);
    int batch = min(tile, p_tiles - 1);
    int column = min(peel(batch, p_row_tiles) * PIXELS, p_out_width - PIXELS);
    int row = min(peel(batch, p_column_tiles) * ROWS, p_out_height - ROWS);
    start_sums(block);
    for (int slice = 0; slice < p_slices.x; slice++) {
        vec4 inputs[POINTS];
        slide_window(inputs, window_bias(slice), batch, slice, row, column);
        int plane = (batch * p_slices.x + slice) * p_out_height;
        UNROLL(r, ROWS) {
            UNROLL(p, PIXELS) {
                int index = (plane + row + r) * p_out_width + column + p;
                inputs[r * PIXELS + p] = inner(inputs[r * PIXELS + p], index, ivec4(batch, slice, row + r, column + p));
            }
        }
        add_products(inputs, (block * p_slices.x + slice) * STEP_WEIGHTS);
    }

    if (tile >= p_tiles) return;
    int slice = min(block * SLICES, p_out_slices - SLICES);
    UNROLL(s, SLICES) {
        UNROLL(r, ROWS) {
            UNROLL(p, PIXELS) {
                emit(sum[(r * PIXELS + p) * SLICES + s], batch, slice + s, row + r, column + p, p);
            }
        }
    }
}
