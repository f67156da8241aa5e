#include "support/batches.h"

int64_t batch_start(int64_t rows, int64_t index) {
    const int64_t starts[] = {
        0, 0, rows / 7, rows / 7 + 1, rows / 2, rows / 2, rows - rows / 20, rows, rows};
    return starts[index];
}

void drop_parts(void *all) {
    for (int k = 0; k < BATCHES; k++) {
        pirls_part_destroy(((batches *)all)->parts[k]);
        ((batches *)all)->parts[k] = NULL;
    }
}

static pirls_array slice(const double *values, int64_t first, int64_t rows) {
    return doubles(values ? values + first : NULL, rows);
}

batches *cut_sample(const sample *s) {
    batches *all = scratch(1, sizeof *all);
    *all = (batches){.count = BATCHES, .family = s->family};
    for (int k = 0; k < BATCHES; k++) {
        int64_t first = batch_start(s->n, k), rows = batch_start(s->n, k + 1) - first;
        all->batch[k].empty = rows == 0;
        if (rows == 0) continue;
        pirls_data *data = make_data(rows);
        ASSERT_OK(pirls_data_add_matrix(data, doubles(s->x + first, s->n * s->p - first), s->p,
                                        PIRLS_COLUMN_MAJOR, s->n, &error));
        all->batch[k].data = data;
        all->batch[k].response =
            (pirls_response){slice(s->y, first, rows), slice(s->weights, first, rows),
                             slice(s->offset, first, rows)};
    }
    defer(drop_parts, all);
    return all;
}

pirls_status read_batch(int64_t index, pirls_batch *batch, void *all, pirls_error *failure) {
    batches *b = all;
    b->passes += index == 0;
    pirls_status status = b->meddle ? b->meddle(b, index, failure) : PIRLS_OK;
    if (index < b->count) *batch = b->batch[index];
    return status;
}

pirls_status ask_part(int64_t index, pirls_message request, pirls_message *reply, void *all,
                      pirls_error *failure) {
    batches *b = all;
    pirls_batch batch = {0};
    pirls_status status = read_batch(index, &batch, all, failure);
    if (status == PIRLS_OK && !b->parts[index])
        status = pirls_part_create(context, batch.data, b->family, &batch.response, backend,
                                   &b->parts[index], failure);
    return status == PIRLS_OK ? pirls_part_serve(b->parts[index], request, reply, failure) : status;
}

static void destroy_fit(void *fit) { pirls_fit_destroy(fit); }

pirls_status fit_batches(batches *all, int way, const pirls_options *options, pirls_fit **fit) {
    pirls_options defaults = make_options();
    if (!options) options = &defaults;
    all->passes = 0;
    pirls_status status =
        way == AS_SOURCE
            ? pirls_fit_from_source(context, read_batch, all, all->family, options, fit, &error)
            : pirls_fit_from_parts(context, all->count, ask_part, all, all->family, options, fit,
                                   &error);
    ck_assert((status == PIRLS_OK) == (*fit != NULL));
    defer(destroy_fit, *fit);
    return status;
}
