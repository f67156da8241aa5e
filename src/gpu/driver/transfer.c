/* Copies between the host and the device.
 *
 * The driver moves pageable memory through a pinned buffer with one thread, at a fraction of what
 * the bus can carry. So a large upload goes through a ring of pinned slots: threads claim the parts
 * of its pieces in order, and whoever packs the last part of a piece sends it. Registering the
 * caller's pages instead costs more than a pass over them, and would break any copy of theirs that
 * ran past the registered range. In a large download, each thread has a slot to itself. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/pool.h"
#include "base/threads.h"
#include "gpu/driver/mirror.h"
#include "gpu/driver/pack.h"

enum {
    MAX_THREADS = 16,
    MAX_SLOTS = 8,
    THREAD_BYTES = 4 << 20, /* the least that is worth another thread */
    DOWNLOAD_PIECE = 2 << 20,
    ROUND_PIECES = 256 /* between polls */
};

typedef struct slot {
    void *memory;
    pirls_cu_stream stream;
} slot;

typedef struct pirls_gpu_staging {
    pirls_pool *pool;
    size_t threads, furnished;
    slot slots[MAX_SLOTS];
} staging;

typedef struct upload {
    pirls_gpu *gpu;
    const pirls_gpu_move *moves;
    size_t end;                                       /* of the round, in pieces */
    atomic_size_t next;                               /* the first part that is not claimed */
    atomic_size_t packed[MAX_SLOTS], sent[MAX_SLOTS]; /* parts and pieces so far, by slot */
    atomic_uint result;
} upload;

static unsigned send_piece(const pirls_driver *driver, const pirls_gpu_move *piece,
                           const slot *from) {
    uintptr_t device = (uintptr_t)piece->device;
    if (piece->lines == 1 || piece->device_pitch == piece->bytes)
        return driver->cuMemcpyHtoDAsync(device, from->memory, piece->lines * piece->bytes,
                                         from->stream);
    const pirls_cu_copy copy = {
        .from = {.type = PIRLS_CU_MEMORYTYPE_HOST, .host = from->memory, .pitch = piece->bytes},
        .to = {.type = PIRLS_CU_MEMORYTYPE_DEVICE, .device = device, .pitch = piece->device_pitch},
        .bytes = piece->bytes,
        .lines = piece->lines};
    return driver->cuMemcpy2DAsync((const void *)&copy, from->stream);
}

/* The slot's last piece was claimed earlier, so it is sent unless a thread has failed. */
static unsigned do_part(upload *job, const pirls_gpu_move *piece, size_t index, size_t part) {
    const pirls_driver *driver = job->gpu->device->driver;
    const staging *stage = job->gpu->staging;
    size_t k = index % stage->furnished, lap = index / stage->furnished;
    while (job->sent[k] < lap && !job->result) sched_yield();
    unsigned result = job->result;
    if (!result && pirls_gpu_has_part(piece, part)) {
        if (lap > 0) result = driver->cuStreamSynchronize(stage->slots[k].stream);
        if (!result) pirls_gpu_pack(piece, part, stage->slots[k].memory);
    }
    if (result || ++job->packed[k] % PIRLS_GPU_PIECE_PARTS > 0) return result;
    result = send_piece(driver, piece, &stage->slots[k]);
    job->sent[k]++;
    return result;
}

static unsigned feed(upload *job) {
    const pirls_gpu_move *move = job->moves;
    unsigned result = 0;
    for (size_t before = 0; !result;) {
        size_t part = job->next++, index = part / PIRLS_GPU_PIECE_PARTS;
        if (index >= job->end) break;
        while (index - before >= pirls_gpu_count_pieces(*move))
            before += pirls_gpu_count_pieces(*move++);
        const pirls_gpu_move piece = pirls_gpu_piece(*move, index - before);
        result = do_part(job, &piece, index, part % PIRLS_GPU_PIECE_PARTS);
    }
    return result;
}

static void run_feeder(const void *argument, int64_t index, void *scratch, pirls_partial *partial) {
    (void)index, (void)scratch, (void)partial;
    upload *job = (upload *)argument;
    const pirls_gpu_device *device = job->gpu->device;
    unsigned result = device->driver->cuCtxPushCurrent(device->context);
    if (!result) {
        result = feed(job);
        pirls_gpu_pop(device);
    }
    if (result) job->result = result;
}

