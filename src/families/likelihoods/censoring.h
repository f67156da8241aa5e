/* What the likelihoods of censored values share. On some scale a value is mu + sigma Z, and a row
 * gives it exactly or bounds it. The ordinal likelihood bounds Z too. */
#ifndef PIRLS_CENSORING_H
#define PIRLS_CENSORING_H

#include "families/definition.h"
#include "families/pair.h"

/* For each Z, the logarithms of its density, and of its probability below b, above a and between.
 */
#define NORMAL_AT(z) "(-0.5 * " z "^2 - 0.9189385332046728)"
#define NORMAL_BELOW(b) "log(pnorm(" b "))"
#define NORMAL_ABOVE(a) "log(pnorm(-" a "))"
#define NORMAL_BETWEEN(a, b) "log(pnorm(" b ") - pnorm(" a "))"

#define EXTREME_AT(z) "(" z " - exp(" z "))"
#define EXTREME_BELOW(b) "log(1 - exp(-exp(" b ")))"
#define EXTREME_ABOVE(a) "(-exp(" a "))"
#define EXTREME_BETWEEN(a, b) "(log(1 - exp(-exp(" b ") * (1 - exp(" a " - " b ")))) - exp(" a "))"

/* For each scale, a value on it, the logarithm of its slope, and the lowest value. */
#define PLAIN_OF(t) t
#define PLAIN_SLOPE(t) "0"
#define PLAIN_LEAST "-inf"
#define LOG_OF(t) "log(" t ")"
#define LOG_SLOPE(t) "-log(" t ")"
#define LOG_LEAST "0"

#define STANDARD(SCALE, t) "(" SCALE##_OF(t) " - mu) / sigma;"
#define EXACTLY(Z, SCALE, t) Z##_AT("a") " - log(sigma) + " SCALE##_SLOPE(t)
#define IS_TIME(SCALE)                                                                             \
    {                                                                                              \
        "y > " SCALE##_LEAST, "the time is not positive",                                          \
            "give positive times, or bounds in the columns lower and upper"                        \
    }

/* The three definitions: with exact values, with an `event` that is 0 where the value lies above y,
 * and with bounds. The last arguments are the members that they share. */
#define CENSORED(name, Z, SCALE, ...)                                                              \
    {name, .loglik = "a = " STANDARD(SCALE, "y") EXACTLY(Z, SCALE, "y"),                           \
     .location = SCALE##_OF("y"), .checks = {IS_TIME(SCALE)}, __VA_ARGS__},                        \
        {name,                                                                                     \
         .columns = {"event"},                                                                     \
         .loglik =                                                                                 \
             "a = " STANDARD(SCALE, "y") "event ? " EXACTLY(Z, SCALE, "y") " : " Z##_ABOVE("a"),   \
         .location = SCALE##_OF("y"),                                                              \
         .checks = {IS_TIME(SCALE),                                                                \
                    {"event == 0 || event == 1", "the event is neither 0 nor 1",                   \
                     "give 1 where the value was seen and 0 where it lies higher"}},               \
         __VA_ARGS__},                                                                             \
    {                                                                                              \
        name,                                                                                      \
            .columns = {"lower", "upper"}, .takes_gaps = true,                                     \
            .loglik = "a = " STANDARD(SCALE, "lower") "b = " STANDARD(                             \
                SCALE, "upper") "lower == upper ? " EXACTLY(Z, SCALE,                              \
                                                            "lower") " : upper < inf ? (lower "    \
                                                                     "> " SCALE##_LEAST            \
            " ? " Z##_BETWEEN("a", "b") " : " Z##_BELOW("b") ")"                                   \
                                                             " : lower > " SCALE##_LEAST           \
            " ? " Z##_ABOVE("a") " : 0",                                                           \
            .location = "a = " SCALE##_OF("lower") "; b = " SCALE##_OF(                            \
                "upper") ";"                                                                       \
                         "isfinite(a) ? (isfinite(b) ? a / 2 + b / 2 : a) : isfinite(b) ? b : 0",  \
            .checks = {{"!(lower > upper)", "the lower bound is above the upper one",              \
                        "put the bounds in order"},                                                \
                       {"!(lower < " SCALE##_LEAST " || lower == inf || upper <= " SCALE##_LEAST   \
                        ")",                                                                       \
                        "no value that the family allows lies at these bounds",                    \
                        "give NaN for a bound that is absent, and positive times"}},               \
            __VA_ARGS__                                                                            \
    }

#define MU_AND_SIGMA                                                                               \
    .predictors = {{"mu", "identity", "mean", 0}, {"sigma", "log", "sqrt(variance)", 0}}

/* The tails of any of the three. */
static inline pirls_tails pirls_censored_tails(const pirls_observation *row, bool in_logs,
                                               pirls_tails (*tails)(double z)) {
    const char *const *columns = row->definition->columns;
    double bounds[] = {columns[1] ? row->columns[0] : row->y, columns[1] ? row->columns[1]
                                                              : columns[0] && row->columns[0] == 0
                                                                  ? INFINITY
                                                                  : row->y};
    pirls_tails at[2];
    for (int k = 0; k < 2; k++) {
        double value = in_logs ? log(bounds[k]) : bounds[k];
        at[k] = tails(isnan(value) ? (k ? INFINITY : -INFINITY)
                                   : (value - row->values[0]) / row->values[1]);
    }
    return (pirls_tails){at[0].below, at[1].above, bounds[0] != bounds[1]};
}

#endif
