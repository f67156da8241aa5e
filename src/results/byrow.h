/* Walking the rows with a finished fit. */
#ifndef PIRLS_BYROW_H
#define PIRLS_BYROW_H

#include "results/results.h"

pirls_status pirls_byrow_check_columns(const pirls_data *data, const pirls_fit *fit,
                                       pirls_error *error);
/* Checks that the run, from pirls_run_make, goes with the fit, and gives it the fit's theta. */
pirls_status pirls_byrow_check(pirls_run *run, const pirls_fit *fit);

/* Checks the chunk, and sets its eta, infinite in separated rows. If `square` is given, sets that
 * to x' covariance x / dispersion. It uses the chunk's first spare array. */
pirls_status pirls_byrow_eta(pirls_run *run, pirls_chunk *chunk, const pirls_fit *fit,
                             double *square);

/* Sets the chunk's flags to 1 in the rows whose mean the fit does not determine, and elsewhere to
 * 0. It uses the chunk's first two spare arrays, and `work`, which has a double a column. */
pirls_status pirls_byrow_undetermined(pirls_run *run, pirls_chunk *chunk, const pirls_fit *fit,
                                      double *work);

#endif
