/* mu = eta^(-1/2) */
#ifndef PIRLS_INVERSE_SQUARED_H
#define PIRLS_INVERSE_SQUARED_H

#include "families/pair.h"

PIRLS_FN pirls_mean pirls_inverse_squared_mean(double eta) {
    double inverse = 1 / eta, mu = sqrt(inverse);
    return pirls_power_mean(eta, -0.5, mu, -0.5 * mu * inverse, 0.75 * mu * inverse * inverse);
}

PIRLS_FN double pirls_inverse_squared_eta(double mu) { return mu < 0 ? PIRLS_NAN : 1 / (mu * mu); }

PIRLS_FN double pirls_inverse_squared_start(double mu) {
    return pirls_inverse_squared_eta(pirls_pull_positive(mu));
}

PIRLS_FN pirls_interval pirls_inverse_squared_domain(int support) {
    return pirls_between(support == PIRLS_MEAN_UNIT ? 1 : 0, PIRLS_INFINITY);
}

#define PIRLS_POWER_inverse_squared (-2)
#define PIRLS_INVERSE_inverse_squared "1 / sqrt(eta)"

#endif
