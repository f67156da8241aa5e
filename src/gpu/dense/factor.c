#include "gpu/dense/factor.h"

#include <string.h>

#include "base/error.h"
#include "base/team.h"
#include "gpu/driver/module.h"

typedef pirls_gpu_factor_args arguments;

/* With the transfers. */
double pirls_gpu_factor_cost(double columns) {
    return 6e-5 + (columns < PIRLS_GPU_FACTOR_COLUMNS ? 3e-9 : 1.5e-9) * columns * columns;
}

static int blocks_for(int count, int each) { return (count + each - 1) / each; }

static pirls_status launch(pirls_gpu *gpu, const char *name, int blocks, int blocks_y,
                           const arguments *a) {
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_plain_kernel(gpu, PIRLS_GPU_FACTOR, name, &kernel, NULL));
    pirls_gpu_launch(gpu, kernel, (pirls_gpu_shape){blocks, blocks_y, PIRLS_GPU_THREADS, 0}, a,
                     sizeof *a);
    return PIRLS_OK;
}

/* Memory that the passes may yet need is left to them. */
static pirls_status find_memory(pirls_gpu *gpu, arguments *a) {
    size_t side = a->side = blocks_for(a->p, PIRLS_GPU_BAND) * PIRLS_GPU_BAND;
    size_t bytes = side * (side + PIRLS_GPU_BAND) * sizeof(double), room = 0, total = 0;
    if (bytes > gpu->scratch[PIRLS_GPU_INVERSE].capacity &&
        (gpu->device->driver->cuMemGetInfo(&room, &total) || room < total / 16 + 2 * bytes))
        return PIRLS_ERROR_MEMORY;
    void *done = NULL, *rest = NULL, *outbox = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_INVERSE, bytes, &done, NULL));
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS, bytes, &rest, NULL));
    PIRLS_TRY(pirls_gpu_outbox(gpu, ((size_t)a->p * a->p + 1) * sizeof(double), &outbox, NULL));
    a->done = done;
    a->corners = a->done + side * side;
    a->rest = rest;
    a->host = outbox;
    return PIRLS_OK;
}

static pirls_status queue_store(pirls_gpu *gpu, arguments *a) {
    return launch(gpu, "pirls_factor_store", blocks_for(a->p, PIRLS_GPU_THREADS), a->p, a);
}

static pirls_status queue_factor(pirls_gpu *gpu, arguments *a) {
    const int across = blocks_for(a->side, PIRLS_GPU_THREADS),
              squares = blocks_for(a->side, PIRLS_GPU_SQUARE);
    PIRLS_TRY(launch(gpu, "pirls_factor_load", across, a->side, a));
    for (; a->first < a->side; a->first += PIRLS_GPU_BAND) {
        int below = blocks_for(a->side - a->first - PIRLS_GPU_BAND, PIRLS_GPU_SQUARE);
        PIRLS_TRY(launch(gpu, "pirls_factor_band", across, 1, a));
        if (below > 0) PIRLS_TRY(launch(gpu, "pirls_factor_update", below, squares, a));
    }
    return queue_store(gpu, a);
}

static pirls_status queue_solve(pirls_gpu *gpu, arguments *a) {
    PIRLS_TRY(launch(gpu, "pirls_factor_down", a->side / PIRLS_GPU_BAND, 1, a));
    return launch(gpu, "pirls_factor_up", blocks_for(32 * a->p, PIRLS_GPU_THREADS), 1, a);
}

/* `matrix` may be NULL. It crosses in the outbox, where the result then lies. A failure that
 * matters shows again at the next pass. */
static bool run(pirls_context *context, pirls_status (*queue)(pirls_gpu *, arguments *),
                const double *matrix, const double *vector, arguments *a) {
    pirls_gpu *gpu = NULL;
    if (pirls_gpu_enter(context, NULL, &gpu, NULL) != PIRLS_OK) return false;
    bool ready = find_memory(gpu, a) == PIRLS_OK;
    if (ready) {
        a->host[(size_t)a->p * a->p] = 0;
        a->vector = pirls_gpu_send(gpu, vector, a->p * sizeof *vector);
        if (matrix) pirls_team_copy_upper(context, a->p, matrix, a->host);
    }
    bool done = ready && queue(gpu, a) == PIRLS_OK && pirls_gpu_run(gpu, NULL) == PIRLS_OK;
    pirls_gpu_leave(gpu);
    return done && a->host[(size_t)a->p * a->p] == 0;
}

/* A limit on the card's memory is there for the rows. */
bool pirls_gpu_factor(pirls_context *context, int p, double *matrix, const double *scale,
                      double shift, double least) {
    arguments a = {.p = p, .shift = shift, .least = least};
    if (p < PIRLS_GPU_FACTOR_COLUMNS || context->device_memory ||
        !run(context, queue_factor, matrix, scale, &a))
        return false;
    pirls_team_copy_upper(context, p, a.host, matrix);
    return true;
}

bool pirls_gpu_solve(pirls_context *context, int p, double *x) {
    arguments a = {.p = p};
    if (!run(context, queue_solve, NULL, x, &a)) return false;
    memcpy(x, a.host, p * sizeof *x);
    return true;
}

bool pirls_gpu_root(pirls_context *context, int p, const double *scale, double *root) {
    arguments a = {.p = p, .inverts = true};
    if (!run(context, queue_store, NULL, scale, &a)) return false;
    pirls_team_copy_triangular(context, p, a.host, root);
    return true;
}
