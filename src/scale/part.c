#include "scale/part.h"

#include <inttypes.h>
#include <string.h>

#include "rows/inspect.h"
#include "scale/hash.h"

enum { EXPECTED_PASSES = 8 };

pirls_status pirls_part_load(pirls_part *part, const pirls_data *data,
                             const pirls_response *response, pirls_error *error) {
    if (data) {
        PIRLS_REQUIRE(response, error);
        PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
        part->response = *response;
    }
    part->data = data;
    part->content = pirls_hash_rows(data, response);
    part->design_finite = part->offset_finite = false;
    return PIRLS_OK;
}

pirls_status pirls_part_create(pirls_context *context, const pirls_data *data,
                               const pirls_family *family, const pirls_response *response,
                               pirls_backend backend, pirls_part **part, pirls_error *error) {
    PIRLS_REQUIRE(part, error);
    *part = NULL;
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(family, error);
    const pirls_backend_table *table = NULL;
    PIRLS_TRY(pirls_backend_find(backend, &table, error));
    pirls_part made = {.context = context,
                       .family = family,
                       .backend = backend,
                       .expected_passes = EXPECTED_PASSES};
    PIRLS_TRY(pirls_part_load(&made, data, response, error));
    *part = pirls_alloc(1, sizeof made);
    if (!*part) return PIRLS_FAIL_MEMORY(error);
    **part = made;
    return PIRLS_OK;
}

void pirls_part_destroy(pirls_part *part) {
    if (!part) return;
    pirls_buffer_free(&part->request);
    pirls_buffer_free(&part->reply);
    pirls_free(part);
}

/* One request, from its arrival to its reply. */
typedef struct service {
    pirls_run run;
    pirls_request request;
    pirls_reply reply;
    pirls_buffer *buffer;
} service;

static void *reserve(service *s, int64_t length) {
    s->reply.length = length;
    return pirls_reply_reserve(s->buffer, length);
}

static pirls_status describe(service *s) {
    pirls_run *run = &s->run;
    const pirls_data *data = run->problem.data;
    pirls_cost cost = run->table->cost(&run->problem);
    s->reply.description =
        (pirls_description){.columns = data->columns,
                            .backend = run->table->id,
                            .has_offset = run->response.offset.values != NULL,
                            .positive = run->survey.positive,
                            .zeros = run->survey.zeros,
                            .ones = run->survey.ones,
                            .weight = run->survey.clean ? run->survey.weight : INFINITY,
                            .weighted_y = run->survey.weighted_y,
                            .row_entries = pirls_data_row_entries(data),
                            .gram_price = cost.gram_pass / cost.gradient_pass};
    double *constants = reserve(s, data->columns), value = 0;
    if (!constants) return PIRLS_FAIL_MEMORY(run->error);
    for (int64_t column = -1;;) {
        PIRLS_TRY(pirls_inspect_next_constant(run, column + 1, &column, &value));
        if (column < 0) return PIRLS_OK;
        constants[column] = value;
    }
}

static pirls_status pass(service *s) {
    const pirls_request *request = &s->request;
    int64_t width = pirls_request_width(request);
    pirls_sums sums = {.gradient = reserve(s, width + (request->gram ? width * width : 0))};
    if (!sums.gradient) return PIRLS_FAIL_MEMORY(s->run.error);
    if (request->gram) sums.gram = sums.gradient + width;
    const pirls_transform *transform = request->transform.starts ? &request->transform : NULL;
    PIRLS_TRY(pirls_run_pass(&s->run, &request->point, &request->stage, transform, &sums));
    s->reply.pass.deviance = sums.deviance;
    s->reply.pass.pearson = sums.pearson;
    s->reply.pass.prior_weight = sums.prior_weight;
    s->reply.pass.flags = sums.flags;
    return pirls_inspect_flags(&s->run, sums.flags);
}

static pirls_status ladder(service *s) {
    pirls_ladder *rungs = &s->request.ladder;
    PIRLS_TRY(pirls_run_ladder(&s->run, &s->request.point, &s->request.stage, rungs));
    memcpy(s->reply.ladder.deviance, rungs->deviance, rungs->count * sizeof *rungs->deviance);
    memcpy(s->reply.ladder.flags, rungs->flags, rungs->count * sizeof *rungs->flags);
    s->reply.ladder.movement = rungs->movement;
    return PIRLS_OK;
}

