/* Copies of a table's columns on the card, which R holds as external pointers. */
#include <stdio.h>

#include "call.h"
#include "values.h"

static void free_mirror(SEXP pointer) {
    pirls_mirror_destroy(R_ExternalPtrAddr(pointer));
    R_ClearExternalPtr(pointer);
}

/* The pointer keeps the values alive, since the core knows a mirror by their address. */
SEXP r_mirror(r_call *call) {
    SEXP values = r_field(call->request, "values");
    pirls_array array = r_values(values);
    SEXP pointer = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, values));
    R_RegisterCFinalizer(pointer, free_mirror);
    pirls_mirror *mirror = NULL;
    pirls_status status = pirls_mirror_create(call->context, array, &mirror, &call->error);
    R_SetExternalPtrAddr(pointer, mirror);
    UNPROTECT(1);
    return status == PIRLS_OK ? pointer : NULL;
}

pirls_status r_use_mirrors(r_call *call) {
    SEXP given = r_field(call->request, "mirrors");
    const pirls_mirror **mirrors = (const pirls_mirror **)R_alloc(Rf_length(given), sizeof(void *));
    for (int k = 0; k < Rf_length(given); k++) mirrors[k] = R_ExternalPtrAddr(VECTOR_ELT(given, k));
    return pirls_context_set_mirrors(call->context, mirrors, Rf_length(given), &call->error);
}

SEXP r_addresses(SEXP columns) {
    SEXP result = PROTECT(Rf_allocVector(STRSXP, Rf_xlength(columns)));
    for (R_xlen_t k = 0; k < XLENGTH(result); k++) {
        SEXP x = VECTOR_ELT(columns, k);
        char text[32];
        (void)snprintf(text, sizeof text, "%p", Rf_isVectorAtomic(x) ? DATAPTR_RO(x) : (void *)x);
        SET_STRING_ELT(result, k, Rf_mkChar(text));
    }
    UNPROTECT(1);
    return result;
}
