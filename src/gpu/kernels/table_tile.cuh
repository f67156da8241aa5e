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

/* Neighbouring threads take neighbouring rows, and each a few columns at a time. */
template <int THREADS>
PIRLS_DEVICE_FN void table_load_down(pirls_element *tile, const pirls_table_view &table,
                                     long long row, int rows, int column, int thread) {
    constexpr int PIECE = PIRLS_TABLE_ALIGNED ? 16 / sizeof(pirls_element) : 1;
    constexpr int ALONG = PIRLS_GPU_TILE_ROWS / PIECE, ABREAST = THREADS / ALONG, BATCH = 4;
    int top = thread % ALONG * PIECE, valid = min(max(rows - top, 0), PIECE);
#pragma unroll 1
    for (int first = thread / ALONG; first < PIRLS_WIDTH; first += BATCH * ABREAST) {
        table_bits bits[BATCH][PIECE];
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            int j = first + b * ABREAST;
            pirls_table_column source = table_column(table, column + j);
            if (PIRLS_WIDTH % (BATCH * ABREAST) && j >= PIRLS_WIDTH) break;
            if (table_is_plain(source) || column + j >= table.numeric)
                pirls_copy_async<PIECE>(tile + pirls_tile_index(top, j),
                                        table_is_plain(source)
                                            ? table_element(source, row + top)
                                            : (const pirls_element *)table.columns,
                                        column + j < table.numeric ? valid : 0);
            else
#pragma unroll
                for (int i = 0; i < PIECE; i++)
                    bits[b][i] = table_fetch(source, row + min(top + i, rows - 1));
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            int j = first + b * ABREAST;
            pirls_table_column source = table_column(table, column + j);
            if (table_is_plain(source) || j >= PIRLS_WIDTH || column + j >= table.numeric) continue;
#pragma unroll
            for (int i = 0; i < PIECE; i++)
                tile[pirls_tile_index(top + i, j)] =
                    i < valid ? table_widen(source, bits[b][i]) : 0;
        }
    }
}

/* Neighbouring threads take neighbouring columns, as suits a row-major matrix. */
template <int THREADS>
PIRLS_DEVICE_FN void table_load_across(pirls_element *tile, const pirls_table_view &table,
                                       long long row, int rows, int column, int thread) {
    constexpr int ALONG = PIRLS_WIDTH % 32 ? PIRLS_WIDTH & -PIRLS_WIDTH : 32;
    constexpr int ABREAST = THREADS / ALONG;
#pragma unroll 1
    for (int j = thread % ALONG; j < PIRLS_WIDTH; j += ALONG) {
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
    if (PIRLS_TABLE_FACTORS == 0 && !PIRLS_TABLE_SPARSE) return;
    const pirls_table_rows_args args = table_behind(x);
    table_record_term(args, index, term.gradient, term.weight);
    table_record_numbers(args, index, PIRLS_RECORD_NUMBERS, (int)args.leading);
}
