/* X'WX on a tile, in singles. It is cut up as in gram.h, but the weights go into the columns as
 * those are narrowed. The sums of each tile are added to doubles. */

typedef float singles __attribute__((vector_size(8 * LANES), aligned(4), may_alias));
typedef float narrowed __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef float four __attribute__((vector_size(16)));
typedef int32_t single_places __attribute__((vector_size(8 * LANES)));

#define SINGLES(pointer) (*(singles *)(pointer))

/* Of a and b, the lanes i, j, k and l of each four: the first two from a, and the rest from b. */
#define IN_FOUR(at, i, j, k, l)                                                                    \
    (at) + (i), (at) + (j), 2 * LANES + (at) + (k), 2 * LANES + (at) + (l)
#if LANES == 2
#define IN_FOURS(...) IN_FOUR(0, __VA_ARGS__)
#elif LANES == 4
#define IN_FOURS(...) IN_FOUR(0, __VA_ARGS__), IN_FOUR(4, __VA_ARGS__)
#else
#define IN_FOURS(...)                                                                              \
    IN_FOUR(0, __VA_ARGS__), IN_FOUR(4, __VA_ARGS__), IN_FOUR(8, __VA_ARGS__),                     \
        IN_FOUR(12, __VA_ARGS__)
#endif
#if defined(__clang__)
#define PICK(a, b, ...) __builtin_shufflevector(a, b, IN_FOURS(__VA_ARGS__))
#else
#define PICK(a, b, ...) __builtin_shuffle(a, b, (single_places){IN_FOURS(__VA_ARGS__)})
#endif

/* out[k] += the sum of the lanes of v[k] */
INLINE void add_single_lanes(const singles v[4], double *out) {
    singles pairs[2];
    EACH (k, 2)
        pairs[k] =
            PICK(v[2 * k], v[2 * k + 1], 0, 1, 0, 1) + PICK(v[2 * k], v[2 * k + 1], 2, 3, 2, 3);
    singles all = PICK(pairs[0], pairs[1], 0, 2, 0, 2) + PICK(pairs[0], pairs[1], 1, 3, 1, 3);
    four sum = {all[0], all[1], all[2], all[3]};
    EACH (k, LANES / 2 - 1)
        sum += (four){all[4 * k + 4], all[4 * k + 5], all[4 * k + 6], all[4 * k + 7]};
    QUAD(out) += (quad){sum[0], sum[1], sum[2], sum[3]};
}

/* Four columns against `count`. */
INLINE void rough_block(int count, const float *band, const float *x, int64_t pitch, int rows,
                        double *out, pirls_ahead *ahead) {
    singles sum[WIDE][4];
    EACH (c, count)
        EACH (r, 4) sum[c][r] = (singles){0};
    for (int64_t i = 0; i < rows; i += PIRLS_TILE_STEP) {
        pirls_ahead_turn(ahead, 1);
        EACH (k, PIRLS_TILE_STEP / (2 * LANES)) {
            singles value[WIDE];
            EACH (c, count) value[c] = SINGLES(x + c * pitch + i + 2 * LANES * k);
            EACH (r, 4) {
                singles other = SINGLES(band + r * pitch + i + 2 * LANES * k);
                EACH (c, count) sum[c][r] = MADD_SINGLES(other, value[c], sum[c][r]);
            }
        }
    }
    EACH (c, count) add_single_lanes(sum[c], out + 4 * c);
}

static TARGET void rough_gram(const double *const *x, int columns, int rows, const double *w,
                              float *copy, double *packed, pirls_ahead *ahead) {
    const int64_t pitch = PIRLS_SINGLES_PITCH, filled = (columns + 3) / 4 * 4;
    float *roots = copy + filled * pitch;
    for (int i = 0; i < rows; i++) roots[i] = w[i] >= 0 ? sqrtf((float)w[i]) : NAN;
    for (int64_t j = 0; j < columns; j++)
        for (int64_t i = 0; i < rows; i += LANES)
            *(narrowed *)(copy + j * pitch + i) =
                __builtin_convertvector(VEC(x[j] + i), narrowed) * *(narrowed *)(roots + i);
    memset(copy + columns * pitch, 0, (filled - columns) * pitch * sizeof *copy);

    pirls_ahead own = *ahead;
    for (int left = 0; left < columns; left += 2 * GRAM_REACH) {
        int right = columns < left + 2 * GRAM_REACH ? columns : left + 2 * GRAM_REACH;
        for (int top = 0; top < right; top += 4)
            for (int from = top < left ? left : top, count = 0; from < right; from += count) {
                count = block_width(right - from);
                double *out = packed + pirls_packed_index(columns, top, from);
                EACH (k, WIDE)
                    if (count == k + 1)
                        rough_block(k + 1, copy + top * pitch, copy + from * pitch, pitch, rows,
                                    out, &own);
            }
    }
    *ahead = own;
}
