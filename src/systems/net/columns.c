#include "systems/net/columns.h"

#include "base/algebra.h"

/* Counts an entry, and stores it once there is room. */
static void append(pirls_column *column, int64_t row, double value) {
    if (column->values) {
        ((double *)column->values)[column->count] = value;
        ((int64_t *)column->rows)[column->count] = row;
    }
    column->count++;
}

static void append_entries(const pirls_block *block, int64_t rows, pirls_column *columns) {
    if (block->kind == PIRLS_BLOCK_FACTOR) {
        for (int64_t i = 0; i < rows; i++) {
            int64_t cell = pirls_block_cell(block, i);
            if (cell >= 0) append(&columns[cell], i, pirls_block_value(block, i, cell));
        }
        return;
    }
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    for (int64_t k = 0, line = 0; k < block->values.length; k++) {
        while (pirls_array_integer(&block->starts, line + 1) <= k) line++;
        int64_t index = pirls_array_integer(&block->indices, k);
        append(&columns[by_rows ? index : line], by_rows ? line : index,
               pirls_array_value(&block->values, k));
    }
}

/* A factor or sparse block is read once for all its columns, of which the first owns the memory. */
static pirls_status compress(pirls_run *run, const pirls_block *block, pirls_column *columns) {
    int64_t rows = run->problem.data->rows;
    int64_t entries = block->kind == PIRLS_BLOCK_FACTOR ? rows : block->values.length;
    double *values = columns->storage = pirls_alloc(entries, sizeof(double) + sizeof(int64_t));
    if (!values) return PIRLS_FAIL_MEMORY(run->error);
    append_entries(block, rows, columns);
    for (int64_t j = 0, at = 0; j < block->width; j++) {
        columns[j].values = values + at;
        columns[j].rows = (int64_t *)(values + entries) + at;
        at += columns[j].count;
        columns[j].count = 0;
    }
    append_entries(block, rows, columns);
    return PIRLS_OK;
}

/* X e_j, which a backend can form whatever memory holds the column. */
static pirls_status download(pirls_run *run, int j, double *out) {
    const pirls_data *data = run->problem.data;
    double *unit = pirls_alloc_zeros(data->columns, sizeof *unit);
    if (!unit) return PIRLS_FAIL_MEMORY(run->error);
    unit[j] = 1;
    pirls_status status = pirls_chunk_product(run, &(pirls_chunk){.count = data->rows}, unit, out);
    pirls_free(unit);
    return status;
}

static pirls_status fetch_dense(pirls_run *run, const pirls_block *block, int j,
                                pirls_column *column) {
    const pirls_block view = pirls_block_part(block, j - block->first, 1);
    bool on_host = view.values.memory == PIRLS_HOST;
    column->count = run->problem.data->rows;
    if (on_host && view.kind == PIRLS_BLOCK_MATRIX && view.layout != PIRLS_ROW_MAJOR &&
        view.values.type == PIRLS_FLOAT64) {
        column->values = view.values.values;
        return PIRLS_OK;
    }
    column->values = column->storage = pirls_alloc(column->count, sizeof(double));
    if (!column->storage) return PIRLS_FAIL_MEMORY(run->error);
    if (!on_host) return download(run, j, column->storage);
    pirls_block_expand(&view, 0, column->count, column->storage, column->count);
    return PIRLS_OK;
}

pirls_status pirls_columns_fetch(pirls_columns *columns, int j) {
    pirls_run *run = columns->run;
    const pirls_data *data = run->problem.data;
    if (!columns->column) columns->column = pirls_alloc_zeros(data->columns, sizeof(pirls_column));
    if (!columns->column) return PIRLS_FAIL_MEMORY(run->error);
    columns->count = data->columns;
    if (columns->column[j].values) return PIRLS_OK;
    const pirls_block *block = data->blocks;
    while (j >= block->first + block->width) block++;
    if (block->kind == PIRLS_BLOCK_FACTOR || block->kind == PIRLS_BLOCK_SPARSE)
        return compress(run, block, columns->column + block->first);
    return fetch_dense(run, block, j, columns->column + j);
}

void pirls_columns_release(pirls_columns *columns, int j) {
    pirls_column *column = &columns->column[j];
    if (column->rows) return;
    pirls_free(column->storage);
    *column = (pirls_column){0};
}

