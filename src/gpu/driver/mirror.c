#include "gpu/driver/mirror.h"

#include <inttypes.h>

#include "base/error.h"

struct pirls_mirror {
    const pirls_gpu_device *device;
    uintptr_t host;
    size_t bytes;
    void *copy;
};

static pirls_status fill(pirls_gpu *gpu, const void *values, pirls_mirror *mirror,
                         pirls_error *error) {
    const pirls_gpu_device *device = mirror->device = gpu->device;
    size_t spare = 0, total = 0;
    PIRLS_TRY(pirls_gpu_check(device, device->driver->cuMemGetInfo(&spare, &total),
                              "counting its memory", error));
    if (spare < total / 2 + mirror->bytes)
        return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                          "a mirror of %zu bytes would leave under half of the device's memory for "
                          "fits. Fix: do without it, or free some.",
                          mirror->bytes);
    PIRLS_TRY(pirls_gpu_alloc(device, mirror->bytes, &mirror->copy, error));
    return pirls_gpu_upload(gpu, mirror->copy, values, mirror->bytes, error);
}

pirls_status pirls_mirror_create(pirls_context *context, pirls_array values, pirls_mirror **mirror,
                                 pirls_error *error) {
    PIRLS_REQUIRE(mirror, error);
    *mirror = NULL;
    PIRLS_REQUIRE(context, error);
    PIRLS_TRY(pirls_array_check(values, "values", -1, error));
    if (values.memory != PIRLS_HOST || values.length == 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`values` has nothing in host memory. Fix: use it without a mirror.");
    pirls_mirror *made = pirls_alloc(1, sizeof *made);
    if (!made) return PIRLS_FAIL_MEMORY(error);
    *made = (pirls_mirror){.host = (uintptr_t)values.values,
                           .bytes = pirls_type_bytes(values.type, values.length)};
    pirls_gpu *gpu = NULL;
    pthread_mutex_lock(&context->lock);
    pirls_status status = pirls_gpu_enter(context, NULL, &gpu, error);
    if (status == PIRLS_OK) {
        status = fill(gpu, values.values, made, error);
        pirls_gpu_leave(gpu);
    }
    pthread_mutex_unlock(&context->lock);
    if (status == PIRLS_OK)
        *mirror = made;
    else
        pirls_mirror_destroy(made);
    return status;
}

void pirls_mirror_destroy(pirls_mirror *mirror) {
    if (!mirror) return;
    pirls_gpu_free(mirror->device, mirror->copy);
    pirls_free(mirror);
}

pirls_status pirls_context_set_mirrors(pirls_context *context, const pirls_mirror *const *mirrors,
                                       int64_t count, pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    bool whole = count == 0 || (count > 0 && mirrors);
    for (int64_t k = 0; whole && k < count; k++) whole = mirrors[k] != NULL;
    if (!whole)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`mirrors` does not hold %" PRId64 " mirrors. Fix: give that many.",
                          count);
    pthread_mutex_lock(&context->lock);
    context->mirrors = mirrors;
    context->mirror_count = count;
    pthread_mutex_unlock(&context->lock);
    return PIRLS_OK;
}

/* The device's copy of a line of the move, or 0. */
static uintptr_t find_line(const pirls_gpu *gpu, const pirls_gpu_move *move, size_t line) {
    uintptr_t host = (uintptr_t)move->host + line * move->host_pitch;
    for (int64_t k = 0; k < gpu->context->mirror_count; k++) {
        const pirls_mirror *mirror = gpu->context->mirrors[k];
        if (mirror->device == gpu->device && host >= mirror->host &&
            host + move->bytes <= mirror->host + mirror->bytes)
            return (uintptr_t)mirror->copy + (host - mirror->host);
    }
    return 0;
}

/* Each line takes a call to the driver, so the rows of a matrix are better packed and sent. */
bool pirls_gpu_is_mirrored(const pirls_gpu *gpu, const pirls_gpu_move *move) {
    bool mirrored = move->lines <= move->bytes;
    for (size_t line = 0; mirrored && line < move->lines; line++)
        mirrored = find_line(gpu, move, line) != 0;
    return mirrored;
}

pirls_status pirls_gpu_move_mirrored(pirls_gpu *gpu, const pirls_gpu_move *move,
                                     pirls_error *error) {
    const pirls_driver *driver = gpu->device->driver;
    unsigned result = 0;
    for (size_t line = 0; !result && line < move->lines; line++)
        result = driver->cuMemcpyDtoDAsync((uintptr_t)move->device + line * move->device_pitch,
                                           find_line(gpu, move, line), move->bytes, gpu->stream);
    unsigned waited = driver->cuStreamSynchronize(gpu->stream);
    return pirls_gpu_check(gpu->device, result ? result : waited, "copying data", error);
}
