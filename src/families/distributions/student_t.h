/* y = mu + sigma T(nu). The parameters are nu and sigma. */
#ifndef PIRLS_STUDENT_T_H
#define PIRLS_STUDENT_T_H

#include "families/pair.h"

PIRLS_FN int pirls_student_t_support(const double *shape) {
    (void)shape;
    return PIRLS_MEAN_REAL;
}

PIRLS_FN double pirls_student_t_guess(double y, double wp, const double *shape) {
    (void)wp, (void)shape;
    return y;
}

PIRLS_FN pirls_unit pirls_student_t_unit(pirls_mean m, double y, bool binary, const double *shape) {
    (void)binary;
    double nu = shape[0], variance = shape[1] * shape[1], precision = 1 / (nu * variance);
    double gap = y - m.mu, square = gap * gap * precision, share = 1 / (1 + square);
    double weight = (nu + 1) * precision * share;
    return pirls_unit_by_mean(m, y, (nu + 1) * log1p(square), weight * gap,
                              (nu + 1) / ((nu + 3) * variance), weight * (2 * share - 1));
}

/* With h = nu / 2: lgamma(h + 1/2) - lgamma(h) - log(2 pi h) / 2 - log sigma. */
PIRLS_FN double pirls_student_t_constant(double dispersion, const double *shape) {
    (void)dispersion;
    double h = 0.5 * shape[0];
    double gammas =
        pirls_factorial_rest(h + 0.5) - pirls_factorial_rest(h) + (h - 0.5) * log1p(0.5 / h) - 0.5;
    return gammas - 0.5 * PIRLS_LOG_2PI - log(shape[1]);
}

PIRLS_FN double pirls_student_t_saturated(double y, double wp, double constant,
                                          const double *shape) {
    (void)y, (void)shape;
    return wp * constant;
}

PIRLS_FN double pirls_student_t_variance(double mu, const double *shape) {
    (void)mu;
    return shape[1] * shape[1] * shape[0] / pirls_at_least(shape[0] - 2, 0);
}

#define PIRLS_ABOUT_student_t                                                                      \
    .link = PIRLS_LINK_identity, .range = "finite",                                                \
    .params = {PIRLS_SCALE_PARAM("nu"), PIRLS_SCALE_PARAM("sigma")}
#define PIRLS_LOOPS_student_t(LOGLIK, THETA, FAST) LOGLIK(student_t)

#endif
