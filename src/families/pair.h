/* How a link and a distribution combine into a row.
 *
 * A file links/L.h defines
 *
 *   pirls_mean pirls_L_mean(double eta);
 *   double pirls_L_eta(double mu);                the link function itself
 *   double pirls_L_start(double mu);              the same, of a mean pulled inside its range
 *   pirls_interval pirls_L_domain(int support);   the eta whose means lie in a PIRLS_MEAN_ range
 *   #define PIRLS_POWER_L                         k if eta is mu^k, 0 for the logarithm, or NAN
 *   #define PIRLS_INVERSE_L                       the mean as an expression in eta, for likelihoods
 *
 * and a file distributions/D.h defines, for the parameters in `shape`,
 *
 *   int pirls_D_support(const double *shape);
 *   pirls_unit pirls_D_unit(pirls_mean m, double y, bool binary, const double *shape);
 *   double pirls_D_guess(double y, double wp, const double *shape);      a starting mean
 *   double pirls_D_variance(double mu, const double *shape);       at unit weight and dispersion
 *
 * where `binary` promises that y is 0 or 1. It may add the saturated log-likelihood, with the part
 * that all rows share worked out first, in any type, and the unit score by log theta, given
 * pirls_psi(theta):
 *
 *   double pirls_D_constant(double dispersion, const double *shape);
 *   double pirls_D_saturated(double y, double wp, double constant, const double *shape);
 *   pirls_jet pirls_D_theta(pirls_mean m, double y, pirls_jet psi, const double *shape);
 *
 * It ends with the rest of what is known of it, and the further loops that the host compiles:
 *
 *   #define PIRLS_ABOUT_D                         members of pirls_distribution, in catalog.h
 *   #define PIRLS_LOOPS_D(LOGLIK, THETA, FAST)    any of LOGLIK(D), THETA(D) and FAST(D, L)
 *
 * THETA makes the first parameter one that a fit estimates. FAST is for a common pair whose domain
 * is the whole line, and needs pirls_L_inside, as in links/log.h.
 */
#ifndef PIRLS_PAIR_H
#define PIRLS_PAIR_H

#include "base/stage.h"
#include "families/special.h"

/* No link takes exp of more than this. */
#define PIRLS_EXP_LIMIT 700.0

enum { PIRLS_MEAN_REAL, PIRLS_MEAN_POSITIVE, PIRLS_MEAN_UNIT };

typedef struct pirls_interval {
    double lower, upper;
} pirls_interval;

/* The mean at one eta. Derivatives are by eta. */
typedef struct pirls_mean {
    double mu, mc; /* mc = 1 - mu */
    double d1, d2; /* of mu */
    double a1, a2; /* (log mu)' and -(log mu)'' */
    double b1, b2; /* -(log mc)' and -(log mc)'' */
    /* Far out in a tail mu and mc stop short of underflow and overflow. These are then the true
     * logarithms less those of the values given, and otherwise zero. */
    double mu_excess, mc_excess;
} pirls_mean;

/* A row of unit weight. */
typedef struct pirls_unit {
    double dev, score, fisher, observed;
    bool valid; /* y is in the distribution's range */
} pirls_unit;

PIRLS_FN pirls_interval pirls_between(double lower, double upper) {
    pirls_interval interval = {lower, upper};
    return interval;
}

PIRLS_FN pirls_interval pirls_whole_line(void) {
    return pirls_between(-PIRLS_INFINITY, PIRLS_INFINITY);
}

/* A mean of zero or less gets one so small that its row hardly steers the first step. */
PIRLS_FN double pirls_pull_positive(double mu) {
    return pirls_clamp(mu > 0 ? mu : 1e-6 - 0.1 * mu, 1e-150, 1e150);
}

PIRLS_FN double pirls_pull_unit(double mu) {
    return mu <= 0 ? 0.01 : mu >= 1 ? 0.99 : pirls_clamp(mu, 1e-10, 1 - 1e-10);
}

