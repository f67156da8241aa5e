#include "base/contrasts.h"

#include <inttypes.h>
#include <math.h>

#include "base/error.h"

static int64_t indicators_of(const pirls_factor *factor) {
    return factor->levels - (factor->reference >= 0);
}

static pirls_status check_matrix(const pirls_data *data, const pirls_factor *factor,
                                 pirls_array matrix, pirls_error *error) {
    PIRLS_TRY(pirls_array_check_doubles(matrix, "contrasts", -1, error));
    if (factor->reference >= 0 || matrix.length % factor->levels != 0)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, -1, data->columns,
                             "the contrasts have %" PRId64 " values, for a factor of %" PRId64
                             " levels with the reference %" PRId64
                             ". Fix: give each column a value for each level, and -1 as reference.",
                             matrix.length, factor->levels, factor->reference);
    for (int64_t k = 0; k < matrix.length; k++)
        if (!isfinite(pirls_array_value(&matrix, k)))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, data->columns,
                                 "the contrasts hold NaN or an infinity. Fix: make them finite.");
    return PIRLS_OK;
}

/* The product over the factors, of which the first varies fastest in cells and columns alike. */
static double find_entry(const pirls_block *block, const pirls_array *matrices, int64_t cell,
                         int64_t column) {
    double value = 1;
    for (int k = 0; k < block->factor_count && value != 0; k++) {
        int64_t levels = indicators_of(&block->factors[k]);
        int64_t width = matrices[k].values ? matrices[k].length / levels : levels;
        int64_t i = cell % levels, j = column % width;
        value *= matrices[k].values ? pirls_array_value(&matrices[k], j * levels + i) : i == j;
        cell /= levels, column /= width;
    }
    return value;
}

static pirls_status fill(pirls_data *data, const pirls_array *matrices, int64_t width,
                         pirls_block *block, pirls_error *error) {
    int64_t cells = block->width, count = 0;
    pirls_contrasts *contrasts = pirls_data_own(data, sizeof *contrasts);
    double *table = pirls_data_own(data, cells * width * sizeof *table);
    int64_t *starts = pirls_data_own(data, (width + 1) * sizeof *starts);
    if (!contrasts || !table || !starts) return PIRLS_FAIL_MEMORY(error);
    for (int64_t j = 0; j < width; j++) {
        starts[j] = count;
        for (int64_t i = 0; i < cells; i++)
            count += (table[j * cells + i] = find_entry(block, matrices, i, j)) != 0;
    }
    starts[width] = count;
    pirls_multiple *entries = pirls_data_own(data, count * sizeof *entries);
    if (!entries) return PIRLS_FAIL_MEMORY(error);
    *contrasts = (pirls_contrasts){cells, table, starts, entries};
    for (int64_t k = 0; k < cells * width; k++)
        if (table[k] != 0) *entries++ = (pirls_multiple){k % cells, table[k]};
    block->kind = PIRLS_BLOCK_CONTRASTS;
    block->width = width;
    block->contrasts = contrasts;
    return PIRLS_OK;
}

pirls_status pirls_contrasts_make(pirls_data *data, const pirls_array *matrices, pirls_block *block,
                                  pirls_error *error) {
    double width = 1;
    bool any = false;
    for (int k = 0; k < block->factor_count; k++) {
        const pirls_factor *factor = &block->factors[k];
        bool given = pirls_array_given(matrices[k]);
        if (given) PIRLS_TRY(check_matrix(data, factor, matrices[k], error));
        int64_t own = given ? matrices[k].length / factor->levels : indicators_of(factor);
        width *= (double)own;
        any |= given;
    }
    if (!any) return PIRLS_OK;
    if (fmax(width, (double)block->width) > PIRLS_MAX_COLUMNS)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_LIMIT, -1, data->columns,
                             "contrasts make %.0f columns of %" PRId64 " cells, past the limit of "
                             "%d of either. Fix: use a reference level, or add a few as numbers.",
                             width, block->width, PIRLS_MAX_COLUMNS);
    return fill(data, matrices, (int64_t)width, block, error);
}

pirls_status pirls_contrasts_write_out(pirls_data *data, pirls_block *block, pirls_error *error) {
    for (int64_t b = 0; b < data->block_count; b++) {
        if (data->blocks[b].contrasts != block->contrasts) continue;
        *block = data->blocks[b];
        return PIRLS_OK;
    }
    double *values = pirls_data_own(data, data->rows * block->width * sizeof *values);
    if (!values) return PIRLS_FAIL_MEMORY(error);
    pirls_block_expand(block, 0, data->rows, values, data->rows);
    *block = (pirls_block){.kind = PIRLS_BLOCK_MATRIX,
                           .width = block->width,
                           .values = {.values = values, .length = data->rows * block->width},
                           .scale = 1,
                           .leading = data->rows,
                           .contrasts = block->contrasts};
    return PIRLS_OK;
}

static void release(void *state) {
    for (pirls_indicators *old = state, *next; old; old = next) {
        next = old->next;
        pirls_data_destroy(old->data);
        pirls_free(old);
    }
}

/* Parts of one block share its indicators. A spare column is some codes times zero. */
static pirls_status lay_out(const pirls_data *data, pirls_indicators *made, pirls_error *error) {
    PIRLS_TRY(pirls_data_create(data->rows, &made->data, error));
    pirls_block zeros = {.kind = PIRLS_BLOCK_COLUMN, .width = 1};
    for (int64_t b = 0; b < data->block_count; b++) {
        pirls_block block = data->blocks[b];
        int64_t same = block.kind == PIRLS_BLOCK_CONTRASTS ? 0 : b;
        while (same < b && data->blocks[same].contrasts != block.contrasts) same++;
        made->first[b] = same < b ? made->first[same] : made->data->columns;
        if (block.kind == PIRLS_BLOCK_CONTRASTS) {
            block.kind = PIRLS_BLOCK_FACTOR;
            block.width = block.contrasts->cells;
            zeros.values = block.factors[0].codes;
        }
        if (same == b) PIRLS_TRY(pirls_data_append(made->data, block, error));
    }
    while (made->data->columns < data->columns)
        PIRLS_TRY(pirls_data_append(made->data, zeros, error));
    for (int64_t k = 0; k < made->spare; k++)
        PIRLS_TRY(pirls_data_append(made->data, zeros, error));
    return PIRLS_OK;
}

static pirls_status find(const pirls_data *data, int64_t spare, const pirls_indicators **found,
                         pirls_error *error) {
    pirls_attachment *slot = &data->notes->indicators;
    for (*found = slot->state; *found; *found = (*found)->next)
        if ((*found)->spare == spare) return PIRLS_OK;
    pirls_indicators *made =
        pirls_alloc_zeros(1, sizeof *made + data->block_count * sizeof(int64_t));
    if (!made) return PIRLS_FAIL_MEMORY(error);
    made->spare = spare;
    pirls_status status = lay_out(data, made, error);
    if (status != PIRLS_OK) {
        release(made);
        return status;
    }
    made->next = slot->state;
    *slot = (pirls_attachment){made, release};
    *found = made;
    return PIRLS_OK;
}

pirls_status pirls_data_indicators(const pirls_data *data, int64_t spare,
                                   const pirls_indicators **indicators, pirls_error *error) {
    pthread_mutex_lock(&data->notes->lock);
    pirls_status status = find(data, spare, indicators, error);
    pthread_mutex_unlock(&data->notes->lock);
    return status;
}
