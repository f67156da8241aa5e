/* The system that holds the whole Gram matrix and its Cholesky factor. It takes a quadratic penalty
 * and bounds, finds aliased columns, and whitens those that are ill conditioned. */
#ifndef PIRLS_SYSTEMS_DENSE_DENSE_H
#define PIRLS_SYSTEMS_DENSE_DENSE_H

#include "systems/dense/matrix.h"

/* The doubles that it needs for p coefficients. */
#define PIRLS_DENSE_SIZE(p)                                                                        \
    (PIRLS_MODEL_SIZE(p) + (2 * (int64_t)(p) + 4 + PIRLS_SECANT_VECTORS) * (int64_t)(p))

/* Starts its model as pirls_model_init does. */
void pirls_dense_init(pirls_dense *dense, pirls_run *run, int p, const pirls_penalty *penalty,
                      double *memory);
void pirls_dense_free(pirls_dense *dense);

#endif
