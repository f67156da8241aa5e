/* Many responses on one design, and their fits one at a time. */
#ifndef PIRLS_TEST_BATCHES_H
#define PIRLS_TEST_BATCHES_H

#include "simulate.h"

typedef struct batch {
    sample design;
    int64_t models;
    pirls_data *data;
    double *y; /* column-major */
    pirls_response response;
    pirls_many_options options; /* on the running part's backend */
} batch;

/* As sample_draw, with coefficients of its own for each model. */
batch batch_draw(int pair, int64_t n, int64_t p, int64_t models);
/* The result, if there is one, lasts until the test ends. */
pirls_status batch_try(const batch *b, pirls_many **many);
pirls_many *batch_fit(const batch *b);

/* Asserts that each model is as pirls_fit_create has it. The response must be column-major host
 * doubles. It changes the parameters of the family if the options have them. */
void assert_equals_single_fits(const batch *b, const pirls_many *many, double tolerance);
void assert_same_bits(const batch *b, const pirls_many *many, const pirls_many *expected);

#endif
