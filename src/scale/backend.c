#include "scale/backend.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "jit/module.h"

/* If any part has left its card, the fit says so. */
static void note_retreat(pirls_whole *whole, pirls_run *run) {
    if (!*whole->parts->retreat) return;
    whole->table.id = PIRLS_BACKEND_CPU;
    memcpy(run->reason, whole->parts->retreat, sizeof run->reason);
}

/* The survey was taken at the start, and each request brings its mask to the parts. */
static pirls_status whole_answer(pirls_problem *problem, const pirls_request *request,
                                 pirls_reply *reply, pirls_error *error) {
    (void)error;
    pirls_whole *whole = problem->state;
    if (request->kind == PIRLS_ASK_SURVEY) reply->survey = whole->survey;
    if (request->kind == PIRLS_ASK_SURVEY || request->kind == PIRLS_ASK_MASK) return PIRLS_OK;
    PIRLS_TRY(pirls_gather((pirls_run *)problem, whole->parts, request, reply, NULL));
    note_retreat(whole, (pirls_run *)problem);
    return PIRLS_OK;
}

static void whole_close(pirls_problem *problem) { (void)problem; }

/* Only the ratio is used. Where each pass reads the rows anew, fewer passes are better. */
static pirls_cost whole_cost(const pirls_problem *problem) {
    const pirls_whole *whole = problem->state;
    double price = whole->description.gram_price / (double)problem->data->rows;
    return (pirls_cost){.gram_pass = whole->parts->ended ? 1 : price, .gradient_pass = 1};
}

/* The whole has groupings only if every part has the same. */
static pirls_status add_groupings(pirls_whole *whole, const pirls_grouping *given, int64_t count,
                                  bool is_first, pirls_error *error) {
    int64_t *known = &whole->description.groupings;
    if (is_first && count > 0) {
        if (!pirls_buffer_reserve(&whole->groupings, count, sizeof *given))
            return PIRLS_FAIL_MEMORY(error);
        memcpy(whole->groupings.memory, given, (*known = count) * sizeof *given);
    }
    if (count != *known) *known = 0;
    for (int64_t k = 0; k < *known; k++)
        if (memcmp((pirls_grouping *)whole->groupings.memory + k, given + k, sizeof *given) != 0 ||
            pirls_grouping_width(given + k, whole->columns) < 0)
            *known = 0;
    return PIRLS_OK;
}

/* The entries and the price are added up over the rows. */
static pirls_status add_description(void *state, const pirls_sent_reply *reply, int64_t first,
                                    pirls_error *error) {
    pirls_whole *whole = state;
    pirls_description *all = &whole->description;
    const pirls_description *part = &reply->description;
    const double *values = (const double *)(reply + 1);
    int64_t groupings = (uint64_t)part->groupings <= (uint64_t)reply->length / PIRLS_GROUPING_WORDS
                            ? part->groupings
                            : 0;
    int64_t columns = reply->length - groupings * PIRLS_GROUPING_WORDS;
    if (first == 0)
        whole->columns = columns, all->backend = part->backend, all->widest = part->widest;
    if (columns != whole->columns)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, first, -1,
                             "the %s that starts here has %" PRId64 " columns, and the first has "
                             "%" PRId64 ". Fix: give each the same columns and factor levels.",
                             whole->parts->noun, columns, whole->columns);
    if (first == 0) all->predictors = part->predictors, all->absorbed = part->absorbed;
    if (part->absorbed != all->absorbed)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, first, -1,
                             "the %s that starts here absorbs other levels than the first. Fix: "
                             "give each the same ones.",
                             whole->parts->noun);
    if (memcmp(&all->predictors, &part->predictors, sizeof all->predictors) != 0)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, first, -1,
                             "the %s that starts here has other columns in its predictors than the "
                             "first. Fix: give each the same ones.",
                             whole->parts->noun);
    if (memcmp(&all->widest, &part->widest, sizeof all->widest) != 0)
        memset(&all->widest, 0, sizeof all->widest);
    double *constants = pirls_buffer_reserve(&whole->constants, whole->columns, sizeof *constants);
    if (!constants) return PIRLS_FAIL_MEMORY(error);
    for (int64_t j = 0; j < whole->columns; j++)
        constants[j] = first == 0 || constants[j] == values[j] ? values[j] : 0;
    all->has_offset |= part->has_offset;
    all->row_entries += (double)reply->rows * part->row_entries;
    all->gram_price += (double)reply->rows * part->gram_price;
    whole->outline->rows = first + reply->rows;
    return add_groupings(whole, (const pirls_grouping *)(values + columns), groupings, first == 0,
                         error);
}

