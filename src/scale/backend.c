#include "scale/backend.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/algebra.h"
#include "scale/hash.h"

/* Completes the request from the run, whose first member the problem is. */
static pirls_status ask(pirls_problem *problem, pirls_request request, int64_t length,
                        pirls_adder add, void *total) {
    pirls_run *run = (pirls_run *)problem;
    const pirls_whole *whole = problem->state;
    request.family = pirls_hash_family(run->family);
    request.columns = problem->data->columns;
    request.curvature = problem->curvature;
    request.mask = run->mask;
    if (!request.point.params) request.point.params = run->params;
    return pirls_gather(run, whole->parts, &request, length, add, total);
}

typedef struct pass_total {
    pirls_sums *sums;
    int64_t width;
} pass_total;

static pirls_status add_pass(void *total, const pirls_reply *reply, int64_t first,
                             pirls_error *error) {
    (void)first, (void)error;
    pirls_sums *sums = ((pass_total *)total)->sums;
    int64_t p = ((pass_total *)total)->width;
    const double *gradient = (const double *)(reply + 1), *gram = gradient + p;
    sums->deviance += reply->pass.deviance;
    sums->pearson += reply->pass.pearson;
    sums->prior_weight += reply->pass.prior_weight;
    sums->flags |= (unsigned)reply->pass.flags;
    pirls_axpy(p, 1, gradient, sums->gradient);
    for (int64_t j = 0; sums->gram && j < p; j++)
        pirls_axpy(j + 1, 1, gram + j * p, sums->gram + j * p);
    return PIRLS_OK;
}

static pirls_status whole_pass(pirls_problem *problem, const pirls_point *point,
                               const pirls_stage *stage, const pirls_transform *transform,
                               pirls_sums *sums, pirls_error *error) {
    (void)error;
    int64_t p = point->intercept_only ? 1 : problem->data->columns, cells = sums->gram ? p * p : 0;
    *sums = (pirls_sums){.gradient = sums->gradient, .gram = sums->gram, .order = NAN};
    pirls_clear(p, sums->gradient);
    if (sums->gram) pirls_clear(cells, sums->gram);
    pirls_request request = {.kind = PIRLS_ASK_PASS,
                             .point = *point,
                             .stage = *stage,
                             .transform = transform ? *transform : (pirls_transform){0},
                             .gram = sums->gram};
    return ask(problem, request, p + cells, add_pass, &(pass_total){sums, p});
}

static pirls_status add_ladder(void *total, const pirls_reply *reply, int64_t first,
                               pirls_error *error) {
    (void)first, (void)error;
    pirls_ladder *ladder = total;
    for (int k = 0; k < ladder->count; k++) {
        ladder->deviance[k] += reply->ladder.deviance[k];
        ladder->flags[k] |= reply->ladder.flags[k];
    }
    ladder->movement = fmax(ladder->movement, reply->ladder.movement);
    return PIRLS_OK;
}

static pirls_status whole_ladder(pirls_problem *problem, const pirls_point *point,
                                 const pirls_stage *stage, pirls_ladder *ladder,
                                 pirls_error *error) {
    (void)error;
    memset(ladder->deviance, 0, sizeof ladder->deviance);
    memset(ladder->flags, 0, sizeof ladder->flags);
    ladder->movement = 0;
    pirls_request request = {
        .kind = PIRLS_ASK_LADDER, .point = *point, .stage = *stage, .ladder = *ladder};
    return ask(problem, request, 0, add_ladder, ladder);
}

static pirls_status add_likelihood(void *total, const pirls_reply *reply, int64_t first,
                                   pirls_error *error) {
    (void)first, (void)error;
    pirls_likelihood *sums = total;
    sums->loglik += reply->likelihood.loglik;
    sums->theta_score += reply->likelihood.theta_score;
    sums->theta_curvature += reply->likelihood.theta_curvature;
    return PIRLS_OK;
}

static pirls_status whole_likelihood(pirls_problem *problem, const pirls_point *point, int part,
                                     double dispersion, pirls_likelihood *sums,
                                     pirls_error *error) {
    (void)error;
    *sums = (pirls_likelihood){0};
    pirls_request request = {
        .kind = PIRLS_ASK_LIKELIHOOD, .point = *point, .part = part, .dispersion = dispersion};
    return ask(problem, request, 0, add_likelihood, sums);
}

typedef struct query_total {
    pirls_answer *answer;
    pirls_row_list *rows;
} query_total;

static pirls_status add_answer(void *total, const pirls_reply *reply, int64_t first,
                               pirls_error *error) {
    const query_total *both = total;
    const int64_t *rows = (const int64_t *)(reply + 1);
    pirls_answer_add(both->answer, &reply->answer);
    for (int64_t k = 0; k < reply->length; k++)
        PIRLS_TRY(pirls_row_list_add(both->rows, first + rows[k], error));
    return PIRLS_OK;
}

