// A matrix product. Each thread keeps ROWS rows by FOURS vec4s of the result in registers.
// If SHARED, a group is SIDE by SIDE threads, which stage SIDE vec4s of depth of both matrices at a time.
#include "include/kernel.glsl"

int batch, first_row, first_four;
y_type sum[ROWS * FOURS];

a_type read_left(int row, int k) {
    return a(batch * p_a_batch + min(row, p_rows - 1) * p_depth + k);
}

b_type read_right(int line, int four) {
    return b(batch * p_b_batch + line * p_fours + min(four, p_fours - 1));
}

#if SHARED
#define SPACING SIDE
shared a_type left_tile[SIDE][ROWS * SIDE];
shared b_type right_tile[4 * SIDE][FOURS * SIDE];
int across, down;
#define LEFT(r, k) left_tile[k][down + (r) * SIDE]
#define RIGHT(line, f) right_tile[line][across + (f) * SIDE]
#else
#define SPACING 1
#define LEFT(r, k) read_left(first_row + (r), k)
#define RIGHT(line, f) read_right(line, first_four + (f))
#endif

void accumulate(int k) {
    a_type left[ROWS];
    for (int r = 0; r < ROWS; r++) left[r] = LEFT(r, k);
    UNROLL(f, FOURS) {
        b_type right[4];
        for (int j = 0; j < 4; j++) right[j] = RIGHT(4 * k + j, f);
        for (int r = 0; r < ROWS; r++) {
            for (int j = 0; j < 4; j++) sum[r * FOURS + f] += left[r][j] * right[j];
        }
    }
}

void main() {
#if SHARED
    batch = group_index();
#else
    batch = thread_index();
    if (batch >= p_threads) return;
#endif
    first_four = peel(batch, p_across) * FOURS * SPACING;
    first_row = peel(batch, p_down) * ROWS * SPACING;
    for (int r = 0; r < ROWS; r++) for (int f = 0; f < FOURS; f++) sum[r * FOURS + f] = y_type(0);
#if SHARED
    across = int(gl_LocalInvocationID.x) % SIDE;
    down = int(gl_LocalInvocationID.x) / SIDE;
    first_four += across;
    first_row += down;
    for (int first = 0; first < p_depth; first += SIDE) {
        barrier();
        for (int r = 0; r < ROWS; r++) {
            LEFT(r, across) = read_left(first_row + r * SIDE, min(first + across, p_depth - 1));
        }
        for (int j = 0; j < 4; j++) {
            int line = 4 * min(first + down, p_depth - 1) + j;
            for (int f = 0; f < FOURS; f++) RIGHT(4 * down + j, f) = read_right(line, first_four + f * SIDE);
        }
        memoryBarrierShared();
        barrier();
        int count = min(SIDE, p_depth - first);
        for (int k = 0; k < count; k++) accumulate(k);
    }
#else
    for (int k = 0; k < p_depth; k++) accumulate(k);
#endif
    UNROLL(r, ROWS) {
        UNROLL(f, FOURS) {
            int row = first_row + r * SPACING, four = first_four + f * SPACING;
            int nth = r * FOURS + f;
            if (row < p_rows && four < p_fours) store_nth_y(nth, (batch * p_rows + row) * p_fours + four, sum[nth]);
        }
    }
}