static void draw_outline(pirls_whole *whole) {
    pirls_data *data = whole->outline;
    const double *constants = whole->constants.memory;
    data->columns = whole->columns;
    const pirls_description *all = &whole->description;
    bool has_factor = all->widest.width > 0;
    whole->blocks[0] =
        (pirls_block){.kind = PIRLS_BLOCK_MATRIX,
                      .width = llround(all->row_entries / (double)data->rows) - has_factor};
    whole->blocks[1] = (pirls_block){.kind = PIRLS_BLOCK_FACTOR,
                                     .first = all->widest.first,
                                     .width = all->widest.width,
                                     .values.values = all->widest.numbered ? constants : NULL};
    data->blocks = whole->blocks;
    data->block_count = 1 + has_factor;
    data->notes->constant_known = true;
    data->notes->constant_column = -1;
    for (int64_t j = data->columns - 1; j >= 0; j--) {
        if (constants[j] == 0) continue;
        data->notes->constant_column = j;
        data->notes->constant_value = constants[j];
    }
}

static pirls_status join_outline(pirls_whole *whole, const pirls_run *run) {
    int count = (int)whole->description.predictors.count;
    if (count == 0) return PIRLS_OK;
    pirls_joint *joint = whole->outline->joint = pirls_alloc(1, sizeof *joint);
    if (!joint) return PIRLS_FAIL_MEMORY(run->error);
    for (int k = 0; k < count; k++) whole->first[k] = whole->description.predictors.first[k];
    whole->first[count] = whole->columns;
    *joint = pirls_joint_outline(pirls_family_likelihood(run->family), count, whole->first);
    joint->constant_values = whole->constants.memory;
    return PIRLS_OK;
}

pirls_status pirls_whole_attach(pirls_whole *whole, pirls_run *run) {
    static const double some_offset = 0;
    const pirls_parts *parts = whole->parts;
    run->problem.state = whole;
    PIRLS_TRY(pirls_run_poll(run));
    const pirls_request request = {.kind = PIRLS_ASK_SURVEY,
                                   .point = pirls_point_zero(run->params)};
    pirls_reply reply = pirls_reply_empty();
    PIRLS_TRY(pirls_gather(run, whole->parts, &request, &reply, add_description));
    /* The parts have failed on any bad value, so what is not clean has overflowed. */
    whole->survey = reply.survey;
    if (!reply.survey.clean) whole->survey = (pirls_survey){.clean = true, .weight = INFINITY};
    if (whole->columns == 0)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "no %s has any rows. Fix: give at least one row.", parts->noun);
    draw_outline(whole);
    PIRLS_TRY(join_outline(whole, run));

    /* Single rows that the solver makes up are run on the host, if it can. */
    const pirls_backend_table *first = NULL;
    PIRLS_TRY(pirls_backend_find((pirls_backend)whole->description.backend, &first, run->error));
    bool on_host = first->reads_device &&
                   (!pirls_family_needs_compiler(run->family) || pirls_module_can_compile());
    whole->table = (pirls_backend_table){.id = first->id,
                                         .reads_device = first->reads_device,
                                         .remote = true,
                                         .cost = whole_cost,
                                         .close = whole_close,
                                         .answer = whole_answer,
                                         .rows = (on_host ? &pirls_cpu_backend : first)->rows};
    run->table = &whole->table;
    run->groupings = whole->groupings.memory;
    run->grouping_count = whole->description.groupings;
    run->open = true;
    run->design_finite = true; /* or a part fails by itself */
    run->reads_all = parts->ended;
    /* The solver only asks whether there is one. */
    if (whole->description.has_offset) run->response.offset.values = &some_offset;
    (void)snprintf(run->reason, sizeof run->reason, "it ran the first %s with rows, of %" PRId64,
                   parts->noun, parts->count);
    note_retreat(whole, run);
    return PIRLS_OK;
}
