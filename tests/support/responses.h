/* Many responses on one design, and their fits one at a time. */
#ifndef PIRLS_TEST_RESPONSES_H
#define PIRLS_TEST_RESPONSES_H

#include "support/simulate.h"

typedef struct responses {
    sample design;
    int64_t models;
    pirls_data *data;
    double *y; /* column-major */
    pirls_response response;
    pirls_many_options options; /* on the running part's backend */
} responses;

/* As sample_draw, with coefficients of its own for each model. */
responses responses_draw(int pair, int64_t n, int64_t p, int64_t models);
/* The result, if there is one, lasts until the test ends. */
pirls_status responses_try(const responses *b, pirls_many **many);
pirls_many *responses_fit(const responses *b);

/* Asserts that each model is as pirls_fit_create has it. The response must be column-major host
 * doubles. It changes the parameters of the family if the options have them. */
void assert_equals_single_fits(const responses *b, const pirls_many *many, double tolerance);
void assert_same_bits(const responses *b, const pirls_many *many, const pirls_many *expected);

#endif
