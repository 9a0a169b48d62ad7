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

void main() {
    int thread = thread_index();
    if (thread >= p_threads) return;
    int at;
    ivec4 tile = find_tile(thread, at);
    vec4 v[6][6];
    UNROLL(j, 6) {
        for (int i = 0; i < 6; i++) v[i][j] = x(at + (6 * i + j) * p_threads);
        transform(v[0][j], v[1][j], v[2][j], v[3][j], v[4][j], v[5][j]);
    }
    vec4 offset = bias(tile.y);
    UNROLL(i, 4) {
        transform(v[i][0], v[i][1], v[i][2], v[i][3], v[i][4], v[i][5]);
        UNROLL(j, 4) {
            int row = tile.z + i, column = tile.w + j;
            if (row < p_out_height && column < p_out_width) emit(v[i][j] + offset, tile.x, tile.y, row, column, 0);
        }
    }
}
