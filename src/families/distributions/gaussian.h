/* The normal distribution. */
#ifndef PIRLS_GAUSSIAN_H
#define PIRLS_GAUSSIAN_H

#include "families/pair.h"

PIRLS_FN int pirls_gaussian_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_REAL;
}

PIRLS_FN double pirls_gaussian_guess(double y, double wp, const double *shape) {
    (void)wp, (void)shape;
    return y;
}

PIRLS_FN pirls_unit pirls_gaussian_unit(pirls_mean m, double y, bool binary, const double *shape) {
    (void)binary, (void)shape;
    double gap = y - m.mu;
    return pirls_unit_by_mean(m, y, gap * gap, gap, 1, 1);
}

PIRLS_FN double pirls_gaussian_constant(double dispersion, const double *shape) {
    (void)shape;
    return -0.5 * (PIRLS_LOG_2PI + log(dispersion));
}

/* The weight divides the variance. */
PIRLS_FN double pirls_gaussian_saturated(double y, double wp, double constant,
                                         const double *shape) {
    (void)y, (void)shape;
    return constant + 0.5 * log(wp);
}

PIRLS_FN double pirls_gaussian_variance(double mu, const double *shape) {
    (void)mu, (void)shape;
    return 1;
}

#define PIRLS_ABOUT_gaussian                                                                       \
    .link = PIRLS_LINK_identity, .canonical = PIRLS_WITH(identity), .range = "finite",             \
    .estimates_dispersion = true, .scale_rule = PIRLS_SCALE_BY_ROWS, .mean_is_null_fit = true
#define PIRLS_LOOPS_gaussian(LOGLIK, THETA, FAST) LOGLIK(gaussian) FAST(gaussian, identity)

#endif
