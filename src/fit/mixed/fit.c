/* The fit without the effects comes first. Effects are penalized, so its aliased columns and its
 * separated rows stand. Its coefficients are the start, and its covariance whitens the columns. */
#include "fit/mixed/fit.h"

#include <inttypes.h>
#include <stdio.h>

#include "fit/fit.h"
#include "fit/mixed/rows.h"
#include "fit/mixed/start.h"
#include "fit/mixed/summary.h"
#include "fit/trials.h"
#include "pirls/tolerance.h"
#include "results/mixed/record.h"
#include "rows/inspect.h"
#include "systems/given.h"

/* Of the columns' factors and sparse blocks, which the roster writes out. */
static const double MOST_ZEROS = 1e9;
/* Each is a parameter of the search. */
enum { MOST_COLUMNS = 2048 };

typedef struct work {
    pirls_mixed_rows rows;
    pirls_penalty penalty;
    pirls_smooths smooths;
    pirls_optimum optimum;
} work;

static pirls_status fit_fixed(work *w, const pirls_options *options, pirls_fit **fit) {
    pirls_run *run = &w->rows.run;
    PIRLS_TRY(pirls_inspect_response(run));
    PIRLS_TRY(pirls_fit_inner(run, options, &(pirls_inner){0}, fit));
    if (run->traits->estimates_dispersion && isnan((*fit)->loglik))
        return PIRLS_FAIL(
            run->error, PIRLS_ERROR_ARGUMENT,
            "random effects need a likelihood, and this family has none. Fix: use the "
            "negative binomial for overdispersed counts, or add a random intercept "
            "with a level for each row.");
    if ((*fit)->flagged_count == run->survey.positive)
        return PIRLS_FAIL(
            run->error, PIRLS_ERROR_DATA,
            "the other terms fit every row perfectly, which leaves nothing for random "
            "effects. Fix: drop the terms that separate the response.");
    return PIRLS_OK;
}

static pirls_status solve(work *w, const pirls_data *data, const pirls_options *options, bool by_ml,
                          pirls_fit **fit) {
    pirls_run *run = &w->rows.run;
    pirls_laplace *l = &w->optimum.laplace;
    pirls_options fixed = *options;
    fixed.max_iterations = 0;
    fixed.counts_selection = false;
    PIRLS_TRY(fit_fixed(w, &fixed, fit));
    PIRLS_TRY(pirls_given_read(options, (int)data->columns, 0, 0, &w->penalty, run->error));
    PIRLS_TRY(pirls_smooths_init(&w->smooths, options->smooths, options->smooth_count, &w->penalty,
                                 run->error));
    PIRLS_TRY(pirls_mixed_rows_make(&w->rows, data, *fit));
    for (int64_t j = 0, p = data->columns; j < p; j++)
        if (!pirls_fit_leaves_out(*fit, j)) l->log_det += 2 * log(fabs((*fit)->root[j * p + j]));
    l->smooths = &w->smooths;
    l->system.linear = w->rows.plan.subtracts;
    l->restricted = w->smooths.count > 0 || (l->system.linear && !by_ml);
    l->divides = w->smooths.count > 0 && run->traits->scale_rule == PIRLS_SCALE_BY_WEIGHT;
    l->most_visits = options->max_iterations ? options->max_iterations : PIRLS_DEFAULT_ITERATIONS;
    PIRLS_TRY(pirls_mixed_init(&l->system, run, &w->rows.roster, w->smooths.rows));
    PIRLS_TRY(pirls_optimum_init(&w->optimum, (*fit)->estimated_theta));
    PIRLS_TRY(pirls_mixed_rows_serve(&w->rows));

    int64_t observed[PIRLS_MAX_RANDOM];
    double shift = 0;
    PIRLS_TRY(pirls_mixed_start(&w->optimum, *fit, &w->rows.plan, observed, &shift));
    PIRLS_TRY(pirls_optimum_find(&w->optimum));
    if (!((*fit)->mixed = pirls_mixed_allocate(data))) return PIRLS_FAIL_MEMORY(run->error);
    for (int k = 0; k < data->random_count; k++)
        (*fit)->mixed->about.term[k].observed = observed[k];
    PIRLS_TRY(pirls_mixed_summarize(&w->optimum, &w->rows.plan, &w->penalty, shift, *fit));
    return options->counts_selection ? pirls_mixed_count_selection(&w->optimum, *fit) : PIRLS_OK;
}

