/* The replies of runs of rows add up to the reply of them all, whatever is asked. */
#include <string.h>

#include "rows/run.h"
#include "support/batches.h"

enum { ROWS = 700, P = 3, REQUESTS = PIRLS_ASK_QUERY + PIRLS_QUERY_KINDS };

static const double beta[P] = {0.2, 0.3, -0.1}, v[P] = {0.1, -0.4, 0.5};

static void release_list(void *list) { pirls_buffer_free(&((pirls_row_list *)list)->storage); }

/* The queries come last. The mask separates the rows whose second column is large. */
static pirls_request request_of(int index) {
    static const double cut[P + 1] = {0, 1, 0, 0.3};
    pirls_request request = {.kind = index, .point.beta = beta, .mask = {cut, 1}};
    if (index == PIRLS_ASK_SURVEY) request.point = pirls_point_zero(NULL);
    if (index == PIRLS_ASK_SUMS) request.gram = true;
    if (index == PIRLS_ASK_LADDER) request.direction = v, request.rungs = 2, request.step[1] = 0.5;
    if (index == PIRLS_ASK_LIKELIHOOD) request.part = PIRLS_LIKELIHOOD_THETA;
    if (index >= PIRLS_ASK_QUERY) {
        request.kind = PIRLS_ASK_QUERY;
        request.query =
            (pirls_query){index - PIRLS_ASK_QUERY, beta, v, 0.2, 0, 1, beta, true, NULL};
    }
    return request;
}

static pirls_reply make_reply(const pirls_request *request) {
    pirls_reply reply = pirls_reply_empty();
    pirls_reply_place(&reply, request, P, DOUBLES(pirls_reply_length(request, P)));
    reply.rows = scratch(1, sizeof *reply.rows);
    defer(release_list, reply.rows);
    return reply;
}

static pirls_reply ask(const pirls_batch *rows, const pirls_family *family, pirls_request request) {
    pirls_run run;
    pirls_reply reply = make_reply(&request);
    ASSERT_OK(pirls_run_make(&run, context, rows->data, family, &rows->response, &error));
    run.params[0] = 2;
    ASSERT_OK(pirls_run_open(&run, backend, 1));
    ASSERT_OK(pirls_mask_apply(&run, request.mask));
    ASSERT_OK(pirls_run_ask(&run, &request, &reply));
    pirls_run_close(&run);
    return reply;
}

enum { NUMBERS = 20 };

static double *numbers_of(const pirls_reply *r) {
    const double all[NUMBERS] = {(double)r->survey.positive,
                                 r->survey.weight,
                                 r->survey.weighted_y,
                                 (double)r->survey.zeros,
                                 (double)r->survey.ones,
                                 r->sums.deviance,
                                 r->sums.pearson,
                                 r->sums.prior_weight,
                                 r->ladder.deviance[0],
                                 r->ladder.deviance[1],
                                 r->ladder.movement,
                                 r->likelihood.theta_score,
                                 r->likelihood.theta_curvature,
                                 (double)r->query.count,
                                 (double)r->query.surprises,
                                 r->query.now,
                                 r->query.largest,
                                 r->query.relative,
                                 isinf(r->query.least) ? 0 : r->query.least,
                                 (double)r->rows->count};
    return memcpy(DOUBLES(NUMBERS), all, sizeof all);
}

BACKEND_LOOP(replies_add_over_rows, REQUESTS) {
    sample s = sample_draw(sample_pair("poisson", "log"), ROWS, P);
    const pirls_family *family = make_family("negative_binomial", "log");
    const batches *cut = cut_sample(&s);
    const pirls_request request = request_of(_i);
    const pirls_batch all = {.data = make_dense(s.x, ROWS, P), .response = sample_response(&s)};
    pirls_reply whole = ask(&all, family, request), total = make_reply(&request);
    for (int64_t k = 0; k < BATCHES; k++) {
        if (!cut->batch[k].data) continue;
        pirls_reply part = ask(&cut->batch[k], family, request);
        ASSERT_OK(pirls_reply_add(&total, &part, &request, P, batch_start(ROWS, k), &error));
    }
    const double *expected = numbers_of(&whole), *added = numbers_of(&total);
    int used = 0;
    for (int k = 0; k < NUMBERS; k++) {
        ASSERT_NEAR(added[k], expected[k], 1e-12 * (1 + fabs(expected[k])));
        used += expected[k] != 0;
    }
    ck_assert_int_gt(used, 0);
    ck_assert(total.survey.clean && isnan(total.sums.order));
    for (int j = 0; request.gram && j < P; j++) {
        ASSERT_NEAR(total.sums.gradient[j], whole.sums.gradient[j], 1e-10);
        for (int k = j * P; k <= j * P + j; k++)
            ASSERT_NEAR(total.sums.gram[k], whole.sums.gram[k], 1e-10);
    }
    if (whole.rows->count > 0)
        ck_assert_mem_eq(total.rows->storage.memory, whole.rows->storage.memory,
                         whole.rows->count * sizeof(int64_t));
}
