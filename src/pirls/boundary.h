/* Newton's method for links whose domain has an edge, such as a log-binomial's mu = 1. Where steps
 * keep hitting the edge, or end beside it, the fit follows a vanishing barrier instead. */
#ifndef PIRLS_BOUNDARY_H
#define PIRLS_BOUNDARY_H

#include "pirls/guess.h"
#include "pirls/newton.h"

typedef struct pirls_boundary {
    const pirls_baseline *baseline;
    double watch;        /* Newton's at the end of the barrier; if 0, nothing diverges along it */
    int level;           /* of the barrier, while the stage has one */
    bool followed;       /* the barrier has been followed to its end */
    pirls_row_list rows; /* on the edge; not found for an intercept-only model */
} pirls_boundary;

/* As pirls_newton_run, but never ends blocked. Call it again to go on after divergence. If there
 * are rows on the edge, the stage keeps its last, tiny barrier. */
pirls_status pirls_boundary_descend(pirls_model *model, pirls_newton *newton,
                                    pirls_boundary *boundary);

/* Its first try, by plain steps, since most optima are well inside. It is not `done` if they were
 * blocked, stalled or ended beside the edge. */
pirls_status pirls_boundary_stay_inside(pirls_model *model, pirls_newton *newton, bool *done);

/* Evaluates after convergence, without the last step if that crossed the edge. */
pirls_status pirls_boundary_reevaluate(pirls_model *model, bool gram);

#endif
