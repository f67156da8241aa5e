/* The absorbed effects of a fit that R holds as bytes. */
#include "call.h"

SEXP r_effects(r_call *call) {
    SEXP bytes = r_field(call->request, "fit");
    R_TRY(pirls_fit_load(RAW(bytes), XLENGTH(bytes), &call->fit, &call->error));
    const pirls_absorption *found = pirls_fit_absorption(call->fit);
    if (!found) return R_NilValue;
    SEXP result = PROTECT(r_list(6));
    r_put(result, "rank", Rf_ScalarReal((double)found->rank));
    r_put(result, "components", Rf_ScalarReal((double)found->components));
    r_put(result, "singletons", Rf_ScalarReal((double)found->singletons));
    r_put(result, "kept_rows", Rf_ScalarReal((double)found->kept_rows));
    r_put(result, "small_sample", Rf_ScalarReal(found->small_sample));
    SEXP effects = r_put(result, "effects", Rf_allocVector(VECSXP, found->factors));
    for (int64_t k = 0, count = 0; k < found->factors; k++) {
        const double *values = pirls_fit_effects(call->fit, k, &count);
        SET_VECTOR_ELT(effects, k, r_doubles(values, count));
    }
    UNPROTECT(1);
    return result;
}
