/* Device functions that every module has. */
#define PIRLS_DEVICE_FN static __device__ __forceinline__
#define PIRLS_ALL_LANES 0xffffffffU
#define PIRLS_KERNEL extern "C" __global__ void __launch_bounds__(PIRLS_GPU_THREADS)
/* Shares the numbers below `count` among the threads of the grid. */
#define PIRLS_FOR_EACH(name, count)                                                                \
    for (long long name = (long long)blockIdx.x * blockDim.x + threadIdx.x; name < (count);        \
         name += (long long)gridDim.x * blockDim.x)

/* Value `index` of an array, by the numbering of pirls_type. */
PIRLS_DEVICE_FN double pirls_load(const pirls_gpu_array &array, long long index, double absent) {
    if (!array.values) return absent;
    if (array.type == 0) return ((const double *)array.values)[index];
    if (array.type == 1) return ((const float *)array.values)[index];
    if (array.type == 2) return (double)((const long long *)array.values)[index];
    if (array.type == 3) return ((const int *)array.values)[index];
    if (array.type == 4) return ((const short *)array.values)[index];
    if (array.type == 5) return ((const signed char *)array.values)[index];
    unsigned nibble = ((const unsigned *)array.values)[index >> 3] >> ((index & 7) * 4) & 15U;
    return (int)(nibble ^ 8U) - 8;
}

/* The row of the design that is number `index` in the span. */
PIRLS_DEVICE_FN long long pirls_span_row(const pirls_gpu_span &span, long long index) {
    long long within = index & (PIRLS_GPU_RUN - 1);
    return (span.first + index - within) * span.stride + within;
}

struct pirls_observation {
    double y, wp, offset;
};

/* Past the end of the span it is a row of weight zero. */
PIRLS_DEVICE_FN pirls_observation pirls_observe(const pirls_gpu_rows &rows, long long index) {
    if (index >= rows.span.count) return {0, 0, 0};
    long long row = pirls_span_row(rows.span, index);
    return {pirls_load(rows.y, row, 0), pirls_load(rows.weights, row, 1),
            pirls_load(rows.offset, row, 0)};
}

/* Calls visit(index, observation) for this thread's share of the span, reading one row ahead. */
template <typename Visit>
PIRLS_DEVICE_FN void pirls_for_rows(const pirls_gpu_rows &rows, Visit visit) {
    const long long hop = (long long)gridDim.x * blockDim.x;
    long long index = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    pirls_observation next = pirls_observe(rows, index);
#pragma unroll 1
    for (; index < rows.span.count; index += hop) {
        pirls_observation row = next;
        next = pirls_observe(rows, index + hop);
        visit(index, row);
    }
}

/* Every lane gets the sum. */
PIRLS_DEVICE_FN double pirls_warp_sum(double value) {
    for (int gap = 16; gap > 0; gap /= 2) value += __shfl_xor_sync(PIRLS_ALL_LANES, value, gap);
    return value;
}

PIRLS_DEVICE_FN unsigned pirls_warp_or(unsigned flags) {
    for (int gap = 16; gap > 0; gap /= 2) flags |= __shfl_xor_sync(PIRLS_ALL_LANES, flags, gap);
    return flags;
}

PIRLS_DEVICE_FN double pirls_merge_flags(double a, double b) { return (unsigned)a | (unsigned)b; }

/* One of a block's totals, by the masks of pirls_gpu_gather_args. */
PIRLS_DEVICE_FN double pirls_merge(int total, unsigned flags, unsigned largest, double a,
                                   double b) {
    return flags >> total & 1 ? pirls_merge_flags(a, b) : largest >> total & 1 ? fmax(a, b) : a + b;
}

/* Merges the totals of all the block's threads, in a fixed order, into `out`. */
template <int COUNT, unsigned FLAGS, unsigned LARGEST>
PIRLS_DEVICE_FN void pirls_block_merge(const double (&totals)[COUNT], double *out) {
    __shared__ double by_warp[32][COUNT];
#pragma unroll
    for (int k = 0; k < COUNT; k++) {
        double value = totals[k];
#pragma unroll 1
        for (int gap = 16; gap > 0; gap /= 2)
            value =
                pirls_merge(k, FLAGS, LARGEST, value, __shfl_xor_sync(PIRLS_ALL_LANES, value, gap));
        if (threadIdx.x % 32 == 0) by_warp[threadIdx.x / 32][k] = value;
    }
    __syncthreads();
    if (threadIdx.x >= COUNT) return;
    double value = by_warp[0][threadIdx.x];
#pragma unroll 1
    for (unsigned warp = 1; warp < blockDim.x / 32; warp++)
        value = pirls_merge(threadIdx.x, FLAGS, LARGEST, value, by_warp[warp][threadIdx.x]);
    out[threadIdx.x] = value;
}

/* Pair number `pair` of panels, counting (0, 1), (0, 2), (1, 2), (0, 3) and so on. */
PIRLS_DEVICE_FN void pirls_panel_pair(int pair, int &left, int &right) {
    for (right = 1; pair >= right; right++) pair -= right;
    left = pair;
}

#ifdef PIRLS_WITH_FAMILY
/* pirls_stage_term for a row. `eta` includes the offset. */
PIRLS_DEVICE_FN pirls_term pirls_row_term(const pirls_gpu_call &call, double eta, double y,
                                          double wp) {
    double at = call.stage.mode == PIRLS_STAGE_START ? pirls_row_start(y, wp, call.params) : eta;
    pirls_row row = pirls_row_eval(at, y, wp, call.params);
    return pirls_stage_term(&call.stage, eta, at, y == call.skipped ? 0 : wp, &row);
}

/* pirls_order_term for number `index` in the span, which counts only without a stride. */
PIRLS_DEVICE_FN double pirls_row_order(const pirls_gpu_call &call, const pirls_gpu_span &span,
                                       long long index, double eta, const pirls_observation &row,
                                       const pirls_term &term) {
    if (call.origin < 0) return 0;
    double order =
        pirls_order_term(call.origin + span.first + index, eta, row.wp > 0 ? term.gradient : row.y);
    return index < span.count ? order : 0;
}

/* A thread's share of the totals of a pass. */
struct pirls_totals {
    double deviance = 0, pearson = 0, prior_weight = 0, order = 0;
    unsigned flags = 0;

    __device__ __forceinline__ void add(const pirls_term &term, double wp) {
        deviance += term.deviance;
        pearson += term.pearson;
        prior_weight += wp;
        flags |= term.flags;
    }

    /* Writes those of the whole block. */
    __device__ __forceinline__ void finish(double *part) {
        double totals[] = {deviance, pearson, prior_weight, order, (double)flags};
        pirls_block_merge<PIRLS_GPU_TOTALS, 1 << PIRLS_GPU_FLAGS, 0>(totals, part);
    }
};
#endif
