// Compares each candidate of a block with the kept boxes from p_first_kept on, and with the block's better ones.
#include "kernels/suppression/notes.glsl"

// The low corner, then the high one.
vec4 corners(int batch, int id) {
    vec4 box = boxes(batch * p_boxes + clamp(id, 0, p_boxes - 1));
    if (p_centred != 0) return vec4(box.xy - 0.5 * box.zw, box.xy + 0.5 * box.zw);
    return vec4(min(box.xy, box.zw), max(box.xy, box.zw));
}

bool overlap(vec4 a, vec4 b, float most) {
    vec2 sides = min(a.zw, b.zw) - max(a.xy, b.xy);
    precise float both = sides.x * sides.y;
    precise float either = (a.z - a.x) * (a.w - a.y) + (b.z - b.x) * (b.w - b.y) - both;
    return sides.x > 0.0 && sides.y > 0.0 && either > 0.0 && both / either > most;
}

void main() {
    int row = thread_index();
    if (row >= p_threads) return;
    int lane = peel(row, p_lanes);
    int count = min(counts(row) - p_start, p_block);
    if (kept_counts(row) >= p_capacity) return;
    for (int candidate = lane; candidate < count; candidate += p_lanes.x) {
        int batch = quotient(row, p_classes);
        int block_start = row * p_boxes + p_start;
        int note = note_start(row, candidate);
        float most = most_overlap(0);
        vec4 box = corners(batch, ids(block_start + candidate));
        int stop = min(kept_counts(row), p_stop_kept);
#if RESUMES
        bool is_suppressed = earlier(note + IS_SUPPRESSED) != 0u;
#else
        bool is_suppressed = false;
#endif
        for (int i = p_first_kept; i < stop && !is_suppressed; i++) {
            is_suppressed = overlap(box, corners(batch, kept(row * p_capacity + i)), most);
        }
        if (FEEDBACK == 1 || is_suppressed || p_first_kept == 0) {
            store_nth_notes(IS_SUPPRESSED, note + IS_SUPPRESSED, uint(is_suppressed));
        }
        if (is_suppressed || p_first_kept != 0) continue;

        uint words_in_use = 0u;
        for (int word = 0; 32 * word < candidate; word++) {
            uint bits = 0u;
            for (int i = 32 * word; i < min(32 * word + 32, candidate); i++) {
                bits |= uint(overlap(box, corners(batch, ids(block_start + i)), most)) << uint(i & 31);
            }
            if (bits != 0u) store_nth_notes(OVERLAPS + word, note + OVERLAPS + word, bits);
            words_in_use |= uint(bits != 0u) << uint(word);
        }
        store_nth_notes(WORDS_IN_USE, note + WORDS_IN_USE, words_in_use);
    }
}
