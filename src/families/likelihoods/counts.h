/* What the likelihoods of counts share. Each distribution defines `f`, its log probability of a y
 * above 0, `none`, that of 0, and `positive`, that of y given that it is above 0. */
#ifndef PIRLS_COUNTS_H
#define PIRLS_COUNTS_H

#include "families/definition.h"
#include "families/pair.h"

#define POISSON                                                                                    \
    "none = -mu; spread = mu;"                                                                     \
    "f = y * (log(mu) - log(y)) + (y - mu) - pirls_factorial_rest(y);"                             \
    "positive = (y - 1) * (log(mu) - log(y)) + (y - log(y) - pirls_factorial_rest(y)) - mu"        \
    " - pirls_decay(mu);"

/* Every term in theta falls as 1 / theta, and so do its derivatives by log theta. `ratio` is
 * log(mu (y + theta) / (y (mu + theta))), in a second form where y is far above theta. */
#define NEGATIVE_BINOMIAL                                                                          \
    "u = mu / theta; v = y / theta; thinning = pirls_log1p_over(u);"                               \
    "none = -mu * thinning; spread = mu * (1 + u);"                                                \
    "ratio = y > 1000 && y > theta ? log1p(theta / y) - log1p(theta / mu)"                         \
    " : log(mu) - log(y) + (log1p(v) - log1p(u));"                                                 \
    "rest = y * pirls_log1p_over(v) + none - 0.5 * log1p(v)"                                       \
    " + (pirls_stirling(theta + y) - pirls_stirling(theta)) - pirls_factorial_rest(y);"            \
    "f = y * ratio + rest;"                                                                        \
    "positive = (y == 1 ? none - log1p(u) : f - log(mu)) - log(thinning) - pirls_decay(-none);"

/* Both also define `spread`, the variance. These are the moments of a count above 0. */
#define POSITIVE_MEAN "(mu / -expm1(none))"
#define POSITIVE_SQUARE "((spread + mu^2) / -expm1(none))"

#define COUNT_MU                                                                                   \
    { "mu", "log", "mean + 0.1", 0 }
#define COUNT_THETA                                                                                \
    { "theta", "log", "1", 1 }

#define WHOLE_COUNT                                                                                \
    { "y >= 0 && y == floor(y)", "the response is not a whole number of 0 or more", "give counts" }

/* The last parameter if the definition has a theta, and otherwise that of the Poisson limit. */
static inline double pirls_theta_of(const pirls_observation *row, int place) {
    return row->definition->predictors[place].name ? row->values[place] : INFINITY;
}

#endif
