/* The special functions of row code. */
#ifndef PIRLS_SPECIAL_H
#define PIRLS_SPECIAL_H

#include "families/numeric.h"

#define PIRLS_NORMAL_PEAK 0.3989422804014327 /* 1 / sqrt(2 pi) */
/* From here up, the asymptotic series of the gamma functions are good to rounding. */
#define PIRLS_LARGE 10.0

/* The normal upper tail over the density, for finite x >= 0. The polynomial is a Chebyshev fit to
 * (x + 5) times the ratio, in t = (x - 5) / (x + 5). */
PIRLS_FN double pirls_mills_ratio(double x) {
    double inverse = 1 / (x + 5), t = (x - 5) * inverse, t4 = (t * t) * (t * t);
    double sum = pirls_cubic(t, 2.3233082810126316e-08, 3.314020668482012e-09,
                             -1.9658975117262993e-09, -3.5573872689803867e-10);
    sum = pirls_fma(sum, t4,
                    pirls_cubic(t, 1.0865133209531299e-06, 9.714014063729512e-08,
                                -1.6895078588786814e-07, -1.7716963082651302e-08));
    sum = pirls_fma(sum, t4,
                    pirls_cubic(t, 4.1812674011026156e-05, 9.975019887056722e-06,
                                -6.940506858753588e-06, -8.364769829555506e-07));
    sum = pirls_fma(sum, t4,
                    pirls_cubic(t, -0.001999962068763271, 0.0013658591836822514,
                                -0.00014883252059344195, -0.00012473575030704642));
    sum = pirls_fma(sum, t4,
                    pirls_cubic(t, 0.4136447157321585, -0.17325473408686237, 0.05212550242204108,
                                -0.007503282824110726));
    sum = pirls_fma(sum, t4,
                    pirls_cubic(t, 1.9280810471531575, -1.66786659518896, 1.2415470615738775,
                                -0.7859110755465564));
    return sum * inverse;
}

/* c0 + c1 u + ... + c7 u^7 */
PIRLS_FN double pirls_septic(double u, double c0, double c1, double c2, double c3, double c4,
                             double c5, double c6, double c7) {
    return pirls_fma(pirls_cubic(u, c4, c5, c6, c7), (u * u) * (u * u),
                     pirls_cubic(u, c0, c1, c2, c3));
}

/* log x! - (x log x - x) for finite x >= 0. Saturated log-likelihoods are short sums of these, in
 * which the large terms have already cancelled.
 *
 * A small x moves up to z = x + 10 by x! = z! / ((x + 1) ... (x + 10)), whose factors pair off as
 * (x + j)(x + 11 - j) = x (x + 11) + j (11 - j). */
PIRLS_FN double pirls_factorial_rest(double x) {
    bool small = x < PIRLS_LARGE;
    double z = small ? x + PIRLS_LARGE : x, inverse = 1 / z;
    double series =
        inverse * pirls_septic(inverse * inverse, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680,
                               1.0 / 1188, -691.0 / 360360, 1.0 / 156, -3617.0 / 122400);
    double above = z, below = 1, shift = 0;
    if (small) {
        double t = x * (x + 11), product = (t + 10) * (t + 18) * ((t + 24) * (t + 28) * (t + 30));
        double z5 = (z * z) * (z * z) * z, z10 = z5 * z5;
        above = z10 * z10 * z;
        below = product * product * 485165195.4097903; /* e^20 */
        shift = x * pirls_log_ratio(z, x, PIRLS_LARGE);
    }
    double rest = 0.5 * (PIRLS_LOG_2PI + pirls_log_ratio(above, below, above - below));
    return x == 0 ? 0 : rest + series + shift;
}

/* A function and its derivative at one point. */
typedef struct pirls_jet {
    double value, slope;
} pirls_jet;

/* digamma(x) and trigamma(x) for x > 0. A small x moves up by ten, and the terms 1 / (x + j) that
 * this leaves pair off as (2 x + 9) / (x (x + 9) + j (9 - j)). */
PIRLS_FN pirls_jet pirls_psi(double x) {
    bool small = x < PIRLS_LARGE;
    double z = small ? x + PIRLS_LARGE : x, p = 1 / z, u = p * p;
    pirls_jet psi;
    psi.value = log(z) - 0.5 * p -
                u * pirls_septic(u, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132,
                                 -691.0 / 32760, 1.0 / 12, -3617.0 / 8160);
    psi.slope = p + 0.5 * u +
                u * p *
                    pirls_septic(u, 1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66,
                                 -691.0 / 2730, 7.0 / 6, -3617.0 / 510);
    if (small) {
        double t = x * (x + 9), width = 2 * x + 9;
        double a = 1 / t, b = 1 / (t + 8), c = 1 / (t + 14), d = 1 / (t + 18), e = 1 / (t + 20);
        double others = b + c + d + e, squares = b * b + c * c + d * d + e * e;
        psi.value -= width * (a + others);
        psi.slope += a * (width * width * a - 2) + (width * width * squares - 2 * others);
    }
    return psi;
}

#endif
