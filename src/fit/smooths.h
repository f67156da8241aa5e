/* Several penalties S_k = E_k'E_k with multipliers, and their sum S. Where a factor is
 * eliminated, their p columns are the others. */
#ifndef PIRLS_SMOOTHS_H
#define PIRLS_SMOOTHS_H

#include "linalg/cholesky.h"
#include "systems/penalty.h"

/* All zero is no smooths. A fixed penalty comes last, as one more whose log multiplier stays 0. */
typedef struct pirls_smooths {
    int p, count;
    int starts[PIRLS_MAX_SMOOTHS +
               2]; /* E_k is these rows of `roots`; k = count is the fixed one */
    int rows;
    double *roots; /* rows by p */
    double *rho;   /* count + 1 log multipliers */
    double *first_rho;
    double *matrix;

    /* S has the same range whatever the multipliers, so its pseudo-determinant is a constant times
     * the determinant of `rank` of its rows and columns. */
    int rank, level_rank; /* the second is that of a fixed penalty on eliminated levels */
    double *pivot_roots;  /* those columns of `roots` */
    double log_constant;
    pirls_cholesky pivot_factor;
    bool *none_dropped;
    double *work; /* rows by p */
} pirls_smooths;

/* Checks the caller's smooths, and makes `penalty`, which holds any fixed one, stand for S. */
pirls_status pirls_smooths_init(pirls_smooths *smooths, const pirls_smooth *given, int64_t count,
                                pirls_penalty *penalty, pirls_error *error);
void pirls_smooths_free(pirls_smooths *smooths);

/* For the rows A of smooth k in a matrix of `columns` columns laid out as `roots`: adds factor A'A
 * to an upper triangle, and returns the trace of A'A. */
void pirls_smooths_add_square(const pirls_smooths *smooths, int k, double factor,
                              const double *roots, int columns, double *sum);
double pirls_smooths_sum_of_squares(const pirls_smooths *smooths, int k, const double *roots,
                                    int columns);

/* Adds `factor` lambda_j lambda_k |A_j A_k'|^2 to entry (j, k) of a whole matrix, for the same.
 * `work` has room for rows (rows + columns) values. */
void pirls_smooths_add_overlaps(const pirls_smooths *smooths, const double *rho, double factor,
                                const double *roots, int columns, double *work, double *sums);

/* Sets `penalty` to S at the smooths' `rho`. */
void pirls_smooths_apply(const pirls_smooths *smooths, pirls_penalty *penalty);
/* log pdet S at `rho`. Writes its derivatives by them to `gradient` unless that is NULL, and
 * then leaves in `work` the `rank` columns whose overlaps give the second derivatives. */
double pirls_smooths_log_pdet(pirls_smooths *smooths, const double *rho, double *gradient);

#endif
