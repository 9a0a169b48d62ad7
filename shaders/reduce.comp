// One pass of a reduction of (outer, length, inner) to (outer, parts, inner).
// Part j takes every parts-th element from j on, so that neighbouring threads read neighbouring memory.
#include "include/kernel.glsl"
#include "include/maths.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int outer = index;
    int inner = peel(outer, p_inner);
    int part = peel(outer, p_parts);
    int start = outer * p_length * p_inner.x + inner;
    y_type total = x(start + part * p_inner.x);
    for (int i = part + p_parts.x; i < p_length; i += p_parts.x) {
        y_type element = x(start + i * p_inner.x);
        total = COMBINE(total, element);
    }
    store_y(index, total);
}
