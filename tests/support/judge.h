/* A judge of the fits of trials that shares no algebra with the solver. */
#ifndef PIRLS_TEST_JUDGE_H
#define PIRLS_TEST_JUDGE_H

#include "support/trials.h"

/* The fit must succeed, and end in a way that the problem allows. If it says that it converged, it
 * must meet the optimality conditions. */
pirls_fit *trial_fit(const trial *t, pirls_backend on);

/* How far another fit's objective may be from this one's. */
double objective_slack(const trial *t, const pirls_fit *fit);
/* The outcome and the objective. False if they differ on a problem with several local optima. */
bool assert_same_optimum(const trial *t, const pirls_fit *fit, const pirls_fit *expected);
/* Those and the estimates. Coefficient j of `fit` is that of `expected` over scale[j], or over 1 if
 * `scale` is NULL. */
bool assert_equivalent(const trial *t, const pirls_fit *fit, const pirls_fit *expected,
                       const double *scale);
/* Fits both, and asserts that. */
bool assert_same_problem(const trial *one, const trial *other, const double *scale);

#endif