static pirls_status furnish_slot(const pirls_gpu_device *device, slot *fresh, pirls_error *error) {
    unsigned result = 0;
    if (!fresh->stream)
        result = device->driver->cuStreamCreate(&fresh->stream, PIRLS_CU_STREAM_NON_BLOCKING);
    PIRLS_TRY(pirls_gpu_check(device, result, "creating a stream", error));
    return pirls_gpu_alloc_pinned(device, PIRLS_GPU_PIECE_BYTES, &fresh->memory, error);
}

/* Readies as many slots as `total` bytes are worth. */
static pirls_status furnish(pirls_gpu *gpu, size_t total, pirls_error *error) {
    if (!gpu->staging) gpu->staging = pirls_alloc_zeros(1, sizeof(staging));
    staging *stage = gpu->staging;
    if (stage && !stage->pool) {
        stage->pool = pirls_pool_create();
        stage->threads = gpu->context->threads ? gpu->context->threads : pirls_threads_default();
        /* With every core taken, a packer that is put aside holds up the whole ring. */
        stage->threads -= stage->threads / 8;
    }
    if (!stage || !stage->pool) return PIRLS_FAIL_MEMORY(error);
    size_t slots = MIN(total / PIRLS_GPU_PIECE_BYTES + 1, MAX_SLOTS);
    for (; stage->furnished < slots; stage->furnished++)
        PIRLS_TRY(furnish_slot(gpu->device, &stage->slots[stage->furnished], error));
    return PIRLS_OK;
}

void pirls_gpu_staging_destroy(pirls_gpu *gpu, bool live) {
    staging *stage = gpu->staging;
    if (!stage) return;
    const pirls_driver *driver = gpu->device->driver;
    if (stage->pool) pirls_pool_destroy(stage->pool);
    for (const slot *old = stage->slots; live && old < stage->slots + MAX_SLOTS; old++) {
        if (old->memory) driver->cuMemFreeHost(old->memory);
        if (old->stream) driver->cuStreamDestroy(old->stream);
    }
    pirls_free(stage);
}

/* Returns while the last pieces are on their way. */
static pirls_status send_pieces(upload *job, size_t pieces, int threads, pirls_error *error) {
    pirls_gpu *gpu = job->gpu;
    const pirls_job round = {
        .chunks = threads, .threads = threads, .run = run_feeder, .argument = job};
    while (job->end < pieces) {
        job->next = job->end * PIRLS_GPU_PIECE_PARTS;
        job->end = MIN(job->end + ROUND_PIECES, pieces);
        const pirls_partial *nothing = NULL;
        PIRLS_TRY(pirls_pool_run(gpu->staging->pool, &round, &nothing, error));
        PIRLS_TRY(pirls_gpu_check(gpu->device, job->result, "receiving data", error));
        PIRLS_TRY(pirls_gpu_poll(gpu, error));
    }
    return PIRLS_OK;
}

static pirls_status upload_staged(upload *job, size_t total, size_t pieces, pthread_mutex_t *bus,
                                  pirls_error *error) {
    pirls_gpu *gpu = job->gpu;
    PIRLS_TRY(furnish(gpu, total, error));
    int threads = (int)MIN(MIN(total / THREAD_BYTES + 1, MAX_THREADS), gpu->staging->threads);
    if (bus) pthread_mutex_lock(bus);
    pirls_status status = send_pieces(job, pieces, threads, error);
    if (bus) pthread_mutex_unlock(bus);
    unsigned result = 0;
    for (size_t k = 0; k < gpu->staging->furnished; k++) {
        unsigned waited = gpu->device->driver->cuStreamSynchronize(gpu->staging->slots[k].stream);
        if (!result) result = waited;
    }
    PIRLS_TRY(status);
    return pirls_gpu_check(gpu->device, result, "receiving data", error);
}

static pirls_status finish(pirls_gpu *gpu, unsigned result, const char *doing, pirls_error *error) {
    if (!result) result = gpu->device->driver->cuStreamSynchronize(gpu->stream);
    return pirls_gpu_check(gpu->device, result, doing, error);
}

static bool is_pinned(const pirls_gpu *gpu, const void *host) {
    return gpu->vectors.memory &&
           (uintptr_t)host - (uintptr_t)gpu->vectors.memory < gpu->vectors.capacity;
}

