/* One set of kernels. The including file defines
 *
 *   KERNELS         the name of the table
 *   TARGET          the attribute of every function
 *   LANES           the doubles in a vector: 2, 4 or 8
 *   WIDE            the columns, at most 6, of a Gram block: it needs 5 WIDE + 1 registers
 *   MADD(a, b, c)   a b + c on vectors
 *   MADD_SINGLES    the same on vectors of singles
 *
 * Vectors go between functions by pointer, since by value their ABI depends on the target. */
#include <math.h>
#include <string.h>

#include "simd/kernels.h"

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef int64_t bits __attribute__((vector_size(8 * LANES)));
typedef double quad __attribute__((vector_size(32)));
typedef double loose_vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
typedef double loose_quad __attribute__((vector_size(32), aligned(8), may_alias));

#define VEC(pointer) (*(loose_vec *)(pointer))
#define QUAD(pointer) (*(loose_quad *)(pointer))
#define SPLAT(value) ((value) - (vec){0})

/* Called with constant sizes, these unroll fully and their arrays become registers. */
#define INLINE static inline __attribute__((always_inline)) TARGET
#if defined(__clang__)
#define UNROLLED _Pragma("clang loop unroll(full)")
#define SHUFFLE __builtin_shufflevector
#else
#define UNROLLED _Pragma("GCC unroll 16")
typedef int64_t places __attribute__((vector_size(32)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (places){__VA_ARGS__})
#endif
#define EACH(k, count) UNROLLED for (int64_t(k) = 0; (k) < (count); (k)++)

/* The vectors in a step of a tile's column. */
enum { STEP_VECTORS = PIRLS_TILE_STEP / LANES };

/* Stores column k of the four rows `in` at out + k pitch. */
INLINE void store_transposed(const quad in[4], double *out, int64_t pitch) {
#if LANES == 2
    EACH (k, 4)
        EACH (i, 2) VEC(out + k * pitch + 2 * i) = (vec){in[2 * i][k], in[2 * i + 1][k]};
#else
    quad halves[2][2];
    EACH (k, 2) {
        halves[0][k] = SHUFFLE(in[k], in[k + 2], 0, 1, 4, 5);
        halves[1][k] = SHUFFLE(in[k], in[k + 2], 2, 3, 6, 7);
    }
    EACH (k, 2) {
        QUAD(out + 2 * k * pitch) = SHUFFLE(halves[k][0], halves[k][1], 0, 4, 2, 6);
        QUAD(out + (2 * k + 1) * pitch) = SHUFFLE(halves[k][0], halves[k][1], 1, 5, 3, 7);
    }
#endif
}

/* out[k] += the sum of the lanes of v[k] */
INLINE void add_lanes(const vec v[4], double *out) {
#if LANES == 2
    EACH (k, 2) {
        vec a = v[2 * k], b = v[2 * k + 1];
        VEC(out + 2 * k) += (vec){a[0], b[0]} + (vec){a[1], b[1]};
    }
#else
    quad q[4], pairs[2];
    EACH (k, 4) {
        q[k] = (quad){v[k][0], v[k][1], v[k][2], v[k][3]};
#if LANES == 8
        q[k] += (quad){v[k][4], v[k][5], v[k][6], v[k][7]};
#endif
    }
    EACH (k, 2) {
        quad a = q[2 * k], b = q[2 * k + 1];
        pairs[k] = (quad){a[0], b[0], a[2], b[2]} + (quad){a[1], b[1], a[3], b[3]};
    }
    quad a = pairs[0], b = pairs[1];
    QUAD(out) += (quad){a[0], a[1], b[2], b[3]} + (quad){a[2], a[3], b[0], b[1]};
#endif
}

#include "simd/kernels/bands.h"
#include "simd/kernels/dense.h"
#include "simd/kernels/gram.h"
#include "simd/kernels/load.h"
#include "simd/kernels/records.h"
#include "simd/kernels/rough.h"
#include "simd/kernels/scatter.h"
#include "simd/kernels/several.h"

const pirls_tile_kernels KERNELS = {
    .widen = widen,
    .transpose = transpose,
    .decode = decode,
    .combine = combine,
    .combine_four = combine_four,
    .combine_several = combine_several,
    .dots = dots,
    .dots_several = dots_several,
    .row_products = row_products,
    .row_sums = row_sums,
    .gram = gram,
    .rough_gram = rough_gram,
    .bundle_weights = bundle_weights,
    .bundle_dense = bundle_dense,
    .bundle_cells = bundle_cells,
    .subtract_products = subtract_products,
    .multiply = multiply,
    .survey = survey,
    .weightless = weightless,
    .gather = gather,
    .interleave = interleave,
    .locate = locate,
    .cross = cross,
    .scatter = scatter,
    .scatter_quads = scatter_quads,
    .band_products = band_products,
    .band_quads = band_quads,
    .band_gram = band_gram,
    .deal = deal,
    .deposit = deposit,
};
