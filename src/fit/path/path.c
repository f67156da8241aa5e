/* pirls_path_create: checks the call, lays out the lambdas and records the fit at each. */
#include "fit/path/path.h"
#include "fit/elimination.h"

#include <stdlib.h>

#include "base/algebra.h"
#include "base/sized.h"
#include "fit/path/centre.h"
#include "rows/inspect.h"

enum { DEFAULT_LAMBDAS = 100 };

/* Lambdas of the library's choosing end once this part of the null deviance is left. */
static const double SATURATED = 1e-3;

static int64_t lambda_count(const pirls_path_options *options) {
    return options->lambdas.values     ? options->lambdas.length
           : options->lambda_count > 0 ? options->lambda_count
                                       : DEFAULT_LAMBDAS;
}

static int descending(const void *a, const void *b) {
    const double *x = *(const double *const *)a, *y = *(const double *const *)b;
    return *x != *y ? (*x < *y) - (*x > *y) : (x > y) - (x < y);
}

static pirls_status copy_lambdas(pirls_path *path, const double *given, pirls_error *error) {
    const double **sorted = pirls_alloc(path->count, sizeof *sorted);
    if (!sorted) return PIRLS_FAIL_MEMORY(error);
    pirls_copy(path->count, given, path->lambdas);
    for (int64_t k = 0; k < path->count; k++) sorted[k] = given + k;
    qsort(sorted, path->count, sizeof *sorted, descending);
    for (int64_t k = 0; k < path->count; k++) path->order[k] = sorted[k] - given;
    pirls_free(sorted);
    return PIRLS_OK;
}

static pirls_status choose_lambdas(pirls_path *path, const pirls_trace *trace) {
    double top = trace->top;
    if (!isfinite(top))
        return PIRLS_FAIL(trace->run->error, PIRLS_ERROR_START,
                          "the means are not valid with the penalized coefficients at zero, so "
                          "the path has no first lambda. Fix: add an unpenalized intercept, or "
                          "give the lambdas.");
    double ratio = trace->options->lambda_min_ratio;
    if (ratio == 0) ratio = trace->p > trace->run->survey.positive ? 1e-2 : 1e-4;
    /* Where nothing pulls on a penalized coefficient, every lambda gives the same fit. */
    if (top == 0) path->count = 1;
    for (int64_t k = 0; k < path->count; k++) {
        path->lambdas[k] = k == 0 ? top : top * pow(ratio, (double)k / (double)(path->count - 1));
        path->order[k] = k;
    }
    return PIRLS_OK;
}

static pirls_status record_limits(pirls_path *path, const pirls_trace *trace, int64_t at) {
    int64_t p = trace->p, size = PIRLS_LIMITS_LENGTH(p);
    if (!path->limits) path->limits = pirls_alloc_zeros(path->count, size * sizeof(double));
    if (!path->limits) return PIRLS_FAIL_MEMORY(trace->run->error);
    pirls_fit view = pirls_fit_view_limits(path->limits + at * size, p);
    pirls_copy(p, path->coef + at * p, view.finite);
    pirls_copy(p, trace->alias, view.alias);
    pirls_centring_leave(trace->centring, view.alias);
    view.alias_cut = trace->alias_cut;
    pirls_fit_write_limits(&view, path->limits + at * size);
    return PIRLS_OK;
}

static pirls_status record(pirls_path *path, const pirls_trace *trace, int64_t at) {
    pirls_centring_leave(trace->centring, path->coef + at * trace->p);
    double deviance = trace->deviance + trace->limit;
    double total = deviance + 2 * pirls_net_penalty(&trace->net, trace->beta);
    for (int j = 0; j < trace->p; j++) path->nonzero[at] += path->coef[at * trace->p + j] != 0;
    path->deviance[at] = deviance;
    path->objective[at] = total / (2 * trace->run->survey.weight);
    bool separated = (trace->separated || trace->diverges) && trace->outcome < PIRLS_SEPARATION;
    path->outcomes[at] = separated ? PIRLS_SEPARATION : trace->outcome;
    trace->run->progress.objective = total;
    return trace->alias_cut > 0 ? record_limits(path, trace, at) : PIRLS_OK;
}

