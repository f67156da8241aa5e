/* Results by row: predictions, residuals and leverages. */
#include "base/algebra.h"
#include "families/host.h"
#include "results/absorbed/view.h"
#include "results/byrow.h"
#include "results/joint/joint.h"
#include "results/mixed/view.h"
#include "results/wide.h"
#include "rows/inspect.h"

/* The products that tell the rows whose mean the fit does not determine. */
enum { SWAY = PIRLS_PRODUCT_CUT + 1, ALIAS, ALIAS_SIZE };

typedef struct request {
    const pirls_fit *fit;
    pirls_scale scale;
    pirls_diagnostic what;
    double *values, *se;
    double *slopes;        /* optional: of the means by eta */
    uint8_t *undetermined; /* if NULL, such rows get NaN */
} request;

/* The row contract has no d mu / d eta, so without a known link it is taken by differences. */
static pirls_status find_means(pirls_run *run, pirls_chunk *chunk, double *mu, double *slope,
                               bool sloped) {
    if (!run->traits->inverse_link) {
        PIRLS_TRY(pirls_chunk_limits(run, chunk, (pirls_rows){.mu = mu}));
        return sloped ? pirls_chunk_slope(run, chunk, offsetof(pirls_rows, mu), slope) : PIRLS_OK;
    }
    pirls_host_means(chunk->code, run->params, chunk->count, chunk->eta, mu, slope);
    for (int64_t i = 0; i < chunk->count; i++)
        if (isnan(slope[i])) mu[i] = run->traits->inverse_link(chunk->eta[i], &slope[i]);
    return PIRLS_OK;
}

static bool is_undetermined(const pirls_fit *fit, const pirls_chunk *chunk, int64_t i) {
    const double *const *x = chunk->product;
    return (x[ALIAS] && fabs(x[ALIAS][i]) > fit->alias_cut &&
            fabs(x[ALIAS][i]) > fit->alias_cut * fabs(x[ALIAS_SIZE][i])) ||
           (x[SWAY] && fabs(x[SWAY][i]) > fit->cut && fabs(x[PIRLS_PRODUCT_CUT][i]) <= fit->cut);
}

static pirls_status predict_chunk(pirls_run *run, pirls_chunk *chunk, void *state) {
    const request *r = state;
    double *values = r->values + chunk->first, *se = r->se ? r->se + chunk->first : NULL;
    double *slope = r->scale == PIRLS_SCALE_LINK ? NULL : chunk->spare[3];
    if (slope)
        PIRLS_TRY(find_means(run, chunk, values, slope, se || r->slopes));
    else
        pirls_copy(chunk->count, chunk->eta, values);
    if (slope && r->slopes) pirls_copy(chunk->count, slope, r->slopes + chunk->first);
    for (int64_t i = 0; se && i < chunk->count; i++)
        se[i] = sqrt(r->fit->dispersion * chunk->square[i]) * (slope ? fabs(slope[i]) : 1);
    if (r->undetermined) memset(r->undetermined + chunk->first, 0, chunk->count);
    if (!chunk->product[ALIAS] && !chunk->product[SWAY]) return PIRLS_OK;
    for (int64_t i = 0; i < chunk->count; i++) {
        if (!is_undetermined(r->fit, chunk, i)) continue;
        if (r->undetermined)
            r->undetermined[chunk->first + i] = 1;
        else if (se)
            values[i] = se[i] = NAN;
        else
            values[i] = NAN;
    }
    return PIRLS_OK;
}

