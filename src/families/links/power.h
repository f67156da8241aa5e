/* mu^exponent = eta, for eta > 0. Unlike the other links it has a parameter. */
#ifndef PIRLS_POWER_H
#define PIRLS_POWER_H

#include "families/pair.h"

PIRLS_FN pirls_mean pirls_any_power_mean(double eta, double exponent) {
    double power = 1 / exponent, mu = exp(power * log(eta)), d1 = power * mu / eta;
    return pirls_power_mean(eta, power, mu, d1, (power - 1) * d1 / eta);
}

PIRLS_FN double pirls_any_power_start(double mu, double exponent) {
    return exp(exponent * log(pirls_pull_positive(mu)));
}

PIRLS_FN pirls_interval pirls_any_power_domain(int support, double exponent) {
    bool unit = support == PIRLS_MEAN_UNIT;
    return pirls_between(pirls_pick(unit & (exponent < 0), 1, 0),
                         pirls_pick(unit & (exponent > 0), 1, PIRLS_INFINITY));
}

#endif
