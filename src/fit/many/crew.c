/* Threads that take models, and what the caller hears of them. */

#include "base/clock.h"
#include "base/team.h"
#include "fit/many/call.h"
#include "jit/module.h"

bool pirls_many_goes_on(pirls_many_call *call) {
    const pirls_many_options *options = &call->options;
    if (call->cancelled) return false;
    if (!options->progress || !pthread_equal(pthread_self(), call->caller)) return true;
    double now = pirls_now();
    if (now < call->reported + PIRLS_POLL_SECONDS && call->reported > 0) return true;
    call->reported = now;
    pirls_progress progress = {.iterations = call->done, .objective = NAN};
    call->cancelled = options->progress(&progress, options->user) != 0;
    return !call->cancelled;
}

pirls_status pirls_many_status(const pirls_many_call *call) {
    if (!call->cancelled) return PIRLS_OK;
    return PIRLS_FAIL(call->error, PIRLS_ERROR_CANCELLED,
                      "the fits were cancelled. Fix: run them again to their end.");
}

double pirls_many_passes(const pirls_many_call *call) { return call->estimates_theta ? 22 : 7; }

double pirls_many_seconds(const pirls_many_call *call) {
    double entries = pirls_data_row_entries(call->problem.data), p = call->p;
    double row = pirls_host_row_cost(call->problem.family) + entries * (2e-10 + 3e-11 * entries);
    return pirls_many_passes(call) * ((double)call->rows * row + 1e-6 + 3e-11 * p * p * p);
}

int pirls_many_threads(const pirls_many_call *call, int64_t count, double seconds) {
    pthread_mutex_lock(&call->problem.context->lock);
    int threads = pirls_team_threads(call->problem.context, seconds);
    pthread_mutex_unlock(&call->problem.context->lock);
    return count < threads ? (int)count : threads;
}

static void take_part(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    (void)chunk, (void)partial;
    pirls_crew *crew = *(pirls_crew *const *)argument;
    crew->work(crew, scratch);
}

pirls_status pirls_crew_run(pirls_crew *crew) {
    pirls_many_call *call = crew->call;
    pirls_context *context = call->problem.context;
    const pirls_job job = {.chunks = crew->threads,
                           .scratch = crew->scratch,
                           .threads = crew->threads,
                           .run = take_part,
                           .argument = (const void *)&crew};
    const pirls_partial *nothing = NULL;
    pirls_host_expect(call->problem.family, call->models * call->problem.data->rows);
    pthread_mutex_lock(&context->lock);
    pirls_status status = pirls_host_code_get(
        context, call->problem.family, call->problem.curvature, true, &crew->code, call->error);
    if (status == PIRLS_OK)
        status = pirls_team_pool(context)
                     ? pirls_pool_run(context->pool, &job, &nothing, call->error)
                     : PIRLS_FAIL_MEMORY(call->error);
    pthread_mutex_unlock(&context->lock);
    return status == PIRLS_OK ? pirls_many_status(call) : status;
}
