/* Guards against data that change in place: checksums of columns, and copies of them. */
#include <stdatomic.h>
#include <string.h>

#include "call.h"
#include "values.h"

static uint64_t mix_bytes(uint64_t mark, const char *bytes, size_t count) {
    uint64_t word = 0;
    for (; count >= sizeof word; bytes += sizeof word, count -= sizeof word) {
        memcpy(&word, bytes, sizeof word);
        mark = r_mix(mark, word);
    }
    for (word = 1; count > 0; count--) word = (word << 8) | (unsigned char)*bytes++;
    return r_mix(mark, word);
}

/* The marks of a vector's ranges add up, so they may come in any order. */
typedef struct marking {
    const void *values;
    size_t size;
    _Atomic uint64_t sum;
} marking;

enum { CHAINS = 4 };

static void add_chains(marking *m, uint64_t mark, const uint64_t *chains) {
    for (int k = 0; k < CHAINS; k++) mark = r_mix(mark, chains[k]);
    m->sum += mark;
}

/* Separate chains of products keep up with the memory. */
static void mark_bytes(void *argument, int64_t begin, int64_t end) {
    marking *m = argument;
    const char *bytes = (const char *)m->values + begin * m->size;
    size_t count = (end - begin) * m->size;
    uint64_t chains[CHAINS] = {0}, word = 0;
    for (; count >= sizeof chains; bytes += sizeof chains, count -= sizeof chains) {
#pragma GCC unroll 4
        for (int k = 0; k < CHAINS; k++) {
            memcpy(&word, bytes + k * sizeof word, sizeof word);
            chains[k] = r_mix(chains[k] + 1, word);
        }
    }
    add_chains(m, mix_bytes(begin, bytes, count), chains);
}

/* Equal strings have one address, so a label that repeats is mostly read once. */
static void mark_strings(void *argument, int64_t begin, int64_t end) {
    enum { BITS = 13 };
    marking *m = argument;
    struct {
        SEXP string;
        uint64_t mark;
    } seen[1 << BITS];
    int bits = end - begin < 1 << BITS ? 6 : BITS;
    memset(seen, 0, sizeof *seen << bits);
    uint64_t chains[CHAINS] = {0};
    for (int64_t i = begin; i < end; i++) {
        SEXP string = ((const SEXP *)m->values)[i];
        size_t slot = r_mix(0, (uintptr_t)string) >> (64 - bits);
        if (seen[slot].string != string)
            seen[slot].mark = mix_bytes(string == NA_STRING, CHAR(string), LENGTH(string));
        seen[slot].string = string;
        chains[i % CHAINS] = r_mix(chains[i % CHAINS] + 1, seen[slot].mark);
    }
    add_chains(m, begin, chains);
}

/* NOLINTBEGIN(misc-no-recursion): R's values nest */
static uint64_t mark_of(r_call *call, SEXP x) {
    if (!Rf_isVector(x)) return 0;
    R_xlen_t length = XLENGTH(x);
    uint64_t mark = r_mix(mark_of(call, Rf_getAttrib(x, R_LevelsSymbol)), length);
    marking m = {0};
    switch (TYPEOF(x)) {
    case RAWSXP: m.size = 1; break;
    case LGLSXP:
    case INTSXP: m.size = sizeof(int); break;
    case REALSXP: m.size = sizeof(double); break;
    case CPLXSXP: m.size = sizeof(Rcomplex); break;
    case STRSXP: break;
    default:
        for (R_xlen_t i = 0; i < length; i++) mark = r_mix(mark, mark_of(call, VECTOR_ELT(x, i)));
        return mark;
    }
    m.values = DATAPTR_RO(x);
    r_in_ranges(call, length, m.size ? mark_bytes : mark_strings, &m);
    return r_mix(mark, m.sum);
}
/* NOLINTEND(misc-no-recursion) */

/* A checksum of each of the `columns`, or 0 if that very object is at its place in `spared`. */
SEXP r_marks(r_call *call) {
    SEXP columns = r_field(call->request, "columns"), spared = r_field(call->request, "spared");
    SEXP marks = PROTECT(Rf_allocVector(REALSXP, XLENGTH(columns)));
    for (R_xlen_t k = 0; k < XLENGTH(columns); k++) {
        SEXP column = VECTOR_ELT(columns, k);
        bool is_spared = k < Rf_xlength(spared) && column == VECTOR_ELT(spared, k);
        SET_REAL_ELT(marks, k, is_spared ? 0 : (double)(mark_of(call, column) >> 11));
    }
    UNPROTECT(1);
    return marks;
}

SEXP r_copy(SEXP x) { return Rf_duplicate(x); }
