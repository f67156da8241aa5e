/* Gram matrices of the lines of a sparse matrix, for the few results that are worth one. */
#ifndef PIRLS_SYSTEMS_WIDE_GRAM_H
#define PIRLS_SYSTEMS_WIDE_GRAM_H

#include "base/compress.h"
#include "linalg/cholesky.h"

/* Such a matrix takes half a gigabyte at this side, and seconds at so many products. */
enum { PIRLS_GRAM_SIDE = 8192 };
#define PIRLS_GRAM_PAIRS 2e10

/* A factor whose matrix is all zeros. Free its `r`, which is NULL if there is no memory. */
pirls_cholesky pirls_gram_create(pirls_context *context, int side);

/* Adds weights[line] x x' for each line x, whose indices are below the side. Returns false, with
 * nothing done, if that takes too many products. */
bool pirls_gram_add(const pirls_compressed *matrix, const double *weights, pirls_cholesky *gram);

static inline double pirls_compressed_value(const pirls_compressed *matrix, int64_t k) {
    return matrix->values ? matrix->values[k] : 1;
}

#endif
