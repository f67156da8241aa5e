/* Fitting, and the results of a fit that R holds as bytes. */
#include "call.h"

static const struct {
    const char *name;
    double (*get)(const pirls_fit *);
} numbers[] = {{"deviance", pirls_fit_deviance},
               {"objective", pirls_fit_objective},
               {"null_deviance", pirls_fit_null_deviance},
               {"dispersion", pirls_fit_dispersion},
               {"pearson_dispersion", pirls_fit_pearson_dispersion},
               {"loglik", pirls_fit_loglik},
               {"aic", pirls_fit_aic},
               {"df_loglik", pirls_fit_df_loglik},
               {"theta", pirls_fit_theta},
               {"theta_se", pirls_fit_theta_se},
               {"criterion", pirls_fit_criterion},
               {"edf", pirls_fit_edf},
               {"df_residual", pirls_fit_df_residual},
               {"df_null", pirls_fit_df_null},
               {"df_test", pirls_fit_df_test}};
enum { NUMBERS = sizeof numbers / sizeof *numbers };

static SEXP fit_as_list(const pirls_fit *fit, int64_t predictors) {
    SEXP result = PROTECT(r_list(NUMBERS + 19));
    for (int k = 0; k < NUMBERS; k++)
        r_put(result, numbers[k].name, Rf_ScalarReal(numbers[k].get(fit)));
    r_put(result, "observations", Rf_ScalarInteger((int)pirls_fit_observations(fit)));
    r_put(result, "rank", Rf_ScalarInteger((int)pirls_fit_rank(fit)));
    r_put(result, "iterations", Rf_ScalarInteger((int)pirls_fit_iterations(fit)));
    r_put(result, "passes", Rf_ScalarInteger((int)pirls_fit_passes(fit, PIRLS_PASS_ALL)));
    r_put(result, "outcome", r_text(pirls_outcome_name(pirls_fit_outcome(fit))));
    r_put(result, "advice", r_text(pirls_fit_advice(fit)));
    r_put(result, "backend", r_text(pirls_backend_name(pirls_fit_backend(fit))));
    r_put(result, "backend_reason", r_text(pirls_fit_backend_reason(fit)));
    r_put(result, "observed",
          Rf_ScalarLogical(pirls_fit_covariance_curvature(fit) == PIRLS_OBSERVED));

    r_put(result, "iterative", Rf_ScalarLogical(pirls_fit_is_iterative(fit)));
    int64_t first = 0, count = pirls_fit_eliminated(fit, &first);
    int *span = INTEGER(r_put(result, "eliminated", Rf_allocVector(INTSXP, 2)));
    span[0] = (int)first;
    span[1] = (int)count;

    count = pirls_fit_columns(fit);
    r_put(result, "coef", r_doubles(pirls_fit_coef(fit), count));
    r_put(result, "column_edf", r_doubles(pirls_fit_column_edf(fit), count));
    int *at_bound = INTEGER(r_put(result, "at_bound", Rf_allocVector(INTSXP, count)));
    for (int64_t j = 0; j < count; j++) at_bound[j] = pirls_fit_at_bound(fit, j);
    int *tied = LOGICAL(r_put(result, "tied", Rf_allocVector(LGLSXP, count)));
    for (int64_t j = 0; j < count; j++) tied[j] = pirls_fit_tied(fit, j);

    int *diverges = LOGICAL(r_put(result, "diverges", Rf_allocVector(LGLSXP, predictors)));
    for (int64_t k = 0; k < predictors; k++) diverges[k] = pirls_fit_diverges(fit, k);

    const double *smoothing = pirls_fit_smoothing(fit, &count);
    r_put(result, "smoothing", r_doubles(smoothing, count));

    const int64_t *rows = pirls_fit_flagged_rows(fit, &count);
    int *flagged = INTEGER(r_put(result, "flagged", Rf_allocVector(INTSXP, count)));
    for (int64_t k = 0; k < count; k++) flagged[k] = (int)rows[k] + 1;

    count = pirls_fit_save(fit, NULL, 0);
    pirls_fit_save(fit, RAW(r_put(result, "bytes", Rf_allocVector(RAWSXP, count))), count);
    UNPROTECT(1);
    return result;
}

static const pirls_smooth *smooths_of(SEXP from) {
    pirls_smooth *smooths = (pirls_smooth *)R_alloc(Rf_length(from), sizeof *smooths);
    for (int k = 0; k < Rf_length(from); k++) {
        SEXP smooth = VECTOR_ELT(from, k);
        smooths[k] = (pirls_smooth){.matrix = r_array(smooth, "matrix"),
                                    .first = r_integer(smooth, "skip"),
                                    .columns = Rf_ncols(r_field(smooth, "matrix"))};
    }
    return smooths;
}

