/* What a pass over the columns of X T adds to one over those of X. */

/* The row's value in a filled column. */
PIRLS_DEVICE_FN double table_filled(const pirls_table_turn_args &args, long long which,
                                    long long row) {
    const pirls_table_view &table = args.rows.table;
    double value =
        table_dot(table, args.coefficients + which * (table.numeric + table.listed), row);
    if (!PIRLS_TABLE_APART || args.filled[which].centre < 0) return value;
    return value -
           table_apart_value(args.apart, row) *
               args.centres[args.apart.cells[row] * args.centred + args.filled[which].centre];
}

/* Block row y writes dense column y. If that is a filled numeric one, it mends the records too. */
extern "C" __global__ void pirls_table_turn_dense(pirls_table_turn_args args) {
    const pirls_table_view &table = args.rows.table;
    const long long index = table_thread();
    if (index >= args.rows.span.count) return;
    const long long row = pirls_span_row(args.rows.span, index);
    const int y = blockIdx.y;
    const long long which = y < table.numeric ? args.which[table.places[y]] : y - table.numeric;
    const double value =
        which < 0 ? table_number(table_column(table, y), row) : table_filled(args, which, row);
    args.dense[y * args.leading + index] = value;
    if (which >= 0 && y < table.numeric && args.rows.leading > 1)
        args.rows.out[index * args.rows.leading + PIRLS_RECORD_NUMBERS + y - table.ones] = value;
}

/* Records whose gradient is the weight times filled column number `pulled`. */
extern "C" __global__ void pirls_table_turn_pull(pirls_table_turn_args args) {
    const long long index = table_thread();
    if (index >= args.rows.span.count) return;
    args.rows.out[index] = args.rows.weight[index] *
                           table_filled(args, args.pulled, pirls_span_row(args.rows.span, index));
}

/* The panel's entries in the listed columns that keep their zeros. */
extern "C" __global__ void pirls_table_turn_listed(pirls_table_turn_args args) {
    const pirls_table_view &table = args.rows.table;
    if (table_thread() >= args.rows.span.count) return;
    const long long row = pirls_span_row(args.rows.span, table_thread());
    double *levels = args.levels + (row - args.first) * PIRLS_TABLE_FACTORS;
    const long long base = PIRLS_TABLE_SPARSE ? table.starts[args.first] : 0;
    const long long begin = PIRLS_TABLE_SPARSE ? table.starts[row] : 0;
    const long long end = PIRLS_TABLE_SPARSE ? table.starts[row + 1] : 0;
    for (int f = 0; f < PIRLS_TABLE_FACTORS; f++) levels[f] = table_level(table, f, row);
    for (long long k = begin; k < end; k++) args.values[k - base] = table.values[k];
    table_each_listed(table, row, [&](int place, double x) {
        for (long long at = args.starts[place]; at < args.starts[place + 1]; at++) {
            const pirls_gpu_multiple gain = args.gains[at];
            for (int f = 0; f < PIRLS_TABLE_FACTORS; f++) {
                const table_cell cell = table_cell_of(table, f, row);
                if (cell != TABLE_NO_CELL && table.factors[f].place + cell == gain.column)
                    levels[f] += gain.value * x;
            }
            for (long long k = begin; k < end; k++)
                if (table.places[table.numeric + table.indices[k]] == gain.column)
                    args.values[k - base] += gain.value * x;
        }
    });
}

/* As pirls_table_publish. The dense columns are the numeric ones and then the filled listed ones,
 * whose products with the other listed columns are in `pulls`. */
extern "C" __global__ void pirls_table_turn_publish(pirls_table_publish_args args) {
    const pirls_table_view &table = args.table;
    const int columns = table.numeric + table.listed, numeric = table.numeric;
    const double *dense = args.numeric + PIRLS_GPU_TOTALS;
    double *out = args.result + PIRLS_GPU_TOTALS + (long long)blockIdx.x * columns;
    auto home = [&](int j) -> long long {
        return table.ranks[j] < numeric ? table.ranks[j]
               : args.which[j] < 0      ? -1
                                        : numeric + args.which[j];
    };
    if (blockIdx.x == 0) {
        if (threadIdx.x < PIRLS_GPU_TOTALS) args.result[threadIdx.x] = args.numeric[threadIdx.x];
        for (int i = threadIdx.x; i < columns; i += blockDim.x)
            out[i] =
                home(i) >= 0 ? dense[home(i)] : args.sums[(table.ranks[i] - numeric) * args.pitch];
        return;
    }
    const int j = blockIdx.x - 1;
    for (int i = threadIdx.x; i <= j; i += blockDim.x) {
        const long long low = min(home(i), home(j)), high = max(home(i), home(j));
        const int a = table.ranks[i], b = table.ranks[j];
        if (low >= 0)
            out[i] = dense[(high + 1) * args.width + low];
        else if (high >= numeric)
            out[i] = args.pulls[(high - numeric) * table.listed + (home(i) < 0 ? a : b) - numeric];
        else
            out[i] = table_entry(args, min(a, b), max(a, b));
    }
}
