// Writes (batch, class, box) for the kept boxes of all rows, one row after another, and then zeros.
#include "include/kernel.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int row = 0, high = p_rows - 1;
    while (row < high) {
        int middle = (row + high) >> 1;
        if (ends(middle) <= index) row = middle + 1;
        else high = middle;
    }
    int start = row == 0 ? 0 : ends(max(row - 1, 0));
    int batch = row;
    int label = peel(batch, p_classes);
    int box = kept(row * p_capacity + clamp(index - start, 0, p_capacity - 1));
    ivec3 entry = index < ends(row) ? ivec3(batch, label, box) : ivec3(0);
    for (int i = 0; i < 3; i++) store_nth_y(i, 3 * index + i, entry[i]);
}
