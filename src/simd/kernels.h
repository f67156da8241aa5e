/* The inner loops of the CPU backend, compiled once for each instruction set.
 *
 * They work on a tile: a run of rows, held as columns of doubles. `rows` is a multiple of
 * PIRLS_TILE_STEP, and no pointer need be aligned beyond its type. */
#ifndef PIRLS_KERNELS_H
#define PIRLS_KERNELS_H

#include "base/data.h"
#include "base/isa.h"

enum {
    PIRLS_TILE_STEP = 16,
    PIRLS_TILE_ROWS = 512, /* at most */
    PIRLS_PANEL = 4,       /* the weighted columns that the Gram kernel keeps */
    PIRLS_SINGLES_PITCH = PIRLS_TILE_ROWS + PIRLS_TILE_STEP,
    PIRLS_SCATTERS = 8, /* the most that run side by side */
    PIRLS_CROSSED = 7,  /* the most factors that are crossed in one loop */
    PIRLS_CACHE_LINE = 64
};

typedef struct pirls_span {
    const char *start, *end;
} pirls_span;

/* The memory of the next tile, which arrives while the kernels compute. A core has room for few
 * requests and stalls on any more, so they ask for it a little at a time from their inner loops.
 * They work on a copy, which stays in registers. All zeros asks for nothing. */
typedef struct pirls_ahead {
    const char *at, *stop; /* within a span */
    pirls_span *next, *end;
    int64_t step;  /* the bytes from one request to the next: at most a line */
    int64_t turns; /* the requests that there has been occasion for */
} pirls_ahead;

/* A turn is worth about a dozen cycles, in which memory delivers a line. */
static inline __attribute__((always_inline)) void pirls_ahead_turn(pirls_ahead *ahead, int turns) {
    ahead->turns += turns;
    if (__builtin_expect(ahead->at == ahead->stop, 0)) {
        if (ahead->next == ahead->end) return;
        ahead->at = ahead->next->start;
        ahead->stop = ahead->next++->end;
    }
#pragma GCC unroll 8
    for (int k = 0; k < turns; k++) __builtin_prefetch(ahead->at + k * ahead->step, 0, 2);
    const char *then = ahead->at + turns * ahead->step;
    ahead->at = then < ahead->stop ? then : ahead->stop;
}

/* Columns of a row-major matrix, where they lie. The width is a multiple of PIRLS_TILE_STEP. */
typedef struct pirls_strip {
    const double *values;
    int64_t leading, width;
} pirls_strip;

/* An index for each row. The padding spreads several of these over the cache. */
typedef uint32_t pirls_cells[PIRLS_TILE_ROWS + PIRLS_TILE_STEP];

/* Updates that are waiting to be made: for each k and each row i, an item of source[k] is added at
 * index[k][i] of a table. */
typedef struct pirls_scatters {
    _Alignas(64) pirls_cells index[PIRLS_SCATTERS];
    const double *source[PIRLS_SCATTERS];
    int count;
} pirls_scatters;

/* The commonest scatters, all at once. For each of `count` factors f, a row adds its quad to
 * vectors[4 cell[f]], and its w to tables[base[f] + step[f] cell[f] + cell[e]] for each e < f. */
typedef struct pirls_cross {
    int count;
    const pirls_cells *cell;
    const double *quads, *w;
    double *vectors, *tables; /* `tables` may be NULL */
    int64_t base[PIRLS_CROSSED], step[PIRLS_CROSSED];
} pirls_cross;

/* What a row adds to one line of a table. This header is the first of its `length` values. */
typedef struct pirls_record {
    uint32_t cell, length;
} pirls_record;

/* How records are added to their lines: the first `head` values by runs, and the rest as pairs of
 * an int64_t place and a value. */
typedef struct pirls_ledger_run {
    int from, to, length;
} pirls_ledger_run;

typedef struct pirls_ledger {
    int64_t pitch; /* of the lines */
    int head, run_count;
    const pirls_ledger_run *runs;
} pirls_ledger;

