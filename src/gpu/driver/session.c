/* A session's memory. */
#include "gpu/driver/session.h"

#include "base/error.h"

static pirls_status reserve(pirls_gpu *gpu, pirls_buffer *buffer, size_t bytes, void **memory,
                            pirls_error *error) {
    enum { GRAIN = 1 << 16 };
    if (!buffer->memory || bytes > buffer->capacity) {
        bool pinned = buffer == &gpu->outbox || buffer == &gpu->vectors;
        if (buffer->memory) {
            PIRLS_TRY(pirls_gpu_flush(gpu, error));
            if (pinned)
                gpu->device->driver->cuMemFreeHost(buffer->memory);
            else
                pirls_gpu_free(gpu->device, buffer->memory);
        }
        buffer->capacity = (bytes / GRAIN + 1) * GRAIN;
        PIRLS_TRY((pinned ? pirls_gpu_alloc_pinned : pirls_gpu_alloc)(gpu->device, buffer->capacity,
                                                                      &buffer->memory, error));
    }
    *memory = buffer->memory;
    return PIRLS_OK;
}

pirls_status pirls_gpu_scratch(pirls_gpu *gpu, pirls_gpu_slot slot, size_t bytes, void **memory,
                               pirls_error *error) {
    return reserve(gpu, &gpu->scratch[slot], bytes, memory, error);
}

pirls_status pirls_gpu_outbox(pirls_gpu *gpu, size_t bytes, void **memory, pirls_error *error) {
    return reserve(gpu, &gpu->outbox, bytes, memory, error);
}

pirls_status pirls_gpu_vectors(pirls_gpu *gpu, size_t bytes, void **memory, pirls_error *error) {
    return reserve(gpu, &gpu->vectors, bytes, memory, error);
}

pirls_status pirls_gpu_take(pirls_gpu *gpu, size_t bytes, void **memory, pirls_error *error) {
    pirls_gpu_loan *loan = &gpu->loan;
    bytes = (bytes + 255) / 256 * 256;
    if (bytes >= loan->size - loan->used) return pirls_gpu_alloc(gpu->device, bytes, memory, error);
    *memory = loan->memory + loan->used;
    loan->used += bytes;
    return PIRLS_OK;
}
