/* A Cholesky factor R and the lower triangular Z = R'^-1, by one elimination of [H I]. It goes a
 * band of rows at a time: the band by substitution, and then its products with R come off the rows
 * below.
 *
 * Both fit one square. `rest` has what is left of I in the columns that are through, and of H's
 * upper triangle in the others. `done` has Z and R, but for R's blocks on the diagonal, which are
 * in `corners`. */

PIRLS_DEVICE_FN double &pirls_at(const pirls_gpu_factor_args &args, double *matrix, int i, int j) {
    return matrix[(long long)j * args.side + i];
}

/* Column blockIdx.y. Columns that are left out or added are those of the identity. */
PIRLS_KERNEL pirls_factor_load(const pirls_gpu_factor_args args) {
    const int i = blockIdx.x * PIRLS_GPU_THREADS + threadIdx.x, j = blockIdx.y;
    const double *scale = args.vector;
    double value = i == j;
    if (i <= j && j < args.p && scale[i] != 0 && scale[j] != 0) {
        const long long at = (long long)j * args.p + i;
        value = (args.gram ? args.gram : args.host)[at];
        if (args.penalty) value += args.share * args.penalty[at];
        value = i == j ? 1 + args.shift : value * scale[i] * scale[j];
    }
    if (i < args.side) pirls_at(args, args.rest, i, j) = value;
}

/* A block has as many columns as the band has rows, and factors the corner for itself on the way. A
 * lane has a row, of a few columns of each. The rows are divided by their pivots' roots last. */
PIRLS_KERNEL pirls_factor_band(const pirls_gpu_factor_args args) {
    constexpr int OWN = PIRLS_GPU_BAND * 32 / PIRLS_GPU_THREADS;
    static_assert(PIRLS_GPU_BAND == 32, "a lane has a row");
    __shared__ double rows[PIRLS_GPU_BAND]
                          [PIRLS_GPU_BAND + 1]; /* of the corner, once they are final */
    const int lane = threadIdx.x % 32, left = threadIdx.x / 32 * OWN, i = args.first + lane;
    const int start = blockIdx.x * PIRLS_GPU_BAND + left;
    const bool in_corner = blockIdx.x * PIRLS_GPU_BAND == args.first;
    double corner[OWN], z[OWN]; /* the first is transposed */
#pragma unroll
    for (int c = 0; c < OWN; c++) {
        corner[c] = pirls_at(args, args.rest, args.first + left + c, i);
        z[c] = in_corner ? lane == left + c : pirls_at(args, args.rest, i, start + c);
    }
#pragma unroll 1
    for (int top = 0; top < PIRLS_GPU_BAND; top += OWN)
#pragma unroll
        for (int own = 0; own < OWN; own++) {
            const int k = top + own;
            if (top == left) rows[k][lane] = corner[own];
            __syncthreads();
            const double inverse = 1 / rows[k][k], part = lane > k ? rows[k][lane] * inverse : 0;
#pragma unroll
            for (int c = 0; c < OWN; c++) {
                corner[c] -= part * rows[k][left + c];
                z[c] -= part * __shfl_sync(PIRLS_ALL_LANES, z[c], k);
            }
        }
    const double pivot = rows[lane][lane], scale = rsqrt(pivot);
    if (in_corner && left == 0 && !(pivot > args.least)) *args.weak = 1;
#pragma unroll
    for (int c = 0; c < OWN; c++) {
        pirls_at(args, args.done, i, start + c) = z[c] * scale;
        if (in_corner)
            args.corners[(start + c) * PIRLS_GPU_BAND + lane] = rows[lane][left + c] * scale;
    }
}

