/* With B for the inverse curvature, each column that is asked for takes one solve, for its column b
 * of B. The model's covariance is in b itself. A sandwich adds up the scores times X b. */
#include "results/wide.h"

#include <inttypes.h>

#include "base/compress.h"
#include "results/byrow.h"
#include "results/freedom.h"
#include "rows/calls.h"
#include "rows/inspect.h"

enum { MOST_ITERATIONS = 20000 };

/* The part of a residual's size that a solve leaves. */
static const double PART = 1e-22;

pirls_status pirls_wide_refuse(const char *what, pirls_error *error) {
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the fit was made by the iterative solver and holds no covariance, so it has "
                      "no %s. Fix: ask for the covariance of named columns, with the training data "
                      "at hand, or fit with the direct solver.",
                      what);
}

static pirls_status weigh(pirls_wide *wide) {
    PIRLS_TRY(pirls_model_evaluate(&wide->model, wide->model.beta, true));
    return pirls_wide_ready(wide, wide->model.dropped);
}

static pirls_status evaluate(pirls_inverse *inverse, const pirls_fit *fit) {
    pirls_run *run = &inverse->run;
    pirls_model *model = &inverse->wide.model;
    int64_t p = fit->columns;
    PIRLS_TRY(pirls_inspect_response(run));
    if (!(inverse->memory = pirls_alloc(PIRLS_WIDE_SIZE(p) + p + 1, sizeof(double))))
        return PIRLS_FAIL_MEMORY(run->error);
    PIRLS_TRY(pirls_wide_init(&inverse->wide, run, fit->ridge, MOST_ITERATIONS, inverse->memory));
    double *cut = inverse->memory + PIRLS_WIDE_SIZE(p);
    pirls_copy(p, fit->direction, cut);
    cut[p] = fit->cut;
    if (fit->cut > 0) PIRLS_TRY(pirls_mask_apply(run, (pirls_mask){.cuts = cut, .cut_count = 1}));
    for (int64_t j = 0; j < p; j++) model->dropped[j] = pirls_fit_leaves_out(fit, j);
    pirls_copy(p, fit->finite, model->beta);
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    pirls_status status = weigh(&inverse->wide);
    if (status == PIRLS_OK) return status;
    PIRLS_TRY(pirls_run_retreat(run, status));
    return weigh(&inverse->wide);
}

pirls_status pirls_inverse_open(pirls_inverse *inverse, pirls_context *context,
                                const pirls_fitted *fitted, const pirls_family *family,
                                pirls_backend backend, double solves, pirls_error *error) {
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, fitted->data, family, &fitted->response, error));
    PIRLS_TRY(pirls_inspect_arrays(&fitted->response, fitted->data->rows, error));
    PIRLS_TRY(pirls_byrow_check(&run, fitted->fit));
    if (!pirls_problem_is_wide(&run.problem) || fitted->data->on_device)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the design is not the one that was fitted, which was in host memory. "
                          "Fix: give that one.");
    PIRLS_TRY(pirls_data_write_out(fitted->data, &inverse->plain, error));
    if (inverse->plain) run.problem.data = inverse->plain;
    inverse->run = run;
    PIRLS_TRY(pirls_run_open(&inverse->run, backend, 4 * solves));
    inverse->run.choice.design = NULL;
    return evaluate(inverse, fitted->fit);
}

void pirls_inverse_close(pirls_inverse *inverse) {
    pirls_wide_free(&inverse->wide);
    if (inverse->run.problem.context) pirls_run_close(&inverse->run);
    pirls_data_destroy(inverse->plain);
    pirls_free(inverse->memory);
}

static pirls_status fail_singular(pirls_error *error) {
    return PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                      "the curvature at this fit is too nearly singular to be solved with. Fix: "
                      "give a larger penalty, or fit with the direct solver.");
}

pirls_status pirls_inverse_apply(pirls_inverse *inverse, const double *r, double *x) {
    pirls_wide_goal goal = {.part = PART};
    pirls_run *run = &inverse->run;
    if (!pirls_wide_table_of(run)->holds(&run->problem))
        PIRLS_TRY(pirls_wide_ready(&inverse->wide, inverse->wide.model.dropped));
    pirls_status status = pirls_wide_solve(&inverse->wide.solver, r, x, &goal);
    if (status != PIRLS_OK) {
        PIRLS_TRY(pirls_run_retreat(run, status));
        PIRLS_TRY(weigh(&inverse->wide));
        PIRLS_TRY(pirls_wide_solve(&inverse->wide.solver, r, x, &goal));
    }
    return goal.reached ? PIRLS_OK : fail_singular(run->error);
}

