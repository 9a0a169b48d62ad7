// A running total along the middle axis of (outer, length, inner), one chunk to a thread.
// TOTALS gives only each chunk's total. SEEDED starts each chunk from the total of those before it.
// With FEEDBACK, a thread has one element, and goes through its chunk up to that.
#include "include/kernel.glsl"

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int outer = index;
    int inner = peel(outer, p_inner);
#if FEEDBACK && !TOTALS
    int own = peel(outer, p_line);
    int stop = p_reverse != 0 ? p_length - own : own + 1;
    int chunk = quotient(stop - 1, p_chunk);
#else
    int chunk = peel(outer, p_chunks);
    int stop = min((chunk + 1) * p_chunk.x, p_length);
#endif
#if SEEDED
    y_type total = seeds((outer * p_chunks.x + chunk) * p_inner.x + inner);
#else
    y_type total = y_type(NEUTRAL);
#endif
    for (int i = chunk * p_chunk.x; i < stop; i++) {
        int at = (outer * p_length + (p_reverse != 0 ? p_length - 1 - i : i)) * p_inner.x + inner;
        y_type next = COMBINE(total, x(at));
#if !TOTALS
        store_y(at, p_exclusive != 0 ? total : next);
#endif
        total = next;
    }
#if TOTALS
    store_y(index, total);
#endif
}