/* The Gram kernel's triangle is packed in bands of four rows, each from its diagonal rightwards,
 * with the four values of a column together. This is where entry (row, column) lies. */
static inline int64_t pirls_packed_index(int64_t columns, int64_t row, int64_t column) {
    int64_t top = row & ~(int64_t)3;
    return top * (columns - top / 2 + 2) + 4 * (column - top) + row - top;
}

static inline int64_t pirls_packed_length(int64_t columns) {
    return columns ? pirls_packed_index(columns, (columns - 1) & ~(int64_t)3, columns) : 0;
}

typedef struct pirls_several {
    const double *values;
    int count;
    int64_t spacing; /* from one vector to the next */
} pirls_several;

/* Row i has the entries from start[i] to start[i + 1], in increasing order of place. */
typedef struct pirls_listed {
    const int *start;
    const uint32_t *place;
    const double *value;
} pirls_listed;

/* X'WX under many weights. Each row has `width` of those side by side, a multiple of the step, and
 * each pair of places has a line of as many sums. */
enum { PIRLS_BUNDLE_STEP = 8, PIRLS_BUNDLE_WIDTH = 48 /* at most */ };

typedef struct pirls_bundle {
    const double *w;
    int width;
    double *lines;
} pirls_bundle;

/* The line of the places a <= b. */
static inline int64_t pirls_bundle_line(int64_t a, int64_t b) { return b * (b + 1) / 2 + a; }

enum { PIRLS_SURVEY_SUMS = 8 }; /* the last two are spare */

