/* Counts with variance mu + mu^2 / theta. An infinite theta gives the Poisson distribution. */
#ifndef PIRLS_NEGATIVE_BINOMIAL_H
#define PIRLS_NEGATIVE_BINOMIAL_H

#include "families/pair.h"

PIRLS_FN int pirls_negative_binomial_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_POSITIVE;
}

PIRLS_FN double pirls_negative_binomial_guess(double y, double wp, const double *shape) {
    (void)wp, (void)shape;
    return y + 0.1;
}

/* With u = 1 + y / theta and v = 1 + mu / theta, half the deviance is
 * y log((y / u) / (mu / v)) - theta log(u / v), which cancels at neither end of theta's range. */
PIRLS_FN pirls_unit pirls_negative_binomial_unit(pirls_mean m, double y, bool binary,
                                                 const double *shape) {
    (void)binary;
    double theta = shape[0], alpha = 1 / theta, gap = y - m.mu;
    double u = 1 + alpha * y, v = 1 + alpha * m.mu, u_inverse = 1 / u, v_inverse = 1 / v;
    double score = gap * v_inverse, fisher = m.mu * v_inverse;
    double first = pirls_log_ratio(pirls_at_least(y * u_inverse, PIRLS_NEARLY_ZERO), fisher,
                                   score * u_inverse);
    double second = pirls_pick(alpha > 0, theta * pirls_log_ratio(u, v, alpha * gap), gap);
    /* An overflow of v would hide how far off the mean is. */
    double half = v < PIRLS_INFINITY ? y * first - second : v;
    pirls_unit unit =
        pirls_unit_by_log_mean(m, half, score, fisher, fisher * u * v_inverse, pirls_is_count(y));
    unit.observed = pirls_pick(alpha > 0, unit.observed, y * m.a2 + m.d2);
    return unit;
}

PIRLS_FN double pirls_negative_binomial_constant(double dispersion, const double *shape) {
    (void)dispersion;
    return -pirls_factorial_rest(shape[0]);
}

PIRLS_FN double pirls_negative_binomial_saturated(double y, double wp, double constant,
                                                  const double *shape) {
    double theta = shape[0];
    double mixing =
        constant + pirls_factorial_rest(y + theta) - pirls_log_ratio(y + theta, theta, y);
    return wp * (pirls_pick(theta < PIRLS_INFINITY, mixing, 0) - pirls_factorial_rest(y));
}

/* One step of Horner's rule for a polynomial at p, and for its divided difference over p and q. */
PIRLS_FN pirls_jet pirls_divided_step(pirls_jet sum, double p, double q, double coefficient) {
    pirls_jet next = {pirls_fma(sum.value, p, coefficient), pirls_fma(sum.slope, q, sum.value)};
    return next;
}

/* The divided difference, over p and q, of c0 u + c1 u^2 + ... + c5 u^6; and its value at p. */
PIRLS_FN pirls_jet pirls_divided(double p, double q, double c0, double c1, double c2, double c3,
                                 double c4, double c5) {
    pirls_jet sum = {c5, 0};
    sum = pirls_divided_step(pirls_divided_step(sum, p, q, c4), p, q, c3);
    sum = pirls_divided_step(pirls_divided_step(sum, p, q, c2), p, q, c1);
    return pirls_divided_step(pirls_divided_step(sum, p, q, c0), p, q, 0);
}

/* For R(x) = digamma(x) - log x: theta (R(y + theta) - R(theta)), and theta^2 times the same
 * difference of R'. For a large theta, R is a series in 1 / x, and p - q = y p q factors out. */
PIRLS_FN pirls_jet pirls_psi_rest_difference(double y, double theta, pirls_jet near) {
    double p = 1 / theta, q = 1 / (theta + y), share = y * q;
    pirls_jet far = pirls_psi(theta + y);
    pirls_jet even = pirls_divided(p * p, q * q, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240,
                                   1.0 / 132, -691.0 / 32760);
    pirls_jet odd = pirls_divided(p * p, q * q, 1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66,
                                  -691.0 / 2730);
    double value = share * (0.5 + (p + q) * even.slope);
    double slope = -share * theta * ((p + q) * (0.5 + q * odd.slope) + odd.value);
    bool large = theta > 2 * PIRLS_LARGE;
    pirls_jet difference = {
        pirls_pick(large, value,
                   theta * (far.value - near.value - pirls_log_ratio(theta + y, theta, y))),
        pirls_pick(large, slope, theta * (theta * (far.slope - near.slope) + share))};
    return difference;
}

/* With u = (y - mu) / (mu + theta), the score by theta is R(y + theta) - R(theta) + log(1 + u) - u.
 * Both parts are of order 1 / theta^2, and each is found without cancellation: for s = u / (2 + u),
 * log(1 + u) - u = (2 atanh(s) - 2 s) - s u. */
PIRLS_FN pirls_jet pirls_negative_binomial_theta(pirls_mean m, double y, pirls_jet psi,
                                                 const double *shape) {
    double theta = shape[0], gap = y - m.mu, u = gap / (m.mu + theta), s = u / (2 + u);
    double bend = fabs(s) < 0.2 ? s * (pirls_atanh_rest(s * s) - u)
                                : pirls_log_ratio(y + theta, m.mu + theta, gap) - u;
    pirls_jet rest = pirls_psi_rest_difference(y, theta, psi);
    double score = rest.value + theta * bend;
    double slope = score + rest.slope + (theta * u) * (theta * u) / (y + theta);
    pirls_jet result = {pirls_pick(theta < PIRLS_INFINITY, score, 0),
                        pirls_pick(theta < PIRLS_INFINITY, slope, 0)};
    return result;
}

PIRLS_FN double pirls_negative_binomial_variance(double mu, const double *shape) {
    return mu + mu * mu / shape[0];
}

PIRLS_FN bool pirls_is_size(double theta) {
    return pirls_is_scale(theta) || theta == PIRLS_INFINITY;
}

#define PIRLS_ABOUT_negative_binomial                                                              \
    .link = PIRLS_LINK_log, .convex = PIRLS_WITH(log), .range = "0 or more",                       \
    .params = {{"theta", pirls_is_size, PIRLS_SCALE_RANGE ", or infinity"}}, .limit = "poisson",   \
    .mean_is_null_fit = true
#define PIRLS_LOOPS_negative_binomial(LOGLIK, THETA, FAST)                                         \
    LOGLIK(negative_binomial) THETA(negative_binomial) FAST(negative_binomial, log)

#endif
