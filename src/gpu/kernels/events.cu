/* The gradient of a matrix's few rows that the call does not skip. A block looks at the responses
 * of a run at a time, and reads no other row. Its part is totals of zero, then the gradient. */
static_assert((int)PIRLS_GPU_THREADS == PIRLS_GPU_RUN, "a thread has a row of each run");

PIRLS_DEVICE_FN double pirls_entry(const pirls_gpu_matrix &x, long long row, int column) {
    long long at = x.row_major ? row * x.leading + column : column * x.leading + row;
    return x.single ? ((const float *)x.values)[at] : ((const double *)x.values)[at];
}

PIRLS_KERNEL pirls_events(const pirls_gpu_tile_args args) {
    constexpr int WARPS = PIRLS_GPU_THREADS / 32;
    __shared__ double factors[WARPS][32];
    __shared__ unsigned counted[WARPS];
    const pirls_gpu_call &call = *args.rows.call;
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, p = (int)args.x.columns;
    double *gradient = args.parts + blockIdx.x * (PIRLS_GPU_TOTALS + args.x.columns);
    if (threadIdx.x < PIRLS_GPU_TOTALS) gradient[threadIdx.x] = 0;
    gradient += PIRLS_GPU_TOTALS;
    for (int j = threadIdx.x; j < p; j += PIRLS_GPU_THREADS) gradient[j] = 0;

    const long long hop = (long long)gridDim.x * PIRLS_GPU_RUN;
    long long first = (long long)blockIdx.x * PIRLS_GPU_RUN;
    pirls_observation next = pirls_observe(args.rows, first + threadIdx.x);
    for (; first < args.rows.span.count; first += hop) {
        const pirls_observation row = next;
        next = pirls_observe(args.rows, first + hop + threadIdx.x);
        const unsigned events = __ballot_sync(PIRLS_ALL_LANES, row.wp > 0 && row.y != call.skipped);
        if (!__syncthreads_or(events != 0)) continue;
        const long long top = pirls_span_row(args.rows.span, first);
        double eta = row.offset;
        for (unsigned left = events; left; left &= left - 1) {
            const int event = __ffs(left) - 1;
            double sum = 0;
            for (int j = lane; j < p; j += 32)
                sum += pirls_entry(args.x, top + 32 * warp + event, j) * args.beta[j];
            sum = pirls_warp_sum(sum);
            if (lane == event) eta += sum;
        }
        if (events) factors[warp][lane] = pirls_row_term(call, eta, row.y, row.wp).gradient;
        if (lane == 0) counted[warp] = events;
        __syncthreads();
        for (int j = threadIdx.x; j < p; j += PIRLS_GPU_THREADS) {
            double sum = gradient[j];
            for (int from = 0; from < WARPS; from++)
                for (unsigned left = counted[from]; left; left &= left - 1) {
                    const int event = __ffs(left) - 1;
                    sum += factors[from][event] * pirls_entry(args.x, top + 32 * from + event, j);
                }
            gradient[j] = sum;
        }
    }
}
