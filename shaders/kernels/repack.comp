// Packs or unpacks four pixels of one slice at a time, which is the transpose of four vec4s.
// With INTERLEAVED, x is pixels of three channels, as in NHWC: four of them are three vec4s.
#include "include/kernel.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
#if INTERLEAVED
    vec4 a = x(3 * index), b = x(3 * index + 1), c = x(3 * index + 2);
    store_nth_y(0, 4 * index, vec4(a.xyz, 0.0));
    store_nth_y(1, 4 * index + 1, vec4(a.w, b.xy, 0.0));
    store_nth_y(2, 4 * index + 2, vec4(b.zw, c.x, 0.0));
    store_nth_y(3, 4 * index + 3, vec4(c.yzw, 0.0));
#else
    int batch = index;
    int quad = peel(batch, p_quads);
    int channel = 4 * peel(batch, p_slices);
    int first = (batch * p_channels + channel) * p_quads.x + quad;
    int used = p_channels - channel;
    mat4 block;
#if PACKS
    for (int i = 0; i < 4; i++) block[i] = x(first + min(i, used - 1) * p_quads.x);
    block = transpose(block);
    for (int i = 0; i < 4; i++) store_nth_y(i, 4 * index + i, without_spare_lanes(block[i], used));
#else
    for (int i = 0; i < 4; i++) block[i] = x(4 * index + i);
    block = transpose(block);
    for (int i = 0; i < 4; i++) {
        if (i < used) store_y(first + i * p_quads.x, block[i]);
    }
#endif
#endif
}
