#include "rows/run.h"

#include <string.h>

#include "base/algebra.h"
#include "base/clock.h"
#include "base/spread.h"
#include "pass/joint.h"
#include "rows/recoded.h"

enum { CHUNK_ROWS = 1 << 17, CHUNK_ARRAYS = 10 };

pirls_status pirls_run_report(void *poller, pirls_error *error) {
    pirls_run *run = poller;
    if (!run->report || run->report(&run->progress, run->user) == 0) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_CANCELLED,
                      "the fit was cancelled. Fix: run it again to its end.");
}

pirls_status pirls_run_poll(pirls_run *run) { return pirls_run_report(run, run->error); }

pirls_status pirls_run_make(pirls_run *run, pirls_context *context, const pirls_data *data,
                            const pirls_family *family, const pirls_response *response,
                            pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(response, error);
    if (data->absorbed_count > 0 || data->random_count > 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "this call does not take %s effects. Fix: give the factors as ordinary "
                          "terms.",
                          data->random_count > 0 ? "random" : "absorbed");
    if (data->columns == 0)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the design has no columns. Fix: add at least one, such as an intercept.");
    PIRLS_TRY(pirls_joint_check(data, family, pirls_array_given(response->y), error));
    *run = (pirls_run){.problem = {.context = context,
                                   .data = data,
                                   .family = family,
                                   .curvature = PIRLS_OBSERVED},
                       .error = error,
                       .family = family,
                       .response = *response};
    memcpy(run->params, pirls_family_params(family), sizeof run->params);
    return PIRLS_OK;
}

void pirls_run_close(pirls_run *run) {
    if (run->open) run->table->close(&run->problem);
    run->open = false;
    pirls_buffer_free(&run->masked_weights);
    pirls_buffer_free(&run->finite_offset);
    pthread_mutex_unlock(&run->problem.context->lock);
}

static pirls_status reopen(pirls_run *run, const pirls_data *data, pirls_response response) {
    run->table->close(&run->problem);
    run->open = false;
    /* The run may have moved to this table while its design had no contrasts. */
    if (data != run->problem.data) run->table = pirls_backend_for(run->table, data);
    run->problem.data = data;
    run->problem.response = response;
    PIRLS_TRY(
        pirls_choice_reopen(&run->choice, &run->problem, &run->table, run->reason, run->error));
    run->open = true;
    return PIRLS_OK;
}

pirls_status pirls_run_reopen(pirls_run *run, pirls_response response) {
    return reopen(run, run->problem.data, response);
}

pirls_status pirls_run_redesign(pirls_run *run, const pirls_data *data) {
    if (data == run->problem.data) return PIRLS_OK;
    run->problem.hunch = (pirls_hunch){0};
    return reopen(run, data, run->problem.response);
}

pirls_status pirls_run_reweight(pirls_run *run, pirls_array weights) {
    run->response.weights = weights;
    run->least.known = false;
    return pirls_run_reopen(run, run->response);
}

pirls_status pirls_run_count(pirls_run *run, double start, pirls_pass_kind kind,
                             pirls_status status) {
    double seconds = pirls_now() - start;
    run->tally.passes[kind]++;
    run->tally.seconds[kind] += seconds;
    run->tally.seconds[PIRLS_PASS_ALL] += seconds;
    run->progress.passes = ++run->tally.passes[PIRLS_PASS_ALL];
    return status;
}

static bool is_partial(const pirls_point *point) { return point->stride > 1 || point->events_only; }

static pirls_pass_kind kind_of(const pirls_request *request) {
    bool ladder = request->kind == PIRLS_ASK_LADDER;
    if (request->point.intercept_only || !(ladder || request->kind == PIRLS_ASK_SUMS))
        return PIRLS_PASS_OTHER;
    if (is_partial(&request->point)) return PIRLS_PASS_SUBSAMPLE;
    if (ladder) return PIRLS_PASS_LADDER;
    return request->gram && !request->rough ? PIRLS_PASS_GRAM : PIRLS_PASS_GRADIENT;
}

static pirls_status answer(pirls_run *run, const pirls_request *request, pirls_reply *reply) {
    return pirls_choice_answer(&run->choice, &run->problem, request, reply, &run->table, &run->open,
                               run->reason, run->error);
}

