/* One fit from its start to its optimum: the layers over Newton's method, put together. */
#ifndef PIRLS_SOLVER_H
#define PIRLS_SOLVER_H

#include "fit/smooths.h"
#include "pirls/guess.h"
#include "pirls/separation.h"

typedef struct pirls_joint_solver pirls_joint_solver;

typedef struct pirls_solver {
    pirls_run *run;
    pirls_penalty penalty;
    pirls_smooths smooths;
    pirls_select select;
    bool counts_selection;
    bool keeps_penalty; /* the fit does, for tests of smooths */
    bool firth;
    bool is_finite; /* the optimum is known to be, so separation is not looked for */
    pirls_bounds *bounds;
    pirls_model *model;
    pirls_newton newton;
    pirls_baseline baseline;
    pirls_boundary boundary;
    pirls_separation separation;
    pirls_fingerprint fingerprint;
    double firth_objective;
    bool estimates_theta;
    double theta_se;
    double criterion; /* without the constants of the likelihood */
    /* From REML: its dispersion if the family's likelihood has one to offer, or 0; whether the
     * criterion has that likelihood's constants after all; and what it adds to an AIC's df. */
    double dispersion;
    bool criterion_is_whole;
    double selection_df;
    /* With absorbed effects: their rank, and what completes a step of the regressors with theirs.
     */
    double absorbed_rank;
    pirls_status (*follow)(pirls_model *model, double *step);
    pirls_joint_solver *joint; /* NULL unless there are several predictors */
    pirls_status (*descend)(struct pirls_solver *solver,
                            const double *given); /* then its way down */
} pirls_solver;

/* Finds a start, from `given` unless that is NULL, and goes on to the optimum over the
 * coefficients, at the present theta and multipliers. `newton.ending` says how that ended. */
pirls_status pirls_solver_descend(pirls_solver *solver, const double *given);

#endif
