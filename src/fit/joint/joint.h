/* A fit with several predictors: what it adds to the solver of any other. */
#ifndef PIRLS_FIT_JOINT_H
#define PIRLS_FIT_JOINT_H

#include "fit/solver.h"
#include "pass/joint.h"
#include "results/results.h"
#include "systems/joint.h"

struct pirls_joint_solver {
    pirls_joint_system system;
    const pirls_joint *joint;
    double *start;  /* the coefficients of the constants alone */
    double *origin; /* those from which the fit set out for infinity, if the system has floors */
    int64_t constant[PIRLS_MAX_ETAS]; /* the column that carries each constant, or -1 */
    double null_deviance;
    int null_rank;
};

/* Refuses the options that do not combine with a joint design. */
pirls_status pirls_joint_check_options(const pirls_run *run, const pirls_options *options);

/* Fits the rows, for a solver that has its penalties and bounds. `linear` and `stage` are those of
 * a pirls_inner. */
pirls_status pirls_joint_solve(pirls_solver *solver, const pirls_options *options,
                               const double *linear, pirls_stage *stage, pirls_fit **fit);

/* Checks the rows and fits the null model, from which it sets the start and the baseline. */
pirls_status pirls_joint_begin(pirls_solver *solver, pirls_null_model null_model);

/* Iterates from an evaluated point, to a limit at infinity if need be. */
pirls_status pirls_joint_follow(pirls_solver *solver);

/* As pirls_solver_descend. Where the optimum is at infinity it converges with flat columns. */
pirls_status pirls_joint_descend(pirls_solver *solver, const double *given);

pirls_status pirls_joint_summarize(pirls_solver *solver, pirls_fit **fit);

#endif
