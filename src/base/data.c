/* Building a design: each block is checked here, once. */
#include "base/data.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/error.h"

pirls_status pirls_data_create(int64_t rows, pirls_data **data, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    *data = NULL;
    if (rows < 1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the design has no rows. Fix: give at least one row.");
    if (rows > PIRLS_MAX_ROWS)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "%" PRId64 " rows are past the limit of 2^40. Fix: use fewer rows.",
                          rows);
    struct {
        pirls_data data;
        pirls_data_notes notes;
    } *both = pirls_alloc_zeros(1, sizeof *both);
    if (!both) return PIRLS_FAIL_MEMORY(error);
    pthread_mutex_init(&both->notes.lock, NULL);
    both->data.rows = rows;
    both->data.notes = &both->notes;
    *data = &both->data;
    return PIRLS_OK;
}

static void forget(pirls_data_notes *notes) {
    for (int k = 0; k < PIRLS_BACKEND_SLOTS; k++) pirls_detach(&notes->attached[k]);
    pirls_detach(&notes->divided);
    pirls_detach(&notes->sorted);
    pirls_detach(&notes->split);
    pirls_detach(&notes->others);
    pirls_detach(&notes->base);
    pirls_detach(&notes->indicators);
    notes->constant_known = false;
}

void pirls_data_destroy(pirls_data *data) {
    if (!data) return;
    forget(data->notes);
    pthread_mutex_destroy(&data->notes->lock);
    pirls_buffer_free(&data->storage);
    for (void **piece = data->owned, **before; piece; piece = before) {
        before = *piece;
        pirls_free((void *)piece);
    }
    pirls_free(data->joint);
    pirls_free(data);
}

/* Each piece starts with the address of the one before it. */
void *pirls_data_own(pirls_data *data, size_t bytes) {
    enum { HEADER = 64 };
    void **piece = pirls_alloc(1, HEADER + bytes);
    if (!piece) return NULL;
    *piece = data->owned;
    data->owned = (void *)piece;
    return (char *)piece + HEADER;
}

int64_t pirls_data_rows(const pirls_data *data) { return data->rows; }
int64_t pirls_data_columns(const pirls_data *data) { return data->columns; }

double pirls_data_row_entries(const pirls_data *data) {
    double entries = 0;
    for (int64_t b = 0; b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        entries += block->kind == PIRLS_BLOCK_MATRIX   ? (double)block->width
                   : block->kind == PIRLS_BLOCK_SPARSE ? (double)block->values.length / data->rows
                                                       : 1;
    }
    return entries;
}

static pirls_status check_width(const pirls_data *data, int64_t width, bool factor,
                                pirls_error *error) {
    if (width < 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a block has %" PRId64 " columns. Fix: give its number of columns.",
                          width);
    if (factor && width > PIRLS_MAX_LEVELS)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "a factor or interaction has %" PRId64 " columns, past the limit of %d. "
                          "Fix: pool rare levels.",
                          width, PIRLS_MAX_LEVELS);
    if (width <= PIRLS_MAX_WIDTH - data->columns) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                      "the design would pass the limit of %d columns. Fix: drop columns, or hash "
                      "them to fewer.",
                      PIRLS_MAX_WIDTH);
}

