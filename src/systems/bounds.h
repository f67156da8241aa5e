/* Bounds on coefficients, and which of them are held there. */
#ifndef PIRLS_BOUNDS_H
#define PIRLS_BOUNDS_H

#include "systems/model.h"

struct pirls_bounds {
    double *lower, *upper;
    bool *limited, *held; /* the first have a finite bound */
    bool *pinned;         /* held on a bound whatever the sign of a gradient lost in rounding */
    bool *apart;          /* in the system's transform, if it has one */
    double *move, *pull;  /* room for the step and the gradient after it */
    /* An aliased column that a bound may yet need is kept, as a surplus. Its brace is a little
     * curvature that is not in the objective: a step then slides to a bound, not to infinity. */
    bool *surplus, any_surplus;
    double *brace;
};

/* Checks the caller's arrays, either of which may be absent. */
pirls_status pirls_bounds_check(pirls_array lower, pirls_array upper, int64_t p,
                                pirls_error *error);

/* Checks them too. `*bounds` is for pirls_free, and NULL if no bound is finite. */
pirls_status pirls_bounds_create(pirls_array lower, pirls_array upper, int p, pirls_bounds **bounds,
                                 pirls_error *error);

/* Whether coefficient j may be held at some point. False if `bounds` is NULL. */
bool pirls_bounds_limit(const pirls_bounds *bounds, int j);
/* Whether its bounds are equal. Likewise. */
bool pirls_bounds_fix(const pirls_bounds *bounds, int j);
/* The bound that coefficient j meets in this direction, or an infinity. `bounds` may be NULL. */
double pirls_bounds_ahead(const pirls_bounds *bounds, int j, double direction);
/* Does nothing if `bounds` is NULL. */
void pirls_bounds_clip(const pirls_bounds *bounds, int p, double *beta);

/* Settles the rank. Dropping a bounded column would change the optimum, so none is dropped. */
pirls_status pirls_bounds_settle(pirls_model *model);
/* Whether coefficient j is on a bound, and its gradient points inwards by `margin` at most. */
bool pirls_bounds_press(const pirls_model *model, int j, double margin);
/* Unpins those whose pull inwards is more than an error of `decrement` in the others explains, and
 * returns whether there were any. False if the model has no bounds. */
bool pirls_bounds_unpin(pirls_model *model, double decrement);
/* The `move` of a system whose steps only the model's bounds, if any, confine. */
void pirls_bounds_move(const pirls_model *model, double length, double *out);

#endif
