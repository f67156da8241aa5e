/* A normal response of standard deviation sigma. A weight divides the variance. */
#include <math.h>

#include "families/definition.h"

static pirls_tails tails(const pirls_observation *row) {
    return pirls_normal_tails((row->y - row->values[0]) * sqrt(row->wp) / row->values[1]);
}

const pirls_definition pirls_gaussian_definitions[] = {
    {"gaussian",
     .predictors = {{"mu", "identity", "mean", 0}, {"sigma", "log", "sqrt(variance)", 0}},
     .loglik = "-0.5 * ((y - mu) / sigma)^2 - log(sigma) / wp + 0.5 * log(wp / (2 * pi)) / wp",
     .mean = "mu", .variance = "sigma^2", .range = "finite", .tails = tails},
    {0}};
