/* What surrounds the body of a likelihood. It follows PIRLS_WIDTH, PIRLS_CURVATURES and
 * PIRLS_COLUMNS. */

/* For bodies. Expressions have their own, which can be differentiated. */
PIRLS_FN double log_pnorm(double x) { return pirls_log_cdf(x); }
PIRLS_FN double log1pexp(double x) { return pirls_at_least(x, 0) + log1p(exp(-fabs(x))); }
PIRLS_FN double log_plogis(double x) { return -log1pexp(-x); }
PIRLS_FN double log1mexp(double x) { return pirls_log_share(fabs(x), log(fabs(x))); }
PIRLS_FN double logaddexp(double a, double b) {
    return fmax(a, b) + (a == b ? PIRLS_LN2 : log1p(exp(-fabs(a - b))));
}
PIRLS_FN double lbeta(double a, double b) {
    return pirls_stirling(a) + pirls_stirling(b) - pirls_stirling(a + b) -
           (a - 0.5) * log1p(b / a) - b * log1p(a / b) + 0.5 * (PIRLS_LOG_2PI - log(b));
}
PIRLS_FN double lchoose(double n, double k) {
    double value = -log1p(n) - lbeta(n - k + 1, k + 1);
    return (k == 0) | (k == n) ? 0 : value;
}

#define curvature(j, k)                                                                            \
    pirls_curvatures[(j) < (k) ? (k) * ((k) + 1) / 2 + (j) : (j) * ((j) + 1) / 2 + (k)]

#ifdef __CUDACC__
#define PIRLS_UNROLLED _Pragma("unroll")
#else
#define PIRLS_UNROLLED _Pragma("GCC unroll 256")
#endif
#define PIRLS_EACH(count) PIRLS_UNROLLED for (int k = 0; k < (count); k++)

/* Returns the log-likelihood at unit weight. The family's own code defines it. */
PIRLS_FN double pirls_likelihood_body(const double *eta, double y_i, double wp,
                                      const double *pirls_columns, const double *pirls_values,
                                      double *slope, double *pirls_curvatures,
                                      unsigned *pirls_flags);

/* An output that the body never sets is NaN. */
PIRLS_FN double pirls_likelihood_terms(const double *eta, double y, double wp,
                                       const double *columns, const double *params, double *slopes,
                                       double *curvatures) {
    unsigned flags;
    PIRLS_EACH(PIRLS_WIDTH) slopes[k] = PIRLS_NAN;
    PIRLS_EACH(PIRLS_CURVATURES) curvatures[k] = PIRLS_NAN;
    double value = pirls_likelihood_body(eta, y, wp, columns, params, slopes, curvatures, &flags);
    PIRLS_EACH(PIRLS_WIDTH) slopes[k] = wp > 0 ? wp * slopes[k] : 0;
    PIRLS_EACH(PIRLS_CURVATURES)
    curvatures[k] = wp > 0 ? (PIRLS_SOFTMAX ? 1 : wp) * curvatures[k] : 0;
    return wp > 0 ? (flags & 0x20U ? PIRLS_NAN : wp * value) : 0;
}

PIRLS_FN double pirls_likelihood_value(const double *eta, double y, double wp,
                                       const double *columns, const double *params) {
    double slopes[PIRLS_WIDTH], curvatures[PIRLS_CURVATURES];
    return pirls_likelihood_terms(eta, y, wp, columns, params, slopes, curvatures);
}

/* Whether the body flags the row, which must not depend on eta. */
PIRLS_FN bool pirls_likelihood_flags(double y, const double *columns, const double *params) {
    double eta[PIRLS_WIDTH], slopes[PIRLS_WIDTH], curvatures[PIRLS_CURVATURES];
    unsigned flags;
    PIRLS_EACH(PIRLS_WIDTH) eta[k] = 0.5;
    pirls_likelihood_body(eta, y, 1, columns, params, slopes, curvatures, &flags);
    return (flags & 0x8U) != 0;
}
