/* mu = eta */
#ifndef PIRLS_IDENTITY_H
#define PIRLS_IDENTITY_H

#include "families/pair.h"

PIRLS_FN pirls_mean pirls_identity_mean(double eta) { return pirls_power_mean(eta, 1, eta, 1, 0); }

PIRLS_FN pirls_mean pirls_identity_inside(double eta, double unused) {
    (void)unused;
    return pirls_identity_mean(eta);
}

PIRLS_FN double pirls_identity_eta(double mu) { return mu; }

PIRLS_FN double pirls_identity_start(double mu) { return mu; }

PIRLS_FN pirls_interval pirls_identity_domain(int support) {
    return pirls_between(support == PIRLS_MEAN_REAL ? -PIRLS_INFINITY : 0,
                         support == PIRLS_MEAN_UNIT ? 1 : PIRLS_INFINITY);
}

#define PIRLS_POWER_identity 1
#define PIRLS_INVERSE_identity "eta"

#endif
