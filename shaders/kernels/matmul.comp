// A matrix product. Each thread keeps ROWS rows by FOURS vec4s of the result in registers, and each step of its
// loop takes four of the depth. If SHARED, a group is SIDE by SIDE threads, which stage SIDE steps at a time.
//
// A matrix is any strided view. With A_FOURS, B_FOURS or Y_FOURS, an access has four elements of a row; with
// B_DOWN, b's has four of a column. The strides then count such fours.
#include "include/kernel.glsl"
#include "include/weights.glsl"
#include "code"

int a_start, b_start, first_row, first_four;
FOUR sum[ROWS * FOURS];

FOUR read_left(int row, int k) {
    int start = a_start + min(row, p_rows - 1) * p_a_row;
#if A_FOURS
    return a(start + k * p_a_column);
#else
    FOUR four;
    for (int j = 0; j < 4; j++) {
        a_type element = a(start + min(4 * k + j, p_depth - 1) * p_a_column);
        four[j] = 4 * k + j < p_depth ? element : a_type(0);
    }
    return four;
#endif
}

// Row j, or with B_DOWN column j, of a block of four by four.
FOUR read_right(int k, int four, int j) {
#if B_DOWN
    return b(b_start + k * p_b_row + min(4 * four + j, p_columns - 1) * p_b_column);
#else
    int start = b_start + min(4 * k + j, p_depth - 1) * p_b_row;
#if B_FOURS
    FOUR row = b(start + min(four, p_fours - 1) * p_b_column);
#else
    FOUR row;
    for (int i = 0; i < 4; i++) row[i] = b(start + min(4 * four + i, p_columns - 1) * p_b_column);
#endif
    return A_FOURS == 1 || 4 * k + j < p_depth ? row : FOUR(0);
#endif
}

#ifdef SHARED
#define SPACING SIDE
shared FOUR left_tile[SIDE][ROWS * SIDE];
shared FOUR right_tile[4 * SIDE][FOURS * SIDE];
int across, down;
#define LEFT(r, k) left_tile[k][down + (r) * SIDE]
#define RIGHT(i) right_tile[4 * k + ((i) & 3)][across + ((i) >> 2) * SIDE]
#else
#define SPACING 1
#define LEFT(r, k) read_left(first_row + (r), k)
#define RIGHT(i) read_right(k, first_four + ((i) >> 2), (i) & 3)
#endif

void accumulate(int k) {
    FOUR left[ROWS];
    for (int r = 0; r < ROWS; r++) left[r] = LEFT(r, k);
    HOLD(block, RIGHT, 0, 4 * FOURS)
    UNROLL(f, FOURS) {
        FOUR right[4];
        for (int j = 0; j < 4; j++) right[j] = HELD(block, RIGHT, 0, 4 * f + j);
        UNROLL(column, 4) {
            for (int r = 0; r < ROWS; r++) {
                SCALAR total = sum[r * FOURS + f][column];
                for (int j = 0; j < 4; j++) {
                    total = MULTIPLY_ADD(left[r][j], B_DOWN == 1 ? right[column][j] : right[j][column], total);
                }
                sum[r * FOURS + f][column] = total;
            }
        }
    }
}

// A batch may have two axes, such as pictures and heads.
int start_of(int batch, ivec4 inner_count, int outer_stride, int inner_stride) {
    int inner = peel(batch, inner_count);
    return batch * outer_stride + inner * inner_stride;
}

void main() {
#ifdef SHARED
    int batch = group_index();
#else
    int batch = thread_index();
    if (batch >= p_threads) return;
#endif
    // A chunk of neighbouring threads has one block of columns.
    int member = peel(batch, p_chunk);
    first_four = peel(batch, p_across) * FOURS * SPACING;
    first_row = (peel(batch, p_down) * p_chunk.x + member) * ROWS * SPACING;
    a_start = p_a_offset + start_of(batch, p_a_count, p_a_outer, p_a_inner);
    b_start = p_b_offset + start_of(batch, p_b_count, p_b_outer, p_b_inner);
    for (int r = 0; r < ROWS; r++) for (int f = 0; f < FOURS; f++) sum[r * FOURS + f] = FOUR(0);
#ifdef SHARED
    across = int(gl_LocalInvocationID.x) % SIDE;
    down = int(gl_LocalInvocationID.x) / SIDE;
    first_four += across;
    first_row += down;
    for (int first = 0; first < p_steps; first += SIDE) {
        barrier();
        for (int r = 0; r < ROWS; r++) {
            LEFT(r, across) = read_left(first_row + r * SIDE, min(first + across, p_steps - 1));
        }
        for (int j = 0; j < 4; j++) {
            for (int f = 0; f < FOURS; f++) {
                FOUR four = read_right(min(first + down, p_steps - 1), first_four + f * SIDE, j);
                right_tile[4 * down + j][across + f * SIDE] = four;
            }
        }
        memoryBarrierShared();
        barrier();
        int count = min(SIDE, p_steps - first);
        for (int k = 0; k < count; k++) accumulate(k);
    }
#else
    int k = 0;
    do accumulate(k);
    while (++k < p_steps);
#endif
    int y_start = p_y_offset + start_of(batch, p_y_count, p_y_outer, p_y_inner);
    UNROLL(r, ROWS) {
        UNROLL(f, FOURS) {
            int row = first_row + r * SPACING, four = first_four + f * SPACING;
            if (row < p_rows && four < p_fours) {
                FOUR result = FINISH(sum[r * FOURS + f], batch * p_rows + row, four);
#if Y_FOURS
                store_nth_y(r * FOURS + f, y_start + row * p_y_row + four * p_y_column, result);
#else
                for (int i = 0; i < 4; i++) {
                    if (4 * four + i < p_columns) store_y(y_start + row * p_y_row + (4 * four + i) * p_y_column, result[i]);
                }
#endif
            }
        }
    }
}
