/* The cells of a design's factors and interactions, as combinations of its columns. A cell at a
 * reference level has no column: it is a cell of the margin without that factor, less its others.
 */
#ifndef PIRLS_CELLS_H
#define PIRLS_CELLS_H

#include "base/grouping.h"

/* All the cells of one grouping, its first factor varying fastest. */
typedef struct pirls_crossing {
    pirls_grouping shape;
    int64_t at, size; /* among the cells of all */
    /* Without each factor: another crossing, or NULL if the design has none. */
    const struct pirls_crossing *margins[PIRLS_MAX_FACTORS];
} pirls_crossing;

typedef struct pirls_crossings {
    /* By their number of factors. The first has none, and its one cell is all the rows. */
    pirls_crossing *list;
    int64_t count, cells;
    /* Columns that add up to `value` in every row; there may be none. */
    int64_t unit_first, unit_width;
    double value;
} pirls_crossings;

/* Lays out the cells of the groupings. `list` must have room for one more than those, and the
 * unit columns be set. */
void pirls_crossings_lay_out(pirls_crossings *all, const pirls_grouping *groupings, int64_t count);

/* From a whole number that was summed over each column's rows, to that for each cell. It is NaN
 * for a cell that the columns cannot express. */
void pirls_crossings_total(const pirls_crossings *all, const double *by_column, double *by_cell);
/* Adds the coefficients that move each cell by its amount, and spoils the amounts. If `own`, only
 * cells that have a column count. */
void pirls_crossings_express(const pirls_crossings *all, double *amounts, bool own, double *v);

#endif
