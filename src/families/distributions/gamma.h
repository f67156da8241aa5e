/* Positive amounts with variance proportional to mu^2. */
#ifndef PIRLS_GAMMA_H
#define PIRLS_GAMMA_H

#include "families/pair.h"

PIRLS_FN int pirls_gamma_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_POSITIVE;
}

PIRLS_FN double pirls_gamma_guess(double y, double wp, const double *shape) {
    (void)wp, (void)shape;
    return y;
}

PIRLS_FN pirls_unit pirls_gamma_unit(pirls_mean m, double y, bool binary, const double *shape) {
    (void)binary, (void)shape;
    double gap = y - m.mu, inverse = 1 / m.mu, score = gap * inverse;
    double ratio = pirls_log_ratio(pirls_at_least(y, PIRLS_TINY), m.mu, gap);
    return pirls_unit_by_log_mean(m, score - ratio, score, 1, y * inverse, pirls_is_positive(y));
}

PIRLS_FN double pirls_gamma_constant(double dispersion, const double *shape) {
    (void)shape;
    return dispersion > 0 ? -log(dispersion) - pirls_factorial_rest(1 / dispersion)
                          : PIRLS_INFINITY;
}

PIRLS_FN double pirls_gamma_saturated(double y, double wp, double constant, const double *shape) {
    (void)shape;
    return wp * (constant - log(y));
}

PIRLS_FN double pirls_gamma_variance(double mu, const double *shape) {
    (void)shape;
    return mu * mu;
}

#define PIRLS_ABOUT_gamma                                                                          \
    .link = PIRLS_LINK_inverse, .canonical = PIRLS_WITH(inverse), .convex = PIRLS_WITH(log),       \
    .range = "positive", .estimates_dispersion = true, .scale_rule = PIRLS_SCALE_BY_WEIGHT,        \
    .mean_is_null_fit = true
#define PIRLS_LOOPS_gamma(LOGLIK, THETA, FAST) LOGLIK(gamma) FAST(gamma, log)

#endif
