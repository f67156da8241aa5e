#include "scale/part.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/widest.h"
#include "results/absorbed/spelled.h"
#include "results/joint/joint.h"
#include "rows/inspect.h"
#include "rows/scorer.h"
#include "scale/hash.h"
#include "scale/narrow.h"
#include "scale/tally.h"

enum { EXPECTED_PASSES = 8 };

pirls_status pirls_part_load(pirls_part *part, const pirls_data *data,
                             const pirls_response *response, pirls_error *error) {
    pirls_data_destroy(part->spelled);
    part->spelled = NULL;
    part->data = NULL;
    part->given = data;
    if (data) {
        PIRLS_REQUIRE(response, error);
        PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
        part->response = *response;
        if (data->absorbed_count > 0) {
            PIRLS_TRY(pirls_spelled_design(data, response, &part->spelled, error));
            data = part->spelled;
        }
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
    if (!*part) {
        pirls_data_destroy(made.spelled);
        return PIRLS_FAIL_MEMORY(error);
    }
    **part = made;
    return PIRLS_OK;
}

void pirls_part_set_clusters(pirls_part *part, pirls_array clusters) {
    if (part) part->clusters = clusters;
}

void pirls_part_destroy(pirls_part *part) {
    if (!part) return;
    pirls_buffer_free(&part->request);
    pirls_buffer_free(&part->reply);
    pirls_data_destroy(part->spelled);
    pirls_free(part);
}

/* One request, from its arrival to its reply. */
typedef struct service {
    pirls_run run;
    pirls_sent_request *in;
    pirls_sent_reply out;
    pirls_row_list rows;
    pirls_buffer *buffer;
} service;

static void *reserve(service *s, int64_t length) {
    s->out.length = length;
    return pirls_reply_reserve(s->buffer, length);
}

static pirls_status place_reply(service *s) {
    pirls_request *request = &s->in->request;
    pirls_elimination *cut = &request->eliminated;
    if (cut->width && !pirls_narrow(s->run.problem.data, cut))
        return PIRLS_FAIL_MEMORY(s->run.error);
    int64_t length = pirls_reply_length(request, s->in->columns);
    s->out.narrowed = cut->lines != NULL;
    double *room = reserve(s, length + pirls_kept_levels(cut, 0));
    if (!room) return PIRLS_FAIL_MEMORY(s->run.error);
    if (cut->lines) pirls_narrow_list(cut, (int64_t *)(room + length));
    pirls_reply_place(&s->out.reply, request, s->in->columns, room);
    return PIRLS_OK;
}

static pirls_status describe(service *s) {
    pirls_run *run = &s->run;
    const pirls_data *data = run->problem.data;
    pirls_cost cost = run->table->cost(&run->problem);
    s->out.reply.survey = run->survey;
    s->out.description = (pirls_description){.backend = run->table->id,
                                             .has_offset = run->response.offset.values != NULL,
                                             .row_entries = pirls_data_row_entries(data),
                                             .gram_price = cost.gram_pass / cost.gradient_pass};
    for (int k = 0; data->joint && k < data->joint->count; k++) {
        s->out.description.predictors.first[s->out.description.predictors.count++] =
            (uint16_t)data->joint->first[k];
        s->out.description.has_offset |= data->joint->offsets[k].values != NULL;
    }
    const pirls_block *widest = pirls_data_widest(data);
    if (widest) {
        s->out.description.widest.first = widest->first;
        s->out.description.widest.width = widest->width;
        s->out.description.widest.numbered = widest->values.values != NULL;
    }
    int64_t count = s->out.description.groupings = pirls_data_groupings(data, NULL);
    double *constants = reserve(s, data->columns + count * PIRLS_GROUPING_WORDS);
    if (!constants) return PIRLS_FAIL_MEMORY(run->error);
    (void)pirls_data_groupings(data, (pirls_grouping *)(constants + data->columns));
    return pirls_inspect_constants(run, constants);
}

static pirls_status ask(service *s) {
    pirls_run *run = &s->run;
    pirls_request *request = &s->in->request;
    pirls_reply *reply = &s->out.reply;
    if (!pirls_mask_is_empty(&request->mask)) PIRLS_TRY(pirls_mask_apply(run, request->mask));
    PIRLS_TRY(place_reply(s));
    reply->rows = &s->rows;
    PIRLS_TRY(pirls_run_ask(run, request, reply));
    if (s->rows.count == 0) return pirls_inspect_flags(run, reply->sums.flags);
    int64_t *listed = reserve(s, s->rows.count);
    if (!listed) return PIRLS_FAIL_MEMORY(run->error);
    memcpy(listed, s->rows.storage.memory, s->rows.count * sizeof *listed);
    return PIRLS_OK;
}

/* Of the clusters, it sends those that it has. */
static pirls_status score(const pirls_part *part, service *s, pirls_scorer *scorer) {
    pirls_request *request = &s->in->request;
    pirls_scoring *asked = &request->scoring;
    pirls_reply *reply = &s->out.reply;
    bool joint = part->data->joint;
    if (request->kind == PIRLS_ASK_CLUSTERS) {
        PIRLS_TRY((joint ? pirls_joint_label : pirls_scorer_label)(scorer, part->clusters,
                                                                   PIRLS_MAX_ROWS));
        asked->count = MAX(0, MIN(asked->count, scorer->clusters - asked->first));
    }
    PIRLS_TRY(place_reply(s));
    double *room = reply->clusters.lines;
    PIRLS_TRY(joint ? pirls_joint_score(scorer, part->backend, request, reply)
                    : pirls_scorer_answer(scorer, request, reply));
    if (request->kind != PIRLS_ASK_CLUSTERS) return PIRLS_OK;
    int64_t width = pirls_cluster_width(asked, s->in->columns);
    s->out.length = 0;
    for (const double *line = room; line < room + asked->count * width; line += width) {
        if (*line == 0) continue;
        memmove(room + s->out.length, line, width * sizeof *line);
        s->out.length += width;
    }
    return PIRLS_OK;
}

static pirls_status open_and_answer(pirls_part *part, service *s) {
    pirls_run *run = &s->run;
    bool survey = s->in->request.kind == PIRLS_ASK_SURVEY;
    run->choice.on_card = part->on_card && !pirls_needs_device(part->data, &part->response);
    PIRLS_TRY(pirls_run_open(run, part->backend, part->expected_passes));
    if (pirls_request_is_scored(&s->in->request)) {
        pirls_scorer scorer = {.run = run};
        pirls_status status = score(part, s, &scorer);
        pirls_free(scorer.scores);
        return status;
    }
    /* The survey sets aside any infinite offset in a row of no weight. */
    if (survey || (part->response.offset.values && !part->offset_finite)) {
        PIRLS_TRY(pirls_inspect_survey(run));
        part->offset_finite = !run->finite_offset.memory;
    }
    return survey ? describe(s) : ask(s);
}

/* Later requests stay where this one ended. */
static void keep_backend(pirls_part *part, service *s) {
    const pirls_run *run = &s->run;
    part->on_card = run->choice.on_card;
    if (!part->on_card) part->backend = run->table->id;
    if (strncmp(run->reason, PIRLS_GIVEN_UP, strlen(PIRLS_GIVEN_UP)) == 0)
        (void)snprintf(s->out.retreat, sizeof s->out.retreat, "%s", run->reason);
}

static pirls_status answer(pirls_part *part, service *s, pirls_error *error) {
    const pirls_request *request = &s->in->request;
    pirls_run *run = &s->run;
    if (s->in->family != pirls_hash_family(part->family))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a part has another family or link than the fit. Fix: make the same "
                          "family on every worker.");
    if ((request->kind != PIRLS_ASK_SURVEY || s->in->tally) &&
        s->in->columns != part->data->columns)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the part has %" PRId64 " columns and the request %" PRId64
                          ". Fix: send it the requests of its own fit.",
                          part->data->columns, s->in->columns);
    if (s->in->tally)
        return pirls_tally_serve(&(pirls_batch){part->given, part->response, 0, part->clusters},
                                 s->in, s->buffer, &s->out.length, error);
    const pirls_block *widest = pirls_data_widest(part->data);
    const pirls_elimination *cut = &request->eliminated;
    if (cut->width && !(widest && widest->first == cut->first && widest->width == cut->width))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the part's factors are not those of the request. Fix: send it the "
                          "requests of its own fit.");
    PIRLS_TRY(pirls_run_make(run, part->context, part->data, part->family, &part->response, error));
    if (part->data->joint && pirls_request_is_scored(request))
        return score(part, s, &(pirls_scorer){.run = run});
    run->problem.curvature = (pirls_curvature)s->in->curvature;
    run->problem.eliminates =
        cut->width || (request->kind == PIRLS_ASK_SURVEY && pirls_data_large(part->data));
    run->problem.keeps_all = pirls_request_is_whole(request) && !request->point.intercept_only;
    run->design_finite = part->design_finite;
    if (request->point.params) memcpy(run->params, request->point.params, sizeof run->params);
    pirls_status status = open_and_answer(part, s);
    if (run->open) keep_backend(part, s);
    pirls_run_close(run);
    pirls_buffer_free(&s->rows.storage);
    part->design_finite = run->design_finite;
    return status;
}

