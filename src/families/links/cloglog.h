/* mu = 1 - exp(-exp(eta)) */
#ifndef PIRLS_CLOGLOG_H
#define PIRLS_CLOGLOG_H

#include "families/pair.h"

/* With t = exp(eta), -(log mu)'' = a1 (a1 + t - 1), whose bracket needs its series at small t. */
PIRLS_FN pirls_mean pirls_cloglog_mean(double eta) {
    double t = pirls_exp_bounded(pirls_clamp(eta, -PIRLS_EXP_LIMIT, PIRLS_EXP_LIMIT));
    double limited = pirls_at_most(t, PIRLS_EXP_LIMIT);
    double mu = -expm1(-limited), mc = pirls_exp_bounded(-limited);
    double d1 = t > PIRLS_EXP_LIMIT ? 0 : t * mc, a1 = d1 / mu;
    double series = t * (0.5 + t * (1.0 / 12 - t * t * (1.0 / 720)));
    double a2 = a1 * (t < 0.005 ? series : a1 + (t - 1));
    pirls_mean m = {
        mu,         mc, d1, d1 * (1 - t), a1, a2, t, t, pirls_at_most(eta + PIRLS_EXP_LIMIT, 0),
        limited - t};
    return m;
}

PIRLS_FN double pirls_cloglog_eta(double mu) { return log(-log1p(-mu)); }

PIRLS_FN double pirls_cloglog_start(double mu) { return pirls_cloglog_eta(pirls_pull_unit(mu)); }

PIRLS_FN pirls_interval pirls_cloglog_domain(int support) {
    (void)support;
    return pirls_whole_line();
}

#define PIRLS_POWER_cloglog NAN
#define PIRLS_INVERSE_cloglog "1 - exp(-exp(eta))"

#endif
