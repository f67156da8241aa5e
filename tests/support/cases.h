/* Reference fits: the folder that PIRLS_REFERENCE names holds an index and one folder a case. */
#ifndef PIRLS_TEST_CASES_H
#define PIRLS_TEST_CASES_H

#include "support/harness.h"

typedef struct reference_case {
    const char *name;
    const char *text; /* case.txt */
    int64_t n, p;
    double tolerance;
    double *x; /* column-major */
    pirls_data *data;
    pirls_response response;
    pirls_options options; /* defaults, and the case's penalty */
} reference_case;

/* Loads a case until the test ends. False, with the test marked skipped, if there is no folder. */
bool case_load(const char *name, reference_case *c);
/* The name of case `index` in the index; NULL past its end or without a folder. */
const char *case_name(int index);

/* The first word after `key`, or "" if the case has no such key. */
const char *case_word(const reference_case *c, const char *key);
/* The numbers after `key`, with their count; NULL if the case has no such key. */
const double *case_numbers(const reference_case *c, const char *key, int64_t *count);
/* A file of the case, column-major; a matrix is p by p. */
double *case_table(const reference_case *c, const char *file, int64_t rows, int64_t columns);
double *case_matrix(const reference_case *c, const char *file);
/* The built-in family of the case, with its parameters. */
pirls_family *case_family(const reference_case *c);

/* Asserts that `values` match those of `key` to the case's relative tolerance, if it has them. */
void case_assert(const reference_case *c, const char *key, const double *values);
/* The same for coefficients, measured against the numbers of `scale_key`. */
void case_assert_coef(const reference_case *c, const char *key, const char *scale_key,
                      const double *coef);
/* Asserts every output that the case states, and the outcome. */
void case_assert_fit(const reference_case *c, const pirls_fit *fit);

#endif
