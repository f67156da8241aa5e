/* Walking the rows with a finished fit. */
#ifndef PIRLS_BYROW_H
#define PIRLS_BYROW_H

#include "pirls/results.h"

/* Checks that the run, from pirls_run_make, goes with the fit, and gives it the fit's theta. */
pirls_status pirls_byrow_check(pirls_run *run, const pirls_fit *fit);

/* Checks the chunk, and sets its eta, infinite in separated rows. If `square` is given, sets that
 * to x' covariance x / dispersion. It uses the chunk's first spare array. */
pirls_status pirls_byrow_eta(pirls_run *run, pirls_chunk *chunk, const pirls_fit *fit,
                             double *square);

#endif
