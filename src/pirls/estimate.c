#include "pirls/estimate.h"

#include "base/algebra.h"
#include "pirls/bounds.h"
#include "pirls/inspect.h"
#include "pirls/null.h"
#include "pirls/select.h"
#include "pirls/theta.h"

static pirls_status descend_from(pirls_solver *solver, const double *given) {
    return (solver->smooths.count > 0 ? pirls_select_descend : pirls_solver_descend)(solver, given);
}

static pirls_status estimate_theta(pirls_solver *solver) {
    pirls_model *model = &solver->model;
    pirls_run *run = &solver->run;
    double *theta = &run->params[run->traits->theta_index];
    pirls_theta_search search =
        pirls_theta_begin(run->survey.weighted_y / run->survey.weight,
                          run->traits->theta_may_diverge, solver->newton.tolerance);
    while (solver->newton.ending == PIRLS_END_CONVERGED && !search.done) {
        pirls_likelihood slopes;
        model->point.beta = model->beta;
        PIRLS_TRY(pirls_run_likelihood(run, &model->point, PIRLS_LIKELIHOOD_THETA, 1, &slopes));
        if (!pirls_theta_advance(&search, slopes.theta_score, slopes.theta_curvature, theta)) {
            solver->newton.ending = PIRLS_END_STALLED;
            break;
        }
        solver->theta_se = *theta / sqrt(-slopes.theta_curvature);
        pirls_copy(model->p, model->beta, model->spare);
        PIRLS_TRY(descend_from(solver, model->spare));
    }
    if (!isfinite(solver->theta_se)) solver->theta_se = NAN;
    return PIRLS_OK;
}

pirls_status pirls_estimate_all(pirls_solver *solver, const double *given) {
    pirls_model *model = &solver->model;
    pirls_run *run = &solver->run;
    pirls_baseline *baseline = &solver->baseline;
    solver->theta_se = solver->criterion = NAN;
    solver->boundary.baseline = baseline;
    if (solver->estimates_theta) run->params[run->traits->theta_index] = PIRLS_FIRST_THETA;
    PIRLS_TRY(pirls_inspect_guess_constant(run, &baseline->column, &baseline->value));
    PIRLS_TRY(pirls_null_fit(run, baseline));
    model->stage.reach = pirls_guess_reach(model, baseline);
    model->bounds = solver->bounds;
    if (model->bounds) PIRLS_TRY(pirls_bounds_settle(model));
    if (solver->smooths.count > 0) PIRLS_TRY(pirls_select_begin(solver));

    PIRLS_TRY(descend_from(solver, given));
    if (given && solver->newton.ending == PIRLS_END_STALLED) PIRLS_TRY(descend_from(solver, NULL));
    return solver->estimates_theta ? estimate_theta(solver) : PIRLS_OK;
}
