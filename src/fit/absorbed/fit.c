#include "fit/absorbed/fit.h"

#include <inttypes.h>
#include <string.h>

#include "base/algebra.h"
#include "fit/absorbed/smooths.h"
#include "fit/absorbed/summary.h"
#include "fit/estimate.h"
#include "fit/trials.h"
#include "pirls/newton.h"
#include "pirls/tolerance.h"
#include "rows/inspect.h"
#include "rows/refusal.h"

/* A solve has so many iterations for each that Newton's method has. */
enum { INNER_ITERATIONS = 10 };

/* Of the regressors' factors and sparse blocks, which the panel writes out. */
static const double MOST_ZEROS = 1e9;

typedef struct work {
    pirls_run run; /* first, so that a request can find the rest */
    pirls_backend_table table;
    const pirls_backend_table *host;
    pirls_panel panel;
    pirls_iterative system;
    pirls_limits limits;
    pirls_solver solver;
} work;

static pirls_status answer(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    work *w = (work *)problem;
    return request->point.intercept_only ? w->host->answer(problem, request, reply, error)
                                         : pirls_panel_answer(&w->panel, request, reply, error);
}

static double add_weights(const void *weights, int64_t first, int64_t end) {
    double sum = 0;
    for (int64_t g = first; g < end; g++) sum += ((const double *)weights)[g];
    return sum;
}

/* Under a link such as the log, the rounding of a mean is a change in eta however small eta is.
 * That limits an exact fit, which has no standard errors to go by. */
static double least_decrement(const work *w) {
    double (*link)(double) = w->run.traits->link;
    if (!link || link(0) != -INFINITY) return 0;
    return PIRLS_ROUNDING * pirls_spread(w->run.problem.context, w->panel.groups, 1e-9, add_weights,
                                         w->system.model.diagonal + w->panel.q);
}

/* A look at a fit that has converged leaves it so, unless it finds something. */
static pirls_status examine(void *state, bool *found) {
    work *w = state;
    pirls_model *model = &w->system.model;
    pirls_newton *newton = &w->solver.newton;
    PIRLS_TRY(pirls_limits_examine(&w->limits, newton, found));
    if (*found) PIRLS_TRY(model->system->settle_rank(model));
    if (!*found && newton->ending == PIRLS_END_CONVERGED) return PIRLS_OK;
    PIRLS_TRY(pirls_guess_evaluate(model));
    newton->enough = least_decrement(w);
    return PIRLS_OK;
}

static pirls_status follow(work *w) {
    w->solver.newton.enough = least_decrement(w);
    w->solver.newton.effects = pirls_panel_levels(&w->panel);
    return pirls_separation_watch(&w->system.model, &w->solver.newton, &w->solver.boundary,
                                  w->limits.sides.any ? examine : NULL, w);
}

static pirls_status descend(pirls_solver *solver, const double *given) {
    work *w = (work *)solver->run;
    pirls_model *model = solver->model;
    solver->baseline.column = -1;
    solver->boundary.followed = false;
    solver->boundary.rows.count = 0;
    model->stage.barrier = 0;
    model->finite = false;
    if (!w->limits.system) {
        PIRLS_TRY(pirls_limits_begin(&w->limits, &w->system));
        PIRLS_TRY(model->system->settle_rank(model));
    }
    if (given) {
        pirls_copy(model->p, given, model->beta);
        PIRLS_TRY(pirls_guess_evaluate(model));
    }
    if (!given || !model->finite) PIRLS_TRY(pirls_guess_afresh(model, &solver->baseline));
    if (model->finite) return follow(w);
    return PIRLS_FAIL(solver->run->error, PIRLS_ERROR_START,
                      "no coefficients were found that give every row a valid mean and a finite "
                      "deviance. Fix: choose a link without a restricted domain.");
}

static pirls_status solve(work *w, const pirls_data *data, const pirls_options *options,
                          pirls_fit **fit) {
    pirls_run *run = &w->run;
    bool finite = true;
    PIRLS_TRY(pirls_inspect_response(run));
    PIRLS_TRY(pirls_panel_make(
        &w->panel, run->table->id == PIRLS_BACKEND_GPU ? &pirls_gpu_panel_table : &pirls_cpu_panel,
        &run->problem, data, run->table->id == PIRLS_BACKEND_REFERENCE, &finite, run->error));
    if (!finite) PIRLS_TRY(pirls_inspect_design(run));
    w->host = run->table;
    w->table = *run->table;
    w->table.answer = answer;
    run->table = &w->table;

    int64_t limit = pirls_newton_limit(run, options->max_iterations);
    PIRLS_TRY(pirls_iterative_init(&w->system, run, &w->panel, INNER_ITERATIONS * limit));
    double tolerance = pirls_default_tolerance((double)run->survey.positive);
    int theta = run->traits->theta_index;
    w->solver = (pirls_solver){
        .run = run,
        .model = &w->system.model,
        .descend = descend,
        .estimates_theta = theta >= 0 && isnan(run->params[theta]),
        .newton = {.tolerance = options->tolerance > 0 ? options->tolerance : tolerance,
                   .taken = &run->progress.iterations,
                   .limit = limit}};
    PIRLS_TRY(pirls_absorbed_penalize(&w->solver, &w->system, options));
    PIRLS_TRY(pirls_estimate_all(&w->solver, NULL));
    return pirls_absorbed_summarize(&w->solver, &w->limits, data, options, fit);
}

