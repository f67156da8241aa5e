/* Guards against data that change in place: checksums of columns, and copies of them. */
#include "values.h"

#include <stdint.h>
#include <string.h>

static uint64_t mix(uint64_t mark, uint64_t word) {
    mark = (mark ^ word) * 0x9e3779b97f4a7c15U;
    return mark ^ (mark >> 29);
}

static uint64_t mix_bytes(uint64_t mark, const char *bytes, size_t count) {
    uint64_t word = 0;
    for (; count >= sizeof word; bytes += sizeof word, count -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        mark = mix(mark, word);
    }
    for (word = 1; count > 0; count--) word = (word << 8) | (unsigned char)*bytes++;
    return mix(mark, word);
}

/* NOLINTBEGIN(misc-no-recursion): R's values nest */
static uint64_t mark_of(SEXP x, double most);

static uint64_t mix_run(uint64_t mark, SEXP x, R_xlen_t first, R_xlen_t count, double most) {
    size_t size = 0;
    switch (TYPEOF(x)) {
    case RAWSXP: size = 1; break;
    case LGLSXP:
    case INTSXP: size = sizeof(int); break;
    case REALSXP: size = sizeof(double); break;
    case CPLXSXP: size = sizeof(Rcomplex); break;
    default:
        for (R_xlen_t i = first; i < first + count; i++)
            mark = mix(mark, mark_of(Rf_isString(x) ? STRING_ELT(x, i) : VECTOR_ELT(x, i), most));
        return mark;
    }
    return mix_bytes(mark, (const char *)DATAPTR_RO(x) + first * size, count * size);
}

/* Of a vector longer than `most`, evenly spaced runs of that many values in all are read. */
static uint64_t mark_of(SEXP x, double most) {
    enum { RUNS = 8 };
    if (TYPEOF(x) == CHARSXP) return mix_bytes(x == NA_STRING, CHAR(x), LENGTH(x));
    if (!Rf_isVector(x)) return 0;
    R_xlen_t length = XLENGTH(x);
    uint64_t mark = mix(mark_of(Rf_getAttrib(x, R_LevelsSymbol), most), length);
    if ((double)length <= most) return mix_run(mark, x, 0, length, most);
    R_xlen_t run = (R_xlen_t)most / RUNS;
    for (int k = 0; k < RUNS; k++)
        mark = mix_run(mark, x, (length - run) * k / (RUNS - 1), run, most);
    return mark;
}
/* NOLINTEND(misc-no-recursion) */

SEXP r_marks(SEXP columns, SEXP most) {
    SEXP marks = PROTECT(Rf_allocVector(REALSXP, XLENGTH(columns)));
    for (R_xlen_t k = 0; k < XLENGTH(columns); k++)
        SET_REAL_ELT(marks, k, (double)(mark_of(VECTOR_ELT(columns, k), Rf_asReal(most)) >> 11));
    UNPROTECT(1);
    return marks;
}

SEXP r_copy(SEXP x) { return Rf_duplicate(x); }
