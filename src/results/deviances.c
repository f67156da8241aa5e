/* The deviance of each row, for rows that need not have been fitted. */
#include "families/host.h"
#include "families/numeric.h"
#include "results/joint/joint.h"
#include "rows/inspect.h"
#include "rows/walk.h"

typedef struct request {
    const double *eta;
    double *deviances;   /* which may be `eta` */
    double lower, upper; /* of the means */
} request;

/* An infinite eta is evaluated only far out, where a response that it rules out is not yet so. */
static bool is_impossible(const request *r, double y, double mu) {
    return !isfinite(mu) || (mu <= r->lower + 1e-12 && y > r->lower) ||
           (mu >= r->upper - 1e-12 && y < r->upper);
}

/* A family whose deviance has a term in y alone loses that, if it has a least value. */
static pirls_status subtract_least(pirls_run *run, pirls_chunk *chunk, double *dev, double *least) {
    if (!run->traits->raw_deviance) return PIRLS_OK;
    for (int64_t i = 0; i < chunk->count; i++) chunk->eta[i] = pirls_from_bits(PIRLS_LEAST_ETA);
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.dev = least}));
    for (int64_t i = 0; i < chunk->count; i++) dev[i] -= isfinite(least[i]) ? least[i] : 0;
    return PIRLS_OK;
}

static pirls_status visit(pirls_run *run, pirls_chunk *chunk, void *state) {
    const request *r = state;
    const double *eta = r->eta + chunk->first;
    const pirls_rows out = {.mu = chunk->spare[0], .dev = chunk->spare[1], .flags = chunk->flags};
    PIRLS_TRY(pirls_inspect_chunk(run, chunk, NULL));
    for (int64_t i = 0; i < chunk->count; i++) chunk->eta[i] = isnan(eta[i]) ? 0 : eta[i];
    PIRLS_TRY(pirls_chunk_limits(run, chunk, out));
    PIRLS_TRY(subtract_least(run, chunk, out.dev, chunk->spare[2]));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (chunk->wp[i] > 0 && (out.flags[i] & PIRLS_FLAG_INVALID_RESPONSE))
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the family does not allow the response %.15g. Fix: correct it, "
                                 "or drop the row.",
                                 chunk->y[i]);
        bool invalid = (out.flags[i] & PIRLS_FLAG_OUTSIDE_DOMAIN) || !(out.dev[i] < 1e200) ||
                       (isinf(eta[i]) && is_impossible(r, chunk->y[i], out.mu[i]));
        r->deviances[chunk->first + i] = chunk->wp[i] == 0 ? 0
                                         : isnan(eta[i])   ? NAN
                                         : invalid         ? INFINITY
                                                           : out.dev[i];
    }
    return PIRLS_OK;
}

static pirls_status walk(pirls_run *run, double theta, request *r) {
    int index = pirls_family_describe(run->family)->theta_index;
    PIRLS_TRY(pirls_family_check_params(run->family, !isnan(theta), run->error));
    if (index >= 0 && !isnan(theta)) run->params[index] = theta;
    pirls_family_mean_range(run->family, &r->lower, &r->upper);
    run->problem.family = NULL;
    pirls_status status = pirls_run_open(run, PIRLS_BACKEND_AUTO, 1);
    if (status == PIRLS_OK)
        status = pirls_walk_run(run, &(pirls_walk){.evaluates = true, .visit = visit, .state = r});
    pirls_run_close(run);
    return status;
}

/* No design is read, but a run needs one. */
static pirls_status from_etas(pirls_context *context, const pirls_family *family, double theta,
                              const pirls_response *given, request r, pirls_error *error) {
    const pirls_response response = {given->y, given->weights, {0}};
    pirls_data *ones = NULL;
    pirls_run run;
    PIRLS_TRY(pirls_data_create(response.y.length, &ones, error));
    pirls_status status = pirls_data_add_intercept(ones, error);
    if (status == PIRLS_OK) status = pirls_run_make(&run, context, ones, family, &response, error);
    if (status == PIRLS_OK) status = walk(&run, theta, &r);
    pirls_data_destroy(ones);
    return status;
}

