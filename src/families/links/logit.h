/* mu = 1 / (1 + exp(-eta)) */
#ifndef PIRLS_LOGIT_H
#define PIRLS_LOGIT_H

#include "families/pair.h"

PIRLS_FN pirls_mean pirls_logit_mean(double eta) {
    double limited = pirls_clamp(eta, -PIRLS_EXP_LIMIT, PIRLS_EXP_LIMIT), excess = limited - eta;
    double odds = pirls_exp_bounded(limited), mc = 1 / (1 + odds);
    double mu = pirls_at_most(odds * mc, 1), d1 = mu * mc;
    pirls_mean m = {mu,
                    mc,
                    d1,
                    d1 * (mc - mu),
                    mc,
                    d1,
                    mu,
                    d1,
                    pirls_at_most(-excess, 0),
                    pirls_at_most(excess, 0)};
    return m;
}

PIRLS_FN double pirls_logit_eta(double mu) { return log(mu / (1 - mu)); }

PIRLS_FN double pirls_logit_start(double mu) { return pirls_logit_eta(pirls_pull_unit(mu)); }

PIRLS_FN pirls_interval pirls_logit_domain(int support) {
    (void)support;
    return pirls_whole_line();
}

#endif
