/* The system that holds the whole Gram matrix and its Cholesky factor. It takes a quadratic penalty
 * and bounds, finds aliased columns, and whitens those that are ill conditioned.
 *
 * The eliminated system is this one on the Schur complement of a large factor's levels. */
#ifndef PIRLS_SYSTEMS_DENSE_DENSE_H
#define PIRLS_SYSTEMS_DENSE_DENSE_H

#include "systems/dense/matrix.h"

/* The doubles that it needs for p coefficients. */
#define PIRLS_DENSE_SIZE(p) (PIRLS_DENSE_VECTORS(p) + PIRLS_DENSE_MATRICES(p))
#define PIRLS_DENSE_VECTORS(p) (PIRLS_MODEL_SIZE(p) + (1 + PIRLS_SECANT_VECTORS) * (int64_t)(p))
#define PIRLS_DENSE_MATRICES(q) ((2 * (int64_t)(q) + 4 + PIRLS_DENSE_SLOTS) * (int64_t)(q))
/* The same where so many of them are eliminated. */
int64_t pirls_dense_size(int p, int levels);

/* Starts its model as pirls_model_init does, with the levels that the penalty was read for. */
void pirls_dense_init(pirls_dense *dense, pirls_run *run, int p, const pirls_penalty *penalty,
                      double *memory);
void pirls_dense_free(pirls_dense *dense);

#endif