pirls_status pirls_gpu_upload_moves(pirls_gpu *gpu, const pirls_gpu_move *moves, int64_t count,
                                    pthread_mutex_t *bus, pirls_error *error) {
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    size_t total = 0, pieces = 0;
    for (int64_t k = 0; k < count; k++) {
        total += moves[k].bytes * moves[k].lines;
        pieces += pirls_gpu_count_pieces(moves[k]);
    }
    if (total == 0) return PIRLS_OK;
    if (count == 1 && pirls_gpu_is_mirrored(gpu, moves))
        return pirls_gpu_move_mirrored(gpu, moves, error);
    bool direct = count == 1 && moves->lines == 1 && is_pinned(gpu, moves->host);
    if (!direct && (pieces > 1 || count > 1 || pirls_gpu_piece(*moves, 0).lines > 1))
        return upload_staged(&(upload){.gpu = gpu, .moves = moves}, total, pieces, bus, error);
    return finish(gpu,
                  gpu->device->driver->cuMemcpyHtoDAsync((uintptr_t)moves->device, moves->host,
                                                         total, gpu->stream),
                  "receiving data", error);
}

pirls_status pirls_gpu_upload_lines(pirls_gpu *gpu, void *device, size_t device_pitch,
                                    const void *host, size_t host_pitch, size_t bytes, size_t lines,
                                    pirls_error *error) {
    const pirls_gpu_move move = {device, host, bytes, lines, device_pitch, host_pitch};
    return pirls_gpu_upload_moves(gpu, &move, 1, NULL, error);
}

pirls_status pirls_gpu_upload(pirls_gpu *gpu, void *device, const void *host, size_t bytes,
                              pirls_error *error) {
    return pirls_gpu_upload_lines(gpu, device, bytes, host, bytes, bytes, 1, error);
}

typedef struct download {
    pirls_gpu *gpu;
    char *host;
    uintptr_t device;
    size_t bytes;
    bool adds;
    atomic_size_t next; /* the first byte that is not claimed */
    atomic_uint result;
} download;

static unsigned drain(download *job, const slot *own) {
    const pirls_driver *driver = job->gpu->device->driver;
    for (size_t at = 0; (at = atomic_fetch_add(&job->next, DOWNLOAD_PIECE)) < job->bytes;) {
        size_t bytes = MIN(DOWNLOAD_PIECE, job->bytes - at);
        unsigned result =
            driver->cuMemcpyDtoHAsync(own->memory, job->device + at, bytes, own->stream);
        if (!result) result = driver->cuStreamSynchronize(own->stream);
        if (result) return result;
        if (job->adds)
            pirls_axpy((int)(bytes / sizeof(double)), 1, own->memory, (double *)(job->host + at));
        else
            memcpy(job->host + at, own->memory, bytes);
    }
    return 0;
}

static void run_drainer(const void *argument, int64_t index, void *scratch,
                        pirls_partial *partial) {
    (void)scratch, (void)partial;
    download *job = (download *)argument;
    const pirls_gpu_device *device = job->gpu->device;
    unsigned result = device->driver->cuCtxPushCurrent(device->context);
    if (!result) {
        result = drain(job, &job->gpu->staging->slots[index]);
        pirls_gpu_pop(device);
    }
    if (result) job->result = result;
}

static pirls_status download_staged(download *job, pirls_error *error) {
    pirls_gpu *gpu = job->gpu;
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    PIRLS_TRY(furnish(gpu, job->bytes, error));
    int threads = (int)MIN(MIN(job->bytes / DOWNLOAD_PIECE + 1, gpu->staging->furnished),
                           gpu->staging->threads);
    const pirls_job all = {
        .chunks = threads, .threads = threads, .run = run_drainer, .argument = job};
    const pirls_partial *nothing = NULL;
    PIRLS_TRY(pirls_pool_run(gpu->staging->pool, &all, &nothing, error));
    return pirls_gpu_check(gpu->device, job->result, "sending results", error);
}

pirls_status pirls_gpu_download_sum(pirls_gpu *gpu, void *host, const void *device, size_t bytes,
                                    pirls_error *error) {
    return download_staged(
        &(download){
            .gpu = gpu, .host = host, .device = (uintptr_t)device, .bytes = bytes, .adds = true},
        error);
}

pirls_status pirls_gpu_download(pirls_gpu *gpu, void *host, const void *device, size_t bytes,
                                pirls_error *error) {
    if (bytes > 2 * (size_t)DOWNLOAD_PIECE && !is_pinned(gpu, host))
        return download_staged(
            &(download){.gpu = gpu, .host = host, .device = (uintptr_t)device, .bytes = bytes},
            error);
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    if (bytes == 0) return PIRLS_OK;
    return finish(
        gpu, gpu->device->driver->cuMemcpyDtoHAsync(host, (uintptr_t)device, bytes, gpu->stream),
        "sending results", error);
}