static pirls_status find_edf(pirls_inverse *inverse, pirls_fit *fit) {
    double cost = NAN, pearson = inverse->wide.model.sums.pearson;
    PIRLS_TRY(pirls_wide_charge(&inverse->wide, &cost));
    bool exact = !isnan(cost);
    if (!exact) PIRLS_TRY(pirls_wide_estimate_charge(&inverse->wide, &cost));
    if (isnan(cost)) return fail_singular(inverse->run.error);
    fit->edf = (double)fit->rank - cost;
    pirls_fit_use_edf(fit, inverse->run.traits, pearson);
    if (!exact) fit->df_loglik = NAN;
    return PIRLS_OK;
}

pirls_status pirls_fit_solve_edf(pirls_context *context, pirls_fit *fit, const pirls_data *data,
                                 const pirls_family *family, pirls_backend backend,
                                 const pirls_response *response, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    PIRLS_REQUIRE(response, error);
    if (!fit->ridge || !isnan(fit->edf)) return PIRLS_OK;
    pirls_inverse inverse = {0};
    pirls_status status = pirls_inverse_open(
        &inverse, context, &(pirls_fitted){fit, data, *response}, family, backend, 8, error);
    if (status == PIRLS_OK) status = find_edf(&inverse, fit);
    pirls_inverse_close(&inverse);
    return status;
}

static pirls_status check_edf(const pirls_fit *fit, pirls_error *error) {
    if (!isnan(fit->edf)) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "this needs the fit's degrees of freedom, which the iterative solver finds "
                      "on request. Fix: call pirls_fit_solve_edf first.");
}

typedef struct request {
    pirls_inverse inverse;
    const pirls_fit *fit;
    const int64_t *columns; /* NULL for all */
    int64_t count;
    double *out;
    /* For a sandwich: for each column, a sum of the score times x b for each cluster or row. */
    pirls_array labels;
    bool is_raw; /* the caller takes the count of the clusters, and applies any factor */
    int64_t groups;
    double *sums, *scores;
} request;

static int64_t column_at(const request *r, int64_t k) { return r->columns ? r->columns[k] : k; }

/* Leaves it in the model's step. */
static pirls_status solve_for(request *r, int64_t k) {
    pirls_model *model = &r->inverse.wide.model;
    int64_t j = column_at(r, k);
    pirls_model_clear(model, model->spare);
    model->spare[j] = !model->dropped[j];
    return pirls_inverse_apply(&r->inverse, model->spare, model->step);
}

/* Copies the upper triangle to the lower. */
static void finish(const request *r, double factor, bool finite) {
    for (int64_t k = 0; k < r->count; k++)
        for (int64_t i = 0; i <= k; i++) {
            bool defined = finite || (pirls_fit_has_variance(r->fit, column_at(r, i)) &&
                                      pirls_fit_has_variance(r->fit, column_at(r, k)));
            r->out[i * r->count + k] = r->out[k * r->count + i] =
                defined ? factor * r->out[k * r->count + i] : NAN;
        }
}

pirls_status pirls_fit_solve_covariance(pirls_context *context, const pirls_fitted *fitted,
                                        const pirls_family *family, pirls_backend backend,
                                        pirls_covariance kind, const int64_t *columns,
                                        int64_t count, double *covariance, pirls_error *error) {
    PIRLS_REQUIRE(fitted, error);
    PIRLS_REQUIRE(covariance, error);
    const pirls_fit *fit = fitted->fit;
    PIRLS_TRY(pirls_fit_covariance_of(fit, kind, columns, count, NULL, error));
    if (!fit->ridge) return pirls_fit_covariance_of(fit, kind, columns, count, covariance, error);
    if (kind == PIRLS_COVARIANCE_SCALED && fit->estimates_dispersion)
        PIRLS_TRY(check_edf(fit, error));
    request r = {.fit = fit, .columns = columns, .count = count, .out = covariance};
    pirls_status status =
        pirls_inverse_open(&r.inverse, context, fitted, family, backend, (double)count, error);
    for (int64_t k = 0; k < count && status == PIRLS_OK; k++) {
        status = solve_for(&r, k);
        for (int64_t i = 0; i <= k; i++)
            covariance[k * count + i] = r.inverse.wide.model.step[column_at(&r, i)];
    }
    pirls_inverse_close(&r.inverse);
    if (status == PIRLS_OK)
        finish(&r, kind == PIRLS_COVARIANCE_SCALED ? fit->dispersion : 1,
               kind == PIRLS_COVARIANCE_FINITE);
    return status;
}

