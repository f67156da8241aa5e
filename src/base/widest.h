/* A design as its widest factor block and the other columns.
 *
 * That block has one entry a row at most, so it may have millions of columns. Each row lies in one
 * of its cells: a column, or the cell after them all, which has the rows of a reference level. */
#ifndef PIRLS_WIDEST_H
#define PIRLS_WIDEST_H

#include "base/data.h"

/* Of factors that are as wide, one without a number ranks higher. The indicators of contrasts rank
 * last, so a design has the same widest block with those in their place. */
static inline int64_t pirls_widest_rank(const pirls_block *block) {
    return block->contrasts ? 0 : 2 * block->width + !block->values.values;
}

/* The last of the highest rank, or NULL if the design has no factor. */
const pirls_block *pirls_data_widest(const pirls_data *data);
/* The same if it is wide enough to be worth eliminating, and otherwise NULL. */
const pirls_block *pirls_data_large(const pirls_data *data);

/* Whether the other columns are too many for a Gram matrix. */
bool pirls_data_is_wide(const pirls_data *data);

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