static pirls_options options_of(r_call *call) {
    SEXP request = call->request;
    pirls_options options = PIRLS_OPTIONS_INIT;
    options.backend = r_integer(request, "backend");
    options.curvature = r_integer(request, "curvature");
    options.null_model = r_integer(request, "intercept") ? PIRLS_NULL_INTERCEPT : PIRLS_NULL_OFFSET;
    options.max_iterations = r_integer(request, "maxit");
    options.tolerance = r_double(request, "tolerance");
    options.start = r_array(request, "start");
    options.penalty = r_array(request, "penalty");
    options.diagonal_penalty = r_array(request, "diagonal_penalty");
    options.penalty_columns = r_array(request, "penalty_columns");
    options.smooths = smooths_of(r_field(request, "smooths"));
    options.smooth_count = Rf_length(r_field(request, "smooths"));
    options.select = r_integer(request, "select");
    options.method = r_integer(request, "method");
    options.counts_selection = r_integer(request, "counts_selection");
    options.firth = r_integer(request, "firth");
    options.lower = r_array(request, "lower");
    options.upper = r_array(request, "upper");
    if (pirls_family_takes_trials(call->family)) options.trials = r_array(request, "trials");
    options.progress = r_progress;
    options.user = call;
    return options;
}

SEXP r_fit(r_call *call) {
    R_TRY(r_model(call));
    pirls_response response = r_response(call->request);
    pirls_options options = options_of(call);
    R_TRY(pirls_fit_create(call->context, call->data, call->family, &response, &options, &call->fit,
                           &call->error));
    if (!r_integer(call->request, "defers_edf"))
        R_TRY(pirls_fit_solve_edf(call->context, call->fit, call->data, call->family,
                                  options.backend, &response, &call->error));
    return fit_as_list(call->fit, pirls_family_predictor_count(call->family));
}

/* The fit again, with the degrees of freedom that were deferred. */
SEXP r_edf(r_call *call) {
    SEXP request = call->request, bytes = r_field(request, "fit");
    R_TRY(pirls_fit_load(RAW(bytes), XLENGTH(bytes), &call->fit, &call->error));
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    R_TRY(pirls_fit_solve_edf(call->context, call->fit, call->data, call->family,
                              r_integer(request, "backend"), &response, &call->error));
    return fit_as_list(call->fit, 1);
}

/* The coefficients at each of `z` in the profile of `column`, which counts from 1. */
SEXP r_profile(r_call *call) {
    SEXP request = call->request, bytes = r_field(request, "fit"), z = r_field(request, "z");
    R_TRY(pirls_fit_load(RAW(bytes), XLENGTH(bytes), &call->fit, &call->error));
    R_TRY(r_model(call));
    const pirls_options options = options_of(call);
    const pirls_refit refit = {.size = sizeof refit,
                               .fitted = {call->fit, call->data, r_response(request)},
                               .family = call->family,
                               .options = &options};
    int count = Rf_length(z), width = (int)pirls_fit_columns(call->fit);
    int64_t *columns = (int64_t *)R_alloc(count, sizeof *columns);
    for (int k = 0; k < count; k++) columns[k] = r_integer(request, "column") - 1;
    SEXP result = PROTECT(r_list(2));
    double *limits = REAL(r_put(result, "limits", r_vector(REALSXP, count)));
    double *coef = REAL(r_put(result, "coef", Rf_allocMatrix(REALSXP, width, count)));
    pirls_status status = pirls_fit_profile(call->context, &refit, columns, REAL_RO(z), count,
                                            limits, coef, &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

/* A column of predictions for each column of the matrix `coef`. */
SEXP r_predict_several(r_call *call) {
    SEXP request = call->request, coef = r_field(request, "coef");
    R_TRY(r_model(call));
    int64_t rows = r_prediction_length(call, r_integer(request, "scale")), columns = Rf_nrows(coef);
    SEXP result = PROTECT(Rf_allocMatrix(REALSXP, (int)rows, Rf_ncols(coef)));
    pirls_status status = PIRLS_OK;
    for (int64_t k = 0; k < Rf_ncols(coef) && status == PIRLS_OK; k++) {
        R_CheckUserInterrupt();
        pirls_array one = {.values = REAL_RO(coef) + k * columns, .length = columns};
        status =
            pirls_data_predict(call->context, call->data, call->family,
                               r_integer(request, "backend"), one, r_array(request, "offset"),
                               r_integer(request, "scale"), REAL(result) + k * rows, &call->error);
    }
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_check_rows(r_call *call) {
    SEXP request = call->request, bytes = r_field(request, "fit");
    R_TRY(pirls_fit_load(RAW(bytes), XLENGTH(bytes), &call->fit, &call->error));
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    R_TRY(pirls_fit_check_rows(call->context, call->fit, call->data, call->family,
                               r_integer(request, "backend"), &response, &call->error));
    return R_NilValue;
}

SEXP r_constant(r_call *call) {
    int64_t column = -1;
    R_TRY(r_data(call->request, &call->data, &call->error));
    R_TRY(pirls_data_constant(call->context, call->data, &column, &call->error));
    return Rf_ScalarInteger((int)column + 1);
}