static void write_diagnostics(pirls_diagnostic what, const pirls_chunk *chunk,
                              const pirls_rows *out, double *values) {
    const double *y = chunk->y, *mu = out->mu, *g = out->grad_eta, *w = out->w_fisher;
    for (int64_t i = 0; i < chunk->count; i++) {
        bool weighs = chunk->wp[i] > 0, pulls = weighs && !chunk->flags[i];
        switch (what) {
        case PIRLS_RESIDUAL_DEVIANCE:
            values[i] = copysign(weighs && out->dev[i] > 0 ? sqrt(out->dev[i]) : 0, y[i] - mu[i]);
            break;
        case PIRLS_RESIDUAL_PEARSON:
            values[i] =
                pulls && fabs(w[i]) > 0 ? copysign(g[i] / sqrt(fabs(w[i])), y[i] - mu[i]) : 0;
            break;
        case PIRLS_RESIDUAL_WORKING: values[i] = pulls && fabs(w[i]) > 0 ? g[i] / w[i] : 0; break;
        case PIRLS_RESIDUAL_RESPONSE: values[i] = y[i] - mu[i]; break;
        case PIRLS_WORKING_WEIGHT: values[i] = pulls ? w[i] : 0; break;
        default: values[i] = pulls ? w[i] * chunk->square[i] : 0;
        }
    }
}

static pirls_status diagnose_chunk(pirls_run *run, pirls_chunk *chunk, void *state) {
    const request *r = state;
    pirls_rows out = {.mu = chunk->spare[0],
                      .grad_eta = chunk->spare[1],
                      .w_fisher = chunk->spare[2],
                      .dev = chunk->spare[3]};
    /* These two are defined for a row of weight zero too. */
    bool unweighted = r->what == PIRLS_RESIDUAL_WORKING || r->what == PIRLS_RESIDUAL_RESPONSE;
    for (int64_t i = 0; unweighted && i < chunk->count; i++)
        if (chunk->wp[i] == 0) chunk->wp[i] = 1;
    for (int64_t i = 0; i < chunk->count; i++) chunk->flags[i] = fabs(chunk->eta[i]) == INFINITY;
    PIRLS_TRY(pirls_chunk_limits(run, chunk, out));
    if (r->what == PIRLS_RESIDUAL_DEVIANCE)
        PIRLS_TRY(pirls_chunk_measure(run, chunk, out.dev, chunk->spare[4]));
    write_diagnostics(r->what, chunk, &out, r->values + chunk->first);
    return PIRLS_OK;
}

/* `work` has a double a column. */
static void list_doubts(const pirls_fit *fit, double *work, pirls_walk *walk) {
    if (fit->cut > 0) walk->vectors[SWAY] = fit->sway;
    if (!work) return;
    for (int j = 0; j < fit->columns; j++)
        work[j] = fit->alias[j] * pirls_generic((int)fit->columns + j);
    walk->vectors[ALIAS] = fit->alias;
    walk->vectors[ALIAS_SIZE] = work;
}

static pirls_status walk_open(pirls_run *run, pirls_visitor visit, request *r) {
    const pirls_fit *fit = r->fit;
    const pirls_root root = pirls_byrow_root(fit);
    bool predicts = visit == predict_chunk, aliased = predicts && fit->alias_cut > 0;
    pirls_walk walk = {.vectors = {fit->finite},
                       .root = r->se || r->what == PIRLS_LEVERAGE ? &root : NULL,
                       .evaluates = r->scale == PIRLS_SCALE_RESPONSE,
                       .visit = visit,
                       .state = r};
    double *work = aliased ? pirls_alloc(fit->columns, sizeof *work) : NULL;
    if (aliased && !work) return PIRLS_FAIL_MEMORY(run->error);
    if (predicts) list_doubts(fit, work, &walk);
    pirls_status status = pirls_walk_fitted(run, walk, pirls_byrow_cut(fit));
    pirls_free(work);
    return status;
}

static pirls_status walk(pirls_context *context, const pirls_data *data, const pirls_family *family,
                         pirls_backend backend, const pirls_response *response, pirls_visitor visit,
                         request *r, pirls_error *error) {
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
    PIRLS_TRY(pirls_byrow_check(&run, r->fit));
    if (r->fit->ridge && (r->se || r->what == PIRLS_LEVERAGE))
        return pirls_wide_refuse(r->se ? "standard errors of predictions" : "leverages", error);
    run.problem.family = NULL;
    pirls_status status = pirls_run_open(&run, backend, 1);
    if (status == PIRLS_OK) status = walk_open(&run, visit, r);
    pirls_run_close(&run);
    return status;
}

