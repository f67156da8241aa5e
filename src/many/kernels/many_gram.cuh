/* A warp's sums of X'WX and X'g, over tiles of 32 rows. The gradient is column PIRLS_P of the
 * matrix. `tile` and `x` are the two layouts of a tile's rows, and `factors` holds their weights
 * and then their gradients. */

enum { PIRLS_MATRIX_PITCH = PIRLS_GPU_MANY_PITCH(PIRLS_P) };

/* Writes an entry of the upper triangle, and its mirror image. */
PIRLS_DEVICE_FN void pirls_gram_put(double *matrix, int row, int column, double value) {
    if (row > column || row >= PIRLS_P || column > PIRLS_P) return;
    matrix[row * PIRLS_MATRIX_PITCH + column] = value;
    if (column < PIRLS_P) matrix[column * PIRLS_MATRIX_PITCH + row] = value;
}

#if PIRLS_TENSOR
/* The tensor cores multiply bands of 16 columns by weighted groups of 8. A fragment has row lane %
 * 4 and column lane / 4 of a group. A last group of up to three columns would be mostly waste, so
 * its own corner is added up a row to a lane. */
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

    __device__ __forceinline__ void add(const double *tile, const double *x,
                                        const double *factors) {
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int i = 0; i < CORNER; i++) {
            const double *values = tile + 32 * FIRST + lane, left = __ldg(values + 32 * i);
#pragma unroll
            for (int j = i; j < CORNER; j++)
                corner[i][j] += factors[lane] * left * __ldg(values + 32 * j);
            corner[i][CORNER] += factors[32 + lane] * left;
        }
#pragma unroll
        for (int first = 0; first < (GROUPS > 0 ? 8 : 0); first += DEPTH) {
            double plain[2 * BANDS][DEPTH];
#pragma unroll
            for (int k = 0; k < 2 * BANDS * DEPTH; k++) {
                const int group = k / DEPTH, step = first + k % DEPTH;
                const bool there = 8 * group + 7 < PIRLS_P || 8 * group + lane / 4 < PIRLS_P;
                plain[group][k % DEPTH] =
                    there ? __ldg(x + 4 * PIRLS_P * step + 32 * group + lane) : 0;
            }
#pragma unroll
            for (int group = 0; group < GROUPS; group++) {
                double weighted[DEPTH];
#pragma unroll
                for (int k = 0; k < DEPTH; k++) {
                    const double *own = factors + 4 * (first + k) + lane % 4;
                    gradient[group] += own[32] * plain[group][k];
                    weighted[k] = own[0] * plain[group][k];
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
#pragma unroll
        for (int i = 0; i < CORNER; i++)
#pragma unroll
            for (int j = i; j <= CORNER; j++) {
                const double sum = pirls_warp_sum(corner[i][j]);
                if (lane == 0) pirls_gram_put(matrix, FIRST + i, FIRST + j, sum);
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

    __device__ __forceinline__ void add(const double *, const double *x, const double *factors) {
#pragma unroll
        for (int k = 0, row, column; k < SHARE; k++) {
            locate(k, row, column);
#pragma unroll 4
            for (int i = 0; i < 32; i++) {
                const double *line = x + i / 4 * 4 * PIRLS_P + i % 4;
                double right =
                    column < PIRLS_P ? factors[i] * __ldg(line + 4 * column) : factors[32 + i];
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
