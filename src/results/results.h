/* A finished fit. */
#ifndef PIRLS_RESULTS_H
#define PIRLS_RESULTS_H

#include "rows/run.h"

enum { PIRLS_LABEL_SIZE = 32 };

typedef struct pirls_fit_joint pirls_fit_joint;
typedef struct pirls_fit_absorbed pirls_fit_absorbed;
typedef struct pirls_fit_mixed pirls_fit_mixed;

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

    /* The columns of an eliminated factor are `levels` from `first_level` on. The q others are
     * numbered without them. The covariance is dispersion (F F' + V), where F has q columns and V
     * is diagonal. So a row with the values z in the others, and v in level l, has the unscaled
     * variance |z root + v level_root[l]|^2 + v^2 level_variance[l]. */
    int64_t first_level, levels;
    double *root;           /* the others' rows of F: upper triangular, q by q, column-major */
    double *level_root;     /* the levels' rows of F, one after another */
    double *level_variance; /* V for the levels; 0, as is their row of F, for those left out */

    /* NULL, or the diagonal penalty of an iterative fit, which has no covariance. All its columns
     * count as levels, and their V is only a scale: the inverse diagonal of the curvature. */
    double *ridge;

    int64_t smooth_count;
    double *smoothing;
    double *penalty; /* S on the q others, whole; NULL unless a matrix or smooths gave it */
    int64_t flagged_count;
    int64_t *flagged;
    pirls_fit_absorbed *absorbed; /* NULL without absorbed effects: see absorbed/record.h */
    pirls_fit_mixed *mixed;       /* NULL without random effects: see mixed/record.h */
    pirls_fit_joint *joint;       /* NULL unless there are several predictors: see joint/joint.h */
};

/* The covariance and `flagged` hold anything, and the other values are zero. NULL if there is no
 * memory. */
pirls_fit *pirls_fit_allocate(pirls_context *context, int64_t columns, int64_t levels,
                              int64_t smooth_count, int64_t flagged_count);

/* Sets `penalty` from an upper triangle, or to zeros if that is NULL. */
pirls_status pirls_fit_keep_penalty(pirls_fit *fit, const double *upper, pirls_error *error);

/* The vectors and cuts for prediction, as plain doubles. A view of them has no covariance. */
#define PIRLS_LIMITS_LENGTH(columns) (4 * (columns) + 2)
void pirls_fit_write_limits(const pirls_fit *fit, double *limits);
pirls_fit pirls_fit_view_limits(const double *limits, int64_t columns);

/* Whether these are the fit's sums of weights and weighted responses, but for rounding. */
bool pirls_fit_has_totals(const pirls_fit *fit, double weight, double weighted_y);

static inline int64_t pirls_fit_others(const pirls_fit *fit) { return fit->columns - fit->levels; }

static inline bool pirls_fit_is_level(const pirls_fit *fit, int64_t column) {
    return column >= fit->first_level && column < fit->first_level + fit->levels;
}

/* The number among the others of a column that is not a level. */
static inline int64_t pirls_fit_other(const pirls_fit *fit, int64_t column) {
    return column < fit->first_level ? column : column - fit->levels;
}

/* A column's row of F, whose q values are `stride` apart. */
static inline const double *pirls_fit_root_row(const pirls_fit *fit, int64_t column,
                                               int64_t *stride) {
    bool level = pirls_fit_is_level(fit, column);
    *stride = level ? 1 : pirls_fit_others(fit);
    return level ? fit->level_root + (column - fit->first_level) * pirls_fit_others(fit)
                 : fit->root + pirls_fit_other(fit, column);
}

/* Whether the column has no part in the covariance: it is aliased, held, or freed by separation. */
static inline bool pirls_fit_leaves_out(const pirls_fit *fit, int64_t column) {
    return pirls_fit_is_level(fit, column)
               ? fit->level_variance[column - fit->first_level] == 0
               : fit->root[pirls_fit_other(fit, column) * (pirls_fit_others(fit) + 1)] == 0;
}

/* The unscaled variance of the column's finite stand-in. */
double pirls_fit_variance(const pirls_fit *fit, int64_t column);

/* Checks the columns that a covariance is asked for, as pirls_fit_covariance_of takes them. */
pirls_status pirls_fit_check_columns(const pirls_fit *fit, const int64_t *columns, int64_t count,
                                     pirls_error *error);

/* Whether the coefficient is estimated, whatever the dispersion. */
static inline bool pirls_fit_has_variance(const pirls_fit *fit, size_t column) {
    return isfinite(fit->coef[column]) && !pirls_fit_leaves_out(fit, (int64_t)column);
}

#endif
