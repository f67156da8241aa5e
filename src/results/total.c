/* Weighted sums of predictions and their derivatives, of which marginal effects are made. */
#include "base/algebra.h"
#include "base/entries.h"
#include "results/byrow.h"
#include "results/joint/joint.h"

static pirls_status check_weights(const pirls_fitted *rows, pirls_error *error) {
    const pirls_response *response = &rows->response;
    int64_t n = rows->data->rows;
    if (pirls_needs_device(rows->data, &(pirls_response){{0}, response->weights, response->offset}))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the rows are in device memory. Fix: copy them to the host.");
    if (pirls_array_given(response->offset))
        PIRLS_TRY(pirls_array_check(response->offset, "offset", n, error));
    if (!pirls_array_given(response->weights)) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check(response->weights, "weights", n, error));
    for (int64_t i = 0; i < n; i++) {
        double weight = pirls_array_value(&response->weights, i);
        if (!(weight >= 0 && weight < INFINITY))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the weight is %g. Fix: make it finite and not negative.", weight);
    }
    return PIRLS_OK;
}

/* `values` and `slopes` have room for each row. */
static pirls_status add_up(pirls_context *context, const pirls_fitted *rows,
                           const pirls_family *family, bool is_linear, double *values,
                           double *slopes, double *total, double *gradient, pirls_error *error) {
    const pirls_fit *fit = rows->fit;
    int64_t n = rows->data->rows;
    if (is_linear)
        pirls_array_widen(&rows->response.offset, 0, n, 0, values);
    else
        PIRLS_TRY(pirls_byrow_slopes(context, rows, family, values, slopes, error));
    double lost = 0;
    for (int64_t i = 0; i < n; i++) {
        double weight = pirls_array_value_or(&rows->response.weights, i, 1);
        slopes[i] = is_linear || weight == 0 ? weight : weight * slopes[i];
        if (weight == 0) continue;
        double term = weight * values[i] - lost, sum = *total + term;
        lost = (sum - *total) - term;
        *total = sum;
    }
    PIRLS_TRY(pirls_data_add_transposed(rows->data, slopes, gradient, error));
    if (is_linear) *total += pirls_dot((int)fit->columns, gradient, fit->finite);
    return PIRLS_OK;
}

pirls_status pirls_fit_total(pirls_context *context, const pirls_fitted *rows,
                             const pirls_family *family, int64_t predictor, pirls_scale scale,
                             double *totals, double *gradients, pirls_error *error) {
    PIRLS_REQUIRE(rows, error);
    const pirls_fit *fit = rows->fit;
    const pirls_data *data = rows->data;
    PIRLS_REQUIRE(fit, error);
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(totals, error);
    PIRLS_REQUIRE(gradients, error);
    PIRLS_TRY(check_weights(rows, error));
    const pirls_response offset = {.offset = rows->response.offset};
    const pirls_joint_call call = {context, fit, data, family, PIRLS_BACKEND_CPU, &offset, error};
    if ((unsigned)scale > PIRLS_SCALE_LINK || predictor < -1 || (predictor > 0 && !data->joint))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown predictor or scale. Fix: count predictors from 0, or give -1 "
                          "for the mean, and use response or link.");
    if (scale == PIRLS_SCALE_LINK && predictor < 0) predictor = 0;
    int64_t classes = pirls_family_classes(family);
    int64_t outputs = predictor < 0 && classes > 0 ? classes : 1;
    pirls_clear(outputs, totals);
    pirls_clear(outputs * fit->columns, gradients);
    if (pirls_joint_takes(&call))
        return pirls_joint_total(&call, rows->response.weights, predictor, scale, totals,
                                 gradients);
    PIRLS_TRY(pirls_byrow_check_columns(data, fit, error));
    bool is_linear = scale == PIRLS_SCALE_LINK || strcmp(fit->link, "identity") == 0;
    if (fit->absorbed && !is_linear)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "margins of the mean would need the covariance of the absorbed effects, "
            "which the fit does not have. Fix: ask for the scale \"link\", or give the "
            "factors as ordinary terms, as in x + C(g).");
    if (data->random_count > 0)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the fit keeps no covariance of its random effects. Fix: leave them out of "
            "the design, for the population's margins.");
    double *memory = pirls_alloc(2 * data->rows, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = add_up(context, rows, family, is_linear, memory, memory + data->rows,
                                 totals, gradients, error);
    pirls_free(memory);
    return status;
}
