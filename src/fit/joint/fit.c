#include "fit/joint/joint.h"

#include "base/algebra.h"
#include "fit/select.h"
#include "pirls/tolerance.h"
#include "systems/bounds.h"

/* What is added to the logarithm of a multiplier to leave a smooth its null space, and how far
 * that must be too small to be raised. */
static const double STIFF = 20, LOOSE = 3;

static pirls_status refuse(const pirls_run *run, const char *what, const char *fix) {
    return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                      "%s is not available with several predictors. Fix: %s.", what, fix);
}

pirls_status pirls_joint_check_options(const pirls_run *run, const pirls_options *options) {
    if (options->firth) return refuse(run, "Firth's penalty", "use a quadratic penalty");
    if (options->curvature == PIRLS_FISHER)
        return refuse(run, "Fisher curvature", "leave the curvature at auto");
    if (options->smooth_count > 0 && options->select == PIRLS_GCV)
        return refuse(run, "GCV", "select by REML");
    if (pirls_array_given(options->trials) || options->trials_term != 0)
        return refuse(run, "the option `trials`", "give them as a column of the family");
    return PIRLS_OK;
}

/* Whitening must keep to one predictor, and thresholds are not what the solver holds. */
static pirls_status check_restraints(const pirls_solver *solver) {
    const pirls_joint *joint = solver->joint->joint;
    const pirls_penalty *penalty = &solver->penalty;
    int64_t p = solver->model->p;
    int64_t thresholds = joint->shape == PIRLS_SHAPE_ORDINAL ? joint->first[1] - 1 : p;
    for (int64_t j = 0, k = 0; j < p; j++) {
        const double *column = penalty->rank > 0 ? penalty->matrix + j * p : NULL;
        while (j >= joint->first[k + 1]) k++;
        if (j >= thresholds &&
            (pirls_bounds_limit(solver->bounds, (int)j) || (column && column[j] != 0)))
            return PIRLS_FAIL_AT(solver->run->error, PIRLS_ERROR_ARGUMENT, -1, j,
                                 "a threshold has a penalty or a bound. Fix: give those to the "
                                 "coefficients of mu alone.");
        for (int64_t i = 0; column && i < joint->first[k]; i++)
            if (column[i] != 0)
                return PIRLS_FAIL_AT(solver->run->error, PIRLS_ERROR_ARGUMENT, -1, j,
                                     "the penalty ties coefficients of different predictors. Fix: "
                                     "give it a block for each predictor.");
    }
    return PIRLS_OK;
}

static pirls_status descend_from(pirls_solver *solver, const double *given) {
    return (solver->smooths.count > 0 ? pirls_select_descend : pirls_solver_descend)(solver, given);
}

static pirls_status balance_smooths(pirls_solver *solver) {
    solver->model->system->reset(solver->model);
    solver->model->stage.weight = PIRLS_WEIGHT_SOLVER;
    return pirls_select_begin(solver);
}

/* The first multipliers match the weights of the rows. Under the constants alone a scale may be far
 * too large, and its weights too small. A smooth that is held so loosely runs through single rows,
 * where the scale then collapses. So they are raised to the weights of a fit with stiff smooths. */
static pirls_status begin_smooths(pirls_solver *solver) {
    pirls_smooths *s = &solver->smooths;
    double least[PIRLS_MAX_SMOOTHS] = {0};
    pirls_copy(solver->model->p, solver->joint->start, solver->model->beta);
    PIRLS_TRY(balance_smooths(solver));
    if (solver->joint->joint->shape != PIRLS_SHAPE_PLAIN) return PIRLS_OK;
    for (int k = 0; k < s->count; k++) least[k] = s->rho[k], s->rho[k] += STIFF;
    pirls_smooths_apply(s, &solver->penalty);
    int64_t taken = *solver->newton.taken;
    PIRLS_TRY(pirls_solver_descend(solver, NULL));
    *solver->newton.taken = taken;
    pirls_joint_clear_floors(&solver->joint->system);
    bool converged = solver->newton.ending == PIRLS_END_CONVERGED;
    if (converged) PIRLS_TRY(balance_smooths(solver));
    for (int k = 0; k < s->count; k++)
        s->rho[k] = s->first_rho[k] =
            converged && s->rho[k] > least[k] + LOOSE ? s->rho[k] : least[k];
    pirls_smooths_apply(s, &solver->penalty);
    return PIRLS_OK;
}

static pirls_status estimate(pirls_solver *solver, const pirls_options *options) {
    pirls_model *model = solver->model;
    double *given = options->start.values ? model->spare : NULL;
    if (solver->smooths.count > 0) pirls_smooths_apply(&solver->smooths, &solver->penalty);
    PIRLS_TRY(check_restraints(solver));
    PIRLS_TRY(pirls_joint_begin(solver, options->null_model));
    model->bounds = solver->bounds;
    if (model->bounds) PIRLS_TRY(pirls_bounds_settle(model));
    if (solver->smooths.count > 0) PIRLS_TRY(begin_smooths(solver));
    if (given) {
        pirls_copy(model->p, options->start.values, given);
        pirls_joint_convert(solver->joint->joint, given);
    }
    PIRLS_TRY(descend_from(solver, given));
    if (given && solver->newton.ending == PIRLS_END_STALLED) return descend_from(solver, NULL);
    return PIRLS_OK;
}

pirls_status pirls_joint_solve(pirls_solver *solver, const pirls_options *options,
                               const double *linear, pirls_stage *stage, pirls_fit **fit) {
    pirls_run *run = solver->run;
    int p = (int)run->problem.data->columns;
    double *memory = pirls_buffer_reserve(&run->problem.context->workspace,
                                          PIRLS_JOINT_SIZE(p) + 4 * (int64_t)p, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(run->error);
    pirls_joint_solver own = {.joint = run->problem.data->joint,
                              .start = memory + PIRLS_JOINT_SIZE(p)};
    own.origin = own.start + p;
    pirls_joint_system_init(&own.system, run, p, &solver->penalty, memory);
    own.system.dense.linear = linear;
    solver->is_finite = linear;
    solver->joint = &own;
    solver->descend = pirls_joint_descend;
    solver->model = &own.system.dense.model;
    solver->criterion = NAN;
    solver->fingerprint.beta = own.origin + p;
    solver->fingerprint.gradient = solver->fingerprint.beta + p;
    run->fingerprint = &solver->fingerprint;
    double tolerance = pirls_default_tolerance((double)run->survey.positive);
    solver->newton =
        (pirls_newton){.tolerance = options->tolerance > 0 ? options->tolerance : tolerance,
                       .taken = &run->progress.iterations,
                       .limit = pirls_newton_limit(run, options->max_iterations)};
    pirls_status status = estimate(solver, options);
    *stage = solver->model->stage;
    if (status == PIRLS_OK) status = pirls_joint_summarize(solver, fit);
    pirls_dense_free(&own.system.dense);
    solver->joint = NULL;
    solver->model = NULL;
    return status;
}
