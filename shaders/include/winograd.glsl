// Finds a thread's tile for the two transforms of Winograd's F(4x4, 3x3). A chunk has p_chunk_tiles tiles.
// Transformed values are stored as (36 positions, slices, tiles of the chunk), so p_position values a position.
//
// A whole tile takes 144 registers, which leaves a GPU nothing to do while it waits for memory. So with
// BY_ROWS, a thread makes one row of the result, from p_terms rows: a loop that the compiler cannot unroll.

int peel_row(inout int thread) {
    int row = thread;
    thread = peel(row, p_position);
    return row;
}

// Returns (batch, slice, first row, first column).
ivec4 find_tile(int thread) {
    int batch = min(p_first_tile + peel(thread, p_chunk_tiles), p_tiles - 1);
    int column = 4 * peel(batch, p_row_tiles);
    int row = 4 * peel(batch, p_column_tiles);
    return ivec4(batch, thread, row, column);
}
