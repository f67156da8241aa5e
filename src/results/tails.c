/* Tail probabilities and quantiles: the only file that uses GSL. GSL aborts on a domain error, so
 * nothing reaches it that is not finite and in range. */
#include <gsl/gsl_cdf.h>
#include <math.h>

#include "base/error.h"
#include "pirls.h"

/* GSL's t functions can fail to converge for fewer, and are the normal's for more. */
static const double LEAST_DF = 0.5, NORMAL_DF = 1e15;

static double upper_tail(double statistic, double df) {
    if (isnan(statistic) || !(df >= LEAST_DF)) return NAN;
    if (statistic > 1e150) return 0;
    return df > NORMAL_DF ? gsl_cdf_ugaussian_Q(statistic) : gsl_cdf_tdist_Q(statistic, df);
}

/* By bisection, since GSL's own inverse aborts when it does not converge. */
static double upper_quantile(double tail, double df) {
    if (!(df >= LEAST_DF)) return NAN;
    double low = 0, high = 1;
    while (upper_tail(high, df) > tail) high *= 2;
    for (int k = 0; k < 100; k++) {
        double middle = (low + high) / 2;
        *(upper_tail(middle, df) > tail ? &low : &high) = middle;
    }
    return high;
}

void pirls_fit_test(const pirls_fit *fit, double *statistic, double *p_value) {
    for (int64_t j = 0; j < pirls_fit_columns(fit); j++) {
        double ratio = pirls_fit_coef(fit)[j] / pirls_fit_se(fit)[j];
        if (statistic) statistic[j] = ratio;
        if (p_value) p_value[j] = 2 * upper_tail(fabs(ratio), pirls_fit_df_test(fit));
    }
}

pirls_status pirls_fit_intervals(const pirls_fit *fit, double level, double *lower, double *upper,
                                 pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    PIRLS_REQUIRE(lower, error);
    PIRLS_REQUIRE(upper, error);
    if (!(level > 0 && level < 1))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the level is %g. Fix: make it between 0 and 1, such as 0.95.", level);
    double quantile = upper_quantile((1 - level) / 2, pirls_fit_df_test(fit));
    for (int64_t j = 0; j < pirls_fit_columns(fit); j++) {
        lower[j] = pirls_fit_coef(fit)[j] - quantile * pirls_fit_se(fit)[j];
        upper[j] = pirls_fit_coef(fit)[j] + quantile * pirls_fit_se(fit)[j];
    }
    return PIRLS_OK;
}
