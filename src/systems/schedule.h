/* What the next pass computes. A Gram matrix can cost many gradients, and an old factor still gives
 * steps that converge linearly, so the cheapest way to the tolerance mixes the two. Where the
 * backend offers rough Gram matrices, those may stand for all but the last. */
#ifndef PIRLS_SCHEDULE_H
#define PIRLS_SCHEDULE_H

#include "systems/model.h"

/* The part of the tolerance that a last step on inexact curvature may leave as error. */
#define PIRLS_INEXACT_PART 1e-3

/* Learns the model's `bend` from the decrements after and before a whole step of Newton's. */
void pirls_schedule_observe(pirls_model *model, double decrement, double previous);

/* Turns the bend of a first subsample's own fit into that of the steps to larger ones. */
void pirls_schedule_leave_sample(pirls_model *model);

/* Plans the pass at the end of the step in hand, and sets the stage's weights and
 * `wants_rough` for it. */
pirls_next_pass pirls_schedule_next(pirls_model *model, const pirls_outlook *outlook);

/* The cost's `rounding` if the model may have a rough Gram matrix, and otherwise 0. */
double pirls_schedule_rounding(const pirls_model *model);

/* Whether a gradient and a subsample's Gram matrix cost less than one of all the rows. */
bool pirls_schedule_gram_is_dear(const pirls_model *model);

/* The first pass over all the rows, when the factor is that of a subsample. Sets `wants_rough`. */
pirls_next_pass pirls_schedule_first(pirls_model *model, double tolerance);

/* Whether a pass at `stride` is still dear beside its factor. */
bool pirls_schedule_worth_thinning(const pirls_model *model, int64_t stride);

typedef struct pirls_sample_plan {
    int64_t stride; /* 1 for all the rows */
    pirls_next_pass
        plan; /* a whole fit with Gram matrices, or one step, after which all the rows come */
} pirls_sample_plan;

/* What comes after the fit of the subsample at `stride`. */
pirls_sample_plan pirls_schedule_sample(const pirls_model *model, int64_t stride, double tolerance);

/* The length of a step after which a subsample is fitted as well as it is worth. */
double pirls_schedule_sample_tolerance(const pirls_model *model, int64_t stride);

/* What a step on the factor of this share of the rows leaves of the error on all of them. The
 * coefficients have `moved` so many standard errors since it was made. */
double pirls_schedule_sample_contraction(const pirls_model *model, double share, double moved);

#endif
