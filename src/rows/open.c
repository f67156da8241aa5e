/* pirls_run_open, which gives the backend a way to poll and to answer by rows. */
#include "rows/called.h"
#include "rows/query.h"

static pirls_status by_rows(pirls_problem *problem, const pirls_request *request,
                            pirls_reply *reply) {
    pirls_run *run = (pirls_run *)problem;
    if (request->kind == PIRLS_ASK_QUERY) return pirls_query_answer(run, request, reply);
    if (request->kind == PIRLS_ASK_MASK) return pirls_mask_weigh(run, request);
    return pirls_called_answer(run->table, problem, request, reply, run->error);
}

pirls_status pirls_run_open(pirls_run *run, pirls_backend backend, double expected_passes) {
    pthread_mutex_lock(&run->problem.context->lock);
    if (run->family) run->traits = pirls_family_describe(run->family);
    run->progress.objective = NAN;
    run->problem.poll = run->report ? pirls_run_report : NULL;
    run->problem.poller = run;
    run->problem.by_rows = by_rows;
    run->problem.calls_back = run->family && run->traits->by_callback;
    if (run->problem.family) run->problem.response = run->response;
    if (run->open) return PIRLS_OK;
    PIRLS_TRY(pirls_backend_open(backend, &run->problem, &run->response, expected_passes,
                                 &run->choice, &run->table, run->reason, run->error));
    run->open = true;
    return PIRLS_OK;
}
