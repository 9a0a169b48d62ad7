// Turns the 36 products of one tile and slice into 4x4 outputs.
#include "include/emit.glsl"
#include "include/winograd.glsl"

// The four results replace the first four arguments.
void transform(inout vec4 a, inout vec4 b, inout vec4 c, inout vec4 d, vec4 e, vec4 f) {
    vec4 sum1 = b + c, difference1 = b - c, sum2 = d + e, difference2 = d - e;
    a += sum1 + sum2;
    b = difference1 + 2.0 * difference2;
    c = sum1 + 4.0 * sum2;
    d = difference1 + 8.0 * difference2 + f;
}

void emit_row(vec4 v[6], ivec4 tile, int i, vec4 offset) {
    transform(v[0], v[1], v[2], v[3], v[4], v[5]);
    UNROLL(j, 4) {
        int row = tile.z + i, column = tile.w + j;
        if (row < p_out_height && column < p_out_width) emit(v[j] + offset, tile.x, tile.y, row, column, 0);
    }
}

void main() {
    int thread = thread_index();
    if (thread >= p_threads) return;
    int own_row = peel_row(thread), at = thread;
    ivec4 tile = find_tile(thread);
    vec4 offset = bias(tile.y);
#if BY_ROWS
    // The first row alone has a share of row 0, and the last of row 5.
    int edge = own_row == 0 ? 0 : 5;
    float power = float(1 << own_row), flip = (own_row & 1) == 0 ? 1.0 : -1.0;
    vec4 v[6] = vec4[](vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0), vec4(0.0));
    for (int i = int(own_row == 1 || own_row == 2); i <= p_terms; i++) {
        float share = i == 0 ? 1.0 : (i > 2 ? power : 1.0) * ((i & 1) == 0 ? flip : 1.0);
        for (int j = 0; j < 6; j++) v[j] += share * x(at + (6 * (i == 0 ? edge : i) + j) * p_position.x);
    }
    emit_row(v, tile, own_row, offset);
#else
    vec4 v[6][6];
    UNROLL(j, 6) {
        for (int i = 0; i < 6; i++) v[i][j] = x(at + (6 * i + j) * p_position.x);
        transform(v[0][j], v[1][j], v[2][j], v[3][j], v[4][j], v[5][j]);
    }
    UNROLL(i, 4) {
        emit_row(v[i], tile, i, offset);
    }
#endif
}
