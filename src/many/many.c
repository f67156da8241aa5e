/* pirls_fit_many: chooses where and how the models are fitted. */
#include "many/call.h"

/* The most values in a design that is expanded. Beyond that, a fit's subsamples and its reuse of
 * factors are worth more than its overhead. */
enum { SMALL_VALUES = 1 << 21 };

static bool is_small(const pirls_many_call *call) {
    return call->p <= PIRLS_HOST_SMALL_COLUMNS && call->rows * call->p <= SMALL_VALUES;
}

static bool needs_device(const pirls_many_call *call) {
    bool needs = call->problem.data->on_device;
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++)
        needs |= call->arrays[k].array.memory == PIRLS_DEVICE;
    return needs;
}

static pirls_status fit_on_host(pirls_many_call *call) {
    call->many->backend = PIRLS_BACKEND_CPU;
    if (is_small(call)) {
        if (!call->x) PIRLS_TRY(pirls_many_expand(call));
        PIRLS_TRY(pirls_many_fit_small(call));
    }
    return pirls_many_fit_rest(call, PIRLS_BACKEND_CPU);
}

static pirls_status fit(pirls_many_call *call) {
    pirls_backend backend = call->options.backend;
    const pirls_backend_table *table = NULL;
    bool on_device = needs_device(call);
    if (backend == PIRLS_BACKEND_AUTO) backend = on_device ? PIRLS_BACKEND_GPU : PIRLS_BACKEND_CPU;
    PIRLS_TRY(pirls_backend_find(backend, &table, call->error));
    if (on_device) PIRLS_TRY(pirls_backend_check_device(table, call->error));
    call->many = pirls_many_allocate(call->models, call->p);
    if (!call->many) return PIRLS_FAIL_MEMORY(call->error);
    if (!pirls_many_goes_on(call)) return pirls_many_status(call);
    if (backend == PIRLS_BACKEND_CPU) return fit_on_host(call);
    call->many->backend = backend;
    return pirls_many_fit_rest(call, backend);
}

pirls_status pirls_fit_many(pirls_context *context, const pirls_data *data,
                            const pirls_family *family, const pirls_response *response,
                            int64_t models, const pirls_many_options *options, pirls_many **many,
                            pirls_error *error) {
    PIRLS_REQUIRE(many, error);
    *many = NULL;
    pirls_run run;
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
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
