/* Variance proportional to mu^power, for a power of 0 or at least 1. */
#ifndef PIRLS_TWEEDIE_H
#define PIRLS_TWEEDIE_H

#include "families/compound.h"
#include "families/distributions/gaussian.h"
#include "families/stirling.h"

PIRLS_FN int pirls_tweedie_support(const double *shape) {
    return shape[0] == 0 ? PIRLS_MEAN_REAL : PIRLS_MEAN_POSITIVE;
}

PIRLS_FN double pirls_tweedie_guess(double y, double wp, const double *shape) {
    (void)wp;
    return y == 0 && shape[0] != 0 ? 0.1 : y;
}

/* (exp(k x) - 1) / k, and its limit at k = 0. */
PIRLS_FN double pirls_box_cox(double k, double x) {
    return pirls_pick(k == 0, x, expm1(k * x) * (1 / k));
}

/* Half the deviance is the integral of (y - t) / t^power from mu to y. Written with the Box-Cox
 * transform of y / mu, it holds at and near the powers 1 and 2. */
PIRLS_FN pirls_unit pirls_tweedie_unit(pirls_mean m, double y, bool binary, const double *shape) {
    double power = shape[0], gap = y - m.mu, inverse = 1 / m.mu, quotient = y * inverse;
    double log_mu = pirls_log_ratio(pirls_at_least(m.mu, PIRLS_TINY), 1, m.mu - 1);
    double ratio = pirls_log_ratio(y == 0 ? 1 : pirls_at_least(y, PIRLS_TINY), m.mu, gap);
    double integral = quotient * pirls_box_cox(1 - power, ratio) - pirls_box_cox(2 - power, ratio);
    bool zero = y == 0;
    double least =
        pirls_pick(power == 0, -1.7976931348623157e308, pirls_pick(power < 2, 0, 5e-324));
    double fisher = exp((2 - power) * (zero ? log_mu + m.mu_excess : log_mu));
    double half = fisher * (zero ? 1 / (2 - power) : integral);
    pirls_unit unit = pirls_unit_by_log_mean(m, half, fisher * (gap * inverse), fisher, 0,
                                             (y >= least) & (y < PIRLS_INFINITY));
    /* As for the Poisson distribution, no curvature is left to cancel. */
    double bend = (power - 1) * m.a1 * m.a1;
    unit.observed = fisher * (quotient * (bend + m.a2) + (m.d2 * inverse - bend));
    pirls_unit normal = pirls_gaussian_unit(m, y, binary, shape);
    bool real = power == 0;
    unit.dev = pirls_pick(real, normal.dev, unit.dev);
    unit.score = pirls_pick(real, normal.score, unit.score);
    unit.fisher = pirls_pick(real, normal.fisher, unit.fisher);
    unit.observed = pirls_pick(real, normal.observed, unit.observed);
    return unit;
}

/* There is a log-likelihood for a power between 1 and 2, where y is a Poisson sum of gammas. */
typedef struct pirls_tweedie_shared {
    double log_scale, dispersion;
    pirls_compound_table table;
} pirls_tweedie_shared;

PIRLS_FN pirls_tweedie_shared pirls_tweedie_constant(double dispersion, const double *shape) {
    pirls_tweedie_shared shared = {log(fabs(dispersion) * (2 - shape[0])), dispersion,
                                   pirls_compound_tabulate((2 - shape[0]) / (shape[0] - 1))};
    return shared;
}

PIRLS_FN double pirls_tweedie_saturated(double y, double wp, const pirls_tweedie_shared shared,
                                        const double *shape) {
    if (!(shape[0] > 1 && shape[0] < 2)) return PIRLS_NAN;
    if (!(y > 0)) return 0;
    double log_y = log(y), s = (2 - shape[0]) * log_y - shared.log_scale;
    if (shared.dispersion < 0 && wp > 0) s += log(wp), wp = 1;
    return wp * (pirls_compound_value(s, &shared.table) - log_y);
}

/* The same in a form that vectorises, or NaN. */
PIRLS_FN double pirls_tweedie_usual(double y, double wp, const pirls_tweedie_shared shared,
                                    const double *shape) {
    double log_y = log(y > 0 ? y : 1), s = (2 - shape[0]) * log_y - shared.log_scale;
    double value = wp * (pirls_compound_tabled(s, &shared.table) - log_y);
    bool plain = (shared.dispersion >= 0) | (wp == 1);
    return pirls_pick((shape[0] > 1) & (shape[0] < 2) & plain, y > 0 ? value : 0, PIRLS_NAN);
}

PIRLS_FN double pirls_tweedie_variance(double mu, const double *shape) {
    return shape[0] == 2 ? mu * mu : pow(mu, shape[0]);
}

PIRLS_FN bool pirls_tweedie_allows(double power) {
    return power == 0 || (power >= 1 && power < PIRLS_INFINITY);
}

PIRLS_FN const char *pirls_tweedie_range(const double *shape) {
    return shape[0] == 0 ? "finite" : shape[0] >= 2 ? "positive" : "0 or more";
}

#define PIRLS_ABOUT_tweedie                                                                        \
    .link = PIRLS_LINK_log, .range_at = pirls_tweedie_range,                                       \
    .params = {{"power", pirls_tweedie_allows, "0, or a finite number of at least 1"}},            \
    .estimates_dispersion = true, .scale_rule = PIRLS_SCALE_BY_WEIGHT, .mean_is_null_fit = true,   \
    .row_seconds = 12e-9
#define PIRLS_LOOPS_tweedie(LOGLIK, THETA, FAST) LOGLIK(tweedie)

#endif
