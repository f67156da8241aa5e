/* What selecting the multipliers adds to the degrees of freedom of an AIC, after Wood, Pya and
 * Saefken (2016): the trace of X'WX times what their uncertainty adds to the covariance. */
#ifndef PIRLS_UNCERTAINTY_H
#define PIRLS_UNCERTAINTY_H

#include "fit/smooths.h"

/* `root` is the upper triangular L with L L' = (X'WX + S)^-1, and `beta` has the coefficients, both
 * on the smooths' columns. `hessian` is that of minus the log of the restricted likelihood by the
 * smooths' log multipliers, and is spoilt. */
pirls_status pirls_uncertainty_df(const pirls_smooths *smooths, const double *root,
                                  const double *beta, double dispersion, double *hessian,
                                  double *df, pirls_error *error);

#endif
