/* The dense system for a likelihood with several predictors, whose curvature H may be indefinite
 * and has no expected form to fall back on.
 *
 * Rank and whitening come from B, the matrix under PIRLS_WEIGHT_SOLVER, which has a block for each
 * predictor and nothing between them. Where H is not positive definite it gains a growing multiple
 * of B. Unlike a diagonal ridge, that does not depend on how the columns are scaled or centred. */
#ifndef PIRLS_SYSTEMS_JOINT_H
#define PIRLS_SYSTEMS_JOINT_H

#include "systems/dense/dense.h"

typedef struct pirls_joint_system {
    pirls_dense dense;
    const pirls_system *plain; /* the dense system's table */
    pirls_system table;
    double *other;   /* B, while the dense system holds H */
    double ridge;    /* the multiple of B in the latest factor; infinite if it is of B alone */
    double previous; /* the latest one that was needed */
    bool indefinite;
    bool crawls; /* an old factor has failed, and new ones have gained little since */

    /* On the way to an optimum at infinity, a column whose pivot falls under its floor is flat. It
     * is dropped, with its coefficient where it has got to. */
    bool has_floors;
    bool coarsened; /* they have had to be raised above some rounding */
    double *floors;
    bool *flat;
    double *peaks; /* the greatest that each pivot has been */
} pirls_joint_system;

#define PIRLS_JOINT_SIZE(p) (PIRLS_DENSE_SIZE(p) + ((int64_t)(p) + 3) * (p))

/* As pirls_dense_init. pirls_dense_free frees it. */
void pirls_joint_system_init(pirls_joint_system *system, pirls_run *run, int p,
                             const pirls_penalty *penalty, double *memory);

/* A likelihood that a user wrote may lose its digits far out, as a difference of lgammas does. */
bool pirls_joint_is_typed(const pirls_run *run);

/* The curvature along column j that the columns before it leave, in the present factor. */
double pirls_joint_pivot(const pirls_joint_system *system, int j);
/* Sets the floors to this part of the pivots of the present factor. */
void pirls_joint_set_floors(pirls_joint_system *system, double part);
/* Raises above its pivot the floor of the column along which the latest step went furthest. */
void pirls_joint_hold_steepest(pirls_joint_system *system);
/* Does so for each column whose pivot is under `times` its floor and next to nothing beside its
 * peak. Returns whether there is one. */
bool pirls_joint_hold_faded(pirls_joint_system *system, double times);
/* Does so for column j, with or without floors, if its pivot is next to nothing beside its peak. */
bool pirls_joint_hold_if_lost(pirls_joint_system *system, int j);
/* Gives back the flat columns if the latest gradient, at the curvature of their floors, would gain
 * more than `gain`. Returns whether it did. */
bool pirls_joint_release(pirls_joint_system *system, double gain);
/* Takes the floors away, and gives the flat columns back. */
void pirls_joint_clear_floors(pirls_joint_system *system);

#endif
