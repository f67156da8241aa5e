/* From the solver's optimum to a finished fit: covariance, dispersion, likelihood and outcome. */
#ifndef PIRLS_SUMMARY_H
#define PIRLS_SUMMARY_H

#include "fit/solver.h"
#include "results/results.h"

pirls_status pirls_summarize(pirls_solver *solver, const pirls_options *options, pirls_fit **fit);

/* Two parts of that: copying the fingerprint, and last of all what the run and the smooths say. */
void pirls_summary_fingerprint(const pirls_fingerprint *print, pirls_fit *fit);
void pirls_summary_keep(const pirls_solver *solver, pirls_fit *fit);

#endif
