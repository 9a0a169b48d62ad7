// One complex result of one pass of Stockham's Fourier transform, for any radix.
#include "include/kernel.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int line = index;
    int group = peel(line, p_length);
    int within = peel(group, p_done);
    int branch = peel(group, p_radix);
    int source = line * p_length.x + group * p_done.x + within;
    int turn = (branch * p_done.x + within) * p_groups;
    int angle = 0;
    vec2 total = vec2(0.0);
    for (int term = 0; term < p_radix.x; term++) {
        int at = 2 * (source + term * p_stride);
        vec2 root = vec2(roots(2 * angle), roots(2 * angle + 1));
        total += x(at) * root + x(at + 1) * vec2(-root.y, root.x);
        angle += turn;
        if (angle >= p_length.x) angle -= p_length.x;
    }
    store_nth_y(0, 2 * index, total.x);
    store_nth_y(1, 2 * index + 1, total.y);
}
