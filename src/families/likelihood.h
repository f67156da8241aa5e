/* A family that is given by its log-likelihood, as fits and backends see it. */
#ifndef PIRLS_LIKELIHOOD_H
#define PIRLS_LIKELIHOOD_H

#include <stdbool.h>

#include "pirls.h"

/* A row has `width` etas and as many slopes, which are the first derivatives of its term of the
 * log-likelihood. Its curvatures are minus the second derivatives, and may be indefinite. */
typedef enum pirls_shape {
    /* One eta for each predictor. Curvature (j, k), for j <= k, is number k (k + 1) / 2 + j. */
    PIRLS_SHAPE_PLAIN,
    /* y is a class from 0, and eta k is the log odds of class k + 1 against class 0. In place of
     * the curvatures come the `width` probabilities p of those classes: the matrix is
     * wp (diag(p) - p p'). */
    PIRLS_SHAPE_MULTINOMIAL,
    /* y is a class from 0. The three etas are mu, threshold y - 1 and threshold y, with curvatures
     * in the plain order. A threshold that does not exist may be anything, and gets zeros. */
    PIRLS_SHAPE_ORDINAL
} pirls_shape;

typedef struct pirls_likelihood_traits {
    pirls_shape shape;
    int width, curvatures; /* values a row */
    int columns;
    int classes; /* 0 for the plain shape */
    /* It has one predictor and no columns, and is also a family of the one-predictor row contract,
     * which is the way to fit it. */
    bool ordinary;
    bool has_mean, has_variance, has_distribution;
    bool mean_is_of_location; /* and not of y, as a proportion is for a count of successes */
    /* For each eta of the plain shape: a limit of the model lies that way, such as a theta without
     * bound (1) or no zero inflation (-1). Otherwise, or if unknown, 0. */
    int limit[PIRLS_MAX_PREDICTORS];
} pirls_likelihood_traits;

/* NULL for a family that has only the one-predictor row contract. */
const pirls_likelihood_traits *pirls_family_likelihood(const pirls_family *family);

/* Self-contained CUDA source that lives as long as the family. It has `struct pirls_params`,
 * families/numeric.h, the constants PIRLS_WIDTH, PIRLS_CURVATURES and PIRLS_COLUMNS, and, all
 * `static __device__` and for one row, what the functions below of the same names give:
 *
 *   double pirls_likelihood_terms(const double *eta, double y, double wp, const double *columns,
 *       const double *params, double *slopes, double *curvatures);
 *   double pirls_likelihood_value(const double *eta, double y, double wp, const double *columns,
 *       const double *params);
 *   double pirls_likelihood_location(double y, const double *columns, const double *params);
 */
const char *pirls_likelihood_device_code(const pirls_family *family);

/* The terms at unit weight again, so that what many rows share can be found once. The statements
 * set `loglik`, `slope` and `curvature` as a body does. Each value that may be shared is written as
 * PIRLS_KEPT(number, inputs, value), where `inputs` has bit k if it depends on eta k, and
 * PIRLS_READS_Y if on the response. Only expressions of the plain shape have them. */
enum { PIRLS_READS_Y = 1 << PIRLS_MAX_PREDICTORS };
typedef struct pirls_parted {
    char *statements; /* or NULL */
    int kept;         /* the numbers are below this */
} pirls_parted;
pirls_parted pirls_likelihood_parted(const pirls_family *family);

/* Any number of rows on the host. Value k of row i is at [k * stride + i], in every array of
 * several values a row, outputs included. A function reads only the members that it needs. */
typedef struct pirls_likelihood_rows {
    int64_t count, stride;
    const double *eta, *y, *wp, *columns;
} pirls_likelihood_rows;

/* A family's likelihood, ready to run on the host: jit/likelihood/code.h opens one. It is a plain
 * value that lives as long as the family, and any number of threads may use it. The functions
 * allocate nothing, and a row's bits do not depend on which other rows come with it. */
typedef struct pirls_likelihood_code {
    const pirls_family *family;
    const struct pirls_likelihood_module *module; /* NULL where the expressions are interpreted */
    bool vector;
    double terms_seconds, value_seconds; /* expected, for one row */
} pirls_likelihood_code;

/* Each row's term of the log-likelihood, with all its constants and its weight. That is NaN or
 * minus infinity outside the domain, as where thresholds cross. A row of weight 0 gets zeros. */
void pirls_likelihood_terms(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                            double *values, double *slopes, double *curvatures);
/* The same values alone. With y = c and a weight of 1 they are the log probabilities of class c. */
void pirls_likelihood_value(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                            double *values);

/* From `y` and `columns`: the number whose moments give the start, such as y or a log time. It is
 * NaN exactly for a row that the family does not accept, so this is also the check of the rows. */
void pirls_likelihood_location(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                               double *locations);
/* The PIRLS_ERROR_DATA for such a row: number `i` of `rows`, and number `row` in the message. */
pirls_status pirls_likelihood_refuse(const pirls_likelihood_code *code,
                                     const pirls_likelihood_rows *rows, int64_t i, int64_t row,
                                     pirls_error *error);

/* For the plain shape: candidates for the same `width` etas in every row, from the weighted mean
 * and variance of the locations. Returns their number, from 1 up; take the most likely. */
enum { PIRLS_MAX_STARTS = 9 };
int pirls_likelihood_starts(const pirls_likelihood_code *code, double mean, double variance,
                            double etas[PIRLS_MAX_STARTS][PIRLS_MAX_PREDICTORS]);
/* For the ordinal shape: the threshold below which this share of the rows lies when mu is 0. */
double pirls_likelihood_threshold(const pirls_likelihood_code *code, double share);

/* For the plain shape, from `eta` and `columns`: the mean with its `width` derivatives, and the
 * variance at unit weight. Each is NaN unless the family has it. Any output may be NULL. */
void pirls_likelihood_mean(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                           double *means, double *slopes, double *variances);
/* Whether the mean reads a column, which a prediction then needs. The variance may read any. */
bool pirls_likelihood_mean_reads(const pirls_family *family, int column);
/* The parameter that predictor `k` stands for, at `count` of its etas, and its derivative unless
 * `slopes` is NULL. For the other shapes that is eta itself. */
void pirls_likelihood_parameter(const pirls_likelihood_code *code, int k, int64_t count,
                                const double *eta, double *values, double *slopes);

/* If `has_distribution`: the standard normal quantile of the probability that lies the share
 * `uniform[i]` of the way through the probability of what row i observed. */
void pirls_likelihood_quantile_residuals(const pirls_likelihood_code *code,
                                         const pirls_likelihood_rows *rows, const double *uniform,
                                         double *residuals);

#endif
