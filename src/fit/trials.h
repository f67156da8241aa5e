/* Rows of successes and failures, whose weights may repeat them on top of their trials. */
#ifndef PIRLS_TRIALS_H
#define PIRLS_TRIALS_H

#include "rows/run.h"

/* Checks `trials` and `trials_term`, which may be absent, against the run's family and rows. */
pirls_status pirls_trials_check(const pirls_run *run, const pirls_options *options);
/* The saturated log-likelihood: each row's at its trials, times weight / trials. */
pirls_status pirls_trials_saturated(pirls_run *run, const double *trials, double *loglik);

#endif