static pirls_status walk_absorbed(const pirls_joint_call *call, pirls_visitor visit, request r) {
    if (r.se) return pirls_view_refuse("standard errors of predictions", call->error);
    if (r.what == PIRLS_LEVERAGE) return pirls_view_refuse("leverages", call->error);
    pirls_view view;
    pirls_status status = pirls_view_means(&view, call->context, r.fit, call->data, call->error);
    r.fit = &view.fit;
    if (status == PIRLS_OK)
        status = walk(call->context, view.data, call->family, call->backend, call->response, visit,
                      &r, call->error);
    bool needs_mean = visit == predict_chunk || r.what == PIRLS_RESIDUAL_WORKING ||
                      r.what == PIRLS_RESIDUAL_RESPONSE;
    for (int64_t i = 0; status == PIRLS_OK && needs_mean && i < call->data->rows; i++) {
        if (r.undetermined) r.undetermined[i] = view.rows.undetermined[i];
        if (view.rows.undetermined[i]) r.values[i] = NAN;
    }
    pirls_view_free(&view);
    return status;
}

static pirls_status walk_mixed(const pirls_joint_call *call, pirls_visitor visit, request r) {
    if (r.what == PIRLS_LEVERAGE || (r.se && call->data->random_count > 0))
        return PIRLS_FAIL(call->error, PIRLS_ERROR_ARGUMENT,
                          "%s would need the covariance of the random effects, which the fit does "
                          "not keep. Fix: %s.",
                          r.se ? "standard errors of predictions" : "leverages",
                          r.se ? "call pirls_fit_predict_random, or leave the effects out"
                               : "do without");
    pirls_mixed_view view;
    pirls_status status =
        pirls_mixed_view_make(&view, r.fit, call->data, call->response, call->error);
    r.fit = &view.fit;
    if (status == PIRLS_OK)
        status = walk(call->context, &view.data, call->family, call->backend, &view.response, visit,
                      &r, call->error);
    pirls_free(view.offset);
    return status;
}

/* The sets of bare coefficients that go with a design: a multinomial path has one for each class.
 */
static int64_t classes_of(const pirls_data *data, const pirls_family *family) {
    const pirls_likelihood_traits *likelihood = family ? pirls_family_likelihood(family) : NULL;
    bool shared = likelihood && likelihood->shape == PIRLS_SHAPE_MULTINOMIAL && !data->joint;
    return shared && likelihood->classes > 0 ? likelihood->classes : 1;
}

static pirls_status predict(pirls_context *context, const pirls_data *data,
                            const pirls_family *family, pirls_backend backend, pirls_array offset,
                            request r, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    const pirls_fit *fit = r.fit;
    PIRLS_REQUIRE(fit, error);
    if (!r.values)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`values` is NULL. Fix: give an array with room for each row.");
    if ((unsigned)r.scale > PIRLS_SCALE_LINK)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT, "unknown scale. Fix: use response or link.");
    if (pirls_array_given(offset))
        PIRLS_TRY(pirls_array_check(offset, "offset", data->rows, error));
    const pirls_response response = {.offset = offset};
    const pirls_joint_call call = {context, fit, data, family, backend, &response, error};
    if (pirls_mixed_takes(fit, data)) return walk_mixed(&call, predict_chunk, r);
    if (pirls_absorbed_takes(fit, data)) return walk_absorbed(&call, predict_chunk, r);
    if (!*fit->family && classes_of(data, family) > 1)
        return pirls_joint_predict_classes(&call, r.scale, r.values, r.undetermined);
    if (pirls_joint_takes(&call))
        return pirls_joint_predict(&call, r.scale == PIRLS_SCALE_LINK ? 0 : -1, r.scale, r.values,
                                   r.se, r.undetermined);
    return walk(context, data, family, backend, &response, predict_chunk, &r, error);
}

