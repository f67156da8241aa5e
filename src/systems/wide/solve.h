/* Preconditioned conjugate gradients on X'WX + diag(ridge), for the W that a backend holds. */
#ifndef PIRLS_SYSTEMS_WIDE_SOLVE_H
#define PIRLS_SYSTEMS_WIDE_SOLVE_H

#include "systems/wide/precondition.h"

typedef struct pirls_wide_solver {
    pirls_preconditioner m;
    int64_t limit;                        /* on the iterations of a solve */
    double *residual, *direction, *image; /* scratch */
} pirls_wide_solver;

/* A solve ends once the residual's size is under `part` of what it was, or once it is `settled`:
 * its bound is under `enough`, and its size under `most` of what it was. */
typedef struct pirls_wide_goal {
    double part, enough, most;
    /* Optional. It sets those, given the first size. */
    void (*aim)(struct pirls_wide_goal *goal, double size, void *state);
    void *state;
    /* Outputs. */
    bool reached, settled;
    double first; /* the first size */
    double gain;  /* r'x */
} pirls_wide_goal;

/* Solves for x on the columns that the preconditioner does not hold. The others get 0. `x` may not
 * be `r`. */
pirls_status pirls_wide_solve(pirls_wide_solver *solver, const double *r, double *x,
                              pirls_wide_goal *goal);

/* out = X'WX v, as a pass of the run. */
pirls_status pirls_wide_multiply(pirls_run *run, const double *v, double *out);

#endif
