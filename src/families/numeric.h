/* Arithmetic for row code, in the common subset of C and CUDA C.
 *
 * Row code chooses between values and avoids loops, so that a C compiler can vectorise it. It fuses
 * a multiply and an add only through pirls_fma, so that every build for one instruction set gives
 * the same bits. */
#ifndef PIRLS_NUMERIC_H
#define PIRLS_NUMERIC_H

#ifdef __CUDACC__
#define PIRLS_FN static __device__ __forceinline__ __attribute__((unused))
#define PIRLS_TABLE __constant__ /* whose values, unlike literals, cost no instructions */
#define PIRLS_INFINITY __longlong_as_double(0x7ff0000000000000LL)
#define PIRLS_NAN __longlong_as_double(0x7ff8000000000000LL)
#else
#include <math.h>
#include <stdbool.h>
#define PIRLS_FN static inline __attribute__((always_inline, unused))
#define PIRLS_TABLE static const
#define PIRLS_INFINITY __builtin_inf()
#define PIRLS_NAN __builtin_nan("")
#endif

#define PIRLS_PI 3.141592653589793
#define PIRLS_LOG_2PI 1.8378770664093456
#define PIRLS_LN2 0.6931471805599453
#define PIRLS_TWO_52 4503599627370496.0
/* Floors for the argument of pirls_log_ratio: the lowest that it takes, and one for a value that
 * may well be zero, which keeps the work clear of slow subnormal numbers. */
#define PIRLS_TINY 1e-306
#define PIRLS_NEARLY_ZERO 1e-280

typedef unsigned long long pirls_word;

/* The bits of a NaN. Given it for eta, a row kernel's `dev` is the least that the row can have. */
#define PIRLS_LEAST_ETA 0x7ff800004c454153ULL

PIRLS_FN pirls_word pirls_bits(double x) {
#ifdef __CUDACC__
    return (pirls_word)__double_as_longlong(x);
#else
    pirls_word bits;
    __builtin_memcpy(&bits, &x, sizeof bits);
    return bits;
#endif
}

PIRLS_FN double pirls_from_bits(pirls_word bits) {
#ifdef __CUDACC__
    return __longlong_as_double((long long)bits);
#else
    double x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return x;
#endif
}

/* a b + c, rounded once where the hardware can. */
PIRLS_FN double pirls_fma(double a, double b, double c) {
#if defined(__CUDACC__) || defined(__FP_FAST_FMA) || defined(__aarch64__) || defined(PIRLS_HAS_FMA)
    return fma(a, b, c);
#else
    return a * b + c;
#endif
}

/* A NaN `x` passes through these three. */
PIRLS_FN double pirls_at_least(double x, double low) { return low > x ? low : x; }
PIRLS_FN double pirls_at_most(double x, double high) { return high < x ? high : x; }
PIRLS_FN double pirls_clamp(double x, double low, double high) {
    return pirls_at_most(pirls_at_least(x, low), high);
}

/* `first ? a : b` for a condition that is the same in every row, which GCC cannot vectorise. */
PIRLS_FN double pirls_pick(bool first, double a, double b) {
#ifdef __CUDACC__
    return first ? a : b;
#else
    return pirls_from_bits(pirls_bits(b) ^ ((pirls_bits(a) ^ pirls_bits(b)) & -(pirls_word)first));
#endif
}

/* Estrin's scheme, whose short chains let a processor overlap rows. */
PIRLS_FN double pirls_cubic(double x, double c0, double c1, double c2, double c3) {
    return pirls_fma(pirls_fma(c3, x, c2), x * x, pirls_fma(c1, x, c0));
}

/* (2 atanh(s) - 2 s) / s for z = s^2 up to 0.0404: a Chebyshev fit. */
PIRLS_FN double pirls_atanh_rest(double z) {
    double low = pirls_cubic(z, 0.6666666666666666, 0.40000000000008373, 0.2857142856708121,
                             0.22222223080650141);
    double high = pirls_cubic(z, 0.18181735101382993, 0.15388968272897594, 0.13207740003399568,
                              0.13624087269383922);
    return z * pirls_fma(high, (z * z) * (z * z), low);
}

/* log(a / b) for finite a >= PIRLS_TINY and b > 0, with the relative accuracy of `gap` = a - b.
 *
 * The difference of the bit patterns gives the k that brings b' = 2^k b within a factor of 1.5 of
 * a. Then log(a / b) = k log 2 + 2 atanh((a - b') / (a + b')): one division, and no overflow. */
PIRLS_FN double pirls_log_ratio(double a, double b, double gap) {
    const pirls_word bias = 2048ULL << 52;
    pirls_word biased = (pirls_bits(a) - pirls_bits(b) + (bias + (1ULL << 51))) >> 52;
    double k = pirls_from_bits(biased | pirls_bits(PIRLS_TWO_52)) - (PIRLS_TWO_52 + 2048);
    double scaled = pirls_from_bits(pirls_bits(b) + (biased << 52) - bias);
    double s = (k == 0 ? gap : a - scaled) / (a + scaled);
    return pirls_fma(s, pirls_atanh_rest(s * s), pirls_fma(k, PIRLS_LN2, s + s));
}

/* exp(x) for |x| <= 708, which vector and device code can do in fewer steps than all of exp. */
#if defined(PIRLS_VECTOR_MATH) || defined(__CUDACC__)
/* log 2 in two parts, the first short enough for its product with an exponent to be exact. */
#define PIRLS_LN2_HIGH 0x1.62e42fefa3800p-1
#define PIRLS_LN2_LOW 0x1.ef35793c76730p-45
/* Adding this rounds to an integer k, and leaves k + 1023 in the low bits. */
#define PIRLS_ROUNDER (1.5 * PIRLS_TWO_52 + 1023)

/* A Chebyshev fit to (exp(r) - 1 - r) / r^2. */
PIRLS_TABLE double pirls_exp_terms[] = {
    0.5000000000000001,    0.16666666666666669,    0.04166666666662403,  0.008333333333329997,
    0.001388888891726128,  0.00019841269863288475, 2.48015212220707e-05, 2.7557268151821757e-06,
    2.762012357888969e-07, 2.5100517067561994e-08};

/* 2^k from k + PIRLS_ROUNDER. */
PIRLS_FN double pirls_two_to(double rounded) { return pirls_from_bits(pirls_bits(rounded) << 52); }

PIRLS_FN double pirls_exp_round(double x) { return pirls_fma(x, 1 / PIRLS_LN2, PIRLS_ROUNDER); }

/* exp(r) - 1 for r = x - k log 2. */
PIRLS_FN double pirls_exp_rest(double x, double rounded) {
    const double *c = pirls_exp_terms;
    double k = rounded - PIRLS_ROUNDER;
    double r = pirls_fma(k, -PIRLS_LN2_LOW, pirls_fma(k, -PIRLS_LN2_HIGH, x)), r2 = r * r,
           r4 = r2 * r2;
    double low = pirls_cubic(r, c[0], c[1], c[2], c[3]);
    double middle = pirls_cubic(r, c[4], c[5], c[6], c[7]), high = pirls_fma(r, c[9], c[8]);
    return pirls_fma(pirls_fma(pirls_fma(high, r4, middle), r4, low), r2, r);
}

PIRLS_FN double pirls_exp_bounded(double x) {
    double rounded = pirls_exp_round(x), scale = pirls_two_to(rounded);
    return pirls_fma(scale, pirls_exp_rest(x, rounded), scale);
}
#else
PIRLS_FN double pirls_exp_bounded(double x) { return exp(x); }
#endif

#endif
