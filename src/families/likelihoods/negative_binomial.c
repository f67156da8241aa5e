/* Counts with variance mu + mu^2 / theta. */
#include "families/likelihoods/counts.h"

static pirls_tails tails(const pirls_observation *row) {
    return pirls_count_tails(row->y, row->values[0], row->values[1]);
}

const pirls_definition pirls_negative_binomial_definitions[] = {
    {"negative_binomial", .predictors = {COUNT_MU, COUNT_THETA}, .support = PIRLS_MEAN_POSITIVE,
     .loglik = NEGATIVE_BINOMIAL "y == 0 ? none : f", .mean = "mu",
     .variance = NEGATIVE_BINOMIAL "spread", .range = "0 or more",
     .checks = {{"y >= 0", "the response is negative", "give counts"}}, .tails = tails},
    {0}};
