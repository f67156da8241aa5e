/* pirls_fit_create: checks the call, runs the solver and hands its optimum to the summary. */
#include <inttypes.h>

#include "pirls/algebra.h"
#include "pirls/inspect.h"
#include "pirls/sized.h"
#include "pirls/summary.h"

enum { DEFAULT_ITERATIONS = 200, EXPECTED_PASSES = 4 };

static pirls_status check_options(const pirls_options *options, int64_t columns,
                                  pirls_error *error) {
    if ((unsigned)options->curvature > PIRLS_OBSERVED)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown curvature. Fix: use auto, fisher or observed.");
    if ((unsigned)options->null_model > PIRLS_NULL_OFFSET)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown null model. Fix: use a pirls_null_model.");
    if (options->max_iterations < 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "max_iterations is %" PRId64 ". Fix: make it positive.",
                          options->max_iterations);
    if (!(options->tolerance >= 0 && options->tolerance <= 1))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the tolerance is %g. Fix: make it between 0 and 1, such as 1e-8.",
                          options->tolerance);
    if (!options->start.values && !options->start.length) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check_doubles(options->start, "start", columns, error));
    for (int64_t j = 0; j < columns; j++)
        if (!isfinite(pirls_array_value(&options->start, j)))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, j,
                                 "the starting value is not finite. Fix: give a finite one, 0 for "
                                 "an aliased column.");
    return PIRLS_OK;
}

static pirls_status solve(pirls_solver *solver, const pirls_options *options, pirls_fit **fit) {
    pirls_run *run = &solver->run;
    int p = (int)run->problem.data->columns;
    PIRLS_TRY(pirls_run_open(run, options->backend, EXPECTED_PASSES));
    double *memory =
        pirls_buffer_reserve(&run->problem.context->workspace, PIRLS_MODEL_SIZE(p), sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(run->error);
    pirls_model_init(&solver->model, run, p, &solver->penalty, memory);
    PIRLS_TRY(pirls_inspect_response(run));

    /* The covariance is from before the last step, and its relative error is that step's change in
     * eta: the tolerance over the root of the rows. */
    double tolerance = fmin(1e-5, fmax(1e-10, 1e-12 * run->survey.positive));
    int theta = run->traits->theta_index;
    solver->estimates_theta = theta >= 0 && isnan(run->params[theta]);
    solver->newton = (pirls_newton){
        .tolerance = options->tolerance > 0 ? options->tolerance : tolerance,
        .taken = &run->progress.iterations,
        .limit = options->max_iterations > 0 ? options->max_iterations : DEFAULT_ITERATIONS,
        .wants_fisher = !solver->estimates_theta};
    PIRLS_TRY(pirls_solver_run(solver, options->start.values));
    return pirls_summarize(solver, options->null_model, fit);
}

pirls_status pirls_fit_create(pirls_context *context, const pirls_data *data,
                              const pirls_family *family, const pirls_response *response,
                              const pirls_options *options, pirls_fit **fit, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    *fit = NULL;
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(response, error);
    if (data->columns == 0)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the design has no columns. Fix: add at least one, such as an intercept.");
    pirls_options settings = PIRLS_OPTIONS_INIT;
    PIRLS_TRY(pirls_sized_read(options, &settings, sizeof settings,
                               offsetof(pirls_options, smooths), "PIRLS_OPTIONS_INIT", error));
    PIRLS_TRY(check_options(&settings, data->columns, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    PIRLS_TRY(pirls_family_check_params(family, true, error));

    pirls_solver solver = {
        .run = {.problem = {.context = context,
                            .data = data,
                            .family = family,
                            .curvature =
                                settings.curvature == PIRLS_FISHER ? PIRLS_FISHER : PIRLS_OBSERVED},
                .response = *response,
                .error = error,
                .report = settings.progress,
                .user = settings.user,
                .family = family,
                .curvature = settings.curvature}};
    pirls_copy(PIRLS_MAX_PARAMS, pirls_family_params(family), solver.run.params);
    pirls_status status =
        pirls_penalty_init(&solver.penalty, settings.penalty, (int)data->columns, error);
    if (status == PIRLS_OK) {
        status = solve(&solver, &settings, fit);
        pirls_run_close(&solver.run);
    }
    pirls_separation_free(&solver.separation);
    pirls_buffer_free(&solver.boundary.rows.storage);
    pirls_model_free(&solver.model);
    pirls_penalty_free(&solver.penalty);
    return status;
}