static pirls_status answer_and_list(pirls_run *run, const pirls_request *request,
                                    pirls_reply *reply) {
    int64_t bytes = (run->problem.data->rows + 7) / 8;
    pirls_request listing = *request;
    uint8_t *bits = listing.query.listed = pirls_alloc_zeros(bytes, 1);
    pirls_row_list *rows = reply->rows;
    reply->rows = NULL; /* the backend sets bits in their place */
    pirls_status status = bits ? answer(run, &listing, reply) : PIRLS_FAIL_MEMORY(run->error);
    reply->rows = rows;
    for (int64_t k = 0; status == PIRLS_OK && k < bytes; k++)
        for (unsigned left = bits[k]; left && status == PIRLS_OK; left &= left - 1)
            status = pirls_row_list_add(reply->rows, 8 * k + __builtin_ctz(left), run->error);
    pirls_free(bits);
    return status;
}

pirls_status pirls_run_ask(pirls_run *run, pirls_request *request, pirls_reply *reply) {
    if (pirls_request_is_whole(request) &&
        pirls_request_width(request, run->problem.data->columns) > PIRLS_MAX_COLUMNS)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_LIMIT,
                          "this needs the products of all pairs of columns, of which there may be "
                          "%d at most. Fix: pool rare levels.",
                          PIRLS_MAX_COLUMNS);
    PIRLS_TRY(pirls_run_poll(run));
    double start = pirls_now();
    request->mask = run->mask;
    if (!request->point.params) request->point.params = run->params;
    bool lists = request->query.lists && !run->table->remote;
    return pirls_run_count(run, start, kind_of(request),
                           (lists ? answer_and_list : answer)(run, request, reply));
}

pirls_status pirls_mask_apply(pirls_run *run, pirls_mask mask) {
    run->mask = mask;
    const pirls_request notice = {
        .kind = PIRLS_ASK_MASK, .point.params = run->params, .mask = mask};
    return answer(run, &notice, NULL);
}

pirls_status pirls_run_survey(pirls_run *run) {
    pirls_request request = {.kind = PIRLS_ASK_SURVEY, .point = pirls_point_zero(NULL)};
    pirls_reply reply = pirls_reply_empty();
    PIRLS_TRY(pirls_run_ask(run, &request, &reply));
    run->survey = reply.survey;
    return PIRLS_OK;
}

/* Any pass of the family over all the rows as they were given will do. One from a subsample's start
 * is near enough to the optimum to stand, which spares later passes the sum of the order. */
static void take_fingerprint(const pirls_run *run, const pirls_request *request,
                             const pirls_sums *sums) {
    const pirls_point *point = &request->point;
    const pirls_stage *stage = &request->stage;
    if (stage->mode != PIRLS_STAGE_FIT || stage->barrier > 0 || point->skip_offset ||
        point->intercept_only || is_partial(point) || !pirls_mask_is_empty(&run->mask) ||
        !isfinite(sums->deviance) || sums->flags & PIRLS_FLAG_OUTSIDE_DOMAIN)
        return;
    pirls_fingerprint *print = run->fingerprint;
    if (request->unordered) {
        print->settled = fabs(sums->deviance - print->deviance) <= 0.01 * fabs(sums->deviance);
        return;
    }
    int64_t p = run->problem.data->columns;
    print->deviance = sums->deviance;
    print->settled = run->tally.passes[PIRLS_PASS_SUBSAMPLE] > 0;
    for (int64_t j = 0; j < p; j++) print->settled &= point->beta[j] != 0;
    print->rows = run->problem.data->rows;
    print->theta = run->traits->theta_index >= 0 ? point->params[run->traits->theta_index] : NAN;
    print->order = sums->order;
    pirls_spread_copy(run->problem.context, p, point->beta, print->beta);
    pirls_spread_copy(run->problem.context, p, sums->gradient, print->gradient);
    const pirls_elimination *eliminated = &request->eliminated;
    for (int64_t j = 0; request->transform && j < request->transform->columns; j++)
        if (pirls_transform_changes(request->transform, j))
            print->gradient[pirls_other_column(eliminated, j)] = NAN;
    for (int64_t k = 0; k < eliminated->centred; k++)
        print->gradient[pirls_other_column(eliminated, eliminated->columns[k])] = NAN;
}

