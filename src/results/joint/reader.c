#include "results/joint/reader.h"

#include "base/algebra.h"
#include "base/team.h"
#include "jit/likelihood/code.h"
#include "results/byrow.h"
#include "rows/inspect.h"

typedef struct copy {
    const void *device;
    void *host;
    int64_t length;
} copy;

/* Points an array that is in device memory at a copy on the host, which is made once. */
static pirls_status fetch(pirls_joint_reader *reader, pirls_array *array) {
    pirls_run *run = &reader->run;
    if (array->memory != PIRLS_DEVICE || !array->values) return PIRLS_OK;
    copy *copies = pirls_buffer_reserve(&reader->copies, reader->copy_count + 1, sizeof *copies);
    if (!copies) return PIRLS_FAIL_MEMORY(run->error);
    copy *found = copies, *end = copies + reader->copy_count;
    while (found < end && (found->device != array->values || found->length < array->length))
        found++;
    if (found == end) {
        size_t bytes = pirls_type_bytes(array->type, array->length);
        *found = (copy){array->values, pirls_alloc(1, bytes), array->length};
        if (!found->host) return PIRLS_FAIL_MEMORY(run->error);
        reader->copy_count++;
        PIRLS_TRY(pirls_gpu_backend.fetch(run->problem.context, array->values, bytes, found->host,
                                          run->error));
    }
    array->values = found->host;
    array->memory = PIRLS_HOST;
    return PIRLS_OK;
}

static pirls_status fetch_design(pirls_joint_reader *reader, const pirls_data *from,
                                 pirls_data *to) {
    *to = (pirls_data){.rows = from->rows,
                       .columns = from->columns,
                       .block_count = from->block_count,
                       .blocks = pirls_alloc(from->block_count, sizeof *to->blocks),
                       .notes = from->notes};
    if (!to->blocks) return PIRLS_FAIL_MEMORY(reader->run.error);
    for (int64_t b = 0; b < from->block_count; b++) {
        pirls_block *block = &to->blocks[b];
        *block = from->blocks[b];
        PIRLS_TRY(fetch(reader, &block->values));
        for (int f = 0; f < block->factor_count; f++)
            PIRLS_TRY(fetch(reader, &block->factors[f].codes));
    }
    return PIRLS_OK;
}

static pirls_status fetch_all(pirls_joint_reader *reader) {
    pirls_run *run = &reader->run;
    const pirls_joint *joint = reader->joint;
    PIRLS_TRY(fetch_design(reader, run->problem.data, &reader->data));
    PIRLS_TRY(fetch_design(reader, joint->base, &reader->base));
    for (int k = 0; k < joint->count + joint->column_count; k++) {
        reader->arrays[k] = k < joint->count ? joint->offsets[k] : joint->columns[k - joint->count];
        PIRLS_TRY(fetch(reader, &reader->arrays[k]));
    }
    reader->fetched = *joint;
    reader->fetched.base = &reader->base;
    reader->fetched.offsets = reader->arrays;
    reader->fetched.columns = reader->arrays + joint->count;
    reader->joint = reader->data.joint = &reader->fetched;
    run->problem.data = &reader->data;
    PIRLS_TRY(fetch(reader, &run->response.y));
    PIRLS_TRY(fetch(reader, &run->response.weights));
    return fetch(reader, &run->response.offset);
}

pirls_status pirls_joint_call_check(const pirls_joint_call *call, pirls_run *run) {
    PIRLS_TRY(
        pirls_run_make(run, call->context, call->data, call->family, call->response, call->error));
    PIRLS_TRY(pirls_byrow_check(run, call->fit));
    const pirls_joint *joint = call->data->joint;
    const pirls_fit_joint *fitted = call->fit->joint;
    bool same = joint && (fitted ? fitted->count == joint->count
                                 : !*call->fit->family || !pirls_family_needs_join(call->family));
    for (int k = 1; same && fitted && k < joint->count; k++)
        same = fitted->first[k] == joint->first[k] - (joint->shape == PIRLS_SHAPE_ORDINAL);
    if (!same)
        return PIRLS_FAIL(call->error, PIRLS_ERROR_ARGUMENT,
                          "the design and the fit do not have the same predictors. Fix: give a fit "
                          "to a joined design, and join the same columns for each predictor.");
    if (call->response->y.values)
        return pirls_inspect_arrays(call->response, call->data->rows, call->error);
    return PIRLS_OK;
}

