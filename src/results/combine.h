/* Linear combinations of a fit's coefficients, once they have been checked. */
#ifndef PIRLS_RESULTS_COMBINE_H
#define PIRLS_RESULTS_COMBINE_H

#include "results/results.h"

typedef struct pirls_mix {
    const pirls_fit *fit;
    const int64_t *columns; /* NULL for all */
    int64_t width, count;   /* of the columns, and of the combinations */
    const double *matrix, *covariance;
} pirls_mix;

pirls_status pirls_mix_read(const pirls_fit *fit, const pirls_combinations *given, pirls_mix *mix,
                            pirls_error *error);

static inline int64_t pirls_mix_column(const pirls_mix *mix, int64_t k) {
    return mix->columns ? mix->columns[k] : k;
}

/* A combination at any vector with a value for each of the fit's columns. */
double pirls_mix_value(const pirls_mix *mix, int64_t which, const double *v);
/* A combination of the rows of F, which results.h describes. */
void pirls_mix_root(const pirls_mix *mix, int64_t which, double *out);
/* From the given covariance. */
double pirls_mix_covariance(const pirls_mix *mix, int64_t a, int64_t b);
/* Whether the data give it a finite value. `work` has a double for each column of F. */
bool pirls_mix_is_determined(const pirls_mix *mix, int64_t which, double *work);

/* Turns the first `count` entries of each row of a symmetric matrix, up to the diagonal, into those
 * of its lower triangular factor. A row that earlier ones explain gets 0 on the diagonal. False if
 * the matrix is indefinite or not finite. */
bool pirls_semidefinite_factor(int64_t count, double *matrix);

#endif
