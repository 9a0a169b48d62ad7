// Packs or unpacks four pixels of one slice at a time, which is the transpose of four vec4s.
#include "include/kernel.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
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
}
