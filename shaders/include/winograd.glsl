// Finds a thread's tile for the two transforms of Winograd's F(4x4, 3x3). A chunk has p_chunk_tiles tiles.
// Transformed values are stored as (36 positions, slices, tiles of the chunk).

// Returns (batch, slice, first row, first column), and where the thread's position 0 is in `at`.
ivec4 find_tile(int thread, out int at) {
    at = thread;
    int batch = min(p_first_tile + peel(thread, p_chunk_tiles), p_tiles - 1);
    int column = 4 * peel(batch, p_row_tiles);
    int row = 4 * peel(batch, p_column_tiles);
    return ivec4(batch, thread, row, column);
}
