/* The system for random effects. Its model has a roster's coefficients, and its run must have the
 * roster answer requests about them.
 *
 * With H for the curvature of the effects, the columns have M = X'WX + S - X'WZ H^-1 Z'WX. A step
 * moves them too only if the system is `joint`. */
#ifndef PIRLS_MIXED_SYSTEM_H
#define PIRLS_MIXED_SYSTEM_H

#include "systems/mixed/effects.h"
#include "systems/model.h"

/* The penalty on the columns is the sum over its rows of lambda (image + root beta)^2. */
typedef struct pirls_mixed_penalty {
    int rows;
    double *root; /* row-major */
    double *image, *lambda;
} pirls_mixed_penalty;

typedef struct pirls_mixed {
    pirls_model model;
    pirls_roster *roster;
    pirls_effects effects;
    pirls_mixed_penalty penalty;
    bool joint;
    bool linear;   /* the weights never change */
    bool measured; /* the roster has some */
    bool factored; /* for the latest weights, and the multipliers in hand */

    pirls_cholesky columns; /* of M */
    double *gram, *schur;   /* X'WX and M */
    double *root;           /* upper triangular, with M^-1 = root root' */
    double *turned_root;    /* the same, row-major */
    double *spread;         /* H^-1 Z'WX root: `width` for each effect */
    double *parts, *line;
} pirls_mixed;

/* The system starts as zeros but for `linear`, and is to be freed whatever this returns. The
 * penalty has room for so many rows. */
pirls_status pirls_mixed_init(pirls_mixed *system, pirls_run *run, pirls_roster *roster,
                              int penalty_rows);
void pirls_mixed_free(pirls_mixed *system);

/* Sets M and what follows from it, once the effects are factored after an evaluation with X'WX.
 * Returns whether it is positive definite. A joint step does this itself. */
bool pirls_mixed_reduce(pirls_mixed *system);
/* Solves with the curvature that a step has, for a value for each coefficient. */
void pirls_mixed_solve(const pirls_mixed *system, double *v);

/* out += factor X'WZ v, for a value for each effect; and v += Z'WX x. */
void pirls_mixed_gather(const pirls_mixed *system, double factor, const double *v, double *out);
void pirls_mixed_scatter(const pirls_mixed *system, const double *x, double *v);

/* Returns the penalty's rows from `first` to `end`, and adds `factor` times half their gradient to
 * `pull` unless that is NULL. */
double pirls_mixed_penalize(const pirls_mixed *system, int first, int end, const double *beta,
                            double factor, double *pull);

#endif
