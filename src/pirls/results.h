/* A finished fit. */
#ifndef PIRLS_RESULTS_H
#define PIRLS_RESULTS_H

#include "pirls/run.h"

enum { PIRLS_LABEL_SIZE = 32 };

struct pirls_fit {
    int64_t columns;
    int64_t outcome, backend, covariance_curvature; /* of their enums */
    int64_t estimates_dispersion, estimated_theta;
    int64_t observations, rank, iterations;
    double deviance, objective, null_deviance, dispersion, pearson_dispersion, loglik;
    double df_loglik, edf, df_null;
    double theta, theta_se, criterion;
    pirls_tally tally;
    char reason[PIRLS_REASON_SIZE];

    /* What another fit must share to be compared with this one. */
    char family[PIRLS_LABEL_SIZE], link[PIRLS_LABEL_SIZE];
    double params[PIRLS_MAX_PARAMS]; /* as given, so an estimated theta is NaN */
    double weight, weighted_y;

    double *coef, *se, *column_edf;
    double *at_bound; /* -1, 0 or 1 */
    /* For prediction: eta is x finite + offset, or infinite with the sign of x direction where the
     * size of that is above `cut`. */
    double *finite, *direction;
    double cut;
    /* Upper triangular, columns by columns: the covariance is dispersion root root'. */
    double *root;

    int64_t smooth_count;
    double *smoothing;
    int64_t flagged_count;
    int64_t *flagged;
};

/* `root` and `flagged` hold anything, and the other values are zero. NULL if there is no memory. */
pirls_fit *pirls_fit_allocate(int64_t columns, int64_t smooth_count, int64_t flagged_count);

/* Whether the coefficient is estimated, whatever the dispersion. */
static inline bool pirls_fit_has_variance(const pirls_fit *fit, size_t column) {
    return isfinite(fit->coef[column]) && fit->root[column * fit->columns + column] != 0;
}

#endif
