/* From the solver's optimum to a finished fit: covariance, dispersion, likelihood and outcome. */
#ifndef PIRLS_SUMMARY_H
#define PIRLS_SUMMARY_H

#include "fit/solver.h"
#include "results/results.h"

pirls_status pirls_summarize(pirls_solver *solver, const pirls_options *options, pirls_fit **fit);

/* A part of that, for a fit with its deviance, edf and unscaled `se`: the dispersion from Pearson's
 * statistic, theta, the outcome, the null deviance, and the log-likelihood at the model's
 * coefficients. That is taken at the dispersion which the second function gives. */
pirls_status pirls_summary_measure(pirls_solver *solver, const pirls_options *options,
                                   double pearson, pirls_fit *fit);
double pirls_summary_scale(const pirls_run *run, const pirls_fit *fit);

/* Two more parts: copying the fingerprint, and last of all what the run and the smooths say. */
void pirls_summary_fingerprint(const pirls_fingerprint *print, pirls_fit *fit);
void pirls_summary_keep(const pirls_solver *solver, pirls_fit *fit);
/* After those: the criterion's constants, the cost of selection, and the penalty that tests of
 * smooths need. */
pirls_status pirls_summary_smooths(const pirls_solver *solver, pirls_fit *fit);

#endif
