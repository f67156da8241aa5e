/* A table read a row to a thread. */

PIRLS_DEVICE_FN long long table_thread() {
    return (long long)blockIdx.x * blockDim.x + threadIdx.x;
}

PIRLS_DEVICE_FN double table_dot(const pirls_table_view &table, const double *beta, long long row) {
    double sum = 0;
    table_each_listed(table, row, [&](int place, double x) { sum += x * beta[place]; });
    for (int first = 0; first < table.numeric; first += 4) {
        double x[4];
        table_numbers(table, first, row, x);
#pragma unroll
        for (int k = 0; k < 4; k++)
            if (first + k < table.numeric) sum += x[k] * beta[table.places[first + k]];
    }
    return sum;
}

extern "C" __global__ void pirls_table_product(pirls_table_rows_args args) {
    long long index = table_thread();
    if (index >= args.span.count) return;
    args.out[index] = table_dot(args.table, args.beta, pirls_span_row(args.span, index));
}

/* Block row y writes every gridDim.y-th column: the numeric values, and zeros in the rest. */
extern "C" __global__ void pirls_table_expand_numeric(pirls_table_rows_args args) {
    const pirls_table_view &table = args.table;
    long long index = table_thread();
    if (index >= args.span.count) return;
    long long row = pirls_span_row(args.span, index);
    for (int j = blockIdx.y; j < table.numeric + table.listed; j += gridDim.y)
        args.out[table.places[j] * args.leading + index] =
            j < table.numeric ? table_number(table_column(table, j), row) : 0;
    for (unsigned j = blockIdx.y; j < table.apart.width; j += gridDim.y)
        args.out[(table.apart.place + j) * args.leading + index] = 0;
}

extern "C" __global__ void pirls_table_expand_listed(pirls_table_rows_args args) {
    long long index = table_thread();
    if (index >= args.span.count) return;
    table_each_listed(args.table, pirls_span_row(args.span, index),
                      [&](int place, double x) { args.out[place * args.leading + index] = x; });
}

/* Block row y writes stretch y of each record. */
extern "C" __global__ void pirls_table_record(pirls_table_rows_args args) {
    long long index = table_thread();
    if (index >= args.span.count) return;
    int first = blockIdx.y * PIRLS_TABLE_STRETCH;
    if (first == 0) table_record_term(args, index, args.gradient[index], args.weight[index]);
    table_record_numbers(args, index, max(first, (int)PIRLS_RECORD_NUMBERS),
                         min(first + PIRLS_TABLE_STRETCH, (int)args.leading));
}

/* The coefficients of the numeric columns, side by side. */
extern "C" __global__ void pirls_table_pick(pirls_table_rows_args args) {
    for (int j = threadIdx.x; j < args.table.numeric; j += blockDim.x)
        args.out[j] = args.beta[args.table.places[j]];
}
