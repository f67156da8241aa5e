/* Device functions that every module has. */
#define PIRLS_DEVICE_FN static __device__ __forceinline__
#define PIRLS_ALL_LANES 0xffffffffU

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

#ifdef PIRLS_WITH_FAMILY
/* pirls_stage_term for a row. `eta` includes the offset. */
PIRLS_DEVICE_FN pirls_term pirls_row_term(const pirls_gpu_call &call, double eta, double y,
                                          double wp) {
    double at = call.stage.mode == PIRLS_STAGE_START ? pirls_row_start(y, wp, call.params) : eta;
    pirls_row row = pirls_row_eval(at, y, wp, call.params);
    return pirls_stage_term(&call.stage, eta, at, wp, &row);
}
#endif
