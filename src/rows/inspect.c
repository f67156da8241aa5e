#include "rows/inspect.h"

#include <string.h>

#include "base/team.h"

/* A look at the top of a column rules out most as constant. */
enum { GROUP = 64, TOP_ROWS = 16, SPREAD_ROWS = 256, STRETCHES = 64 };

pirls_status pirls_inspect_arrays(const pirls_response *response, int64_t rows,
                                  pirls_error *error) {
    PIRLS_TRY(pirls_array_check(response->y, "y", rows, error));
    if (pirls_array_given(response->weights))
        PIRLS_TRY(pirls_array_check(response->weights, "weights", rows, error));
    if (pirls_array_given(response->offset))
        PIRLS_TRY(pirls_array_check(response->offset, "offset", rows, error));
    return PIRLS_OK;
}

static const char *describe(double value) { return isnan(value) ? "NaN" : "infinite"; }

pirls_status pirls_inspect_chunk(pirls_run *run, pirls_chunk *chunk, void *unused) {
    (void)unused;
    for (int64_t i = 0; i < chunk->count; i++) {
        const double values[] = {chunk->y[i], chunk->wp[i], chunk->offset[i]};
        static const char *const names[] = {"response", "weight", "offset"};
        bool unfitted = chunk->wp[i] == 0 || !run->response.y.values;
        for (int k = 0; k < 3; k++)
            if (k == 2 && unfitted ? isnan(values[k]) : !isfinite(values[k]))
                return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                     "the %s is %s. Fix: drop the row or give it a finite value.",
                                     names[k], describe(values[k]));
        if (chunk->wp[i] < 0)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the weight is negative, %g. Fix: use weights of 0 or more.",
                                 chunk->wp[i]);
    }
    return PIRLS_OK;
}

static pirls_status copy_finite_offset(pirls_run *run, pirls_chunk *chunk, void *copy) {
    PIRLS_TRY(pirls_inspect_chunk(run, chunk, NULL));
    for (int64_t i = 0; i < chunk->count; i++)
        ((double *)copy)[chunk->first + i] = isinf(chunk->offset[i]) ? 0 : chunk->offset[i];
    return PIRLS_OK;
}

pirls_status pirls_inspect_survey(pirls_run *run) {
    PIRLS_TRY(pirls_run_survey(run));
    if (run->survey.clean) return PIRLS_OK;
    if (!run->response.offset.values) return pirls_run_walk(run, pirls_inspect_chunk, NULL);
    int64_t rows = run->problem.data->rows;
    double *copy = pirls_buffer_reserve(&run->finite_offset, rows, sizeof *copy);
    if (!copy) return PIRLS_FAIL_MEMORY(run->error);
    PIRLS_TRY(pirls_run_walk(run, copy_finite_offset, copy));
    run->response.offset = (pirls_array){.values = copy, .length = rows};
    PIRLS_TRY(pirls_run_reopen(run, run->response));
    return pirls_run_survey(run);
}

pirls_status pirls_inspect_response(pirls_run *run) {
    PIRLS_TRY(pirls_inspect_survey(run));
    const pirls_survey *survey = &run->survey;
    if (!survey->clean || !isfinite(survey->weight) || !isfinite(survey->weighted_y))
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "the weights or responses overflow when added up. Fix: rescale them.");
    if (survey->positive == 0)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "every weight is zero, so there are no rows to fit. Fix: give some row "
                          "a positive weight.");
    return PIRLS_OK;
}

static void scan_host(const pirls_block *block, pirls_scan *scan) {
    bool by_rows = block->kind == PIRLS_BLOCK_MATRIX && block->layout == PIRLS_ROW_MAJOR;
    int64_t down = by_rows ? block->leading : 1, across = by_rows ? 1 : block->leading;
    int64_t rows = scan->rows;
    scan->bad_row = scan->bad_column = -1;
    for (int64_t k = 0; k < scan->columns; k++) {
        int64_t j = scan->first_column + k;
        double low = INFINITY, high = -INFINITY, last = NAN;
        for (int64_t i = 0; i < rows; i++) {
            double value = pirls_array_value(&block->values, i * down + j * across);
            if (value == last) continue;
            if (!isfinite(value)) {
                rows = scan->bad_row = i;
                scan->bad_column = j;
            }
            low = value < low ? value : low;
            high = value > high ? value : high;
            last = value;
        }
        scan->low[k] = low;
        scan->high[k] = high;
    }
}

typedef struct column_scans {
    const pirls_block *block;
    pirls_scan each[GROUP];
} column_scans;

