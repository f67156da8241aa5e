/* What the next pass computes. A Gram matrix can cost many gradients, and an old factor still gives
 * steps that converge linearly, so the cheapest way to the tolerance mixes the two. */
#ifndef PIRLS_SCHEDULE_H
#define PIRLS_SCHEDULE_H

#include "pirls/model.h"

typedef enum pirls_plan {
    PIRLS_PLAN_GRAM,     /* and a new factor from it */
    PIRLS_PLAN_GRADIENT, /* alone, for a step on the old factor */
    PIRLS_PLAN_LAST /* a step on the old factor, and the Fisher Gram matrix for the covariance */
} pirls_plan;

typedef struct pirls_outlook {
    double decrement, previous, target;
    pirls_plan plan; /* of the pass that gave `decrement` */
    bool exact;      /* the factor is of the Hessian at that pass */
    bool wants_fisher;
} pirls_outlook;

/* Plans the pass at the end of the step in hand, and sets the stage's weights for it. */
pirls_plan pirls_schedule_next(pirls_model *model, const pirls_outlook *outlook);

/* The first pass over all the rows, when the factor is that of a subsample. */
pirls_plan pirls_schedule_first(const pirls_model *model, double tolerance);

#endif