/* A row of no weight gets NaN, and a separated one 0. */
static pirls_status find_scores(pirls_run *run, pirls_chunk *chunk, void *state) {
    const request *r = state;
    double *scores = r->scores + chunk->first, *slope = chunk->spare[0];
    PIRLS_TRY(pirls_chunk_eta(run, chunk, r->fit->finite));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.grad_eta = scores}));
    if (r->fit->cut > 0) PIRLS_TRY(pirls_chunk_product(run, chunk, r->fit->direction, slope));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (r->fit->cut > 0 && fabs(slope[i]) > r->fit->cut) scores[i] = 0;
        if (!(chunk->wp[i] > 0)) scores[i] = NAN;
    }
    return PIRLS_OK;
}

static int64_t group_of(const request *r, int64_t row) {
    return r->labels.values ? pirls_array_integer(&r->labels, row) : row;
}

static pirls_status count_groups(request *r, int64_t rows, pirls_error *error) {
    r->groups = r->labels.values ? 0 : rows;
    for (int64_t i = 0; r->labels.values && i < rows; i++) {
        int64_t label = group_of(r, i);
        if (label < 0 || label >= rows)
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the cluster is %" PRId64 ". Fix: number the clusters from 0.",
                                 label);
        if (label >= r->groups) r->groups = label + 1;
    }
    return PIRLS_OK;
}

static pirls_status add_up(request *r, double *clusters) {
    pirls_run *run = &r->inverse.run;
    int64_t n = run->problem.data->rows;
    PIRLS_TRY(count_groups(r, n, run->error));
    r->scores = pirls_alloc_zeros(2 * n + r->count * r->groups, sizeof *r->scores);
    if (!r->scores) return PIRLS_FAIL_MEMORY(run->error);
    double *product = r->scores + n;
    r->sums = product + n;
    PIRLS_TRY(pirls_run_walk(run, find_scores, r));
    for (int64_t i = 0; i < n; i++)
        if (!isnan(r->scores[i]) && product[group_of(r, i)]++ == 0) ++*clusters;
    if (r->labels.values && *clusters < 2 && !r->is_raw)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "all the rows are in one cluster. Fix: give at least two.");
    for (int64_t k = 0; k < r->count; k++) {
        double *sums = r->sums + k * r->groups;
        PIRLS_TRY(solve_for(r, k));
        PIRLS_TRY(pirls_chunk_product(run, &(pirls_chunk){.count = n}, r->inverse.wide.model.step,
                                      product));
        for (int64_t i = 0; i < n; i++)
            if (!isnan(r->scores[i])) sums[group_of(r, i)] += r->scores[i] * product[i];
        for (int64_t i = 0; i <= k; i++)
            r->out[k * r->count + i] =
                pirls_spread_dot(run->problem.context, r->groups, sums, r->sums + i * r->groups);
    }
    return PIRLS_OK;
}

pirls_status pirls_wide_sandwich(pirls_context *context, const pirls_fitted *fitted,
                                 const pirls_family *family, pirls_backend backend,
                                 const pirls_sandwich_options *options, double *covariance,
                                 pirls_error *error) {
    const pirls_fit *fit = fitted->fit;
    if (options->kind == PIRLS_HC2 || options->kind == PIRLS_HC3)
        return pirls_wide_refuse("leverages for HC2 and HC3", error);
    if (options->kind == PIRLS_HC1) PIRLS_TRY(check_edf(fit, error));
    if (options->kind == PIRLS_CLUSTERED)
        PIRLS_TRY(
            pirls_array_check_integers(options->clusters, "clusters", fitted->data->rows, error));
    request r = {.fit = fit,
                 .columns = options->columns,
                 .count = options->column_count,
                 .out = covariance,
                 .labels = options->clusters,
                 .is_raw = options->clustering};
    double clusters = 0, df = pirls_fit_df_residual(fit), factor = 1;
    pirls_status status =
        pirls_inverse_open(&r.inverse, context, fitted, family, backend, (double)r.count, error);
    if (status == PIRLS_OK) status = add_up(&r, &clusters);
    pirls_inverse_close(&r.inverse);
    pirls_free(r.scores);
    PIRLS_TRY(status);
    if (options->kind == PIRLS_HC1) factor = df > 0 ? (double)fit->observations / df : NAN;
    if (options->kind == PIRLS_CLUSTERED) factor = clusters / (clusters - 1);
    if (r.is_raw)
        *options->clustering =
            (pirls_clustering){.clusters = r.labels.values ? (int64_t)clusters : 0};
    finish(&r, r.is_raw ? 1 : factor, options->finite);
    return PIRLS_OK;
}
