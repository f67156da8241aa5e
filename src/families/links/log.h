/* mu = exp(eta) */
#ifndef PIRLS_LOG_H
#define PIRLS_LOG_H

#include "families/pair.h"

/* For |eta| <= PIRLS_EXP_LIMIT, given exp(eta). */
PIRLS_FN pirls_mean pirls_log_inside(double eta, double mu) {
    pirls_mean m = {mu, 0, mu, mu, 1, 0, 0, 0, 0, 0};
    return pirls_with_complement(m, -expm1(eta));
}

PIRLS_FN pirls_mean pirls_log_mean(double eta) {
    double limited = pirls_clamp(eta, -PIRLS_EXP_LIMIT, PIRLS_EXP_LIMIT);
    pirls_mean m = pirls_log_inside(limited, pirls_exp_bounded(limited));
    m.mu_excess = eta - limited;
    return m;
}

PIRLS_FN double pirls_log_eta(double mu) { return log(mu); }

PIRLS_FN double pirls_log_start(double mu) { return log(pirls_pull_positive(mu)); }

PIRLS_FN pirls_interval pirls_log_domain(int support) {
    return pirls_between(-PIRLS_INFINITY, support == PIRLS_MEAN_UNIT ? 0 : PIRLS_INFINITY);
}

#define PIRLS_POWER_log 0
#define PIRLS_INVERSE_log "exp(eta)"

#endif
