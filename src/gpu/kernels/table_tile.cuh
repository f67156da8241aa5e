/* In place of matrix.cuh: how the tile kernels read a table's numeric columns. Plain columns are
 * copied as a matrix is, and the others are widened on their way to shared memory. */

PIRLS_DEVICE_FN const pirls_table_rows_args &table_behind(const pirls_gpu_matrix &x) {
    return *(const pirls_table_rows_args *)x.values;
}

PIRLS_DEVICE_FN bool table_is_plain(const pirls_table_column &column) {
    return PIRLS_TABLE_PLAIN || column.plain;
}

PIRLS_DEVICE_FN const pirls_element *table_element(const pirls_table_column &column,
                                                   long long row) {
    return (const pirls_element *)column.values + row * column.step;
}

/* Value `k` of a stretch of words. */
template <int TYPE, int BITS> PIRLS_DEVICE_FN double table_unpack(const int *words, int k) {
    if constexpr (BITS == 64) {
        long long wide = table_join(words[2 * k], words[2 * k + 1]);
        return TYPE == TABLE_FLOAT64 ? __longlong_as_double(wide) : (double)wide;
    } else {
        int top = (int)((unsigned)words[k * BITS / 32] << (32 - BITS - k * BITS % 32));
        return TYPE == TABLE_FLOAT32 ? (double)__int_as_float(top) : (double)(top >> (32 - BITS));
    }
}

/* If the column is of TYPE, widens ROWS of its values, fetched as whole words. */
template <int TYPE, int BITS, int ROWS>
PIRLS_DEVICE_FN void table_widen_words(double *out, const pirls_table_column &column,
                                       long long row) {
    constexpr int BATCH = ROWS * BITS > 512 ? 512 / BITS : ROWS, WORDS = BATCH * BITS / 32;
    struct __align__(WORDS < 4 ? 4 * WORDS : 16) stretch {
        int words[WORDS];
    };
    if (!table_is(column.type, TYPE)) return;
#pragma unroll 1
    for (int first = 0; first < ROWS; first += BATCH) {
        const stretch held =
            ((const stretch *)column.values)[(unsigned long long)(row + first) / BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k += 2)
            *(double2 *)(out + first + k) =
                make_double2(column.scale * table_unpack<TYPE, BITS>(held.words, k),
                             column.scale * table_unpack<TYPE, BITS>(held.words, k + 1));
    }
}

/* Widens ROWS values of a column from `row` on, of which `valid` are there. */
template <int ROWS>
PIRLS_DEVICE_FN void table_widen_rows(double *out, const pirls_table_column &column, long long row,
                                      int valid) {
    if (valid < ROWS || column.step != 1 || (unsigned long long)column.values % 16) {
#pragma unroll 4
        for (int i = 0; i < ROWS; i++) out[i] = i < valid ? table_number(column, row + i) : 0;
        return;
    }
    table_widen_words<TABLE_FLOAT64, 64, ROWS>(out, column, row);
    table_widen_words<TABLE_FLOAT32, 32, ROWS>(out, column, row);
    table_widen_words<TABLE_INT64, 64, ROWS>(out, column, row);
    table_widen_words<TABLE_INT32, 32, ROWS>(out, column, row);
    table_widen_words<TABLE_INT16, 16, ROWS>(out, column, row);
    table_widen_words<TABLE_INT8, 8, ROWS>(out, column, row);
    table_widen_words<TABLE_INT4, 4, ROWS>(out, column, row);
}

/* A warp copies the first COUNT lanes' columns, for the lanes that want it. */
template <int COUNT>
PIRLS_DEVICE_FN void table_copy_columns(pirls_element *out, const pirls_table_column &own,
                                        bool wanted, long long row, int rows) {
    constexpr int PIECE = PIRLS_TABLE_ALIGNED ? 16 / sizeof(pirls_element) : 1;
    int lane = threadIdx.x % 32, top = lane * PIECE % 32, valid = min(max(rows - top, 0), PIECE);
    unsigned copied = __ballot_sync(PIRLS_ALL_LANES, wanted);
    if (!copied) return;
#pragma unroll
    for (int first = 0; first < COUNT; first += PIECE) {
        if (first % 8 == 0 && !(copied >> first)) break;
        int j = first + lane * PIECE / 32;
        long long from = __shfl_sync(PIRLS_ALL_LANES, (long long)table_element(own, row), j);
        long long step = PIRLS_TABLE_ALIGNED ? 1 : __shfl_sync(PIRLS_ALL_LANES, own.step, j);
        if (copied >> j & 1)
            pirls_copy_async<PIECE>(out + pirls_tile_index(top, j),
                                    (const pirls_element *)from + top * step, valid);
    }
}

