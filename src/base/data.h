/* The design as backends see it. Codes and sparse indices are valid by the time a block is here;
 * numbers may still be NaN or infinite. */
#ifndef PIRLS_DATA_H
#define PIRLS_DATA_H

#include <pthread.h>
#include <stdbool.h>

#include "base/array.h"
#include "base/memory.h"

typedef enum pirls_block_kind {
    PIRLS_BLOCK_INTERCEPT,
    PIRLS_BLOCK_MATRIX, /* values, layout, leading */
    PIRLS_BLOCK_COLUMN, /* values, scale */
    PIRLS_BLOCK_FACTOR, /* factors, and values with scale if present: one non-zero a row at most */
    PIRLS_BLOCK_SPARSE, /* starts, indices, values, layout; starts[0] is 0 */
    PIRLS_BLOCK_CONTRASTS /* a factor block, times the columns of `contrasts` after `skipped` */
} pirls_block_kind;

typedef struct pirls_contrasts pirls_contrasts;

typedef struct pirls_block {
    pirls_block_kind kind;
    int64_t first, width; /* its columns of the design; width is at least 1 */
    pirls_array values;
    double scale;
    pirls_layout layout;
    int64_t leading;
    pirls_array starts, indices;
    int factor_count;
    pirls_factor factors[PIRLS_MAX_FACTORS];
    const pirls_contrasts *contrasts; /* in a block of another kind, those that it was made from */
    int64_t skipped;
} pirls_block;

/* Something a backend keeps with a handle, released when the handle changes or is destroyed. */
typedef struct pirls_attachment {
    void *state;
    void (*release)(void *state);
} pirls_attachment;

/* Releases any state, and leaves the attachment empty. */
static inline void pirls_detach(pirls_attachment *attachment) {
    if (attachment->state) attachment->release(attachment->state);
    *attachment = (pirls_attachment){0};
}

enum { PIRLS_BACKEND_SLOTS = PIRLS_BACKEND_REFERENCE + 1 };

/* What calls learn about a design and keep for later ones, under `lock`. */
typedef struct pirls_data_notes {
    pthread_mutex_t lock;
    pirls_attachment attached[PIRLS_BACKEND_SLOTS]; /* by pirls_backend */
    pirls_attachment divided;    /* the GPU's, for rows that are not all on one device */
    pirls_attachment sorted;     /* the GPU's, for absorbed factors */
    pirls_attachment split;      /* see pass/split.c */
    pirls_attachment others;     /* see widest.h */
    pirls_attachment base;       /* the base of a joint design, if that had to be made */
    pirls_attachment indicators; /* see contrasts.h */
    double forgone;              /* towards its upload: see rows/choice.h */
    bool constant_known;
    int64_t constant_column; /* the first that is constant and not zero, or -1 */
    double constant_value;
} pirls_data_notes;

typedef struct pirls_joint pirls_joint;

typedef struct pirls_random {
    pirls_factor factor;
    pirls_array slope; /* absent for intercepts */
} pirls_random;

struct pirls_data {
    int64_t rows, columns;
    int64_t block_count;
    pirls_block *blocks;
    pirls_buffer storage; /* of `blocks` */
    bool on_device;       /* some block is in device memory */
    bool has_contrasts;
    pirls_data_notes *notes;
    void *owned;        /* the latest from pirls_data_own */
    pirls_joint *joint; /* NULL unless it joins several predictors: see pass/joint.h */
    int absorbed_count;
    pirls_factor absorbed[PIRLS_MAX_ABSORBED]; /* which have no blocks or columns */
    pirls_array slopes[PIRLS_MAX_ABSORBED];    /* what each one's effects multiply, or absent */
    int random_count;
    const pirls_random *random; /* nor have these */
};

/* A bit for each absorbed factor whose effects are slopes. */
static inline uint64_t pirls_data_sloped(const pirls_data *data) {
    uint64_t bits = 0;
    for (int k = 0; k < data->absorbed_count; k++)
        bits |= (uint64_t)(data->slopes[k].values != NULL) << k;
    return bits;
}

