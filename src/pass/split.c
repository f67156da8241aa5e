#include "pass/split.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/param.h>

#include "base/team.h"

enum { TASK_ROWS = 1 << 16 };

typedef struct splitter {
    const pirls_data *data;
    const pirls_transform *transform;
    const pirls_block **blocks; /* of each column */
    int64_t *starts;
    pirls_multiple *gains;
    bool *filled;
    bool *doubted;      /* by block: only the rows can tell where one of its columns lies */
    atomic_bool *leaks; /* by column: one of its sources is stored in a row in which it is not */
} splitter;

/* What the rows last told, which stays with the data. */
typedef struct finding {
    uint64_t key;
    bool filled[];
} finding;

static int64_t level_of(const pirls_block *block, int64_t column, int k) {
    int64_t cell = column - block->first;
    for (const pirls_factor *factor = block->factors;; factor++) {
        bool dropped = factor->reference >= 0;
        int64_t level = cell % (factor->levels - dropped);
        if (factor == block->factors + k) return level + (dropped && level >= factor->reference);
        cell /= factor->levels - dropped;
    }
}

/* Whether each factor of column j is one of column i's, at the same level. */
static bool plainly_within(const splitter *s, int64_t i, int64_t j) {
    const pirls_block *inner = s->blocks[i], *outer = s->blocks[j];
    bool within = inner->kind == PIRLS_BLOCK_FACTOR && outer->kind == PIRLS_BLOCK_FACTOR;
    for (int k = 0; within && k < outer->factor_count; k++) {
        const pirls_factor *own = &outer->factors[k];
        within = false;
        for (int l = 0; l < inner->factor_count; l++) {
            const pirls_factor *other = &inner->factors[l];
            within |= other->codes.values == own->codes.values &&
                      other->codes.type == own->codes.type &&
                      other->first_code == own->first_code &&
                      level_of(inner, i, l) == level_of(outer, j, k);
        }
    }
    return within;
}

static void transpose(const splitter *s) {
    int64_t p = s->data->columns, *starts = memset(s->starts, 0, (p + 2) * sizeof *starts);
    for (int64_t j = 0; j < p; j++)
        PIRLS_EACH_SOURCE (source, s->transform, j) starts[source->column + 2] += !s->filled[j];
    for (int64_t j = 0; j < p; j++) starts[j + 2] += starts[j + 1];
    for (int64_t j = 0; j < p; j++) {
        if (s->filled[j]) continue;
        PIRLS_EACH_SOURCE (source, s->transform, j)
            s->gains[starts[source->column + 1]++] = (pirls_multiple){j, source->value};
    }
}

static void check_entry(void *state, int64_t row, int64_t column, double value) {
    (void)value;
    const splitter *s = state;
    for (int64_t k = s->starts[column]; k < s->starts[column + 1]; k++) {
        int64_t j = s->gains[k].column;
        if (!s->leaks[j] && !pirls_block_stores(s->blocks[j], row, j - s->blocks[j]->first))
            s->leaks[j] = true;
    }
}

static void check_rows(void *argument, int task) {
    const splitter *s = argument;
    int64_t first = (int64_t)task * TASK_ROWS, count = MIN(TASK_ROWS, s->data->rows - first);
    for (int64_t b = 0; b < s->data->block_count; b++)
        if (s->doubted[b])
            pirls_block_visit(&s->data->blocks[b], first, count, check_entry, (void *)s);
}

/* Fills the columns that leak. `key` stands for the question. The caller holds the notes' lock. */
static bool ask_rows(pirls_context *context, splitter *s, uint64_t key) {
    const pirls_data *data = s->data;
    pirls_attachment *slot = &data->notes->split;
    finding *known = slot->state;
    if (!known || known->key != key) {
        transpose(s);
        pirls_team_run(context, 1e-8 * (double)data->rows, (int)((data->rows - 1) / TASK_ROWS + 1),
                       check_rows, s);
        if (!known) known = pirls_alloc(1, sizeof *known + data->columns * sizeof(bool));
        if (!known) return false;
        *slot = (pirls_attachment){known, pirls_free};
        known->key = key;
        for (int64_t j = 0; j < data->columns; j++) known->filled[j] = s->leaks[j];
    }
    for (int64_t j = 0; j < data->columns; j++) s->filled[j] |= known->filled[j];
    return true;
}

static bool is_dense(const splitter *s, const bool *dense, int64_t j) {
    return !pirls_block_has_zeros(s->blocks[j]) || (dense && dense[j]);
}

/* Returns a hash of the pairs of columns that are left to the rows, or 0 if there are none. */
static uint64_t judge_blocks(const splitter *s, const bool *dense) {
    uint64_t key = 0;
    for (int64_t j = 0; j < s->data->columns; j++) {
        PIRLS_EACH_SOURCE (source, s->transform, j)
            s->filled[j] |= is_dense(s, dense, j) || is_dense(s, dense, source->column);
        PIRLS_EACH_SOURCE (source, s->transform, j) {
            if (s->filled[j] || plainly_within(s, source->column, j)) continue;
            s->doubted[s->blocks[source->column] - s->data->blocks] = true;
            key = (key ^ key >> 31 ^ (uint64_t)(j << 32 | source->column)) * 0x9e3779b97f4a7c15ULL;
            key |= 1;
        }
    }
    return key;
}

bool pirls_split_make(pirls_context *context, const pirls_data *data,
                      const pirls_transform *transform, const pirls_elimination *eliminated,
                      const bool *dense, pirls_buffer *storage, pirls_split *split) {
    int64_t p = data->columns, size = transform ? pirls_transform_size(transform) : 0;
    splitter s = {.data = data,
                  .transform = &split->transform,
                  .gains = pirls_buffer_reserve(storage, size + 2 * p + 2, sizeof *s.gains)};
    if (!s.gains) return false;
    s.starts = (int64_t *)(s.gains + size);
    int64_t *zeros = memset(s.starts + p + 2, 0, (p + 1) * sizeof *zeros);
    split->transform = transform ? *transform : (pirls_transform){p, zeros, s.gains};
    s.blocks = (const pirls_block **)(zeros + p + 1);
    s.filled = memset((void *)(s.blocks + p), 0, 3 * p);
    s.doubted = s.filled + p;
    s.leaks = (atomic_bool *)(s.doubted + p);
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        for (int64_t j = 0; j < block->width; j++) s.blocks[block->first + j] = block;
    for (int64_t k = 0; k < eliminated->centred; k++) s.filled[eliminated->columns[k]] = true;
    uint64_t key = judge_blocks(&s, dense);
    if (key) {
        pthread_mutex_lock(&data->notes->lock);
        bool answered = ask_rows(context, &s, key);
        pthread_mutex_unlock(&data->notes->lock);
        if (!answered) return false;
    }
    transpose(&s);
    split->filled = s.filled;
    split->gains = (pirls_transform){p, s.starts, s.gains};
    return true;
}
