/* The series in the density of a Poisson sum of gamma variables, which is Tweedie's distribution
 * for a power between 1 and 2. */
#ifndef PIRLS_COMPOUND_H
#define PIRLS_COMPOUND_H

#include "families/stirling.h"

/* Terms are taken in batches, which the host does as a vector. */
#ifdef __CUDACC__
enum { PIRLS_COMPOUND_BATCH = 1 };
#else
enum { PIRLS_COMPOUND_BATCH = 8 };
#endif

/* A function of (s, t), then its derivatives by s, t, ss, st and tt. */
enum { PIRLS_SERIES_PARTS = 6 };
typedef struct pirls_series {
    double part[PIRLS_SERIES_PARTS];
} pirls_series;

/* j log(j / m) - j + m */
PIRLS_FN double pirls_poisson_gap(double j, double m) {
    double gap = j - m, s = gap / (j + m);
    double near = s * (gap + j * pirls_atanh_rest(s * s)),
           far = j * pirls_log_ratio(j, m, gap) - gap;
    return fabs(s) < 0.2 ? near : far;
}

/* log(y f(y)) at y = mu, where a mean of m = exp(s) variables of shape a = exp(t) are added.
 *
 * With Stirling's form of both gamma functions, term j is exp(-(1 + a) gap(j, m) - S(j) - S(j a))
 * times sqrt(a) / (2 pi). The terms form a bell about m. Once that is wide, every few of them give
 * the sum to rounding, so no row takes more than about 80. */
PIRLS_FN pirls_series pirls_compound_series(double s, double t, const bool derivatives) {
    double m = exp(pirls_clamp(s, -700, 700)), a = exp(t), spread = sqrt(m / (1 + a));
    double stride = pirls_at_least(floor(0.5 * spread), 1), peak = pirls_at_least(floor(m), 1);
    double least = fmin(pirls_poisson_gap(peak, m), pirls_poisson_gap(peak + 1, m));
    double first = pirls_at_least(floor(m - 8.6 * spread), 1);
    double sums[PIRLS_SERIES_PARTS][PIRLS_COMPOUND_BATCH] = {{0}}, drop[PIRLS_COMPOUND_BATCH];
    for (int done = 0; done < 160; done += PIRLS_COMPOUND_BATCH) {
        for (int k = 0; k < PIRLS_COMPOUND_BATCH; k++) {
            double j = first + stride * (done + k), gap = pirls_poisson_gap(j, m) - least;
            drop[k] = (1 + a) * gap;
            double term = exp(-drop[k] - pirls_stirling(j) - pirls_stirling(j * a));
            sums[0][k] += term;
            if (!derivatives) continue;
            double by_s = j - peak, by_t = -a * gap - pirls_stirling_rate(j * a);
            sums[1][k] += term * by_s;
            sums[2][k] += term * by_t;
            sums[3][k] += term * by_s * by_s;
            sums[4][k] += term * by_s * by_t;
            sums[5][k] += term * (by_t * by_t - pirls_stirling_bend(j * a));
        }
        double last = first + stride * (done + PIRLS_COMPOUND_BATCH - 1);
        if (last > m && !(drop[PIRLS_COMPOUND_BATCH - 1] < 38)) break;
    }
    double e[PIRLS_SERIES_PARTS] = {0};
    for (int part = 0; part < PIRLS_SERIES_PARTS; part++) {
        for (int k = 0; k < PIRLS_COMPOUND_BATCH; k++) e[part] += sums[part][k];
        if (part > 0) e[part] /= e[0];
    }
    double excess = e[1] + (peak - m), by_t = e[2] - a * least;
    pirls_series series = {
        {log(stride * e[0]) - (1 + a) * least + 0.5 * t - PIRLS_LOG_2PI, (1 + a) * excess,
         by_t + 0.5, (1 + a) * ((1 + a) * (e[3] - e[1] * e[1]) - m),
         (1 + a) * (e[4] - e[1] * e[2]) + a * excess, e[5] - e[2] * e[2] + by_t}};
    return series;
}

/* A y of zero has no series, and often most rows are such. */
PIRLS_FN pirls_series pirls_compound(double s, double t) {
    pirls_series none = {{0}};
    if (s == -PIRLS_INFINITY) return none;
    return pirls_compound_series(s, t, true);
}

/* For many values at one shape. Term j is x^j / (j! gamma(j a)), with x = m (a m)^a, so the first
 * terms are a polynomial whose coefficients all rows share. A GPU's rows share nothing. */
#ifdef __CUDACC__
enum { PIRLS_COMPOUND_TERMS = 1 };
#else
enum { PIRLS_COMPOUND_TERMS = 48 };
#endif
typedef struct pirls_compound_table {
    double a, log_a, log_first;
    double ratios[PIRLS_COMPOUND_TERMS]; /* of coefficient j + 1 to coefficient j */
} pirls_compound_table;

PIRLS_FN pirls_compound_table pirls_compound_tabulate(double a) {
    pirls_compound_table table = {a, log(a), 0, {0}};
    double logs[PIRLS_COMPOUND_TERMS + 1];
    logs[0] = 0;
    for (int j = 1; j <= PIRLS_COMPOUND_TERMS; j++)
        logs[j] = pirls_factorial_rest(j * a) + ((j * a - 1) * log(j * a) - j * a);
    for (int j = 0; j < PIRLS_COMPOUND_TERMS; j++)
        table.ratios[j] = exp(logs[j] - logs[j + 1]) / (j + 1);
    table.log_first = -logs[1];
    return table;
}

/* The first part of pirls_compound, without a branch. It is NaN where terms beyond the table count,
 * which Bernstein's bound on the gap tells. */
PIRLS_FN double pirls_compound_tabled(double s, const pirls_compound_table *table) {
    double a = table->a, m = exp(s), room = PIRLS_COMPOUND_TERMS - 1 - pirls_at_least(m, 1);
    double log_x = s + a * (s + table->log_a), x = exp(log_x), sum = 1;
#ifndef __CUDACC__
#pragma GCC unroll 48
#endif
    for (int j = PIRLS_COMPOUND_TERMS - 1; j > 0; j--)
        sum = pirls_fma(x * table->ratios[j], sum, 1);
    double value = log(sum) + log_x + table->log_first - (1 + a) * m;
    value = (1 + a) * pirls_at_least(m, 16) < 500 ? value : PIRLS_NAN;
    return (1 + a) * room * fabs(room) > 72 * (pirls_at_least(m, 1) + fabs(room) / 3) ? value
                                                                                      : PIRLS_NAN;
}

/* The same for any s. Where the variables are countless, their sum is normal to rounding. */
PIRLS_FN double pirls_compound_value(double s, const pirls_compound_table *table) {
    double a = table->a, value = pirls_compound_tabled(s, table);
    if (value == value) return value;
    if (exp(s) * a / (1 + a) > 1e13) return 0.5 * (s + table->log_a - log1p(a) - PIRLS_LOG_2PI);
    return pirls_compound_series(s, table->log_a, false).part[0];
}

#endif
