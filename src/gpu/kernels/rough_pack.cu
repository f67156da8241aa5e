/* From given terms, the gradient and the packed matrix of rough.cuh. It serves where pirls_gradient
 * cannot hold whole rows. A warp has 8 columns and a share of the rows, and a lane 4 rows of each
 * 16. Each row of blocks writes one part: totals, which are zero, and then the gradient. */
template <typename T>
PIRLS_DEVICE_FN double pirls_pack_column(const pirls_gpu_tile_args &args, int column) {
    const pirls_gpu_matrix &x = args.x;
    const pirls_gpu_span &span = args.rows.span;
    const long long down = x.row_major ? x.leading : 1;
    const T *values = (const T *)x.values + column * (x.row_major ? 1 : x.leading);
    double sum = 0;
#pragma unroll 2
    for (long long index = 16LL * blockIdx.y + threadIdx.x % 4 * 4; index < span.count;
         index += 16LL * gridDim.y) {
        const T *first = values + pirls_span_row(span, index) * down;
        float scaled[4] = {};
#pragma unroll
        for (int k = 0; k < 4; k++) {
            if (index + k >= span.count) break;
            const T value = __ldg(first + k * down);
            sum += value * args.gradient[index + k];
            scaled[k] = (float)value * pirls_root_weight(args.weight[index + k]);
        }
        ((pirls_words *)args.kept)[index / 4 * pirls_packed_leading(x.columns) + column] = {
            {pirls_bf16_pair(scaled[0], scaled[1]), pirls_bf16_pair(scaled[2], scaled[3])}};
    }
    return sum;
}

PIRLS_KERNEL pirls_pack(const pirls_gpu_tile_args args) {
    const int column = (blockIdx.x * PIRLS_GPU_THREADS + threadIdx.x) / 4;
    const bool inside = column < args.x.columns;
    double sum = !inside         ? 0
                 : args.x.single ? pirls_pack_column<float>(args, column)
                                 : pirls_pack_column<double>(args, column);
    sum += __shfl_xor_sync(PIRLS_ALL_LANES, sum, 1);
    sum += __shfl_xor_sync(PIRLS_ALL_LANES, sum, 2);
    double *part = args.parts + blockIdx.y * (PIRLS_GPU_TOTALS + args.x.columns);
    if (blockIdx.x == 0 && threadIdx.x < PIRLS_GPU_TOTALS) part[threadIdx.x] = 0;
    if (inside && threadIdx.x % 4 == 0) part[PIRLS_GPU_TOTALS + column] = sum;
}
