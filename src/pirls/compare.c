/* The likelihood-ratio test of two fits, and what can be checked of their being nested. */
#include <string.h>

#include "pirls/results.h"

static bool is(const pirls_fit *fit, const char *family) {
    return strcmp(fit->family, family) == 0;
}

/* Backends add up in different orders. A centred response adds up to nothing but rounding, whose
 * size follows its spread, for which the deviance stands in. */
static pirls_status check_rows(const pirls_fit *a, const pirls_fit *b, pirls_error *error) {
    if (a->observations != b->observations)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fits have different numbers of rows. Fix: fit both to the same "
                          "rows, dropping those with missing values first.");
    double size = fabs(a->weighted_y) + sqrt(a->weight * fmax(a->null_deviance, a->deviance));
    if (fabs(a->weight - b->weight) > 1e-10 * a->weight ||
        fabs(a->weighted_y - b->weighted_y) > 1e-10 * size)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fits have different responses, weights or rows. Fix: fit both to "
                          "the same ones, dropping rows with missing values first.");
    return PIRLS_OK;
}

/* A custom family may restate any other, and its code can differ from release to release. */
static pirls_status check_families(const pirls_fit *smaller, const pirls_fit *larger,
                                   pirls_error *error) {
    if (is(smaller, "custom") != is(larger, "custom")) return PIRLS_OK;
    bool counts =
        is(smaller, "poisson") && is(larger, "negative_binomial") && larger->estimated_theta;
    if (!(is(smaller, larger->family) || counts) || strcmp(smaller->link, larger->link) != 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a %s fit with the %s link is not nested in a %s fit with the %s link. "
                          "Fix: use one family and link, or compare their AIC.",
                          smaller->family, smaller->link, larger->family, larger->link);
    for (int k = 0; k < PIRLS_MAX_PARAMS; k++)
        if (!isnan(larger->params[k]) && smaller->params[k] != larger->params[k])
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "the larger fit fixes a parameter of the family at %g, and the "
                              "smaller does not. Fix: give both the same value.",
                              larger->params[k]);
    return PIRLS_OK;
}

pirls_status pirls_fit_compare(const pirls_fit *smaller, const pirls_fit *larger, double *statistic,
                               double *df, pirls_error *error) {
    PIRLS_REQUIRE(smaller, error);
    PIRLS_REQUIRE(larger, error);
    PIRLS_REQUIRE(statistic, error);
    PIRLS_REQUIRE(df, error);
    PIRLS_TRY(check_rows(smaller, larger, error));
    PIRLS_TRY(check_families(smaller, larger, error));
    /* Deviances at different thetas are on different scales, but likelihoods are not. */
    bool by_loglik = smaller->estimated_theta || larger->estimated_theta;
    *df = by_loglik ? larger->df_loglik - smaller->df_loglik : larger->edf - smaller->edf;
    *statistic = by_loglik ? 2 * (larger->loglik - smaller->loglik)
                           : (smaller->deviance - larger->deviance) / larger->dispersion;
    if (*df > 0) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the larger fit has no more parameters than the smaller. Fix: give the "
                      "nested fit first.");
}