static pirls_status relay(pirls_run *run, const pirls_query *query, pirls_answer *answer) {
    return ask(&run->problem, (pirls_request){.kind = PIRLS_ASK_QUERY, .query = *query},
               query->rows ? -1 : 0, add_answer, &(query_total){answer, query->rows});
}

/* The first pass has found it, and has failed on any value that is not clean. */
static pirls_status whole_survey(pirls_problem *problem, pirls_survey *survey, pirls_error *error) {
    (void)error;
    const pirls_description *all = &((const pirls_whole *)problem->state)->description;
    *survey =
        (pirls_survey){true, all->positive, all->weight, all->weighted_y, all->zeros, all->ones};
    return PIRLS_OK;
}

/* Only the ratio is used. Where each pass reads the rows anew, fewer passes are better. */
static pirls_cost whole_cost(const pirls_problem *problem) {
    const pirls_whole *whole = problem->state;
    double price = whole->description.gram_price / (double)problem->data->rows;
    return (pirls_cost){.gram_pass = whole->parts->ended ? 1 : price, .gradient_pass = 1};
}

/* The entries and the price are added up over the rows. */
static pirls_status add_description(void *total, const pirls_reply *reply, int64_t first,
                                    pirls_error *error) {
    pirls_whole *whole = total;
    pirls_description *all = &whole->description;
    const pirls_description *part = &reply->description;
    const double *values = (const double *)(reply + 1);
    if (first == 0) *all = (pirls_description){.columns = reply->length, .backend = part->backend};
    if (reply->length != all->columns)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_ARGUMENT, first, -1,
                             "the %s that starts here has %" PRId64 " columns, and the first has "
                             "%" PRId64 ". Fix: give each the same columns and factor levels.",
                             whole->parts->noun, reply->length, all->columns);
    double *constants = pirls_buffer_reserve(&whole->constants, all->columns, sizeof *constants);
    if (!constants) return PIRLS_FAIL_MEMORY(error);
    for (int64_t j = 0; j < all->columns; j++)
        constants[j] = first == 0 || constants[j] == values[j] ? values[j] : 0;
    all->has_offset |= part->has_offset;
    all->positive += part->positive;
    all->zeros += part->zeros;
    all->ones += part->ones;
    all->weight += part->weight;
    all->weighted_y += part->weighted_y;
    all->row_entries += (double)reply->rows * part->row_entries;
    all->gram_price += (double)reply->rows * part->gram_price;
    whole->outline->rows = first + reply->rows;
    return PIRLS_OK;
}

static void draw_outline(pirls_whole *whole) {
    pirls_data *data = whole->outline;
    const double *constants = whole->constants.memory;
    data->columns = whole->description.columns;
    whole->entries =
        (pirls_block){.kind = PIRLS_BLOCK_MATRIX,
                      .width = llround(whole->description.row_entries / (double)data->rows)};
    data->blocks = &whole->entries;
    data->block_count = 1;
    data->notes->constant_known = true;
    data->notes->constant_column = -1;
    for (int64_t j = data->columns - 1; j >= 0; j--) {
        if (constants[j] == 0) continue;
        data->notes->constant_column = j;
        data->notes->constant_value = constants[j];
    }
}

pirls_status pirls_whole_attach(pirls_whole *whole, pirls_run *run) {
    static const double some_offset = 0;
    const pirls_parts *parts = whole->parts;
    run->problem.state = whole;
    PIRLS_TRY(pirls_run_poll(run));
    PIRLS_TRY(ask(&run->problem, (pirls_request){.kind = PIRLS_ASK_DESCRIBE}, -1, add_description,
                  whole));
    if (whole->description.columns == 0)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "no %s has any rows. Fix: give at least one row.", parts->noun);
    draw_outline(whole);

    /* Single rows that the solver makes up are run here, unless that would need a device. */
    const pirls_backend_table *first = NULL;
    PIRLS_TRY(pirls_backend_find((pirls_backend)whole->description.backend, &first, run->error));
    whole->table = (pirls_backend_table){.id = first->id,
                                         .reads_device = first->reads_device,
                                         .cost = whole_cost,
                                         .pass = whole_pass,
                                         .ladder = whole_ladder,
                                         .survey = whole_survey,
                                         .likelihood = whole_likelihood,
                                         .rows = first->rows};
    run->table = &whole->table;
    run->relay = relay;
    run->reads_all = parts->ended;
    /* The solver only asks whether there is one. */
    if (whole->description.has_offset) run->response.offset.values = &some_offset;
    (void)snprintf(run->reason, sizeof run->reason, "it ran the first %s with rows, of %" PRId64,
                   parts->noun, parts->count);
    return PIRLS_OK;
}
