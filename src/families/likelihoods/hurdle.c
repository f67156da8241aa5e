/* With probability `zero` the response is 0, and otherwise it is a count that is not. */
#include "families/likelihoods/counts.h"

static pirls_tails tails(const pirls_observation *row) {
    double zero = row->values[1];
    if (row->y == 0) return (pirls_tails){-INFINITY, log1p(-zero), true};
    pirls_tails count = pirls_positive_count_tails(row->y, row->values[0], pirls_theta_of(row, 2));
    return (pirls_tails){pirls_log_sum(log(zero), log1p(-zero) + count.below),
                         log1p(-zero) + count.above, true};
}

#define HURDLE(COUNT)                                                                              \
    .support = PIRLS_MEAN_POSITIVE,                                                                \
    .loglik = COUNT "y == 0 ? log(zero) : log(1 - zero) + positive",                               \
    .mean = COUNT "(1 - zero) * " POSITIVE_MEAN,                                                   \
    .variance = COUNT "(1 - zero) * (" POSITIVE_SQUARE " - (1 - zero) * " POSITIVE_MEAN "^2)",     \
    .range = "a whole number of 0 or more", .checks = {WHOLE_COUNT}, .tails = tails
#define ZERO                                                                                       \
    { "zero", "logit", "0.5", -1 }

const pirls_definition pirls_hurdle_definitions[] = {
    {"hurdle_poisson", .predictors = {COUNT_MU, ZERO}, HURDLE(POISSON)},
    {"hurdle_negative_binomial", .predictors = {COUNT_MU, ZERO, COUNT_THETA},
     HURDLE(NEGATIVE_BINOMIAL)},
    {0}};
