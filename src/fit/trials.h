/* Binomial rows whose weights repeat them, on top of their trials. */
#ifndef PIRLS_TRIALS_H
#define PIRLS_TRIALS_H

#include "rows/run.h"

/* Checks the option, which may be absent, against the run's family and rows. */
pirls_status pirls_trials_check(const pirls_run *run, pirls_array trials);
/* The saturated log-likelihood: each row's at its trials, times weight / trials. */
pirls_status pirls_trials_saturated(pirls_run *run, const double *trials, double *loglik);

#endif
