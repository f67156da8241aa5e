/* A problem that is open on two backends at once, to compare their functions. */
#ifndef PIRLS_TEST_PASSES_H
#define PIRLS_TEST_PASSES_H

#include "pass/backend.h"
#include "support/mixes.h"

typedef struct opened {
    const pirls_backend_table *table;
    pirls_problem problem;
} opened;

typedef struct pair {
    opened *own;       /* the running part's backend, on the harness's context */
    opened *reference; /* on a context of its own */
    pirls_point point; /* at small random coefficients */
    int64_t rows, columns;
} pair;

/* Both last until the test ends. `family` may be NULL. */
opened *open_on(pirls_backend id, pirls_context *owner, const pirls_data *data,
                const pirls_family *family, pirls_curvature curvature, pirls_response response);
pirls_context *make_context(int64_t threads);

pair open_pair(const mix *mix, const pirls_family *family, pirls_curvature curvature,
               pirls_response response);

/* The same for a logit in Fisher curvature. */
pair open_logistic(const mix *mix, pirls_response response);

/* Proportions for y, with random weights of which a tenth are zero, and an offset. */
pirls_response random_response(int64_t rows);
/* Upper triangular, with NaN below the diagonal, where nothing may read. */
double *random_triangle(int64_t columns);
/* From what is above the diagonal. */
const pirls_transform *transform_of(const double *triangle, int64_t columns);
/* So many columns have three sources each, or else all have all that they can. */
const pirls_transform *random_transform(int64_t columns, int64_t changes);

pirls_status try_pass(opened *opened, const pirls_point *point, pirls_stage stage,
                      const pirls_transform *transform, pirls_sums *sums);
/* The gradient and the Gram matrix start as NaN. */
pirls_sums run_pass(opened *opened, const pirls_point *point, pirls_stage stage,
                    const pirls_transform *transform, bool gram);
/* The steps are 1, 1/2, 1/4 and so on. */
pirls_rungs run_ladder(opened *opened, const pirls_point *point, pirls_stage stage,
                       const double *direction, int count);
pirls_survey run_survey(opened *opened);

/* These assert agreement to rounding. compare_pass runs with the Gram matrix and without. */
void compare_pass(const pair *pair, pirls_stage stage, const pirls_transform *transform);
void compare_ladder(const pair *pair, pirls_stage stage, int count);
void compare_predict(const pair *pair, int64_t first, int64_t count);
void compare_survey(const pair *pair);
/* All of those, once. */
void compare_all(const pair *pair);
/* For a family that has this part. */
void compare_likelihood(const pair *pair, int part);

#endif
