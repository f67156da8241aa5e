/* The arithmetic of a rough Gram matrix: the products of sqrt(w) x, rounded to TF32 or BF16, and
 * added up in singles. */

/* A negative weight spoils the diagonal of every column that it touches. */
PIRLS_DEVICE_FN float pirls_root_weight(double weight) {
    const float single = (float)weight;
    return single >= 0 ? sqrtf(single) : __int_as_float(0x7f800000);
}

/* To the nearest value that has zeros in its lowest `bits`. */
PIRLS_DEVICE_FN unsigned pirls_round(float value, int bits) {
    return (__float_as_int(value) + (1U << (bits - 1))) >> bits << bits;
}

PIRLS_DEVICE_FN unsigned pirls_tf32(float value) { return pirls_round(value, 13); }

PIRLS_DEVICE_FN unsigned pirls_bf16_pair(float low, float high) {
    return pirls_round(low, 16) >> 16 | pirls_round(high, 16);
}

/* What a lane has of one column for one product: two rows in TF32, or four in BF16. A packed matrix
 * is row-major in these. */
struct __align__(8) pirls_words {
    unsigned at[2];
};

PIRLS_DEVICE_FN long long pirls_packed_leading(long long columns) {
    return (columns + PIRLS_GPU_PACKED_STEP - 1) / PIRLS_GPU_PACKED_STEP * PIRLS_GPU_PACKED_STEP;
}

/* As pirls_mma of tile.cuh. */
template <bool HALVES>
PIRLS_DEVICE_FN void pirls_rough_mma(float *sums, const pirls_words &top, const pirls_words &bottom,
                                     const pirls_words &right) {
#if PIRLS_NARROW_TENSOR
    pirls_tensor_words<HALVES>(sums, top.at, bottom.at, right.at);
#else
#pragma unroll 1
    for (int k = 0; k < 4; k++)
#pragma unroll
        for (int word = 0; word < 2; word++) {
            const int row = (threadIdx.x & 28) + k, column = threadIdx.x % 4 * 8 + k;
            const unsigned a[] = {__shfl_sync(PIRLS_ALL_LANES, top.at[word], row),
                                  __shfl_sync(PIRLS_ALL_LANES, bottom.at[word], row)};
            const unsigned b[] = {__shfl_sync(PIRLS_ALL_LANES, right.at[word], column),
                                  __shfl_sync(PIRLS_ALL_LANES, right.at[word], column + 4)};
#pragma unroll
            for (int e = 0; e < 4; e++) {
                const unsigned x = a[e / 2], y = b[e % 2], high = HALVES ? 0xffff0000U : ~0U;
                sums[e] += __int_as_float(x & high) * __int_as_float(y & high);
                if (HALVES) sums[e] += __int_as_float(x << 16) * __int_as_float(y << 16);
            }
        }
#endif
}
