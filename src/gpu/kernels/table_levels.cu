/* The sums of the factor apart, cell by cell, from a panel's records.
 *
 * The rows, in the order of their cells, are cut into pieces of one length. A thread takes one item
 * of each row of a piece: its gradient, its weight, a number, a factor, or its sparse entries. A
 * cell's sums belong to the piece in which its rows begin. Later pieces write to a spill of their
 * own, and those are added in order afterwards. So every sum has one writer. */
#if PIRLS_TABLE_APART

/* Keeps a sum in a register for as long as values go to the same place. */
struct table_adder {
    double *place, sum;

    __device__ __forceinline__ void add(double *to, double value) {
        if (to != place) {
            if (place) *place += sum;
            place = to;
            sum = 0;
        }
        sum += value;
    }
};

/* A row's value for an item, and where in a cell's sums that goes, or -1 for nowhere. */
struct table_item {
    int place;
    double value;
};

/* Under a transform, a filled column is an item of its own. */
PIRLS_DEVICE_FN int table_listed_place(const pirls_table_levels_args &args, int column) {
    return args.turn.which && args.turn.which[column] >= 0 ? -1 : PIRLS_LEVEL_PRODUCTS + column;
}

PIRLS_DEVICE_FN table_item table_item_of(const pirls_table_levels_args &args, int item,
                                         unsigned row, const double *record) {
    const pirls_table_view &table = args.turn.rows.table;
    const long long whole = args.turn.first + row;
    if (item == PIRLS_LEVEL_GRADIENT) return {item, record[PIRLS_RECORD_GRADIENT]};
    const double weight = record[PIRLS_RECORD_WEIGHT];
    if (item == PIRLS_LEVEL_DIAGONAL)
        return {item, weight * table_apart_value(args.turn.apart, whole)};
    if ((item -= PIRLS_LEVEL_PRODUCTS) < table.numeric)
        return {PIRLS_LEVEL_PRODUCTS + table.places[item],
                weight * record[PIRLS_RECORD_NUMBERS + item]};
    if ((item -= table.numeric) < PIRLS_TABLE_FACTORS) {
        const table_cell cell = table_cell_of(table, item, whole);
        if (cell == TABLE_NO_CELL) return {-1, 0};
        return {table_listed_place(args, table.factors[item].place + cell),
                weight * (args.turn.levels
                              ? args.turn.levels[(long long)row * PIRLS_TABLE_FACTORS + item]
                              : table_level(table, item, whole))};
    }
#ifdef PIRLS_TABLE_TURNED
    if ((item -= PIRLS_TABLE_FACTORS) < args.extra)
        return {PIRLS_LEVEL_PRODUCTS + (int)args.turn.filled[item].column,
                weight * table_filled(args.turn, item, whole)};
#endif
    return {-1, weight};
}

PIRLS_DEVICE_FN void table_add_sparse(const pirls_table_levels_args &args, unsigned row,
                                      double scale, double *line) {
    const pirls_table_view &table = args.turn.rows.table;
    const long long *starts = table.starts + args.turn.first;
    const double *values = args.turn.values ? args.turn.values - starts[0] : table.values;
    for (long long k = starts[row]; k < starts[row + 1]; k++) {
        const int place = table_listed_place(args, table.places[table.numeric + table.indices[k]]);
        if (place >= 0) line[place] += scale * values[k];
    }
}

PIRLS_DEVICE_FN double *table_sums_of(const pirls_table_levels_args &args, unsigned cell) {
    return args.sums + (args.lines ? args.lines[cell] : cell) * args.pitch;
}

/* The cell of the entry before a piece, which is that of its spill. */
PIRLS_DEVICE_FN unsigned table_cell_before(const pirls_table_levels_args &args, long long piece) {
    const pirls_table_apart &apart = args.turn.apart;
    const long long first = args.turn.first;
    return piece == 0 ? ~0U : apart.cells[first + apart.order[first + piece * args.length - 1]];
}

extern "C" __global__ void __launch_bounds__(PIRLS_TABLE_THREADS)
    pirls_table_levels(pirls_table_levels_args args) {
    constexpr int BATCH = 4;
    const pirls_table_apart &apart = args.turn.apart;
    const long long piece = table_thread() / args.items, first = args.turn.first;
    const int item = (int)(table_thread() % args.items);
    const long long end = min((piece + 1) * args.length, args.rows);
    if (piece * args.length >= end) return;
    const bool sparse = PIRLS_TABLE_SPARSE && args.pitch > 1 && item == args.items - 1;
    const unsigned spilt = table_cell_before(args, piece);
    table_adder adder = {nullptr, 0};
    for (long long at = piece * args.length; at < end; at += BATCH) {
        unsigned rows[BATCH], cells[BATCH];
        table_item items[BATCH];
        bool kept[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++) rows[k] = apart.order[first + min(at + k, end - 1)];
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            const unsigned run = rows[k] / PIRLS_GPU_RUN;
            kept[k] = at + k < end && (args.stride == 1 || run % args.stride == args.phase);
            if (!kept[k]) continue;
            const long long index =
                args.stride == 1 ? rows[k]
                                 : run / args.stride * PIRLS_GPU_RUN + rows[k] % PIRLS_GPU_RUN;
            cells[k] = apart.cells[first + rows[k]];
            items[k] = table_item_of(args, item, rows[k],
                                     args.turn.rows.out + index * args.turn.rows.leading);
            items[k].value *= table_apart_value(apart, first + rows[k]);
        }
#pragma unroll
        for (int k = 0; k < BATCH; k++) {
            if (!kept[k]) continue;
            double *line = cells[k] == spilt ? args.spills + piece * args.pitch
                                             : table_sums_of(args, cells[k]);
            if (sparse) table_add_sparse(args, rows[k], items[k].value, line);
            if (items[k].place >= 0) adder.add(line + items[k].place, items[k].value);
        }
    }
    adder.add(nullptr, 0);
}

/* The block of the first piece that may spill into a cell adds the spills of all that do. Its
 * threads stand `across` wide over the sums, and as deep as that leaves over the pieces. */
extern "C" __global__ void __launch_bounds__(PIRLS_TABLE_SPILL_THREADS)
    pirls_table_spills(pirls_table_levels_args args) {
    enum { THREADS = PIRLS_TABLE_SPILL_THREADS };
    __shared__ double shares[THREADS];
    const long long piece = blockIdx.x + 1, pieces = gridDim.x + 1;
    const unsigned cell = table_cell_before(args, piece);
    if (table_cell_before(args, piece - 1) == cell) return;
    long long count = 1, step = 1;
    for (bool rising = true; step > 0; step = rising ? 2 * step : step / 2) {
        const bool same = piece + count + step <= pieces &&
                          table_cell_before(args, piece + count + step - 1) == cell;
        count += same ? step : 0;
        rising &= same;
    }
    int across = THREADS, thread = threadIdx.x;
    while (across > 1 && count > 4 * (THREADS / across) && (across > 4 || across / 2 >= args.pitch))
        across /= 2;
    for (long long first = 0; first < args.pitch; first += across) {
        const long long k = first + thread % across;
        double sum = 0;
#pragma unroll 8
        for (long long i = thread / across; k < args.pitch && i < count; i += THREADS / across)
            sum += args.spills[(piece + i) * args.pitch + k];
        for (int half = THREADS / 2; half >= across; half /= 2) {
            if (thread >= half && thread < 2 * half) shares[thread] = sum;
            __syncthreads();
            if (thread < half) sum += shares[thread + half];
        }
        if (thread < across && k < args.pitch) table_sums_of(args, cell)[k] += sum;
        __syncthreads();
    }
}

#endif
