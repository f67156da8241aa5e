/* Copies between the host and the device.
 *
 * The driver moves pageable memory through a pinned buffer with one thread, at a fraction of what
 * the bus can carry. So for a large upload several threads each fill one pinned slot while the
 * device drains their other. Registering the caller's pages instead would cost more than it saves
 * in a fit, and would break any copy of theirs that ran past the registered range. */
#include <stdatomic.h>
#include <string.h>

#include "base/error.h"
#include "cpu/pool.h"
#include "cpu/threads.h"
#include "gpu/session.h"

enum {
    MAX_LANES = 16,
    SLOT_BYTES = 2 << 20,
    LANE_BYTES = 8 << 20, /* the least that is worth another thread */
    ROUND_PIECES = 1024   /* between polls */
};

typedef struct lane {
    void *slots; /* two */
    pirls_cu_stream streams[2];
} lane;

typedef struct pirls_gpu_staging {
    pirls_pool *pool;
    int threads, furnished;
    lane lanes[MAX_LANES];
} staging;

/* A piece is a slot's worth of one move: some whole lines, packed, or a part of one. */
typedef struct upload {
    pirls_gpu *gpu;
    const pirls_gpu_move *moves;
    size_t end; /* of the round, in pieces */
    atomic_size_t *next;
    atomic_uint *result;
} upload;

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

/* Lines that touch at both ends are one. */
static pirls_gpu_move joined(pirls_gpu_move move) {
    if (move.device_pitch != move.bytes || move.host_pitch != move.bytes) return move;
    move.bytes *= move.lines;
    move.lines = 1;
    return move;
}

static size_t lines_a_piece(const pirls_gpu_move *move) {
    return move->bytes > SLOT_BYTES || move->device_pitch > INT32_MAX ? 1
                                                                      : SLOT_BYTES / move->bytes;
}

static size_t pieces_a_line(const pirls_gpu_move *move) {
    return (move->bytes - 1) / SLOT_BYTES + 1;
}

static size_t count_pieces(const pirls_gpu_move *given) {
    pirls_gpu_move move = joined(*given);
    if (move.bytes == 0 || move.lines == 0) return 0;
    return ((move.lines - 1) / lines_a_piece(&move) + 1) * pieces_a_line(&move);
}

static unsigned send_piece(const pirls_driver *driver, pirls_gpu_move move, size_t piece,
                           char *slot, pirls_cu_stream stream) {
    size_t line = piece / pieces_a_line(&move) * lines_a_piece(&move);
    size_t within = piece % pieces_a_line(&move) * SLOT_BYTES;
    size_t lines = least(lines_a_piece(&move), move.lines - line);
    size_t bytes = least(move.bytes - within, SLOT_BYTES);
    for (size_t k = 0; k < lines; k++)
        memcpy(slot + k * bytes, move.host + (line + k) * move.host_pitch + within, bytes);
    uintptr_t device = (uintptr_t)(move.device + line * move.device_pitch + within);
    if (lines == 1 || move.device_pitch == bytes)
        return driver->cuMemcpyHtoDAsync(device, slot, lines * bytes, stream);
    const pirls_cu_copy copy = {
        .from = {.type = PIRLS_CU_MEMORYTYPE_HOST, .host = slot, .pitch = bytes},
        .to = {.type = PIRLS_CU_MEMORYTYPE_DEVICE, .device = device, .pitch = move.device_pitch},
        .bytes = bytes,
        .lines = lines};
    return driver->cuMemcpy2DAsync((const void *)&copy, stream);
}

static unsigned feed(const upload *job, const lane *own) {
    const pirls_driver *driver = job->gpu->device->driver;
    const pirls_gpu_move *move = job->moves;
    unsigned result = 0;
    for (size_t turn = 0, before = 0, piece; !result && (piece = (*job->next)++) < job->end;
         turn ^= 1) {
        while (piece - before >= count_pieces(move)) before += count_pieces(move++);
        result = driver->cuStreamSynchronize(own->streams[turn]);
        if (!result)
            result = send_piece(driver, joined(*move), piece - before,
                                (char *)own->slots + turn * SLOT_BYTES, own->streams[turn]);
    }
    return result;
}

static void run_lane(const void *argument, int64_t index, void *scratch, pirls_partial *partial) {
    (void)scratch, (void)partial;
    const upload *job = argument;
    const pirls_gpu_device *device = job->gpu->device;
    unsigned result = device->driver->cuCtxPushCurrent(device->context);
    if (!result) {
        result = feed(job, &job->gpu->staging->lanes[index]);
        pirls_gpu_pop(device);
    }
    if (result) *job->result = result;
}

