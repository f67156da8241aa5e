/* The moment generating function is inverted by the trapezoidal rule, on a hyperbola through the
 * saddle point. */
#include "results/mixture.h"

#include <complex.h>
#include <math.h>

static const double STEP = 0.04, FURTHEST = 90, PI = 3.14159265358979323846;

typedef struct mixture {
    int count;
    const double *weights;
    double x, df; /* x is in units of the first weight */
} mixture;

static double complex log_one_plus(double complex z) {
    double a = creal(z), b = cimag(z);
    return log1p(a * (2 + a) + b * b) / 2 + I * atan2(b, 1 + a);
}

/* The logarithm of the integrand. */
static double complex exponent(const mixture *m, double complex s) {
    double complex sum =
        isinf(m->df) ? -s * m->x : -m->df / 2 * log_one_plus(s * (2 * m->x / m->df));
    for (int k = 0; k < m->count; k++)
        sum -= log_one_plus(s * (-2 * m->weights[k] / m->weights[0])) / 2;
    return sum - clog(s);
}

/* Its first derivative on the real line, and its second. */
static double slope_at(const mixture *m, double s, double *curvature) {
    double pull = m->x / (1 + 2 * s * m->x / m->df), slope = -pull - 1 / s;
    *curvature = 2 * pull * pull / m->df + 1 / (s * s);
    for (int k = 0; k < m->count; k++) {
        double term = m->weights[k] / (m->weights[0] - 2 * s * m->weights[k]);
        slope += term;
        *curvature += 2 * term * term;
    }
    return slope;
}

double pirls_mixture_tail(int count, const double *weights, double x, double df) {
    if (count < 1 || !(weights[0] > 0) || isnan(x) || !(df > 0)) return NAN;
    const mixture m = {count, weights, x / weights[0], df};
    if (m.x < 1e-30 || m.x > 1e100 || (m.x > 1e12 && isinf(df))) return m.x < 1;
    double low = 0, high = 0.5, saddle = 0, curvature = 0;
    for (int k = 0; k < 45; k++) {
        saddle = (low + high) / 2;
        *(slope_at(&m, saddle, &curvature) < 0 ? &low : &high) = saddle;
    }
    /* Bending to the right damps the oscillation that a nearly constant denominator causes. */
    double width = 1 / sqrt(curvature), bend = df > count ? 0.5 : 0;
    double peak = creal(exponent(&m, saddle)), sum = 0.5;
    for (int k = 1; k * STEP < FURTHEST; k++) {
        double up = sinh(k * STEP), along = cosh(k * STEP);
        double complex s = saddle + width * (bend * (along - 1) + I * up);
        double complex term = cexp(exponent(&m, s) - peak) * (along - I * bend * up);
        sum += creal(term);
        if (cabs(term) < 1e-14) break;
    }
    return fmin(fmax(exp(peak) * sum * width * STEP / PI, 0), 1);
}
