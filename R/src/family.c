/* Families: from their description in R, and what they give without a fit. */
#include <string.h>

#include "call.h"

static const char **strings_of(SEXP x) {
    const char **strings = (const char **)R_alloc(Rf_length(x), sizeof *strings);
    for (int k = 0; k < Rf_length(x); k++) strings[k] = Rf_translateCharUTF8(STRING_ELT(x, k));
    return strings;
}

static const char **param_names(SEXP params) {
    return strings_of(Rf_getAttrib(params, R_NamesSymbol));
}

static pirls_status make_joint(SEXP from, pirls_family **family, pirls_error *error) {
    SEXP predictors = r_field(from, "predictors"), columns = r_field(from, "columns");
    SEXP params = r_field(from, "params");
    pirls_likelihood_spec spec = PIRLS_LIKELIHOOD_SPEC_INIT;
    spec.builtin = r_string(from, "name");
    spec.link = r_string(from, "link");
    spec.classes = Rf_isNull(r_field(from, "classes")) ? 0 : r_integer(from, "classes");
    spec.loglik = r_string(from, "loglik");
    spec.body = r_string(from, "body");
    spec.mean = r_string(from, "mean");
    spec.predictor_count = Rf_length(predictors);
    spec.predictor_names = param_names(predictors);
    spec.predictor_links = strings_of(predictors);
    spec.predictor_starts = r_array(from, "starts").values;
    spec.column_count = Rf_length(columns);
    spec.column_names = strings_of(columns);
    spec.param_count = Rf_length(params);
    spec.param_names = param_names(params);
    spec.param_values = REAL(params);
    return pirls_family_create_likelihood(&spec, family, error);
}

static pirls_status make_builtin(SEXP from, pirls_family **family, pirls_error *error) {
    SEXP params = r_field(from, "params");
    const char **names = param_names(params);
    R_PASS(pirls_family_create(r_string(from, "name"), r_string(from, "link"), family, error));
    for (int k = 0; k < Rf_length(params); k++)
        R_PASS(pirls_family_set_param(*family, names[k], REAL(params)[k], error));
    return PIRLS_OK;
}

/* A family that runs through own_values() of R/own.R, and what it is being asked. */
typedef struct own {
    r_call *call;
    SEXP spec;
    int64_t count;
    const double *eta, *y, *weights;
    const pirls_family_values *out;
} own;

static SEXP ask_r(void *argument) {
    const own *asked = argument;
    const pirls_family_values *out = asked->out;
    double *arrays[] = {out->start, out->mu, out->slope, out->variance, out->dev};
    enum { ARRAYS = sizeof arrays / sizeof *arrays };
    SEXP wanted = PROTECT(Rf_allocVector(LGLSXP, ARRAYS + 1));
    for (int k = 0; k < ARRAYS; k++) LOGICAL(wanted)[k] = arrays[k] != NULL;
    LOGICAL(wanted)[ARRAYS] = out->valid != NULL;
    SEXP eta = PROTECT(r_doubles(asked->eta, asked->count));
    SEXP y = PROTECT(r_doubles(asked->y, asked->count));
    SEXP weights = PROTECT(r_doubles(asked->weights, asked->count));
    SEXP home = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("pirls"))));
    SEXP form = PROTECT(Rf_lang6(Rf_install("own_values"), asked->spec, eta, y, weights, wanted));
    SEXP values = PROTECT(Rf_eval(form, home));
    int next = 0;
    for (int k = 0; k < ARRAYS; k++)
        if (arrays[k])
            memcpy(arrays[k], REAL_RO(VECTOR_ELT(values, next++)),
                   (size_t)asked->count * sizeof(double));
    if (out->valid) *out->valid = REAL_ELT(VECTOR_ELT(values, next), 0) != 0;
    UNPROTECT(8);
    return R_NilValue;
}

