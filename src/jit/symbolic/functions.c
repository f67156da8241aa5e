#include "jit/symbolic/functions.h"

#include <math.h>
#include <string.h>

#include "jit/symbolic/graph.h"

/* The row contract stops at trigamma. Its derivative is ten steps of the recurrence, then the
 * asymptotic series, whose first neglected term is 1e-14 of the sum at most. */
#define TETRAGAMMA                                                                                 \
    "a > 0 ? -2 * (a^-3 + (a+1)^-3 + (a+2)^-3 + (a+3)^-3 + (a+4)^-3 + (a+5)^-3 + (a+6)^-3 + "      \
    "(a+7)^-3 + (a+8)^-3 + (a+9)^-3) - (a+10)^-2 * (1 + 1/(a+10) + (a+10)^-2 * (1/2 - (a+10)^-2 "  \
    "* (1/6 - (a+10)^-2 * (1/6 - (a+10)^-2 * (3/10 - (a+10)^-2 * (5/6 - (a+10)^-2 * "              \
    "691/210)))))) "                                                                               \
    ": sqrt(-1)"

/* lgamma(a + b) - lgamma(a) - b log a, which falls as 1 / a. */
#define RISING                                                                                     \
    "u = b / a; b * (pirls_log1p_over(u) - 1) + (b - 0.5) * log1p(u) + "                           \
    "(pirls_stirling(a + b) - pirls_stirling(a))"

/* The log density at a, for the mean b, the dispersion c and the power d. The series is in the
 * logarithms of a count m and of a shape. Where m is vast it differs from the gamma density of
 * shape k by a term in 1 / (m + k), which is scaled down from the series at m = 1e5. */
#define TWEEDIE                                                                                    \
    "q = 2 - d; r = d - 1; x = log(b) - log(a); scale = q * log(a) - log(c);"                      \
    "log_m = scale - log(q); log_k = scale - log(r); m = exp(log_m); k = exp(log_k);"              \
    "vast = m * r > 1e5; top = 11.512925464970229; log_less = fmin(log_k, top); less = "           \
    "exp(log_less);"                                                                               \
    "series = pirls_compound(vast ? top : log_m, vast ? log_less - top : log(q) - log(r));"        \
    "rest = series - 0.5 * (log_less - log1p(less * 1e-5) - log(2 * pi)) + pirls_stirling(1e5) + " \
    "pirls_stirling(less);"                                                                        \
    "limit = 0.5 * (scale - log(2 * pi)) - pirls_stirling(m) - pirls_stirling(k) + rest * (1e5 + " \
    "less) / (m + k);"                                                                             \
    "half = x * (exp(pirls_decay(-q * x)) - exp(pirls_decay(r * x)));"                             \
    "a == 0 ? -exp(q * log(b) - log(c) - log(q)) : (vast ? limit : series) - exp(scale) * half - " \
    "log(a)"

