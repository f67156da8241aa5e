#include "gpu/stream/slice.h"

#include <string.h>

#include "base/error.h"
#include "gpu/kernels/arguments.h"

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
    if (block->kind == PIRLS_BLOCK_SPARSE) return part;
    for (int k = 0; k < block->factor_count; k++)
        part.factors[k].codes = pirls_array_slice(block->factors[k].codes, first, rows);
    if (block->kind == PIRLS_BLOCK_MATRIX) {
        first *= block->layout == PIRLS_ROW_MAJOR ? block->leading : 1;
        rows = block->values.length - first;
    }
    part.values = pirls_array_slice(block->values, first, rows);
    return part;
}

static int64_t count_entries(const pirls_block *block, int64_t first, int64_t rows) {
    if (block->layout == PIRLS_ROW_MAJOR)
        return pirls_array_integer(&block->starts, first + rows) -
               pirls_array_integer(&block->starts, first);
    int64_t count = 0;
    for (int64_t j = 0; j < block->width; j++)
        count += pirls_block_seek(block, j, first + rows) - pirls_block_seek(block, j, first);
    return count;
}

/* The row of the whole that is row `index` of the slice. */
static int64_t row_of(const pirls_slice *slice, int64_t index) {
    int64_t within = index % PIRLS_GPU_RUN;
    return slice->first + (index - within) * slice->stride + within;
}

/* How many of the slice's rows come before a row of the whole. */
static int64_t rows_before(const pirls_slice *slice, int64_t row) {
    int64_t period = PIRLS_GPU_RUN * slice->stride, rest = (row - slice->first) % period;
    return (row - slice->first) / period * PIRLS_GPU_RUN +
           (rest < PIRLS_GPU_RUN ? rest : PIRLS_GPU_RUN);
}

/* Its three arrays are one allocation, which `starts` heads. */
static bool copy_sparse(const pirls_slice *slice, pirls_block *block) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t lines = by_rows ? slice->data.rows : block->width, at = 0;
    int64_t most = count_entries(block, slice->first, slice->end - slice->first);
    int64_t *starts = pirls_alloc(lines + 1 + 2 * most, sizeof *starts);
    if (!starts) return false;
    int64_t *indices = starts + lines + 1;
    double *values = (double *)(indices + most);
    for (int64_t line = 0; line < lines; line++) {
        int64_t k = by_rows ? pirls_array_integer(&block->starts, row_of(slice, line))
                            : pirls_block_seek(block, line, slice->first);
        int64_t end = by_rows ? pirls_array_integer(&block->starts, row_of(slice, line) + 1)
                              : pirls_block_seek(block, line, slice->end);
        for (starts[line] = at; k < end; k++) {
            int64_t index = pirls_array_integer(&block->indices, k);
            indices[at] = by_rows ? index : rows_before(slice, index);
            values[at] = pirls_array_value(&block->values, k);
            at += by_rows || row_of(slice, indices[at]) == index;
        }
    }
    starts[lines] = at;
    block->starts = (pirls_array){starts, lines + 1, PIRLS_INT64, PIRLS_HOST};
    block->indices = (pirls_array){indices, at, PIRLS_INT64, PIRLS_HOST};
    block->values = (pirls_array){values, at, PIRLS_FLOAT64, PIRLS_HOST};
    return true;
}

/* So are the codes of all its factors, which the first heads. */
static bool pack_codes(const pirls_slice *slice, pirls_block *block) {
    int64_t rows = slice->data.rows;
    int32_t *memory = pirls_alloc(block->factor_count * rows, sizeof *memory);
    for (int k = 0; k < block->factor_count && memory; k++) {
        pirls_array *codes = &block->factors[k].codes;
        size_t size = pirls_type_bytes(codes->type, 1);
        char *packed = (char *)(memory + k * rows);
        for (int64_t i = 0; i < rows; i += PIRLS_GPU_RUN)
            memcpy(packed + i * size, (const char *)codes->values + i * slice->stride * size,
                   (rows - i < PIRLS_GPU_RUN ? rows - i : PIRLS_GPU_RUN) * size);
        codes->values = packed;
        codes->length = rows;
    }
    return memory != NULL;
}

pirls_status pirls_slice_make(const pirls_data *data, int64_t first, int64_t rows, int64_t stride,
                              pirls_slice *slice, pirls_error *error) {
    *slice = (pirls_slice){.first = first, .end = first + rows, .stride = stride};
    pirls_data *own = &slice->data;
    *own = (pirls_data){.rows = rows_before(slice, slice->end),
                        .columns = data->columns,
                        .blocks = pirls_alloc(data->block_count, sizeof *own->blocks)};
    if (!own->blocks) return PIRLS_FAIL_MEMORY(error);
    for (; own->block_count < data->block_count; own->block_count++) {
        pirls_block *block = &own->blocks[own->block_count];
        *block = pirls_block_slice(&data->blocks[own->block_count], first, rows);
        if ((block->kind == PIRLS_BLOCK_SPARSE && !copy_sparse(slice, block)) ||
            (block->kind == PIRLS_BLOCK_FACTOR && stride > 1 && !pack_codes(slice, block)))
            return PIRLS_FAIL_MEMORY(error);
    }
    return PIRLS_OK;
}

void pirls_slice_free(pirls_slice *slice) {
    for (int64_t b = 0; b < slice->data.block_count; b++) {
        const pirls_block *block = &slice->data.blocks[b];
        if (block->kind == PIRLS_BLOCK_SPARSE) pirls_free((void *)block->starts.values);
        if (block->kind == PIRLS_BLOCK_FACTOR && slice->stride > 1)
            pirls_free((void *)block->factors->codes.values);
    }
    pirls_free(slice->data.blocks);
}

/* The sizes are those of kernels/table.h. An entry's share of the pieces follows its work. */
double pirls_slice_bytes(const pirls_data *data, const pirls_block *apart, int64_t first,
                         int64_t rows) {
    enum {
        FIXED = 4096,
        ALIGNMENT = 256,
        COLUMN = 96,
        CELL = 6,
        APART = 8,
        ENTRY = 16,
        PANEL = 1 << 20
    };
    double n = (double)rows, bytes = FIXED, numbers = 0, entries = 0;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        double width = block == apart ? 1 : (double)block->width;
        bytes += 2 * ALIGNMENT + COLUMN * width * (1 + n / PANEL);
        if (block->kind == PIRLS_BLOCK_SPARSE) {
            double count = (double)count_entries(block, first, rows);
            bytes += ENTRY * count + sizeof(int64_t) * n;
            entries += count;
            continue;
        }
        if (block->kind == PIRLS_BLOCK_FACTOR) {
            bytes += (block == apart ? APART : CELL) * n;
            entries += n;
            width = 1;
        }
        numbers += width;
        if (block->values.values)
            bytes += width * (double)pirls_type_bytes(block->values.type, rows + 32);
    }
    return bytes + entries * (8 + numbers + entries / n) / 256;
}
