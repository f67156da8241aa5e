#include "pirls/solver.h"

#include "pirls/algebra.h"
#include "pirls/inspect.h"
#include "pirls/null.h"
#include "pirls/theta.h"

static pirls_status fail_to_start(pirls_solver *solver) {
    PIRLS_TRY(pirls_inspect_design(&solver->run));
    PIRLS_TRY(pirls_model_measure(&solver->model));
    return PIRLS_FAIL(solver->run.error, PIRLS_ERROR_START,
                      "no coefficients were found that give every row a valid mean and a finite "
                      "deviance. Fix: add an intercept, choose a link without a restricted "
                      "domain, or give starting values.");
}

static pirls_status descend(pirls_solver *solver) {
    return pirls_separation_descend(&solver->model, &solver->newton, &solver->boundary,
                                    &solver->separation);
}

static pirls_status descend_from(pirls_solver *solver, const double *given) {
    pirls_model *model = &solver->model;
    model->transform = NULL;
    model->stage.barrier = 0;
    solver->boundary.followed = false;
    solver->boundary.rows.count = 0;
    PIRLS_TRY(pirls_start_find(model, given, &solver->baseline, solver->newton.tolerance));
    if (!model->finite) return fail_to_start(solver);
    if (!solver->boundary.origin_known) pirls_copy(model->p, model->beta, solver->boundary.origin);
    solver->boundary.origin_known = true;
    return descend(solver);
}

static pirls_status estimate_theta(pirls_solver *solver) {
    pirls_model *model = &solver->model;
    pirls_run *run = &solver->run;
    double *theta = &run->params[run->traits->theta_index], *warm = model->spare[2];
    pirls_theta_search search;
    pirls_theta_begin(&search, run, solver->newton.tolerance);
    while (solver->newton.ending == PIRLS_END_CONVERGED && !search.done) {
        pirls_likelihood slopes;
        model->point.beta = model->beta;
        PIRLS_TRY(pirls_run_likelihood(run, &model->point, PIRLS_LIKELIHOOD_THETA, 1, &slopes));
        if (!pirls_theta_advance(&search, &slopes, theta)) {
            solver->newton.ending = PIRLS_END_STALLED;
            break;
        }
        solver->theta_se = *theta / sqrt(-slopes.theta_curvature);
        pirls_copy(model->p, solver->boundary.followed ? solver->boundary.origin : model->beta,
                   warm);
        PIRLS_TRY(descend_from(solver, warm));
    }
    if (!isfinite(solver->theta_se)) solver->theta_se = NAN;
    return PIRLS_OK;
}

pirls_status pirls_solver_run(pirls_solver *solver, const double *given) {
    pirls_model *model = &solver->model;
    pirls_run *run = &solver->run;
    pirls_baseline *baseline = &solver->baseline;
    solver->theta_se = NAN;
    solver->boundary.origin = model->spare[0];
    solver->boundary.earlier = model->spare[1];
    if (solver->estimates_theta) run->params[run->traits->theta_index] = PIRLS_FIRST_THETA;
    PIRLS_TRY(pirls_inspect_constant(run, &baseline->column, &baseline->value));
    PIRLS_TRY(pirls_null_fit(run, baseline));
    model->stage.reach = pirls_start_reach(model, baseline);

    PIRLS_TRY(descend_from(solver, given));
    if (given && solver->newton.ending == PIRLS_END_STALLED) {
        solver->boundary.origin_known = false;
        PIRLS_TRY(descend_from(solver, NULL));
    }
    return solver->estimates_theta ? estimate_theta(solver) : PIRLS_OK;
}
