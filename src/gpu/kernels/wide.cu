/* Products with a sparse matrix that is held both by rows and by columns, so that every sum is a
 * gather in a fixed order. */

/* This lane's share of the entries from `first` up to `end`, with four loads in flight. */
template <int LANES>
PIRLS_DEVICE_FN double pirls_share(const pirls_gpu_lines_args &args, long long first,
                                   long long end) {
    const unsigned *__restrict__ indices = args.lines.indices + first;
    const double *__restrict__ values = args.lines.values, *__restrict__ in = args.in;
    const int count = (int)(end - first);
    double sum = 0;
    for (int k = threadIdx.x % LANES; k < count; k += 4 * LANES) {
        unsigned index[4];
        double term[4];
#pragma unroll
        for (int m = 0; m < 4; m++)
            index[m] = k + m * LANES < count ? __ldg(indices + k + m * LANES) : 0;
#pragma unroll
        for (int m = 0; m < 4; m++) term[m] = k + m * LANES < count ? __ldg(in + index[m]) : 0;
#pragma unroll
        for (int m = 0; m < 4; m++) {
            double value =
                values && k + m * LANES < count ? __ldg(values + first + k + m * LANES) : 1;
            sum += (args.squares ? value * value : value) * term[m];
        }
    }
    return sum;
}

PIRLS_KERNEL pirls_wide_pieces(const pirls_gpu_lines_args args) {
    PIRLS_FOR_EACH(thread, 32 * args.lines.piece_count) {
        const long long *piece = args.lines.pieces + thread / 32 * 2;
        double sum = pirls_warp_sum(pirls_share<32>(args, piece[0], piece[1]));
        if (thread % 32 == 0) args.partial[thread / 32] = sum;
    }
}

PIRLS_KERNEL pirls_wide_lines(const pirls_gpu_lines_args args) {
    constexpr int LANES = PIRLS_WIDE_LANES;
    PIRLS_FOR_EACH(thread, (LANES * args.count + 31) / 32 * 32) {
        const long long at = thread / LANES, line = args.first + at;
        const bool live = at < args.count;
        const long long first = live ? args.lines.starts[line] : 0;
        const long long end = live ? args.lines.starts[line + 1] : 0;
        double sum = 0;
        if (end - first > PIRLS_WIDE_LONG) {
            const double *partial = args.partial + args.lines.first_piece[line];
            for (long long k = thread % LANES; k * PIRLS_WIDE_PIECE < end - first; k += LANES)
                sum += partial[k];
        } else {
            sum = pirls_share<LANES>(args, first, end);
        }
        for (int gap = LANES / 2; gap > 0; gap /= 2)
            sum += __shfl_xor_sync(PIRLS_ALL_LANES, sum, gap);
        if (live && thread % LANES == 0) args.out[at] = args.weight ? sum * args.weight[line] : sum;
    }
}

PIRLS_KERNEL pirls_wide_turn(const pirls_gpu_conjugate_args args) {
    PIRLS_FOR_EACH(j, args.count)
    args.direction[j] = args.scale[j] * args.r[j] + args.by * args.direction[j];
}

PIRLS_KERNEL pirls_wide_curve(const pirls_gpu_conjugate_args args) {
    double sums[2] = {};
    PIRLS_FOR_EACH(j, args.count) {
        double d = args.direction[j];
        sums[0] += d * (args.image[j] += args.ridge[j] * d);
    }
    pirls_block_merge<2, 0, 0>(sums, args.parts + 2 * blockIdx.x);
}

/* The sums are those of a pirls_residual. */
PIRLS_KERNEL pirls_wide_advance(const pirls_gpu_conjugate_args args) {
    double sums[2] = {};
    PIRLS_FOR_EACH(j, args.count) {
        double r = args.r[j] -= args.by * args.image[j], size = r * r * args.scale[j];
        args.x[j] += args.by * args.direction[j];
        sums[0] += size;
        sums[1] += args.ridge[j] > 0 && size > 0 ? r * r / args.ridge[j] : args.doubt * size;
    }
    pirls_block_merge<2, 0, 0>(sums, args.parts + 2 * blockIdx.x);
}
