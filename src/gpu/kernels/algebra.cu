/* Plain linear algebra on a matrix, for all that is not a fused pass. */

/* A block takes 32 rows, and eight threads share each, so that neighbours read neighbours. */
struct pirls_walk {
    int row, share;
    long long index, start, across;
    bool inside;

    __device__ pirls_walk(const pirls_gpu_matrix_args &args) {
        row = args.x.row_major ? threadIdx.x / 8 : threadIdx.x % 32;
        share = args.x.row_major ? threadIdx.x % 8 : threadIdx.x / 32;
        index = blockIdx.x * 32LL + row;
        inside = index < args.span.count;
        start = pirls_span_row(args.span, index) * (args.x.row_major ? args.x.leading : 1);
        across = args.x.row_major ? 1 : args.x.leading;
    }
};

template <typename T>
PIRLS_DEVICE_FN double pirls_dot(const pirls_gpu_matrix_args &args, const pirls_walk &walk) {
    const T *row = (const T *)args.x.values + walk.start;
    double sum = 0;
#pragma unroll 8
    for (int j = walk.share; j < (int)args.x.columns; j += 8)
        sum += __ldg(row + j * walk.across) * __ldg(args.factor + j);
    return sum;
}

/* X beta. */
PIRLS_KERNEL pirls_product(const pirls_gpu_matrix_args args) {
    __shared__ double shares[32][9];
    const pirls_walk walk(args);
    if (walk.inside)
        shares[walk.row][walk.share] =
            args.x.single ? pirls_dot<float>(args, walk) : pirls_dot<double>(args, walk);
    __syncthreads();
    long long index = blockIdx.x * 32LL + threadIdx.x;
    if (threadIdx.x >= 32 || index >= args.span.count) return;
    double sum = 0;
    for (int k = 0; k < 8; k++) sum += shares[threadIdx.x][k];
    args.out[index] = sum;
}

/* X as column-major doubles. */
PIRLS_KERNEL pirls_expand(const pirls_gpu_matrix_args args) {
    const pirls_walk walk(args);
    for (int j = walk.share; j < args.x.columns && walk.inside; j += 8) {
        long long at = walk.start + j * walk.across;
        args.out[j * args.leading + walk.index] = args.x.single
                                                      ? ((const float *)args.x.values)[at]
                                                      : ((const double *)args.x.values)[at];
    }
}

/* X T for an upper triangular T, whose lower part is not read. A thread makes 4 by 4 values. */
PIRLS_KERNEL pirls_multiply(const pirls_gpu_matrix_args args) {
    constexpr int SIDE = PIRLS_GPU_SQUARE, DEPTH = 16;
    __shared__ double left[DEPTH][SIDE], right[SIDE][DEPTH + 1];
    const double *x = (const double *)args.x.values;
    const long long row = (long long)blockIdx.x * SIDE, p = args.x.columns;
    const int column = blockIdx.y * SIDE, down = threadIdx.x % 16, across = threadIdx.x / 16;
    double sums[4][4] = {};
    for (int first = 0; first < p && first < column + SIDE; first += DEPTH) {
        __syncthreads();
        for (int at = threadIdx.x; at < DEPTH * SIDE; at += PIRLS_GPU_THREADS) {
            long long i = row + at % SIDE, k = first + at / SIDE;
            left[at / SIDE][at % SIDE] =
                i < args.span.count && k < p ? x[k * args.x.leading + i] : 0;
            long long j = column + at / DEPTH;
            k = first + at % DEPTH;
            right[at / DEPTH][at % DEPTH] = k <= j && j < p ? args.factor[j * p + k] : 0;
        }
        __syncthreads();
#pragma unroll 4
        for (int k = 0; k < DEPTH; k++)
            for (int j = 0; j < 4; j++)
                for (int i = 0; i < 4; i++)
                    sums[j][i] += left[k][down + 16 * i] * right[across + 16 * j][k];
    }
#pragma unroll
    for (int k = 0; k < 16; k++) {
        long long i = row + down + k % 4 * 16, j = column + across + k / 4 * 16;
        if (i < args.span.count && j < p) args.out[j * args.leading + i] = sums[k / 4][k % 4];
    }
}

/* Each row's sum of squares. */
PIRLS_KERNEL pirls_squares(const pirls_gpu_matrix_args args) {
    const double *x = (const double *)args.x.values;
    PIRLS_FOR_EACH(i, args.span.count) {
        double sum = 0;
        for (long long j = 0; j < args.x.columns; j++)
            sum += x[j * args.x.leading + i] * x[j * args.x.leading + i];
        args.out[i] = sum;
    }
}
