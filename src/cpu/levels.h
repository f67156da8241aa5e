/* The sums of a design's widest factor, cell by cell, in a sweep over the other columns. */
#ifndef PIRLS_CPU_LEVELS_H
#define PIRLS_CPU_LEVELS_H

#include "cpu/sweep.h"

typedef struct pirls_levels {
    int64_t width;              /* of the block, as the reply has it */
    const uint32_t *lines;      /* as in pirls_elimination */
    const pirls_lineup *lineup; /* of the columns whose products are taken */
    double *cells, *gradient;   /* as in pirls_sums, the second from the block's first column on */
    pirls_ledger ledger;
    int64_t length;     /* of the table */
    int shift;          /* 2 to this many cells in a row share a bucket */
    pirls_relay *relay; /* NULL if the table is small enough to be among a partial's sums */
    int64_t sums;       /* where it is there */
    size_t scratch;     /* where its own starts in the tile's */
} pirls_levels;

/* What it keeps from sweep to sweep. All zero is empty. */
typedef struct pirls_levels_storage {
    pirls_relay relay;
    pirls_buffer runs;
} pirls_levels_storage;

/* Adds to a sweep with a block `apart` what it needs for that, after all its other sums and
 * scratch. `cells` is NULL for the gradient alone. False if there is no memory. */
bool pirls_levels_begin(pirls_levels *levels, pirls_context *context, pirls_sweep *sweep,
                        const pirls_lineup *lineup, const pirls_elimination *eliminated,
                        double *cells, double *gradient, pirls_levels_storage *storage);

/* Adds the rows of a tile. `columns` is that tile, or what a transform has made of it. */
void pirls_levels_add(const pirls_levels *levels, const pirls_tile *tile, const pirls_tile *columns,
                      const double *g, const double *w, pirls_partial *partial);

/* Completes the cells and the gradient, and spoils the total. False if there was no memory. */
bool pirls_levels_end(const pirls_levels *levels, pirls_context *context,
                      const pirls_partial *total);

#endif
