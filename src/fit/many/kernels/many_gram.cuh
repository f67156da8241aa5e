/* A warp's sums of X'WX and X'g, over tiles of 32 rows. The gradient is column PIRLS_P of the
 * matrix. Each lane brings its row and that row's weight and gradient. `x` is the tile in blocks of
 * 4 rows, and `factors` is shared memory for two values a lane. */

enum { PIRLS_MATRIX_PITCH = PIRLS_GPU_MANY_PITCH(PIRLS_P) };

/* Writes an entry of the upper triangle, and its mirror image. */
PIRLS_DEVICE_FN void pirls_gram_put(double *matrix, int row, int column, double value) {
    if (row > column || row >= PIRLS_P || column > PIRLS_P) return;
    matrix[row * PIRLS_MATRIX_PITCH + column] = value;
    if (column < PIRLS_P) matrix[column * PIRLS_MATRIX_PITCH + row] = value;
}

/* Rows 4 apart lie side by side, so that one load serves two steps of a product. */
PIRLS_DEVICE_FN int pirls_factor_place(int row) { return row / 8 * 8 + row % 4 * 2 + row / 4 % 2; }

PIRLS_DEVICE_FN void pirls_share_factors(double weight, double gradient, double *factors) {
    __syncwarp();
    factors[pirls_factor_place(threadIdx.x % 32)] = weight;
    factors[32 + pirls_factor_place(threadIdx.x % 32)] = gradient;
    __syncwarp();
}

/* Adds up COUNT values, a power of two, over the warp. Sum k ends in the k-th 32 / COUNT lanes: at
 * each exchange a lane gives away half of those that it has. */
template <int COUNT> PIRLS_DEVICE_FN double pirls_warp_sums(double (&values)[COUNT]) {
#pragma unroll
    for (int gap = 16; gap > 0; gap /= 2) {
        const int half = COUNT * gap / 32;
        const bool upper = threadIdx.x & gap;
#pragma unroll
        for (int k = 0; k < (half ? half : 1); k++) {
            double kept = upper ? values[k + half] : values[k];
            double given = upper ? values[k] : values[k + half];
            values[k] = kept + __shfl_xor_sync(PIRLS_ALL_LANES, given, gap);
        }
    }
    return values[0];
}

#if PIRLS_TENSOR
/* The tensor cores multiply bands of 16 columns by weighted groups of 8. A fragment has row lane %
 * 4 and column lane / 4 of a group, or else the last column. A last group of up to three columns
 * would be mostly waste, so its own corner is added up a row to a lane. */
struct pirls_gram {
    enum {
        CORNER = PIRLS_P % 8 <= 3 ? PIRLS_P % 8 : 0,
        FIRST = PIRLS_P - CORNER,
        GROUPS = (FIRST + 7) / 8,
        BANDS = (PIRLS_P + 15) / 16,
        DEPTH = BANDS == 1 ? 4 : 2 /* steps at once, as for a pirls_strip */
    };
    double patches[BANDS][GROUPS + 1][4] = {}, gradient[GROUPS + 1] = {};
    double corner[CORNER + 1][CORNER + 1] = {};

    __device__ __forceinline__ void add(const double *row, double weight, double pull,
                                        const double *x, double *factors) {
        const int lane = threadIdx.x % 32;
        if (GROUPS > 0) pirls_share_factors(weight, pull, factors);
#pragma unroll
        for (int i = 0; i < CORNER; i++) {
#pragma unroll
            for (int j = i; j < CORNER; j++)
                corner[i][j] += weight * row[FIRST + i] * row[FIRST + j];
            corner[i][CORNER] += pull * row[FIRST + i];
        }
#pragma unroll
        for (int first = 0; first < (GROUPS > 0 ? 8 : 0); first += DEPTH) {
            double plain[2 * BANDS][DEPTH] = {};
#pragma unroll
            for (int k = 0; k < (PIRLS_P + 7) / 8 * DEPTH; k++) {
                const int group = k / DEPTH, step = first + k % DEPTH;
                const int column = 8 * group + min(lane / 4, PIRLS_P - 1 - 8 * group);
                const double *own = x + (4 * column + lane % 4);
                plain[group][k % DEPTH] = __ldg(own + 4 * PIRLS_P * step);
            }
#pragma unroll
            for (int group = 0; group < GROUPS; group++) {
                double weighted[DEPTH];
#pragma unroll
                for (int k = 0; k < DEPTH; k += 2) {
                    const double2 *own = (const double2 *)(factors + 4 * (first + k)) + lane % 4;
                    const double2 weights = own[0], pulls = own[16];
                    gradient[group] += pulls.x * plain[group][k];
                    gradient[group] += pulls.y * plain[group][k + 1];
                    weighted[k] = weights.x * plain[group][k];
                    weighted[k + 1] = weights.y * plain[group][k + 1];
                }
#pragma unroll
                for (int band = group / 2; band < BANDS; band++)
                    pirls_tensor_steps<DEPTH>(patches[band][group], plain[2 * band],
                                              plain[2 * band + 1], weighted);
            }
        }
    }

