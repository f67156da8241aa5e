/* S(x) = lgamma(x) - ((x - 1/2) log x - x + log(2 pi) / 2), and its derivatives. All fall as 1 / x,
 * so a likelihood that is written with them loses no digits as a shape grows. They are NaN unless
 * x > 0. A small x moves up to z = x + 10. */
#ifndef PIRLS_STIRLING_H
#define PIRLS_STIRLING_H

#include "families/special.h"

/* The sums of 1 / (x + j) and of its square for j from 1 to 9. The terms pair off about x + 5. */
PIRLS_FN pirls_jet pirls_nine_inverses(double x) {
    double t = x * (x + 10), w = x + 5, first = (t + 9) * (t + 16), second = (t + 21) * (t + 24);
    double all = 1 / (first * second * w), middle = all * first * second;
    double over_first = all * second * w, over_second = all * first * w;
    double a = over_first * (t + 16), b = over_first * (t + 9), c = over_second * (t + 24),
           d = over_second * (t + 21), pairs = (a + b) + (c + d);
    pirls_jet sums = {middle + 2 * w * pairs, middle * middle +
                                                  4 * w * w * ((a * a + b * b) + (c * c + d * d)) -
                                                  2 * pairs};
    return sums;
}

PIRLS_FN double pirls_stirling(double x) {
    bool small = x < PIRLS_LARGE;
    double z = small ? x + PIRLS_LARGE : x, p = 1 / z;
    double value = p * pirls_septic(p * p, 1.0 / 12, -1.0 / 360, 1.0 / 1260, -1.0 / 1680,
                                    1.0 / 1188, -691.0 / 360360, 1.0 / 156, -3617.0 / 122400);
    if (small) {
        double low = pirls_at_least(x, PIRLS_TINY), t = x * (x + 10), z3 = z * z * z,
               z9 = z3 * z3 * z3;
        double nine = (t + 9) * (t + 16) * ((t + 21) * (t + 24)) * (x + 5);
        double above = z9 * z9 * z, below = low * (nine * nine * 485165195.4097903); /* e^20 */
        value += x * pirls_log_ratio(z, low, PIRLS_LARGE) +
                 0.5 * pirls_log_ratio(above, below, above - below);
    }
    return x > 0 ? value : PIRLS_NAN;
}

/* x S'(x) */
PIRLS_FN double pirls_stirling_rate(double x) {
    bool small = x < PIRLS_LARGE;
    double z = small ? x + PIRLS_LARGE : x, p = 1 / z;
    double value = -p * pirls_septic(p * p, 1.0 / 12, -1.0 / 120, 1.0 / 252, -1.0 / 240, 1.0 / 132,
                                     -691.0 / 32760, 1.0 / 12, -3617.0 / 8160);
    if (small) {
        double shift = pirls_log_ratio(z, pirls_at_least(x, PIRLS_TINY), PIRLS_LARGE);
        value = x * (p * (value - 0.5) + (shift - pirls_nine_inverses(x).value)) - 0.5;
    }
    return x > 0 ? value : PIRLS_NAN;
}

/* x^2 S''(x) */
PIRLS_FN double pirls_stirling_bend(double x) {
    bool small = x < PIRLS_LARGE;
    double p = 1 / (small ? x + PIRLS_LARGE : x);
    double value = p * pirls_septic(p * p, 1.0 / 6, -1.0 / 30, 1.0 / 42, -1.0 / 30, 5.0 / 66,
                                    -691.0 / 2730, 7.0 / 6, -3617.0 / 510);
    if (small)
        value = x * (x * (p * (1 + p * (0.5 + value)) + pirls_nine_inverses(x).slope) - 1) + 0.5;
    return x > 0 ? value : PIRLS_NAN;
}

#endif
