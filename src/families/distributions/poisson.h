/* Counts with variance mu. */
#ifndef PIRLS_POISSON_H
#define PIRLS_POISSON_H

#include "families/pair.h"

PIRLS_FN int pirls_poisson_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_POSITIVE;
}

PIRLS_FN double pirls_poisson_guess(double y, double wp, const double *shape) {
    (void)wp, (void)shape;
    return y + 0.1;
}

/* The weights are written so that a zero count on the identity link has exactly no curvature. */
PIRLS_FN pirls_unit pirls_poisson_unit(pirls_mean m, double y, bool binary, const double *shape) {
    (void)binary, (void)shape;
    double gap = y - m.mu, ratio = pirls_log_ratio(pirls_at_least(y, PIRLS_NEARLY_ZERO), m.mu, gap);
    pirls_unit unit = pirls_unit_by_log_mean(m, y * ratio - gap, gap, 0, 0, pirls_is_count(y));
    unit.fisher = m.d1 * m.a1;
    unit.observed = y * m.a2 + m.d2;
    return unit;
}

PIRLS_FN double pirls_poisson_constant(double dispersion, const double *shape) {
    (void)dispersion, (void)shape;
    return 0;
}

PIRLS_FN double pirls_poisson_saturated(double y, double wp, double constant, const double *shape) {
    (void)constant, (void)shape;
    return -wp * pirls_factorial_rest(y);
}

PIRLS_FN double pirls_poisson_variance(double mu, const double *shape) {
    (void)shape;
    return mu;
}

#define PIRLS_ABOUT_poisson                                                                        \
    .quasi = "quasipoisson", .link = PIRLS_LINK_log, .canonical = PIRLS_WITH(log),                 \
    .range = "0 or more", .mean_is_null_fit = true
#define PIRLS_LOOPS_poisson(LOGLIK, THETA, FAST) LOGLIK(poisson) FAST(poisson, log)

#endif
