/* A design in the order in which the CPU works on it.
 *
 * Dense columns come first, then "cells": the columns of each factor block followed by a spare one
 * for its reference rows, and last the sparse columns. */
#ifndef PIRLS_LINEUP_H
#define PIRLS_LINEUP_H

#include "base/data.h"

typedef struct pirls_lineup_part {
    const pirls_block *block;
    int at; /* its first dense column, or its first cell */
    /* Of a factor. Its table has a line for each of its cells, which holds the products with the
     * cells of earlier factors and then with itself. */
    int64_t table;
    bool own_diagonal; /* false where the products with the intercept give it */
} pirls_lineup_part;

typedef struct pirls_lineup {
    int columns; /* of the design */
    int dense, factor_cells, cells;
    int intercept;     /* a dense column of ones, or -1 */
    const int *column; /* the design's, for each dense column and then each cell; -1 if spare */

    int dense_count, factor_count, sparse_count;
    int plain_count; /* the factors without a number, which come first */
    const pirls_lineup_part *dense_parts, *factor_parts, *sparse_parts;
    /* After the factors' tables, a line for each sparse cell with its products up to itself. */
    int64_t sparse_table, tables_length;

    int64_t entries;      /* of the sparse parts */
    double row_entries;   /* their mean number in a row */
    double row_bytes;     /* read from the design */
    int row_major;        /* dense columns that are stored by row */
    int searched_columns; /* those in CSC blocks */
} pirls_lineup;

/* The lineup of one column of ones. */
extern const pirls_lineup pirls_intercept_lineup;

/* The sizes alone, with the arrays NULL. `without` is NULL, or a factor to leave out. */
pirls_lineup pirls_lineup_measure(const pirls_data *data, const pirls_block *without);
/* The arrays go in `storage`. False if there is no memory. */
bool pirls_lineup_build(const pirls_data *data, pirls_buffer *storage, pirls_lineup *lineup);

/* Writes the design's first `count` coefficients, and zeros for the rest, in the lineup's order. */
void pirls_lineup_arrange(const pirls_lineup *lineup, const double *beta, int count,
                          double *arranged);

/* Where the line of the sparse `cell` starts among the tables. */
static inline int64_t pirls_lineup_sparse_line(const pirls_lineup *lineup, int64_t cell) {
    int64_t before = lineup->factor_cells;
    return lineup->sparse_table + (cell * (cell + 1) - before * (before + 1)) / 2;
}

#endif
