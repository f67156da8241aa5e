/* The backend's `factor`, `solve` and `root`, for matrices so large that the card is through
 * sooner. */
#ifndef PIRLS_GPU_FACTOR_H
#define PIRLS_GPU_FACTOR_H

#include <stdbool.h>

#include "pirls.h"

#define PIRLS_GPU_FACTOR "gpu/kernels/factor.cu"

enum { PIRLS_GPU_FACTOR_COLUMNS = 1024 }; /* at least */

bool pirls_gpu_factor(pirls_context *context, int p, double *matrix, const double *scale,
                      double shift, double least);
bool pirls_gpu_solve(pirls_context *context, int p, double *x);
bool pirls_gpu_root(pirls_context *context, int p, const double *scale, double *root);

/* The `factor` of a pirls_cost. */
double pirls_gpu_factor_cost(double columns);

#endif
