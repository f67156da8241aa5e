#include "fit/solver.h"

#include "fit/firth.h"
#include "pirls/start.h"
#include "rows/inspect.h"

static pirls_status fail_to_start(pirls_solver *solver) {
    PIRLS_TRY(pirls_inspect_design(solver->run));
    PIRLS_TRY(pirls_model_measure(solver->model));
    return PIRLS_FAIL(solver->run->error, PIRLS_ERROR_START,
                      "no coefficients were found that give every row a valid mean and a finite "
                      "deviance. Fix: add an intercept, choose a link without a restricted "
                      "domain, or give starting values.");
}

pirls_status pirls_solver_descend(pirls_solver *solver, const double *given) {
    if (solver->descend) return solver->descend(solver, given);
    pirls_model *model = solver->model;
    if (model->bounds || !given) model->system->reset(model);
    model->stage.barrier = 0;
    solver->boundary.followed = false;
    solver->boundary.rows.count = 0;
    PIRLS_TRY(pirls_start_find(model, given, &solver->baseline, solver->newton.tolerance));
    if (!model->finite) return fail_to_start(solver);
    if (solver->firth) return pirls_firth_descend(model, &solver->newton, &solver->firth_objective);
    solver->newton.drift = PIRLS_DRIFT_FOLLOW;
    if (solver->is_finite) return pirls_boundary_descend(model, &solver->newton, &solver->boundary);
    return pirls_separation_descend(model, &solver->newton, &solver->boundary, &solver->separation);
}