static void scan_column(void *argument, int task) {
    column_scans *scans = argument;
    scan_host(scans->block, &scans->each[task]);
}

static void scan_on_threads(pirls_context *context, const pirls_block *block, pirls_scan *scan) {
    column_scans scans = {.block = block};
    for (int64_t k = 0; k < scan->columns; k++)
        scans.each[k] = (pirls_scan){.rows = scan->rows,
                                     .first_column = scan->first_column + k,
                                     .columns = 1,
                                     .low = scan->low + k,
                                     .high = scan->high + k};
    pirls_team_run(context, 2e-9 * (double)(scan->rows * scan->columns), (int)scan->columns,
                   scan_column, &scans);
    scan->bad_row = scan->bad_column = -1;
    for (const pirls_scan *own = scans.each; own < scans.each + scan->columns; own++) {
        if (own->bad_row < 0 || (scan->bad_row >= 0 && scan->bad_row <= own->bad_row)) continue;
        scan->bad_row = own->bad_row;
        scan->bad_column = own->bad_column;
    }
}

/* Scans up to GROUP columns of a matrix or a numeric column, from `scan->first_column` on. */
static pirls_status scan_group(pirls_run *run, pirls_scan *scan, int64_t columns) {
    const pirls_block *block = &run->problem.data->blocks[scan->block];
    int64_t left = block->width - scan->first_column;
    scan->columns = left < columns ? left : columns;
    if (block->values.memory == PIRLS_DEVICE)
        return run->table->scan(&run->problem, scan, run->error);
    if (scan->rows > TOP_ROWS)
        scan_on_threads(run->problem.context, block, scan);
    else
        scan_host(block, scan);
    return PIRLS_OK;
}

static void scan_sparse(const pirls_block *block, pirls_scan *scan) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    scan->bad_row = -1;
    for (int64_t k = 0, line = 0; k < block->values.length && scan->bad_row < 0; k++) {
        while (pirls_array_integer(&block->starts, line + 1) <= k) line++;
        if (isfinite(pirls_array_value(&block->values, k))) continue;
        int64_t index = pirls_array_integer(&block->indices, k);
        scan->bad_row = by_rows ? line : index;
        scan->bad_column = by_rows ? index : line;
    }
}

static bool is_numeric(const pirls_block *block) {
    return block->kind == PIRLS_BLOCK_MATRIX || block->kind == PIRLS_BLOCK_COLUMN;
}

pirls_status pirls_inspect_design(pirls_run *run) {
    const pirls_data *data = run->problem.data;
    for (int64_t b = 0; b < data->block_count && !run->design_finite; b++) {
        const pirls_block *block = &data->blocks[b];
        double low[GROUP], high[GROUP];
        pirls_scan scan = {.block = b, .rows = data->rows, .low = low, .high = high, .bad_row = -1};
        if (block->kind == PIRLS_BLOCK_SPARSE) scan_sparse(block, &scan);
        for (; is_numeric(block) && scan.first_column < block->width && scan.bad_row < 0;
             scan.first_column += GROUP)
            PIRLS_TRY(scan_group(run, &scan, GROUP));
        if (scan.bad_row >= 0)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, scan.bad_row,
                                 block->first + scan.bad_column,
                                 "the design holds NaN or an infinity. Fix: drop the row or give "
                                 "it a finite value.");
    }
    run->design_finite = true;
    return PIRLS_OK;
}

static pirls_status find_invalid(pirls_run *run, pirls_chunk *chunk, void *unused) {
    (void)unused;
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->offset, (pirls_rows){.flags = chunk->flags}));
    const char *range = run->traits->response_range;
    for (int64_t i = 0; i < chunk->count; i++)
        if (chunk->wp[i] > 0 && chunk->flags[i] & PIRLS_FLAG_INVALID_RESPONSE)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the response %.15g is outside the range of the %s family. Fix: "
                                 "give responses that are %s, or choose another family.",
                                 chunk->y[i], pirls_family_name(run->family),
                                 range ? range : "valid for it");
    return PIRLS_OK;
}

pirls_status pirls_inspect_flags(pirls_run *run, unsigned flags) {
    if (flags & PIRLS_STAGE_BAD_ETA) PIRLS_TRY(pirls_inspect_design(run));
    if (run->problem.data->joint && flags && !run->table->remote) return pirls_inspect_joint(run);
    if (!(flags & PIRLS_FLAG_INVALID_RESPONSE) || run->table->remote) return PIRLS_OK;
    return pirls_run_walk(run, find_invalid, NULL);
}

