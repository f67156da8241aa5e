/* One-step estimates of a fit without each of its rows. */
#include <math.h>

#include "base/error.h"
#include "base/memory.h"

typedef struct inputs {
    pirls_context *context;
    const pirls_fit *fit;
    const pirls_data *data;
    const pirls_family *family;
    pirls_backend backend;
    const pirls_response *response;
    pirls_error *error;
} inputs;

static pirls_status diagnose(const inputs *in, pirls_diagnostic what, double *values) {
    return pirls_fit_diagnose(in->context, in->fit, in->data, in->family, in->backend, in->response,
                              what, values, in->error);
}

/* Replaces each deviance residual by that of its row against the fit to the others. */
static void delete_rows(const inputs *in, const double *leverage, double *residual, double *sigma) {
    int64_t rows = pirls_data_rows(in->data);
    double deviance = 0, df = pirls_fit_df_residual(in->fit) - 1;
    for (int64_t i = 0; i < rows; i++) deviance += residual[i] * residual[i];
    for (int64_t i = 0; i < rows; i++) {
        double deleted = leverage[i] < 1 ? residual[i] / (1 - leverage[i]) : 0;
        if (sigma) sigma[i] = sqrt(fabs(fmax(deviance - residual[i] * deleted, 0) / df));
        residual[i] = deleted;
    }
}

/* Each column is X times one of the covariance, in which only the free coefficients count. */
static pirls_status move_coefficients(const inputs *in, double *pull, double *covariance,
                                      double *dfbeta) {
    int64_t rows = pirls_data_rows(in->data), p = pirls_fit_columns(in->fit);
    const double *coef = pirls_fit_coef(in->fit);
    PIRLS_TRY(diagnose(in, PIRLS_WORKING_WEIGHT, dfbeta));
    for (int64_t i = 0; i < rows; i++) pull[i] *= sqrt(fmax(dfbeta[i], 0));
    pirls_fit_finite_covariance(in->fit, covariance);
    for (int64_t j = 0; j < p; j++) {
        double *column = covariance + j * p, *change = dfbeta + j * rows;
        for (int64_t k = 0; k < p; k++)
            if (isnan(coef[k]) || pirls_fit_at_bound(in->fit, k) || pirls_fit_at_bound(in->fit, j))
                column[k] = 0;
        PIRLS_TRY(pirls_data_predict(in->context, in->data, in->family, in->backend,
                                     (pirls_array){.values = column, .length = p}, (pirls_array){0},
                                     PIRLS_SCALE_LINK, change, in->error));
        for (int64_t i = 0; i < rows; i++) change[i] *= isfinite(coef[j]) ? pull[i] : NAN;
    }
    return PIRLS_OK;
}

pirls_status pirls_fit_influence(pirls_context *context, const pirls_fit *fit,
                                 const pirls_data *data, const pirls_family *family,
                                 pirls_backend backend, const pirls_response *response,
                                 double *leverage, double *sigma, double *dfbeta,
                                 pirls_error *error) {
    PIRLS_REQUIRE(leverage, error);
    const inputs in = {context, fit, data, family, backend, response, error};
    PIRLS_TRY(diagnose(&in, PIRLS_LEVERAGE, leverage));
    int64_t rows = pirls_data_rows(data), p = dfbeta ? pirls_fit_columns(fit) : 0;
    for (int64_t i = 0; i < rows; i++)
        if (leverage[i] > 1 - 1e-10) leverage[i] = 1;
    if (!sigma && !dfbeta) return PIRLS_OK;

    double *work = pirls_alloc(rows + p * p, sizeof *work);
    if (!work) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = diagnose(&in, PIRLS_RESIDUAL_DEVIANCE, work);
    if (status == PIRLS_OK) delete_rows(&in, leverage, work, sigma);
    if (status == PIRLS_OK && dfbeta) status = move_coefficients(&in, work, work + rows, dfbeta);
    pirls_free(work);
    return status;
}