pirls_status pirls_part_serve(pirls_part *part, pirls_message request, pirls_message *reply,
                              pirls_error *error) {
    PIRLS_REQUIRE(reply, error);
    *reply = (pirls_message){0};
    PIRLS_REQUIRE(part, error);
    service s = {.out.reply = pirls_reply_empty(), .buffer = &part->reply};
    PIRLS_TRY(pirls_request_read(request, &part->request, &s.in, error));
    if (!reserve(&s, 0)) return PIRLS_FAIL_MEMORY(error);
    s.out.content = part->content;
    s.out.rows = part->data ? part->data->rows : 0;
    pirls_error failure;
    s.out.status = part->data ? answer(part, &s, &failure) : PIRLS_OK;
    if (part->spelled) s.out.description.absorbed = part->given->absorbed->levels;
    if (s.out.status != PIRLS_OK) {
        size_t size = strlen(failure.message + failure.cause) + 1;
        char *text = reserve(&s, (int64_t)(size / sizeof(double) + 1));
        if (!text) return PIRLS_FAIL_MEMORY(error);
        memcpy(text, failure.message + failure.cause, size);
        s.out.row = failure.row;
        s.out.column = failure.column;
        if (part->spelled)
            s.out.column = MAX(-1, failure.column - (part->data->columns - part->given->columns));
    }
    pirls_free((void *)s.in->request.eliminated.lines);
    pirls_buffer_free(&part->request);
    *reply = pirls_reply_write(s.out, request, &part->reply);
    return PIRLS_OK;
}
