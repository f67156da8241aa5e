/* Walking the rows with a finished fit. */
#ifndef PIRLS_BYROW_H
#define PIRLS_BYROW_H

#include "results/results.h"
#include "rows/fitted.h"

pirls_status pirls_byrow_check_columns(const pirls_data *data, const pirls_fit *fit,
                                       pirls_error *error);
/* Checks that the run, from pirls_run_make, goes with the fit, and gives it the fit's theta. */
pirls_status pirls_byrow_check(pirls_run *run, const pirls_fit *fit);

/* The predicted means of a fit with one predictor, and their derivatives by eta. */
pirls_status pirls_byrow_slopes(pirls_context *context, const pirls_fitted *rows,
                                const pirls_family *family, double *means, double *slopes,
                                pirls_error *error);

/* The covariance without the dispersion. */
static inline pirls_root pirls_byrow_root(const pirls_fit *fit) {
    return (pirls_root){fit->first_level, fit->levels, fit->root, fit->level_root,
                        fit->level_variance};
}

/* The fit's separated rows. */
static inline pirls_cut pirls_byrow_cut(const pirls_fit *fit) {
    return (pirls_cut){fit->cut > 0 ? fit->direction : NULL, fit->cut};
}

#endif
