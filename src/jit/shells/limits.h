/* What the code for expressions calls where a formula would cancel as a parameter nears a limit. */
#ifndef PIRLS_LIMITS_H
#define PIRLS_LIMITS_H

#include "families/compound.h"

/* a b, but 0 if either is, whatever the other is. */
PIRLS_FN double pirls_times(double a, double b) { return (a == 0) | (b == 0) ? 0 : a * b; }

/* log(1 + u) / u, given the logarithm. */
PIRLS_FN double pirls_chord(double u, double logarithm) { return u == 0 ? 1 : logarithm / u; }

/* Its two derivatives, each given the function before. Near 0 they are Taylor's series. */
PIRLS_FN double pirls_chord_slope(double u, double mean) {
    double u4 = (u * u) * (u * u);
    double low =
        pirls_septic(u, -1.0 / 2, 2.0 / 3, -3.0 / 4, 4.0 / 5, -5.0 / 6, 6.0 / 7, -7.0 / 8, 8.0 / 9);
    double high = pirls_septic(u, -9.0 / 10, 10.0 / 11, -11.0 / 12, 12.0 / 13, -13.0 / 14,
                               14.0 / 15, -15.0 / 16, 16.0 / 17);
    double series = pirls_fma(high, u4 * u4, low), direct = (1 / (1 + u) - mean) / u;
    return fabs(u) < 0.1 ? series : direct;
}

PIRLS_FN double pirls_chord_bend(double u, double slope) {
    double u4 = (u * u) * (u * u), share = 1 / (1 + u);
    double low = pirls_septic(u, 2.0 / 3, -6.0 / 4, 12.0 / 5, -20.0 / 6, 30.0 / 7, -42.0 / 8,
                              56.0 / 9, -72.0 / 10);
    double high = pirls_septic(u, 90.0 / 11, -110.0 / 12, 132.0 / 13, -156.0 / 14, 182.0 / 15,
                               -210.0 / 16, 240.0 / 17, -272.0 / 18);
    double series = pirls_fma(high, u4 * u4, low), direct = -(share * share + 2 * slope) / u;
    return fabs(u) < 0.1 ? series : direct;
}

/* log((1 - exp(-t)) / t) and its two derivatives. Near 0 they are series of Bernoulli numbers. */
PIRLS_FN double pirls_decay(double t) {
    double size = fabs(t), direct = log(-expm1(-size) / size) - pirls_at_most(t, 0);
    double series = pirls_septic(t * t, 1.0 / 24, -1.0 / 2880, 1.0 / 181440, -1.0 / 9676800,
                                 1.0 / 479001600, -691.0 / 15692092416000, 1.0 / 1046139494400, 0);
    return size < 0.5 ? t * (t * series - 0.5) : direct;
}

PIRLS_FN double pirls_decay_slope(double t) {
    double series = pirls_septic(t * t, 1.0 / 12, -1.0 / 720, 1.0 / 30240, -1.0 / 1209600,
                                 1.0 / 47900160, -691.0 / 1307674368000, 1.0 / 74724249600, 0);
    double direct = 1 / expm1(t) - 1 / t;
    return fabs(t) < 0.5 ? t * series - 0.5 : direct;
}

PIRLS_FN double pirls_decay_bend(double t) {
    double series = pirls_septic(t * t, 1.0 / 12, -1.0 / 240, 1.0 / 6048, -1.0 / 172800,
                                 1.0 / 5322240, -691.0 / 118879488000, 1.0 / 5748019200, 0);
    double inverse = 1 / expm1(fabs(t)), direct = 1 / (t * t) - inverse * (1 + inverse);
    return fabs(t) < 0.5 ? series : direct;
}

#endif
