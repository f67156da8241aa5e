/* Results by row: predictions, residuals and leverages. */
#include "base/algebra.h"
#include "results/byrow.h"
#include "rows/inspect.h"

typedef struct request {
    const pirls_fit *fit;
    pirls_scale scale;
    pirls_diagnostic what;
    double *values, *se;
    uint8_t *undetermined; /* if NULL, such rows get NaN */
    double *work;          /* a double a column */
} request;

/* The row contract has no d mu / d eta. */
static pirls_status scale_by_slope(pirls_run *run, pirls_chunk *chunk, double *se) {
    double *slope = chunk->spare[3];
    PIRLS_TRY(pirls_chunk_slope(run, chunk, offsetof(pirls_rows, mu), slope));
    for (int64_t i = 0; i < chunk->count; i++) se[i] *= fabs(slope[i]);
    return PIRLS_OK;
}

static pirls_status predict_values(pirls_run *run, pirls_chunk *chunk, const request *r) {
    double *values = r->values + chunk->first, *se = r->se ? r->se + chunk->first : NULL;
    PIRLS_TRY(pirls_byrow_eta(run, chunk, r->fit, se));
    for (int64_t i = 0; se && i < chunk->count; i++) se[i] = sqrt(r->fit->dispersion * se[i]);
    if (r->scale == PIRLS_SCALE_LINK) {
        pirls_copy(chunk->count, chunk->eta, values);
        return PIRLS_OK;
    }
    if (!run->traits->inverse_link) {
        PIRLS_TRY(pirls_chunk_limits(run, chunk, (pirls_rows){.mu = values}));
        return se ? scale_by_slope(run, chunk, se) : PIRLS_OK;
    }
    for (int64_t i = 0; i < chunk->count; i++) {
        double slope = 0;
        values[i] = run->traits->inverse_link(chunk->eta[i], &slope);
        if (se) se[i] *= fabs(slope);
    }
    return PIRLS_OK;
}

static pirls_status predict_chunk(pirls_run *run, pirls_chunk *chunk, void *state) {
    const request *r = state;
    PIRLS_TRY(predict_values(run, chunk, r));
    if (!r->undetermined && r->fit->cut == 0 && r->fit->alias_cut == 0) return PIRLS_OK;
    PIRLS_TRY(pirls_byrow_undetermined(run, chunk, r->fit, r->work));
    for (int64_t i = 0, row = chunk->first; i < chunk->count; i++, row++) {
        if (r->undetermined) r->undetermined[row] = (uint8_t)chunk->flags[i];
        if (r->undetermined || !chunk->flags[i]) continue;
        r->values[row] = NAN;
        if (r->se) r->se[row] = NAN;
    }
    return PIRLS_OK;
}

static double diagnostic(pirls_diagnostic what, double y, pirls_row row, double square) {
    double weight = fabs(row.w_fisher);
    switch (what) {
    case PIRLS_RESIDUAL_DEVIANCE: return copysign(sqrt(fmax(row.dev, 0)), y - row.mu);
    case PIRLS_RESIDUAL_PEARSON:
        return weight > 0 ? copysign(row.grad_eta / sqrt(weight), y - row.mu) : 0;
    case PIRLS_RESIDUAL_WORKING: return weight > 0 ? row.grad_eta / row.w_fisher : 0;
    case PIRLS_RESIDUAL_RESPONSE: return y - row.mu;
    case PIRLS_WORKING_WEIGHT: return row.w_fisher;
    default: return row.w_fisher * square;
    }
}

