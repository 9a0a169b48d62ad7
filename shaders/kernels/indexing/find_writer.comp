// y[t] is the least i with targets[i] == t, or -1. `order` lists each i as a stable sort of the targets does.
#include "include/kernel.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int low = 0, high = p_count - 1;
    while (low < high) {
        int middle = (low + high) >> 1;
        if (targets(order(middle)) < index) low = middle + 1;
        else high = middle;
    }
    store_y(index, targets(order(low)) == index ? order(low) : -1);
}
