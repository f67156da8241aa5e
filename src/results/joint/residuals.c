/* What each row of the training data has in a fit with several predictors. */
#include "base/algebra.h"
#include "results/joint/reader.h"

static const double ROW_SECONDS = 100e-9;

typedef struct outputs {
    double *values, *scores;
    pirls_diagnostic what;
    uint64_t seed;
} outputs;

static pirls_status lacks(const pirls_joint_reader *reader, const char *what, const char *fix) {
    return PIRLS_FAIL(reader->run.error, PIRLS_ERROR_ARGUMENT, "the family has no %s. Fix: %s.",
                      what, fix);
}

static void visit_residuals(const pirls_joint_reader *reader, const pirls_joint_tile *in,
                            void *state) {
    const outputs *out = state;
    const pirls_tile *tile = in->tile;
    double *values = out->values + tile->first, *variances = in->rest;
    bool scaled = out->what == PIRLS_RESIDUAL_PEARSON;
    pirls_likelihood_mean(&reader->code, &in->terms.rows, values, NULL, scaled ? variances : NULL);
    double *locations = variances + tile->pitch;
    const double *observed = reader->likelihood->mean_is_of_location ? locations : tile->y;
    if (observed == locations) pirls_likelihood_location(&reader->code, &in->terms.rows, locations);
    for (int i = 0; i < tile->count; i++) {
        values[i] = observed[i] - values[i];
        if (scaled && values[i] != 0) values[i] *= sqrt(tile->wp[i] / variances[i]);
    }
}

/* SplitMix64 at the row's place in the seed's stream, strictly between 0 and 1. */
static double draw(uint64_t seed, int64_t row) {
    uint64_t bits = seed * 0xD1342543DE82EF95U + ((uint64_t)row + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EBU;
    return ((double)((bits ^ bits >> 31U) >> 12U) + 0.5) / 4503599627370496.0;
}

static void visit_quantiles(const pirls_joint_reader *reader, const pirls_joint_tile *in,
                            void *state) {
    const outputs *out = state;
    double *uniform = in->rest;
    for (int i = 0; i < in->tile->count; i++) uniform[i] = draw(out->seed, in->tile->first + i);
    pirls_likelihood_quantile_residuals(&reader->code, &in->terms.rows, uniform,
                                        out->values + in->tile->first);
}

static void visit_scores(const pirls_joint_reader *reader, const pirls_joint_tile *in,
                         void *state) {
    const outputs *out = state;
    const pirls_tile *tile = in->tile;
    int64_t rows = reader->joint->base->rows;
    if (out->values) pirls_copy(tile->count, in->terms.values, out->values + tile->first);
    if (!out->scores) return;
    for (int64_t j = 0; j < reader->fit->columns; j++)
        pirls_clear(tile->count, out->scores + j * rows + tile->first);
    for (int i = 0; i < tile->count; i++)
        pirls_joint_reader_add_scores(reader, in, i, out->scores + tile->first + i, rows);
}

static pirls_status check(const pirls_joint_reader *reader, pirls_joint_visitor visit,
                          pirls_diagnostic what) {
    const pirls_likelihood_traits *likelihood = reader->likelihood;
    bool plain = likelihood->shape == PIRLS_SHAPE_PLAIN;
    if (visit == visit_quantiles && !likelihood->has_distribution)
        return lacks(reader, "distribution function", "use a built-in family, or other residuals");
    if (visit != visit_residuals) return PIRLS_OK;
    if (what != PIRLS_RESIDUAL_RESPONSE && what != PIRLS_RESIDUAL_PEARSON)
        return lacks(reader, "such diagnostic, as it has several predictors",
                     "use quantile, response or Pearson residuals");
    if (!plain) return lacks(reader, "mean, as its response is a class", "use quantile residuals");
    if (!likelihood->has_mean)
        return lacks(reader, "mean", "use quantile residuals, or give it a mean");
    if (what == PIRLS_RESIDUAL_PEARSON && !likelihood->has_variance)
        return lacks(reader, "variance", "use quantile or response residuals");
    return PIRLS_OK;
}

static pirls_status read_rows(const pirls_joint_call *call, pirls_joint_visitor visit,
                              outputs out) {
    pirls_joint_reader reader;
    pirls_status status = pirls_joint_reader_open(&reader, call);
    if (status == PIRLS_OK) status = check(&reader, visit, out.what);
    if (status == PIRLS_OK)
        status =
            pirls_joint_reader_visit(&reader, 0, call->data->rows, 2, ROW_SECONDS, visit, &out);
    pirls_joint_reader_close(&reader);
    return status;
}

/* A likelihood of one predictor is fitted like any other family, so its design is joined here. */
static pirls_status run(const pirls_joint_call *call, pirls_joint_visitor visit, outputs out) {
    PIRLS_REQUIRE(call->data, call->error);
    PIRLS_REQUIRE(call->family, call->error);
    PIRLS_REQUIRE(call->response, call->error);
    PIRLS_REQUIRE(call->response->y.values, call->error);
    if (pirls_joint_takes(call)) return read_rows(call, visit, out);
    if (!pirls_family_likelihood(call->family))
        return PIRLS_FAIL(
            call->error, PIRLS_ERROR_ARGUMENT,
            "this needs a family that is given by its log-likelihood. Fix: use deviance "
            "or Pearson residuals.");
    pirls_data *joined = NULL;
    PIRLS_TRY(pirls_joint_share(call->family, call->data, 1, &joined, call->error));
    pirls_joint_call own = *call;
    own.data = joined;
    pirls_status status = read_rows(&own, visit, out);
    pirls_data_destroy(joined);
    return status;
}

pirls_status pirls_joint_diagnose(const pirls_joint_call *call, pirls_diagnostic what,
                                  double *values) {
    return run(call, visit_residuals, (outputs){.values = values, .what = what});
}

pirls_status pirls_fit_quantile_residuals(pirls_context *context, const pirls_fit *fit,
                                          const pirls_data *data, const pirls_family *family,
                                          pirls_backend backend, const pirls_response *response,
                                          uint64_t seed, double *values, pirls_error *error) {
    PIRLS_REQUIRE(values, error);
    return run(&(pirls_joint_call){context, fit, data, family, backend, response, error},
               visit_quantiles, (outputs){.values = values, .seed = seed});
}

pirls_status pirls_fit_scores(pirls_context *context, const pirls_fit *fit, const pirls_data *data,
                              const pirls_family *family, pirls_backend backend,
                              const pirls_response *response, double *logliks, double *scores,
                              pirls_error *error) {
    return run(&(pirls_joint_call){context, fit, data, family, backend, response, error},
               visit_scores, (outputs){.values = logliks, .scores = scores});
}
