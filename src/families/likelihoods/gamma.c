/* A positive response of variance dispersion mu^2. */
#include "families/definition.h"
#include "families/pair.h"

static pirls_tails tails(const pirls_observation *row) {
    return pirls_gamma_tails(1 / row->values[1], row->y / (row->values[0] * row->values[1]));
}

const pirls_definition pirls_gamma_definitions[] = {
    {"gamma",
     .predictors = {{"mu", "inverse", "mean", 0}, {"dispersion", "log", "variance / mean^2", 0}},
     .support = PIRLS_MEAN_POSITIVE,
     .loglik = "x = log(y) - log(mu);"
               "(x - expm1(x)) / dispersion - 0.5 * log(2 * pi * dispersion) - pirls_stirling(1 / "
               "dispersion) - log(y)",
     .mean = "mu", .variance = "dispersion * mu^2", .range = "positive",
     .checks = {{"y > 0", "the response is not positive",
                 "give positive values, or use the tweedie family for data with zeros"}},
     .tails = tails},
    {0}};