pirls_status pirls_run_find_least(pirls_run *run) {
    pirls_least *least = &run->least;
    if (!run->traits->raw_deviance || (least->known && least->cuts == run->mask.cut_count))
        return PIRLS_OK;
    pirls_point point = pirls_point_zero(run->params);
    pirls_likelihood sums;
    PIRLS_TRY(pirls_run_likelihood(run, &point, PIRLS_LIKELIHOOD_SATURATED, 1, &sums));
    least->unbounded = !isfinite(sums.loglik);
    least->total = least->unbounded ? 0 : -2 * sums.loglik;
    least->cuts = run->mask.cut_count;
    least->known = !run->mask.step;
    return PIRLS_OK;
}

static bool uses_family(const pirls_stage *stage) { return stage->mode != PIRLS_STAGE_INTERVAL; }

/* A subsample's part is known only roughly, but is the same in each of its passes and ladders. */
static double least_at(const pirls_run *run, const pirls_point *point, const pirls_stage *stage) {
    if (!uses_family(stage) || run->least.total == 0) return 0;
    return run->least.total * (point->stride > 1 ? run->least.share : 1);
}

pirls_status pirls_run_pass(pirls_run *run, const pirls_point *point, const pirls_stage *stage,
                            const pirls_transform *transform, pirls_sums *sums) {
    return pirls_run_sums(
        run, (pirls_request){.point = *point, .stage = *stage, .transform = transform}, sums);
}

pirls_status pirls_run_sums(pirls_run *run, pirls_request request, pirls_sums *sums) {
    const pirls_point *point = &request.point;
    const pirls_stage *stage = &request.stage;
    request.kind = PIRLS_ASK_SUMS;
    request.gram = sums->gram != NULL;
    request.unordered = is_partial(point) || (run->fingerprint && run->fingerprint->settled);
    if (point->intercept_only || point->events_only) request.eliminated = (pirls_elimination){0};
    pirls_reply reply = pirls_reply_empty();
    double *cells = sums->cells;
    reply.sums = (pirls_sums){.gradient = sums->gradient,
                              .gram = sums->gram,
                              .cells = request.gram && request.eliminated.width ? cells : NULL};
    if (uses_family(stage)) PIRLS_TRY(pirls_run_find_least(run));
    PIRLS_TRY(pirls_run_ask(run, &request, &reply));
    reply.sums.cells = cells;
    *sums = reply.sums;
    if (point->stride > 1 && !point->events_only && run->least.total != 0)
        run->least.share = sums->prior_weight / run->survey.weight;
    sums->deviance -= least_at(run, point, stage);
    if (run->fingerprint) take_fingerprint(run, &request, sums);
    return PIRLS_OK;
}

pirls_status pirls_run_ladder(pirls_run *run, const pirls_point *point, const pirls_stage *stage,
                              pirls_ladder *ladder) {
    pirls_request request = {.kind = PIRLS_ASK_LADDER,
                             .point = *point,
                             .stage = *stage,
                             .direction = ladder->direction,
                             .rungs = ladder->count};
    pirls_reply reply = pirls_reply_empty();
    pirls_copy(ladder->count, ladder->step, request.step);
    if (uses_family(stage)) PIRLS_TRY(pirls_run_find_least(run));
    PIRLS_TRY(pirls_run_ask(run, &request, &reply));
    for (int k = 0; k < ladder->count; k++) {
        ladder->deviance[k] = reply.ladder.deviance[k] - least_at(run, point, stage);
        ladder->flags[k] = reply.ladder.flags[k];
    }
    ladder->movement = reply.ladder.movement;
    return PIRLS_OK;
}

pirls_status pirls_run_likelihood(pirls_run *run, const pirls_point *point, int part,
                                  double dispersion, pirls_likelihood *sums) {
    pirls_request request = {
        .kind = PIRLS_ASK_LIKELIHOOD,
        .point = part == PIRLS_LIKELIHOOD_SATURATED ? pirls_point_zero(point->params) : *point,
        .part = part,
        .dispersion = dispersion};
    pirls_reply reply = pirls_reply_empty();
    PIRLS_TRY(pirls_run_ask(run, &request, &reply));
    *sums = reply.likelihood;
    return PIRLS_OK;
}

