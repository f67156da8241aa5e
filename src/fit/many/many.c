/* pirls_fit_many: chooses where and how the models are fitted. */
#include "families/handle.h"
#include "fit/elimination.h"
#include "fit/many/device.h"
#include "jit/module.h"

/* The most values in a design that is expanded. Beyond that, a fit's subsamples and its reuse of
 * factors are worth more than its overhead. */
enum { SMALL_VALUES = 1 << 21 };
/* Up to here a warp is through a pass before the card could have started one. */
enum { FEW_ROWS = 1024 };

static bool is_small(const pirls_many_call *call) {
    return call->p <= PIRLS_HOST_SMALL_COLUMNS && call->rows * call->p <= SMALL_VALUES &&
           !call->problem.family->traits.by_callback;
}

static pirls_status fit_on_host(pirls_many_call *call) {
    call->many->backend = PIRLS_BACKEND_CPU;
    if (is_small(call)) {
        if (!call->x) PIRLS_TRY(pirls_many_expand(call));
        PIRLS_TRY(pirls_many_fit_small(call));
    }
    return pirls_many_fit_rest(call, PIRLS_BACKEND_CPU);
}

/* What the GPU is expected to take, and whether that is with a warp for each model or with the
 * whole card on one after another. */
static double gpu_seconds(const pirls_many_call *call, bool *by_warps) {
    pthread_mutex_lock(&call->problem.context->lock);
    const pirls_backend_table *stand_in = call->problem.context->card;
    pirls_cost cost = (stand_in ? stand_in : &pirls_gpu_backend)->cost(&call->problem);
    double in_turn = (double)call->models * (pirls_many_passes(call) + 3) * cost.gram_pass;
    *by_warps = is_small(call) && call->p <= PIRLS_GPU_MANY_COLUMNS;
    double at_once = *by_warps ? pirls_gpu_many_seconds(call) : INFINITY;
    pthread_mutex_unlock(&call->problem.context->lock);
    *by_warps = isfinite(at_once) && (call->rows <= FEW_ROWS || at_once < in_turn);
    return cost.setup + (*by_warps ? at_once : in_turn);
}

/* Until the card has been started, its prices are those of a fast one. */
static pirls_status start_card(const pirls_many_call *call) {
    return pirls_context_probe(call->problem.context, PIRLS_BACKEND_GPU, call->error);
}

/* A small model that is hard takes many short passes, which the host's threads do sooner. */
static pirls_status fit_on_device(pirls_many_call *call) {
    call->many->backend = PIRLS_BACKEND_GPU;
    bool by_warps = false;
    (void)gpu_seconds(call, &by_warps);
    if (by_warps) PIRLS_TRY(pirls_gpu_fit_small(call));
    bool on_host =
        by_warps && call->done < call->models &&
        (!pirls_family_needs_compiler(call->problem.family) || pirls_module_can_compile());
    return pirls_many_fit_rest(call, on_host ? PIRLS_BACKEND_CPU : PIRLS_BACKEND_GPU);
}

static pirls_status fit_on_faster(pirls_many_call *call) {
    double seconds = (double)call->models * pirls_many_seconds(call);
    seconds = seconds / pirls_many_threads(call, INT64_MAX, seconds) +
              pirls_host_setup_cost(call->problem.family);
    bool by_warps = false;
    if (seconds <= gpu_seconds(call, &by_warps)) return fit_on_host(call);
    pirls_status status = start_card(call);
    if (status == PIRLS_OK && seconds <= gpu_seconds(call, &by_warps)) return fit_on_host(call);
    if (status == PIRLS_OK) status = fit_on_device(call);
    if (!pirls_backend_gives_way(status)) return status;
    call->done = 0;
    pirls_many_clear(call->many);
    return fit_on_host(call);
}

static pirls_status fit(pirls_many_call *call) {
    pirls_backend backend = call->options.backend;
    const pirls_backend_table *table = NULL;
    PIRLS_TRY(pirls_backend_suit(call->problem.family, &backend, call->error));
    bool on_device = pirls_needs_device(call->problem.data, &call->problem.response);
    if (backend == PIRLS_BACKEND_AUTO && on_device) backend = PIRLS_BACKEND_GPU;
    PIRLS_TRY(pirls_backend_find(backend, &table, call->error));
    if (on_device) PIRLS_TRY(pirls_backend_check_device(table, call->error));
    call->many = pirls_many_allocate(call->models, call->p);
    if (!call->many) return PIRLS_FAIL_MEMORY(call->error);
    if (!pirls_many_goes_on(call)) return pirls_many_status(call);
    switch (backend) {
    case PIRLS_BACKEND_AUTO: return fit_on_faster(call);
    case PIRLS_BACKEND_CPU: return fit_on_host(call);
    case PIRLS_BACKEND_GPU: PIRLS_TRY(start_card(call)); return fit_on_device(call);
    default: call->many->backend = backend; return pirls_many_fit_rest(call, backend);
    }
}

pirls_status pirls_fit_many(pirls_context *context, const pirls_data *data,
                            const pirls_family *family, const pirls_response *response,
                            int64_t models, const pirls_many_options *options, pirls_many **many,
                            pirls_error *error) {
    PIRLS_REQUIRE(many, error);
    *many = NULL;
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
    if (data->joint)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "many responses are not fitted at once with several predictors. Fix: fit "
                          "them one at a time.");
    PIRLS_TRY(pirls_elimination_forgo(data, "many responses", error));
    pirls_many_call call = {.problem = run.problem,
                            .options = PIRLS_MANY_OPTIONS_INIT,
                            .error = error,
                            .rows = data->rows,
                            .models = models,
                            .p = (int)data->columns,
                            .caller = pthread_self()};
    call.problem.response = *response;
    pirls_status status = pirls_many_read(&call, options);
    if (status == PIRLS_OK) status = fit(&call);
    if (status == PIRLS_OK) {
        call.reported = 0;
        (void)pirls_many_goes_on(&call);
        status = pirls_many_status(&call);
    }
    if (status == PIRLS_OK)
        *many = call.many;
    else
        pirls_many_destroy(call.many);
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++) pirls_free(call.arrays[k].fetched);
    pirls_free(call.x);
    pirls_penalty_free(&call.penalty);
    return status;
}
