/* A design as its widest factor block and the other columns.
 *
 * That block has one entry a row at most, so it may have millions of columns. Each row lies in one
 * of its cells: a column, or the cell after them all, which has the rows of a reference level. */
#ifndef PIRLS_WIDEST_H
#define PIRLS_WIDEST_H

#include "base/data.h"

/* NULL if the design has no factor. Of equals it is the last, and one without a number if any. */
const pirls_block *pirls_data_widest(const pirls_data *data);

/* The design without that block, which may leave it no columns. It lasts until `data` changes.
 * NULL if there is no memory. */
const pirls_data *pirls_data_others(const pirls_data *data);

static inline int64_t pirls_widest_cell(const pirls_block *block, int64_t row) {
    int64_t column = pirls_block_cell(block, row);
    return column < 0 ? block->width : column;
}

/* The row's value in its cell. */
static inline double pirls_widest_value(const pirls_block *block, int64_t row) {
    return block->values.values ? block->scale * pirls_array_value(&block->values, row) : 1;
}

#endif
