/* The dense system's steps within bounds. A coefficient that presses on its bound is held: it
 * counts as dropped until its gradient turns inwards. A transform leaves bounded columns apart, so
 * that their bounds are the same in its coordinates. Where those are ill conditioned among
 * themselves it takes in the ones that are off their bounds, and a step then ends at the first such
 * bound that it meets. */
#ifndef PIRLS_SYSTEMS_DENSE_PROJECTED_H
#define PIRLS_SYSTEMS_DENSE_PROJECTED_H

#include "systems/bounds.h"
#include "systems/dense/matrix.h"

/* Decides from the latest gradient which coefficients are held, before the factor is made. */
void pirls_projected_hold(pirls_model *model);
/* Chooses the columns that the next whitening leaves apart: all the bounded ones the first time,
 * and then only those on a bound. Returns whether that is a change. */
bool pirls_projected_set_apart(pirls_model *model);
/* As pirls_dense_solve, with a step that stays within the bounds. It may remake the factor. A step
 * that is `cut` short also ends the transform, and so the use of the latest evaluation. */
double pirls_projected_solve(pirls_model *model, bool *cut);

#endif
