/* How the tile kernels read a matrix. Another file with these three functions can take its place.
 */

/* THREADS threads, of which this is `thread`, start to fill a tile from `rows` rows at `row` and
 * the panel at `column`. All that lies beyond the matrix becomes zero. */
template <int THREADS>
PIRLS_DEVICE_FN void pirls_tile_load(pirls_element *tile, const pirls_gpu_matrix &x, long long row,
                                     int rows, int column, int thread) {
    /* A line is a column of the tile, or a row if those are contiguous, and is copied in pieces. */
    constexpr int PIECE = PIRLS_ALIGNED ? 16 / sizeof(pirls_element) : 1;
    constexpr int LINES = PIRLS_BY_ROWS ? (int)PIRLS_GPU_TILE_ROWS : (int)PIRLS_PANEL;
    constexpr int PIECES = PIRLS_GPU_TILE_ROWS * PIRLS_PANEL / LINES / PIECE;
    constexpr int ALONG = PIECES % 32 ? PIECES & -PIECES : 32, ABREAST = THREADS / ALONG;
    constexpr int ROUNDS = (LINES + ABREAST - 1) / ABREAST;

#if PIRLS_BULK
    if (rows == PIRLS_GPU_TILE_ROWS && x.columns - column >= PIRLS_PANEL)
        return pirls_copy_bulk<PIECES * 16, LINES>(
            tile, PIRLS_PITCH,
            (const pirls_element *)x.values +
                (PIRLS_BY_ROWS ? row * x.leading + column : column * x.leading + row),
            x.leading);
#endif
    int line = thread / ALONG, start = thread % ALONG * PIECE, columns = (int)x.columns - column;
    int lines = (PIRLS_BY_ROWS ? rows : columns) - line;
    int length = (PIRLS_BY_ROWS ? columns : rows) - start;
    const pirls_element *from =
        (const pirls_element *)x.values + start +
        (PIRLS_BY_ROWS ? (row + line) * x.leading + column : (column + line) * x.leading + row);
    pirls_element *to = tile + line * PIRLS_PITCH + start;
    auto copy = [&](bool whole) {
#pragma unroll 4
        for (int round = 0; round < ROUNDS; round++) {
            if (LINES % ABREAST && line + round * ABREAST >= LINES) break;
#pragma unroll
            for (int k = 0; k < PIECES * PIECE; k += ALONG * PIECE) {
                int valid = round * ABREAST < lines ? min(max(length - k, 0), PIECE) : 0;
                pirls_copy_async<PIECE>(to + k, from + k, whole ? PIECE : valid);
            }
            from += ABREAST * x.leading;
            to += ABREAST * PIRLS_PITCH;
        }
    };
#if PIRLS_BULK
    copy(false);
#else
    rows == PIRLS_GPU_TILE_ROWS &&columns >= PIRLS_PANEL ? copy(true) : copy(false);
#endif
}

/* In the fused pass: what the rest of the design adds to the eta of a row, and a look at the term
 * of the row that is number `index` in the span. */
PIRLS_DEVICE_FN double pirls_extra_eta(const pirls_gpu_matrix &, long long /* row */) { return 0; }
PIRLS_DEVICE_FN void pirls_keep_term(const pirls_gpu_matrix &, long long /* index */,
                                     const pirls_term &) {}
