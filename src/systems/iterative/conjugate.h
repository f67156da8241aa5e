/* Preconditioned conjugate gradients on the rest of a panel, for four right-hand sides at once.
 *
 * The preconditioner is the diagonal until that proves slow, as it is where few rows connect the
 * levels. From then on it is a sum of approximate inverses, one for each pair of factors, whose
 * curvature is the Laplacian of a bipartite graph but for signs. Slopes add a small block for each
 * level. */
#ifndef PIRLS_CONJUGATE_H
#define PIRLS_CONJUGATE_H

#include <float.h>

#include "linalg/laplacian.h"
#include "pass/panel.h"
#include "rows/run.h"
#include "systems/iterative/slopes.h"

/* Two of the other factors, or one of them with the groups if both are the same. */
typedef struct pirls_pair_factor {
    int one, other;
    pirls_laplacian *graph;
} pirls_pair_factor;

typedef struct pirls_conjugate {
    pirls_run *run;
    pirls_panel *panel;
    int64_t limit; /* on the iterations of a solve */
    bool slow;     /* the diagonal has been */
    bool current;  /* the pairs' factors serve for the panel's weights */
    pirls_pair_factor *pairs;
    int pair_count;
    pirls_slopes slopes;
    double gain; /* of the preconditioner on noise, over the diagonal's */
    pirls_quad *direction, *image, *work;
} pirls_conjugate;

/* It starts as zeros, and is to be freed whatever this returns. */
pirls_status pirls_conjugate_init(pirls_conjugate *solver, pirls_run *run, pirls_panel *panel,
                                  int64_t limit);
void pirls_conjugate_free(pirls_conjugate *solver);

/* The part of the square of some terms that rounding leaves in their sum. */
#define PIRLS_ROUNDING (16 * DBL_EPSILON * DBL_EPSILON)

/* Sizes are squares in the preconditioner's norm. A lane is solved once its residual is under
 * `part` of what it was, or `enough`, or what rounding leaves, which is `noise` for the diagonal.
 */
typedef struct pirls_accuracy {
    double part;
    double enough[PIRLS_QUAD], noise[PIRLS_QUAD];
    /* Outputs. */
    bool reached;
    double left; /* the most that the first lane's may be */
} pirls_accuracy;

/* Solves S x = r, and leaves the residual in r. */
pirls_status pirls_conjugate_solve(pirls_conjugate *solver, pirls_quad *r, pirls_quad *x,
                                   pirls_accuracy *accuracy);

#endif
