/* Calls on a finished fit, which R holds as bytes. */
#include "call.h"

static pirls_status load(r_call *call, const char *name, pirls_fit **fit) {
    SEXP bytes = r_field(call->request, name);
    return pirls_fit_load(RAW(bytes), XLENGTH(bytes), fit, &call->error);
}

SEXP r_unscaled_covariance(r_call *call) {
    R_TRY(load(call, "fit", &call->fit));
    int columns = (int)pirls_fit_columns(call->fit);
    SEXP result = Rf_allocMatrix(REALSXP, columns, columns);
    pirls_fit_unscaled_covariance(call->fit, REAL(result));
    return result;
}

SEXP r_predict(r_call *call) {
    SEXP request = call->request;
    R_TRY(load(call, "fit", &call->fit));
    R_TRY(r_model(call));
    int64_t rows = pirls_data_rows(call->data);
    bool with_se = r_integer(request, "se");
    SEXP result = PROTECT(r_list(1 + with_se));
    double *values = REAL(r_put(result, "fit", Rf_allocVector(REALSXP, rows)));
    double *se = with_se ? REAL(r_put(result, "se.fit", Rf_allocVector(REALSXP, rows))) : NULL;
    pirls_status status = pirls_fit_predict(
        call->context, call->fit, call->data, call->family, r_integer(request, "backend"),
        r_array(request, "offset"), r_integer(request, "scale"), values, se, &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_diagnose(r_call *call) {
    SEXP request = call->request;
    R_TRY(load(call, "fit", &call->fit));
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    SEXP result = PROTECT(Rf_allocVector(REALSXP, pirls_data_rows(call->data)));
    pirls_status status = pirls_fit_diagnose(
        call->context, call->fit, call->data, call->family, r_integer(request, "backend"),
        &response, r_integer(request, "what"), REAL(result), &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_sandwich(r_call *call) {
    SEXP request = call->request;
    R_TRY(load(call, "fit", &call->fit));
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    int columns = (int)pirls_fit_columns(call->fit);
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, columns, columns));
    pirls_status status =
        pirls_fit_sandwich(call->context, call->fit, call->data, call->family,
                           r_integer(request, "backend"), &response, r_integer(request, "kind"),
                           r_array(request, "clusters"), REAL(result), &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_compare(r_call *call) {
    double statistic = 0, df = 0;
    R_TRY(load(call, "smaller", &call->fit));
    R_TRY(load(call, "larger", &call->larger));
    R_TRY(pirls_fit_compare(call->fit, call->larger, &statistic, &df, &call->error));
    SEXP result = Rf_allocVector(REALSXP, 2);
    REAL(result)[0] = statistic;
    REAL(result)[1] = df;
    return result;
}
