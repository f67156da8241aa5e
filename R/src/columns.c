/* Work on whole columns, on the context's threads. These touch no R object, only its values. */
#include <math.h>
#include <string.h>

#include "base/team.h"
#include "call.h"

enum { CHUNK = 1 << 16 };

typedef struct division {
    int64_t length;
    r_range_fn *work;
    void *argument;
} division;

static void run_chunk(void *argument, int task) {
    const division *d = argument;
    int64_t begin = (int64_t)task * CHUNK;
    d->work(d->argument, begin, begin + CHUNK < d->length ? begin + CHUNK : d->length);
}

static int chunks_in(int64_t length) { return (int)((length + CHUNK - 1) / CHUNK); }

void r_in_ranges(r_call *call, int64_t length, r_range_fn *work, void *argument) {
    pirls_team_run(call->context, 2e-9 * (double)length, chunks_in(length), run_chunk,
                   &(division){length, work, argument});
}

r_column *r_columns(SEXP list) {
    r_column *columns = (r_column *)R_alloc(XLENGTH(list) + 1, sizeof *columns);
    for (R_xlen_t k = 0; k < XLENGTH(list); k++) {
        SEXP x = VECTOR_ELT(list, k);
        columns[k] = (r_column){DATAPTR_RO(x), XLENGTH(x), TYPEOF(x)};
    }
    columns[XLENGTH(list)] = (r_column){0};
    return columns;
}

typedef struct taking {
    const void *from;
    uint64_t length;
    const int *rows;
    void *to;
} taking;

static void take_doubles(void *argument, int64_t begin, int64_t end) {
    const taking t = *(taking *)argument;
    for (int64_t i = begin; i < end; i++) {
        uint64_t row = (uint64_t)t.rows[i] - 1;
        ((double *)t.to)[i] = row < t.length ? ((const double *)t.from)[row] : NA_REAL;
    }
}

static void take_integers(void *argument, int64_t begin, int64_t end) {
    const taking t = *(taking *)argument;
    const int missing = NA_INTEGER;
    for (int64_t i = begin; i < end; i++) {
        uint64_t row = (uint64_t)t.rows[i] - 1;
        ((int *)t.to)[i] = row < t.length ? ((const int *)t.from)[row] : missing;
    }
}

/* x[rows] for numbers or logicals without names. A row that `x` lacks gives NA. If
 * the rows are `spent`, the result may take their place. */
SEXP r_take(r_call *call) {
    SEXP x = r_field(call->request, "x"), rows = r_field(call->request, "rows");
    taking t = {DATAPTR_RO(x), XLENGTH(x), INTEGER_RO(rows), NULL};
    bool in_place = r_integer(call->request, "spent") && !Rf_isReal(x) && TYPEOF(x) == TYPEOF(rows);
    SEXP result = in_place ? rows : r_vector(TYPEOF(x), XLENGTH(rows));
    t.to = Rf_isReal(x) ? (void *)REAL(result) : INTEGER(result);
    r_in_ranges(call, XLENGTH(rows), Rf_isReal(x) ? take_doubles : take_integers, &t);
    SHALLOW_DUPLICATE_ATTRIB(PROTECT(result), x);
    UNPROTECT(1);
    return result;
}

typedef struct gaps {
    const r_column *columns;
    int64_t rows;
    uint8_t *missing;
    int64_t *before; /* for each chunk, its incomplete rows, and then those that precede it */
    int *kept, *gone;
} gaps;

#define MARK_GAPS(type, test)                                                                      \
    for (const type *x = (const type *)c->values + start + begin, *stop = x + end - begin;         \
         x < stop; x++)                                                                            \
        if (test) {                                                                                \
            if (!count) memset(missing, 0, end - begin);                                           \
            count += !missing[end - begin - (stop - x)];                                           \
            missing[end - begin - (stop - x)] = 1;                                                 \
        }

/* A chunk without a gap leaves its part of `missing` untouched. */
static void find_gaps(void *argument, int64_t begin, int64_t end) {
    const gaps *g = argument;
    uint8_t *missing = g->missing + begin;
    const int no_integer = NA_INTEGER;
    SEXP no_string = NA_STRING;
    int64_t count = 0;
    for (const r_column *c = g->columns; c->type; c++)
        for (int64_t start = 0; start < c->length; start += g->rows) {
            if (c->type == REALSXP) MARK_GAPS(double, isnan(*x))
            if (c->type == STRSXP) MARK_GAPS(SEXP, *x == no_string)
            if (c->type == INTSXP || c->type == LGLSXP) MARK_GAPS(int, *x == no_integer)
        }
    g->before[begin / CHUNK] = count;
}

static void list_rows(void *argument, int64_t begin, int64_t end) {
    const gaps *g = argument;
    int *gone = g->gone + g->before[begin / CHUNK];
    int *kept = g->kept + begin - g->before[begin / CHUNK];
    bool found = g->before[begin / CHUNK + 1] > g->before[begin / CHUNK];
    for (int64_t i = begin; i < end; i++) *(found && g->missing[i] ? gone++ : kept++) = (int)i + 1;
}

/* The rows that are `kept` and `gone` if those with a missing value go. R's NULL if none does. */
SEXP r_gaps(r_call *call) {
    gaps g = {.columns = r_columns(r_field(call->request, "columns")),
              .rows = r_integer(call->request, "rows")};
    g.missing = RAW(PROTECT(r_vector(RAWSXP, g.rows)));
    g.before = (int64_t *)R_alloc(chunks_in(g.rows) + 1, sizeof *g.before);
    r_in_ranges(call, g.rows, find_gaps, &g);
    int64_t total = 0;
    for (int k = 0; k < chunks_in(g.rows); k++) {
        total += g.before[k];
        g.before[k] = total - g.before[k];
    }
    g.before[chunks_in(g.rows)] = total;
    SEXP result = PROTECT(total ? r_list(2) : R_NilValue);
    if (total) {
        g.kept = INTEGER(r_put(result, "kept", r_vector(INTSXP, g.rows - total)));
        g.gone = INTEGER(r_put(result, "gone", r_vector(INTSXP, total)));
        r_in_ranges(call, g.rows, list_rows, &g);
    }
    UNPROTECT(2);
    return result;
}
