// Two dense layers on one pixel, with the elementwise work `inner` between them: the middle of a
// squeeze-and-excite block. A work group has one item of the batch. Weights are (input channels, output slices).
#include "include/emit.glsl"

shared vec4 hidden[MOST_HIDDEN];

void main() {
    int batch = group_index(), member = int(gl_LocalInvocationID.x);
    for (int slice = member; slice < p_hidden; slice += GROUP_SIZE) {
        vec4 total = inner_bias(slice);
        for (int i = 0; i < p_in_slices; i++) {
            vec4 four = x(batch * p_in_slices + i);
            for (int j = 0; j < 4; j++) total += four[j] * inner_w((4 * i + j) * p_hidden + slice);
        }
        total = without_spare_lanes(total, p_hidden_channels - 4 * slice);
        hidden[slice] = inner(total, batch * p_hidden + slice, ivec4(batch, slice, 0, 0));
    }
    memoryBarrierShared();
    barrier();
    for (int slice = member; slice < p_out_slices; slice += GROUP_SIZE) {
        vec4 total = bias(slice);
        for (int i = 0; i < p_hidden; i++) {
            for (int j = 0; j < 4; j++) total += hidden[i][j] * w((4 * i + j) * p_out_slices + slice);
        }
        emit(without_spare_lanes(total, p_out_channels - 4 * slice), batch, slice, 0, 0, 0);
    }
}
