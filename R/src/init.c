/* The routines that R may call. Those that reach the core take one request. */
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "call.h"
#include "values.h"

#define FITS(X) X(fit) X(covariance) X(estimates) X(predict) X(diagnose) X(sandwich) X(compare)
#define FAMILIES(X) X(describe) X(apply) X(from_counts) X(rows) X(validate)
#define SEVERAL(X) X(path) X(predict_several) X(many) X(predict_limits) X(profile) X(effects) X(edf)
#define COLUMNS(X) X(take) X(gaps) X(distinct) X(used) X(marks) X(mirror)
#define OTHERS(X) X(influence) X(quantile_residuals) X(scores) X(check_rows) X(constant) X(probe)
#define ROUTINES(X) FITS(X) FAMILIES(X) SEVERAL(X) COLUMNS(X) OTHERS(X) X(mixture) X(test_smooths)

#define DEFINE(name)                                                                               \
    static SEXP call_##name(SEXP request) { return r_run(r_##name, request); }
ROUTINES(DEFINE)

static SEXP release(void) {
    r_release();
    return R_NilValue;
}

static SEXP limits(void) {
    SEXP result = PROTECT(r_list(4));
    r_put(result, "max_width", Rf_ScalarReal(PIRLS_MAX_WIDTH));
    r_put(result, "max_columns", Rf_ScalarReal(PIRLS_MAX_COLUMNS));
    r_put(result, "max_levels", Rf_ScalarReal(PIRLS_MAX_LEVELS));
    r_put(result, "max_factors", Rf_ScalarInteger(PIRLS_MAX_FACTORS));
    UNPROTECT(1);
    return result;
}

#define PLAIN(name, function, count) {name, (DL_FUNC)(void (*)(void))(function), count},
#define ENTRY(name) PLAIN(#name, call_##name, 1)
#define VALUE(name, count) PLAIN(#name, r_##name, count)
#define VALUES                                                                                     \
    VALUE(lazy, 5) VALUE(stand_in, 2) VALUE(state_of, 1) VALUE(copy, 1) VALUE(addresses, 1)
static const R_CallMethodDef routines[] = {PLAIN("release", release, 0) PLAIN("limits", limits, 0)
                                               VALUES ROUTINES(ENTRY){NULL, NULL, 0}};

attribute_visible void R_init_pirls(DllInfo *library) {
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
    r_register_lazy(library);
}
