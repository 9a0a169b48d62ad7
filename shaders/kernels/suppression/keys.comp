// Without atomics, no list can be appended to. So every score gets a key: the last one, if it fails the threshold.
#include "include/kernel.glsl"
#include "kernels/sorting/key.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    bool passes = p_has_threshold == 0 || scores(index) > threshold(0);
    store_keys(index, passes ? ~key_of(scores(index)) : LAST_KEY);
    store_passed(index, int(passes));
}
