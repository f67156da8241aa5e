/* A walk over the rows of a design, a tile at a time, shared out among threads. */
#ifndef PIRLS_SWEEP_H
#define PIRLS_SWEEP_H

#include <string.h>

#include "cpu/lineup.h"
#include "cpu/relay.h"
#include "pass/backend.h"
#include "simd/kernels.h"

/* A tile's sparse entries, row by row and in order of cell. */
typedef struct pirls_entries {
    int *start; /* of each row, and the end of the last */
    uint32_t *cell;
    double *value;
    bool banded; /* they all come in runs of four neighbouring cells */
    /* For each column of a CSC block: its first entry not yet read, and that entry's row. */
    int64_t *cursor, *cursor_row;
    int *active; /* scratch: the columns with an entry in this tile */
} pirls_entries;

static inline pirls_listed pirls_entries_listed(const pirls_entries *entries) {
    return (pirls_listed){entries->start, entries->cell, entries->value};
}

/* Columns have `rows` values. Those past `count` are finite, and have a prior weight of zero. */
typedef struct pirls_tile {
    const pirls_lineup *lineup;
    const pirls_tile_kernels *kernels;
    int64_t first, index; /* the second counts the sweep's tiles */
    int count, rows;
    int pitch; /* from one column of scratch to the next */

    const double **x; /* the dense columns */
    /* From dense column `across` on, those in the strip have no `x`. */
    int across;
    pirls_strip strip;
    pirls_cells *cell;     /* of each factor, and then of any block apart */
    const double **number; /* likewise, or NULL */
    pirls_entries entries;
    const double *y, *wp, *offset;
    const double *ones, *zeros;

    pirls_ahead ahead;
    void *scratch; /* the visitor's */
} pirls_tile;

/* The mask of which the backend last had notice. */
typedef struct pirls_masking {
    uint8_t *marks; /* one a row, or NULL */
    double census;
} pirls_masking;

static inline bool pirls_any_marked(const uint8_t *marks, int count) {
    return marks[0] || memcmp(marks, marks + 1, count - 1) != 0;
}

typedef struct pirls_sweep {
    const pirls_lineup *lineup;
    const pirls_block *apart; /* NULL, or a factor that is read too but is not in the lineup */
    const pirls_tile_kernels *kernels;
    pirls_response response;
    pirls_masking masking; /* zeros leave the response its own weights */
    int64_t first, end;    /* rows; `first` is a multiple of PIRLS_TILE_STEP */
    int64_t stride;        /* in tiles, at least 1 */
    bool rereads;          /* the visitor goes over the dense columns many times */
    double row_seconds;    /* expected */

    void (*visit)(const void *task, pirls_tile *tile, pirls_partial *partial);
    const void *task;
    int64_t sums;       /* that `visit` adds to */
    size_t scratch;     /* bytes that it needs */
    pirls_relay *relay; /* NULL, or where it leaves a parcel for each tile */
} pirls_sweep;

/* The doubles to allow for a column of scratch. The extra line spreads columns over the cache. */
enum { PIRLS_MAX_PITCH = PIRLS_TILE_ROWS + 8 };

/* Visits every tile. How the rows are cut up depends on `sweep` alone. */
pirls_status pirls_sweep_run(const pirls_sweep *sweep, const pirls_problem *problem,
                             const pirls_partial **total, pirls_error *error);

/* out = base + X beta, for coefficients in the lineup's order. */
void pirls_tile_product(pirls_tile *tile, const double *arranged, const double *base, double *out);
/* Adds to `out` the part of that which comes from the cells. */
void pirls_tile_add_cells(const pirls_tile *tile, const double *arranged, double *out);

/* The rows' cells in the block apart, as base/widest.h has them, and their values or NULL for 1. */
static inline const uint32_t *pirls_tile_apart(const pirls_tile *tile) {
    return tile->cell[tile->lineup->factor_count];
}
static inline const double *pirls_tile_apart_value(const pirls_tile *tile) {
    return tile->number[tile->lineup->factor_count];
}
/* Adds that block times its part of the design's coefficients. */
void pirls_tile_add_apart(const pirls_tile *tile, const pirls_block *apart, const double *beta,
                          double *out);

/* out += X'v, for the dense columns. */
void pirls_tile_dots(pirls_tile *tile, const double *v, double *out);

/* Reads the sparse parts of the tile's rows. Tiles come in order of row, after a rewind. */
void pirls_entries_rewind(pirls_tile *tile);
void pirls_entries_load(pirls_tile *tile);

#endif
