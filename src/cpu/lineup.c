#include "cpu/lineup.h"

#include "simd/kernels.h"

static const pirls_block ones = {.kind = PIRLS_BLOCK_INTERCEPT, .width = 1, .scale = 1};
static const pirls_lineup_part ones_part = {.block = &ones};
static const int ones_column = 0;
const pirls_lineup pirls_intercept_lineup = {
    .columns = 1, .dense = 1, .column = &ones_column, .dense_count = 1, .dense_parts = &ones_part};

typedef enum role { DENSE, FACTOR, NUMBERED, SPARSE } role;

/* A scattered update costs about as much as ten dense ones, so a block with few zeros is better
 * written out. A narrow factor's cost lies in its tables with the other factors. */
static role role_of(const pirls_data *data, const pirls_block *block, int64_t factors) {
    if (block->kind == PIRLS_BLOCK_FACTOR) {
        if (factors > PIRLS_CROSSED && block->width <= 3 && 4 * block->width < factors)
            return DENSE;
        return block->values.values ? NUMBERED : FACTOR;
    }
    if (block->kind == PIRLS_BLOCK_SPARSE)
        return 2 * block->values.length > data->rows * block->width ? DENSE : SPARSE;
    return DENSE;
}

static int64_t count_factors(const pirls_data *data) {
    int64_t count = 0;
    for (int64_t b = 0; b < data->block_count; b++)
        count += data->blocks[b].kind == PIRLS_BLOCK_FACTOR;
    return count;
}

static double value_bytes(const pirls_array *array) {
    return array->values ? (double)pirls_type_bytes(array->type, 8) / 8 : 0;
}

static double row_bytes(const pirls_data *data, const pirls_block *block) {
    if (block->kind == PIRLS_BLOCK_MATRIX) return block->width * value_bytes(&block->values);
    if (block->kind == PIRLS_BLOCK_SPARSE)
        return (value_bytes(&block->values) + value_bytes(&block->indices)) * block->values.length /
               data->rows;
    double bytes = value_bytes(&block->values);
    for (int k = 0; k < block->factor_count; k++) bytes += value_bytes(&block->factors[k].codes);
    return bytes;
}

static pirls_lineup_part add_dense(pirls_lineup *lineup, const pirls_block *block) {
    pirls_lineup_part part = {.block = block, .at = lineup->dense};
    if (block->kind == PIRLS_BLOCK_INTERCEPT) lineup->intercept = lineup->dense;
    if (block->kind == PIRLS_BLOCK_MATRIX && block->layout == PIRLS_ROW_MAJOR)
        lineup->row_major += (int)block->width;
    lineup->dense_count++;
    lineup->dense += (int)block->width;
    return part;
}

static pirls_lineup_part add_factor(pirls_lineup *lineup, const pirls_block *block) {
    pirls_lineup_part part = {block, lineup->cells, lineup->sparse_table,
                              lineup->intercept < 0 || block->values.values};
    lineup->factor_count++;
    lineup->plain_count += !block->values.values;
    lineup->factor_cells = lineup->cells += (int)block->width + 1;
    lineup->sparse_table += (block->width + 1) * (part.at + 1);
    return part;
}

static pirls_lineup_part add_sparse(pirls_lineup *lineup, const pirls_block *block) {
    pirls_lineup_part part = {.block = block, .at = lineup->cells};
    lineup->sparse_count++;
    lineup->cells += (int)block->width;
    lineup->entries += block->values.length;
    if (block->layout == PIRLS_COLUMN_MAJOR) lineup->searched_columns += (int)block->width;
    return part;
}

/* Fills `parts` and `column` unless they are NULL. */
static pirls_lineup lay_out(const pirls_data *data, const pirls_block *without,
                            pirls_lineup_part *parts, int *column) {
    static pirls_lineup_part (*const add[])(pirls_lineup *, const pirls_block *) = {
        add_dense, add_factor, add_factor, add_sparse};
    pirls_lineup lineup = {.columns = (int)(data->columns - (without ? without->width : 0)),
                           .intercept = -1,
                           .column = column};
    int64_t factors = count_factors(data) - (without != NULL);
    for (role turn = DENSE; turn <= SPARSE; turn++)
        for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
             block++) {
            if (block == without || role_of(data, block, factors) != turn) continue;
            pirls_lineup_part part = add[turn](&lineup, block);
            lineup.row_bytes += row_bytes(data, block);
            if (!parts) continue;
            *parts++ = part;
            for (int j = 0; j < block->width; j++) *column++ = (int)block->first + j;
            if (turn == FACTOR || turn == NUMBERED) *column++ = -1;
        }
    lineup.tables_length = pirls_lineup_sparse_line(&lineup, lineup.cells);
    lineup.row_entries = (double)lineup.entries / data->rows;
    return lineup;
}

pirls_lineup pirls_lineup_measure(const pirls_data *data, const pirls_block *without) {
    return lay_out(data, without, NULL, NULL);
}

bool pirls_lineup_build(const pirls_data *data, pirls_buffer *storage, pirls_lineup *lineup) {
    size_t bytes = data->block_count * sizeof(pirls_lineup_part) +
                   (data->columns + data->block_count) * sizeof(int);
    pirls_lineup_part *parts = pirls_buffer_reserve(storage, 1, bytes);
    if (!parts) return false;
    *lineup = lay_out(data, NULL, parts, (int *)(parts + data->block_count));
    lineup->dense_parts = parts;
    lineup->factor_parts = lineup->dense_parts + lineup->dense_count;
    lineup->sparse_parts = lineup->factor_parts + lineup->factor_count;
    return true;
}

void pirls_lineup_arrange(const pirls_lineup *lineup, const double *beta, int count,
                          double *arranged) {
    for (int k = 0; k < lineup->dense + lineup->cells; k++)
        arranged[k] = (unsigned)lineup->column[k] < (unsigned)count ? beta[lineup->column[k]] : 0;
}
