// Ends a concatenation whose parts lie whole, one after another, in x: it takes a row of each in turn.
#include "include/kernel.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int row = index;
    int inner = peel(row, p_inner);
    int position = peel(row, p_length);
    store_y(index, x((origins(position) + row * lengths(position)) * p_inner.x + inner));
}
