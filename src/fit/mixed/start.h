/* Where the search for random effects begins. */
#ifndef PIRLS_MIXED_START_H
#define PIRLS_MIXED_START_H

#include "cpu/roster/make.h"
#include "fit/mixed/optimum.h"
#include "results/results.h"

/* Sets the criterion's scales and the optimum's x, and finds the modes there. `fixed` is the fit
 * without the effects that `plan` was made from. `observed` takes each term's levels that have
 * rows, and `shift` what the deviance of a pass lacks. */
pirls_status pirls_mixed_start(pirls_optimum *optimum, const pirls_fit *fixed,
                               const pirls_roster_plan *plan, int64_t *observed, double *shift);

#endif
