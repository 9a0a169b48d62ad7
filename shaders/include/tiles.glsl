// Deals tiles of pixels and blocks of output slices to threads. A chunk of tiles goes through every block
// while its input is still in the cache.
#include "include/kernel.glsl"

// Returns the tile, which may be past the last. Neighbouring threads have neighbouring tiles of one block.
int deal_tile(out int block) {
#ifdef UNIFORM
    // A chunk is a work group. Only if the block comes from the group's index does a compiler see that.
    int chunk = group_index(), tile = int(gl_LocalInvocationID.x);
#else
    int chunk = thread_index();
    int tile = peel(chunk, p_chunk_tiles);
#endif
    block = peel(chunk, p_blocks);
    return tile + chunk * p_chunk_tiles.x;
}
