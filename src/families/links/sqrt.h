/* mu = eta^2, for eta > 0 */
#ifndef PIRLS_SQRT_H
#define PIRLS_SQRT_H

#include "families/pair.h"

PIRLS_FN pirls_mean pirls_sqrt_mean(double eta) {
    return pirls_power_mean(eta, 2, eta * eta, 2 * eta, 2);
}

PIRLS_FN double pirls_sqrt_eta(double mu) { return sqrt(mu); }

PIRLS_FN double pirls_sqrt_start(double mu) { return sqrt(pirls_pull_positive(mu)); }

PIRLS_FN pirls_interval pirls_sqrt_domain(int support) {
    return pirls_between(0, support == PIRLS_MEAN_UNIT ? 1 : PIRLS_INFINITY);
}

#define PIRLS_POWER_sqrt 0.5
#define PIRLS_INVERSE_sqrt "eta^2"

#endif
