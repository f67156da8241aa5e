/* Reading a table's rows. Its schema comes as macros, so that what it lacks costs nothing:
 *
 *   PIRLS_TABLE_FACTORS    the number of factor blocks
 *   PIRLS_TABLE_CELL       the unsigned type of a cell
 *   PIRLS_TABLE_NUMBERED   whether some factor is multiplied by a number
 *   PIRLS_TABLE_SPARSE     whether there is a CSR or CSC block
 *   PIRLS_TABLE_APART      whether a factor is apart
 *   PIRLS_TABLE_TYPES      bit t: some numeric column is of pirls_type t
 *   PIRLS_TABLE_PLAIN      whether all numeric columns are plain
 *   PIRLS_TABLE_ALIGNED    whether the plain ones can be copied 16 bytes at a time
 *
 * Columns are reached through descriptors, so the code is as short for thousands as for one. */
typedef PIRLS_TABLE_CELL table_cell;
#define TABLE_NO_CELL ((table_cell)0xffff)

/* Bits of PIRLS_TABLE_TYPES. */
enum {
    TABLE_FLOAT64 = 1,
    TABLE_FLOAT32 = 2,
    TABLE_INT64 = 4,
    TABLE_INT32 = 8,
    TABLE_INT16 = 16,
    TABLE_INT8 = 32,
    TABLE_INT4 = 64
};

/* Whether a type is among `types`: a constant where the schema decides it. */
PIRLS_DEVICE_FN bool table_is(int type, int types) {
    if (!(PIRLS_TABLE_TYPES & types)) return false;
    return !(PIRLS_TABLE_TYPES & ~types) || (types >> type & 1);
}

/* Past the last column it is the last again. */
PIRLS_DEVICE_FN pirls_table_column table_column(const pirls_table_view &table, int j) {
    const longlong2 *halves = (const longlong2 *)(table.columns + min(j, table.numeric - 1));
    longlong2 place = __ldg(halves), kind = __ldg(halves + 1);
    return {(const void *)place.x, place.y, __longlong_as_double(kind.x), (int)kind.y,
            (int)(kind.y >> 32)};
}

/* A value is fetched and widened in two steps, so that several fetches can be under way at once
 * whatever their types. */
struct table_bits {
    int low, high; /* for int4, the word and the value's place in it */
};

PIRLS_DEVICE_FN table_bits table_fetch(const pirls_table_column &column, long long row) {
    long long index = row * column.step;
    table_bits bits = {0, 4 * ((int)index & 7)};
    if (table_is(column.type, TABLE_FLOAT64 | TABLE_INT64)) {
        int2 both = __ldg((const int2 *)column.values + index);
        bits = {both.x, both.y};
    }
    if (table_is(column.type, TABLE_FLOAT32 | TABLE_INT32 | TABLE_INT4))
        bits.low = __ldg((const int *)column.values +
                         (table_is(column.type, TABLE_INT4) ? index >> 3 : index));
    if (table_is(column.type, TABLE_INT16)) bits.low = __ldg((const short *)column.values + index);
    if (table_is(column.type, TABLE_INT8))
        bits.low = __ldg((const signed char *)column.values + index);
    return bits;
}

PIRLS_DEVICE_FN long long table_join(int low, int high) {
    return (long long)((unsigned long long)high << 32 | (unsigned)low);
}

PIRLS_DEVICE_FN double table_widen(const pirls_table_column &column, table_bits bits) {
    long long wide = table_join(bits.low, bits.high);
    if (table_is(column.type, TABLE_INT4))
        bits.low = (int)((unsigned)bits.low << (28 - bits.high)) >> 28;
    double value = table_is(column.type, TABLE_FLOAT64)   ? __longlong_as_double(wide)
                   : table_is(column.type, TABLE_FLOAT32) ? (double)__int_as_float(bits.low)
                   : table_is(column.type, TABLE_INT64)   ? (double)wide
                                                          : (double)bits.low;
    return PIRLS_TABLE_PLAIN ? value : column.scale * value;
}

