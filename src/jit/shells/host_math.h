/* The C math functions that only custom families need on the host. The vector forms are good to a
 * few units in the last place, except that near its zeros lgamma is good to about 1e-14. */
#ifndef PIRLS_HOST_MATH_H
#define PIRLS_HOST_MATH_H

#include "families/special.h"

#ifdef PIRLS_VECTOR_MATH

/* The integer nearest to x >= 0. */
PIRLS_FN double pirls_nearest(double x) {
    return x < PIRLS_TWO_52 ? (x + PIRLS_TWO_52) - PIRLS_TWO_52 : x;
}

/* What rounding a b to `product` lost. Without a fused multiply-add, the factors are cut in halves
 * whose products are exact or negligible. */
PIRLS_FN double pirls_product_error(double a, double b, double product) {
#if defined(__FP_FAST_FMA) || defined(__aarch64__) || defined(PIRLS_HAS_FMA)
    return fma(a, b, -product);
#else
    double a_high = pirls_from_bits(pirls_bits(a) >> 27 << 27),
           b_high = pirls_from_bits(pirls_bits(b) >> 27 << 27);
    return (a_high * b_high - product) + a_high * (b - b_high) + (a - a_high) * b;
#endif
}

/* exp(y log |x|), with the logarithm and the product carried in two parts. The error grows by about
 * a unit in the last place for every two of |y|. */
PIRLS_FN double pirls_vector_pow(double x, double y) {
    if (__builtin_constant_p(y) && (y == 2 || y == 3)) return y == 2 ? x * x : x * x * x;
    double size = fabs(x), normal = size * (size < 0x1p-1000 ? 0x1p64 : 1);
    pirls_word exponent = pirls_log_exponent(normal);
    double k = pirls_log_count(exponent) - (size < 0x1p-1000 ? 64 : 0), whole = k * PIRLS_LN2_HIGH;
    double part = pirls_log_join(0, pirls_log_unscale(normal, exponent) - 1) + k * PIRLS_LN2_LOW;
    double high = pirls_log_guard(size, whole + part), product = y * high;
    double rest = pirls_product_error(y, high, product) + y * ((whole - high) + part);
    double power = exp(product) * (fabs(product) < 750 ? 1 + rest : 1);
    power = size == 1 ? 1 : power;

    bool integer = pirls_nearest(fabs(y)) == fabs(y),
         even = pirls_nearest(0.5 * fabs(y)) == 0.5 * fabs(y);
    power = integer & !even ? copysign(power, x) : power;
    power = (x < 0) & (size < PIRLS_INFINITY) & !integer ? PIRLS_NAN : power;
    return y == 0 ? 1 : power;
}

PIRLS_FN double pirls_vector_erfc(double x) {
    double size = pirls_at_most(fabs(x), 30), square = size * size;
    double tail = 2 * PIRLS_NORMAL_PEAK * pirls_mills_ratio(1.4142135623730951 * size) *
                  (1 - pirls_product_error(size, size, square)) * exp(-square);
    return x < 0 ? 2 - tail : tail;
}

PIRLS_FN double pirls_vector_tanh(double x) {
    double drop = expm1(-2 * fabs(x));
    return copysign(drop / (2 + drop), x);
}

/* With z = |x|: gamma(-z) = -pi / (z gamma(z) sin(pi z)). */
PIRLS_FN double pirls_vector_lgamma(double x) {
    double z = fabs(x), log_z = log(z), positive = pirls_factorial_rest(z) + ((z - 1) * log_z - z);
    double t = fabs(z - pirls_nearest(z)), u = -(PIRLS_PI * t) * (PIRLS_PI * t),
           u4 = (u * u) * (u * u);
    double sinc = pirls_septic(u, 1, 1 / 6.0, 1 / 120.0, 1 / 5040.0, 1 / 362880.0, 1 / 39916800.0,
                               1 / 6227020800.0, 1 / 1307674368000.0) +
                  u4 * u4 *
                      pirls_cubic(u, 1 / 355687428096000.0, 1 / 121645100408832000.0,
                                  1 / 51090942171709440000.0, 0);
    double result = x < 0 ? -log(t * sinc) - log_z - positive : positive;
    result = (x == 1) | (x == 2) ? 0 : result;
    return z > 1e306 ? PIRLS_INFINITY : result;
}

#define pow(x, y) pirls_vector_pow(x, y)
#define erfc(x) pirls_vector_erfc(x)
#define tanh(x) pirls_vector_tanh(x)
#define lgamma(x) pirls_vector_lgamma(x)

#else

/* libm's lgamma writes to a global. */
double lgamma_r(double x, int *sign);
#define lgamma(x) lgamma_r(x, &(int){0})

#endif

#endif
