#include "path/centre.h"

#include "base/algebra.h"
#include "pirls/inspect.h"

/* A column is centred if its standard deviation is under REMOTE of its mean. It is read to find out
 * only if the least or greatest of its first values is within NEAR of that mean. */
static const double REMOTE = 1e-4, NEAR = 1e-3;

static bool is_free(const pirls_path_options *options, int64_t j) {
    return pirls_array_value_or(&options->penalty_factor, j, 0) == 0 &&
           isinf(pirls_array_value_or(&options->lower, j, -INFINITY)) &&
           isinf(pirls_array_value_or(&options->upper, j, INFINITY));
}

static pirls_status centre_if_remote(pirls_centring *centring, int j, double mean) {
    pirls_columns *columns = &centring->columns;
    if (!columns->response.wp) PIRLS_TRY(pirls_columns_read_response(columns));
    PIRLS_TRY(pirls_columns_fetch(columns, j));
    pirls_column *x = &columns->column[j];
    double spread = sqrt(pirls_column_variance(x, columns->response.wp, &columns->run->survey));
    if (!(spread > 0 && spread < REMOTE * fabs(mean))) {
        pirls_columns_release(columns, j);
        return PIRLS_OK;
    }
    if (!x->storage) x->storage = pirls_alloc(x->count, sizeof(double));
    double *centred = x->storage;
    if (!centred) return PIRLS_FAIL_MEMORY(columns->run->error);
    for (int64_t i = 0; i < x->count; i++) centred[i] = x->values[i] - mean;
    x->values = centred;
    centring->shift[j] = mean;
    return PIRLS_OK;
}

static pirls_status centre_columns(pirls_centring *centring, pirls_run *run, int p, bool *any) {
    double *sum = centring->shift + p, *low = sum + p, *high = low + p;
    PIRLS_TRY(pirls_columns_sum(run, low, &(pirls_sums){.gradient = sum}));
    PIRLS_TRY(pirls_inspect_top(run, low, high));
    for (int j = 0; j < p; j++) {
        double mean = sum[j] / run->survey.weight;
        bool near = fmin(fabs(low[j] - mean), fabs(high[j] - mean)) < NEAR * fabs(mean);
        if (near && j != centring->intercept) PIRLS_TRY(centre_if_remote(centring, j, mean));
        *any |= centring->shift[j] != 0;
    }
    return PIRLS_OK;
}

static pirls_status add_block(const pirls_centring *centring, const pirls_block *block,
                              pirls_error *error) {
    pirls_data *data = centring->data;
    int64_t from = 0;
    for (int64_t k = 0; k < block->width; k++) {
        if (centring->shift[block->first + k] == 0) continue;
        const pirls_array centred = {.values = centring->columns.column[block->first + k].values,
                                     .length = data->rows};
        PIRLS_TRY(pirls_data_append(data, pirls_block_part(block, from, k - from), error));
        PIRLS_TRY(pirls_data_add_column(data, centred, 1, error));
        from = k + 1;
    }
    return pirls_data_append(data, pirls_block_part(block, from, block->width - from), error);
}

pirls_status pirls_centring_apply(pirls_centring *centring, pirls_run *run,
                                  const pirls_path_options *options) {
    const pirls_data *given = run->problem.data;
    PIRLS_TRY(pirls_inspect_constant(run, &centring->intercept, &centring->intercept_value));
    if (centring->intercept < 0 || !is_free(options, centring->intercept)) return PIRLS_OK;
    centring->columns.run = run;
    centring->shift = pirls_alloc_zeros(4 * given->columns, sizeof(double));
    if (!centring->shift) return PIRLS_FAIL_MEMORY(run->error);
    bool any = false;
    PIRLS_TRY(centre_columns(centring, run, (int)given->columns, &any));
    if (!any) return PIRLS_OK;
    PIRLS_TRY(pirls_data_create(given->rows, &centring->data, run->error));
    for (int64_t b = 0; b < given->block_count; b++)
        PIRLS_TRY(add_block(centring, &given->blocks[b], run->error));
    return pirls_run_redesign(run, centring->data);
}

void pirls_centring_undo(const pirls_centring *centring, pirls_path *path) {
    for (int64_t k = 0; centring->data && k < path->count; k++) {
        double *coef = path->coef + k * path->columns, *intercept = coef + centring->intercept;
        path->nonzero[k] -= *intercept != 0;
        *intercept -=
            pirls_dot((int)path->columns, centring->shift, coef) / centring->intercept_value;
        path->nonzero[k] += *intercept != 0;
    }
}

void pirls_centring_free(pirls_centring *centring) {
    pirls_columns_free(&centring->columns); /* which counts the columns of the run's design */
    pirls_data_destroy(centring->data);
    pirls_free(centring->shift);
}