PIRLS_DEVICE_FN double table_number(const pirls_table_column &column, long long row) {
    return table_widen(column, table_fetch(column, row));
}

/* A row's values in COUNT numeric columns from `first` on. */
template <int COUNT>
PIRLS_DEVICE_FN void table_numbers(const pirls_table_view &table, int first, long long row,
                                   double (&out)[COUNT]) {
    table_bits bits[COUNT];
#pragma unroll
    for (int k = 0; k < COUNT; k++) bits[k] = table_fetch(table_column(table, first + k), row);
#pragma unroll
    for (int k = 0; k < COUNT; k++) out[k] = table_widen(table_column(table, first + k), bits[k]);
}

PIRLS_DEVICE_FN table_cell table_cell_of(const pirls_table_view &table, int factor, long long row) {
    return __ldg((const table_cell *)table.cells + row * PIRLS_TABLE_FACTORS + factor);
}

/* The value of the factor's one non-zero in the row. */
PIRLS_DEVICE_FN double table_level(const pirls_table_view &table, int factor, long long row) {
    if (!PIRLS_TABLE_NUMBERED) return 1;
    return table.factors[factor].scale * pirls_load(table.factors[factor].number, row, 1);
}

PIRLS_DEVICE_FN double table_apart_value(const pirls_table_apart &apart, long long row) {
    return PIRLS_TABLE_NUMBERED ? apart.scale * pirls_load(apart.number, row, 1) : 1;
}

/* Calls use(column of the design, value) for the row's entries in all but the numeric columns. */
template <class Use>
PIRLS_DEVICE_FN void table_each_listed(const pirls_table_view &table, long long row, Use use) {
    constexpr int BATCH = 8;
#pragma unroll 1
    for (int first = 0; first < PIRLS_TABLE_FACTORS; first += BATCH) {
        table_cell cells[BATCH];
#pragma unroll
        for (int k = 0; k < BATCH; k++)
            cells[k] = first + k < PIRLS_TABLE_FACTORS ? table_cell_of(table, first + k, row)
                                                       : TABLE_NO_CELL;
#pragma unroll
        for (int k = 0; k < BATCH; k++)
            if (cells[k] != TABLE_NO_CELL)
                use(table.factors[first + k].place + cells[k], table_level(table, first + k, row));
    }
    if (PIRLS_TABLE_APART && table.apart.cells) {
        unsigned cell = __ldg(table.apart.cells + row);
        if (cell < table.apart.width)
            use((int)(table.apart.place + cell), table_apart_value(table.apart, row));
    }
    if (!PIRLS_TABLE_SPARSE) return;
    long long end = table.starts[row + 1];
#pragma unroll 4
    for (long long k = table.starts[row]; k < end; k++)
        use(table.places[table.numeric + table.indices[k]], table.values[k]);
}

PIRLS_DEVICE_FN double table_listed_eta(const pirls_table_rows_args &args, long long row) {
    double eta = 0;
    table_each_listed(args.table, row, [&](int place, double x) { eta += x * args.beta[place]; });
    return eta;
}

PIRLS_DEVICE_FN void table_record_term(const pirls_table_rows_args &args, long long index,
                                       double gradient, double weight) {
    if (args.leading == 1)
        args.out[index] = gradient;
    else
        *(double2 *)(args.out + index * args.leading) = make_double2(gradient, weight);
}

/* Fills a record from `first` up to `end`, both even. */
PIRLS_DEVICE_FN void table_record_numbers(const pirls_table_rows_args &args, long long index,
                                          int first, int end) {
    long long row = pirls_span_row(args.span, index);
    double *record = args.out + index * args.leading;
#pragma unroll 1
    for (int k = first; k < end; k += 4) {
        double x[4];
        table_numbers(args.table, args.table.ones + k - PIRLS_RECORD_NUMBERS, row, x);
        *(double2 *)(record + k) = make_double2(x[0], x[1]);
        if (k + 2 < end) *(double2 *)(record + k + 2) = make_double2(x[2], x[3]);
    }
}
