#include "include/emit.glsl"
void main() {
    int i = thread_index();
    if (i >= p_threads) return;
    int ox = peel(i, p_size(2)), oy = peel(i, p_size(1)), s = peel(i, p_size(0));
    vec4 sum = vec4(0);
    for (int l = 0; l < 4; l++) { int m = 4 * s + l; if (m >= p_out_channels) break; float t = bias(s)[l];
      for (int c = 0; c < p_w_size(1); c++) for (int ky = 0; ky < p_w_size(2); ky++) for (int kx = 0; kx < p_w_size(3); kx++) {
        int ch = m / p_per_group * p_w_size(1) + c, iy = oy * p_stride(0) - p_pad(0) + ky * p_gap(0), ix = ox * p_stride(1) - p_pad(1) + kx * p_gap(1);
        if (iy >= 0 && ix >= 0 && iy < p_in(2) && ix < p_in(3)) t += x(((i * p_in(1) + (ch >> 2)) * p_in(2) + iy) * p_in(3) + ix)[ch & 3] * w(((m * p_w_size(1) + c) * p_w_size(2) + ky) * p_w_size(3) + kx);
      } sum[l] = t; }
    emit(sum, i, s, oy, ox);
}
