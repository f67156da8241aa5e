/* The fused pass without a Gram matrix, for a matrix too wide for pirls_triangle. A block holds
 * PIRLS_ROWS whole rows in shared memory, so X is read once, and the other blocks of its
 * multiprocessor hide its waits. A thread owns every PIRLS_GPU_THREADS-th column.
 *
 * Columns are read well only a cache line at a time. Where that many rows are too much for one
 * block, a cluster of PIRLS_CLUSTER blocks takes PIRLS_COLUMNS each, and they share their parts of
 * eta.
 *
 * Each lane goes through the rows in an order of its own: at step k, row k XOR its `turn`. That
 * spreads a warp over the banks, and lines its sums up for adding by exchanges.
 *
 * If PIRLS_PACKS, it writes the packed matrix of rough.cuh too. */
typedef PIRLS_ELEMENT pirls_element;

enum {
    PIRLS_OWN = (PIRLS_COLUMNS + PIRLS_GPU_THREADS - 1) / PIRLS_GPU_THREADS,
    PIRLS_BANKS = 128 / sizeof(pirls_element),
    PIRLS_SPREAD = PIRLS_BANKS > PIRLS_ROWS ? PIRLS_BANKS / PIRLS_ROWS : 1 /* lanes to a turn */
};

extern __shared__ __align__(16) unsigned char pirls_shared[];

/* Starts to copy `rows` rows from `row` on. All that lies beyond the matrix becomes zero. */
PIRLS_DEVICE_FN void pirls_load_rows(pirls_element *tile, const pirls_gpu_matrix &x, long long row,
                                     int rows) {
    constexpr int PIECE = PIRLS_ALIGNED ? 16 / sizeof(pirls_element) : 1;
    constexpr unsigned LENGTH = PIRLS_BY_ROWS ? PIRLS_COLUMNS : PIRLS_ROWS;
    const int lines = PIRLS_BY_ROWS ? rows : (int)x.columns;
    const int length = PIRLS_BY_ROWS ? (int)x.columns : rows;
    const pirls_element *from =
        (const pirls_element *)x.values + row * (PIRLS_BY_ROWS ? x.leading : 1);
#pragma unroll 4
    for (unsigned at = threadIdx.x * PIECE; at < PIRLS_ROWS * PIRLS_COLUMNS;
         at += PIRLS_GPU_THREADS * PIECE) {
        int line = at / LENGTH, start = at % LENGTH;
        pirls_copy_async<PIECE>(tile + at, from + line * x.leading + start,
                                line < lines ? min(max(length - start, 0), PIECE) : 0);
    }
}

/* Calls visit(own, k, value) for this thread's values. */
template <typename Visit>
PIRLS_DEVICE_FN void pirls_for_values(const pirls_element *tile, int turn, Visit visit) {
#pragma unroll
    for (int k = 0; k < PIRLS_ROWS; k++)
#pragma unroll
        for (int own = 0; own < PIRLS_OWN; own++) {
            int column = own * PIRLS_GPU_THREADS + threadIdx.x, row = k ^ turn;
            if ((own + 1) * PIRLS_GPU_THREADS <= PIRLS_COLUMNS || column < PIRLS_COLUMNS)
                visit(
                    own, k,
                    tile[PIRLS_BY_ROWS ? row * PIRLS_COLUMNS + column : column * PIRLS_ROWS + row]);
        }
}

/* The warp's part of X beta for row `turn`. */
PIRLS_DEVICE_FN double pirls_warp_eta(const pirls_element *tile, int turn, const double *beta) {
    double eta[PIRLS_ROWS] = {};
    pirls_for_values(tile, turn, [&](int own, int k, double x) { eta[k] += x * beta[own]; });
#pragma unroll
    for (int gap = 16; gap > 0; gap /= 2) {
        int half = gap / PIRLS_SPREAD < PIRLS_ROWS ? gap / PIRLS_SPREAD : 0;
        int live = gap / PIRLS_SPREAD < PIRLS_ROWS ? max(half, 1) : PIRLS_ROWS;
#pragma unroll
        for (int k = 0; k < PIRLS_ROWS; k++)
            if (k < live) eta[k] += __shfl_xor_sync(PIRLS_ALL_LANES, eta[k + half], gap);
    }
    return eta[0];
}