static pirls_status from_probabilities(const pirls_response *response, int64_t classes,
                                       const double *probabilities, double *deviances,
                                       pirls_error *error) {
    if (response->y.memory != PIRLS_HOST || response->weights.memory != PIRLS_HOST)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the response is in device memory. Fix: copy it to the host.");
    for (int64_t i = 0, n = response->y.length; i < n; i++) {
        double y = pirls_array_value(&response->y, i);
        double weight = pirls_array_value_or(&response->weights, i, 1);
        if (!(y >= 0 && y < (double)classes && y == floor(y) && weight >= 0 && weight < INFINITY))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the class is %g and the weight %g. Fix: count classes from 0, "
                                 "and make weights finite and not negative.",
                                 y, weight);
        deviances[i] = weight == 0 ? 0 : -2 * weight * log(probabilities[(int64_t)y * n + i]);
    }
    return PIRLS_OK;
}

pirls_status pirls_family_deviances(pirls_context *context, const pirls_family *family,
                                    const pirls_response *response, const double *predictions,
                                    double *deviances, pirls_error *error) {
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(response, error);
    PIRLS_REQUIRE(predictions, error);
    PIRLS_REQUIRE(deviances, error);
    PIRLS_TRY(pirls_inspect_arrays(&(pirls_response){response->y, response->weights, {0}},
                                   response->y.length, error));
    int64_t classes = pirls_family_classes(family);
    if (classes > 0) return from_probabilities(response, classes, predictions, deviances, error);
    if (pirls_family_needs_join(family))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "one prediction does not give this family's deviance. Fix: use "
                          "pirls_fit_deviances.");
    return from_etas(context, family, NAN, response, (request){predictions, deviances, 0, 0},
                     error);
}

/* A row is undetermined if any of its predictors is. `eta` is scratch. */
static pirls_status from_likelihood(const pirls_joint_call *call, double *eta, double *deviances) {
    const pirls_fit *fit = call->fit;
    const pirls_joint *joint = call->data->joint;
    int64_t n = call->data->rows;
    PIRLS_TRY(pirls_fit_scores(call->context, fit, call->data, call->family, call->backend,
                               call->response, deviances, NULL, call->error));
    for (int64_t i = 0; i < n; i++)
        deviances[i] = isnan(deviances[i]) ? INFINITY : -2 * deviances[i];
    int count = fit->alias_cut == 0 ? 0 : joint->shape == PIRLS_SHAPE_ORDINAL ? 1 : joint->count;
    for (int k = 0; k < count; k++) {
        PIRLS_TRY(pirls_fit_predict_parameter(call->context, fit, call->data, call->family,
                                              call->backend, call->response->offset, k,
                                              PIRLS_SCALE_LINK, eta, NULL, NULL, call->error));
        for (int64_t i = 0; i < n; i++)
            if (isnan(eta[i]) && deviances[i] != 0) deviances[i] = NAN;
    }
    return PIRLS_OK;
}

pirls_status pirls_fit_deviances(pirls_context *context, const pirls_fitted *rows,
                                 const pirls_family *family, pirls_backend backend,
                                 double *deviances, pirls_error *error) {
    PIRLS_REQUIRE(rows, error);
    const pirls_fit *fit = rows->fit;
    const pirls_data *data = rows->data;
    PIRLS_REQUIRE(fit, error);
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(deviances, error);
    PIRLS_TRY(pirls_inspect_arrays(&rows->response, data->rows, error));
    const pirls_joint_call call = {context, fit, data, family, backend, &rows->response, error};
    if (!pirls_joint_takes(&call)) {
        PIRLS_TRY(pirls_fit_predict(context, fit, data, family, backend, rows->response.offset,
                                    PIRLS_SCALE_LINK, deviances, NULL, error));
        return from_etas(context, family, fit->theta, &rows->response,
                         (request){deviances, deviances, 0, 0}, error);
    }
    double *eta = pirls_alloc(data->rows, sizeof *eta);
    if (!eta) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = from_likelihood(&call, eta, deviances);
    pirls_free(eta);
    return status;
}
