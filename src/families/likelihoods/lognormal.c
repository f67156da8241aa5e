/* A time whose logarithm is normal, and which may be censored. */
#include "families/likelihoods/censoring.h"

static pirls_tails tails(const pirls_observation *row) {
    return pirls_censored_tails(row, true, pirls_normal_tails);
}

const pirls_definition pirls_lognormal_definitions[] = {
    CENSORED("lognormal", NORMAL, LOG, MU_AND_SIGMA, .fixed_link = true,
             .mean = "exp(mu + sigma^2 / 2)", .variance = "expm1(sigma^2) * exp(2 * mu + sigma^2)",
             .range = "positive", .tails = tails),
    {0}};