    __device__ __forceinline__ void store(double *matrix) const {
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int group = 0; group < GROUPS; group++) {
            double sum = gradient[group] + __shfl_xor_sync(PIRLS_ALL_LANES, gradient[group], 1);
            sum += __shfl_xor_sync(PIRLS_ALL_LANES, sum, 2);
            if (lane % 4 == 0) pirls_gram_put(matrix, 8 * group + lane / 4, PIRLS_P, sum);
#pragma unroll
            for (int k = 4 * (group / 2); k < 4 * BANDS; k++) {
                const int column = k / 2 * 8 + lane / 4;
                if (column < PIRLS_P)
                    pirls_gram_put(matrix, 8 * group + lane % 4 * 2 + k % 2, column,
                                   patches[k / 4][group][k % 4]);
            }
        }
        if constexpr (CORNER > 0) {
            constexpr int SIDE = CORNER > 1 ? 4 : 2, COUNT = CORNER > 2 ? 16 : CORNER > 1 ? 8 : 2;
            double entries[COUNT] = {};
#pragma unroll
            for (int k = 0; k < CORNER * (CORNER + 1); k++)
                entries[k / (CORNER + 1) * SIDE + k % (CORNER + 1)] =
                    corner[k / (CORNER + 1)][k % (CORNER + 1)];
            const double sum = pirls_warp_sums(entries);
            const int own = lane * COUNT / 32;
            if (lane * COUNT % 32 == 0)
                pirls_gram_put(matrix, FIRST + own / SIDE, FIRST + own % SIDE, sum);
        }
    }
};
#else
/* Where FP64 is slow, no product is wasted: the lanes share out the entries. */
struct pirls_gram {
    enum { ENTRIES = PIRLS_P * (PIRLS_P + 3) / 2, SHARE = (ENTRIES + 31) / 32 };
    double sums[SHARE] = {};

    /* Entries are numbered down the columns of the triangle. */
    PIRLS_DEVICE_FN void locate(int k, int &row, int &column) {
        int entry = min(32 * k + (int)threadIdx.x % 32, ENTRIES - 1);
        column = (int)((sqrtf(8.0F * entry + 2) - 1) / 2);
        row = entry - column * (column + 1) / 2;
    }

    __device__ __forceinline__ void add(const double *, double weight, double pull, const double *x,
                                        double *factors) {
        pirls_share_factors(weight, pull, factors);
#pragma unroll
        for (int k = 0, row, column; k < SHARE; k++) {
            locate(k, row, column);
#pragma unroll 4
            for (int i = 0; i < 32; i++) {
                const double *line = x + i / 4 * 4 * PIRLS_P + i % 4;
                const double *own = factors + pirls_factor_place(i);
                double right = column < PIRLS_P ? own[0] * __ldg(line + 4 * column) : own[32];
                sums[k] = fma(__ldg(line + 4 * row), right, sums[k]);
            }
        }
    }

    __device__ __forceinline__ void store(double *matrix) const {
#pragma unroll
        for (int k = 0, row, column; k < SHARE; k++) {
            locate(k, row, column);
            if (32 * k + threadIdx.x % 32 < ENTRIES) pirls_gram_put(matrix, row, column, sums[k]);
        }
    }
};
#endif
