/* An equilibrated Cholesky factor that goes left to right and steps over weak columns. */
#ifndef PIRLS_CHOLESKY_H
#define PIRLS_CHOLESKY_H

#include <math.h>
#include <stdbool.h>
#include <stddef.h>

#include "pass/backend.h"

/* A squared pivot that is only rounding. */
#define PIRLS_LOST_PIVOT 1e-14

/* D H D = R'R on the columns that are kept, where D = diag(scale) makes the diagonal 1. */
typedef struct pirls_cholesky {
    int p;
    double *r; /* p by p: the upper triangle of H going in, and R coming out; the rest is scratch */
    double *scale;    /* 0 marks a column that was left out */
    double *work;     /* p */
    double *diagonal; /* optional: D makes this 1, not H's own; then there must be no `table` */
    int weak;         /* the columns left out, beyond those that the caller dropped */
    bool indefinite;
    double shift;                     /* the latest one */
    pirls_context *context;           /* whose threads share the work, or NULL; it changes no bit */
    const pirls_backend_table *table; /* which is offered the work, or NULL */
    bool offloaded;                   /* it made the latest factor */
    /* It alone has that factor, of which `r` has the diagonal. Should it lose it, or the host need
     * the rest, `remake` factors the matrix again without it. */
    bool kept;
    void (*remake)(void *owner);
    void *owner;
} pirls_cholesky;

/* Factors D H D + shift I without the `dropped` columns. A column is weak if its squared pivot is
 * at most `least`, or if its unscaled one is at most its entry of `floors`, which may be NULL. */
void pirls_cholesky_factor(pirls_cholesky *factor, const bool *dropped, double shift, double least,
                           const double *floors);
/* The same for a matrix that the table keeps, whose diagonal is that of `r`. False if a column is
 * weak, or the table cannot do it. */
bool pirls_cholesky_factor_kept(pirls_cholesky *factor, const pirls_kept *kept, const bool *dropped,
                                double shift, double least);
/* x = H^-1 x, with 0 for the columns left out. */
void pirls_cholesky_solve(const pirls_cholesky *factor, double *x);
/* The coefficients x that best explain a `mix` of the weak columns, each by the kept ones before
 * it. It reads the scratch of `r`, where a weak column's row holds its part along those. */
void pirls_cholesky_explain(const pirls_cholesky *factor, const double *mix, double *x);
/* An estimate, from above, of the least eigenvalue of R'R. */
double pirls_cholesky_least(const pirls_cholesky *factor);
/* root = D R^-1, so that H^-1 = root root'. It may be `factor->r`. The lower triangle is zeroed. */
void pirls_cholesky_root(const pirls_cholesky *factor, double *root);

/* The log determinant of H on the columns that are kept. */
static inline double pirls_cholesky_log_det(const pirls_cholesky *factor) {
    double sum = 0;
    for (size_t j = 0; j < (size_t)factor->p; j++)
        if (factor->scale[j] != 0) sum += 2 * log(factor->r[j * factor->p + j] / factor->scale[j]);
    return sum;
}

#endif
