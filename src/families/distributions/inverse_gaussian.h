/* Positive amounts with variance proportional to mu^3. */
#ifndef PIRLS_INVERSE_GAUSSIAN_H
#define PIRLS_INVERSE_GAUSSIAN_H

#include "families/pair.h"

PIRLS_FN int pirls_inverse_gaussian_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_POSITIVE;
}

PIRLS_FN double pirls_inverse_gaussian_guess(double y, double wp, const double *shape) {
    (void)wp, (void)shape;
    return y;
}

PIRLS_FN pirls_unit pirls_inverse_gaussian_unit(pirls_mean m, double y, bool binary,
                                                const double *shape) {
    (void)binary, (void)shape;
    double inverse = 1 / m.mu, relative = (y - m.mu) * inverse, score = relative * inverse;
    return pirls_unit_by_log_mean(m, 0.5 * relative * (relative / y), score, inverse,
                                  inverse + 2 * score, pirls_is_positive(y));
}

PIRLS_FN double pirls_inverse_gaussian_constant(double dispersion, const double *shape) {
    (void)shape;
    return -0.5 * (PIRLS_LOG_2PI + log(dispersion));
}

PIRLS_FN double pirls_inverse_gaussian_saturated(double y, double wp, double constant,
                                                 const double *shape) {
    (void)shape;
    return wp * (constant - 1.5 * log(y));
}

PIRLS_FN double pirls_inverse_gaussian_variance(double mu, const double *shape) {
    (void)shape;
    return pow(mu, 3.0);
}

#define PIRLS_ABOUT_inverse_gaussian                                                               \
    .link = PIRLS_LINK_inverse_squared, .canonical = PIRLS_WITH(inverse_squared),                  \
    .range = "positive", .estimates_dispersion = true, .scale_rule = PIRLS_SCALE_BY_WEIGHT,        \
    .mean_is_null_fit = true
#define PIRLS_LOOPS_inverse_gaussian(LOGLIK, THETA, FAST) LOGLIK(inverse_gaussian)

#endif
