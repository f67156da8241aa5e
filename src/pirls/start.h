/* Finding coefficients to start from: the caller's, a subsample's, or else a guess. */
#ifndef PIRLS_START_H
#define PIRLS_START_H

#include "pirls/guess.h"

/* Leaves the model ready for Newton's method, or not `finite` if no start was found. `given` may be
 * NULL, and is passed over if its objective is not finite or is a hundred times the baseline's.
 * `tolerance` is that of the fit. */
pirls_status pirls_start_find(pirls_model *model, const double *given,
                              const pirls_baseline *baseline, double tolerance);

#endif