/* A block has a square of the rows below the band, and a thread 4 by 4 values of it. */
PIRLS_KERNEL pirls_factor_update(const pirls_gpu_factor_args args) {
    constexpr int SIDE = PIRLS_GPU_SQUARE;
    __shared__ double left[SIDE][PIRLS_GPU_BAND + 1], right[SIDE][PIRLS_GPU_BAND + 1];
    const int end = args.first + PIRLS_GPU_BAND, top = end + blockIdx.x * SIDE,
              start = blockIdx.y * SIDE;
    if (start >= end && top >= start + SIDE) return;
    for (int at = threadIdx.x; at < SIDE * PIRLS_GPU_BAND; at += PIRLS_GPU_THREADS) {
        const int k = at % PIRLS_GPU_BAND, c = at / PIRLS_GPU_BAND;
        left[c][k] = pirls_at(args, args.done, args.first + k, min(top + c, args.side - 1));
        right[c][k] = pirls_at(args, args.done, args.first + k, min(start + c, args.side - 1));
    }
    __syncthreads();
    const int down = threadIdx.x % 16, across = threadIdx.x / 16;
    double sums[16] = {};
#pragma unroll 4
    for (int k = 0; k < PIRLS_GPU_BAND; k++)
#pragma unroll
        for (int e = 0; e < 16; e++)
            sums[e] += left[down + e % 4 * 16][k] * right[across + e / 4 * 16][k];
#pragma unroll
    for (int e = 0; e < 16; e++) {
        const int i = top + down + e % 4 * 16, j = start + across + e / 4 * 16;
        /* One addition to each, which need not wait for the old value. */
        if (i < args.side && j < args.side && (j < end || i <= j))
            atomicAdd(&pirls_at(args, args.rest, i, j), -sums[e]);
    }
}

/* The upper part of column blockIdx.y of R, or of D Z'. */
PIRLS_KERNEL pirls_factor_store(const pirls_gpu_factor_args args) {
    const int i = blockIdx.x * PIRLS_GPU_THREADS + threadIdx.x, j = blockIdx.y;
    if (i > j) return;
    args.host[(long long)j * args.p + i] =
        args.inverts ? args.vector[i] * pirls_at(args, args.done, j, i)
        : i / PIRLS_GPU_BAND == j / PIRLS_GPU_BAND
            ? args.corners[j * PIRLS_GPU_BAND + i % PIRLS_GPU_BAND]
            : pirls_at(args, args.done, i, j);
}

/* The diagonal of R. */
PIRLS_KERNEL pirls_factor_pivots(const pirls_gpu_factor_args args) {
    PIRLS_FOR_EACH(j, args.p) args.host[j] = args.corners[j * PIRLS_GPU_BAND + j % PIRLS_GPU_BAND];
}

/* Column blockIdx.y of the upper triangle of `gram`. */
PIRLS_KERNEL pirls_factor_send(const pirls_gpu_factor_args args) {
    const long long i = blockIdx.x * PIRLS_GPU_THREADS + threadIdx.x, j = blockIdx.y;
    if (i <= j) args.host[j * args.p + i] = args.gram[j * args.p + i];
}

/* The diagonal of `gram`. */
PIRLS_KERNEL pirls_factor_diagonal(const pirls_gpu_factor_args args) {
    PIRLS_FOR_EACH(j, args.p) args.host[j] = args.gram[j * (args.p + 1)];
}

/* rest = Z vector. A block has a band, and each of its warps a share of the columns. */
PIRLS_KERNEL pirls_factor_down(const pirls_gpu_factor_args args) {
    constexpr int WARPS = PIRLS_GPU_THREADS / 32;
    static_assert(PIRLS_GPU_BAND == 32, "a lane has a row");
    __shared__ double shares[WARPS][32];
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32, i = blockIdx.x * 32 + lane;
    const int end = min(args.p, 32 * (int)(blockIdx.x + 1));
    double sum = 0;
#pragma unroll 8
    for (int j = warp; j < end; j += WARPS) sum += pirls_at(args, args.done, i, j) * args.vector[j];
    shares[warp][lane] = sum;
    __syncthreads();
    if (warp > 0) return;
    for (int k = 1; k < WARPS; k++) sum += shares[k][lane];
    args.rest[i] = sum;
}

/* host = Z' rest. A warp has a column. */
PIRLS_KERNEL pirls_factor_up(const pirls_gpu_factor_args args) {
    const int lane = threadIdx.x % 32, j = (blockIdx.x * PIRLS_GPU_THREADS + threadIdx.x) / 32;
    if (j >= args.p) return;
    double sum = 0;
#pragma unroll 8
    for (int i = j / 32 * 32 + lane; i < args.side; i += 32)
        sum += pirls_at(args, args.done, i, j) * args.rest[i];
    sum = pirls_warp_sum(sum);
    if (lane == 0) args.host[j] = sum;
}
