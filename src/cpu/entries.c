/* The sparse blocks of a tile, merged into one small CSR matrix: count each row's entries, then
 * place them. A CSC block is read through a cursor for each column. */
#include <string.h>

#include "cpu/sweep.h"

/* One CSC block's share of the tile's cursors and list of active columns, which ends with -1. */
typedef struct cursors {
    int64_t *at, *row;
    int *active;
} cursors;

static inline int64_t index_at(const pirls_array *array, int64_t k) {
    return array->type == PIRLS_INT32 ? ((const int32_t *)array->values)[k]
                                      : ((const int64_t *)array->values)[k];
}

static int64_t row_at(const pirls_block *block, int64_t k, int64_t end) {
    return k < end ? index_at(&block->indices, k) : INT64_MAX;
}

/* Every column is a stream of its own, far more than the processor follows by itself. */
enum { LOOKAHEAD = 8 };

static inline __attribute__((always_inline)) void foresee(const pirls_block *block, int64_t k) {
    int64_t index_size = block->indices.type == PIRLS_INT32 ? 4 : 8;
    int64_t value_size = block->values.type == PIRLS_FLOAT32 ? 4 : 8;
    __builtin_prefetch((const char *)block->indices.values + k * index_size);
    int64_t later = k + 8 < block->values.length ? k + 8 : k;
    __builtin_prefetch((const char *)block->values.values + k * value_size);
    __builtin_prefetch((const char *)block->values.values + later * value_size);
}

static void count_csr(const pirls_tile *tile, const pirls_block *block, int *count) {
    for (int64_t i = 0, row = tile->first; i < tile->count; i++, row++)
        count[i] += (int)(index_at(&block->starts, row + 1) - index_at(&block->starts, row));
}

static void count_csc(const pirls_tile *tile, const pirls_block *block, cursors own, int *count) {
    int64_t first = tile->first, limit = first + tile->count;
    int found = 0;
    for (int j = 0, width = (int)block->width; j < width; j++) {
        own.active[found] = j;
        found += own.row[j] < limit;
    }
    own.active[found] = -1;
    for (const int *j = own.active; *j >= 0; j++) {
        if (j + LOOKAHEAD < own.active + found && own.row[j[LOOKAHEAD]] >= 0)
            foresee(block, own.at[j[LOOKAHEAD]]);
        int64_t end = index_at(&block->starts, *j + 1);
        if (own.row[*j] < first) own.at[*j] = pirls_block_seek(block, *j, first);
        for (int64_t k = own.at[*j], row; (row = row_at(block, k, end)) < limit; k++)
            count[row - first]++;
    }
}

static void place_csr(const pirls_tile *tile, const pirls_lineup_part *part, int *next) {
    const pirls_block block = *part->block;
    const pirls_entries *entries = &tile->entries;
    int64_t k = index_at(&block.starts, tile->first);
    for (int i = 0; i < tile->count; i++) {
        int at = next[i];
        for (int64_t end = index_at(&block.starts, tile->first + i + 1); k < end; k++, at++) {
            entries->cell[at] = part->at + index_at(&block.indices, k);
            entries->value[at] = pirls_array_value(&block.values, k);
        }
        next[i] = at;
    }
}

static void place_csc(const pirls_tile *tile, const pirls_lineup_part *part, cursors own,
                      int *next) {
    const pirls_block block = *part->block;
    const pirls_entries *entries = &tile->entries;
    int64_t first = tile->first, limit = first + tile->count;
    for (const int *j = own.active; *j >= 0; j++) {
        int64_t k = own.at[*j], end = index_at(&block.starts, *j + 1), row = 0;
        for (; (row = row_at(&block, k, end)) < limit; k++) {
            int at = next[row - first]++;
            entries->cell[at] = part->at + *j;
            entries->value[at] = pirls_array_value(&block.values, k);
        }
        own.at[*j] = k;
        own.row[*j] = row;
    }
}

/* Whether the block is CSR of the usual types, with a multiple of four entries in each row. If so
 * it adds those to `count`. */
static bool count_bands(const pirls_tile *tile, const pirls_block *block, int *restrict count) {
    if (block->layout != PIRLS_ROW_MAJOR || block->starts.type != PIRLS_INT32 ||
        block->indices.type != PIRLS_INT32 || block->values.type != PIRLS_FLOAT64)
        return false;
    const int32_t *starts = (const int32_t *)block->starts.values + tile->first;
    int odd = starts[1] - starts[0];
    for (int i = 0, rows = odd % 4 ? 0 : tile->count; i < rows; i++) {
        count[i] += starts[i + 1] - starts[i];
        odd |= starts[i + 1] - starts[i];
    }
    return odd % 4 == 0;
}

/* Places such a block, and returns whether each four are neighbours. */
static bool place_bands(const pirls_tile *tile, const pirls_lineup_part *part, int *restrict next) {
    typedef uint32_t four __attribute__((vector_size(16), aligned(4), may_alias));
    const int32_t *starts = (const int32_t *)part->block->starts.values + tile->first;
    const uint32_t *indices = part->block->indices.values, shift = part->at;
    const double *values = part->block->values.values;
    uint32_t *cell = tile->entries.cell, gaps = 0;
    double *value = tile->entries.value;
    for (int64_t i = 0, rows = tile->count, k = starts[0]; i < rows; i++) {
        int64_t at = next[i];
        for (int64_t end = starts[i + 1]; k < end; k += 4, at += 4) {
            gaps |= indices[k + 3] - indices[k] - 3;
            *(four *)(cell + at) = *(const four *)(indices + k) + shift;
            memcpy(value + at, values + k, 4 * sizeof *value);
        }
        next[i] = (int)at;
    }
    return gaps == 0;
}

/* Adds up each row's entries in `by_row`, or places them from there on. */
static void walk(const pirls_tile *tile, bool placing, int *by_row) {
    cursors own = {tile->entries.cursor, tile->entries.cursor_row, tile->entries.active};
    for (int k = 0; k < tile->lineup->sparse_count; k++) {
        const pirls_lineup_part *part = &tile->lineup->sparse_parts[k];
        int64_t width = part->block->width;
        if (part->block->layout == PIRLS_ROW_MAJOR) {
            placing ? place_csr(tile, part, by_row) : count_csr(tile, part->block, by_row);
            continue;
        }
        placing ? place_csc(tile, part, own, by_row) : count_csc(tile, part->block, own, by_row);
        own = (cursors){own.at + width, own.row + width, own.active + width + 1};
    }
}

void pirls_entries_rewind(pirls_tile *tile) {
    for (int j = 0; j < tile->lineup->searched_columns; j++) tile->entries.cursor_row[j] = -1;
}

/* Placing row i moves start[i + 1] from that row's start to its end. */
void pirls_entries_load(pirls_tile *tile) {
    const pirls_lineup *lineup = tile->lineup;
    int *start = memset(tile->entries.start, 0, (tile->count + 2) * sizeof(int));
    bool in_fours = true;
    for (int k = 0; k < lineup->sparse_count && in_fours; k++)
        in_fours = count_bands(tile, lineup->sparse_parts[k].block, start + 2);
    if (!in_fours) walk(tile, false, memset(start + 2, 0, tile->count * sizeof(int)));
    for (int i = 2; i <= tile->count; i++) start[i] += start[i - 1];
    if (!in_fours) walk(tile, true, start + 1);
    tile->entries.banded = in_fours;
    for (int k = 0; k < lineup->sparse_count && in_fours; k++)
        tile->entries.banded &= place_bands(tile, &lineup->sparse_parts[k], start + 1);
}
