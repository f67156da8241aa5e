/* Elastic-net paths. R keeps their numbers. */
#include "call.h"

static SEXP path_as_list(const pirls_path *path, int64_t columns) {
    int64_t count = pirls_path_count(path);
    SEXP result = PROTECT(r_list(14));
    r_put(result, "coefficients", r_doubles(pirls_path_coef(path), count * columns));
    r_put(result, "lambdas", r_doubles(pirls_path_lambdas(path), count));
    r_put(result, "deviance", r_doubles(pirls_path_deviance(path), count));
    r_put(result, "objective", r_doubles(pirls_path_objective(path), count));
    r_put(result, "null.deviance", Rf_ScalarReal(pirls_path_null_deviance(path)));
    r_put(result, "cv_deviance", r_doubles(pirls_path_cv_deviance(path), count));
    r_put(result, "cv_se", r_doubles(pirls_path_cv_se(path), count));
    for (int errors = 0; errors <= 1; errors++) {
        int64_t choice = pirls_path_cv_choice(path, errors);
        r_put(result, errors ? "index_1se" : "index_min",
              choice < 0 ? Rf_allocVector(INTSXP, 0) : Rf_ScalarInteger((int)choice + 1));
    }
    r_put(result, "backend", r_text(pirls_backend_name(pirls_path_backend(path))));
    r_put(result, "passes", Rf_ScalarInteger((int)pirls_path_passes(path, PIRLS_PASS_ALL)));
    int *nonzero = INTEGER(r_put(result, "nonzero", Rf_allocVector(INTSXP, count)));
    SEXP outcomes = r_put(result, "outcome", Rf_allocVector(STRSXP, count));
    SEXP limits = r_put(result, "limits", Rf_allocVector(VECSXP, count));
    for (int64_t k = 0; k < count; k++) {
        int64_t length = 0;
        const double *values = pirls_path_limits(path, k, &length);
        if (values) SET_VECTOR_ELT(limits, k, r_doubles(values, length));
        nonzero[k] = (int)pirls_path_nonzero(path)[k];
        SET_STRING_ELT(outcomes, k, Rf_mkChar(pirls_outcome_name(pirls_path_outcome(path, k))));
    }
    UNPROTECT(1);
    return result;
}

SEXP r_path(r_call *call) {
    SEXP request = call->request;
    R_TRY(r_model(call));
    pirls_response response = r_response(request);
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.l1_ratio = r_double(request, "l1_ratio");
    options.standardize = r_integer(request, "standardize");
    options.lambdas = r_array(request, "lambdas");
    options.lambda_count = r_integer(request, "lambda_count");
    options.lambda_min_ratio = r_double(request, "lambda_min_ratio");
    options.penalty_factor = r_array(request, "penalty_factor");
    options.folds = r_array(request, "folds");
    options.fold_count = r_integer(request, "fold_count");
    options.seed = (uint64_t)r_integer(request, "seed");
    options.backend = r_integer(request, "backend");
    options.max_iterations = r_integer(request, "maxit");
    options.tolerance = r_double(request, "tolerance");
    options.lower = r_array(request, "lower");
    options.upper = r_array(request, "upper");
    options.progress = r_progress;
    options.user = call;
    R_TRY(pirls_path_create(call->context, call->data, call->family, &response, &options,
                            &call->path, &call->error));
    int64_t classes = pirls_family_classes(call->family);
    return path_as_list(call->path, pirls_data_columns(call->data) * (classes > 0 ? classes : 1));
}
