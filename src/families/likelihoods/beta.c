/* A proportion, with shapes mu theta and (1 - mu) theta. */
#include "families/definition.h"
#include "families/pair.h"

static pirls_tails tails(const pirls_observation *row) {
    double mu = row->values[0], theta = row->values[1];
    return pirls_beta_tails(mu * theta, (1 - mu) * theta, row->y, 1 - row->y);
}

const pirls_definition pirls_beta_definitions[] = {
    {"beta",
     .predictors = {{"mu", "logit", "mean", 0},
                    {"theta", "log", "fmax(mean * (1 - mean) / variance - 1, 0.1)", 0}},
     .support = PIRLS_MEAN_UNIT,
     .loglik =
         "a = mu * theta; b = (1 - mu) * theta;"
         "(a - 0.5) * (log(y) - log(mu)) + (b - 0.5) * (log1p(-y) - log(1 - mu)) + 0.5 * log(theta)"
         " + pirls_stirling(theta) - pirls_stirling(a) - pirls_stirling(b) - 0.5 * (log(y) + "
         "log1p(-y) + log(2 * pi))",
     .mean = "mu", .variance = "mu * (1 - mu) / (1 + theta)", .range = "strictly between 0 and 1",
     .checks = {{"y > 0 && y < 1", "the response is not strictly between 0 and 1",
                 "give proportions, none of them 0 or 1"}},
     .tails = tails},
    {0}};
