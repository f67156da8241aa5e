/* Counts that are seen only when they are not 0. `mu` is the mean with the zeros. */
#include "families/likelihoods/counts.h"

static pirls_tails tails(const pirls_observation *row) {
    return pirls_positive_count_tails(row->y, row->values[0], pirls_theta_of(row, 1));
}

#define TRUNCATED(COUNT)                                                                           \
    .support = PIRLS_MEAN_POSITIVE, .loglik = COUNT "positive", .mean = COUNT POSITIVE_MEAN,       \
    .variance = COUNT POSITIVE_SQUARE " - " POSITIVE_MEAN "^2",                                    \
    .range = "a whole number of 1 or more",                                                        \
    .checks = {{"y >= 1 && y == floor(y)", "the response is not a whole number of 1 or more",      \
                "give positive counts, or use a hurdle family for data with zeros"}},              \
    .tails = tails

const pirls_definition pirls_zero_truncated_definitions[] = {
    {"zero_truncated_poisson", .predictors = {COUNT_MU}, TRUNCATED(POISSON)},
    {"zero_truncated_negative_binomial", .predictors = {COUNT_MU, COUNT_THETA},
     TRUNCATED(NEGATIVE_BINOMIAL)},
    {0}};
