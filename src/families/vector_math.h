/* The C math functions that row code uses most, without branches, so that loops over them
 * vectorise. Including this redirects the usual names; it comes before any other row code. They are
 * good to about one unit in the last place, and treat zeros, infinities, NaN and subnormal numbers
 * as C does, without setting errno. */
#ifndef PIRLS_VECTOR_MATH_H
#define PIRLS_VECTOR_MATH_H

#define PIRLS_VECTOR_MATH
#include "families/numeric.h"

/* 2^k comes in two halves, so that the result can overflow or be subnormal. */
PIRLS_FN double pirls_vector_exp(double x) {
    x = pirls_clamp(x, -750, 750);
    double rounded = pirls_exp_round(x);
    double half = pirls_fma(x, 0.5 / PIRLS_LN2, PIRLS_ROUNDER), first = pirls_two_to(half);
    double second = pirls_two_to(rounded - half + PIRLS_ROUNDER);
    return pirls_fma(first, pirls_exp_rest(x, rounded), first) * second;
}

PIRLS_FN double pirls_vector_expm1(double x) {
    double limited = pirls_clamp(x, -50, 710), rounded = pirls_exp_round(limited);
    double half = pirls_two_to(rounded - 1);
    double result = 2 * pirls_fma(half, pirls_exp_rest(limited, rounded), half - 0.5);
    return fabs(x) < 1e-100 ? x : result;
}

/* The k, plus 2048, for which a positive normal x / 2^k lies in [sqrt(1/2), sqrt(2)). */
PIRLS_FN pirls_word pirls_log_exponent(double x) {
    return (pirls_bits(x) + ((2048ULL << 52) - pirls_bits(0.7071067811865476))) >> 52;
}

PIRLS_FN double pirls_log_unscale(double x, pirls_word exponent) {
    return pirls_from_bits(pirls_bits(x) - (exponent << 52) + (2048ULL << 52));
}

PIRLS_FN double pirls_log_count(pirls_word exponent) {
    return pirls_from_bits(exponent | pirls_bits(PIRLS_TWO_52)) - (PIRLS_TWO_52 + 2048);
}

/* k log 2 + log(1 + f). With s = f / (2 + f), 2 s = f - s f. */
PIRLS_FN double pirls_log_join(double k, double f) {
    double s = f / (2 + f), rest = pirls_atanh_rest(s * s) - f;
    return pirls_fma(k, PIRLS_LN2_HIGH, f + pirls_fma(s, rest, k * PIRLS_LN2_LOW));
}

/* `result` if x is positive and finite, and otherwise log(x). */
PIRLS_FN double pirls_log_guard(double x, double result) {
    result = x < PIRLS_INFINITY ? result : x;
    result = x < 0 ? PIRLS_NAN : result;
    return x == 0 ? -PIRLS_INFINITY : result;
}

PIRLS_FN double pirls_vector_log(double x) {
    bool tiny = x < 0x1p-1000;
    double normal = x * (tiny ? 0x1p64 : 1);
    pirls_word exponent = pirls_log_exponent(normal);
    double f = pirls_log_unscale(normal, exponent) - 1;
    return pirls_log_guard(x, pirls_log_join(pirls_log_count(exponent) - (tiny ? 64 : 0), f));
}

/* (1 + x) / 2^k - 1 is formed as x / 2^k + (1 / 2^k - 1), which rounds once. */
PIRLS_FN double pirls_vector_log1p(double x) {
    pirls_word exponent = pirls_log_exponent(1 + x);
    double scale = 0.25 * pirls_log_unscale(4, exponent), f = pirls_fma(x, scale, scale - 1);
    return fabs(x) < 1e-100 ? x
                            : pirls_log_guard(1 + x, pirls_log_join(pirls_log_count(exponent), f));
}

PIRLS_FN double pirls_vector_fmax(double a, double b) { return b > a || a != a ? b : a; }
PIRLS_FN double pirls_vector_fmin(double a, double b) { return b < a || a != a ? b : a; }

#define exp(x) pirls_vector_exp(x)
#define expm1(x) pirls_vector_expm1(x)
#define log(x) pirls_vector_log(x)
#define log1p(x) pirls_vector_log1p(x)
#define fmax(a, b) pirls_vector_fmax(a, b)
#define fmin(a, b) pirls_vector_fmin(a, b)

#endif
