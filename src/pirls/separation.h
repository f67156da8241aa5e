/* Optima at infinity. A fit is separated if some direction d leaves the penalty and the eta of most
 * rows unchanged, and sends the other rows to a limit where their deviance is no higher. That is
 * checked on the rows themselves, never inferred from large coefficients. The separated rows are
 * then given weight zero, and the fit goes on with the rest. If d meets a bound, the optimum is
 * finite after all: the coefficients go there, and the one that met it is pinned. */
#ifndef PIRLS_SEPARATION_H
#define PIRLS_SEPARATION_H

#include "pirls/boundary.h"

/* All zero is no separation. */
typedef struct pirls_separation {
    int64_t count;     /* of separated rows */
    double deviance;   /* theirs in the limit */
    double *direction; /* d */
    double *alias;     /* pirls_model_guess_alias on all the rows, or zeros */
    /* Set by pirls_separation_finish. */
    double gain;   /* their deviance at the model's coefficients, less that; 0 if not needed */
    double cut;    /* a row goes to infinity if |x d| is above this */
    double *sway;  /* a generic move of d, too small to change the side of any separated row */
    bool *runaway; /* the coefficients that the other rows do not determine */
    pirls_row_list rows;

    pirls_census census;
    double limit;      /* `deviance` with any term in y alone */
    pirls_buffer cuts; /* as in pirls_mask */
    int64_t cut_count;
    bool *aliased, *was_dropped;
    bool has_lengths;                     /* from before any row was far out */
    double *lengths;                      /* of the columns over all the rows */
    double *proposal, *step, *beta, *own; /* p each */
} pirls_separation;

/* As pirls_boundary_descend, but never ends diverging or drifting. */
pirls_status pirls_separation_descend(pirls_model *model, pirls_newton *newton,
                                      pirls_boundary *boundary, pirls_separation *separation);

/* The model must be factored. Gives the rows their weights back and the columns their lengths, and
 * leaves only aliased columns dropped. */
pirls_status pirls_separation_finish(pirls_model *model, pirls_separation *separation);

void pirls_separation_free(pirls_separation *separation);

#endif
