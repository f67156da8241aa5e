/* mu = 1/2 + atan(eta) / pi */
#ifndef PIRLS_CAUCHIT_H
#define PIRLS_CAUCHIT_H

#include "families/pair.h"

/* Worked out in the lower tail, at -x. */
PIRLS_FN pirls_mean pirls_cauchit_mean(double eta) {
    double x = pirls_at_most(fabs(eta), 1e300), mu = atan(1 / x) / PIRLS_PI;
    double bell = 1 / (1 + x * x), d1 = bell / PIRLS_PI, a1 = d1 / mu, bend = 2 * x * bell;
    pirls_mean m = {mu, 0, d1, d1 * bend, a1, a1 * (a1 - bend), 0, 0, 0, 0};
    return pirls_mirror_if(eta > 0, pirls_with_complement(m, 1 - mu));
}

PIRLS_FN double pirls_cauchit_eta(double mu) {
    double tail = mu < 0.5 ? mu : 1 - mu;
    double x = tail < 0.25 ? 1 / tan(PIRLS_PI * tail) : tan(PIRLS_PI * (0.5 - tail));
    return tail < 0 ? PIRLS_NAN : mu < 0.5 ? -x : x;
}

PIRLS_FN double pirls_cauchit_start(double mu) { return pirls_cauchit_eta(pirls_pull_unit(mu)); }

PIRLS_FN pirls_interval pirls_cauchit_domain(int support) {
    (void)support;
    return pirls_whole_line();
}

#define PIRLS_POWER_cauchit NAN
#define PIRLS_INVERSE_cauchit "atan2(1, -eta) / pi"

#endif
