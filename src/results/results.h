/* A finished fit. */
#ifndef PIRLS_RESULTS_H
#define PIRLS_RESULTS_H

#include "rows/run.h"

enum { PIRLS_LABEL_SIZE = 32 };

struct pirls_fit {
    int64_t columns;
    int64_t outcome, backend, covariance_curvature; /* of their enums */
    int64_t estimates_dispersion, estimated_theta, firth;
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
    double *tied;     /* 0 or 1 */
    /* For prediction: eta is x finite + offset, or infinite with the sign of x direction where the
     * size of that is above `cut`. The direction would do as well with `sway` added or taken away,
     * so a row is not determined if that changes the sign, nor if x alias is not zero, to within
     * `alias_cut` of its terms. The four vectors are consecutive. */
    double *finite, *direction, *sway, *alias;
    double cut, alias_cut;
    pirls_fingerprint fingerprint;
    /* Upper triangular, columns by columns: the covariance is dispersion root root'. */
    double *root;

    int64_t smooth_count;
    double *smoothing;
    int64_t flagged_count;
    int64_t *flagged;
};

/* `root` and `flagged` hold anything, and the other values are zero. NULL if there is no memory. */
pirls_fit *pirls_fit_allocate(int64_t columns, int64_t smooth_count, int64_t flagged_count);

/* The vectors and cuts for prediction, as plain doubles. A view of them has no covariance. */
#define PIRLS_LIMITS_LENGTH(columns) (4 * (columns) + 2)
void pirls_fit_write_limits(const pirls_fit *fit, double *limits);
pirls_fit pirls_fit_view_limits(const double *limits, int64_t columns);

/* Whether these are the fit's sums of weights and weighted responses, but for rounding. */
bool pirls_fit_has_totals(const pirls_fit *fit, double weight, double weighted_y);

/* Whether the coefficient is estimated, whatever the dispersion. */
static inline bool pirls_fit_has_variance(const pirls_fit *fit, size_t column) {
    return isfinite(fit->coef[column]) && fit->root[column * fit->columns + column] != 0;
}

#endif