static pirls_status likelihood(service *s) {
    return pirls_run_likelihood(&s->run, &s->request.point, s->request.part, s->request.dispersion,
                                &s->reply.likelihood);
}

static pirls_status query(service *s) {
    pirls_row_list rows = {0};
    pirls_query asked = s->request.query;
    asked.rows = &rows;
    pirls_status status = pirls_query_ask(&s->run, &asked, &s->reply.answer);
    if (status == PIRLS_OK && rows.count > 0) {
        int64_t *listed = reserve(s, rows.count);
        if (listed)
            memcpy(listed, rows.storage.memory, rows.count * sizeof *listed);
        else
            status = PIRLS_FAIL_MEMORY(s->run.error);
    }
    pirls_buffer_free(&rows.storage);
    return status;
}

static pirls_status open_and_answer(pirls_part *part, service *s) {
    static pirls_status (*const answers[])(service *) = {describe, pass, ladder, likelihood, query};
    pirls_run *run = &s->run;
    const pirls_mask *mask = &s->request.mask;
    PIRLS_TRY(pirls_run_open(run, part->backend, part->expected_passes));
    part->backend = run->table->id;
    /* The survey sets aside any infinite offset in a row of no weight. */
    if (s->request.kind == PIRLS_ASK_DESCRIBE ||
        (part->response.offset.values && !part->offset_finite)) {
        PIRLS_TRY(pirls_inspect_survey(run));
        part->offset_finite = !run->finite_offset.memory;
    }
    run->mask = *mask;
    if (s->request.kind != PIRLS_ASK_QUERY && (mask->cut_count > 0 || mask->step))
        PIRLS_TRY(pirls_mask_apply(run, *mask));
    return answers[s->request.kind](s);
}

static pirls_status answer(pirls_part *part, service *s, pirls_error *error) {
    const pirls_request *request = &s->request;
    pirls_run *run = &s->run;
    if (request->family != pirls_hash_family(part->family))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a part has another family or link than the fit. Fix: make the same "
                          "family on every worker.");
    if (request->kind != PIRLS_ASK_DESCRIBE && request->columns != part->data->columns)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the part has %" PRId64 " columns and the request %" PRId64
                          ". Fix: send it the requests of its own fit.",
                          part->data->columns, request->columns);
    PIRLS_TRY(pirls_run_make(run, part->context, part->data, part->family, &part->response, error));
    run->problem.curvature = request->curvature;
    run->design_finite = part->design_finite;
    run->least.left_in = true;
    if (request->point.params) memcpy(run->params, request->point.params, sizeof run->params);
    pirls_status status = open_and_answer(part, s);
    pirls_run_close(run);
    part->design_finite = run->design_finite;
    return status;
}

pirls_status pirls_part_serve(pirls_part *part, pirls_message request, pirls_message *reply,
                              pirls_error *error) {
    PIRLS_REQUIRE(reply, error);
    *reply = (pirls_message){0};
    PIRLS_REQUIRE(part, error);
    service s = {.buffer = &part->reply};
    memset(&s.reply, 0, sizeof s.reply);
    PIRLS_TRY(pirls_request_read(request, &part->request, &s.request, error));
    if (!reserve(&s, 0)) return PIRLS_FAIL_MEMORY(error);
    s.reply.content = part->content;
    s.reply.rows = part->data ? part->data->rows : 0;
    pirls_error failure;
    s.reply.status = part->data ? answer(part, &s, &failure) : PIRLS_OK;
    if (s.reply.status != PIRLS_OK) {
        size_t size = strlen(failure.message + failure.cause) + 1;
        char *text = reserve(&s, (int64_t)(size / sizeof(double) + 1));
        if (!text) return PIRLS_FAIL_MEMORY(error);
        memcpy(text, failure.message + failure.cause, size);
        s.reply.row = failure.row;
        s.reply.column = failure.column;
    }
    *reply = pirls_reply_write(s.reply, request, &part->reply);
    return PIRLS_OK;
}