static pirls_status diagnose_chunk(pirls_run *run, pirls_chunk *chunk, void *state) {
    const request *r = state;
    double *values = r->values + chunk->first;
    pirls_rows out = {.mu = chunk->spare[0],
                      .grad_eta = chunk->spare[1],
                      .w_fisher = chunk->spare[2],
                      .dev = chunk->spare[3]};
    pirls_clear(chunk->count, values);
    PIRLS_TRY(pirls_byrow_eta(run, chunk, r->fit, r->what == PIRLS_LEVERAGE ? values : NULL));
    /* These two are defined for a row of weight zero too. */
    bool unweighted = r->what == PIRLS_RESIDUAL_WORKING || r->what == PIRLS_RESIDUAL_RESPONSE;
    for (int64_t i = 0; i < chunk->count; i++) {
        if (unweighted && chunk->wp[i] == 0) chunk->wp[i] = 1;
        chunk->flags[i] = isinf(chunk->eta[i]);
    }
    PIRLS_TRY(pirls_chunk_limits(run, chunk, out));
    if (r->what == PIRLS_RESIDUAL_DEVIANCE)
        PIRLS_TRY(pirls_chunk_measure(run, chunk, out.dev, chunk->spare[4]));
    for (int64_t i = 0; i < chunk->count; i++) {
        pirls_row row = {.mu = out.mu[i]};
        bool separated = chunk->flags[i];
        if (chunk->wp[i] > 0) row.dev = out.dev[i];
        if (chunk->wp[i] > 0 && !separated) {
            row.grad_eta = out.grad_eta[i];
            row.w_fisher = out.w_fisher[i];
        }
        values[i] = diagnostic(r->what, chunk->y[i], row, separated ? 0 : values[i]);
    }
    return PIRLS_OK;
}

static pirls_status walk(pirls_context *context, const pirls_data *data, const pirls_family *family,
                         pirls_backend backend, const pirls_response *response, pirls_visitor visit,
                         request *r, pirls_error *error) {
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
    PIRLS_TRY(pirls_byrow_check(&run, r->fit));
    run.problem.family = NULL;
    pirls_status status = pirls_run_open(&run, backend, 1);
    if (status == PIRLS_OK) status = pirls_run_walk(&run, visit, r);
    pirls_run_close(&run);
    return status;
}

static pirls_status predict(pirls_context *context, const pirls_data *data,
                            const pirls_family *family, pirls_backend backend, pirls_array offset,
                            request r, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    if (!r.values)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`values` is NULL. Fix: give an array with room for each row.");
    if ((unsigned)r.scale > PIRLS_SCALE_LINK)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT, "unknown scale. Fix: use response or link.");
    if (pirls_array_given(offset))
        PIRLS_TRY(pirls_array_check(offset, "offset", data->rows, error));
    r.work = pirls_alloc(data->columns, sizeof *r.work);
    if (!r.work) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = walk(context, data, family, backend, &(pirls_response){.offset = offset},
                               predict_chunk, &r, error);
    pirls_free(r.work);
    return status;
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

pirls_status pirls_data_predict_limits(pirls_context *context, const pirls_data *data,
                                       const pirls_family *family, pirls_backend backend,
                                       pirls_array limits, pirls_array offset, pirls_scale scale,
                                       double *values, uint8_t *undetermined, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_TRY(
        pirls_array_check_doubles(limits, "limits", PIRLS_LIMITS_LENGTH(data->columns), error));
    pirls_fit fit = pirls_fit_view_limits(limits.values, data->columns);
    request r = {.fit = &fit, .scale = scale, .values = values, .undetermined = undetermined};
    return predict(context, data, family, backend, offset, r, error);
}

pirls_status pirls_data_predict(pirls_context *context, const pirls_data *data,
                                const pirls_family *family, pirls_backend backend, pirls_array coef,
                                pirls_array offset, pirls_scale scale, double *values,
                                pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_TRY(pirls_array_check_doubles(coef, "coef", data->columns, error));
    double *limits = pirls_alloc_zeros(PIRLS_LIMITS_LENGTH(data->columns), sizeof *limits);
    if (!limits) return PIRLS_FAIL_MEMORY(error);
    pirls_fit fit = pirls_fit_view_limits(limits, data->columns);
    for (int64_t j = 0; j < data->columns; j++) {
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
    if ((unsigned)what > PIRLS_LEVERAGE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown diagnostic. Fix: use a pirls_diagnostic.");
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    return walk(context, data, family, backend, response, diagnose_chunk,
                &(request){.fit = fit, .what = what, .values = values}, error);
}
