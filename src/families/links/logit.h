/* mu = 1 / (1 + exp(-eta)) */
#ifndef PIRLS_LOGIT_H
#define PIRLS_LOGIT_H

#include "families/pair.h"

/* For |eta| <= PIRLS_EXP_LIMIT, given exp(eta). The product that gives mu cannot round above 1. */
PIRLS_FN pirls_mean pirls_logit_inside(double eta, double odds) {
    (void)eta;
    double mc = 1 / (1 + odds), mu = odds * mc, d1 = mu * mc;
    pirls_mean m = {mu, mc, d1, d1 * (mc - mu), mc, d1, mu, d1, 0, 0};
    return m;
}

PIRLS_FN pirls_mean pirls_logit_mean(double eta) {
    double limited = pirls_clamp(eta, -PIRLS_EXP_LIMIT, PIRLS_EXP_LIMIT);
    pirls_mean m = pirls_logit_inside(limited, pirls_exp_bounded(limited));
    m.mu_excess = pirls_at_most(eta - limited, 0);
    m.mc_excess = pirls_at_most(limited - eta, 0);
    return m;
}

PIRLS_FN double pirls_logit_eta(double mu) { return log(mu / (1 - mu)); }

PIRLS_FN double pirls_logit_start(double mu) { return pirls_logit_eta(pirls_pull_unit(mu)); }

PIRLS_FN pirls_interval pirls_logit_domain(int support) {
    (void)support;
    return pirls_whole_line();
}

#define PIRLS_POWER_logit NAN
#define PIRLS_INVERSE_logit "plogis(eta)"

#endif
