// One element, or four, of an elementwise expression. RESULT reads the inputs at `index` or `position`.
// PLACE is where it goes.
#include "include/kernel.glsl"
#include "code"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
#if RANK > 0
    int position[RANK];
    int rest = index;
    for (int axis = RANK - 1; axis > 0; axis--) position[axis] = peel(rest, p_size(axis));
    position[0] = rest;
#endif
    y_type result = RESULT;
#if RAGGED
    int plane = quotient(index, p_pixels);
    result = without_spare_lanes(result, p_channels - 4 * peel(plane, p_slices));
#endif
    store_y(PLACE, result);
}
