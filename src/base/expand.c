/* Blocks written out densely, for the paths that put plainness before speed. */
#include <string.h>

#include "base/contrasts.h"

static void expand_matrix(const pirls_block *block, int64_t first, int64_t count, double *out,
                          int64_t leading) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t down = by_rows ? block->leading : 1, across = by_rows ? 1 : block->leading;
    for (int64_t j = 0; j < block->width; j++)
        for (int64_t i = 0; i < count; i++)
            out[j * leading + i] =
                pirls_array_value(&block->values, (first + i) * down + j * across);
}

static double factor_value(const pirls_block *block, int64_t row) {
    return block->values.values ? block->scale * pirls_array_value(&block->values, row) : 1;
}

static void expand_factor(const pirls_block *block, int64_t first, int64_t count, double *out,
                          int64_t leading) {
    for (int64_t i = 0; i < count; i++) {
        int64_t cell = pirls_block_cell(block, first + i);
        if (cell >= 0) out[cell * leading + i] = factor_value(block, first + i);
    }
}

static void expand_contrasts(const pirls_block *block, int64_t first, int64_t count, double *out,
                             int64_t leading) {
    for (int64_t i = 0; i < count; i++) {
        int64_t cell = pirls_block_cell(block, first + i);
        double number = factor_value(block, first + i);
        for (int64_t j = 0; j < block->width; j++)
            out[j * leading + i] = number * pirls_contrast_value(block, cell, j);
    }
}

static void expand_csr(const pirls_block *block, int64_t first, int64_t count, double *out,
                       int64_t leading) {
    for (int64_t i = 0; i < count; i++) {
        int64_t end = pirls_array_integer(&block->starts, first + i + 1);
        for (int64_t k = pirls_array_integer(&block->starts, first + i); k < end; k++)
            out[pirls_array_integer(&block->indices, k) * leading + i] =
                pirls_array_value(&block->values, k);
    }
}

int64_t pirls_block_seek(const pirls_block *block, int64_t line, int64_t index) {
    int64_t low = pirls_array_integer(&block->starts, line);
    int64_t high = pirls_array_integer(&block->starts, line + 1);
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (pirls_array_integer(&block->indices, middle) < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void expand_csc(const pirls_block *block, int64_t first, int64_t count, double *out,
                       int64_t leading) {
    for (int64_t j = 0; j < block->width; j++) {
        int64_t end = pirls_array_integer(&block->starts, j + 1);
        for (int64_t k = pirls_block_seek(block, j, first); k < end; k++) {
            int64_t i = pirls_array_integer(&block->indices, k) - first;
            if (i >= count) break;
            out[j * leading + i] = pirls_array_value(&block->values, k);
        }
    }
}

/* Where a sparse block stores the entry, or -1. */
static int64_t find_entry(const pirls_block *block, int64_t row, int64_t column) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t line = by_rows ? row : column, index = by_rows ? column : row;
    int64_t k = pirls_block_seek(block, line, index);
    bool stored = k < pirls_array_integer(&block->starts, line + 1) &&
                  pirls_array_integer(&block->indices, k) == index;
    return stored ? k : -1;
}

bool pirls_block_stores(const pirls_block *block, int64_t row, int64_t column) {
    return block->kind == PIRLS_BLOCK_FACTOR ? pirls_block_cell(block, row) == column
                                             : find_entry(block, row, column) >= 0;
}

double pirls_block_value(const pirls_block *block, int64_t row, int64_t column) {
    if (block->kind == PIRLS_BLOCK_FACTOR)
        return pirls_block_cell(block, row) == column ? factor_value(block, row) : 0;
    if (block->kind == PIRLS_BLOCK_CONTRASTS)
        return factor_value(block, row) *
               pirls_contrast_value(block, pirls_block_cell(block, row), column);
    int64_t k = find_entry(block, row, column);
    return k < 0 ? 0 : pirls_array_value(&block->values, k);
}

void pirls_block_visit(const pirls_block *block, int64_t first, int64_t count,
                       void (*visit)(void *state, int64_t row, int64_t column, double value),
                       void *state) {
    int64_t end = first + count;
    if (block->kind == PIRLS_BLOCK_FACTOR) {
        for (int64_t row = first; row < end; row++) {
            int64_t cell = pirls_block_cell(block, row);
            if (cell >= 0) visit(state, row, block->first + cell, factor_value(block, row));
        }
        return;
    }
    if (block->kind == PIRLS_BLOCK_CONTRASTS) {
        for (int64_t row = first; row < end; row++)
            for (int64_t j = 0, cell = pirls_block_cell(block, row); j < block->width; j++) {
                double value = pirls_contrast_value(block, cell, j);
                if (value != 0)
                    visit(state, row, block->first + j, value * factor_value(block, row));
            }
        return;
    }
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    for (int64_t line = by_rows ? first : 0; line < (by_rows ? end : block->width); line++) {
        int64_t k = by_rows ? pirls_array_integer(&block->starts, line)
                            : pirls_block_seek(block, line, first);
        for (int64_t last = pirls_array_integer(&block->starts, line + 1); k < last; k++) {
            int64_t index = pirls_array_integer(&block->indices, k);
            if (!by_rows && index >= end) break;
            visit(state, by_rows ? line : index, block->first + (by_rows ? index : line),
                  pirls_array_value(&block->values, k));
        }
    }
}

pirls_block pirls_block_part(const pirls_block *block, int64_t from, int64_t count) {
    pirls_block part = *block;
    part.first += from;
    part.width = count;
    if (block->kind == PIRLS_BLOCK_CONTRASTS) part.skipped += from;
    if (block->kind != PIRLS_BLOCK_MATRIX || count == 0) return part;
    int64_t across = block->layout == PIRLS_ROW_MAJOR ? 1 : block->leading;
    part.values.values =
        (const char *)block->values.values + pirls_type_bytes(block->values.type, from * across);
    part.values.length -= (block->width - count) * across;
    return part;
}

void pirls_block_expand(const pirls_block *block, int64_t first, int64_t count, double *out,
                        int64_t leading) {
    if (pirls_block_has_zeros(block))
        for (int64_t j = 0; j < block->width; j++)
            memset(out + j * leading, 0, (size_t)count * sizeof *out);
    switch (block->kind) {
    case PIRLS_BLOCK_INTERCEPT:
    case PIRLS_BLOCK_COLUMN:
        pirls_array_widen(&block->values, first, count, 1, out);
        for (int64_t i = 0; i < count; i++) out[i] *= block->scale;
        break;
    case PIRLS_BLOCK_MATRIX: expand_matrix(block, first, count, out, leading); break;
    case PIRLS_BLOCK_FACTOR: expand_factor(block, first, count, out, leading); break;
    case PIRLS_BLOCK_CONTRASTS: expand_contrasts(block, first, count, out, leading); break;
    case PIRLS_BLOCK_SPARSE:
        (block->layout == PIRLS_ROW_MAJOR ? expand_csr : expand_csc)(block, first, count, out,
                                                                     leading);
        break;
    }
}

void pirls_data_expand(const pirls_data *data, int64_t first, int64_t count, double *out,
                       int64_t leading) {
    for (int64_t b = 0; b < data->block_count; b++)
        pirls_block_expand(&data->blocks[b], first, count, out + data->blocks[b].first * leading,
                           leading);
}
