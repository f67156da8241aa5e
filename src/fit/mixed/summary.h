/* Turns the fit without random effects into the one with them. */
#ifndef PIRLS_MIXED_SUMMARY_H
#define PIRLS_MIXED_SUMMARY_H

#include "cpu/roster/make.h"
#include "fit/mixed/optimum.h"
#include "results/results.h"

/* The fit has its record, and is the one that `plan` was made from. `penalty` stands for the
 * smooths, and `shift` is added to the deviance. */
pirls_status pirls_mixed_summarize(pirls_optimum *optimum, const pirls_roster_plan *plan,
                                   pirls_penalty *penalty, double shift, pirls_fit *fit);
/* Then adds the uncertainty of any smooths' multipliers to the degrees of freedom of the AIC. It
 * spoils the optimum's `hessian`. */
pirls_status pirls_mixed_count_selection(pirls_optimum *optimum, pirls_fit *fit);

#endif
