/* What needs the covariance of a fit that holds none. It is solved for on the training rows. */
#ifndef PIRLS_RESULTS_WIDE_H
#define PIRLS_RESULTS_WIDE_H

#include "results/results.h"
#include "systems/wide/wide.h"

/* Fails over something that needs all of that covariance. */
pirls_status pirls_wide_refuse(const char *what, pirls_error *error);

/* The fit's curvature, ready for solves. */
typedef struct pirls_inverse {
    pirls_run run;
    pirls_wide wide;
    pirls_data *plain;
    double *memory;
} pirls_inverse;

/* It starts as zeros, and is to be closed whatever this returns. Until then it has the context. */
pirls_status pirls_inverse_open(pirls_inverse *inverse, pirls_context *context,
                                const pirls_fitted *fitted, const pirls_family *family,
                                pirls_backend backend, double solves, pirls_error *error);
void pirls_inverse_close(pirls_inverse *inverse);
/* x = (X'WX + S)^-1 r, on the columns that the fit does not leave out. */
pirls_status pirls_inverse_apply(pirls_inverse *inverse, const double *r, double *x);

/* pirls_fit_sandwich_with for such a fit, with options that have been read. */
pirls_status pirls_wide_sandwich(pirls_context *context, const pirls_fitted *fitted,
                                 const pirls_family *family, pirls_backend backend,
                                 const pirls_sandwich_options *options, double *covariance,
                                 pirls_error *error);

#endif
