/* A normal value that may be censored. */
#include "families/likelihoods/censoring.h"

static pirls_tails tails(const pirls_observation *row) {
    return pirls_censored_tails(row, false, pirls_normal_tails);
}

const pirls_definition pirls_tobit_definitions[] = {CENSORED("tobit", NORMAL, PLAIN, MU_AND_SIGMA,
                                                             .mean = "mu", .variance = "sigma^2",
                                                             .range = "finite", .tails = tails),
                                                    {0}};
