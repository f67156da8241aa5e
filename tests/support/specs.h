/* Custom families that several test files use, so that each is compiled once. */
#ifndef PIRLS_TEST_SPECS_H
#define PIRLS_TEST_SPECS_H

#include "support/harness.h"

#define BINOMIAL_DEVIANCE "2 * (xlogy(y, y / mu) + xlogy(1 - y, (1 - y) / (1 - mu)))"

pirls_spec body_spec(const char *body);
pirls_spec expression_spec(const char *mean, const char *deviance, const char *variance);
/* Adds a spec's one parameter. */
pirls_spec with_param(pirls_spec spec, const char *name, double value);

/* Every built-in family with every link, its parameters set. */
enum { BUILTIN_PAIRS = 110 };
pirls_family *make_builtin_pair(int index);

/* Poisson-log, binomial-probit and Gamma-log as a user would write them: bodies, then
 * expressions. */
enum { RESTATEMENTS = 6 };
typedef struct restatement {
    const char *family, *link, *reference;
    pirls_spec spec;
} restatement;
restatement restate(int index);
/* As expressions, with the parameter `size`. */
pirls_spec negative_binomial_spec(double size);

/* All the outputs, on the running part's backend. */
pirls_rows evaluate_rows(const pirls_family *family, pirls_curvature curvature, int64_t count,
                         const double *eta, const double *y, const double *weights);

#endif