/* What rules out random effects, or NULL. */
static const char *obstacle(const pirls_data *data, const pirls_family *family,
                            const pirls_options *options) {
    if (data->absorbed_count > 0) return "absorbed effects";
    if (pirls_family_needs_join(family)) return "a family that has several predictors or columns";
    if (pirls_array_given(options->penalty) || pirls_array_given(options->diagonal_penalty))
        return "a fixed penalty";
    if (options->firth) return "Firth's penalty";
    if (pirls_array_given(options->lower) || pirls_array_given(options->upper)) return "bounds";
    if (options->select == PIRLS_GCV) return "selection by GCV";
    if (options->select == PIRLS_ML && options->smooth_count != 0) return "smooths selected by ML";
    const pirls_family_traits *traits = pirls_family_describe(family);
    if (traits->by_callback) return "a family that runs through its own functions";
    return traits->raw_deviance && traits->estimates_dispersion
               ? "a custom family that estimates its dispersion"
               : NULL;
}

static pirls_status check_size(const pirls_data *data, const pirls_response *response,
                               pirls_error *error) {
    if (pirls_needs_device(data, response))
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "random effects are fitted to a sorted copy of rows that are on the host. "
            "Fix: copy the arrays from the device.");
    if (data->rows > INT32_MAX)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "random effects take %d rows at most. Fix: add up rows that are alike.",
                          INT32_MAX);
    double zeros = (double)data->rows * ((double)data->columns - pirls_data_row_entries(data));
    if (zeros <= MOST_ZEROS && data->columns <= MOST_COLUMNS) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                      "beside random effects there may be %d columns at most, and all are written "
                      "out. These %" PRId64 " would take %.1f GB. Fix: make the large factors "
                      "random too, or use fewer columns.",
                      MOST_COLUMNS, data->columns,
                      8e-9 * (double)data->rows * (double)data->columns);
}

static void release(work *w) {
    pirls_optimum_free(&w->optimum);
    pirls_smooths_free(&w->smooths);
    pirls_penalty_free(&w->penalty);
    pirls_mixed_rows_close(&w->rows);
}

pirls_status pirls_mixed_fit(pirls_context *context, const pirls_data *data,
                             const pirls_family *family, const pirls_response *response,
                             const pirls_options *options, pirls_fit **fit, pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    const char *what = obstacle(data, family, options);
    if (what)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "random effects cannot be fitted with %s. Fix: do without one of the two.", what);
    const pirls_data regressors = pirls_data_regressors(data);
    pirls_options own = *options;
    bool by_ml = own.select == PIRLS_ML, chooses = own.backend == PIRLS_BACKEND_AUTO;
    if (by_ml) own.select = PIRLS_REML;
    work w = {0};
    pirls_run *run = &w.rows.run;
    PIRLS_TRY(pirls_run_make(run, context, &regressors, family, response, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    PIRLS_TRY(check_size(data, response, error));
    PIRLS_TRY(pirls_options_check(&own, data->columns, error));
    PIRLS_TRY(pirls_family_check_params(family, true, error));
    PIRLS_TRY(pirls_trials_check(run, &own));
    run->report = own.progress;
    run->user = own.user;
    run->problem.keeps_all = true;
    pirls_status status = pirls_run_open(run, chooses ? PIRLS_BACKEND_CPU : own.backend, 1);
    if (chooses)
        (void)snprintf(run->reason, sizeof run->reason,
                       "random effects run on the CPU unless the GPU is asked for");
    if (status == PIRLS_OK) status = solve(&w, data, &own, by_ml, fit);
    release(&w);
    if (status == PIRLS_OK) return PIRLS_OK;
    pirls_fit_destroy(*fit);
    *fit = NULL;
    return status;
}