static pirls_status evaluate_own(int64_t count, const double *eta, const double *y,
                                 const double *weights, const pirls_family_values *out, void *user,
                                 pirls_error *error) {
    (void)error;
    const own *family = user;
    own asked = {family->call, family->spec, count, eta, y, weights, out};
    return r_guard(family->call, ask_r, &asked) ? PIRLS_OK : PIRLS_ERROR_CANCELLED;
}

static pirls_status make_own(r_call *call, SEXP from, pirls_family **family) {
    own *user = (own *)R_alloc(1, sizeof *user);
    *user = (own){.call = call, .spec = from};
    pirls_callback callback = PIRLS_CALLBACK_INIT;
    callback.evaluate = evaluate_own;
    callback.user = user;
    callback.estimate_dispersion = r_integer(from, "estimate_dispersion");
    callback.eta_lower = REAL(r_field(from, "eta_range"))[0];
    callback.eta_upper = REAL(r_field(from, "eta_range"))[1];
    return pirls_family_create_callback(&callback, family, &call->error);
}

pirls_status r_family(r_call *call, SEXP from, pirls_family **family) {
    if (r_integer(from, "joint") == TRUE) return make_joint(from, family, &call->error);
    if (!Rf_isNull(r_field(from, "own"))) return make_own(call, from, family);
    pirls_spec spec = PIRLS_SPEC_INIT;
    spec.spec_id = r_string(from, "spec_id");
    if (r_string(from, "name")) {
        if (r_integer(from, "generated") != TRUE) return make_builtin(from, family, &call->error);
        pirls_family_destroy(call->builtin);
        call->builtin = NULL;
        R_PASS(make_builtin(from, &call->builtin, &call->error));
        spec.builtin = call->builtin;
    } else {
        SEXP params = r_field(from, "params"), range = r_field(from, "eta_range");
        spec.body = r_string(from, "body");
        spec.mean = r_string(from, "mean");
        spec.deviance = r_string(from, "deviance");
        spec.variance = r_string(from, "variance");
        spec.start = r_string(from, "start");
        spec.loglik = r_string(from, "loglik");
        spec.param_count = Rf_length(params);
        spec.param_names = param_names(params);
        spec.param_values = REAL(params);
        spec.estimate_dispersion = r_integer(from, "estimate_dispersion");
        spec.eta_lower = REAL(range)[0];
        spec.eta_upper = REAL(range)[1];
    }
    return pirls_family_create_custom(&spec, family, &call->error);
}

SEXP r_describe(r_call *call) {
    R_TRY(r_family(call, r_field(call->request, "family"), &call->family));
    SEXP result = PROTECT(r_list(8));
    r_put(result, "etas", Rf_ScalarInteger((int)pirls_family_eta_count(call->family)));
    int count = (int)pirls_family_predictor_count(call->family);
    SEXP links = r_put(result, "links", r_list(count));
    for (int k = 0; k < count; k++)
        r_put(links, pirls_family_predictor_name(call->family, k),
              r_text(pirls_family_predictor_link(call->family, k)));
    count = (int)pirls_family_column_count(call->family);
    SEXP gaps = r_put(result, "gaps", r_list(count));
    for (int k = 0; k < count; k++)
        r_put(gaps, pirls_family_column_name(call->family, k),
              Rf_ScalarLogical(pirls_family_column_takes_gaps(call->family, k)));
    count = (int)pirls_family_param_count(call->family);
    SEXP params = r_put(result, "params", r_list(count));
    for (int k = 0; k < count; k++)
        r_put(params, pirls_family_param_name(call->family, k),
              Rf_ScalarReal(pirls_family_param_value(call->family, k)));
    r_put(result, "takes_trials", Rf_ScalarLogical(pirls_family_takes_trials(call->family)));
    r_put(result, "link", r_text(pirls_family_link(call->family)));
    r_put(result, "spec_id", r_text(pirls_family_spec_id(call->family)));
    r_put(result, "body", r_text(pirls_family_body(call->family)));
    UNPROTECT(1);
    return result;
}