typedef struct pirls_tile_kernels {
    /* `scale` times the values from `first` on, which for PIRLS_INT4 is a multiple of 8. */
    void (*widen)(const pirls_array *array, int64_t first, int rows, double scale, double *out);
    /* The rows from `first` on of a row-major matrix, as columns that are `pitch` apart. */
    void (*transpose)(const pirls_block *block, int64_t first, int rows, double *out, int pitch,
                      pirls_ahead *ahead);
    /* The columns of a factor block that are not zero, with its width for none, plus `at`. */
    void (*decode)(const pirls_block *block, int64_t first, int rows, int at, uint32_t *cell);

    /* out = base + the sum of coefficient[j] x[j]. `base` may be `out`. */
    void (*combine)(const double *const *x, const double *coefficient, int columns, int rows,
                    const double *base, double *out, pirls_ahead *ahead);
    /* Four such sums from zero, with coefficients `spacing` apart and results `pitch` apart. */
    void (*combine_four)(const double *const *x, const double *coefficient, int spacing,
                         int columns, int rows, double *out, int pitch);
    /* Any number of them. */
    void (*combine_several)(const double *const *x, int columns, int rows,
                            const pirls_several *coefficients, double *out, int pitch,
                            pirls_ahead *ahead);
    /* out[j] += x[j] . v */
    void (*dots)(const double *const *x, int columns, int rows, const double *v, double *out,
                 pirls_ahead *ahead);
    /* The same for several v, with results `spacing` apart. */
    void (*dots_several)(const double *const *x, int columns, int rows, const pirls_several *v,
                         double *out, int64_t spacing, pirls_ahead *ahead);
    /* out += X coefficient, and out += X'v. */
    void (*row_products)(const pirls_strip *x, int rows, const double *coefficient, double *out,
                         pirls_ahead *ahead);
    void (*row_sums)(const pirls_strip *x, int rows, const double *v, double *out,
                     pirls_ahead *ahead);
    /* Adds X'WX to the packed triangle. `panel` is scratch for PIRLS_PANEL columns. */
    void (*gram)(const double *const *x, int columns, int rows, const double *w, double *panel,
                 double *packed, pirls_ahead *ahead);
    /* The same in singles, from sqrt(w) x. `singles` is scratch for four more columns than that,
     * each PIRLS_SINGLES_PITCH long. */
    void (*rough_gram)(const double *const *x, int columns, int rows, const double *w,
                       float *singles, double *packed, pirls_ahead *ahead);
    /* Writes four columns of weights, `pitch` apart, as the start of rows that are `width` apart.
     */
    void (*bundle_weights)(const double *w, int pitch, int rows, double *out, int width);
    /* Adds the products of the dense columns, and zeros up to a multiple of four lines. */
    void (*bundle_dense)(const double *const *x, int columns, int rows, const double *zeros,
                         const pirls_bundle *bundle, pirls_ahead *ahead);
    /* Adds those of the cells with the dense columns and each other, for any number of rows. */
    void (*bundle_cells)(const double *const *x, int columns, int rows, const pirls_listed *cells,
                         const pirls_bundle *bundle);
    /* out -= A'B, for column-major matrices with one leading dimension. A is `depth`, a multiple of
     * 8, by `height`, a multiple of 4. B is `depth` by `width`. */
    void (*subtract_products)(const double *a, int height, const double *b, int width, int depth,
                              int64_t leading, double *out);
    /* out = a b, row by row. `out` may be either. */
    void (*multiply)(const double *a, const double *b, int rows, double *out);
    /* Adds to `sums` the rows that are not clean, those of positive weight, wp, wp y, and those
     * of positive weight in which y is 0, and 1. */
    void (*survey)(const double *y, const double *wp, const double *offset, int rows,
                   double sums[PIRLS_SURVEY_SUMS]);
    /* y . v over the rows of no weight. */
    double (*weightless)(const double *y, const double *wp, const double *v, int rows);

    /* out += the sum over the factors of coefficient[cell[f]]. */
    void (*gather)(const pirls_cells *cell, int factors, const double *coefficient, int rows,
                   double *out);
    /* out[4 i + k] = a[k][i] b[k][i] */
    void (*interleave)(const double *const a[4], const double *const b[4], int rows, double *out);
    /* index = base + step line + place; `place` may be NULL. */
    void (*locate)(uint32_t base, uint32_t step, const uint32_t *line, const uint32_t *place,
                   int rows, uint32_t *index);
    void (*cross)(const pirls_cross *cross, int rows);
    /* Items are single values for `scatter`, and runs of four for `scatter_quads`. */
    void (*scatter)(const pirls_scatters *scatters, int rows, double *table);
    void (*scatter_quads)(const pirls_scatters *scatters, int rows, double *table);

    /* For entries in runs of four neighbouring places. The first adds X coefficient to `out`, and
     * the second each row's quad times its entries to the quads of their places. The third adds
     * X'WX at `shift` plus pirls_bundle_line, and zeros up to three values past that. */
    void (*band_products)(const pirls_listed *x, int rows, const double *coefficient, double *out);
    void (*band_quads)(const pirls_listed *x, int rows, const double *quads, double *table);
    void (*band_gram)(const pirls_listed *x, int rows, const double *w, double *table,
                      int64_t shift);

    /* Writes row i of 4 `quads` columns at out + at[i], with all but the first three times w. */
    void (*deal)(const double *const *columns, int quads, const double *w, int rows,
                 const uint32_t *at, double *out);
    /* Adds the records that fill the spans, in order. */
    void (*deposit)(const pirls_ledger *ledger, const pirls_span *spans, int count, double *table);
} pirls_tile_kernels;

extern const pirls_tile_kernels pirls_tile_kernels_portable, pirls_tile_kernels_avx2,
    pirls_tile_kernels_avx512;

static inline const pirls_tile_kernels *pirls_tile_kernels_for(pirls_isa isa) {
#if PIRLS_X86
    if (isa == PIRLS_ISA_AVX512) return &pirls_tile_kernels_avx512;
    if (isa == PIRLS_ISA_AVX2) return &pirls_tile_kernels_avx2;
#endif
    (void)isa;
    return &pirls_tile_kernels_portable;
}

#endif