/* Adds this thread's values to the gradient, and packs those of its first `columns` at `out`. */
PIRLS_DEVICE_FN void pirls_pack_rows(const pirls_element *tile, int columns, int turn,
                                     const double *factors, const float *roots, double *sums,
                                     pirls_words *out, long long leading) {
#pragma unroll 1
    for (int quad = 0; quad < PIRLS_ROWS / 4; quad++) {
        double factor[4];
        float root[4];
#pragma unroll
        for (int k = 0; k < 4; k++)
            factor[k] = factors[(4 * quad + k) ^ turn], root[k] = roots[(4 * quad + k) ^ turn];
#pragma unroll
        for (int own = 0; own < PIRLS_OWN; own++) {
            const int column = own * PIRLS_GPU_THREADS + threadIdx.x;
            if ((own + 1) * PIRLS_GPU_THREADS > PIRLS_COLUMNS && column >= PIRLS_COLUMNS) break;
            float scaled[4];
#pragma unroll
            for (int k = 0; k < 4; k++) {
                const int row = (4 * quad + k) ^ turn;
                const pirls_element x =
                    tile[PIRLS_BY_ROWS ? row * PIRLS_COLUMNS + column : column * PIRLS_ROWS + row];
                sums[own] += x * factor[k];
                scaled[k] = (float)x * root[k];
            }
            /* Back in the rows' own order. */
            const unsigned a = pirls_bf16_pair(scaled[0], scaled[1]),
                           b = pirls_bf16_pair(scaled[2], scaled[3]);
            pirls_words words = {{turn & 2 ? b : a, turn & 2 ? a : b}};
#pragma unroll
            for (int k = 0; k < 2; k++)
                if (turn & 1) words.at[k] = words.at[k] << 16 | words.at[k] >> 16;
            if (column < columns) out[(quad ^ turn / 4) * leading + column] = words;
        }
    }
}

/* Each cluster writes one part: totals, then the gradient. */
extern "C" __global__ void PIRLS_IN_CLUSTERS(PIRLS_CLUSTER, 1)
    __launch_bounds__(PIRLS_GPU_THREADS, PIRLS_BLOCKS)
        pirls_gradient(const pirls_gpu_tile_args args) {
    constexpr int WARPS = PIRLS_GPU_THREADS / 32;
    /* Two sets, as one block may be a tile ahead of another. */
    __shared__ double shares[2][PIRLS_CLUSTER * WARPS][PIRLS_ROWS], factors[PIRLS_ROWS];
    __shared__ float roots[PIRLS_ROWS];
    pirls_element *tile = (pirls_element *)pirls_shared;
    const pirls_gpu_span &span = args.rows.span;
    const int lane = threadIdx.x % 32, turn = lane / PIRLS_SPREAD % PIRLS_ROWS;
    const int rank = blockIdx.x % PIRLS_CLUSTER, first = rank * PIRLS_COLUMNS;
    const long long cluster = blockIdx.x / PIRLS_CLUSTER,
                    hop = gridDim.x / PIRLS_CLUSTER * PIRLS_ROWS;
    pirls_gpu_matrix x = args.x;
    x.values = (const pirls_element *)x.values + first * (PIRLS_BY_ROWS ? 1 : x.leading);
    x.columns = min((int)x.columns - first, PIRLS_COLUMNS);
    double beta[PIRLS_OWN], sums[PIRLS_OWN] = {};
    pirls_totals totals;
#pragma unroll
    for (int own = 0, j = threadIdx.x; own < PIRLS_OWN; own++, j += PIRLS_GPU_THREADS)
        beta[own] = j < x.columns ? args.beta[first + j] : 0;
    pirls_cluster_wait();

    int set = 0;
    for (long long index = cluster * PIRLS_ROWS; index < span.count; index += hop, set ^= 1) {
        long long left = span.count - index;
        pirls_load_rows(tile, x, pirls_span_row(span, index),
                        left < PIRLS_ROWS ? (int)left : PIRLS_ROWS);
        pirls_observation row = {};
        if (threadIdx.x < PIRLS_ROWS) row = pirls_observe(args.rows, index + threadIdx.x);
        pirls_copy_wait();
        __syncthreads();
        double share = pirls_warp_eta(tile, turn, beta);
        if (lane == turn * PIRLS_SPREAD)
            pirls_cluster_store(&shares[set][rank * WARPS + threadIdx.x / 32][turn], share);
        pirls_cluster_wait();
        if (threadIdx.x < PIRLS_ROWS) {
            double eta = 0;
            for (int warp = 0; warp < PIRLS_CLUSTER * WARPS; warp++) eta += shares[set][warp][lane];
            eta += row.offset;
            pirls_term term = pirls_row_term(*args.rows.call, eta, row.y, row.wp);
            totals.add(term, row.wp);
            totals.order += pirls_row_order(*args.rows.call, span, index + lane, eta, row, term);
            factors[lane] = term.gradient;
            if (PIRLS_PACKS) roots[lane] = pirls_root_weight(term.weight);
        }
        __syncthreads();
        if constexpr (PIRLS_PACKS) {
            const long long leading = pirls_packed_leading(args.x.columns);
            pirls_words *out = (pirls_words *)args.kept + index / 4 * leading + first;
            pirls_pack_rows(tile, (int)x.columns, turn, factors, roots, sums, out, leading);
        } else {
            pirls_for_values(tile, turn, [&](int own, int k, double value) {
                sums[own] += value * factors[k ^ turn];
            });
        }
        __syncthreads();
    }

    double *part = args.parts + cluster * (PIRLS_GPU_TOTALS + args.x.columns);
#pragma unroll
    for (int own = 0, j = threadIdx.x; own < PIRLS_OWN; own++, j += PIRLS_GPU_THREADS)
        if (j < x.columns) part[PIRLS_GPU_TOTALS + first + j] = sums[own];
    if (rank == 0) totals.finish(part);
}
