/* A warp's sums of X'WX and X'g, over tiles of 32 rows. The gradient is column PIRLS_P of the
 * matrix. `factors` holds the tile's weights and then its gradients, and `x` its fragments. */

enum { PIRLS_MATRIX_PITCH = PIRLS_GPU_MANY_PITCH(PIRLS_P) };

/* Writes an entry of the upper triangle, and its mirror image. */
PIRLS_DEVICE_FN void pirls_gram_put(double *matrix, int row, int column, double value) {
    if (row > column || row >= PIRLS_P || column > PIRLS_P) return;
    matrix[row * PIRLS_MATRIX_PITCH + column] = value;
    if (column < PIRLS_P) matrix[column * PIRLS_MATRIX_PITCH + row] = value;
}

#if PIRLS_TENSOR
/* Patches of 16 by 8. A fragment has row lane % 4 and column lane / 4 of a group of 8 columns. */
struct pirls_gram {
    enum { GROUPS = PIRLS_P / 8 + 1, BANDS = (PIRLS_P + 15) / 16 };
    double sums[BANDS][GROUPS][4] = {};

    __device__ __forceinline__ void add(const double *x, const double *factors) {
        const int lane = threadIdx.x % 32, last = 8 * (GROUPS - 1) + lane / 4;
#pragma unroll
        for (int step = 0; step < 8; step++) {
            double plain[GROUPS + 1] = {}, weight = factors[4 * step + lane % 4];
#pragma unroll
            for (int group = 0; group < GROUPS; group++)
                if (group < GROUPS - 1 || last < PIRLS_P)
                    plain[group] = __ldg(x + 4 * PIRLS_P * step + 32 * group + lane);
#pragma unroll
            for (int group = 0; group < GROUPS; group++) {
                double right = weight * plain[group];
                if (group == GROUPS - 1 && last == PIRLS_P)
                    right = factors[32 + 4 * step + lane % 4];
#pragma unroll
                for (int band = 0; band < BANDS; band++)
                    if (2 * band <= group)
                        pirls_tensor_mma(sums[band][group], plain[2 * band], plain[2 * band + 1],
                                         right);
            }
        }
    }

    __device__ __forceinline__ void store(double *matrix) const {
        const int lane = threadIdx.x % 32;
#pragma unroll
        for (int patch = 0; patch < BANDS * GROUPS; patch++) {
            const int band = patch / GROUPS, group = patch % GROUPS;
#pragma unroll
            for (int k = 0; k < 4; k++)
                if (2 * band + k / 2 <= group)
                    pirls_gram_put(matrix, 16 * band + k / 2 * 8 + lane / 4,
                                   8 * group + lane % 4 * 2 + k % 2, sums[band][group][k]);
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

    __device__ __forceinline__ void add(const double *x, const double *factors) {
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
