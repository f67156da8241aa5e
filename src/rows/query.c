#include "rows/query.h"

#include "pass/stretch.h"

typedef struct inquiry {
    pirls_run *run;
    const pirls_request *request;
    const pirls_chunk *chunk;
    pirls_buffer work;
    double totals[PIRLS_RULE_TOTALS];
} inquiry;

static pirls_status product(void *state, int64_t vector, double *out) {
    const inquiry *q = state;
    const double *v = pirls_request_vector(q->request, vector, q->run->problem.data->columns);
    return pirls_chunk_product(q->run, q->chunk, v, out);
}

static pirls_status evaluate(void *state, const double *eta, const double *wp, pirls_rows out) {
    (void)wp;
    const inquiry *q = state;
    return pirls_chunk_rows(q->run, q->chunk, eta, out);
}

static pirls_status visit(pirls_run *run, pirls_chunk *chunk, void *state) {
    inquiry *q = state;
    double *work =
        pirls_buffer_reserve(&q->work, chunk->count, sizeof(double[PIRLS_STRETCH_ARRAYS]));
    if (!work) return PIRLS_FAIL_MEMORY(run->error);
    q->chunk = chunk;
    const pirls_stretch rows = {.request = q->request,
                                .rule = pirls_problem_rule(&run->problem, q->request),
                                .first = chunk->first,
                                .count = chunk->count,
                                .columns = run->problem.data->columns,
                                .wp = chunk->wp,
                                .offset = chunk->offset,
                                .work = work,
                                .pitch = chunk->count,
                                .product = product,
                                .rows = evaluate,
                                .state = q};
    uint8_t *marks = (uint8_t *)chunk->flags;
    PIRLS_TRY(pirls_stretch_mark(&rows, marks));
    if (q->request->kind == PIRLS_ASK_QUERY) return pirls_stretch_answer(&rows, marks, q->totals);
    double *weights = (double *)run->masked_weights.memory + chunk->first;
    for (int64_t i = 0; i < chunk->count; i++)
        weights[i] =
            pirls_rule_weight(marks[i], q->request->mask.census, chunk->y[i], chunk->wp[i]);
    return PIRLS_OK;
}

static pirls_status inquire(pirls_run *run, const pirls_request *request, pirls_answer *answer) {
    inquiry q = {.run = run, .request = request};
    pirls_status status = pirls_run_visit(run, visit, &q);
    pirls_buffer_free(&q.work);
    *answer = pirls_answer_of(q.totals);
    return status;
}

pirls_status pirls_query_answer(pirls_run *run, const pirls_request *request, pirls_reply *reply) {
    return inquire(run, request, &reply->query);
}

pirls_status pirls_mask_weigh(pirls_run *run, const pirls_request *request) {
    pirls_response response = run->response;
    if (!pirls_mask_is_empty(&request->mask)) {
        int64_t rows = run->problem.data->rows;
        double *weights = pirls_buffer_reserve(&run->masked_weights, rows, sizeof *weights);
        if (!weights) return PIRLS_FAIL_MEMORY(run->error);
        PIRLS_TRY(inquire(run, request, &(pirls_answer){0}));
        response.weights = (pirls_array){.values = weights, .length = rows};
    }
    return pirls_run_reopen(run, response);
}
