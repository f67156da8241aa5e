/* What the row contract gives a body, beyond the C math functions. */
#ifndef PIRLS_CONTRACT_H
#define PIRLS_CONTRACT_H

#include "families/pair.h"

/* NVRTC has no headers to define these. */
#ifndef INFINITY
#define INFINITY PIRLS_INFINITY
#define NAN PIRLS_NAN
#endif
#ifndef M_PI
#define M_PI PIRLS_PI
#define M_E 2.718281828459045
#define M_LN2 PIRLS_LN2
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#endif
#ifndef DBL_EPSILON
#define DBL_EPSILON 2.220446049250313e-16
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e308
#endif

/* A body stands in a block of its own, after the first of these and before the second, so it may
 * assign these names or declare them again. An output that it never sets is NaN. */
#define PIRLS_BODY_LOCALS                                                                          \
    double eta_i = pirls_eta, eta_c __attribute__((unused)) = pirls_eta, y_i = pirls_y,            \
           wp = pirls_wp;                                                                          \
    double mu = PIRLS_NAN, grad_eta = mu, w_fisher = mu, w_hessian = mu, w_solver = mu;            \
    double z_f = mu, z_h = mu, dev = mu;                                                           \
    unsigned flags __attribute__((unused)) = 0, pirls_flags = wp == 0 ? 0x10U : 0U;                \
    (void)eta_i, (void)y_i, (void)z_f, (void)z_h, (void)dev
#define PIRLS_BODY_RESULT                                                                          \
    pirls_row pirls_result;                                                                        \
    pirls_result.mu = mu, pirls_result.grad_eta = grad_eta, pirls_result.w_fisher = w_fisher;      \
    pirls_result.w_hessian = w_hessian, pirls_result.w_solver = w_solver;                          \
    pirls_result.z_f = z_f, pirls_result.z_h = z_h, pirls_result.dev = dev;                        \
    pirls_result.flags = pirls_flags | (flags & 0xffU);                                            \
    return pirls_result

PIRLS_FN double clamp_eta(double eta, unsigned *flags) {
    *flags |= fabs(eta) > PIRLS_EXP_LIMIT ? 0x1U : 0U;
    return pirls_clamp(eta, -PIRLS_EXP_LIMIT, PIRLS_EXP_LIMIT);
}

/* a log(a / b) for a > 0, with the infinity and the NaN of a mean that is out of range. */
PIRLS_FN double pirls_entropy_term(double a, double b, double gap) {
    double ratio = pirls_log_ratio(pirls_at_least(a, PIRLS_TINY), b, gap);
    return b > 0 ? a * ratio : b == 0 ? PIRLS_INFINITY : PIRLS_NAN;
}

PIRLS_FN double pirls_bernoulli_deviance(double y, double mu, double w, bool binary) {
    bool high = y > 0.5;
    double major = binary ? 1
                   : high ? y
                          : 1 - y,
           minor = high ? 1 - y : y, lead = high ? y - mu : mu - y;
    double half = pirls_entropy_term(major, high ? mu : 1 - mu, lead);
    if (!binary && minor > 0) half += pirls_entropy_term(minor, high ? 1 - mu : mu, -lead);
    return 2 * w * ((mu >= 0) & (mu <= 1) ? half : PIRLS_NAN);
}

/* The shell may know that y_i is 0 or 1, which saves a logarithm if that is the argument. */
PIRLS_FN double pirls_bernoulli_hinted(double y, double mu, double w, bool binary, double y_i) {
    return pirls_bernoulli_deviance(y, mu, w, binary && pirls_bits(y) == pirls_bits(y_i));
}
#define bernoulli_deviance(y, mu, w) pirls_bernoulli_hinted(y, mu, w, pirls_binary, pirls_y)

PIRLS_FN double bernoulli_z(double eta, double y, double mu, double dmu_deta) {
    return dmu_deta != 0 ? eta + (y - mu) / dmu_deta : eta;
}

PIRLS_FN double std_norm_pdf(double x) { return PIRLS_NORMAL_PEAK * exp(-0.5 * fabs(x) * fabs(x)); }

/* The smaller tail at x over the density. */
PIRLS_FN double pirls_tail_ratio(double x) {
    return pirls_mills_ratio(pirls_at_most(fabs(x), 1e300));
}

PIRLS_FN double std_norm_cdf(double x) {
    double tail = std_norm_pdf(x) * pirls_tail_ratio(x);
    return x > 0 ? 1 - tail : tail;
}

/* These two are NaN unless x > 0. */
PIRLS_FN double digamma(double x) { return x > 0 ? pirls_psi(x).value : PIRLS_NAN; }
PIRLS_FN double trigamma(double x) { return x > 0 ? pirls_psi(x).slope : PIRLS_NAN; }

#endif
