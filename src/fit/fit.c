/* An ordinary fit: checks the call, runs the solver and hands its optimum to the summary. */
#include "fit/fit.h"

#include <inttypes.h>
#include <string.h>

#include "base/compress.h"
#include "base/sized.h"
#include "fit/elimination.h"
#include "fit/estimate.h"
#include "fit/firth.h"
#include "fit/joint/joint.h"
#include "fit/summary.h"
#include "fit/trials.h"
#include "fit/wide/fit.h"
#include "fit/wide/route.h"
#include "pass/wide.h"
#include "pirls/tolerance.h"
#include "rows/inspect.h"
#include "rows/refusal.h"
#include "systems/bounds.h"
#include "systems/dense/dense.h"
#include "systems/given.h"

/* With a subsample to start from, and without. */
enum { LONG_PASSES = 4, SHORT_PASSES = 7 };

pirls_status pirls_options_check(const pirls_options *options, int64_t columns,
                                 pirls_error *error) {
    if ((unsigned)options->curvature > PIRLS_OBSERVED)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown curvature. Fix: use auto, fisher or observed.");
    if ((unsigned)options->null_model > PIRLS_NULL_OFFSET)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown null model. Fix: use a pirls_null_model.");
    if ((unsigned)options->select > PIRLS_GCV)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "unknown criterion. Fix: select by REML or GCV, or with random effects by ML.");
    if (options->max_iterations < 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "max_iterations is %" PRId64 ". Fix: make it positive.",
                          options->max_iterations);
    if (!(options->tolerance >= 0 && options->tolerance <= 1))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the tolerance is %g. Fix: make it between 0 and 1, such as 1e-8.",
                          options->tolerance);
    PIRLS_TRY(pirls_given_check(options, columns, error));
    if (!pirls_array_given(options->start)) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check_doubles(options->start, "start", columns, error));
    for (int64_t j = 0; j < columns; j++)
        if (!isfinite(pirls_array_value(&options->start, j)))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, j,
                                 "the starting value is not finite. Fix: give a finite one, 0 for "
                                 "an aliased column.");
    return PIRLS_OK;
}

static pirls_status refuse(const char *one, const char *other, pirls_error *error) {
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "%s is not defined together with %s. Fix: leave out one of them.", one,
                      other);
}

static pirls_status read_penalties(pirls_solver *solver, const pirls_options *options) {
    pirls_error *error = solver->run->error;
    int p = (int)solver->run->problem.data->columns;
    pirls_block block = {0};
    if (solver->run->problem.eliminates) block = *pirls_data_widest(solver->run->problem.data);
    solver->firth = options->firth;
    solver->select = options->select;
    solver->counts_selection = options->counts_selection;
    solver->keeps_penalty = options->smooth_count > 0 || options->penalty.values;
    PIRLS_TRY(
        pirls_given_read(options, p, (int)block.first, (int)block.width, &solver->penalty, error));
    PIRLS_TRY(pirls_smooths_init(&solver->smooths, options->smooths, options->smooth_count,
                                 &solver->penalty, error));
    PIRLS_TRY(pirls_bounds_create(options->lower, options->upper, p, &solver->bounds, error));
    if (solver->bounds && solver->smooths.count > 0)
        return refuse("selecting multipliers", "bounds", error);
    if (!solver->firth) return PIRLS_OK;
    for (int j = 0; j < p; j++)
        if (pirls_bounds_limit(solver->bounds, j) && !pirls_bounds_fix(solver->bounds, j))
            return refuse("Firth's penalty", "bounds that are not equal", error);
    if (solver->penalty.rank > 0) return refuse("Firth's penalty", "a quadratic penalty", error);
    return pirls_firth_check(solver->run->family, error);
}

static pirls_status solve(pirls_solver *solver, pirls_dense *dense, const pirls_options *options,
                          pirls_inner *inner, pirls_fit **fit) {
    pirls_run *run = solver->run;
    int p = (int)run->problem.data->columns;
    int64_t size = pirls_dense_size(p, solver->penalty.levels);
    double *memory = pirls_buffer_reserve(&run->problem.context->workspace, size + 2 * (int64_t)p,
                                          sizeof *memory);
    if (!memory && solver->penalty.levels > 0)
        return pirls_elimination_lacks_memory(run->problem.data, size, run->error);
    if (!memory) return PIRLS_FAIL_MEMORY(run->error);
    pirls_dense_init(dense, run, p, &solver->penalty, memory);
    solver->model = &dense->model;
    dense->linear = inner->linear;
    solver->is_finite = inner->linear;
    solver->fingerprint.beta = memory + size;
    solver->fingerprint.gradient = solver->fingerprint.beta + p;
    run->fingerprint = &solver->fingerprint;

    double tolerance = pirls_default_tolerance((double)run->survey.positive);
    int theta = run->traits->theta_index;
    solver->estimates_theta = theta >= 0 && isnan(run->params[theta]);
    solver->newton =
        (pirls_newton){.tolerance = options->tolerance > 0 ? options->tolerance : tolerance,
                       .taken = &run->progress.iterations,
                       .limit = pirls_newton_limit(run, options->max_iterations),
                       .wants_fisher = !solver->estimates_theta && solver->smooths.count == 0};
    PIRLS_TRY(pirls_estimate_all(solver, options->start.values));
    if (!inner->ignores_dispersion && (dense->model.sums.flags & PIRLS_FLAG_NEEDS_VARIANCE))
        return PIRLS_FAIL(
            run->error, PIRLS_ERROR_ARGUMENT,
            "the family's deviance implies no variance, so it has no dispersion. Fix: "
            "give `variance`, or fix the dispersion and use a sandwich covariance.");
    inner->stage = dense->model.stage;
    inner->whitened = dense->model.whitened;
    return pirls_summarize(solver, options, fit);
}

