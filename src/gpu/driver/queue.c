/* Queued launches, and the graphs that replay them.
 *
 * Graphs are built node by node. Capturing the stream would be spoilt by any other thread of the
 * host program that synchronised the device meanwhile. */
#include <string.h>

#include "base/clock.h"
#include "base/error.h"
#include "gpu/driver/session.h"

enum { GRAPHS = 32, BLOCKS_PER_PROCESSOR = 8 };

/* A run is a string of these, each followed by its argument. */
typedef struct launch {
    pirls_cu_function kernel;
    pirls_gpu_shape shape;
    size_t size; /* up to the next */
} launch;

/* A run starts with the copy of what has been sent since the last. */
typedef struct delivery {
    launch launch;
    pirls_gpu_copy_args copy;
} delivery;

typedef struct graph {
    pirls_buffer run;
    size_t size;
    pirls_cu_executable executable;
    int64_t used; /* when it last ran */
} graph;

typedef struct pirls_gpu_queue {
    pirls_buffer run;
    size_t size;
    bool failed;
    char *inbox, *device_inbox;
    size_t sent, delivered;
    bool use_graphs;
    graph graphs[GRAPHS];
    int64_t replays;
} queue;

pirls_status pirls_gpu_queue_create(pirls_gpu *gpu, pirls_error *error) {
    queue *work = gpu->queue = pirls_alloc_zeros(1, sizeof *work);
    if (!work || !pirls_buffer_reserve(&work->run, 1, PIRLS_GPU_ARGUMENT_BYTES))
        return PIRLS_FAIL_MEMORY(error);
    work->use_graphs = !pirls_gpu_switched_off("PIRLS_GRAPH");
    pirls_gpu_queue_reset(gpu);
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_alloc_pinned(gpu->device, PIRLS_GPU_INBOX_BYTES, &memory, error));
    work->inbox = memory;
    PIRLS_TRY(pirls_gpu_alloc(gpu->device, PIRLS_GPU_INBOX_BYTES, &memory, error));
    work->device_inbox = memory;
    return PIRLS_OK;
}

void pirls_gpu_queue_reset(pirls_gpu *gpu) {
    queue *work = gpu->queue;
    work->size = sizeof(delivery);
    work->sent = work->delivered = 0;
    work->failed = false;
}

void pirls_gpu_queue_destroy(pirls_gpu *gpu, bool live) {
    queue *work = gpu->queue;
    if (!work) return;
    const pirls_driver *driver = gpu->device->driver;
    for (graph *old = work->graphs; old < work->graphs + GRAPHS; old++) {
        if (live && old->executable) driver->cuGraphExecDestroy(old->executable);
        pirls_buffer_free(&old->run);
    }
    if (live && work->inbox) driver->cuMemFreeHost(work->inbox);
    pirls_gpu_free(gpu->device, work->device_inbox);
    pirls_buffer_free(&work->run);
    pirls_free(work);
}

const void *pirls_gpu_send(pirls_gpu *gpu, const void *host, size_t bytes) {
    queue *work = gpu->queue;
    size_t at = work->sent;
    if (bytes > PIRLS_GPU_INBOX_BYTES - at) {
        work->failed = true;
        return NULL;
    }
    memcpy(work->inbox + at, host, bytes);
    work->sent += (bytes + 15) / 16 * 16;
    return work->device_inbox + at;
}

void pirls_gpu_launch(pirls_gpu *gpu, pirls_cu_function kernel, pirls_gpu_shape shape,
                      const void *arguments, size_t bytes) {
    queue *work = gpu->queue;
    if (shape.blocks_y == 0) shape.blocks_y = 1;
    launch head = {kernel, shape, sizeof head + (bytes + 7) / 8 * 8};
    char *run = pirls_buffer_reserve(&work->run, 1, work->size + head.size);
    work->failed |= !run;
    if (!run) return;
    memset(run + work->size, 0, head.size);
    memcpy(run + work->size, &head, sizeof head);
    memcpy(run + work->size + sizeof head, arguments, bytes);
    work->size += head.size;
}

pirls_gpu_shape pirls_gpu_spread(const pirls_gpu *gpu, int64_t count) {
    int64_t blocks = (count + PIRLS_GPU_THREADS - 1) / PIRLS_GPU_THREADS;
    int64_t most = (int64_t)gpu->target.processors * BLOCKS_PER_PROCESSOR;
    return (pirls_gpu_shape){blocks < most ? blocks : most, 1, PIRLS_GPU_THREADS, 0};
}

void pirls_gpu_copy(pirls_gpu *gpu, double *to, const double *from, int64_t count) {
    pirls_gpu_copy_args copy = {to, from, count};
    pirls_gpu_launch(gpu, gpu->copy, pirls_gpu_spread(gpu, count), &copy, sizeof copy);
}

