/* With probability `zero` the response is 0, and otherwise it is a count, which may be 0 too. */
#include "families/likelihoods/counts.h"

static pirls_tails tails(const pirls_observation *row) {
    double zero = row->values[1];
    pirls_tails count = pirls_count_tails(row->y, row->values[0], pirls_theta_of(row, 2));
    double below = row->y == 0 ? -INFINITY : pirls_log_sum(log(zero), log1p(-zero) + count.below);
    return (pirls_tails){below, log1p(-zero) + count.above, true};
}

#define INFLATED(COUNT)                                                                            \
    .support = PIRLS_MEAN_POSITIVE,                                                                \
    .loglik = COUNT "y == 0 ? logaddexp(log(zero), log(1 - zero) + none) : log(1 - zero) + f",     \
    .mean = "(1 - zero) * mu", .variance = COUNT "(1 - zero) * (spread + zero * mu^2)",            \
    .range = "a whole number of 0 or more", .checks = {WHOLE_COUNT}, .tails = tails
#define MU_AND_ZERO                                                                                \
    {"mu", "log", "mean / 0.75 + 0.1", 0}, { "zero", "logit", "0.25", -1 }

const pirls_definition pirls_zero_inflated_definitions[] = {
    {"zero_inflated_poisson", .predictors = {MU_AND_ZERO}, INFLATED(POISSON)},
    {"zero_inflated_negative_binomial", .predictors = {MU_AND_ZERO, COUNT_THETA},
     INFLATED(NEGATIVE_BINOMIAL)},
    {0}};
