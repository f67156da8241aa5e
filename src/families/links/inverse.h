/* mu = 1 / eta */
#ifndef PIRLS_INVERSE_H
#define PIRLS_INVERSE_H

#include "families/pair.h"

PIRLS_FN pirls_mean pirls_inverse_mean(double eta) {
    double mu = 1 / eta;
    return pirls_power_mean(eta, -1, mu, -mu * mu, 2 * mu * mu * mu);
}

PIRLS_FN double pirls_inverse_eta(double mu) { return 1 / mu; }

PIRLS_FN double pirls_inverse_start(double mu) {
    return (mu < 0 ? -1 : 1) / pirls_pull_positive(fabs(mu));
}

PIRLS_FN pirls_interval pirls_inverse_domain(int support) {
    double lower = support == PIRLS_MEAN_UNIT ? 1 : 0;
    return pirls_between(support == PIRLS_MEAN_REAL ? -PIRLS_INFINITY : lower, PIRLS_INFINITY);
}

#define PIRLS_POWER_inverse (-1)
#define PIRLS_INVERSE_inverse "1 / eta"

#endif
