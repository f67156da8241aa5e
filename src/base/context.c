#include "base/context.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

const char *pirls_version(void) { return PIRLS_VERSION; }

pirls_status pirls_context_create(pirls_context **context, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    *context = pirls_alloc_zeros(1, sizeof **context);
    if (!*context) return PIRLS_FAIL_MEMORY(error);
    pthread_mutex_init(&(*context)->lock, NULL);
    (*context)->device_count = 1;
    return PIRLS_OK;
}

void pirls_context_release(pirls_context *context) {
    for (int k = 0; k < PIRLS_BACKEND_SLOTS; k++) pirls_detach(&context->attached[k]);
    pirls_pool_destroy(context->pool);
    context->pool = NULL;
}

void pirls_context_destroy(pirls_context *context) {
    if (!context) return;
    pirls_context_release(context);
    pthread_mutex_destroy(&context->lock);
    pirls_buffer_free(&context->workspace);
    pirls_free(context->cache_folder);
    pirls_free(context);
}

static void change(pirls_context *context, int64_t *setting, int64_t value) {
    pthread_mutex_lock(&context->lock);
    if (*setting != value) pirls_context_release(context);
    *setting = value;
    pthread_mutex_unlock(&context->lock);
}

pirls_status pirls_context_set_threads(pirls_context *context, int64_t threads,
                                       pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    if (threads < 0 || threads > PIRLS_MAX_THREADS)
        return PIRLS_FAIL(error, threads < 0 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "%" PRId64 " threads were asked for. Fix: ask for 1 to %d, or 0 for the "
                          "default.",
                          threads, PIRLS_MAX_THREADS);
    change(context, &context->threads, threads);
    return PIRLS_OK;
}

pirls_status pirls_context_set_device(pirls_context *context, int64_t device, pirls_error *error) {
    return pirls_context_set_devices(context, &device, 1, error);
}

pirls_status pirls_context_set_devices(pirls_context *context, const int64_t *devices,
                                       int64_t count, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    if (count < 1 || count > PIRLS_MAX_DEVICES)
        return PIRLS_FAIL(error, count < 1 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "%" PRId64 " devices were named. Fix: name 1 to %d.", count,
                          PIRLS_MAX_DEVICES);
    PIRLS_REQUIRE(devices, error);
    for (int64_t k = 0; k < count; k++)
        if (devices[k] < 0 || devices[k] > INT32_MAX)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "there is no device %" PRId64 ". Fix: give a CUDA ordinal, from 0.",
                              devices[k]);
    size_t bytes = count * sizeof *devices;
    pthread_mutex_lock(&context->lock);
    if (count != context->device_count || memcmp(context->devices, devices, bytes) != 0)
        pirls_context_release(context);
    memcpy(context->devices, devices, bytes);
    context->device = *devices;
    context->device_count = count;
    pthread_mutex_unlock(&context->lock);
    return PIRLS_OK;
}

pirls_status pirls_context_set_device_memory(pirls_context *context, int64_t bytes,
                                             pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    if (bytes < 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the limit on device memory is negative. Fix: give a number of bytes, or "
                          "0 for what is free.");
    change(context, &context->device_memory, bytes);
    return PIRLS_OK;
}

pirls_status pirls_context_set_cache(pirls_context *context, const char *folder,
                                     pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    char *copy = folder ? pirls_copy_string(folder) : NULL;
    if (folder && !copy) return PIRLS_FAIL_MEMORY(error);
    pthread_mutex_lock(&context->lock);
    pirls_free(context->cache_folder);
    context->cache_folder = copy;
    pthread_mutex_unlock(&context->lock);
    return PIRLS_OK;
}
