// A row's kept boxes, and after them those that `choose` has taken from a block.
#include "kernels/suppression/notes.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int row = index;
    int slot = peel(row, p_slots);
    int choice = row * CHOICE_WORDS;
    int to_pass = slot - kept_counts(row);
    int box = kept(index);
    if (to_pass >= 0 && slot < choices(choice)) {
        int word = -1;
        uint bits = 0u;
        for (; to_pass >= 0 && word < 32; to_pass--) {
            bits &= bits - 1u;
            while (bits == 0u && ++word < 32) bits = uint(choices(choice + 1 + word));
        }
        box = ids(row * p_boxes + min(p_start + 32 * word + findLSB(bits), p_boxes - 1));
    }
    store_y(index, box);
}
