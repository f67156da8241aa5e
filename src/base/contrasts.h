/* Blocks whose columns are combinations of a factor's indicators. No backend reads one: passes run
 * on the indicators, as rows/recoded.h describes. */
#ifndef PIRLS_CONTRASTS_H
#define PIRLS_CONTRASTS_H

#include "base/data.h"
#include "base/transform.h"

struct pirls_contrasts {
    int64_t cells;         /* the indicators, as pirls_block_cell counts them */
    const double *table;   /* cells by columns */
    const int64_t *starts; /* of each column's entries that are not zero, and the end of the last */
    const pirls_multiple *entries;
};

/* Turns a checked factor block into one of contrasts, whose memory `data` owns. A matrix that is
 * absent leaves its factor's indicators as they are. */
pirls_status pirls_contrasts_make(pirls_data *data, const pirls_array *matrices, pirls_block *block,
                                  pirls_error *error);

/* Turns a block of contrasts that is to be added to `data` into a matrix. */
pirls_status pirls_contrasts_write_out(pirls_data *data, pirls_block *block, pirls_error *error);

/* The entry of the block's column for a row in that cell, before any number. */
static inline double pirls_contrast_value(const pirls_block *block, int64_t cell, int64_t column) {
    const pirls_contrasts *contrasts = block->contrasts;
    return cell < 0 ? 0 : contrasts->table[(block->skipped + column) * contrasts->cells + cell];
}

/* A design with indicators in place of contrasts, and then `spare` columns of zeros. */
typedef struct pirls_indicators {
    struct pirls_indicators *next;
    pirls_data *data;
    int64_t spare;
    int64_t first[]; /* for each of the original's blocks, where it or its indicators start */
} pirls_indicators;

/* It has at least as many columns as `data`, and lasts until that changes. */
pirls_status pirls_data_indicators(const pirls_data *data, int64_t spare,
                                   const pirls_indicators **indicators, pirls_error *error);

#endif