pirls_status pirls_fit_predict(pirls_context *context, const pirls_fit *fit, const pirls_data *data,
                               const pirls_family *family, pirls_backend backend,
                               pirls_array offset, pirls_scale scale, double *values, double *se,
                               pirls_error *error) {
    return predict(context, data, family, backend, offset,
                   (request){.fit = fit, .scale = scale, .values = values, .se = se}, error);
}

pirls_status pirls_fit_predict_marked(pirls_context *context, const pirls_fit *fit,
                                      const pirls_data *data, const pirls_family *family,
                                      pirls_backend backend, pirls_array offset, pirls_scale scale,
                                      double *values, double *se, uint8_t *undetermined,
                                      pirls_error *error) {
    PIRLS_REQUIRE(undetermined, error);
    request r = {
        .fit = fit, .scale = scale, .values = values, .se = se, .undetermined = undetermined};
    return predict(context, data, family, backend, offset, r, error);
}

pirls_status pirls_byrow_slopes(pirls_context *context, const pirls_fitted *rows,
                                const pirls_family *family, double *means, double *slopes,
                                pirls_error *error) {
    return predict(context, rows->data, family, PIRLS_BACKEND_CPU, rows->response.offset,
                   (request){.fit = rows->fit, .values = means, .slopes = slopes}, error);
}

pirls_status pirls_data_predict_limits(pirls_context *context, const pirls_data *data,
                                       const pirls_family *family, pirls_backend backend,
                                       pirls_array limits, pirls_array offset, pirls_scale scale,
                                       double *values, uint8_t *undetermined, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    int64_t p = data->columns * classes_of(data, family);
    PIRLS_TRY(pirls_array_check_doubles(limits, "limits", PIRLS_LIMITS_LENGTH(p), error));
    pirls_fit fit = pirls_fit_view_limits(limits.values, p);
    request r = {.fit = &fit, .scale = scale, .values = values, .undetermined = undetermined};
    return predict(context, data, family, backend, offset, r, error);
}

pirls_status pirls_data_predict(pirls_context *context, const pirls_data *data,
                                const pirls_family *family, pirls_backend backend, pirls_array coef,
                                pirls_array offset, pirls_scale scale, double *values,
                                pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    int64_t p = data->columns * classes_of(data, family);
    PIRLS_TRY(pirls_array_check_doubles(coef, "coef", p, error));
    double *limits = pirls_alloc_zeros(PIRLS_LIMITS_LENGTH(p), sizeof *limits);
    if (!limits) return PIRLS_FAIL_MEMORY(error);
    pirls_fit fit = pirls_fit_view_limits(limits, p);
    for (int64_t j = 0; j < p; j++) {
        double value = pirls_array_value(&coef, j);
        fit.finite[j] = isnan(value) ? 0 : value;
    }
    pirls_status status =
        pirls_fit_predict(context, &fit, data, family, backend, offset, scale, values, NULL, error);
    pirls_free(limits);
    return status;
}

pirls_status pirls_fit_diagnose(pirls_context *context, const pirls_fit *fit,
                                const pirls_data *data, const pirls_family *family,
                                pirls_backend backend, const pirls_response *response,
                                pirls_diagnostic what, double *values, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(response, error);
    PIRLS_REQUIRE(values, error);
    PIRLS_REQUIRE(fit, error);
    if ((unsigned)what > PIRLS_LEVERAGE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown diagnostic. Fix: use a pirls_diagnostic.");
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    const pirls_joint_call call = {context, fit, data, family, backend, response, error};
    request r = {.fit = fit, .what = what, .values = values};
    if (pirls_mixed_takes(fit, data)) return walk_mixed(&call, diagnose_chunk, r);
    if (pirls_absorbed_takes(fit, data)) return walk_absorbed(&call, diagnose_chunk, r);
    if (pirls_joint_takes(&call)) return pirls_joint_diagnose(&call, what, values);
    return walk(context, data, family, backend, response, diagnose_chunk, &r, error);
}
