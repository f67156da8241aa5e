/* Vectors that R code fills when they are first read, and that are saved without their values.
 *
 * data1 is a list of a state, a path and the length, and data2 the values once they are there.
 * R/lazy.R gives the state and the path their meaning. */
#include "values.h"

#include <R_ext/Altrep.h>

enum { STATE, PATH, SIZE, PARTS };

static R_altrep_class_t classes[RAWSXP + 1];

static bool has_class(SEXP x) { return TYPEOF(x) <= RAWSXP && R_SEXP(classes[TYPEOF(x)]); }

/* No one may write to the values, since they would be lost in saving. */
static SEXP make(R_altrep_class_t class, SEXP parts) {
    SEXP x = R_new_altrep(class, parts, R_NilValue);
    MARK_NOT_MUTABLE(x);
    return x;
}

static SEXP make_from(SEXPTYPE type, SEXP state, SEXP path, double length) {
    SEXP parts = PROTECT(Rf_allocVector(VECSXP, PARTS));
    SET_VECTOR_ELT(parts, STATE, state);
    SET_VECTOR_ELT(parts, PATH, path);
    SET_VECTOR_ELT(parts, SIZE, Rf_ScalarReal(length));
    SEXP x = make(classes[type], parts);
    UNPROTECT(1);
    return x;
}

static SEXP ask(const char *function, SEXP x) {
    SEXP home = PROTECT(R_FindNamespace(PROTECT(Rf_mkString("pirls"))));
    SEXP type = PROTECT(Rf_mkString(Rf_type2char(TYPEOF(x))));
    SEXP result = Rf_eval(PROTECT(Rf_lang3(Rf_install(function), R_altrep_data1(x), type)), home);
    UNPROTECT(4);
    return result;
}

static R_xlen_t length_of(SEXP x) { return (R_xlen_t)REAL(VECTOR_ELT(R_altrep_data1(x), SIZE))[0]; }

static SEXP values_of(SEXP x) {
    if (Rf_isNull(R_altrep_data2(x))) R_set_altrep_data2(x, ask("lazy_values", x));
    return R_altrep_data2(x);
}

static void *pointer(SEXP x, Rboolean writable) {
    (void)writable;
    return (void *)DATAPTR_RO(values_of(x));
}

static const void *pointer_or_null(SEXP x) {
    return Rf_isNull(R_altrep_data2(x)) ? NULL : DATAPTR_OR_NULL(R_altrep_data2(x));
}

static SEXP string_at(SEXP x, R_xlen_t i) { return STRING_ELT(values_of(x), i); }

static SEXP save(SEXP x) { return ask("lazy_saved", x); }

static SEXP restore(SEXP class, SEXP parts) {
    return make((R_altrep_class_t)R_SUBTYPE_INIT(class), parts);
}

void r_register_lazy(DllInfo *library) {
    classes[RAWSXP] = R_make_altraw_class("lazy_raw", "pirls", library);
    classes[LGLSXP] = R_make_altlogical_class("lazy_logical", "pirls", library);
    classes[INTSXP] = R_make_altinteger_class("lazy_integer", "pirls", library);
    classes[REALSXP] = R_make_altreal_class("lazy_double", "pirls", library);
    classes[STRSXP] = R_make_altstring_class("lazy_character", "pirls", library);
    R_set_altstring_Elt_method(classes[STRSXP], string_at);
    for (int type = 0; type <= RAWSXP; type++) {
        if (!R_SEXP(classes[type])) continue;
        R_set_altrep_Length_method(classes[type], length_of);
        R_set_altrep_Serialized_state_method(classes[type], save);
        R_set_altrep_Unserialize_method(classes[type], restore);
        R_set_altvec_Dataptr_method(classes[type], pointer);
        R_set_altvec_Dataptr_or_null_method(classes[type], pointer_or_null);
    }
}

SEXP r_lazy(SEXP type, SEXP length, SEXP state, SEXP path, SEXP attributes) {
    SEXPTYPE code = Rf_str2type(CHAR(STRING_ELT(type, 0)));
    SEXP x = PROTECT(make_from(code, state, path, Rf_asReal(length)));
    SEXP names = PROTECT(Rf_getAttrib(attributes, R_NamesSymbol));
    for (R_xlen_t k = 0; k < Rf_xlength(attributes); k++)
        Rf_setAttrib(x, Rf_installChar(STRING_ELT(names, k)), VECTOR_ELT(attributes, k));
    UNPROTECT(2);
    return x;
}

/* NOLINTBEGIN(misc-no-recursion): R's values nest */
static SEXP stand_in(SEXP x, SEXP state, SEXP path);

/* A path is a pairlist of positions and of attributes' names, with the last step first. */
static SEXP stand_in_at(SEXP x, SEXP state, SEXP path, SEXP step) {
    SEXP result = stand_in(x, state, PROTECT(Rf_cons(step, path)));
    UNPROTECT(1);
    return result;
}

/* Whether the attribute of `x` labels its rows. Two row names may stand for the numbers 1 to n. */
static bool labels_rows(SEXP x, SEXP attribute) {
    if (TAG(attribute) == R_RowNamesSymbol) return XLENGTH(CAR(attribute)) > 2;
    return TAG(attribute) == R_DimNamesSymbol || (TAG(attribute) == R_NamesSymbol && has_class(x));
}

static SEXP stand_in(SEXP x, SEXP state, SEXP path) {
    if (IS_S4_OBJECT(x) || (!has_class(x) && TYPEOF(x) != VECSXP)) return x;
    /* A column that is a list would take a lazy vector for each row. */
    bool column = !Rf_isNull(path) && Rf_isReal(CAR(path));
    if (column && !has_class(x) && !Rf_isFrame(x)) return x;
    SEXP result = PROTECT(has_class(x) ? make_from(TYPEOF(x), state, path, (double)XLENGTH(x))
                                       : Rf_allocVector(VECSXP, XLENGTH(x)));
    for (R_xlen_t k = 0; !has_class(x) && k < XLENGTH(x); k++)
        SET_VECTOR_ELT(result, k,
                       stand_in_at(VECTOR_ELT(x, k), state, path, Rf_ScalarReal((double)k + 1)));
    SHALLOW_DUPLICATE_ATTRIB(result, x);
    for (SEXP at = ATTRIB(result); !Rf_isNull(at); at = CDR(at))
        if (labels_rows(x, at))
            SETCAR(at, stand_in_at(CAR(at), state, path, Rf_ScalarString(PRINTNAME(TAG(at)))));
    UNPROTECT(1);
    return result;
}
/* NOLINTEND(misc-no-recursion) */

SEXP r_stand_in(SEXP x, SEXP state) { return stand_in(x, state, R_NilValue); }

static bool is_lazy(SEXP x) { return has_class(x) && R_altrep_inherits(x, classes[TYPEOF(x)]); }

SEXP r_state_of(SEXP x) {
    for (R_xlen_t k = 0; TYPEOF(x) == VECSXP && k < XLENGTH(x); k++)
        if (is_lazy(VECTOR_ELT(x, k))) x = VECTOR_ELT(x, k);
    return is_lazy(x) ? VECTOR_ELT(R_altrep_data1(x), STATE) : R_NilValue;
}
