/* A Poisson fit and its covariances in long doubles, by way of an orthonormal basis. */
#ifndef PIRLS_TEST_EXACT_H
#define PIRLS_TEST_EXACT_H

#include "support/mixes.h"

/* It lasts until the test ends. Matrices have NaN for the columns that are aliased. */
typedef struct exact {
    double *covariance;
    double *sandwich[PIRLS_CLUSTERED + 1];
    double *eta_se, *leverage; /* of each row */
} exact;

/* `ridge` is the penalty's diagonal. Clusters are numbered below the number of rows. */
exact fit_exactly(const mix *design, const double *y, const double *ridge, const int32_t *clusters);

#endif
