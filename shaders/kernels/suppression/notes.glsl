// What `compare` tells `choose` about each candidate of a block.
#include "include/kernel.glsl"

const int IS_SUPPRESSED = 0;  // by a box that an earlier block kept
const int WORDS_IN_USE = 1;   // a bit for each word of OVERLAPS that is not zero; the others are not written
const int OVERLAPS = 2;       // a bit for each better candidate of the block that it overlaps

// With FEEDBACK, what `choose` tells `append` about a row: its new count, then a bit for each candidate taken.
const int CHOICE_WORDS = 33;

int note_start(int row, int candidate) {
    return (row * p_block + candidate) * p_note_words;
}
