/* A proportion y of wp trials. */
#ifndef PIRLS_BINOMIAL_H
#define PIRLS_BINOMIAL_H

#include "families/pair.h"

PIRLS_FN int pirls_binomial_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_UNIT;
}

PIRLS_FN double pirls_binomial_guess(double y, double wp, const double *shape) {
    (void)shape;
    return pirls_pull_unit((wp * y + 0.5) / (wp + 1));
}

/* A row with y = 0 or y = 1 needs one logarithm. */
PIRLS_FN pirls_unit pirls_binomial_unit(pirls_mean m, double y, bool binary, const double *shape) {
    (void)shape;
    double yc = 1 - y, gap = y * m.mc - yc * m.mu;
    bool high = y > 0.5;
    double major = binary ? 1 : high ? y : yc, minor = high ? yc : y, lead = high ? gap : -gap;
    double half = major * (pirls_log_ratio(major, high ? m.mu : m.mc, lead) -
                           (high ? m.mu_excess : m.mc_excess));
    if (!binary && minor > 0)
        half += minor * (pirls_log_ratio(pirls_at_least(minor, PIRLS_NEARLY_ZERO),
                                         high ? m.mc : m.mu, -lead) -
                         (high ? m.mc_excess : m.mu_excess));
    pirls_unit unit = {2 * half, y * m.a1 - yc * m.b1, m.a1 * m.b1, y * m.a2 + yc * m.b2,
                       binary || minor >= 0};
    return unit;
}

PIRLS_FN double pirls_binomial_constant(double dispersion, const double *shape) {
    (void)dispersion, (void)shape;
    return 0;
}

PIRLS_FN double pirls_binomial_saturated(double y, double wp, double constant,
                                         const double *shape) {
    (void)constant, (void)shape;
    if (y == 0 || y == 1) return 0;
    return pirls_factorial_rest(wp) - pirls_factorial_rest(wp * y) -
           pirls_factorial_rest(wp * (1 - y));
}

PIRLS_FN double pirls_binomial_variance(double mu, const double *shape) {
    (void)shape;
    return mu * (1 - mu);
}

#define PIRLS_ABOUT_binomial                                                                       \
    .quasi = "quasibinomial", .link = PIRLS_LINK_logit, .canonical = PIRLS_WITH(logit),            \
    .range = "between 0 and 1", .takes_trials = true, .mean_is_null_fit = true
#define PIRLS_LOOPS_binomial(LOGLIK, THETA, FAST) LOGLIK(binomial) FAST(binomial, logit)

#endif
