// The sums of a dense convolution: SLICES output slices at each of POINTS pixels, in registers.
//
// One step takes STEP_TAPS inputs for each pixel, of which LANES channels are real. Weights are stored in the
// order in which they are read, and WEIGHTS reads one.
#include "include/weights.glsl"

#define SLICE_WEIGHTS (STEP_TAPS * LANES)
#define STEP_WEIGHTS (SLICES * SLICE_WEIGHTS)

vec4 sum[POINTS * SLICES];

void start_sums(int block) {
    HOLD(biases, bias, block * SLICES, SLICES)
    UNROLL(s, SLICES) {
        vec4 start = HELD(biases, bias, block * SLICES, s);
        for (int p = 0; p < POINTS; p++) sum[p * SLICES + s] = start;
    }
}

void add_products(vec4 inputs[POINTS * STEP_TAPS], int first) {
    HOLD(weights, WEIGHTS, first, STEP_WEIGHTS)
    UNROLL(s, SLICES) {
        vec4 weight[SLICE_WEIGHTS];
        for (int i = 0; i < SLICE_WEIGHTS; i++) weight[i] = HELD(weights, WEIGHTS, first, s * SLICE_WEIGHTS + i);
        // One output at a time: on a CPU that keeps its weights in registers.
        UNROLL(lane, OUT_LANES) {
            for (int p = 0; p < POINTS; p++) {
                float total = sum[p * SLICES + s][lane];
                for (int i = 0; i < STEP_TAPS; i++) {
                    for (int j = 0; j < LANES; j++) {
                        total = fma(weight[i * LANES + j][lane], inputs[p * STEP_TAPS + i][j], total);
                    }
                }
                sum[p * SLICES + s][lane] = total;
            }
        }
    }
}
