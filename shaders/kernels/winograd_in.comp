// Transforms 6x6 inputs of one slice, so that a 3x3 convolution becomes 36 pointwise ones.
#include "include/kernel.glsl"
#include "include/winograd.glsl"

void transform(inout vec4 a, inout vec4 b, inout vec4 c, inout vec4 d, inout vec4 e, inout vec4 f) {
    vec4 even4 = e - 4.0 * c, odd4 = d - 4.0 * b, even1 = e - c, odd2 = 2.0 * (d - b);
    a = 4.0 * (a - c) + even1;
    f = (f - d) - 2.0 * odd2;
    b = even4 + odd4;
    c = even4 - odd4;
    d = even1 + odd2;
    e = even1 - odd2;
}

vec4 input_at(ivec4 tile, int i, int j) {
    int row = tile.z - p_top + i, column = tile.w - p_left + j;
    bool inside = uint(row) < uint(p_height) && uint(column) < uint(p_width);
    int at = ((tile.x * p_slices + tile.y) * p_height + row) * p_width + column;
    return mix(vec4(0.0), x(inside ? at : 0), bvec4(inside));
}

void main() {
    int thread = thread_index();
    if (thread >= p_threads) return;
    int own_row = peel_row(thread), at = thread;
    ivec4 tile = find_tile(thread);
#if BY_ROWS
    // Each row of the transform is a sum of four rows from the first or the second on.
    const vec4 shares[6] = vec4[](
        vec4(4, 0, -5, 1), vec4(-4, -4, 1, 1), vec4(4, -4, -1, 1), vec4(-2, -1, 2, 1), vec4(2, -1, -2, 1), vec4(4, 0, -5, 1));
    ivec4 sources = own_row == 0 ? ivec4(0, 1, 2, 4) : own_row == 5 ? ivec4(1, 2, 3, 5) : ivec4(1, 2, 3, 4);
    vec4 v[6] = vec4[](vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0));
    for (int i = 0; i < p_terms; i++) {
        for (int j = 0; j < 6; j++) v[j] += shares[own_row][i] * input_at(tile, sources[i], j);
    }
    transform(v[0], v[1], v[2], v[3], v[4], v[5]);
    for (int j = 0; j < 6; j++) store_y(at + (6 * own_row + j) * p_position.x, v[j]);
#else
    vec4 v[6][6];
    UNROLL(i, 6) {
        for (int j = 0; j < 6; j++) v[i][j] = input_at(tile, i, j);
        transform(v[i][0], v[i][1], v[i][2], v[i][3], v[i][4], v[i][5]);
    }
    UNROLL(j, 6) {
        transform(v[0][j], v[1][j], v[2][j], v[3][j], v[4][j], v[5][j]);
        for (int i = 0; i < 6; i++) store_y(at + (6 * i + j) * p_position.x, v[i][j]);
    }
#endif
}
