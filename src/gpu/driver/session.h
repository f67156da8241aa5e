/* What one pirls_context keeps on its device: a stream, scratch memory and recorded graphs.
 *
 * Work is queued, then run. Each run is a chain of kernels, which becomes a CUDA graph that is
 * replayed whenever the same launches come again with the same arguments. So values that change
 * from call to call go through pirls_gpu_send, and results come back through the outbox.
 *
 * Every function that takes a session needs it entered. */
#ifndef PIRLS_GPU_SESSION_H
#define PIRLS_GPU_SESSION_H

#include "gpu/driver/device.h"
#include "gpu/kernels/arguments.h"
#include "pass/backend.h"

/* Device memory that only grows, by owner. */
typedef enum pirls_gpu_slot {
    PIRLS_GPU_Y,
    PIRLS_GPU_WEIGHTS,
    PIRLS_GPU_OFFSET,
    PIRLS_GPU_ARRAYS, /* the other offsets and the columns of a joint design */
    PIRLS_GPU_TALLY,  /* of its responses */
    PIRLS_GPU_KEPT,   /* the values that its rows share */
    PIRLS_GPU_MASK,
    PIRLS_GPU_BETA, /* this and the next three, if they are too long for the inbox */
    PIRLS_GPU_DIRECTION,
    PIRLS_GPU_CENTRES,
    PIRLS_GPU_LINES,
    PIRLS_GPU_LEVELS,  /* the sums of a factor apart */
    PIRLS_GPU_PER_ROW, /* a chunk's eta and terms */
    PIRLS_GPU_CHUNK,   /* a chunk's expanded rows */
    PIRLS_GPU_TRANSFORM,
    PIRLS_GPU_INVERSE,  /* the latest factor and its inverse */
    PIRLS_GPU_GRAM,     /* the result of a pass whose Gram matrix is kept */
    PIRLS_GPU_PENALTY,  /* that was last added to such a matrix */
    PIRLS_GPU_RESULT,   /* a result that adds up over chunks */
    PIRLS_GPU_SPANS,    /* the same around a whole pass, under a watchdog */
    PIRLS_GPU_PARTIALS, /* dead once the launch that adds them up is queued, so free for any use */
    PIRLS_GPU_DESIGN,   /* this and the next three are the design's own */
    PIRLS_GPU_SLOTS = PIRLS_GPU_DESIGN + 4
} pirls_gpu_slot;

/* Device memory that a design's `upload` takes from, while it lasts, in place of allocating. */
typedef struct pirls_gpu_loan {
    char *memory;
    size_t size, used;
} pirls_gpu_loan;

typedef struct pirls_gpu {
    const pirls_gpu_device *device;
    pirls_gpu_target target; /* the device's, with its clusters measured and PIRLS_TENSOR heeded */
    pirls_context *context;
    const pirls_problem *problem; /* whose `poll` is called, or NULL */
    double polled;                /* when it last was */
    const pirls_family *family;   /* which errors of compilation quote, or NULL */
    pirls_cu_stream stream;
    pirls_cu_function copy, gather;
    pirls_buffer scratch[PIRLS_GPU_SLOTS];
    pirls_buffer outbox, vectors;
    pirls_buffer open; /* host memory for the problem that is open */
    struct pirls_gpu_queue *queue;
    struct pirls_gpu_staging *staging;
    pirls_gpu_loan loan;
    pirls_attachment lanes; /* for divided problems */
    int64_t ticket;         /* of the matrix in PIRLS_GPU_GRAM */
    const double *penalty;  /* on the host: the one in PIRLS_GPU_PENALTY, or NULL */
} pirls_gpu;

/* Starts the context's session if need be, and makes its device current until pirls_gpu_leave,
 * which drops any work that has not been run. `problem` may be NULL. */
pirls_status pirls_gpu_enter(pirls_context *context, const pirls_problem *problem, pirls_gpu **gpu,
                             pirls_error *error);
void pirls_gpu_leave(pirls_gpu *gpu);

/* At least `bytes` of a slot. To grow it, queued work is run and the contents are lost. */
pirls_status pirls_gpu_scratch(pirls_gpu *gpu, pirls_gpu_slot slot, size_t bytes, void **memory,
                               pirls_error *error);
