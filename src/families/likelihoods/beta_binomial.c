/* Successes in `trials`, with a chance that has the beta distribution of shapes mu theta and
 * (1 - mu) theta. It is the binomial likelihood, and terms that fall as 1 / theta. */
#include "families/definition.h"
#include "families/pair.h"

/* The sum of the probabilities above y, over that of y. */
static double sum_above(double y, double n, double a, double b) {
    double sum = 0, term = 1;
    for (int64_t step = 0; y + (double)step < n && term > 0 && term < INFINITY; step++) {
        double k = y + (double)step;
        sum += term *= (n - k) / (k + 1) * ((a + k) / (b + (n - k - 1)));
    }
    return sum;
}

static pirls_tails tails(const pirls_observation *row) {
    double a = row->values[0] * row->values[1], b = (1 - row->values[0]) * row->values[1],
           n = row->columns[0];
    return (pirls_tails){row->loglik + log(sum_above(n - row->y, n, b, a)),
                         row->loglik + log(sum_above(row->y, n, a, b)), true};
}

const pirls_definition pirls_beta_binomial_definitions[] = {
    {"beta_binomial",
     .predictors = {{"mu", "logit", "0.01 + 0.98 * mean", 0}, {"theta", "log", "5", 1}},
     .support = PIRLS_MEAN_UNIT, .columns = {"trials"}, .mean_is_of_location = true,
     .loglik =
         "failures = trials - y;"
         "(y > 0 ? y * log(mu) + pirls_rising(mu * theta, y) : 0)"
         " + (failures > 0 ? failures * log(1 - mu) + pirls_rising((1 - mu) * theta, failures) : 0)"
         " - pirls_rising(theta, trials) + lchoose(trials, y)",
     .mean = "mu", .variance = "mu * (1 - mu) * (theta + trials) / (trials * (theta + 1))",
     .location = "y / fmax(trials, 1)",
     .checks = {{"trials >= 0 && trials < inf && trials == floor(trials)",
                 "the trials are not a whole number of 0 or more", "give counts"},
                {"y >= 0 && y <= trials && y == floor(y)",
                 "the response is not a whole number from 0 to the trials",
                 "give the count of successes, not their share"}},
     .tails = tails},
    {0}};
