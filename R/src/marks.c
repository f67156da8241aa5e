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

/* Separate chains of products keep up with the memory. */
static uint64_t mix_many_bytes(uint64_t mark, const char *bytes, size_t count) {
    enum { CHAINS = 4, LONG = 4096 };
    if (count < LONG) return mix_bytes(mark, bytes, count);
    uint64_t chains[CHAINS] = {0}, word = 0;
    for (; count >= sizeof chains; bytes += sizeof chains, count -= sizeof chains) {
#pragma GCC unroll 4
        for (int k = 0; k < CHAINS; k++) {
            memcpy(&word, bytes + k * sizeof word, sizeof word);
            chains[k] = mix(chains[k] + 1, word);
        }
    }
    for (int k = 0; k < CHAINS; k++) mark = mix(mark, chains[k]);
    return mix_bytes(mark, bytes, count);
}

/* Equal strings have one address, so a label that repeats is mostly read once. */
static uint64_t mix_strings(uint64_t mark, SEXP x) {
    enum { SLOTS = 1021 };
    SEXP seen[SLOTS] = {0};
    uint64_t marks[SLOTS] = {0};
    const SEXP *strings = STRING_PTR_RO(x);
    for (R_xlen_t i = 0, length = XLENGTH(x); i < length; i++) {
        SEXP string = strings[i];
        size_t slot = (uintptr_t)string % SLOTS;
        if (seen[slot] != string)
            marks[slot] = mix_bytes(string == NA_STRING, CHAR(string), LENGTH(string));
        seen[slot] = string;
        mark = mix(mark, marks[slot]);
    }
    return mark;
}

/* NOLINTBEGIN(misc-no-recursion): R's values nest */
static uint64_t mark_of(SEXP x) {
    if (!Rf_isVector(x)) return 0;
    R_xlen_t length = XLENGTH(x);
    uint64_t mark = mix(mark_of(Rf_getAttrib(x, R_LevelsSymbol)), length);
    size_t size = 0;
    switch (TYPEOF(x)) {
    case RAWSXP: size = 1; break;
    case LGLSXP:
    case INTSXP: size = sizeof(int); break;
    case REALSXP: size = sizeof(double); break;
    case CPLXSXP: size = sizeof(Rcomplex); break;
    case STRSXP: return mix_strings(mark, x);
    default:
        for (R_xlen_t i = 0; i < length; i++) mark = mix(mark, mark_of(VECTOR_ELT(x, i)));
        return mark;
    }
    return mix_many_bytes(mark, DATAPTR_RO(x), length * size);
}
/* NOLINTEND(misc-no-recursion) */

SEXP r_marks(SEXP columns, SEXP spared) {
    SEXP marks = PROTECT(Rf_allocVector(REALSXP, XLENGTH(columns)));
    for (R_xlen_t k = 0; k < XLENGTH(columns); k++) {
        SEXP column = VECTOR_ELT(columns, k);
        bool is_spared = k < Rf_xlength(spared) && column == VECTOR_ELT(spared, k);
        SET_REAL_ELT(marks, k, is_spared ? 0 : (double)(mark_of(column) >> 11));
    }
    UNPROTECT(1);
    return marks;
}

SEXP r_copy(SEXP x) { return Rf_duplicate(x); }