static pirls_status furnish_lane(const pirls_gpu_device *device, lane *fresh, pirls_error *error) {
    unsigned result = 0;
    for (int turn = 0; turn < 2 && !result; turn++)
        if (!fresh->streams[turn])
            result =
                device->driver->cuStreamCreate(&fresh->streams[turn], PIRLS_CU_STREAM_NON_BLOCKING);
    PIRLS_TRY(pirls_gpu_check(device, result, "creating a stream", error));
    if (fresh->slots) return PIRLS_OK;
    return pirls_gpu_alloc_pinned(device, (size_t)2 * SLOT_BYTES, &fresh->slots, error);
}

/* Readies as many lanes as `total` bytes are worth. */
static pirls_status furnish(pirls_gpu *gpu, size_t total, pirls_error *error) {
    if (!gpu->staging) gpu->staging = pirls_alloc_zeros(1, sizeof(staging));
    staging *stage = gpu->staging;
    if (stage && !stage->pool) {
        stage->pool = pirls_pool_create();
        stage->threads =
            gpu->context->threads ? (int)gpu->context->threads : pirls_threads_default();
    }
    if (!stage || !stage->pool) return PIRLS_FAIL_MEMORY(error);
    int lanes = (int)least(least(total / LANE_BYTES + 1, MAX_LANES), stage->threads);
    for (; stage->furnished < lanes; stage->furnished++)
        PIRLS_TRY(furnish_lane(gpu->device, &stage->lanes[stage->furnished], error));
    return PIRLS_OK;
}

void pirls_gpu_staging_destroy(pirls_gpu *gpu, bool live) {
    staging *stage = gpu->staging;
    if (!stage) return;
    const pirls_driver *driver = gpu->device->driver;
    if (stage->pool) pirls_pool_destroy(stage->pool);
    for (const lane *old = stage->lanes; live && old < stage->lanes + MAX_LANES; old++) {
        if (old->slots) driver->cuMemFreeHost(old->slots);
        for (int turn = 0; turn < 2; turn++)
            if (old->streams[turn]) driver->cuStreamDestroy(old->streams[turn]);
    }
    pirls_free(stage);
}

/* Returns while the last pieces are on their way. */
static pirls_status send_pieces(upload job, size_t pieces, int lanes, pirls_error *error) {
    pirls_gpu *gpu = job.gpu;
    atomic_size_t next;
    atomic_uint result = 0;
    job.next = &next;
    job.result = &result;
    const pirls_job round = {.chunks = lanes, .threads = lanes, .run = run_lane, .argument = &job};
    const pirls_problem unpolled = {0};
    while (job.end < pieces) {
        next = job.end;
        job.end = least(job.end + ROUND_PIECES, pieces);
        const pirls_partial *nothing = NULL;
        PIRLS_TRY(pirls_pool_run(gpu->staging->pool, &round, &unpolled, &nothing, error));
        PIRLS_TRY(pirls_gpu_check(gpu->device, result, "receiving data", error));
        PIRLS_TRY(pirls_gpu_poll(gpu, error));
    }
    return PIRLS_OK;
}

static pirls_status upload_staged(upload job, size_t total, size_t pieces, pthread_mutex_t *bus,
                                  pirls_error *error) {
    pirls_gpu *gpu = job.gpu;
    PIRLS_TRY(furnish(gpu, total, error));
    int lanes = (int)least(gpu->staging->furnished, pieces);
    if (bus) pthread_mutex_lock(bus);
    pirls_status status = send_pieces(job, pieces, lanes, error);
    if (bus) pthread_mutex_unlock(bus);
    unsigned result = 0;
    for (int k = 0; k < 2 * lanes; k++) {
        unsigned waited =
            gpu->device->driver->cuStreamSynchronize(gpu->staging->lanes[k / 2].streams[k % 2]);
        if (!result) result = waited;
    }
    PIRLS_TRY(status);
    return pirls_gpu_check(gpu->device, result, "receiving data", error);
}

static pirls_status finish(pirls_gpu *gpu, unsigned result, const char *doing, pirls_error *error) {
    if (!result) result = gpu->device->driver->cuStreamSynchronize(gpu->stream);
    return pirls_gpu_check(gpu->device, result, doing, error);
}

pirls_status pirls_gpu_upload_moves(pirls_gpu *gpu, const pirls_gpu_move *moves, int64_t count,
                                    pthread_mutex_t *bus, pirls_error *error) {
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    size_t total = 0, pieces = 0;
    for (int64_t k = 0; k < count; k++) {
        total += moves[k].bytes * moves[k].lines;
        pieces += count_pieces(&moves[k]);
    }
    if (total == 0) return PIRLS_OK;
    if (total >= LANE_BYTES || count > 1 || joined(*moves).lines > 1)
        return upload_staged((upload){.gpu = gpu, .moves = moves}, total, pieces, bus, error);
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

pirls_status pirls_gpu_download(pirls_gpu *gpu, void *host, const void *device, size_t bytes,
                                pirls_error *error) {
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    if (bytes == 0) return PIRLS_OK;
    return finish(
        gpu, gpu->device->driver->cuMemcpyDtoHAsync(host, (uintptr_t)device, bytes, gpu->stream),
        "sending results", error);
}
