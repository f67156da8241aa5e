/* Bounds on coefficients, by projected Newton steps. A coefficient that presses on its bound is
 * held: it counts as dropped until its gradient turns inwards. A transform leaves bounded
 * columns apart, so that their bounds are the same in its coordinates. Where those are ill
 * conditioned among themselves it takes in the ones that are off their bounds, and a step then ends
 * at the first such bound that it meets. */
#ifndef PIRLS_BOUNDS_H
#define PIRLS_BOUNDS_H

#include "systems/model.h"

struct pirls_bounds {
    double *lower, *upper;
    bool *limited, *held; /* the first have a finite bound */
    bool *pinned;         /* held on a bound whatever the sign of a gradient lost in rounding */
    bool *apart;          /* in the model's transform, if it has one */
    double *move, *pull;  /* room for the step and the gradient after it */
    bool cut_short;       /* the latest step ended at the bound of a column that was not apart */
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

/* Settles the rank. Dropping a bounded column would change the optimum, so none is aliased. */
pirls_status pirls_bounds_settle(pirls_model *model);
/* Decides from the latest gradient which coefficients are held, before the factor is made. */
void pirls_bounds_hold(pirls_model *model);
/* Chooses the columns that the next whitening leaves apart: all the bounded ones the first time,
 * and then only those on a bound. Returns whether that is a change. */
bool pirls_bounds_set_apart(pirls_model *model);
/* Unpins those whose pull inwards is more than an error of `decrement` in the others explains, and
 * returns whether there were any. False if the model has no bounds. */
bool pirls_bounds_unpin(pirls_model *model, double decrement);
/* As pirls_model_solve, with a step that stays within the bounds. It may remake the factor. A step
 * that is cut short also ends the transform, and so the use of the latest evaluation. */
double pirls_bounds_solve(pirls_model *model);

#endif
