/* A time of scale exp(mu) and shape 1 / sigma, which may be censored. */
#include "families/likelihoods/censoring.h"

static pirls_tails tails(const pirls_observation *row) {
    return pirls_censored_tails(row, true, pirls_extreme_tails);
}

const pirls_definition pirls_weibull_definitions[] = {
    CENSORED("weibull", EXTREME, LOG, MU_AND_SIGMA, .fixed_link = true,
             .mean = "exp(mu + lgamma(1 + sigma))",
             .variance =
                 "g = 2 * lgamma(1 + sigma); exp(2 * mu + g) * expm1(lgamma(1 + 2 * sigma) - g)",
             .range = "positive", .tails = tails),
    {0}};
