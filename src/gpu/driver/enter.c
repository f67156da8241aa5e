/* Starting, entering and ending a session. */
#include "base/clock.h"
#include "base/error.h"
#include "gpu/dense/price.h"
#include "gpu/driver/module.h"

static void destroy(void *state) {
    pirls_gpu *gpu = state;
    const pirls_driver *driver = gpu->device->driver;
    pirls_detach(&gpu->lanes);
    bool live = pirls_gpu_push(gpu->device, NULL) == PIRLS_OK;
    pirls_gpu_queue_destroy(gpu, live);
    pirls_gpu_staging_destroy(gpu, live);
    if (live) {
        for (int k = 0; k < PIRLS_GPU_SLOTS; k++)
            pirls_gpu_free(gpu->device, gpu->scratch[k].memory);
        if (gpu->outbox.memory) driver->cuMemFreeHost(gpu->outbox.memory);
        if (gpu->vectors.memory) driver->cuMemFreeHost(gpu->vectors.memory);
        if (gpu->stream) driver->cuStreamDestroy(gpu->stream);
        pirls_gpu_pop(gpu->device);
    }
    pirls_buffer_free(&gpu->open);
    pirls_free(gpu);
}

/* A small MIG slice has too few multiprocessors for a cluster of eight. The driver tells that only
 * for a kernel, so it is asked about one whose blocks take a multiprocessor each. */
static pirls_status measure_clusters(pirls_gpu *gpu, pirls_error *error) {
    pirls_gpu_target *target = &gpu->target;
    if (target->cluster == 1) return PIRLS_OK;
    const pirls_cu_launch launch = {.grid = {target->cluster, 1, 1},
                                    .block = {PIRLS_GPU_THREADS, 1, 1},
                                    .shared_bytes = target->shared_bytes};
    int most = 0;
    unsigned result = gpu->device->driver->cuOccupancyMaxPotentialClusterSize(
        &most, gpu->copy, (const void *)&launch);
    if (most < target->cluster) target->cluster = most > 1 ? most : 1;
    return pirls_gpu_check(gpu->device, result, "starting", error);
}

static pirls_status furnish(pirls_gpu *gpu, pirls_error *error) {
    unsigned result =
        gpu->device->driver->cuStreamCreate(&gpu->stream, PIRLS_CU_STREAM_NON_BLOCKING);
    PIRLS_TRY(pirls_gpu_check(gpu->device, result, "creating a stream", error));
    PIRLS_TRY(pirls_gpu_plain_kernel(gpu, PIRLS_GPU_BASICS, "pirls_copy", &gpu->copy, error));
    PIRLS_TRY(pirls_gpu_plain_kernel(gpu, PIRLS_GPU_BASICS, "pirls_gather", &gpu->gather, error));
    PIRLS_TRY(measure_clusters(gpu, error));
    return pirls_gpu_queue_create(gpu, error);
}

static pirls_status create(pirls_context *context, pirls_attachment *slot, pirls_error *error) {
    const pirls_gpu_device *device = NULL;
    PIRLS_TRY(pirls_gpu_device_get(context->device, &device, error));
    pirls_gpu *gpu = pirls_alloc(1, sizeof *gpu);
    if (!gpu) return PIRLS_FAIL_MEMORY(error);
    *gpu = (pirls_gpu){.device = device, .target = device->target, .context = context};
    if (pirls_gpu_switched_off("PIRLS_TENSOR")) gpu->target.tensor = false;
    pirls_gpu_assume_rates(&gpu->target);
    pirls_status status = pirls_gpu_push(device, error);
    if (status == PIRLS_OK) {
        status = furnish(gpu, error);
        pirls_gpu_pop(device);
    }
    if (status == PIRLS_OK)
        *slot = (pirls_attachment){gpu, destroy};
    else
        destroy(gpu);
    return status;
}

pirls_status pirls_gpu_enter(pirls_context *context, const pirls_problem *problem, pirls_gpu **gpu,
                             pirls_error *error) {
    pirls_attachment *slot = &context->attached[PIRLS_BACKEND_GPU];
    if (!slot->state) PIRLS_TRY(create(context, slot, error));
    *gpu = slot->state;
    (*gpu)->problem = problem;
    (*gpu)->family = problem ? problem->family : NULL;
    (*gpu)->polled = pirls_now();
    return pirls_gpu_push((*gpu)->device, error);
}

void pirls_gpu_leave(pirls_gpu *gpu) {
    pirls_gpu_queue_reset(gpu);
    gpu->problem = NULL;
    pirls_gpu_pop(gpu->device);
}