/* The design without its absorbed factors and random terms. It shares the handle's memory. */
static inline pirls_data pirls_data_regressors(const pirls_data *data) {
    pirls_data regressors = *data;
    regressors.absorbed_count = regressors.random_count = 0;
    return regressors;
}

static inline int64_t pirls_factor_level(const pirls_factor *factor, int64_t row) {
    return pirls_array_integer(&factor->codes, row) - factor->first_code;
}

/* Whether any of the arrays is in device memory. */
static inline bool pirls_needs_device(const pirls_data *data, const pirls_response *response) {
    return data->on_device || response->y.memory == PIRLS_DEVICE ||
           response->weights.memory == PIRLS_DEVICE || response->offset.memory == PIRLS_DEVICE;
}

static inline bool pirls_block_has_zeros(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_FACTOR || block->kind == PIRLS_BLOCK_SPARSE;
}

/* The column, within a factor block, that is non-zero in `row`, or -1 if none is. */
static inline int64_t pirls_block_cell(const pirls_block *block, int64_t row) {
    int64_t cell = 0;
    for (int k = block->factor_count - 1; k >= 0; k--) {
        const pirls_factor *factor = &block->factors[k];
        int64_t level = pirls_array_integer(&factor->codes, row) - factor->first_code;
        if (level == factor->reference) return -1;
        bool dropped = factor->reference >= 0;
        cell = cell * (factor->levels - dropped) + level - (dropped && level > factor->reference);
    }
    return cell;
}

/* The mean number of values in a row that are stored or implied: the columns, for a dense design.
 */
double pirls_data_row_entries(const pirls_data *data);

/* Memory that lasts as long as the handle, or NULL if there is none. */
void *pirls_data_own(pirls_data *data, size_t bytes);

/* Checks the codes of a factor, and names `column` in any error. */
pirls_status pirls_data_check_codes(const pirls_data *data, const pirls_factor *factor,
                                    int64_t column, pirls_error *error);
/* Its two parts: all but the codes' values, and the first of some rows whose code is of no level,
 * or -1. */
pirls_status pirls_data_check_levels(const pirls_data *data, const pirls_factor *factor,
                                     int64_t column, pirls_error *error);
int64_t pirls_factor_stray(const pirls_factor *factor, int64_t first, int64_t end);

/* pirls_data_add_absorbed, on the threads of a context unless that is NULL. */
pirls_status pirls_data_absorb(pirls_context *context, pirls_data *data, const pirls_factor *factor,
                               pirls_error *error);

/* Checks a factor block that is to be added, and sets its width. */
pirls_status pirls_data_check_factors(const pirls_data *data, pirls_block *block,
                                      pirls_error *error);

/* Adds a block that has been checked, unless it has no columns. */
pirls_status pirls_data_append(pirls_data *data, pirls_block block, pirls_error *error);

/* `count` columns of a block, from its column `from` on. Only a matrix or contrasts can be divided:
 * of any other block, take all or none. */
pirls_block pirls_block_part(const pirls_block *block, int64_t from, int64_t count);
/* The first entry of a sparse row or column whose index is `index` or more. */
int64_t pirls_block_seek(const pirls_block *block, int64_t line, int64_t index);
/* One entry of a block of a factor, of contrasts, or that is sparse. */
double pirls_block_value(const pirls_block *block, int64_t row, int64_t column);
/* Whether that entry is stored or implied, and so may be other than zero. */
bool pirls_block_stores(const pirls_block *block, int64_t row, int64_t column);
/* Calls `visit` for those entries of `count` rows from `first` on, with the design's column. */
void pirls_block_visit(const pirls_block *block, int64_t first, int64_t count,
                       void (*visit)(void *state, int64_t row, int64_t column, double value),
                       void *state);
/* Writes `count` rows of a host block from `first` on, densely and column-major. */
void pirls_block_expand(const pirls_block *block, int64_t first, int64_t count, double *out,
                        int64_t leading);
/* The same for all the blocks of a host design. */
void pirls_data_expand(const pirls_data *data, int64_t first, int64_t count, double *out,
                       int64_t leading);

#endif
