// Convolution. A thread keeps PIXELS neighbouring pixels of SLICES output slices in registers.
//
// Each step of its one loop takes TAPS taps of one kernel row and one input slice, of which LANES
// channels are real. Weights are stored in the order in which they are read. If SHARED, a work group has
// one block of output slices, and stages their weights in shared memory, STAGE steps at a time.
#include "include/emit.glsl"

#define SLICE_WEIGHTS (TAPS * LANES)
#define STEP_WEIGHTS (SLICES * SLICE_WEIGHTS)

#if SHARED
shared vec4 staged[STAGE * STEP_WEIGHTS];
#define WEIGHT(i) staged[i]
#else
#define WEIGHT(i) w(i)
#endif

vec4 sum[PIXELS * SLICES];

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
            int offset = p * STRIDE + i * GAP;
            int at = start + offset;
#if PADDED
            bool inside = uint(top) < uint(p_height) && uint(left + offset) < uint(p_width);
            inputs[p * TAPS + i] = mix(vec4(0.0), x(inside ? at : 0), bvec4(inside));
#else
            inputs[p * TAPS + i] = x(at);
#endif
        }
    }
    UNROLL(s, SLICES) {
        vec4 weight[SLICE_WEIGHTS];
        for (int i = 0; i < SLICE_WEIGHTS; i++) weight[i] = WEIGHT(weights + s * SLICE_WEIGHTS + i);
        // One output at a time: on a CPU that keeps its weights in registers.
        UNROLL(lane, OUT_LANES) {
            for (int p = 0; p < PIXELS; p++) {
                float total = sum[p * SLICES + s][lane];
                for (int i = 0; i < TAPS; i++) {
                    for (int j = 0; j < LANES; j++) total += weight[i * LANES + j][lane] * inputs[p * TAPS + i][j];
                }
                sum[p * SLICES + s][lane] = total;
            }
        }
    }
}

void main() {
    int chunk = thread_index();
#if !SHARED
    if (chunk >= p_threads) return;
#endif
    // A chunk of tiles goes through every block of slices while its input is still in the cache.
    int tile = peel(chunk, p_chunk_tiles);
    int block = peel(chunk, p_blocks);
    tile += chunk * p_chunk_tiles.x;
    int batch = min(tile, p_tiles - 1);
    // The last tile of a row and the last block move back to end at the edge, so nothing needs a bounds test.
    int column = min(peel(batch, p_row_tiles) * PIXELS, p_columns - PIXELS);
    int row = peel(batch, p_rows);
    int slice = min(block * SLICES, p_out_slices - SLICES);

    int origin = batch * p_in_slices * p_plane;
#if GROUPED
    origin += origins(block) * p_plane;
#endif
    for (int s = 0; s < SLICES; s++) {
        vec4 start = bias(block * SLICES + s);
        for (int p = 0; p < PIXELS; p++) sum[p * SLICES + s] = start;
    }
    int top = row * p_row_stride - p_top;
    int left = column * STRIDE - p_left;
    int weights = block * p_steps * STEP_WEIGHTS;
#if SHARED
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
    for (int step = 0; step < p_steps; step++) accumulate(step, weights + step * STEP_WEIGHTS, origin, top, left);
#endif

    if (tile >= p_tiles) return;
    UNROLL(s, SLICES) {
        UNROLL(p, PIXELS) {
            emit(sum[p * SLICES + s], batch, slice + s, row, column + p, p);
        }
    }
}
