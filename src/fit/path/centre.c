#include "fit/path/centre.h"

#include "base/algebra.h"
#include "rows/inspect.h"
#include "systems/net/columns.h"

/* A column is centred if its standard deviation is under REMOTE of its mean. It is read to find out
 * only if the least or greatest of its first values is within NEAR of that mean. */
static const double REMOTE = 1e-4, NEAR = 1e-3;

static bool is_free(const pirls_path_options *options, int64_t j) {
    return pirls_array_value_or(&options->penalty_factor, j, 0) == 0 &&
           isinf(pirls_array_value_or(&options->lower, j, -INFINITY)) &&
           isinf(pirls_array_value_or(&options->upper, j, INFINITY));
}

/* A sparse column that lacks a row which counts cannot be shifted, however little that weighs. */
static pirls_status is_remote(pirls_columns *columns, int j, double mean, bool *remote) {
    if (!columns->response.wp) PIRLS_TRY(pirls_columns_read_response(columns));
    PIRLS_TRY(pirls_columns_fetch(columns, j));
    const pirls_column *x = &columns->column[j];
    const pirls_survey *survey = &columns->run->survey;
    const double *w = columns->response.wp;
    double spread = sqrt(pirls_column_variance(x, w, survey));
    int64_t stored = 0;
    for (int64_t k = 0; k < x->count; k++) stored += w[pirls_column_row(x, k)] > 0;
    *remote = stored == survey->positive && spread > 0 && spread < REMOTE * fabs(mean);
    pirls_columns_release(columns, j);
    return PIRLS_OK;
}

static pirls_status find_shifts(pirls_centring *centring, pirls_columns *columns, bool *any) {
    pirls_run *run = columns->run;
    int p = (int)run->problem.data->columns;
    double *sum = centring->shift + p, *low = sum + p, *high = low + p;
    PIRLS_TRY(pirls_columns_sum(run, low, &(pirls_sums){.gradient = sum}));
    PIRLS_TRY(pirls_inspect_top(run, low, high));
    for (int j = 0; j < p; j++) {
        double mean = sum[j] / run->survey.weight;
        bool near = fmin(fabs(low[j] - mean), fabs(high[j] - mean)) < NEAR * fabs(mean),
             remote = false;
        if (near && j != centring->intercept) PIRLS_TRY(is_remote(columns, j, mean, &remote));
        centring->shift[j] = remote ? mean : 0;
        *any |= remote;
    }
    return PIRLS_OK;
}

static pirls_status add_column(pirls_centring *centring, pirls_columns *columns, int j) {
    pirls_error *error = columns->run->error;
    int64_t rows = centring->data->rows;
    PIRLS_TRY(pirls_columns_fetch(columns, j));
    double *values = centring->copies[j] = pirls_alloc(rows, sizeof *values);
    if (!values) return PIRLS_FAIL_MEMORY(error);
    for (int64_t i = 0; i < rows; i++)
        values[i] = columns->column[j].values[i] - centring->shift[j];
    pirls_columns_release(columns, j);
    return pirls_data_add_column(centring->data, (pirls_array){.values = values, .length = rows}, 1,
                                 error);
}

/* A remote column has an entry in every row that counts, so only the values change. */
static pirls_status add_sparse(pirls_centring *centring, pirls_block block, pirls_error *error) {
    int64_t entries = block.values.length;
    double *values = centring->copies[block.first] = pirls_alloc(entries, sizeof *values);
    if (!values) return PIRLS_FAIL_MEMORY(error);
    for (int64_t k = 0, line = 0; k < entries; k++) {
        while (pirls_array_integer(&block.starts, line + 1) <= k) line++;
        int64_t j = block.layout == PIRLS_ROW_MAJOR ? pirls_array_integer(&block.indices, k) : line;
        values[k] = pirls_array_value(&block.values, k) - centring->shift[block.first + j];
    }
    block.values = (pirls_array){.values = values, .length = entries};
    return pirls_data_append(centring->data, block, error);
}

static pirls_status add_block(pirls_centring *centring, pirls_columns *columns,
                              const pirls_block *block) {
    pirls_error *error = columns->run->error;
    int64_t from = 0;
    for (int64_t k = 0; k < block->width; k++) {
        if (centring->shift[block->first + k] == 0) continue;
        if (block->kind == PIRLS_BLOCK_SPARSE) return add_sparse(centring, *block, error);
        PIRLS_TRY(
            pirls_data_append(centring->data, pirls_block_part(block, from, k - from), error));
        PIRLS_TRY(add_column(centring, columns, (int)(block->first + k)));
        from = k + 1;
    }
    return pirls_data_append(centring->data, pirls_block_part(block, from, block->width - from),
                             error);
}

static pirls_status centre(pirls_centring *centring, pirls_columns *columns) {
    pirls_run *run = columns->run;
    const pirls_data *given = run->problem.data;
    centring->shift = pirls_alloc_zeros(4 * given->columns, sizeof *centring->shift);
    centring->copies = pirls_alloc_zeros(given->columns, sizeof *centring->copies);
    if (!centring->shift || !centring->copies) return PIRLS_FAIL_MEMORY(run->error);
    centring->columns = given->columns;
    bool any = false;
    PIRLS_TRY(find_shifts(centring, columns, &any));
    if (!any) return PIRLS_OK;
    PIRLS_TRY(pirls_data_create(given->rows, &centring->data, run->error));
    for (int64_t b = 0; b < given->block_count; b++)
        PIRLS_TRY(add_block(centring, columns, &given->blocks[b]));
    return pirls_run_redesign(run, centring->data);
}

pirls_status pirls_centring_apply(pirls_centring *centring, pirls_run *run,
                                  const pirls_path_options *options) {
    centring->given = run->problem.data;
    PIRLS_TRY(pirls_inspect_constant(run, &centring->intercept, &centring->intercept_value));
    if (run->problem.data->joint || centring->intercept < 0 ||
        !is_free(options, centring->intercept))
        return PIRLS_OK;
    pirls_columns columns = {.run = run};
    pirls_status status = centre(centring, &columns);
    pirls_columns_free(&columns);
    return status;
}

static void shift_intercept(const pirls_centring *centring, double sign, double *coef) {
    if (!centring->data) return;
    coef[centring->intercept] +=
        sign * pirls_dot((int)centring->columns, centring->shift, coef) / centring->intercept_value;
}

void pirls_centring_enter(const pirls_centring *centring, double *coef) {
    shift_intercept(centring, 1, coef);
}

void pirls_centring_leave(const pirls_centring *centring, double *coef) {
    shift_intercept(centring, -1, coef);
}

void pirls_centring_free(pirls_centring *centring) {
    pirls_data_destroy(centring->data);
    for (int64_t j = 0; j < centring->columns; j++) pirls_free(centring->copies[j]);
    pirls_free(centring->copies);
    pirls_free(centring->shift);
}