static const pirls_function functions[] = {
    [OP_EXP] = {"exp", .arity = 1},
    [OP_EXPM1] = {"expm1", .arity = 1, .by_a = "exp(a)"},
    [OP_LOG] = {"log", .arity = 1},
    [OP_LOG1P] = {"log1p", .arity = 1, .by_a = "1 / (1 + a)"},
    [OP_POW] = {"pow", .arity = 2},
    [OP_SQRT] = {"sqrt", .arity = 1, .by_a = "0.5 / f"},
    [OP_FABS] = {"fabs", .arity = 1, .by_a = "copysign(1, a)", .alias = "abs"},
    [OP_FMIN] = {"fmin", .arity = 2, .alias = "min"},
    [OP_FMAX] = {"fmax", .arity = 2, .alias = "max"},
    [OP_TANH] = {"tanh", .arity = 1, .by_a = "4 * logistic(2 * a) * logistic(-2 * a)"},
    [OP_ERF] = {"erf", .arity = 1, .by_a = "1.1283791670955126 * exp(-a^2)", .of_one = erf},
    [OP_ERFC] = {"erfc", .arity = 1, .by_a = "-1.1283791670955126 * exp(-a^2)"},
    [OP_CDF] = {"std_norm_cdf", .arity = 1, .by_a = "std_norm_pdf(a)", .alias = "pnorm"},
    [OP_PDF] = {"std_norm_pdf", .arity = 1, .alias = "dnorm"},
    [OP_LOGISTIC] = {"logistic", .arity = 1, .alias = "plogis"},
    [OP_XLOGY] = {"xlogy", .arity = 2},
    [OP_XLOG1PY] = {"xlog1py", .arity = 2},
    [OP_LOGADDEXP] = {"logaddexp", .arity = 2, .by_a = "plogis(a - b)", .by_b = "plogis(-(a - b))"},
    [OP_LBETA] = {"lbeta", .arity = 2},
    [OP_LGAMMA] = {"lgamma", .arity = 1, .by_a = "digamma(a)"},
    [OP_DIGAMMA] = {"digamma", .arity = 1, .by_a = "trigamma(a)"},
    [OP_TRIGAMMA] = {"trigamma", .arity = 1, .by_a = TETRAGAMMA},
    [OP_FLOOR] = {"floor", .arity = 1, .by_a = "0"},
    [OP_CEIL] = {"ceil", .arity = 1, .by_a = "0"},
    [OP_COPYSIGN] = {"copysign", .arity = 2, .by_a = "copysign(1, a) * copysign(1, b)",
                     .by_b = "0"},
    [OP_TIMES] = {"pirls_times", .arity = 2},
    [OP_FACTORIAL_REST] = {"pirls_factorial_rest", .arity = 1},
    /* These two give their derivative by log a. */
    [OP_STIRLING] = {"pirls_stirling", .arity = 1, .by_a = "pirls_stirling_rate(a)"},
    [OP_STIRLING_RATE] = {"pirls_stirling_rate", .arity = 1, .by_a = "f + pirls_stirling_bend(a)"},
    [OP_STIRLING_BEND] = {"pirls_stirling_bend", .arity = 1},
    [OP_CHORD] = {"pirls_chord", .arity = 2, .by_a = "pirls_chord_slope(a, f)"},
    [OP_CHORD_SLOPE] = {"pirls_chord_slope", .arity = 2, .by_a = "pirls_chord_bend(a, f)"},
    [OP_CHORD_BEND] = {"pirls_chord_bend", .arity = 2},
    [OP_DECAY] = {"pirls_decay", .arity = 1, .by_a = "pirls_decay_slope(a)"},
    [OP_DECAY_SLOPE] = {"pirls_decay_slope", .arity = 1, .by_a = "pirls_decay_bend(a)"},
    [OP_DECAY_BEND] = {"pirls_decay_bend", .arity = 1},
    [OP_COMPOUND] = {"pirls_compound", .arity = 2},
    [OP_LOG_CDF] = {"pirls_log_cdf", .arity = 1},
    [OP_HAZARD] = {"pirls_hazard", .arity = 1},
    [OP_HAZARD_EXCESS] = {"pirls_hazard_excess", .arity = 2,
                          .by_a = "1 - f * (dnorm(a) / pnorm(a))"},
    [OP_LOG_SHARE] = {"pirls_log_share", .arity = 2},
    [OP_SHARE_RATE] = {"pirls_share_rate", .arity = 1},
    [OP_SHARE_BEND] = {"pirls_share_bend", .arity = 2},
    {"exp2", .arity = 1, .by_a = "0.6931471805599453 * f", .of_one = exp2},
    {"log2", .arity = 1, .by_a = "1.4426950408889634 / a", .of_one = log2},
    {"log10", .arity = 1, .by_a = "0.4342944819032518 / a", .of_one = log10},
    {"cbrt", .arity = 1, .by_a = "1 / (3 * f^2)", .of_one = cbrt},
    {"hypot", .arity = 2, .by_a = "a / f", .by_b = "b / f", .of_two = hypot},
    {"sin", .arity = 1, .by_a = "cos(a)", .of_one = sin},
    {"cos", .arity = 1, .by_a = "-sin(a)", .of_one = cos},
    {"tan", .arity = 1, .by_a = "1 + f^2", .of_one = tan},
    {"asin", .arity = 1, .by_a = "1 / sqrt((1 - a) * (1 + a))", .of_one = asin},
    {"acos", .arity = 1, .by_a = "-1 / sqrt((1 - a) * (1 + a))", .of_one = acos},
    {"atan", .arity = 1, .by_a = "1 / (1 + a^2)", .of_one = atan},
    {"atan2", .arity = 2, .by_a = "b / (a^2 + b^2)", .by_b = "-a / (a^2 + b^2)", .of_two = atan2},
    {"sinh", .arity = 1, .by_a = "cosh(a)", .of_one = sinh},
    {"cosh", .arity = 1, .by_a = "sinh(a)", .of_one = cosh},
    {"asinh", .arity = 1, .by_a = "1 / hypot(1, a)", .of_one = asinh},
    {"acosh", .arity = 1, .by_a = "1 / (sqrt(a - 1) * sqrt(a + 1))", .of_one = acosh},
    {"atanh", .arity = 1, .by_a = "1 / ((1 - a) * (1 + a))", .of_one = atanh},
    {"tgamma", .arity = 1, .by_a = "f * digamma(a)", .of_one = tgamma},
    {"round", .arity = 1, .by_a = "0", .of_one = round},
    {"trunc", .arity = 1, .by_a = "0", .of_one = trunc},
    {"fmod", .arity = 2, .by_a = "1", .by_b = "-round((a - f) / b)", .of_two = fmod},
    {"ifelse", 3, .alias = "where", .expansion = "a ? b : c"},
    {"isnan", 1, .expansion = "a != a"},
    {"isinf", 1, .expansion = "a == inf || a == -inf"},
    {"isfinite", 1, .expansion = "a > -inf && a < inf"},
    {"log_pnorm", 1, .alias = "log_std_norm_cdf", .expansion = "log(pnorm(a))"},
    {"log_plogis", 1, .alias = "log_logistic", .expansion = "log(plogis(a))"},
    {"log1pexp", 1, .alias = "softplus", .expansion = "-log(plogis(-a))"},
    {"log1mexp", 1, .expansion = "log(1 - exp(-fabs(a)))"},
    /* The ends are exactly 0, unless that would hide a slope. */
    {"lchoose", 2,
     .expansion = "b_is_fixed && (b == 0 || a_is_fixed && b == a) ? 0"
                  " : -log1p(a) - lbeta(a - b + 1, b + 1)"},
    {"log_tweedie", 4, .expansion = TWEEDIE},
    {"pirls_log1p_over", 1, .expansion = "pirls_chord(a, log1p(a))"},
    {"pirls_rising", 2, .expansion = RISING}};

const pirls_function *pirls_function_at(int op) { return &functions[op]; }

static bool spells(const char *word, const char *name, size_t length) {
    return word && strlen(word) == length && memcmp(word, name, length) == 0;
}

int pirls_function_find(const char *name, size_t length, bool internal) {
    if (!internal && strncmp(name, "pirls_", strlen("pirls_")) == 0) return -1;
    for (int op = OP_EXP; op < (int)(sizeof functions / sizeof *functions); op++)
        if (spells(functions[op].name, name, length) || spells(functions[op].alias, name, length))
            return op;
    return -1;
}

bool pirls_function_is_named(const char *name) {
    int op = pirls_function_find(name, strlen(name), false);
    return op >= 0 && op != OP_LOGADDEXP && op != OP_LBETA && !functions[op].expansion &&
           strcmp(name, functions[op].name) == 0;
}
