// Goes through a block of a row's candidates, best first, and keeps those that no kept box overlaps.
#include "kernels/suppression/notes.glsl"

#if FEEDBACK
uint taken[32];
#define TAKEN(word) taken[word]
#else
// Each thread's own, but an array that is indexed at run time would not stay in the registers.
shared uint taken[32 * GROUP_SIZE];
#define TAKEN(word) taken[(word) * GROUP_SIZE + int(gl_LocalInvocationID.x)]
#endif

void main() {
    int row = thread_index();
    if (row >= p_threads) return;
    int count = min(counts(row) - p_start, p_block);
    int most = min(limit(0), p_capacity);
    int total = max(kept_counts(row), 0);
    for (int candidate = 0; candidate < count && total < most; candidate++) {
        if ((candidate & 31) == 0) TAKEN(candidate >> 5) = 0u;
        int note = note_start(row, candidate);
        bool is_suppressed = notes(note + IS_SUPPRESSED) != 0u;
        uint words = notes(note + WORDS_IN_USE);
        for (; words != 0u && !is_suppressed; words &= words - 1u) {
            int word = min(findLSB(words), candidate >> 5);
            is_suppressed = (notes(note + OVERLAPS + word) & TAKEN(word)) != 0u;
        }
        if (is_suppressed) continue;
        TAKEN(candidate >> 5) |= 1u << uint(candidate & 31);
#if !FEEDBACK
        store_kept(row * p_capacity + total, ids(row * p_boxes + p_start + candidate));
#endif
        total++;
    }
#if FEEDBACK
    store_choices(row * CHOICE_WORDS, total);
    for (int word = 0; word < 32; word++) store_nth_choices(1 + word, row * CHOICE_WORDS + 1 + word, int(TAKEN(word)));
#else
    store_kept_counts(row, total);
    if (total >= most) store_counts(row, 0);  // later blocks then have nothing to do
#endif
}
