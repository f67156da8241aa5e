#include "rows/backends.h"

#include <stdio.h>

#include "base/error.h"
#include "families/callback.h"
#include "rows/recoded.h"

const char *pirls_backend_name(pirls_backend backend) {
    static const char *const names[] = {"auto", "cpu", "gpu", "reference"};
    return (unsigned)backend < PIRLS_BACKEND_SLOTS ? names[backend] : NULL;
}

pirls_status pirls_backend_find(pirls_backend backend, const pirls_backend_table **table,
                                pirls_error *error) {
    static const pirls_backend_table *const tables[] = {
        &pirls_cpu_backend, &pirls_cpu_backend, &pirls_gpu_backend, &pirls_reference_backend};
    if (!pirls_backend_name(backend))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown backend. Fix: use auto, cpu, gpu or reference.");
    *table = tables[backend];
    return PIRLS_OK;
}

pirls_status pirls_backend_check_device(const pirls_backend_table *table, pirls_error *error) {
    if (table->reads_device) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the %s backend cannot read device memory. Fix: use the gpu backend, or "
                      "copy the data to the host.",
                      pirls_backend_name(table->id));
}

pirls_status pirls_backend_rows(const pirls_backend_table *table, pirls_context *context,
                                const pirls_family *family, pirls_curvature curvature,
                                const double *params, int64_t count, const double *eta,
                                const double *y, const double *weights, const pirls_rows *out,
                                pirls_error *error) {
    if (pirls_family_describe(family)->by_callback)
        return pirls_callback_rows(family, curvature, count, eta, y, weights, out, error);
    return table->rows(context, family, curvature, params, count, eta, y, weights, out, error);
}

pirls_status pirls_backend_suit(const pirls_family *family, pirls_backend *backend,
                                pirls_error *error) {
    if (!family || !pirls_family_describe(family)->by_callback) return PIRLS_OK;
    if (*backend == PIRLS_BACKEND_AUTO) *backend = PIRLS_BACKEND_CPU;
    if (*backend != PIRLS_BACKEND_GPU) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "this family runs through its own functions, which a GPU cannot call. Fix: "
                      "use the cpu backend, or write its mean and deviance as expressions.");
}

pirls_status pirls_backend_open(pirls_backend backend, pirls_problem *problem,
                                const pirls_response *response, double passes, pirls_choice *choice,
                                const pirls_backend_table **table, char reason[PIRLS_REASON_SIZE],
                                pirls_error *error) {
    bool automatic = backend == PIRLS_BACKEND_AUTO,
         on_device = pirls_needs_device(problem->data, response);
    PIRLS_TRY(pirls_backend_suit(problem->family, &backend, error));
    bool free_to_choose = backend == PIRLS_BACKEND_AUTO;
    if (free_to_choose && !on_device)
        return pirls_choice_open(choice, problem, passes, table, reason, error);
    PIRLS_TRY(pirls_backend_find(free_to_choose ? PIRLS_BACKEND_GPU : backend, table, error));
    if (on_device) PIRLS_TRY(pirls_backend_check_device(*table, error));
    (void)snprintf(reason, PIRLS_REASON_SIZE, "%s",
                   free_to_choose ? "the data are in device memory"
                   : automatic    ? "the family runs through its own functions"
                                  : "it was asked for");
    *table = pirls_backend_for(*table, problem->data);
    return (*table)->open(problem, error);
}

pirls_status pirls_context_probe(pirls_context *context, pirls_backend backend,
                                 pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    const pirls_backend_table *table = NULL;
    PIRLS_TRY(pirls_backend_find(backend, &table, error));
    pthread_mutex_lock(&context->lock);
    pirls_status status = table->probe(context, error);
    pthread_mutex_unlock(&context->lock);
    return status;
}

pirls_status pirls_data_upload(pirls_context *context, const pirls_data *data, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(data, error);
    if (data->columns == 0) return pirls_context_probe(context, PIRLS_BACKEND_GPU, error);
    pirls_problem problem = {.context = context, .data = data};
    pthread_mutex_lock(&context->lock);
    const pirls_backend_table *table = pirls_backend_for(&pirls_gpu_backend, data);
    pirls_status status = table->open(&problem, error);
    if (status == PIRLS_OK) table->close(&problem);
    pthread_mutex_unlock(&context->lock);
    return status;
}