static pirls_status copy_response(pirls_run *run, pirls_chunk *chunk, void *state) {
    (void)run;
    const pirls_chunk *all = state;
    pirls_copy(chunk->count, chunk->y, all->y + chunk->first);
    pirls_copy(chunk->count, chunk->wp, all->wp + chunk->first);
    pirls_copy(chunk->count, chunk->offset, all->offset + chunk->first);
    return PIRLS_OK;
}

pirls_status pirls_columns_read_response(pirls_columns *columns) {
    pirls_chunk *all = &columns->response;
    int64_t n = columns->run->problem.data->rows;
    double *memory = all->y ? all->y : pirls_alloc(3 * n, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(columns->run->error);
    *all = (pirls_chunk){.count = n, .y = memory, .wp = memory + n, .offset = memory + 2 * n};
    return pirls_run_walk(columns->run, copy_response, all);
}

void pirls_columns_free(pirls_columns *columns) {
    for (int64_t j = 0; columns->column && j < columns->count; j++)
        pirls_free(columns->column[j].storage);
    pirls_free(columns->column);
    pirls_free(columns->response.y);
}

/* The pull from eta = 0 towards 1 is X'w. */
pirls_status pirls_columns_sum(pirls_run *run, double *work, pirls_sums *sums) {
    const pirls_stage stage = {.mode = PIRLS_STAGE_INTERVAL, .lower = 1, .upper = 1};
    const pirls_point point = {.beta = work, .params = run->params, .skip_offset = true};
    pirls_clear(run->problem.data->columns, work);
    return pirls_run_pass(run, &point, &stage, NULL, sums);
}

double pirls_column_dot(const pirls_column *x, const double *v) {
    if (!x->rows) return pirls_dot((int)x->count, x->values, v);
    const double *values = x->values;
    const int64_t *rows = x->rows;
    double sum[4] = {0};
    int64_t k = 0;
    for (; k + 4 <= x->count; k += 4)
#pragma GCC unroll 4
        for (int m = 0; m < 4; m++) sum[m] += values[k + m] * v[rows[k + m]];
    for (; k < x->count; k++) sum[0] += values[k] * v[rows[k]];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

double pirls_column_square(const pirls_column *x, const double *w) {
    const double *values = x->values;
    double sum[4] = {0};
    int64_t i = 0;
    for (; !x->rows && i + 4 <= x->count; i += 4)
        for (int k = 0; k < 4; k++) sum[k] += w[i + k] * values[i + k] * values[i + k];
    for (; i < x->count; i++) sum[0] += w[pirls_column_row(x, i)] * values[i] * values[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

double pirls_column_variance(const pirls_column *x, const double *w, const pirls_survey *survey) {
    double stored = 0, sum = 0, squares = 0, low = INFINITY, high = -INFINITY;
    int64_t positive = 0;
    for (int64_t k = 0; k < x->count; k++) {
        double weight = w[pirls_column_row(x, k)], value = x->values[k];
        if (weight == 0) continue;
        positive++;
        stored += weight;
        sum += weight * value;
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    bool full = positive == survey->positive;
    if (full && low == high) return 0;
    double mean = sum / survey->weight;
    for (int64_t k = 0; k < x->count; k++)
        squares += w[pirls_column_row(x, k)] * (x->values[k] - mean) * (x->values[k] - mean);
    return (squares + (full ? 0 : survey->weight - stored) * mean * mean) / survey->weight;
}

/* In fours, which compilers vectorize at -O2. */
static void add_dense(int64_t n, double factor, const double *restrict x, const double *restrict w,
                      double *restrict v) {
    int64_t i = 0;
    for (; w && i + 4 <= n; i += 4)
        for (int k = 0; k < 4; k++) v[i + k] += factor * w[i + k] * x[i + k];
    for (; !w && i + 4 <= n; i += 4)
        for (int k = 0; k < 4; k++) v[i + k] += factor * x[i + k];
    for (; i < n; i++) v[i] += factor * (w ? w[i] : 1) * x[i];
}

void pirls_column_add(const pirls_column *x, double factor, const double *w, double *v) {
    if (!x->rows) add_dense(x->count, factor, x->values, w, v);
    const double *values = x->values;
    const int64_t *rows = x->rows, count = rows ? x->count : 0;
    if (w)
        for (int64_t k = 0; k < count; k++) v[rows[k]] += factor * w[rows[k]] * values[k];
    else
        for (int64_t k = 0; k < count; k++) v[rows[k]] += factor * values[k];
}
