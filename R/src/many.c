/* Many models on one design. R keeps their numbers. */
#include "call.h"

static SEXP many_as_list(const pirls_many *many, int64_t columns) {
    int64_t count = pirls_many_count(many);
    SEXP result = PROTECT(r_list(9));
    r_put(result, "coefficients", r_doubles(pirls_many_coef(many), count * columns));
    r_put(result, "se", r_doubles(pirls_many_se(many), count * columns));
    r_put(result, "deviance", r_doubles(pirls_many_deviance(many), count));
    r_put(result, "dispersion", r_doubles(pirls_many_dispersion(many), count));
    r_put(result, "theta", r_doubles(pirls_many_theta(many), count));
    r_put(result, "df_test", r_doubles(pirls_many_df_test(many), count));
    r_put(result, "backend", r_text(pirls_backend_name(pirls_many_backend(many))));
    SEXP outcomes = r_put(result, "outcome", Rf_allocVector(STRSXP, count));
    for (int64_t k = 0; k < count; k++)
        SET_STRING_ELT(outcomes, k, Rf_mkChar(pirls_outcome_name(pirls_many_outcome(many, k))));
    SEXP limits = r_put(result, "limits", Rf_allocVector(VECSXP, count));
    for (int64_t k = 0; k < count; k++) {
        int64_t length = 0;
        const double *values = pirls_many_limits(many, k, &length);
        if (values) SET_VECTOR_ELT(limits, k, r_doubles(values, length));
    }
    UNPROTECT(1);
    return result;
}

SEXP r_many(r_call *call) {
    SEXP request = call->request;
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    pirls_many_options options = PIRLS_MANY_OPTIONS_INIT;
    options.backend = r_integer(request, "backend");
    options.curvature = r_integer(request, "curvature");
    options.layout = PIRLS_COLUMN_MAJOR;
    options.max_iterations = r_integer(request, "maxit");
    options.tolerance = r_double(request, "tolerance");
    options.penalty = r_array(request, "penalty");
    options.params = r_array(request, "params");
    options.progress = r_progress;
    options.user = call;
    R_TRY(pirls_fit_many(call->context, call->data, call->family, &response,
                         r_integer(request, "models"), &options, &call->many, &call->error));
    return many_as_list(call->many, pirls_data_columns(call->data));
}

/* The predictions of one model that has an aliased or infinite coefficient. */
SEXP r_predict_limits(r_call *call) {
    SEXP request = call->request;
    R_TRY(r_model(call));
    int64_t rows = pirls_data_rows(call->data);
    SEXP result = PROTECT(r_list(2));
    double *values = REAL(r_put(result, "fit", Rf_allocVector(REALSXP, rows)));
    uint8_t *undetermined = RAW(r_put(result, "undetermined", Rf_allocVector(RAWSXP, rows)));
    pirls_status status = pirls_data_predict_limits(
        call->context, call->data, call->family, r_integer(request, "backend"),
        r_array(request, "limits"), r_array(request, "offset"), r_integer(request, "scale"), values,
        undetermined, &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}