SEXP r_apply(r_call *call) {
    R_TRY(r_family(call, r_field(call->request, "family"), &call->family));
    pirls_array x = r_array(call->request, "x");
    SEXP result = r_doubles(x.values, x.length);
    R_TRY(pirls_family_apply(call->family, r_integer(call->request, "mapping"), x.length,
                             REAL(result), REAL(result), &call->error));
    return result;
}

SEXP r_from_counts(r_call *call) {
    SEXP request = call->request, result = PROTECT(r_list(3));
    pirls_array successes = r_array(request, "successes");
    double *y = REAL(r_put(result, "y", Rf_allocVector(REALSXP, successes.length)));
    double *weights = REAL(r_put(result, "weights", Rf_allocVector(REALSXP, successes.length)));
    double *trials = REAL(r_put(result, "trials", Rf_allocVector(REALSXP, successes.length)));
    pirls_status status = pirls_trials_from_counts(
        successes.length, successes.values, r_array(request, "failures").values,
        r_array(request, "repeats").values, y, weights, trials, &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

SEXP r_rows(r_call *call) {
    R_TRY(r_family(call, r_field(call->request, "family"), &call->family));
    SEXP request = call->request, result = PROTECT(r_list(2));
    pirls_array eta = r_array(request, "eta");
    pirls_rows out = {.mu = REAL(r_put(result, "mu", Rf_allocVector(REALSXP, eta.length)))};
    out.dev = REAL(r_put(result, "dev", Rf_allocVector(REALSXP, eta.length)));
    pirls_status status = pirls_family_rows(
        call->context, call->family, PIRLS_BACKEND_CPU, PIRLS_FISHER, eta.length, eta.values,
        r_array(request, "y").values, r_array(request, "weights").values, &out, &call->error);
    UNPROTECT(1);
    return status == PIRLS_OK ? result : NULL;
}

static SEXP check_as_list(const pirls_check *check) {
    static const char *const verdicts[] = {"passed", "failed", "skipped"};
    SEXP result = PROTECT(r_list(12));
    r_put(result, "name", r_text(check->name));
    r_put(result, "verdict", r_text(verdicts[check->verdict]));
    r_put(result, "field", r_text(check->field));
    r_put(result, "row", Rf_ScalarReal(check->row < 0 ? NA_REAL : (double)check->row + 1));
    r_put(result, "eta", Rf_ScalarReal(check->eta));
    r_put(result, "y", Rf_ScalarReal(check->y));
    r_put(result, "weight", Rf_ScalarReal(check->weight));
    r_put(result, "value", Rf_ScalarReal(check->value));
    r_put(result, "expected", Rf_ScalarReal(check->expected));
    r_put(result, "discrepancy", Rf_ScalarReal(check->discrepancy));
    r_put(result, "tolerance", Rf_ScalarReal(check->tolerance));
    r_put(result, "message", r_text(check->message));
    UNPROTECT(1);
    return result;
}

SEXP r_validate(r_call *call) {
    SEXP request = call->request;
    R_TRY(r_family(call, r_field(call->request, "family"), &call->family));
    if (!Rf_isNull(r_field(request, "against")))
        R_TRY(r_family(call, r_field(call->request, "against"), &call->against));
    pirls_validation validation = PIRLS_VALIDATION_INIT;
    validation.against = call->against;
    validation.count = r_array(request, "y").length;
    validation.eta = r_array(request, "eta").values;
    validation.y = r_array(request, "y").values;
    validation.weights = r_array(request, "weights").values;
    validation.columns = r_array(request, "columns").values;
    validation.backend = r_integer(request, "backend");
    R_TRY(pirls_family_validate(call->context, call->family, &validation, &call->report,
                                &call->error));

    int64_t count = pirls_report_count(call->report);
    SEXP result = PROTECT(r_list(2));
    r_put(result, "ok", Rf_ScalarLogical(pirls_report_ok(call->report)));
    SEXP checks = r_put(result, "checks", Rf_allocVector(VECSXP, count));
    for (int64_t k = 0; k < count; k++)
        SET_VECTOR_ELT(checks, k, check_as_list(pirls_report_check(call->report, k)));
    UNPROTECT(1);
    return result;
}