/* Checks an array that must be in host memory, with a type from `first` to `last`. */
static pirls_status check_host(pirls_array array, const char *name, int64_t length,
                               pirls_type first, pirls_type last, pirls_error *error) {
    static const char *const types[] = {"float64", "float32", "int64", "int32",
                                        "int16",   "int8",    "int4"};
    PIRLS_TRY(pirls_array_check(array, name, length, error));
    if (array.memory != PIRLS_HOST)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` is in device memory, where no sparse block may "
                          "be. Fix: pass it from host memory.",
                          name);
    if (array.type < first || array.type > last)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT, "`%s` is %s. Fix: convert it to %s or %s.",
                          name, types[array.type], types[first], types[last]);
    return PIRLS_OK;
}

static pirls_status check_scale(const pirls_data *data, double scale, pirls_error *error) {
    if (isfinite(scale)) return PIRLS_OK;
    return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, data->columns,
                         "the scale is %g. Fix: give a finite scale, 1 for none.", scale);
}

pirls_status pirls_data_append(pirls_data *data, pirls_block block, pirls_error *error) {
    if (data->joint)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the design is joined. Fix: add the block to a predictor's own design, "
                          "and join them again.");
    PIRLS_TRY(check_width(data, block.width, block.kind == PIRLS_BLOCK_FACTOR, error));
    if (block.width == 0) return PIRLS_OK;
    pirls_block *blocks = pirls_buffer_reserve(&data->storage, data->block_count + 1, sizeof block);
    if (!blocks) return PIRLS_FAIL_MEMORY(error);
    forget(data->notes);
    block.first = data->columns;
    blocks[data->block_count++] = block;
    data->blocks = blocks;
    data->columns += block.width;
    data->has_contrasts |= block.kind == PIRLS_BLOCK_CONTRASTS;
    data->on_device |= block.values.memory == PIRLS_DEVICE;
    return PIRLS_OK;
}

pirls_status pirls_data_add_intercept(pirls_data *data, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    return pirls_data_append(
        data, (pirls_block){.kind = PIRLS_BLOCK_INTERCEPT, .width = 1, .scale = 1}, error);
}

pirls_status pirls_data_add_matrix(pirls_data *data, pirls_array values, int64_t columns,
                                   pirls_layout layout, int64_t leading, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_TRY(check_width(data, columns, false, error));
    PIRLS_TRY(pirls_layout_check(layout, error));
    if (columns == 0) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check(values, "matrix", -1, error));
    if (values.type > PIRLS_FLOAT32)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the matrix holds integers. Fix: convert it to float64 or float32, or "
                          "add it a column at a time.");
    int64_t inner = layout == PIRLS_ROW_MAJOR ? columns : data->rows;
    int64_t outer = layout == PIRLS_ROW_MAJOR ? data->rows : columns;
    if (leading == 0) leading = inner;
    if (leading < inner)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the leading dimension is %" PRId64 ". Fix: make it at least %" PRId64
                          ", or 0 for a packed matrix.",
                          leading, inner);
    if (values.length < inner || (values.length - inner) / leading < outer - 1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "%" PRId64 " values are too few for a matrix of %" PRId64 " by %" PRId64
                          " with a leading dimension of %" PRId64 ". Fix: make the sizes match.",
                          values.length, data->rows, columns, leading);
    return pirls_data_append(data,
                             (pirls_block){.kind = PIRLS_BLOCK_MATRIX,
                                           .width = columns,
                                           .values = values,
                                           .scale = 1,
                                           .layout = layout,
                                           .leading = outer == 1 ? inner : leading},
                             error);
}

pirls_status pirls_data_add_column(pirls_data *data, pirls_array values, double scale,
                                   pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_TRY(pirls_array_check(values, "column", data->rows, error));
    PIRLS_TRY(check_scale(data, scale, error));
    return pirls_data_append(
        data,
        (pirls_block){.kind = PIRLS_BLOCK_COLUMN, .width = 1, .values = values, .scale = scale},
        error);
}

/* Whether any of a run of codes is outside [low, high]. The fixed count lets it vectorise, and it
 * compares in their own width. */
enum { RUN = 1024 };
#define DEFINE_RUN_STRAYS(name, type, most)                                                        \
    static bool name(const type *codes, int32_t low, int32_t high) {                               \
        if (low > (most) || high < -(most)-1) return true;                                         \
        type first = (type)MAX(low, -(most)-1), last = (type)MIN(high, most), stray = 0;           \
        for (int i = 0; i < RUN; i++) stray |= (type)((codes[i] < first) | (codes[i] > last));     \
        return stray;                                                                              \
    }
DEFINE_RUN_STRAYS(strays32, int32_t, INT32_MAX)
DEFINE_RUN_STRAYS(strays16, int16_t, INT16_MAX)
DEFINE_RUN_STRAYS(strays8, int8_t, INT8_MAX)

static int64_t first_stray(const pirls_array *codes, int32_t low, int32_t high, int64_t row,
                           int64_t end) {
    for (; row + RUN <= end; row += RUN) {
        const void *run = (const char *)codes->values + pirls_type_bytes(codes->type, row);
        if (codes->type == PIRLS_INT32   ? strays32(run, low, high)
            : codes->type == PIRLS_INT16 ? strays16(run, low, high)
                                         : strays8(run, low, high))
            break;
    }
    for (; row < end; row++) {
        int64_t code = pirls_array_integer(codes, row);
        if (code < low || code > high) return row;
    }
    return -1;
}

int64_t pirls_factor_stray(const pirls_factor *factor, int64_t first, int64_t end) {
    int32_t low = (int32_t)factor->first_code;
    return first_stray(&factor->codes, low, (int32_t)(low + factor->levels - 1), first, end);
}

pirls_status pirls_data_check_levels(const pirls_data *data, const pirls_factor *factor,
                                     int64_t column, pirls_error *error) {
    PIRLS_TRY(check_host(factor->codes, "codes", data->rows, PIRLS_INT32, PIRLS_INT8, error));
    if (factor->levels < 1 || factor->reference < -1 || factor->reference >= factor->levels)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, -1, column,
                             "a factor has %" PRId64 " levels and the reference %" PRId64
                             ". Fix: give at least one level, and one of them or -1 as reference.",
                             factor->levels, factor->reference);
    if (column >= 0)
        PIRLS_TRY(check_width(data, factor->levels - (factor->reference >= 0), true, error));
    if (factor->first_code < INT32_MIN || factor->first_code > INT32_MAX - factor->levels + 1)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, -1, column,
                             "a factor's first code is %" PRId64
                             ". Fix: give the code of its first level, usually 0 or 1.",
                             factor->first_code);
    return PIRLS_OK;
}

pirls_status pirls_data_check_codes(const pirls_data *data, const pirls_factor *factor,
                                    int64_t column, pirls_error *error) {
    PIRLS_TRY(pirls_data_check_levels(data, factor, column, error));
    int32_t low = (int32_t)factor->first_code, high = (int32_t)(low + factor->levels - 1);
    int64_t row = pirls_factor_stray(factor, 0, data->rows);
    if (row < 0) return PIRLS_OK;
    return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, row, column,
                         "%s has the code %" PRId64
                         ", outside %d to %d. Fix: correct the code or the number of levels.",
                         column < 0 ? "a factor of effects"
                                    : "the factor that starts at this column",
                         pirls_array_integer(&factor->codes, row), low, high);
}

static bool is_finite_run(const double *x) {
    enum { LANES = 8 };
    double zeros[LANES] = {0}, total = 0;
    for (int i = 0; i < RUN; i += LANES)
#pragma GCC unroll 8
        for (int k = 0; k < LANES; k++) zeros[k] += 0 * x[i + k];
    for (int k = 0; k < LANES; k++) total += zeros[k];
    return total == 0;
}

/* A pass skips the number in a row of the reference level, so it could not report a NaN there. */
static pirls_status check_number(const pirls_data *data, pirls_array number, pirls_error *error) {
    PIRLS_TRY(check_host(number, "number", data->rows, PIRLS_FLOAT64, PIRLS_INT4, error));
    int64_t i = 0;
    for (const double *x = number.values; number.type == PIRLS_FLOAT64 && i + RUN <= data->rows;) {
        if (!is_finite_run(x + i)) break;
        i += RUN;
    }
    for (; number.type <= PIRLS_FLOAT32 && i < data->rows; i++)
        if (!isfinite(pirls_array_value(&number, i)))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, data->columns,
                                 "the interaction that starts at this column has the number %g. "
                                 "Fix: drop the row or give it a finite value.",
                                 pirls_array_value(&number, i));
    return PIRLS_OK;
}

pirls_status pirls_data_check_factors(const pirls_data *data, pirls_block *block,
                                      pirls_error *error) {
    block->width = 1;
    for (int k = 0; k < block->factor_count; k++) {
        const pirls_factor *factor = &block->factors[k];
        PIRLS_TRY(pirls_data_check_codes(data, factor, data->columns, error));
        block->width *= factor->levels - (factor->reference >= 0);
        PIRLS_TRY(check_width(data, block->width, true, error));
    }
    if (!pirls_array_given(block->values)) return PIRLS_OK;
    PIRLS_TRY(check_scale(data, block->scale, error));
    return check_number(data, block->values, error);
}

/* Checks one row of a CSR block, or one column of a CSC block. */
static pirls_status check_line(const pirls_data *data, const pirls_block *block, int64_t line,
                               pirls_error *error) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    int64_t row = by_rows ? line : -1, column = data->columns + (by_rows ? 0 : line);
    int64_t start = pirls_array_integer(&block->starts, line);
    int64_t end = pirls_array_integer(&block->starts, line + 1);
    if ((line == 0 && start != 0) || end < start || end > block->indices.length)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, row, column,
                             "the sparse entries run from %" PRId64 " to %" PRId64 ", of %" PRId64
                             ". Fix: make `starts` rise from 0 to the number of entries.",
                             start, end, block->indices.length);
    int64_t limit = by_rows ? block->width : data->rows, previous = -1;
    for (int64_t k = start; k < end; k++) {
        int64_t index = pirls_array_integer(&block->indices, k);
        if (index < 0 || index >= limit)
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, row, column,
                                 "the sparse %s index %" PRId64 " is outside 0 to %" PRId64
                                 ". Fix: correct the index or the block's size.",
                                 by_rows ? "column" : "row", index, limit - 1);
        if (index <= previous)
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, by_rows ? row : index,
                                 by_rows ? column + index : column,
                                 "a sparse entry is repeated or out of order. Fix: sort the "
                                 "indices and add up duplicates.");
        previous = index;
    }
    return PIRLS_OK;
}

pirls_status pirls_data_add_sparse(pirls_data *data, pirls_array starts, pirls_array indices,
                                   pirls_array values, int64_t columns, pirls_layout layout,
                                   pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    PIRLS_TRY(check_width(data, columns, false, error));
    PIRLS_TRY(pirls_layout_check(layout, error));
    int64_t lines = layout == PIRLS_ROW_MAJOR ? data->rows : columns;
    PIRLS_TRY(check_host(starts, "starts", lines + 1, PIRLS_INT64, PIRLS_INT32, error));
    PIRLS_TRY(check_host(indices, "indices", indices.length, PIRLS_INT64, PIRLS_INT32, error));
    PIRLS_TRY(check_host(values, "values", indices.length, PIRLS_FLOAT64, PIRLS_FLOAT32, error));
    pirls_block block = {.kind = PIRLS_BLOCK_SPARSE,
                         .width = columns,
                         .values = values,
                         .scale = 1,
                         .layout = layout,
                         .starts = starts,
                         .indices = indices};
    for (int64_t line = 0; line < lines; line++) PIRLS_TRY(check_line(data, &block, line, error));
    block.indices.length = block.values.length = pirls_array_integer(&starts, lines);
    return pirls_data_append(data, block, error);
}
