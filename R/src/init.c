/* The routines that R may call. All but `release` take one request. */
#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

#include "call.h"

#define FITS(X) X(fit) X(unscaled_covariance) X(predict) X(diagnose) X(sandwich) X(compare)
#define FAMILIES(X) X(describe) X(rows) X(validate)
#define ROUTINES(X) FITS(X) FAMILIES(X) X(path) X(predict_several) X(many) X(probe)

#define DEFINE(name)                                                                               \
    static SEXP call_##name(SEXP request) { return r_run(r_##name, request); }
ROUTINES(DEFINE)

static SEXP release(void) {
    r_release();
    return R_NilValue;
}

#define ENTRY(name) {#name, (DL_FUNC)(void (*)(void))call_##name, 1},
static const R_CallMethodDef routines[] = {{"release", (DL_FUNC)(void (*)(void))release, 0},
                                           ROUTINES(ENTRY){NULL, NULL, 0}};

attribute_visible void R_init_pirls(DllInfo *library) {
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    R_useDynamicSymbols(library, FALSE);
}