/* The same for host memory that kernels write to directly and the host reads after the run. */
pirls_status pirls_gpu_outbox(pirls_gpu *gpu, size_t bytes, void **memory, pirls_error *error);

/* The same for host memory that transfers need not stage. */
pirls_status pirls_gpu_vectors(pirls_gpu *gpu, size_t bytes, void **memory, pirls_error *error);

/* Memory for a design's `upload`: from the loan if that has room, and else by pirls_gpu_alloc. */
pirls_status pirls_gpu_take(pirls_gpu *gpu, size_t bytes, void **memory, pirls_error *error);

/* ---- The queue ---- */

enum { PIRLS_GPU_INBOX_BYTES = 1 << 20, PIRLS_GPU_ARGUMENT_BYTES = 4096 };

/* A device copy of a few bytes, aligned to 16, for the launches queued from now until the session
 * is left. Beyond PIRLS_GPU_INBOX_BYTES in all, the next run fails. */
const void *pirls_gpu_send(pirls_gpu *gpu, const void *host, size_t bytes);

typedef struct pirls_gpu_shape {
    unsigned blocks, blocks_y; /* 0 for blocks_y means 1 */
    unsigned threads, shared_bytes;
} pirls_gpu_shape;

/* Queues a kernel whose one parameter is a struct, which is copied. Leave no padding in it unset,
 * as runs are told apart by their bytes. A failure shows at the next run. */
void pirls_gpu_launch(pirls_gpu *gpu, pirls_cu_function kernel, pirls_gpu_shape shape,
                      const void *arguments, size_t bytes);

/* Queues a copy of `count` doubles, such as to the outbox. NULL for `from` writes zeros. */
void pirls_gpu_copy(pirls_gpu *gpu, double *to, const double *from, int64_t count);

/* Queues pirls_gather for `panels` panels, or pairs of them. */
void pirls_gpu_gather(pirls_gpu *gpu, pirls_gpu_gather_args arguments, int panels);

/* A shape for a kernel that shares `count` items among however many threads it has. */
pirls_gpu_shape pirls_gpu_spread(const pirls_gpu *gpu, int64_t count);

/* Calls the problem's `poll` if it is due. Runs and uploads do so themselves. */
pirls_status pirls_gpu_poll(pirls_gpu *gpu, pirls_error *error);

/* Both run what is queued and wait for it. The first is for the whole of a call that will come
 * again, and the second, which records no graph, for anything else. */
pirls_status pirls_gpu_run(pirls_gpu *gpu, pirls_error *error);
pirls_status pirls_gpu_flush(pirls_gpu *gpu, pirls_error *error);

/* ---- Transfers, which first run what is queued and are complete on return ---- */

/* `lines` stretches of `bytes` each, whose starts are a pitch apart. */
typedef struct pirls_gpu_move {
    char *device;
    const char *host;
    size_t bytes, lines, device_pitch, host_pitch;
} pirls_gpu_move;

/* Large copies go through pinned memory on several threads. Sessions that share a `bus`, which may
 * be NULL, take turns at that, each starting while the last bytes of the other arrive. */
pirls_status pirls_gpu_upload_moves(pirls_gpu *gpu, const pirls_gpu_move *moves, int64_t count,
                                    pthread_mutex_t *bus, pirls_error *error);
pirls_status pirls_gpu_upload_lines(pirls_gpu *gpu, void *device, size_t device_pitch,
                                    const void *host, size_t host_pitch, size_t bytes, size_t lines,
                                    pirls_error *error);
pirls_status pirls_gpu_upload(pirls_gpu *gpu, void *device, const void *host, size_t bytes,
                              pirls_error *error);
pirls_status pirls_gpu_download(pirls_gpu *gpu, void *host, const void *device, size_t bytes,
                                pirls_error *error);
/* The same for doubles that are added to those on the host. */
pirls_status pirls_gpu_download_sum(pirls_gpu *gpu, void *host, const void *device, size_t bytes,
                                    pirls_error *error);

/* ---- For enter.c ---- */

pirls_status pirls_gpu_queue_create(pirls_gpu *gpu, pirls_error *error);
void pirls_gpu_queue_reset(pirls_gpu *gpu);
/* If not `live`, they free host memory and leave CUDA alone. */
void pirls_gpu_queue_destroy(pirls_gpu *gpu, bool live);
void pirls_gpu_staging_destroy(pirls_gpu *gpu, bool live);

#endif
