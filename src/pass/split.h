/* What a transform does to the zeros of a design.
 *
 * A column of a factor or sparse block keeps its zeros if it is stored in every row in which one of
 * its sources is: a level's slope that loses a multiple of the level, say. Any other column that
 * changes is filled, and a pass works it out as a product with the whole row. */
#ifndef PIRLS_SPLIT_H
#define PIRLS_SPLIT_H

#include "pass/backend.h"

typedef struct pirls_split {
    pirls_transform transform; /* the identity, if none was given */
    bool *filled;
    /* The rest of T, transposed: the sources of column i here are the columns that gain from it. */
    pirls_transform gains;
} pirls_split;

/* A centred column is filled too. `transform` may be NULL. `dense` is NULL, or marks more columns
 * whose zeros are of no use. The arrays go in `storage`. False if there is no memory. */
bool pirls_split_make(pirls_context *context, const pirls_data *data,
                      const pirls_transform *transform, const pirls_elimination *eliminated,
                      const bool *dense, pirls_buffer *storage, pirls_split *split);

#endif