/* What rules out absorbed effects, or NULL. */
static const char *obstacle(const pirls_run *run, const pirls_options *options) {
    if (options->firth) return "Firth's penalty";
    if (pirls_array_given(options->lower) || pirls_array_given(options->upper)) return "bounds";
    if (pirls_array_given(options->start)) return "starting values";
    return pirls_family_describe(run->family)->by_callback
               ? "a family that runs through its own functions"
               : NULL;
}

static pirls_status check(const pirls_run *run, const pirls_options *options) {
    const char *what = obstacle(run, options);
    if (what)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                          "absorbed effects cannot be fitted with %s. Fix: do without that, or "
                          "give the factors as ordinary terms.",
                          what);
    const pirls_data *data = run->problem.data;
    double zeros = (double)data->rows * ((double)data->columns - pirls_data_row_entries(data));
    if (zeros > MOST_ZEROS || data->columns > PIRLS_MAX_COLUMNS - 2)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_LIMIT,
                          "beside absorbed effects every column is written out, and these %" PRId64
                          " would take %.1f GB. Fix: absorb the other large factors too, or use "
                          "fewer columns.",
                          data->columns, 8e-9 * (double)data->rows * (double)data->columns);
    PIRLS_TRY(pirls_family_check_params(run->family, true, run->error));
    return pirls_trials_check(run, options);
}

/* The work of a usual fit, in passes over the regressors alone. */
static double expected_passes(const pirls_data *data) {
    return 40 + 160.0 * data->absorbed_count / ((double)data->columns + 2);
}

/* If auto chose the card and that failed, `reason` says so, and the host can start afresh. */
static pirls_status attempt(pirls_context *context, const pirls_data *data,
                            const pirls_family *family, const pirls_response *response,
                            const pirls_options *options, char reason[PIRLS_REASON_SIZE],
                            pirls_fit **fit, pirls_error *error) {
    const pirls_data regressors = pirls_data_regressors(data);
    work w = {0};
    pirls_run *run = &w.run;
    if (family && pirls_family_needs_join(family))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "absorbed effects need a family with one predictor and no columns of its "
                          "own. Fix: give the factors as ordinary terms.");
    PIRLS_TRY(pirls_run_make(run, context, &regressors, family, response, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    PIRLS_TRY(check(run, options));
    run->report = options->progress;
    run->user = options->user;
    run->curvature = options->curvature;
    if (run->curvature == PIRLS_FISHER && options->smooth_count == 0)
        run->problem.curvature = PIRLS_FISHER;
    bool again = *reason;
    pirls_status status =
        pirls_run_open(run, again ? PIRLS_BACKEND_CPU : options->backend, expected_passes(data));
    bool chosen = run->choice.on_card;
    pirls_choice_keep(&run->choice, &run->problem, expected_passes(data));
    if (again) memcpy(run->reason, reason, PIRLS_REASON_SIZE);
    if (status == PIRLS_OK) status = solve(&w, data, options, fit);
    if (chosen && pirls_backend_gives_way(status)) pirls_refusal_quote(error, reason);
    pirls_buffer_free(&w.solver.boundary.rows.storage);
    pirls_smooths_free(&w.solver.smooths);
    pirls_penalty_free(&w.solver.penalty);
    pirls_limits_free(&w.limits);
    pirls_iterative_free(&w.system);
    pirls_panel_free(&w.panel);
    pirls_run_close(run);
    return status;
}

pirls_status pirls_absorbed_fit(pirls_context *context, const pirls_data *data,
                                const pirls_family *family, const pirls_response *response,
                                const pirls_options *options, pirls_fit **fit, pirls_error *error) {
    char reason[PIRLS_REASON_SIZE] = "";
    pirls_status status = attempt(context, data, family, response, options, reason, fit, error);
    return *reason ? attempt(context, data, family, response, options, reason, fit, error) : status;
}
