/* Running a family's host code over any number of rows. */
#ifndef PIRLS_HOST_H
#define PIRLS_HOST_H

#include "base/stage.h"
#include "families/family.h"

/* Sums of pirls_stage_term. */
typedef struct pirls_totals {
    double deviance, pearson, prior_weight;
    unsigned flags;
} pirls_totals;

/* A family compiled for the host, in one curvature. Each function takes `count` rows of doubles,
 * with no array NULL unless it says so, and any number of threads may call it. */
typedef struct pirls_host_code pirls_host_code;

/* The code of a built-in pair, which lives as long as the process. `vector` picks the tuned form
 * over plain scalar code on libm. */
const pirls_host_code *pirls_host_builtin(const pirls_family *family, pirls_curvature curvature,
                                          bool vector);

/* Expected seconds for pirls_host_terms on one row. */
double pirls_host_row_cost(const pirls_family *family);

/* Members of `out` may be NULL, here and below. */
static inline void pirls_rows_put(const pirls_rows *out, int64_t i, const pirls_row *row) {
    if (out->mu) out->mu[i] = row->mu;
    if (out->grad_eta) out->grad_eta[i] = row->grad_eta;
    if (out->w_fisher) out->w_fisher[i] = row->w_fisher;
    if (out->w_hessian) out->w_hessian[i] = row->w_hessian;
    if (out->w_solver) out->w_solver[i] = row->w_solver;
    if (out->z_f) out->z_f[i] = row->z_f;
    if (out->z_h) out->z_h[i] = row->z_h;
    if (out->dev) out->dev[i] = row->dev;
    if (out->flags) out->flags[i] = row->flags;
}

void pirls_host_rows(const pirls_host_code *code, const double *params, int64_t count,
                     const double *eta, const double *y, const double *wp, const pirls_rows *out);
/* The same, except that rows of weight zero may get nothing but their `mu`. It is faster if only
 * that, `grad_eta`, `w_fisher` and `dev` are wanted. */
void pirls_host_counted_rows(const pirls_host_code *code, const double *params, int64_t count,
                             const double *eta, const double *y, const double *wp,
                             const pirls_rows *out);
/* For a built-in pair: `mu`, and its derivative or NaN, as code.h says. `slope` may be NULL. */
void pirls_host_means(const pirls_host_code *code, const double *params, int64_t count,
                      const double *eta, double *mu, double *slope);
/* Each row's starting eta, inside the domain for any valid y. */
void pirls_host_start(const pirls_host_code *code, const double *params, int64_t count,
                      const double *y, const double *wp, double *eta);
/* pirls_stage_term for each row: writes `gradient` and `weight`, and adds the rest to `totals`. */
void pirls_host_terms(const pirls_host_code *code, const double *params, const pirls_stage *stage,
                      int64_t count, const double *eta, const double *y, const double *wp,
                      double *gradient, double *weight, pirls_totals *totals);
/* Adds the rows of positive weight to `sums`: the log-likelihood, or for PIRLS_LIKELIHOOD_THETA
 * the second and third entries, which are its derivatives. */
void pirls_host_likelihood(const pirls_host_code *code, const double *params, int part,
                           double dispersion, int64_t count, const double *eta, const double *y,
                           const double *wp, double sums[3]);

#endif
