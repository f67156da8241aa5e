#include "fit/path/working.h"

/* Fewer columns take little time as they are. */
enum { LEAST_COLUMNS = 2048 };
/* A set of fewer is solved closely, by a factor where that helps. */
enum { MANY_COLUMNS = 512 };

bool pirls_working_suits(const pirls_net *whole) {
    const pirls_data *data = whole->model.run->problem.data;
    return pirls_net_is_wide(whole) && data->columns >= LEAST_COLUMNS && !data->on_device &&
           !data->has_contrasts && 8 * pirls_data_row_entries(data) <= (double)data->columns;
}

void pirls_working_free(pirls_working *working) {
    pirls_net_free(&working->net);
    pirls_data_destroy(working->data);
    pirls_compressed_free(&working->matrix);
    pirls_free(working->ones);
    pirls_free(working->places);
    *working = (pirls_working){0};
}

pirls_status pirls_working_make(pirls_working *working, const pirls_net *whole) {
    pirls_run *run = whole->model.run;
    const pirls_data *data = run->problem.data;
    const pirls_compressed *matrix = &working->matrix;
    int32_t count = 0;
    pirls_working_free(working);
    working->places = pirls_alloc_zeros(data->columns + whole->q.count, sizeof *working->places);
    if (!working->places) return PIRLS_FAIL_MEMORY(run->error);
    working->columns = working->places + data->columns;
    for (int k = 0; k < whole->q.count; k++) working->places[whole->q.set[k]] = 1;
    for (int32_t j = 0; j < data->columns; j++) {
        if (working->places[j]) working->columns[count] = j;
        working->places[j] = working->places[j] ? count++ : -1;
    }
    PIRLS_TRY(pirls_compress(run->problem.context, data, PIRLS_ROW_MAJOR, working->places,
                             &working->matrix, run->error));
    int64_t entries = matrix->starts[data->rows];
    pirls_array values = {matrix->values, entries, PIRLS_FLOAT64, PIRLS_HOST};
    if (!matrix->values) {
        working->ones = pirls_alloc(entries, sizeof *working->ones);
        if (!working->ones) return PIRLS_FAIL_MEMORY(run->error);
        for (int64_t k = 0; k < entries; k++) working->ones[k] = 1;
        values = (pirls_array){working->ones, entries, PIRLS_FLOAT32, PIRLS_HOST};
    }
    PIRLS_TRY(pirls_data_create(data->rows, &working->data, run->error));
    return pirls_data_add_sparse(
        working->data, (pirls_array){matrix->starts, data->rows + 1, PIRLS_INT64, PIRLS_HOST},
        (pirls_array){matrix->indices, entries, PIRLS_INT32, PIRLS_HOST}, values, count,
        PIRLS_ROW_MAJOR, run->error);
}

static pirls_status make_net(pirls_working *working, const pirls_net *whole) {
    pirls_net *net = &working->net;
    PIRLS_TRY(pirls_net_init(net, whole->model.run));
    net->model.stage = whole->model.stage;
    if (!pirls_net_is_wide(net)) return PIRLS_OK;
    if (net->q.p >= MANY_COLUMNS) net->q.rows = &working->matrix;
    for (pirls_quadratic *q = &net->q; q->count < q->p; q->count++)
        PIRLS_TRY(pirls_columns_fetch(&net->columns, q->set[q->count] = q->count));
    return pirls_columns_read_response(&net->columns);
}

pirls_status pirls_working_enter(pirls_working *working, const pirls_net *whole) {
    pirls_quadratic *q = &working->net.q;
    PIRLS_TRY(pirls_run_redesign(whole->model.run, working->data));
    if (!working->net.memory) PIRLS_TRY(make_net(working, whole));
    for (int k = 0; k < q->p; k++) {
        int j = working->columns[k];
        q->l1[k] = whole->q.l1[j], q->l2[k] = whole->q.l2[j];
        q->lower[k] = whole->q.lower[j], q->upper[k] = whole->q.upper[j];
    }
    return PIRLS_OK;
}