static int64_t top_rows(const pirls_data *data) {
    return data->rows < TOP_ROWS ? data->rows : TOP_ROWS;
}

pirls_status pirls_inspect_top(pirls_run *run, double *low, double *high) {
    const pirls_data *data = run->problem.data;
    for (int64_t j = 0; j < data->columns; j++) low[j] = high[j] = NAN;
    for (int64_t b = 0; b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        pirls_scan top = {.block = b, .rows = top_rows(data)};
        for (int64_t j = 0; block->kind == PIRLS_BLOCK_SPARSE && j < block->width; j++)
            for (int64_t i = 0, at = block->first + j; i < top.rows; i++) {
                double value = pirls_block_value(block, i, j);
                low[at] = fmin(low[at], value);
                high[at] = fmax(high[at], value);
            }
        for (; is_numeric(block) && top.first_column < block->width; top.first_column += GROUP) {
            top.low = low + block->first + top.first_column;
            top.high = high + block->first + top.first_column;
            PIRLS_TRY(scan_group(run, &top, GROUP));
            for (int64_t k = 0; k < top.columns; k++) {
                top.low[k] *= block->scale;
                top.high[k] *= block->scale;
            }
        }
    }
    return PIRLS_OK;
}

/* Whether every `step`-th row of a host column, counting back from the last, holds `value`. */
typedef struct claim {
    const pirls_block *block;
    int64_t rows, column, step;
    double value;
    int stretches;
    atomic_bool holds;
} claim;

static void test_stretch(void *argument, int stretch) {
    claim *c = argument;
    const pirls_block *block = c->block;
    bool by_rows = block->kind == PIRLS_BLOCK_MATRIX && block->layout == PIRLS_ROW_MAJOR;
    int64_t down = by_rows ? block->leading : 1, start = c->column * (by_rows ? 1 : block->leading);
    int64_t top = c->rows * stretch / c->stretches, end = c->rows * (stretch + 1) / c->stretches;
    bool holds = c->holds;
    for (int64_t i = end - 1; i >= top && holds; i -= c->step)
        holds = pirls_array_value(&block->values, start + i * down) * block->scale == c->value;
    if (!holds) c->holds = false;
}

static pirls_status is_constant(pirls_run *run, int64_t b, int64_t j, double value, bool guessing,
                                bool *constant) {
    const pirls_data *data = run->problem.data;
    const pirls_block *block = &data->blocks[b];
    const pirls_hunch *hunch = &run->problem.hunch;
    *constant = hunch->proved && hunch->column == block->first + j;
    if (*constant) return PIRLS_OK;
    if (block->values.memory == PIRLS_HOST) {
        claim c = {block, data->rows,
                   j,     guessing ? data->rows / SPREAD_ROWS + 1 : 1,
                   value, guessing ? 1 : STRETCHES,
                   true};
        pirls_team_run(run->problem.context, 4e-9 * (double)c.rows / (double)c.step, c.stretches,
                       test_stretch, &c);
        *constant = c.holds;
        return PIRLS_OK;
    }
    double least = 0, most = 0;
    pirls_scan whole = {
        .block = b, .first_column = j, .rows = data->rows, .low = &least, .high = &most};
    PIRLS_TRY(scan_group(run, &whole, 1));
    *constant = least == most && whole.bad_row < 0;
    return PIRLS_OK;
}

static pirls_status constant_in_numbers(pirls_run *run, int64_t b, int64_t from, bool guessing,
                                        int64_t *column, double *value) {
    const pirls_data *data = run->problem.data;
    const pirls_block *block = &data->blocks[b];
    double low[GROUP], high[GROUP];
    pirls_scan top = {
        .block = b, .first_column = from, .rows = top_rows(data), .low = low, .high = high};
    for (; top.first_column < block->width; top.first_column += GROUP) {
        PIRLS_TRY(scan_group(run, &top, GROUP));
        for (int64_t k = 0; k < top.columns; k++) {
            bool constant = false;
            *value = low[k] * block->scale;
            if (low[k] != high[k] || *value == 0) continue;
            PIRLS_TRY(is_constant(run, b, top.first_column + k, *value, guessing, &constant));
            if (!constant) continue;
            *column = block->first + top.first_column + k;
            return PIRLS_OK;
        }
    }
    return PIRLS_OK;
}