pirls_status pirls_joint_reader_open(pirls_joint_reader *reader, const pirls_joint_call *call) {
    pirls_run made, *run = &reader->run;
    const pirls_backend_table *table = NULL;
    *reader = (pirls_joint_reader){.fit = call->fit};
    PIRLS_TRY(pirls_joint_call_check(call, &made));
    PIRLS_TRY(pirls_backend_find(call->backend, &table, call->error));
    *run = made;
    pthread_mutex_lock(&call->context->lock);
    reader->joint = call->data->joint;
    reader->likelihood = pirls_family_likelihood(call->family);
    PIRLS_TRY(table->probe(call->context, call->error));
    if (pirls_needs_device(call->data, call->response)) {
        if (call->backend != PIRLS_BACKEND_AUTO)
            PIRLS_TRY(pirls_backend_check_device(table, call->error));
        PIRLS_TRY(pirls_gpu_backend.probe(call->context, call->error));
        PIRLS_TRY(fetch_all(reader));
    }
    PIRLS_TRY(pirls_likelihood_open(call->context, call->family,
                                    call->backend != PIRLS_BACKEND_REFERENCE, call->data->rows,
                                    &reader->code, call->error));
    if (!pirls_team_pool(call->context) ||
        !pirls_lineup_build(reader->joint->base, &reader->lineup_storage, &reader->lineup) ||
        !pirls_joint_lay_out(run->problem.data, call->family, &reader->lineup, NULL,
                             &reader->layout))
        return PIRLS_FAIL_MEMORY(call->error);
    int64_t length = pirls_joint_reader_length(reader);
    reader->beta = pirls_alloc(2 * length, sizeof *reader->beta);
    if (!reader->beta) return PIRLS_FAIL_MEMORY(call->error);
    reader->owner = (int *)(reader->beta + length);
    for (int j = 0; j < reader->layout.columns; j++) reader->owner[reader->layout.place[j]] = j;
    pirls_joint_reader_arrange(reader, call->fit->finite, reader->beta);
    return PIRLS_OK;
}

void pirls_joint_reader_close(pirls_joint_reader *reader) {
    if (!reader->run.problem.context) return;
    for (int64_t k = 0; k < reader->copy_count; k++)
        pirls_free(((copy *)reader->copies.memory)[k].host);
    pirls_buffer_free(&reader->copies);
    pirls_free(reader->data.blocks);
    pirls_free(reader->base.blocks);
    pirls_free(reader->beta);
    pirls_joint_layout_free(&reader->layout);
    pirls_buffer_free(&reader->lineup_storage);
    pirls_run_close(&reader->run);
}

static bool is_ordinal(const pirls_joint_reader *reader) {
    return reader->joint->shape == PIRLS_SHAPE_ORDINAL;
}

int64_t pirls_joint_reader_length(const pirls_joint_reader *reader) {
    return reader->layout.width + (is_ordinal(reader) ? reader->joint->constants : 0);
}

void pirls_joint_reader_arrange(const pirls_joint_reader *reader, const double *v,
                                double *arranged) {
    pirls_joint_arrange(&reader->layout, v, arranged);
    if (!is_ordinal(reader)) return;
    int64_t first = reader->joint->first[1] - 1;
    arranged[reader->layout.place[first]] = 0;
    pirls_copy(reader->joint->constants, v + first, arranged + reader->layout.width);
}

/* Which of the caller's thresholds is eta 1 or 2 of a row, or -1. */
static int threshold_of(const pirls_joint *joint, int eta, double y) {
    double index = y + eta - 2;
    return index >= 0 && index < joint->constants ? (int)index : -1;
}

