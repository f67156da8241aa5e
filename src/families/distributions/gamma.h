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

typedef struct pirls_gamma_shared {
    double value, dispersion;
} pirls_gamma_shared;

PIRLS_FN pirls_gamma_shared pirls_gamma_constant(double dispersion, const double *shape) {
    (void)shape;
    double size = fabs(dispersion);
    pirls_gamma_shared shared = {
        size > 0 ? -log(size) - pirls_factorial_rest(1 / size) : PIRLS_INFINITY, dispersion};
    return shared;
}

/* The next function in a form that vectorises, or NaN. */
PIRLS_FN double pirls_gamma_usual(double y, double wp, pirls_gamma_shared shared,
                                  const double *shape) {
    (void)shape;
    return pirls_pick((shared.dispersion >= 0) | (wp == 1), wp * (shared.value - log(y)),
                      PIRLS_NAN);
}

PIRLS_FN double pirls_gamma_saturated(double y, double wp, pirls_gamma_shared shared,
                                      const double *shape) {
    if (!(shared.dispersion < 0)) return wp * (shared.value - log(y));
    return wp > 0 ? pirls_gamma_constant(shared.dispersion / wp, shape).value - log(y) : 0;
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