static pirls_status follow(pirls_path *path, pirls_trace *trace) {
    const double *given = trace->options->lambdas.values;
    PIRLS_TRY(pirls_trace_begin(trace));
    path->null_deviance = trace->null_deviance;
    PIRLS_TRY(given ? copy_lambdas(path, given, trace->run->error) : choose_lambdas(path, trace));
    for (int64_t k = 0; k < path->count; k++) {
        int64_t at = path->order[k];
        PIRLS_TRY(pirls_trace_advance(trace, path->lambdas[at], path->coef + at * trace->p));
        PIRLS_TRY(record(path, trace, at));
        if (!given && path->deviance[at] >= 0 &&
            path->deviance[at] <= SATURATED * path->null_deviance)
            path->count = k + 1;
    }
    return pirls_trace_end(trace);
}

static pirls_status compute(pirls_path *path, pirls_run *run, const pirls_path_options *options) {
    bool validates = options->folds.values || options->fold_count > 0;
    double paths = 1 + (options->folds.values ? 5 : (double)options->fold_count);
    pirls_trace trace = {0};
    pirls_centring centring = {0};
    void *weights = NULL;
    run->problem.keeps_all = true;
    pirls_status status = pirls_run_open(run, options->backend, paths * (4 + (double)path->count));
    if (status == PIRLS_OK) status = pirls_inspect_response(run);
    if (status == PIRLS_OK) status = pirls_centring_apply(&centring, run, options);
    if (status == PIRLS_OK) status = pirls_trace_init(&trace, run, options, &centring);
    if (status == PIRLS_OK) status = follow(path, &trace);
    if (status == PIRLS_OK && validates) status = pirls_path_validate(path, &trace, &weights);
    if (status == PIRLS_OK) path->backend = run->table->id;
    path->tally = run->tally;
    pirls_run_close(run);
    pirls_trace_free(&trace);
    pirls_centring_free(&centring);
    pirls_free(weights);
    return status;
}

pirls_status pirls_path_run(pirls_context *context, const pirls_data *data,
                            const pirls_family *family, const pirls_response *response,
                            const pirls_path_options *options, pirls_path **path,
                            pirls_error *error) {
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    int theta = pirls_family_describe(family)->theta_index;
    if (theta >= 0 && isnan(pirls_family_params(family)[theta]))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`theta` of the %s family is not set, and a path does not estimate it. "
                          "Fix: give it a value, such as that of an unpenalized fit.",
                          pirls_family_name(family));
    PIRLS_TRY(pirls_family_check_params(family, false, error));

    run.report = options->progress;
    run.user = options->user;
    pirls_path *result = pirls_path_allocate(lambda_count(options), data->columns);
    if (!result) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = compute(result, &run, options);
    if (status == PIRLS_OK)
        *path = result;
    else
        pirls_path_destroy(result);
    return status;
}

pirls_status pirls_path_create(pirls_context *context, const pirls_data *data,
                               const pirls_family *family, const pirls_response *response,
                               const pirls_path_options *options, pirls_path **path,
                               pirls_error *error) {
    PIRLS_REQUIRE(path, error);
    *path = NULL;
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(response, error);
    pirls_path_options settings = PIRLS_PATH_OPTIONS_INIT;
    PIRLS_TRY(pirls_sized_read(options, &settings, sizeof settings,
                               offsetof(pirls_path_options, user) + sizeof settings.user,
                               "PIRLS_PATH_OPTIONS_INIT", error));
    if (data->joint || pirls_family_needs_join(family)) {
        PIRLS_TRY(pirls_elimination_forgo(data, "several predictors", error));
        return pirls_path_of_classes(context, data, family, response, &settings, path, error);
    }
    PIRLS_TRY(pirls_path_check_options(&settings, data, error));
    return pirls_path_run(context, data, family, response, &settings, path, error);
}
