/* A Poisson sum of gamma variables, of variance dispersion mu^power for a power between 1 and 2. */
#include "families/compound.h"
#include "families/definition.h"
#include "families/pair.h"

/* A sum over the number of variables. The terms that count lie between its mean and the number that
 * would make y, and where their bell is wide every few of them will do. */
static pirls_tails tails(const pirls_observation *row) {
    double mu = row->values[0], dispersion = row->values[1], q = 2 - row->values[2],
           shape = q / (1 - q);
    double count = pow(mu, q) / (dispersion * q), likely = pow(row->y, q) / (dispersion * q);
    pirls_tails sum = {row->y == 0 ? -INFINITY : -count, -INFINITY, row->y == 0};
    if (row->y == 0) sum.above = pirls_log_rest(-count);
    if (row->y == 0) return sum;
    double low = fmin(count, likely), high = fmax(count, likely);
    double first = fmax(floor(low - 9 * sqrt(low)), 1), last = high + 9 * sqrt(high) + 20;
    double stride = fmax(floor(0.5 * sqrt(low * (1 - q))), ceil((last - first) / 10000));
    for (int k = 0; first + stride * k <= last && k <= 10000; k++) {
        double j = first + stride * k,
               weight = log(stride) - pirls_poisson_gap(j, count) - pirls_factorial_rest(j);
        pirls_tails given = pirls_gamma_tails(j * shape, row->y * count * shape / mu);
        sum.below = pirls_log_sum(sum.below, weight + given.below);
        sum.above = pirls_log_sum(sum.above, weight + given.above);
    }
    return sum;
}

const pirls_definition pirls_tweedie_definitions[] = {
    {"tweedie",
     .predictors = {{"mu", "log", "mean", 0},
                    {"dispersion", "log", "variance / mean^1.5", 0},
                    {"power", "logit(power - 1)", "1.5", 0}},
     .support = PIRLS_MEAN_POSITIVE, .loglik = "log_tweedie(y, mu, dispersion, power)",
     .mean = "mu", .variance = "dispersion * mu^power", .range = "0 or more",
     .checks = {{"y >= 0", "the response is negative", "give values of 0 or more"}},
     .tails = tails},
    {0}};