pirls_status pirls_query_list(pirls_run *run, const pirls_query *query, pirls_row_list *rows,
                              pirls_answer *answer) {
    pirls_reply reply = pirls_reply_empty();
    reply.rows = rows;
    pirls_request request = {.kind = PIRLS_ASK_QUERY, .query = *query};
    request.query.lists = rows != NULL;
    PIRLS_TRY(pirls_run_ask(run, &request, &reply));
    *answer = reply.query;
    return PIRLS_OK;
}

/* With v for the offset and beta = 0, the gradient of the squared distance to 0 is -X'v. */
pirls_status pirls_run_transposed(pirls_run *run, const double *v, double *work, double *out) {
    const pirls_data *data = run->problem.data;
    pirls_point point = {.beta = memset(work, 0, data->columns * sizeof *work),
                         .params = run->params};
    PIRLS_TRY(
        pirls_run_reopen(run, (pirls_response){.y = run->response.y,
                                               .offset = {.values = v, .length = data->rows}}));
    PIRLS_TRY(pirls_run_pass(run, &point, &(pirls_stage){.mode = PIRLS_STAGE_INTERVAL}, NULL,
                             &(pirls_sums){.gradient = out}));
    for (int64_t j = 0; j < data->columns; j++) out[j] = -out[j];
    return pirls_run_reopen(run, run->response);
}

/* Device values come by way of the chunk's `eta`, which is free until the visitor runs. */
pirls_status pirls_chunk_read(pirls_run *run, const pirls_chunk *chunk, pirls_array array,
                              double fallback, double *out) {
    int64_t first = chunk->first;
    if (array.values && array.memory == PIRLS_DEVICE) {
        const char *source = (const char *)array.values + pirls_type_bytes(array.type, first);
        PIRLS_TRY(run->table->fetch(run->problem.context, source,
                                    pirls_type_bytes(array.type, chunk->count), chunk->eta,
                                    run->error));
        array.values = chunk->eta;
        first = 0;
    }
    pirls_array_widen(&array, first, chunk->count, fallback, out);
    return PIRLS_OK;
}

/* A callback is promised all the rows at once. Any other chunk outweighs its coefficients. */
static int64_t chunk_rows(const pirls_run *run) {
    int64_t rows = run->problem.data->rows;
    int64_t size = CHUNK_ROWS * (run->problem.data->columns / CHUNK_ROWS + 1);
    return rows < size || (run->traits && run->traits->by_callback) ? rows : size;
}

static pirls_status visit_all(pirls_run *run, pirls_chunk *chunk, pirls_visitor visit,
                              void *state) {
    const pirls_response *response = &run->response;
    int64_t rows = run->problem.data->rows, size = chunk_rows(run);
    for (chunk->first = 0; chunk->first < rows; chunk->first += size) {
        chunk->count = rows - chunk->first < size ? rows - chunk->first : size;
        PIRLS_TRY(pirls_run_poll(run));
        PIRLS_TRY(pirls_chunk_read(run, chunk, response->y, 0, chunk->y));
        PIRLS_TRY(pirls_chunk_read(run, chunk, response->weights, 1, chunk->wp));
        PIRLS_TRY(pirls_chunk_read(run, chunk, response->offset, 0, chunk->offset));
        PIRLS_TRY(visit(run, chunk, state));
    }
    return PIRLS_OK;
}

pirls_status pirls_run_visit(pirls_run *run, pirls_visitor visit, void *state) {
    int64_t size = chunk_rows(run);
    double *memory = pirls_alloc(CHUNK_ARRAYS * size, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(run->error);
    pirls_chunk chunk = {.y = memory,
                         .wp = memory + size,
                         .offset = memory + 2 * size,
                         .eta = memory + 3 * size,
                         .flags = (uint32_t *)(memory + 4 * size)};
    for (int k = 0; k < PIRLS_CHUNK_SPARES; k++) chunk.spare[k] = memory + (5 + k) * size;
    pirls_status status = visit_all(run, &chunk, visit, state);
    pirls_free(memory);
    return status;
}

pirls_status pirls_run_walk(pirls_run *run, pirls_visitor visit, void *state) {
    double start = pirls_now();
    return pirls_run_count(run, start, PIRLS_PASS_OTHER, pirls_run_visit(run, visit, state));
}
