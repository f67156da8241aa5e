/* The backend's `factor`, `factor_kept`, `solve` and `root`, for matrices so large that the card is
 * through sooner. */
#ifndef PIRLS_GPU_FACTOR_H
#define PIRLS_GPU_FACTOR_H

#include "gpu/driver/session.h"

#define PIRLS_GPU_FACTOR "gpu/kernels/factor.cu"

/* The fewest columns: of a matrix that must cross to the card, and of one that is there. */
enum { PIRLS_GPU_FACTOR_COLUMNS = 1024, PIRLS_GPU_KEPT_COLUMNS = 256 };

static inline bool pirls_gpu_keeps(int64_t columns) { return columns >= PIRLS_GPU_KEPT_COLUMNS; }

/* If the Gram matrix of the pass that follows is to stay on the card, this gives it a ticket and
 * points `result` at its room. */
bool pirls_gpu_keep(pirls_gpu *gpu, int p, double **result);
/* Queues a copy of that result to the outbox, with the whole triangle or with its `diagonal` alone.
 */
pirls_status pirls_gpu_send_kept(pirls_gpu *gpu, int p, bool diagonal, double *outbox,
                                 pirls_error *error);

bool pirls_gpu_factor(pirls_context *context, int p, double *matrix, const double *scale,
                      double shift, double least);
bool pirls_gpu_factor_kept(pirls_context *context, int p, const pirls_kept *kept,
                           const double *scale, double shift, double least, double *pivots);
bool pirls_gpu_solve(pirls_context *context, int p, double *x);
bool pirls_gpu_root(pirls_context *context, int p, const double *scale, double *root);

/* The `factor` of a pirls_cost. */
double pirls_gpu_factor_cost(double columns);
/* The same for a matrix that is kept, less the arithmetic. */
double pirls_gpu_kept_factor_cost(double columns);

#endif
