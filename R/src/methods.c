/* Calls on a finished fit, which R holds as bytes. */
#include "call.h"

static pirls_status load(SEXP from, pirls_fit **fit, pirls_error *error) {
    SEXP bytes = r_field(from, "fit");
    return pirls_fit_load(RAW(bytes), XLENGTH(bytes), fit, error);
}

/* The request's `columns`, which count from 1. */
static int64_t *listed_columns(SEXP request, int *count) {
    SEXP given = r_field(request, "columns");
    *count = Rf_length(given);
    int64_t *columns = (int64_t *)R_alloc(*count + 1, sizeof *columns);
    for (int k = 0; k < *count; k++) columns[k] = INTEGER_ELT(given, k) - 1;
    return columns;
}

SEXP r_covariance(r_call *call) {
    R_TRY(load(call->request, &call->fit, &call->error));
    int count = 0, kind = r_integer(call->request, "kind");
    const int64_t *columns = listed_columns(call->request, &count);
    /* Only a fit that holds no covariance comes with its rows. */
    int solves = !Rf_isNull(r_field(call->request, "y"));
    if (solves) R_TRY(r_model(call));
    const pirls_fitted fitted = {call->fit, call->data, r_response(call->request)};
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, count, count));
    pirls_status status =
        solves
            ? pirls_fit_solve_covariance(call->context, &fitted, call->family,
                                         r_integer(call->request, "backend"), kind, columns, count,
                                         REAL(result), &call->error)
            : pirls_fit_covariance_of(call->fit, kind, columns, count, REAL(result), &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

/* The finite stand-ins of the coefficients, and the standard errors. */
SEXP r_estimates(r_call *call) {
    R_TRY(load(call->request, &call->fit, &call->error));
    int64_t columns = pirls_fit_columns(call->fit);
    SEXP result = PROTECT(r_list(2));
    r_put(result, "finite", r_doubles(pirls_fit_finite_coef(call->fit), columns));
    r_put(result, "se", r_doubles(pirls_fit_se(call->fit), columns));
    UNPROTECT(1);
    return result;
}

/* `columns` has the first of each term, and `widths` and `kinds` the rest. Gives a test a column.
 */
SEXP r_test_smooths(r_call *call) {
    R_TRY(load(call->request, &call->fit, &call->error));
    int count = 0;
    const int64_t *firsts = listed_columns(call->request, &count);
    SEXP widths = r_field(call->request, "widths"), kinds = r_field(call->request, "kinds");
    pirls_smooth_term *terms = (pirls_smooth_term *)R_alloc(count + 1, sizeof *terms);
    for (int k = 0; k < count; k++)
        terms[k] = (pirls_smooth_term){
            .first = firsts[k], .columns = INTEGER_ELT(widths, k), .kind = INTEGER_ELT(kinds, k)};
    SEXP result = Rf_allocMatrix(REALSXP, sizeof(pirls_smooth_test) / sizeof(double), count);
    R_TRY(pirls_fit_test_smooths(call->fit, terms, count, (pirls_smooth_test *)REAL(result),
                                 &call->error));
    return result;
}

/* The positions, from 1, of the marks that are set. */
static SEXP marked(const uint8_t *marks, int64_t rows) {
    R_xlen_t count = 0;
    for (int64_t i = 0; i < rows; i++) count += marks[i];
    SEXP result = r_vector(INTSXP, count);
    for (int64_t i = 0, k = 0; k < count; i++)
        if (marks[i]) INTEGER(result)[k++] = (int)i + 1;
    return result;
}

/* Of the mean, or of the `predictor`, which counts from 1, if the request has one. */
SEXP r_predict(r_call *call) {
    SEXP request = call->request;
    R_TRY(load(call->request, &call->fit, &call->error));
    R_TRY(r_model(call));
    SEXP trained = r_field(request, "trained"); /* for errors that count random effects */
    if (!Rf_isNull(trained)) R_TRY(r_model_of(call, trained, &call->against, &call->smaller_data));
    int predictor = r_integer(request, "predictor"), scale = r_integer(request, "scale");
    int backend = r_integer(request, "backend");
    int64_t rows = pirls_data_rows(call->data);
    int64_t length = predictor > 0 ? rows : r_prediction_length(call, scale);
    bool with_se = r_integer(request, "se");
    SEXP result = PROTECT(r_list(1 + with_se));
    double *values = REAL(r_put(result, "fit", r_vector(REALSXP, length)));
    double *se = with_se ? REAL(r_put(result, "se.fit", r_vector(REALSXP, length))) : NULL;
    uint8_t *marks = RAW(PROTECT(r_vector(RAWSXP, rows)));
    pirls_array offset = r_array(request, "offset");
    pirls_status status =
        !Rf_isNull(trained)
            ? pirls_fit_predict_random(
                  call->context,
                  &(pirls_fitted){call->fit, call->smaller_data, r_response(trained)}, call->data,
                  call->family, offset, scale, values, se, marks, &call->error)
        : predictor > 0
            ? pirls_fit_predict_parameter(call->context, call->fit, call->data, call->family,
                                          backend, offset, predictor - 1, scale, values, se, marks,
                                          &call->error)
            : pirls_fit_predict_marked(call->context, call->fit, call->data, call->family, backend,
                                       offset, scale, values, se, marks, &call->error);
    if (status == PIRLS_OK) {
        SEXP name = Rf_install("undetermined");
        Rf_setAttrib(result, name, marked(marks, rows));
    }
    UNPROTECT(2);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_quantile_residuals(r_call *call) {
    R_TRY(load(call->request, &call->fit, &call->error));
    R_TRY(r_model(call));
    pirls_response response = r_response(call->request);
    SEXP result = PROTECT(r_vector(REALSXP, pirls_data_rows(call->data)));
    pirls_status status = pirls_fit_quantile_residuals(
        call->context, call->fit, call->data, call->family, r_integer(call->request, "backend"),
        &response, r_integer(call->request, "seed"), REAL(result), &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_scores(r_call *call) {
    R_TRY(load(call->request, &call->fit, &call->error));
    R_TRY(r_model(call));
    pirls_response response = r_response(call->request);
    int rows = (int)pirls_data_rows(call->data), columns = (int)pirls_fit_columns(call->fit);
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, rows, columns));
    pirls_status status = pirls_fit_scores(call->context, call->fit, call->data, call->family,
                                           r_integer(call->request, "backend"), &response, NULL,
                                           REAL(result), &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_diagnose(r_call *call) {
    SEXP request = call->request;
    R_TRY(load(call->request, &call->fit, &call->error));
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    SEXP result = PROTECT(r_vector(REALSXP, pirls_data_rows(call->data)));
    pirls_status status = pirls_fit_diagnose(
        call->context, call->fit, call->data, call->family, r_integer(request, "backend"),
        &response, r_integer(request, "what"), REAL(result), &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

/* The leverages, and as many of sigma and dfbeta as `further` says. */
SEXP r_influence(r_call *call) {
    SEXP request = call->request;
    R_TRY(load(call->request, &call->fit, &call->error));
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    static const char *const names[] = {"hat", "sigma", "coefficients"};
    int rows = (int)pirls_data_rows(call->data), count = 1 + r_integer(request, "further");
    int columns = (int)pirls_fit_columns(call->fit);
    double *out[3] = {NULL};
    SEXP result = PROTECT(r_list(count));
    for (int k = 0; k < count && k < 3; k++) {
        SEXP part = k < 2 ? r_vector(REALSXP, rows) : Rf_allocMatrix(REALSXP, rows, columns);
        out[k] = REAL(r_put(result, names[k], part));
    }
    pirls_status status = pirls_fit_influence(call->context, call->fit, call->data, call->family,
                                              r_integer(request, "backend"), &response, out[0],
                                              out[1], out[2], &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

/* The `matrix`, with the members of its pirls_adjusted. */
SEXP r_sandwich(r_call *call) {
    SEXP request = call->request, given = r_field(request, "ways");
    R_TRY(load(call->request, &call->fit, &call->error));
    R_TRY(r_model(call));
    const pirls_fitted fitted = {call->fit, call->data, r_response(request)};
    pirls_array *ways = (pirls_array *)R_alloc(Rf_length(given) + 1, sizeof *ways);
    for (int k = 0; k < Rf_length(given); k++) ways[k] = r_values(VECTOR_ELT(given, k));
    int count = 0;
    pirls_sandwich_options options = {.size = sizeof options,
                                      .kind = r_integer(request, "kind"),
                                      .finite = r_integer(request, "finite"),
                                      .columns = listed_columns(request, &count)};
    options.column_count = count;
    pirls_adjusted adjusted = {0};
    SEXP result = PROTECT(r_list(6));
    double *matrix = REAL(r_put(result, "matrix", Rf_allocMatrix(REALSXP, count, count)));
    pirls_status status = pirls_fit_sandwich_ways(
        call->context, &fitted, call->family, r_integer(request, "backend"), &options, ways,
        Rf_length(given), r_integer(request, "adjustment"), matrix, &adjusted, &call->error);
    r_put(result, "df", Rf_ScalarReal(adjusted.df));
    r_put(result, "factor", Rf_ScalarReal(adjusted.factor));
    r_put(result, "parameters", Rf_ScalarReal(adjusted.parameters));
    r_put(result, "clusters", Rf_ScalarReal(adjusted.clusters));
    r_put(result, "indefinite", Rf_ScalarLogical(adjusted.indefinite));
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_compare(r_call *call) {
    double statistic = 0, df = 0;
    SEXP first = r_field(call->request, "smaller"), second = r_field(call->request, "larger");
    R_TRY(load(first, &call->fit, &call->error));
    R_TRY(load(second, &call->larger, &call->error));
    R_TRY(r_model_of(call, first, &call->against, &call->smaller_data));
    R_TRY(r_model_of(call, second, &call->family, &call->data));
    pirls_fitted smaller = {call->fit, call->smaller_data, r_response(first)};
    pirls_fitted larger = {call->larger, call->data, r_response(second)};
    R_TRY(pirls_fit_compare_nested(call->context, &smaller, &larger, call->family,
                                   r_integer(call->request, "backend"), &statistic, &df,
                                   &call->error));
    SEXP result = r_vector(REALSXP, 2);
    REAL(result)[0] = statistic;
    REAL(result)[1] = df;
    return result;
}
