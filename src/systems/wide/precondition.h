/* An approximate inverse of X'WX + diag(ridge) on some of the columns.
 *
 * It is the inverse diagonal, but for two sets of columns. A few dense ones, which may be nearly
 * collinear, have their own Gram matrix. The levels of the two widest factors are a graph, whose
 * approximate factor takes over once the diagonal proves slow, as where few rows connect them.
 * With three large factors or more, their complement does so instead if it is small. */
#ifndef PIRLS_SYSTEMS_WIDE_PRECONDITION_H
#define PIRLS_SYSTEMS_WIDE_PRECONDITION_H

#include "linalg/cholesky.h"
#include "linalg/laplacian.h"
#include "pass/wide.h"
#include "systems/wide/complement.h"

enum { PIRLS_WIDE_DENSE = 128 };

typedef struct pirls_preconditioner {
    pirls_run *run;
    const double *ridge, *diagonal; /* the second is that of X'WX */
    double *scale;                  /* the inverse diagonal, or 0 for a column that is held */
    bool current;                   /* `weights` and `gram` are those of the backend's W */
    double *weights;

    int count, columns[PIRLS_WIDE_DENSE]; /* the dense ones, if there are two or more */
    double *gram;
    pirls_cholesky factor;

    const pirls_block *pair[2]; /* the factors, or NULL */
    bool slow;
    pirls_laplacian *graph;
    pirls_quad *nodes;
    pirls_complement complement; /* in place of the graph, unless its q is 0 */
} pirls_preconditioner;

static inline const pirls_wide_table *pirls_wide_table_of(const pirls_run *run) {
    return run->table->id == PIRLS_BACKEND_GPU ? &pirls_gpu_wide_table : &pirls_cpu_wide_table;
}

/* Its first four members are given. Free it whatever this returns. */
pirls_status pirls_preconditioner_init(pirls_preconditioner *m);
void pirls_preconditioner_free(pirls_preconditioner *m);

/* Builds it for the backend's W, on the columns that are not `held`. */
pirls_status pirls_preconditioner_build(pirls_preconditioner *m, const bool *held);
/* Adds the graph or the complement to it, and to those built later. */
pirls_status pirls_preconditioner_strengthen(pirls_preconditioner *m);

static inline bool pirls_preconditioner_is_diagonal(const pirls_preconditioner *m) {
    return m->count == 0 && !m->slow;
}

/* Given z = scale r, changes the columns that are not diagonal, and the measures with them. */
void pirls_preconditioner_complete(const pirls_preconditioner *m, const double *r, double *z,
                                   pirls_residual *left);

/* A column's term in the bound of a pirls_residual, where its term in the size is `size`. */
static inline double pirls_residual_bound(double r, double size, double ridge) {
    return ridge > 0 && size > 0 ? r * r / ridge : PIRLS_WIDE_DOUBT * size;
}

#endif
