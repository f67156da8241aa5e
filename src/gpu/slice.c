#include "gpu/slice.h"

#include "pirls/error.h"

pirls_array pirls_array_slice(pirls_array array, int64_t first, int64_t count) {
    if (!array.values) return array;
    array.values = (const char *)array.values + pirls_type_bytes(array.type, first);
    array.length = count;
    return array;
}

pirls_response pirls_response_slice(const pirls_response *response, int64_t first, int64_t rows) {
    return (pirls_response){pirls_array_slice(response->y, first, rows),
                            pirls_array_slice(response->weights, first, rows),
                            pirls_array_slice(response->offset, first, rows)};
}

pirls_block pirls_block_slice(const pirls_block *block, int64_t first, int64_t rows) {
    pirls_block part = *block;
    for (int k = 0; k < block->factor_count; k++)
        part.factors[k].codes = pirls_array_slice(block->factors[k].codes, first, rows);
    if (block->kind == PIRLS_BLOCK_MATRIX) {
        first *= block->layout == PIRLS_ROW_MAJOR ? block->leading : 1;
        rows = block->values.length - first;
    }
    part.values = pirls_array_slice(block->values, first, rows);
    return part;
}

/* The first entry of a CSC column that is in `row` or below it. */
static int64_t entry_from(const pirls_block *block, int64_t column, int64_t row) {
    int64_t low = pirls_array_integer(&block->starts, column);
    for (int64_t high = pirls_array_integer(&block->starts, column + 1); low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (pirls_array_integer(&block->indices, middle) < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static int64_t count_entries(const pirls_block *block, int64_t first, int64_t rows) {
    if (block->layout == PIRLS_ROW_MAJOR)
        return pirls_array_integer(&block->starts, first + rows) -
               pirls_array_integer(&block->starts, first);
    int64_t count = 0;
    for (int64_t j = 0; j < block->width; j++)
        count += entry_from(block, j, first + rows) - entry_from(block, j, first);
    return count;
}

/* Its three arrays are one allocation, which `starts` heads. */
static pirls_status slice_sparse(const pirls_block *block, int64_t first, int64_t rows,
                                 pirls_block *part, pirls_error *error) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t lines = by_rows ? rows : block->width, entries = count_entries(block, first, rows);
    int64_t *starts = pirls_alloc(lines + 1 + 2 * entries, sizeof *starts), at = 0;
    if (!starts) return PIRLS_FAIL_MEMORY(error);
    int64_t *indices = starts + lines + 1;
    double *values = (double *)(indices + entries);
    for (int64_t line = 0; line < lines; line++) {
        int64_t k = by_rows ? pirls_array_integer(&block->starts, first + line)
                            : entry_from(block, line, first);
        int64_t end = by_rows ? pirls_array_integer(&block->starts, first + line + 1)
                              : entry_from(block, line, first + rows);
        for (starts[line] = at; k < end; k++, at++) {
            indices[at] = pirls_array_integer(&block->indices, k) - (by_rows ? 0 : first);
            values[at] = pirls_array_value(&block->values, k);
        }
    }
    starts[lines] = at;
    *part = *block;
    part->starts = (pirls_array){starts, lines + 1, PIRLS_INT64, PIRLS_HOST};
    part->indices = (pirls_array){indices, entries, PIRLS_INT64, PIRLS_HOST};
    part->values = (pirls_array){values, entries, PIRLS_FLOAT64, PIRLS_HOST};
    return PIRLS_OK;
}

pirls_status pirls_slice_make(const pirls_data *data, int64_t first, int64_t rows,
                              pirls_data *slice, pirls_error *error) {
    *slice = (pirls_data){.rows = rows,
                          .columns = data->columns,
                          .blocks = pirls_alloc(data->block_count, sizeof *slice->blocks)};
    if (!slice->blocks) return PIRLS_FAIL_MEMORY(error);
    for (; slice->block_count < data->block_count; slice->block_count++) {
        const pirls_block *block = &data->blocks[slice->block_count];
        pirls_block *part = &slice->blocks[slice->block_count];
        if (block->kind == PIRLS_BLOCK_SPARSE)
            PIRLS_TRY(slice_sparse(block, first, rows, part, error));
        else
            *part = pirls_block_slice(block, first, rows);
    }
    return PIRLS_OK;
}

void pirls_slice_free(pirls_data *slice) {
    for (int64_t b = 0; b < slice->block_count; b++)
        if (slice->blocks[b].kind == PIRLS_BLOCK_SPARSE)
            pirls_free((void *)slice->blocks[b].starts.values);
    pirls_free(slice->blocks);
}

/* The sizes are those of kernels/table.h. An entry's share of the pieces follows its work. */
double pirls_slice_bytes(const pirls_data *data, int64_t first, int64_t rows) {
    enum { FIXED = 4096, ALIGNMENT = 256, COLUMN = 96, CELL = 6, ENTRY = 16, PANEL = 1 << 20 };
    double n = (double)rows, bytes = FIXED, numbers = 0, entries = 0;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        double width = (double)block->width;
        bytes += 2 * ALIGNMENT + COLUMN * width * (1 + n / PANEL);
        if (block->kind == PIRLS_BLOCK_SPARSE) {
            double count = (double)count_entries(block, first, rows);
            bytes += ENTRY * count + sizeof(int64_t) * n;
            entries += count;
            continue;
        }
        if (block->kind == PIRLS_BLOCK_FACTOR) {
            bytes += CELL * n;
            entries += n;
            width = 1;
        }
        numbers += width;
        if (block->values.values)
            bytes += width * (double)pirls_type_bytes(block->values.type, rows + 32);
    }
    return bytes + entries * (8 + numbers + entries / n) / 256;
}
