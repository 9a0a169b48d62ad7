// Lists the whole chunk of each chosen champion. An entry here stands for p_span of the original elements.
#include "kernels/sorting/entries.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int champion = index;
    int member = peel(champion, p_chunk);
    int row_start = quotient(champion, p_chosen_length) * p_length;
    int i = quotient(quotient(max(chosen(champion), 0), p_span), p_chunk) * p_chunk.x + member;
    // Past the end of a row stand entries that sort last and differ from each other.
    if (i < p_length) store_entry(index, key_at(row_start, i), id_at(row_start, i));
    else store_entry(index, LAST_KEY, i * p_span.x);
}