/* Fills in the derivatives of log mc from those of mu. */
PIRLS_FN pirls_mean pirls_with_complement(pirls_mean m, double mc) {
    double inverse = 1 / mc;
    m.mc = mc;
    m.b1 = m.d1 * inverse;
    m.b2 = m.b1 * m.b1 + m.d2 * inverse;
    return m;
}

/* mu = eta^power, given with its two derivatives. */
PIRLS_FN pirls_mean pirls_power_mean(double eta, double power, double mu, double d1, double d2) {
    double inverse = 1 / eta;
    pirls_mean m = {mu, 0, d1, d2, power * inverse, power * inverse * inverse, 0, 0, 0, 0};
    return pirls_with_complement(m, 1 - mu);
}

/* If `mirror`, turns the mean f(-eta) into 1 - f(-eta) as a function of eta. */
PIRLS_FN pirls_mean pirls_mirror_if(bool mirror, pirls_mean m) {
    pirls_mean r = {mirror ? m.mc : m.mu,
                    mirror ? m.mu : m.mc,
                    m.d1,
                    mirror ? -m.d2 : m.d2,
                    mirror ? m.b1 : m.a1,
                    mirror ? m.b2 : m.a2,
                    mirror ? m.a1 : m.b1,
                    mirror ? m.a2 : m.b2,
                    mirror ? m.mc_excess : m.mu_excess,
                    mirror ? m.mu_excess : m.mc_excess};
    return r;
}

/* From half the unit deviance and the score, Fisher and observed information by log mu. Past the
 * link's limit the deviance goes on rising along its tangent, so that it is never flat there. */
PIRLS_FN pirls_unit pirls_unit_by_log_mean(pirls_mean m, double half, double score, double fisher,
                                           double observed, bool valid) {
    double square = m.a1 * m.a1, beyond = pirls_at_least(-score * m.mu_excess, 0);
    pirls_unit unit = {2 * (half + beyond), score * m.a1, fisher * square,
                       observed * square + score * m.a2, valid};
    return unit;
}

/* The same from derivatives by mu, for any finite y. */
PIRLS_FN pirls_unit pirls_unit_by_mean(pirls_mean m, double y, double dev, double score,
                                       double fisher, double observed) {
    double square = m.d1 * m.d1;
    pirls_unit unit = {dev, score * m.d1, fisher * square, observed * square - score * m.d2,
                       fabs(y) < PIRLS_INFINITY};
    return unit;
}

PIRLS_FN bool pirls_is_scale(double value) { return value >= 1e-100 && value <= 1e100; }
PIRLS_FN bool pirls_is_count(double y) { return (y >= 0) & (y < PIRLS_INFINITY); }
PIRLS_FN bool pirls_is_positive(double y) { return (y > 0) & (y < PIRLS_INFINITY); }

/* PIRLS_FLAG_OUTSIDE_DOMAIN, or 0. */
PIRLS_FN unsigned pirls_domain_flag(double eta, pirls_interval domain) {
    return ((eta > domain.lower) & (eta < domain.upper)) ? 0U : 0x20U;
}

/* The outputs of the row contract. `observed` picks the curvature. */
PIRLS_FN pirls_row pirls_pair_row(double eta, double wp, pirls_mean m, pirls_unit unit,
                                  pirls_interval domain, bool observed) {
    pirls_row row;
    row.mu = m.mu;
    row.grad_eta = wp * unit.score;
    row.w_fisher = wp * unit.fisher;
    row.w_hessian = observed ? wp * unit.observed : row.w_fisher;
    row.w_solver = row.w_hessian > 0 ? row.w_hessian : row.w_fisher;
    row.z_f = row.w_fisher > 0 ? eta + row.grad_eta / row.w_fisher : eta;
    row.z_h = row.w_solver > 0 ? eta + row.grad_eta / row.w_solver : eta;
    row.dev = wp * fabs(unit.dev); /* rounding can take it below zero, as can an overflow */
    row.flags = pirls_domain_flag(eta, domain) | (m.mu_excess + m.mc_excess != 0 ? 0x2U : 0U) |
                (unit.valid ? 0U : 0x8U) | (wp == 0 ? 0x10U : 0U);
    return row;
}

#endif
