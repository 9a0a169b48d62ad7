// A matrix product. Each thread keeps ROWS rows by FOURS vec4s of the result in registers.
#include "include/kernel.glsl"

void main() {
    int batch = thread_index();
    if (batch >= p_threads) return;
    int first_four = peel(batch, p_across) * FOURS;
    int first_row = peel(batch, p_down) * ROWS;

    y_type sum[ROWS][FOURS];
    for (int r = 0; r < ROWS; r++) for (int f = 0; f < FOURS; f++) sum[r][f] = y_type(0);
    for (int k = 0; k < p_depth; k++) {
        a_type left[ROWS];
        for (int r = 0; r < ROWS; r++) left[r] = a(batch * p_a_batch + min(first_row + r, p_rows - 1) * p_depth + k);
        for (int f = 0; f < FOURS; f++) {
            int at = batch * p_b_batch + 4 * k * p_fours + min(first_four + f, p_fours - 1);
            for (int j = 0; j < 4; j++) {
                b_type right = b(at + j * p_fours);
                for (int r = 0; r < ROWS; r++) sum[r][f] += left[r][j] * right;
            }
        }
    }
    for (int r = 0; r < ROWS; r++) for (int f = 0; f < FOURS; f++) {
        if (first_row + r < p_rows && first_four + f < p_fours) {
            store_y((batch * p_rows + first_row + r) * p_fours + first_four + f, sum[r][f]);
        }
    }
}