/* For a tile whose columns are contiguous. Each warp takes its share of them, and each lane reads
 * the descriptor of one. The warp copies plain columns together. It writes the intercept, as
 * to copy that all the card would queue for one address. Any other is left to its own lanes. */
template <int THREADS>
PIRLS_DEVICE_FN void table_load_down(pirls_element *tile, const pirls_table_view &table,
                                     long long row, int rows, int column, int thread) {
    constexpr int SHARE = (32 * PIRLS_PANEL + THREADS - 1) / THREADS;
    constexpr int SIDE = SHARE <= 8 ? 8 : SHARE <= 16 ? 16 : 32; /* columns a turn; rows a lane */
    int first = thread / 32 * SHARE, end = min(first + SHARE, (int)PIRLS_PANEL);
    int lane = thread % 32, top = lane / SIDE * SIDE;
#pragma unroll 1
    for (; first < end; first += SIDE) {
        int j = first + thread % SIDE;
        pirls_table_column own = table_column(table, column + j);
        bool inside = j < end && column + j < table.numeric, stored = inside && own.step != 0;
        table_copy_columns<SIDE>(tile + pirls_tile_index(0, first), own,
                                 stored && table_is_plain(own), row, rows);
        const unsigned ones = __ballot_sync(PIRLS_ALL_LANES, inside);
        unsigned blanks = __ballot_sync(PIRLS_ALL_LANES, lane < SIDE && j < end && !stored);
        for (; blanks; blanks &= blanks - 1) {
            const int k = __ffs(blanks) - 1;
            tile[pirls_tile_index(lane, first + k)] =
                ones >> k & 1 && lane < rows ? (pirls_element)1 : (pirls_element)0;
        }
        pirls_element *out = tile + pirls_tile_index(top, j);
        if constexpr (!PIRLS_TABLE_PLAIN)
            if (stored && !own.plain)
                table_widen_rows<SIDE>((double *)out, own, row + top, rows - top);
    }
}

/* Neighbouring threads take neighbouring columns, as suits a row-major matrix. */
template <int THREADS>
PIRLS_DEVICE_FN void table_load_across(pirls_element *tile, const pirls_table_view &table,
                                       long long row, int rows, int column, int thread) {
    constexpr int ALONG = PIRLS_PANEL % 32 ? PIRLS_PANEL & -PIRLS_PANEL : 32;
    constexpr int ABREAST = THREADS / ALONG;
#pragma unroll 1
    for (int j = thread % ALONG; j < PIRLS_PANEL; j += ALONG) {
        pirls_table_column source = table_column(table, column + j);
        int valid = column + j < table.numeric ? rows : 0;
        if (table_is_plain(source)) {
#pragma unroll 8
            for (int i = thread / ALONG; i < PIRLS_GPU_TILE_ROWS; i += ABREAST)
                pirls_copy_async<1>(tile + pirls_tile_index(i, j), table_element(source, row + i),
                                    i < valid);
        } else {
#pragma unroll 4
            for (int i = thread / ALONG; i < PIRLS_GPU_TILE_ROWS; i += ABREAST) {
                double value = table_number(source, row + min(i, rows - 1));
                tile[pirls_tile_index(i, j)] = i < valid ? value : 0;
            }
        }
    }
}

template <int THREADS>
PIRLS_DEVICE_FN void pirls_tile_load(pirls_element *tile, const pirls_gpu_matrix &x, long long row,
                                     int rows, int column, int thread) {
    pirls_table_view table = {table_behind(x).table.columns};
    table.numeric = (int)x.columns;
    if constexpr (PIRLS_BY_ROWS)
        table_load_across<THREADS>(tile, table, row, rows, column, thread);
    else
        table_load_down<THREADS>(tile, table, row, rows, column, thread);
}

PIRLS_DEVICE_FN double pirls_extra_eta(const pirls_gpu_matrix &x, long long row) {
    return table_listed_eta(table_behind(x), row);
}

PIRLS_DEVICE_FN void pirls_keep_term(const pirls_gpu_matrix &x, long long index,
                                     const pirls_term &term) {
    if (PIRLS_TABLE_FACTORS == 0 && !PIRLS_TABLE_SPARSE && !PIRLS_TABLE_APART) return;
    const pirls_table_rows_args args = table_behind(x);
    table_record_term(args, index, term.gradient, term.weight);
    table_record_numbers(args, index, PIRLS_RECORD_NUMBERS, (int)args.leading);
}
