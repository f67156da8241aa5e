/* The distinct rows of columns, and the levels that a factor uses, found on the context's threads.
 */
#include <stdatomic.h>
#include <string.h>

#include "call.h"

/* A hash table that all the threads fill. A slot holds the first row with its values, from 1. */
typedef struct table {
    const r_column *columns;
    const int *rows; /* those to look at, rising from 1, or NULL for all */
    atomic_int *slots;
    int bits;
    atomic_int filled;
    int *places; /* each row's slot, from 1 */
} table;

/* R keeps one copy of a string for each encoding, so its address stands for it. */
static inline uint64_t word_at(const r_column *column, int64_t row) {
    if (column->type == STRSXP) return (uintptr_t)((const SEXP *)column->values)[row];
    if (column->type != REALSXP) return (uint32_t)((const int *)column->values)[row];
    uint64_t word = 0;
    memcpy(&word, (const double *)column->values + row, sizeof word);
    return word;
}

static inline bool same_rows(const r_column *columns, int64_t a, int64_t b) {
    for (const r_column *c = columns; c->type; c++)
        if (word_at(c, a) != word_at(c, b)) return false;
    return true;
}

static bool is_crowded(const table *t) {
    return atomic_load_explicit(&t->filled, memory_order_relaxed) >> (t->bits - 1);
}

/* The row's slot, from 1, or 0 if the table is now crowded. Probing ends, since a table has room
 * for every row or far more than one for each thread. */
static int place_row(table *t, int row) {
    const uint64_t mask = ((uint64_t)1 << t->bits) - 1;
    uint64_t at = 0;
    for (const r_column *c = t->columns; c->type; c++) at = r_mix(at, word_at(c, row - 1));
    for (at = r_mix(at, 0) & mask;; at = (at + 1) & mask) {
        atomic_int *slot = t->slots + at;
        int first = atomic_load_explicit(slot, memory_order_relaxed);
        if (!first && atomic_compare_exchange_strong(slot, &first, row)) {
            t->filled++;
            return is_crowded(t) ? 0 : (int)at + 1;
        }
        if (!same_rows(t->columns, first - 1, row - 1)) continue;
        while (first > row && !atomic_compare_exchange_weak(slot, &first, row)) continue;
        return (int)at + 1;
    }
}

/* Most values of a single column are among those that its range has had lately. */
static void place_rows(void *argument, int64_t begin, int64_t end) {
    enum { BITS = 12 };
    table *t = argument;
    const r_column column = t->columns[0];
    const bool single = !t->columns[1].type;
    const int *rows = t->rows;
    int *places = t->places;
    struct {
        uint64_t word;
        int place;
    } recent[1 << BITS] = {0};
    if (is_crowded(t)) return;
    for (int64_t k = begin; k < end; k++) {
        int row = rows ? rows[k] : (int)k + 1;
        uint64_t word = word_at(&column, row - 1), at = r_mix(0, word) >> (64 - BITS);
        if (!single || recent[at].word != word || !recent[at].place) {
            recent[at].word = word;
            recent[at].place = place_row(t, row);
            if (!recent[at].place) return;
        }
        places[k] = recent[at].place;
    }
}

/* For each slot of a table its `first` row or 0, and for each row its slot, among the `places`. */
SEXP r_distinct(r_call *call) {
    table t = {.columns = r_columns(r_field(call->request, "columns"))};
    pirls_array chosen = r_array(call->request, "rows");
    t.rows = chosen.values;
    int64_t rows = t.rows ? chosen.length : t.columns[0].length;
    int most = 1;
    while (most < 30 && rows >> (most - 1)) most++;
    SEXP result = PROTECT(r_list(2));
    t.places = INTEGER(r_put(result, "places", r_vector(INTSXP, rows)));
    r_put(result, "first", R_NilValue);
    for (int bits = 15; t.bits < most; bits += 4) {
        t.bits = bits < most ? bits : most;
        SEXP first = SET_VECTOR_ELT(result, 1, r_vector(INTSXP, (R_xlen_t)1 << t.bits));
        t.slots = memset(INTEGER(first), 0, XLENGTH(first) * sizeof(int));
        t.filled = 0;
        r_in_ranges(call, rows, place_rows, &t);
        if (is_crowded(&t)) continue;
        UNPROTECT(1);
        return result;
    }
    Rf_error("a column has more than 2^29 different values. Fix: leave it out");
}

typedef struct usage {
    const int *codes;
    int levels;
    atomic_int *used;
    atomic_int unseen;
} usage;

static void mark_used(void *argument, int64_t begin, int64_t end) {
    usage *u = argument;
    int seen = 0;
    if (!u->unseen) return;
    for (int64_t i = begin; i < end; i++) {
        unsigned level = (unsigned)u->codes[i] - 1;
        if (level >= (unsigned)u->levels) continue;
        if (!atomic_load_explicit(u->used + level, memory_order_relaxed))
            seen += !atomic_exchange(u->used + level, 1);
    }
    u->unseen -= seen;
}

/* Whether each of the `levels` is among the `codes`. */
SEXP r_used(r_call *call) {
    SEXP codes = r_field(call->request, "codes");
    usage u = {.codes = INTEGER_RO(codes), .levels = r_integer(call->request, "levels")};
    SEXP result = r_vector(LGLSXP, u.levels);
    if (u.levels) u.used = memset(LOGICAL(result), 0, u.levels * sizeof(int));
    u.unseen = u.levels;
    r_in_ranges(call, XLENGTH(codes), mark_used, &u);
    return result;
}