void pirls_joint_reader_add_scores(const pirls_joint_reader *reader, const pirls_joint_tile *in,
                                   int i, double *out, int64_t stride) {
    const pirls_joint *joint = reader->joint;
    bool ordinal = is_ordinal(reader);
    for (int k = 0; k < reader->layout.etas; k++) {
        const pirls_joint_view *view = &in->views[k];
        const int *owner = reader->owner + view->part->first;
        double slope = in->terms.slopes[k * in->terms.rows.stride + i];
        if (ordinal && k > 0) {
            int threshold = threshold_of(joint, k, in->tile->y[i]);
            if (threshold >= 0) out[(joint->first[1] - 1 + threshold) * stride] += slope;
            continue;
        }
        for (int j = 0; j < view->part->plain - ordinal; j++)
            out[owner[j] * stride] += slope * view->x[j][i];
        for (int e = view->start ? view->start[i] : 0; view->start && e < view->start[i + 1]; e++)
            out[owner[view->place[e]] * stride] += slope * view->value[e];
    }
}

typedef struct task {
    const pirls_joint_reader *reader;
    pirls_joint_visitor visit;
    void *state;
} task;

static unsigned find_terms(const pirls_joint_reader *reader, pirls_joint_tile *in) {
    static const pirls_stage stage = {.mode = PIRLS_STAGE_FIT};
    const pirls_tile *tile = in->tile;
    const double *thresholds = pirls_joint_reader_thresholds(reader, reader->beta);
    double unused = 0, classes[PIRLS_MAX_ETAS] = {0};
    in->terms.stage = &stage;
    for (int i = 0; i < tile->count; i++)
        if (!(tile->wp[i] >= 0 && tile->wp[i] < INFINITY)) return PIRLS_FLAG_INVALID_RESPONSE;
    if (pirls_terms_check(&in->terms, &unused, &unused, classes))
        return PIRLS_FLAG_INVALID_RESPONSE;
    for (int k = 1; is_ordinal(reader) && k < 3; k++)
        for (int i = 0; i < tile->count; i++) {
            int threshold = threshold_of(reader->joint, k, tile->y[i]);
            in->eta[k * tile->pitch + i] = threshold < 0 ? 0 : thresholds[threshold];
        }
    pirls_terms_find(&in->terms, true);
    return 0;
}

/* Only an offset may make an eta infinite. */
static void visit_tile(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
    const pirls_joint_reader *reader = task->reader;
    pirls_joint_tile in = pirls_joint_load(&reader->layout, tile);
    in.terms.code = &reader->code;
    pirls_joint_product(&in, reader->beta, true, in.eta);
    for (int k = 0; k < reader->layout.etas; k++)
        for (int i = 0; i < tile->count; i++) {
            double eta = in.eta[k * tile->pitch + i];
            if (!isfinite(eta) && !(in.offsets[k] && in.offsets[k][i] == eta))
                partial->flags[0] |= PIRLS_STAGE_BAD_ETA;
        }
    if (reader->run.response.y.values) partial->flags[0] |= find_terms(reader, &in);
    if (!partial->flags[0]) task->visit(reader, &in, task->state);
}

pirls_status pirls_joint_reader_visit(pirls_joint_reader *reader, int64_t first, int64_t end,
                                      int64_t columns, double seconds, pirls_joint_visitor visit,
                                      void *state) {
    pirls_run *run = &reader->run;
    const task task = {reader, visit, state};
    const pirls_sweep sweep = {.lineup = &reader->lineup,
                               .kernels = pirls_tile_kernels_for(pirls_isa_get()),
                               .response = run->response,
                               .first = first,
                               .end = end,
                               .stride = 1,
                               .rereads = true,
                               .row_seconds = seconds,
                               .visit = visit_tile,
                               .task = &task,
                               .scratch = reader->layout.scratch +
                                          columns * sizeof(double[PIRLS_MAX_PITCH])};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, &run->problem, &total, run->error));
    if (!total->flags[0]) return PIRLS_OK;
    PIRLS_TRY(pirls_run_walk(run, pirls_inspect_chunk, NULL));
    PIRLS_TRY(pirls_inspect_design(run));
    PIRLS_TRY(pirls_inspect_joint(run));
    return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                      "a linear predictor overflows. Fix: check the scale of the columns.");
}
