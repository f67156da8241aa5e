#include "jit/symbolic/functions.h"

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

static const pirls_function functions[] = {
    [OP_EXP] = {"exp", 1, NULL, NULL, NULL},
    [OP_EXPM1] = {"expm1", 1, "exp(a)", NULL, NULL},
    [OP_LOG] = {"log", 1, NULL, NULL, NULL},
    [OP_LOG1P] = {"log1p", 1, "1 / (1 + a)", NULL, NULL},
    [OP_POW] = {"pow", 2, NULL, NULL, NULL},
    [OP_SQRT] = {"sqrt", 1, "0.5 / f", NULL, NULL},
    [OP_FABS] = {"fabs", 1, "copysign(1, a)", NULL, "abs"},
    [OP_FMIN] = {"fmin", 2, NULL, NULL, "min"},
    [OP_FMAX] = {"fmax", 2, NULL, NULL, "max"},
    [OP_TANH] = {"tanh", 1, "4 * logistic(2 * a) * logistic(-2 * a)", NULL, NULL},
    [OP_ERF] = {"erf", 1, "1.1283791670955126 * exp(-a^2)", NULL, NULL},
    [OP_ERFC] = {"erfc", 1, "-1.1283791670955126 * exp(-a^2)", NULL, NULL},
    [OP_CDF] = {"std_norm_cdf", 1, "std_norm_pdf(a)", NULL, "pnorm"},
    [OP_PDF] = {"std_norm_pdf", 1, NULL, NULL, "dnorm"},
    [OP_LOGISTIC] = {"logistic", 1, NULL, NULL, "plogis"},
    [OP_XLOGY] = {"xlogy", 2, NULL, NULL, NULL},
    [OP_XLOG1PY] = {"xlog1py", 2, NULL, NULL, NULL},
    [OP_LOG_CDF] = {"pirls_log_cdf", 1, NULL, NULL, NULL},
    [OP_HAZARD] = {"pirls_hazard", 1, NULL, NULL, NULL},
    [OP_HAZARD_EXCESS] = {"pirls_hazard_excess", 1, "1 - f * (dnorm(a) / pnorm(a))", NULL, NULL},
    [OP_LOG_SHARE] = {"pirls_log_share", 2, NULL, NULL, NULL},
    [OP_SHARE_RATE] = {"pirls_share_rate", 1, NULL, NULL, NULL},
    [OP_SHARE_BEND] = {"pirls_share_bend", 1, NULL, NULL, NULL},
    {"exp2", 1, "0.6931471805599453 * f", NULL, NULL},
    {"log2", 1, "1.4426950408889634 / a", NULL, NULL},
    {"log10", 1, "0.4342944819032518 / a", NULL, NULL},
    {"cbrt", 1, "1 / (3 * f^2)", NULL, NULL},
    {"hypot", 2, "a / f", "b / f", NULL},
    {"sin", 1, "cos(a)", NULL, NULL},
    {"cos", 1, "-sin(a)", NULL, NULL},
    {"tan", 1, "1 + f^2", NULL, NULL},
    {"asin", 1, "1 / sqrt((1 - a) * (1 + a))", NULL, NULL},
    {"acos", 1, "-1 / sqrt((1 - a) * (1 + a))", NULL, NULL},
    {"atan", 1, "1 / (1 + a^2)", NULL, NULL},
    {"atan2", 2, "b / (a^2 + b^2)", "-a / (a^2 + b^2)", NULL},
    {"sinh", 1, "cosh(a)", NULL, NULL},
    {"cosh", 1, "sinh(a)", NULL, NULL},
    {"asinh", 1, "1 / hypot(1, a)", NULL, NULL},
    {"acosh", 1, "1 / (sqrt(a - 1) * sqrt(a + 1))", NULL, NULL},
    {"atanh", 1, "1 / ((1 - a) * (1 + a))", NULL, NULL},
    {"lgamma", 1, "digamma(a)", NULL, NULL},
    {"tgamma", 1, "f * digamma(a)", NULL, NULL},
    {"digamma", 1, "trigamma(a)", NULL, NULL},
    {"trigamma", 1, TETRAGAMMA, NULL, NULL},
    {"floor", 1, "0", NULL, NULL},
    {"ceil", 1, "0", NULL, NULL},
    {"round", 1, "0", NULL, NULL},
    {"trunc", 1, "0", NULL, NULL},
    {"fmod", 2, "1", "-round((a - f) / b)", NULL},
    {"copysign", 2, "copysign(1, a) * copysign(1, b)", "0", NULL}};

const pirls_function *pirls_function_at(int op) { return &functions[op]; }

static bool spells(const char *word, const char *name, size_t length) {
    return word && strlen(word) == length && memcmp(word, name, length) == 0;
}

int pirls_function_find(const char *name, size_t length) {
    for (int op = OP_EXP; op < (int)(sizeof functions / sizeof *functions); op++)
        if ((op < OP_LOG_CDF || op > OP_SHARE_BEND) &&
            (spells(functions[op].name, name, length) || spells(functions[op].alias, name, length)))
            return op;
    return -1;
}

bool pirls_function_is_named(const char *name) {
    int op = pirls_function_find(name, strlen(name));
    return op >= 0 && strcmp(name, functions[op].name) == 0;
}
