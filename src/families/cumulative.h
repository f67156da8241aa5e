/* Distribution functions, as the logarithms of both tails, so that neither underflows. */
#ifndef PIRLS_CUMULATIVE_H
#define PIRLS_CUMULATIVE_H

#include <stdbool.h>

/* Of what lies below an observation and above it. If it has a probability of its own, that is the
 * rest. Of the two, the smaller is accurate. */
typedef struct pirls_tails {
    double below, above;
    bool has_mass;
} pirls_tails;

double pirls_log_sum(double a, double b);
/* log(1 - exp(x)) */
double pirls_log_rest(double x);

pirls_tails pirls_normal_tails(double z);
/* Of the smallest extreme value, whose upper tail is exp(-exp(z)). */
pirls_tails pirls_extreme_tails(double z);
/* At unit scale. */
pirls_tails pirls_gamma_tails(double shape, double x);
/* `rest` is 1 - x. */
pirls_tails pirls_beta_tails(double a, double b, double x, double rest);
/* Negative binomial, or Poisson if theta is infinite. */
pirls_tails pirls_count_tails(double y, double mu, double theta);
/* The same, given that the count is not 0. */
pirls_tails pirls_positive_count_tails(double y, double mu, double theta);

/* The z above which the standard normal has this log probability, which is at most about log(1/2).
 */
double pirls_normal_quantile(double above);

#endif