pirls_status pirls_fit_inner(pirls_run *run, const pirls_options *options, pirls_inner *inner,
                             pirls_fit **fit) {
    if (pirls_problem_is_wide(&run->problem))
        return pirls_wide_fit(run, options, inner->ignores_dispersion, &inner->stage, fit);
    pirls_dense dense = {0};
    pirls_solver solver = {.run = run};
    pirls_status status = read_penalties(&solver, options);
    if (status == PIRLS_OK)
        status = run->problem.data->joint
                     ? pirls_joint_solve(&solver, options, inner->linear, &inner->stage, fit)
                     : solve(&solver, &dense, options, inner, fit);
    run->fingerprint = NULL;
    pirls_separation_free(&solver.separation);
    pirls_buffer_free(&solver.boundary.rows.storage);
    pirls_dense_free(&dense);
    pirls_free(solver.bounds);
    pirls_smooths_free(&solver.smooths);
    pirls_penalty_free(&solver.penalty);
    return status;
}

pirls_status pirls_options_read(const pirls_options *options, pirls_options *settings,
                                pirls_error *error) {
    *settings = (pirls_options)PIRLS_OPTIONS_INIT;
    return pirls_sized_read(options, settings, sizeof *settings,
                            offsetof(pirls_options, trials) + sizeof settings->trials,
                            "PIRLS_OPTIONS_INIT", error);
}

/* `own` is a copy of the run, whose route has been chosen. If a card that auto chose fails the fit,
 * `reason` says so. With a reason, the fit is on the host. */
static pirls_status attempt(pirls_run own, const pirls_options *options,
                            char reason[PIRLS_REASON_SIZE], pirls_fit **fit) {
    bool is_long = own.problem.data->rows >= PIRLS_LONG_ROWS && !own.problem.iterates;
    pirls_status status = pirls_run_open(&own, *reason ? PIRLS_BACKEND_CPU : options->backend,
                                         is_long ? LONG_PASSES : SHORT_PASSES);
    if (*reason) memcpy(own.reason, reason, sizeof own.reason);
    if (status == PIRLS_OK) status = pirls_inspect_response(&own);
    if (status == PIRLS_OK) status = pirls_fit_inner(&own, options, &(pirls_inner){0}, fit);
    if (own.choice.on_card && pirls_backend_gives_way(status))
        pirls_refusal_quote(own.error, reason);
    pirls_run_close(&own);
    return status;
}

static pirls_status iterate(pirls_run own, const pirls_options *options, pirls_fit **fit) {
    char reason[PIRLS_REASON_SIZE] = "";
    pirls_data *plain = NULL;
    pirls_status status = pirls_data_write_out(own.problem.data, &plain, own.error);
    if (plain) own.problem.data = plain;
    if (status == PIRLS_OK) status = attempt(own, options, reason, fit);
    /* A solve cannot leave a card that fails, as a request can. */
    if (*reason) status = attempt(own, options, reason, fit);
    pirls_data_destroy(plain);
    return status;
}

pirls_status pirls_fit_run(const pirls_run *run, const pirls_options *options, pirls_fit **fit) {
    PIRLS_TRY(pirls_options_check(options, run->problem.data->columns, run->error));
    PIRLS_TRY(pirls_family_check_params(run->family, true, run->error));
    if (run->problem.data->joint) PIRLS_TRY(pirls_joint_check_options(run, options));
    PIRLS_TRY(pirls_trials_check(run, options));
    pirls_run own = *run;
    own.report = options->progress;
    own.user = options->user;
    own.curvature = options->curvature;
    /* The criteria need the observed weights, whichever the steps use. */
    if (own.curvature == PIRLS_FISHER && options->smooth_count == 0)
        own.problem.curvature = PIRLS_FISHER;
    PIRLS_TRY(pirls_wide_choose(&own, options));
    if (own.problem.iterates) {
        pirls_status status = iterate(own, options, fit);
        if (!pirls_wide_gives_way(own.problem.data, options, status, *fit)) return status;
        pirls_fit_destroy(*fit);
        *fit = NULL;
        own.problem.iterates = false;
    }
    PIRLS_TRY(pirls_elimination_choose(&own, options));
    return attempt(own, options, (char[PIRLS_REASON_SIZE]){""}, fit);
}