void pirls_gpu_gather(pirls_gpu *gpu, pirls_gpu_gather_args arguments, int panels) {
    int entries =
        arguments.totals + arguments.width * (arguments.with_gram ? arguments.width + 1 : 1);
    pirls_gpu_shape shape = {(entries + 31) / 32, panels, PIRLS_GPU_THREADS, 0};
    pirls_gpu_launch(gpu, gpu->gather, shape, &arguments, sizeof arguments);
}

pirls_status pirls_gpu_poll(pirls_gpu *gpu, pirls_error *error) {
    const pirls_problem *problem = gpu->problem;
    if (!problem || !problem->poll || pirls_now() - gpu->polled < PIRLS_POLL_SECONDS)
        return PIRLS_OK;
    gpu->polled = pirls_now();
    return problem->poll(problem->poller, error);
}

static void add_delivery(pirls_gpu *gpu) {
    queue *work = gpu->queue;
    int64_t count = (int64_t)((work->sent - work->delivered) / sizeof(double));
    *(delivery *)work->run.memory =
        (delivery){{gpu->copy, pirls_gpu_spread(gpu, count), sizeof(delivery)},
                   {(double *)(work->device_inbox + work->delivered),
                    (const double *)(work->inbox + work->delivered), count}};
    work->delivered = work->sent;
}

/* Puts the run's launches in the stream or, if `into` is given, chains them in that graph. */
static unsigned issue(pirls_gpu *gpu, pirls_cu_graph into) {
    const pirls_driver *driver = gpu->device->driver;
    pirls_cu_node last = NULL;
    unsigned result = 0;
    for (size_t at = 0; at < gpu->queue->size && !result;) {
        launch *next = (launch *)((char *)gpu->queue->run.memory + at);
        at += next->size;
        pirls_gpu_shape shape = next->shape;
        void *argument = next + 1;
        if (shape.blocks == 0) continue;
        if (!into) {
            result =
                driver->cuLaunchKernel(next->kernel, shape.blocks, shape.blocks_y, 1, shape.threads,
                                       1, 1, shape.shared_bytes, gpu->stream, &argument, NULL);
            continue;
        }
        pirls_cu_kernel_node node = {.function = next->kernel,
                                     .grid = {shape.blocks, shape.blocks_y, 1},
                                     .block = {shape.threads, 1, 1},
                                     .shared_bytes = shape.shared_bytes,
                                     .arguments = &argument};
        pirls_cu_node before = last;
        result = driver->cuGraphAddKernelNode(&last, into, before ? &before : NULL, before ? 1 : 0,
                                              (const void *)&node);
    }
    return result;
}

static unsigned record(pirls_gpu *gpu, graph *slot) {
    const pirls_driver *driver = gpu->device->driver;
    if (slot->executable) driver->cuGraphExecDestroy(slot->executable);
    slot->executable = NULL;
    slot->size = 0;
    pirls_cu_graph chain = NULL;
    unsigned result = driver->cuGraphCreate(&chain, 0);
    if (result) return result;
    result = issue(gpu, chain);
    if (!result) result = driver->cuGraphInstantiateWithFlags(&slot->executable, chain, 0);
    driver->cuGraphDestroy(chain);
    if (result) return result;
    slot->size = gpu->queue->size;
    memcpy(slot->run.memory, gpu->queue->run.memory, slot->size);
    return 0;
}

/* Launches the run's graph, which takes the place of the stalest if it is new. */
static unsigned replay(pirls_gpu *gpu) {
    queue *work = gpu->queue;
    graph *slot = work->graphs;
    bool known = false;
    for (graph *old = work->graphs; old < work->graphs + GRAPHS && !known; old++) {
        known =
            old->size == work->size && memcmp(old->run.memory, work->run.memory, old->size) == 0;
        if (known || old->used < slot->used) slot = old;
    }
    if (!known) {
        if (!pirls_buffer_reserve(&slot->run, 1, work->size)) return issue(gpu, NULL);
        unsigned result = record(gpu, slot);
        if (result) return result;
    }
    slot->used = ++work->replays;
    return gpu->device->driver->cuGraphLaunch(slot->executable, gpu->stream);
}

static pirls_status execute(pirls_gpu *gpu, bool as_graph, pirls_error *error) {
    queue *work = gpu->queue;
    if (work->failed) return PIRLS_FAIL_MEMORY(error);
    if (work->size == sizeof(delivery)) return PIRLS_OK;
    add_delivery(gpu);
    unsigned result = as_graph ? replay(gpu) : issue(gpu, NULL);
    unsigned waited = gpu->device->driver->cuStreamSynchronize(gpu->stream);
    work->size = sizeof(delivery);
    PIRLS_TRY(pirls_gpu_check(gpu->device, result ? result : waited, "running a kernel", error));
    return pirls_gpu_poll(gpu, error);
}

pirls_status pirls_gpu_run(pirls_gpu *gpu, pirls_error *error) {
    return execute(gpu, gpu->queue->use_graphs && gpu->queue->delivered == 0, error);
}

pirls_status pirls_gpu_flush(pirls_gpu *gpu, pirls_error *error) {
    return execute(gpu, false, error);
}
