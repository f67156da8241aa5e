/* Bounds on coefficients, by projected Newton steps. A coefficient that presses on its bound is
 * held: it counts as dropped until its gradient turns inwards. A transform leaves the bounded
 * columns apart, so that their bounds are the same in its coordinates. */
#ifndef PIRLS_BOUNDS_H
#define PIRLS_BOUNDS_H

#include "pirls/model.h"

struct pirls_bounds {
    double *lower, *upper;
    bool *limited, *held; /* the first have a finite bound */
    double *move, *pull;  /* room for the step and the gradient after it */
};

/* Checks the caller's arrays. `*bounds` is for pirls_free, and NULL if no bound is finite. */
pirls_status pirls_bounds_create(pirls_array lower, pirls_array upper, int p, pirls_bounds **bounds,
                                 pirls_error *error);

/* Whether coefficient j may be held at some point. False if `bounds` is NULL. */
bool pirls_bounds_limit(const pirls_bounds *bounds, int j);
/* Does nothing if `bounds` is NULL. */
void pirls_bounds_clip(const pirls_bounds *bounds, int p, double *beta);

/* Settles the rank. Dropping a bounded column would change the optimum, so none is aliased. */
pirls_status pirls_bounds_settle(pirls_model *model);
/* Decides from the latest gradient which coefficients are held, before the factor is made. */
void pirls_bounds_hold(pirls_model *model);
/* As pirls_model_solve, with a step that stays within the bounds. It may remake the factor. */
double pirls_bounds_solve(pirls_model *model);

#endif