/* The value of a factor's or a sparse block's column if it is constant, and otherwise 0. */
static double constant_value(const pirls_data *data, const pirls_block *block, int64_t j) {
    double first = 0;
    for (int64_t i = 0; i < data->rows; i++) {
        double value = pirls_block_value(block, i, j);
        if (i == 0) first = value;
        if (value != first || value == 0) return 0;
    }
    return first;
}

/* The first column from j on that the top row may have, or the width. */
static int64_t next_stored(const pirls_block *block, int64_t j) {
    if (block->kind == PIRLS_BLOCK_FACTOR) {
        int64_t cell = pirls_block_cell(block, 0);
        return cell >= j ? cell : block->width;
    }
    if (block->kind != PIRLS_BLOCK_SPARSE || block->layout != PIRLS_ROW_MAJOR) return j;
    int64_t k = pirls_block_seek(block, 0, j);
    return k < pirls_array_integer(&block->starts, 1) ? pirls_array_integer(&block->indices, k)
                                                      : block->width;
}

static pirls_status find_constant(pirls_run *run, int64_t from, bool guessing, int64_t *column,
                                  double *value) {
    const pirls_data *data = run->problem.data;
    *column = -1;
    for (int64_t b = 0; b < data->block_count && *column < 0; b++) {
        const pirls_block *block = &data->blocks[b];
        int64_t j = from > block->first ? from - block->first : 0;
        if (is_numeric(block)) PIRLS_TRY(constant_in_numbers(run, b, j, guessing, column, value));
        for (; !is_numeric(block) && j < block->width && *column < 0; j++) {
            if ((j = next_stored(block, j)) == block->width) break;
            *value = block->kind == PIRLS_BLOCK_INTERCEPT ? 1 : constant_value(data, block, j);
            if (*value != 0) *column = block->first + j;
        }
    }
    return PIRLS_OK;
}

pirls_status pirls_inspect_next_constant(pirls_run *run, int64_t from, int64_t *column,
                                         double *value) {
    return find_constant(run, from, false, column, value);
}

pirls_status pirls_inspect_guess_constant(pirls_run *run, int64_t *column, double *value) {
    if (!run->table->takes_hunches) return pirls_inspect_constant(run, column, value);
    PIRLS_TRY(find_constant(run, 0, true, column, value));
    if (*column >= 0) run->problem.hunch = (pirls_hunch){*column, *value, false};
    return PIRLS_OK;
}

pirls_status pirls_inspect_constant(pirls_run *run, int64_t *column, double *value) {
    pirls_data_notes *notes = run->problem.data->notes;
    pthread_mutex_lock(&notes->lock);
    bool known = notes->constant_known;
    *column = notes->constant_column;
    *value = notes->constant_value;
    pthread_mutex_unlock(&notes->lock);
    if (known) return PIRLS_OK;

    PIRLS_TRY(pirls_inspect_next_constant(run, 0, column, value));
    pthread_mutex_lock(&notes->lock);
    notes->constant_known = true;
    notes->constant_column = *column;
    notes->constant_value = *value;
    pthread_mutex_unlock(&notes->lock);
    return PIRLS_OK;
}

pirls_status pirls_inspect_constants(pirls_run *run, double *values) {
    memset(values, 0, run->problem.data->columns * sizeof *values);
    for (int64_t column = -1;;) {
        double value = 0;
        PIRLS_TRY(pirls_inspect_next_constant(run, column + 1, &column, &value));
        if (column < 0) return PIRLS_OK;
        values[column] = value;
    }
}

/* Finds the first constant, or with `values` all of them. */
static pirls_status look_for_constants(pirls_context *context, const pirls_data *data,
                                       int64_t *column, double *values, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(data, error);
    if (data->columns == 0) return PIRLS_OK;
    double value = 0;
    pirls_run run = {.problem = {.context = context, .data = data}, .error = error};
    pirls_status status =
        pirls_run_open(&run, data->on_device ? PIRLS_BACKEND_GPU : PIRLS_BACKEND_CPU, 0);
    if (status == PIRLS_OK)
        status = values ? pirls_inspect_constants(&run, values)
                        : pirls_inspect_constant(&run, column, &value);
    pirls_run_close(&run);
    return status;
}

pirls_status pirls_data_constant(pirls_context *context, const pirls_data *data, int64_t *column,
                                 pirls_error *error) {
    PIRLS_REQUIRE(column, error);
    *column = -1;
    return look_for_constants(context, data, column, NULL, error);
}

pirls_status pirls_data_constants(pirls_context *context, const pirls_data *data, double *values,
                                  pirls_error *error) {
    PIRLS_REQUIRE(values, error);
    return look_for_constants(context, data, NULL, values, error);
}
