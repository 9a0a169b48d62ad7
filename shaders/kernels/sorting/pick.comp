// Merges each two sorted runs of a row into one, of which the first p_merged entries are kept.
// A place finds its own entry, by a binary search for how many of the first run come before it.
#include "kernels/sorting/entries.glsl"

int row_start;

bool precedes(int a, int b) {
    uint key = key_at(row_start, a), other = key_at(row_start, b);
    return key < other || (key == other && id_at(row_start, a) < id_at(row_start, b));
}

void main() {
    int index = thread_index();
    if (index >= p_threads) return;
    int row = index;
    int pair = peel(row, p_new_length);
    int place = peel(pair, p_merged);
    row_start = row * p_length;
    int first = 2 * pair * p_sorted;
    int second = min(first + p_sorted, p_length), stop = min(second + p_sorted, p_length);
    int low = max(place - (stop - second), 0), high = min(place, second - first);
#if COUNTED
    // Entries that do not count have the last key. Where only they are left, any of them will do.
    int halfway = place >> 1;
    bool is_past = key_at(row_start, min(first + halfway, second - 1)) == LAST_KEY
        && key_at(row_start, min(second + halfway, stop - 1)) == LAST_KEY;
    if (is_past) {
        store_entry(index, LAST_KEY, 0);
        return;
    }
#endif
    while (low < high) {
        int middle = (low + high) >> 1;
        if (precedes(first + middle, second + place - middle - 1)) low = middle + 1;
        else high = middle;
    }
    int a = first + low, b = second + place - low;
    bool takes_first = b >= stop || (a < second && precedes(a, min(b, stop - 1)));
    int picked = takes_first ? a : b;
    store_entry(index, key_at(row_start, picked), id_at(row_start, picked));
}
