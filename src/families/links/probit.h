/* mu = the standard normal distribution function of eta */
#ifndef PIRLS_PROBIT_H
#define PIRLS_PROBIT_H

#include "families/pair.h"

/* Worked out in the lower tail, at -x. The hazard h of that tail exceeds x by only about 1 / x, so
 * far out a series stands in for h (h - x). The limit on exp leaves room to multiply by the ratio.
 */
PIRLS_FN pirls_mean pirls_probit_mean(double eta) {
    double x = pirls_at_most(fabs(eta), 1e150), energy = 0.5 * x * x;
    double limited = pirls_at_most(energy, PIRLS_EXP_LIMIT - 10), ratio = pirls_mills_ratio(x);
    double density = PIRLS_NORMAL_PEAK * pirls_exp_bounded(-limited), hazard = 1 / ratio;
    double d1 = energy > limited ? 0 : density;
    double a2 = x > 1e3 ? 1 - ratio * ratio : hazard * (hazard - x);
    pirls_mean m = {density * ratio, 0, d1, d1 * x, hazard, a2, 0, 0, limited - energy, 0};
    return pirls_mirror_if(eta > 0, pirls_with_complement(m, 1 - m.mu));
}

/* Newton's method on the logarithm of the tail, which is concave, from above the root. */
PIRLS_FN double pirls_probit_eta(double mu) {
    double target = log(mu < 0.5 ? mu : 1 - mu), x = sqrt(-2 * (target + PIRLS_LN2));
    for (int round = 0; round < 12 && x > 0 && x < PIRLS_INFINITY; round++) {
        double ratio = pirls_mills_ratio(x);
        double step = ratio * (log(PIRLS_NORMAL_PEAK * ratio) - 0.5 * x * x - target);
        x += step;
        if (step > -1e-8) break;
    }
    return mu < 0.5 ? -x : x;
}

PIRLS_FN double pirls_probit_start(double mu) { return pirls_probit_eta(pirls_pull_unit(mu)); }

PIRLS_FN pirls_interval pirls_probit_domain(int support) {
    (void)support;
    return pirls_whole_line();
}

#define PIRLS_POWER_probit NAN
#define PIRLS_INVERSE_probit "pnorm(eta)"

#endif
