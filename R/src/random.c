/* The random effects of a fit that R holds as bytes. */
#include "call.h"

SEXP r_mixture(r_call *call) {
    SEXP bytes = r_field(call->request, "fit");
    R_TRY(pirls_fit_load(RAW(bytes), XLENGTH(bytes), &call->fit, &call->error));
    const pirls_mixture *found = pirls_fit_mixture(call->fit);
    if (!found) return R_NilValue;
    int64_t count = found->terms, listed = r_integer(call->request, "modes") ? count : 0;
    SEXP result = PROTECT(r_list(6));
    r_put(result, "restricted", Rf_ScalarLogical(found->restricted != 0));
    /* A column for each term, and then one for the root of the dispersion. */
    double *ends = REAL(r_put(result, "ends", Rf_allocMatrix(REALSXP, 2, (int)count + 1)));
    double reach = r_double(call->request, "reach");
    for (int64_t k = 0; k <= count; k++)
        pirls_fit_sd_interval(call->fit, k < count ? k : -1, reach, ends + 2 * k);
    double *sd = REAL(r_put(result, "sd", Rf_allocVector(REALSXP, count)));
    double *observed = REAL(r_put(result, "observed", Rf_allocVector(REALSXP, count)));
    for (int64_t k = 0; k < count; k++) {
        sd[k] = found->term[k].sd;
        observed[k] = (double)found->term[k].observed;
    }
    SEXP modes = r_put(result, "modes", Rf_allocVector(VECSXP, listed));
    SEXP se = r_put(result, "se", Rf_allocVector(VECSXP, listed));
    for (int64_t k = 0; k < listed; k++) {
        SET_VECTOR_ELT(modes, k, r_doubles(pirls_fit_modes(call->fit, k), found->term[k].levels));
        SET_VECTOR_ELT(se, k, r_doubles(pirls_fit_modes_se(call->fit, k), found->term[k].levels));
    }
    UNPROTECT(1);
    return result;
}
