/* Proportions strictly between 0 and 1, with shapes mu theta and (1 - mu) theta. */
#ifndef PIRLS_BETA_H
#define PIRLS_BETA_H

#include "families/pair.h"

PIRLS_FN int pirls_beta_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_UNIT;
}

PIRLS_FN double pirls_beta_guess(double y, double wp, const double *shape) {
    (void)wp, (void)shape;
    return pirls_pull_unit(y);
}

/* The log density, less log theta + pirls_factorial_rest(theta). */
PIRLS_FN double pirls_beta_kernel(double y, double mu, double mc, double theta) {
    double gap = y * mc - (1 - y) * mu, a = theta * mu, b = theta * mc;
    return (a - 1) * pirls_log_ratio(pirls_at_least(y, PIRLS_TINY), mu, gap) +
           (b - 1) * pirls_log_ratio(1 - y, mc, -gap) - pirls_factorial_rest(a) -
           pirls_factorial_rest(b);
}

/* The kernel's maximum over mu, which by symmetry can be sought for y <= 1/2. There the first shape
 * solves digamma(a) - digamma(theta - a) = logit(y). The left side is concave, so Newton's method
 * is safe going up; going down it works on 1 / a, in which the pole at 0 is straight. */
PIRLS_FN double pirls_beta_peak(double y, double theta) {
    double low = pirls_at_most(y, 1 - y), target = log(low / (1 - low));
    double a = theta > 1 ? low * (theta - 1) + 0.5 : 0.5 * theta;
    for (int round = 0; round < 40; round++) {
        pirls_jet first = pirls_psi(a), second = pirls_psi(theta - a);
        double step = (first.value - second.value - target) / (first.slope + second.slope);
        a = step > 0 ? a / (1 + step / a) : a - step;
        if (!(fabs(step) > 1e-7 * a)) break;
    }
    return pirls_beta_kernel(low, a / theta, (theta - a) / theta, theta);
}

/* digamma(x) = digamma(x + 1) - 1 / x takes out the poles, which become the link's own terms. */
PIRLS_FN pirls_unit pirls_beta_unit(pirls_mean m, double y, bool binary, const double *shape) {
    (void)binary;
    double theta = shape[0], slope = theta * m.d1;
    pirls_jet first = pirls_psi(theta * m.mu + 1), second = pirls_psi(theta * m.mc + 1);
    double pull = theta * (log(y / (1 - y)) - first.value + second.value);
    double smooth = slope * slope * (first.slope + second.slope);
    double kernel = pirls_beta_kernel(y, m.mu, m.mc, theta) + m.mu_excess + m.mc_excess;
    pirls_unit unit = {2 * (pirls_beta_peak(y, theta) - kernel), pull * m.d1 + m.a1 - m.b1,
                       smooth + m.a1 * m.a1 + m.b1 * m.b1, smooth - pull * m.d2 + m.a2 + m.b2,
                       y > 0 && y < 1};
    return unit;
}

PIRLS_FN double pirls_beta_constant(double dispersion, const double *shape) {
    (void)dispersion;
    return log(shape[0]) + pirls_factorial_rest(shape[0]);
}

PIRLS_FN double pirls_beta_saturated(double y, double wp, double constant, const double *shape) {
    return wp * (constant + pirls_beta_peak(y, shape[0]));
}

PIRLS_FN pirls_jet pirls_beta_theta(pirls_mean m, double y, pirls_jet psi, const double *shape) {
    double theta = shape[0], a = theta * m.mu, b = theta * m.mc;
    pirls_jet first = pirls_psi(a + 1), second = pirls_psi(b + 1);
    double score =
        2 + a * (psi.value - first.value + log(y)) + b * (psi.value - second.value + log1p(-y));
    pirls_jet result = {score, score - 2 + theta * theta * psi.slope - a * a * first.slope -
                                   b * b * second.slope};
    return result;
}

PIRLS_FN double pirls_beta_variance(double mu, const double *shape) {
    return mu * (1 - mu) / (1 + shape[0]);
}

#define PIRLS_ABOUT_beta                                                                           \
    .link = PIRLS_LINK_logit, .range = "strictly between 0 and 1",                                 \
    .params = {PIRLS_SCALE_PARAM("theta")}, .row_seconds = 300e-9
#define PIRLS_LOOPS_beta(LOGLIK, THETA, FAST) LOGLIK(beta) THETA(beta)

#endif
