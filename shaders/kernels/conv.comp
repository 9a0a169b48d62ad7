// Convolution. A thread keeps PIXELS pixels of SLICES output slices in registers.
//
// Each step of its one loop takes TAPS taps of one kernel row and one input slice. The pixels are neighbours,
// which share their reads, or lie p_spacing apart if SPREAD, so that neighbouring threads read neighbouring
// memory. If SHARED, a work group stages its weights in shared memory, STAGE steps at a time.
#include "include/emit.glsl"
#include "include/tiles.glsl"

#define STEP_TAPS TAPS
#if SPREAD
#define SPACING p_spacing
#else
#define SPACING 1
#endif

#ifdef SHARED
shared vec4 staged[STAGE * SLICES * TAPS * LANES];
#define WEIGHTS(i) staged[i]
#else
#define WEIGHTS w
#endif
#include "include/products.glsl"

int batch, row, column;

// The input of a pointwise layer may be made here, from x: by elementwise work, or by picking channels.
vec4 source(int at, int slice, int p) {
#if defined(PROLOGUE)
    return prologue(x(at), at, ivec4(batch, slice, row, column + p * SPACING));
#elif defined(PICKS)
    ivec4 channels = picks(slice);
    vec4 picked;
    for (int j = 0; j < 4; j++) picked[j] = lane_of(x(at + ((channels[j] >> 2) - slice) * p_plane), channels[j]);
    return picked;
#else
    return x(at);
#endif
}

// `origin` is the first input slice; `top` and `left` are where the first pixel's window starts.
void accumulate(int step, int weights, int origin, int top, int left) {
#if !POINTWISE
    left += peel(step, p_row_steps) * TAPS * GAP;
    top += peel(step, p_kernel_rows) * p_row_gap;
#endif
    int start = origin + step * p_plane + top * p_width + left;

    // Taps that fall on the same input are the same expression, which the compiler reads once.
    vec4 inputs[PIXELS * TAPS];
    UNROLL(p, PIXELS) {
        for (int i = 0; i < TAPS; i++) {
            int offset = p * SPACING * STRIDE + i * GAP;
            int at = start + offset;
#if PADDED
            bool inside = uint(top) < uint(p_height) && uint(left + offset) < uint(p_width);
            inputs[p * TAPS + i] = mix(vec4(0.0), x(inside ? at : 0), bvec4(inside));
#else
            inputs[p * TAPS + i] = source(at, step, p);
#endif
        }
    }
    add_products(inputs, weights);
}

void main() {
#ifndef UNIFORM
    if (thread_index() >= p_threads) return;
#endif
    int block;
    int tile = deal_tile(block);
    batch = min(tile, p_tiles - 1);
    // The last tile of a row and the last block move back to end at the edge, so nothing needs a bounds test.
    column = peel(batch, p_row_tiles);
#if !SPREAD
    column = min(column * PIXELS, p_columns - PIXELS);
#endif
    row = peel(batch, p_rows);
    int slice = min(block * SLICES, p_out_slices - SLICES);

    int origin = batch * p_in_slices * p_plane;
#if GROUPED
    origin += origins(block) * p_plane;
#endif
    start_sums(block);
    int top = row * p_row_stride - p_top;
    int left = column * STRIDE - p_left;
    int weights = block * p_steps * STEP_WEIGHTS;
#ifdef SHARED
    for (int first = 0; first < p_steps; first += STAGE) {
        int count = min(STAGE, p_steps - first);
        barrier();
        for (int i = int(gl_LocalInvocationID.x); i < count * STEP_WEIGHTS; i += GROUP_SIZE) {
            staged[i] = w(weights + first * STEP_WEIGHTS + i);
        }
        memoryBarrierShared();
        barrier();
        for (int step = 0; step < count; step++) accumulate(first + step, step * STEP_WEIGHTS, origin, top, left);
    }
#else
    int step = 0;
    do accumulate(step, weights + step * STEP_WEIGHTS, origin, top, left);
    while (++step < p_steps);
#endif

    if (tile >= p_tiles) return;
    UNROLL(s, SLICES) {
        UNROLL(p, PIXELS) {
            emit(sum[p * SLICES + s], batch, slice + s, row, column + p * SPACING, p);
        }
    }
}
