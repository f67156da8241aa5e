/* The kernels that every fit needs, whatever its family and design. */

PIRLS_KERNEL pirls_copy(const pirls_gpu_copy_args args) {
    PIRLS_FOR_EACH(k, args.count) args.to[k] = args.from ? args.from[k] : 0;
}

/* Where entry `entry` of the parts of this block's panel or pair goes in the result, or -1. */
PIRLS_DEVICE_FN long long pirls_destination(const pirls_gpu_gather_args &args, int entry) {
    if (entry < args.totals) return args.with_totals && blockIdx.y == 0 ? entry : -1;
    entry -= args.totals;
    if (entry >= args.width * (args.with_gram ? args.width + 1 : 1)) return -1;
    int left = blockIdx.y, right = blockIdx.y;
    if (args.pairs) pirls_panel_pair(blockIdx.y, left, right);
    right -= args.pairs == 2;
    long long i = left * args.width + entry % args.width;
    if (entry < args.width) return !args.pairs && i < args.columns ? args.totals + i : -1;
    long long j = right * args.width + entry / args.width - 1;
    return i <= j && j < args.columns ? args.totals + (j + 1) * args.columns + i : -1;
}

/* A block takes 32 entries, and each of its warps an eighth of the parts. */
PIRLS_KERNEL pirls_gather(const pirls_gpu_gather_args args) {
    constexpr int WARPS = PIRLS_GPU_THREADS / 32;
    __shared__ double shares[WARPS][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, entry = blockIdx.x * 32 + lane;
    const long long size = args.totals + args.width * (args.width + 1);
    const long long destination = pirls_destination(args, entry);
    const double *parts = args.parts + (long long)blockIdx.y * args.count * size + entry;
    auto merge = [&](double a, double b) {
        return pirls_merge(min(entry, 31), args.flag_totals, args.largest_totals, a, b);
    };
    double sum = 0;
    for (int first = warp; first < args.count && destination >= 0; first += 8 * WARPS) {
        double values[8];
#pragma unroll
        for (int k = 0; k < 8; k++)
            values[k] = first + k * WARPS < args.count ? parts[(first + k * WARPS) * size] : 0;
#pragma unroll
        for (int k = 0; k < 8; k++) sum = merge(sum, values[k]);
    }
    shares[warp][lane] = sum;
    __syncthreads();
    if (warp > 0 || destination < 0) return;
#pragma unroll 1
    for (int k = 1; k < WARPS; k++) sum = merge(sum, shares[k][lane]);
    args.result[destination] = args.add ? merge(args.result[destination], sum) : sum;
}

PIRLS_KERNEL pirls_survey(const pirls_gpu_rowwise_args args) {
    double totals[PIRLS_GPU_SURVEY_TOTALS] = {};
    pirls_for_rows(args.rows, [&](long long, pirls_observation row) {
        totals[PIRLS_GPU_POSITIVE] += row.wp > 0;
        totals[PIRLS_GPU_WEIGHT] += row.wp;
        totals[PIRLS_GPU_WEIGHTED_Y] += row.wp * row.y;
        totals[PIRLS_GPU_UNCLEAN] +=
            !(isfinite(row.y) && isfinite(row.offset) && isfinite(row.wp) && row.wp >= 0);
        totals[PIRLS_GPU_BINARY] += (row.y == 0 || row.y == 1) && row.wp == 1 && row.offset == 0;
        totals[PIRLS_GPU_ZEROS] += row.wp > 0 && row.y == 0;
        totals[PIRLS_GPU_ONES] += row.wp > 0 && row.y == 1;
    });
    pirls_block_merge<PIRLS_GPU_SURVEY_TOTALS, 0, 0>(
        totals, args.parts + blockIdx.x * PIRLS_GPU_SURVEY_TOTALS);
}

/* Column blockIdx.x, over a share of its rows. */
PIRLS_KERNEL pirls_scan(const pirls_gpu_scan_args args) {
    const double lowest = -__longlong_as_double(0x7ff0000000000000LL);
    double maxima[] = {lowest, lowest, lowest};
    for (long long row = blockIdx.y * PIRLS_GPU_THREADS + threadIdx.x; row < args.rows;
         row += gridDim.y * PIRLS_GPU_THREADS) {
        double value =
            pirls_load(args.values, args.start + blockIdx.x * args.across + row * args.down, 0);
        maxima[0] = fmax(maxima[0], -value);
        maxima[1] = fmax(maxima[1], value);
        if (!isfinite(value)) maxima[2] = fmax(maxima[2], (double)-row);
    }
    pirls_block_merge<3, 0, 7>(maxima, args.parts + 3 * (blockIdx.x * gridDim.y + blockIdx.y));
}
