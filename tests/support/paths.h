/* Elastic-net paths of samples, and what must hold along them. */
#ifndef PIRLS_TEST_PATHS_H
#define PIRLS_TEST_PATHS_H

#include "support/simulate.h"

/* Rows, and the columns of a design that keeps a Gram matrix and of one that does not. */
enum { N = 120, NARROW = 10, WIDE = 150 };

/* Default options, on the running part's backend. */
pirls_path_options path_options(void);
/* The call must succeed. The path lasts until the test ends. */
pirls_path *make_path(const pirls_data *data, const pirls_family *family, pirls_response response,
                      const pirls_path_options *options);
pirls_path *sample_path(const sample *s, const pirls_path_options *options);

/* Random weights, some of them zero, and a small offset. */
void add_weights_and_offset(sample *s);
/* The weighted standard deviation of a column. */
double sample_spread(const sample *s, int64_t j);
/* The deviance from scalar rows, infinite outside the domain. `grad_eta` may be NULL. */
double sample_deviance(const sample *s, const double *coef, double *grad_eta);
/* The path's objective, worked out apart from the library. The first column is the intercept. */
double path_objective(const sample *s, const pirls_path_options *options, double lambda,
                      const double *coef);
void assert_same_coef(const double *coef, const double *expected, int64_t count);
/* Asserts at every lambda the outcome, the optimality conditions to `tolerance` of a typical
 * gradient, and the deviance, objective and count that the path states. */
void assert_path_optimal(const sample *s, const pirls_path_options *options, const pirls_path *path,
                         pirls_outcome outcome, double tolerance);

#endif
