/* The minimum of Laplace's criterion, and the information there. */
#ifndef PIRLS_MIXED_OPTIMUM_H
#define PIRLS_MIXED_OPTIMUM_H

#include "fit/mixed/laplace.h"

typedef struct pirls_optimum {
    pirls_laplace laplace; /* whose latest visit is there */
    pirls_outcome outcome;
    double *x, *lower, *upper;
    double *hessian, *gradient;
    bool *held; /* at a bound */
    pirls_cholesky information;
    double *root; /* of the covariance of x: upper triangular, and 0 where that is not determined */
    bool informed; /* `hessian` is from the gradients near x */
} pirls_optimum;

/* Numbers the parameters and allocates. The criterion has its system, smooths and `restricted`. */
pirls_status pirls_optimum_init(pirls_optimum *optimum, bool estimates_theta);
void pirls_optimum_free(pirls_optimum *optimum);

/* From `x`, where the modes have been found. */
pirls_status pirls_optimum_find(pirls_optimum *optimum);

#endif
