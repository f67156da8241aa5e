/* y = mu + sigma T(nu). It is the normal likelihood, and terms that fall as 1 / nu. */
#include "families/definition.h"
#include "families/pair.h"

static pirls_tails tails(const pirls_observation *row) {
    double z = (row->y - row->values[0]) / row->values[1], nu = row->values[2];
    double tail =
        pirls_beta_tails(0.5, nu / 2, z * z / (nu + z * z), nu / (nu + z * z)).above - PIRLS_LN2;
    return z > 0 ? (pirls_tails){pirls_log_rest(tail), tail, false}
                 : (pirls_tails){tail, pirls_log_rest(tail), false};
}

const pirls_definition pirls_student_t_definitions[] = {
    {"student_t",
     .predictors = {{"mu", "identity", "mean", 0},
                    {"sigma", "log", "0.8 * sqrt(variance)", 0},
                    {"nu", "log", "5", 1}},
     .loglik = "square = ((y - mu) / sigma)^2; u = square / nu;"
               "pirls_rising(nu / 2, 0.5) - 0.5 * (square * pirls_log1p_over(u) + log1p(u)) - "
               "log(sigma) - 0.9189385332046728",
     .mean = "mu", .variance = "nu > 2 ? sigma^2 * nu / (nu - 2) : inf", .range = "finite",
     .tails = tails},
    {0}};
