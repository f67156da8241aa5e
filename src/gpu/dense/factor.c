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

double pirls_gpu_kept_factor_cost(double columns) { return 1e-4 + 7e-7 * columns; }

static int blocks_for(int count, int each) { return (count + each - 1) / each; }

static pirls_status launch(pirls_gpu *gpu, const char *name, int blocks, int blocks_y,
                           const arguments *a, pirls_error *error) {
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_plain_kernel(gpu, PIRLS_GPU_FACTOR, name, &kernel, error));
    pirls_gpu_launch(gpu, kernel, (pirls_gpu_shape){blocks, blocks_y, PIRLS_GPU_THREADS, 0}, a,
                     sizeof *a);
    return PIRLS_OK;
}

/* Memory that the passes may yet need is left to them, and a limit on it is there for the rows. */
static bool has_room(const pirls_gpu *gpu, pirls_gpu_slot slot, size_t bytes) {
    size_t room = 0, total = 0;
    return !gpu->context->device_memory &&
           (bytes <= gpu->scratch[slot].capacity ||
            (!gpu->device->driver->cuMemGetInfo(&room, &total) && room >= total / 16 + 2 * bytes));
}

static size_t factor_bytes(int p) {
    size_t side = (size_t)blocks_for(p, PIRLS_GPU_BAND) * PIRLS_GPU_BAND;
    return side * (side + PIRLS_GPU_BAND) * sizeof(double);
}

static const double *kept_gram(const pirls_gpu *gpu, int p) {
    return (const double *)gpu->scratch[PIRLS_GPU_GRAM].memory + PIRLS_GPU_TOTALS + p;
}

/* The factor's memory is taken first, so that no matrix is kept that could not be factored. */
bool pirls_gpu_keep(pirls_gpu *gpu, int p, double **result) {
    static const pirls_gpu_slot slots[] = {PIRLS_GPU_INVERSE, PIRLS_GPU_GRAM};
    size_t bytes = factor_bytes(p);
    void *memory = NULL;
    if (!pirls_gpu_keeps(p)) return false;
    gpu->ticket++;
    for (int k = 0; k < 2; k++)
        if (!has_room(gpu, slots[k], bytes) ||
            pirls_gpu_scratch(gpu, slots[k], bytes, &memory, NULL) != PIRLS_OK)
            return false;
    *result = memory;
    return true;
}

pirls_status pirls_gpu_send_kept(pirls_gpu *gpu, int p, bool diagonal, double *outbox,
                                 pirls_error *error) {
    pirls_gpu_copy(gpu, outbox, gpu->scratch[PIRLS_GPU_GRAM].memory, PIRLS_GPU_TOTALS + p);
    const arguments a = {.host = outbox + PIRLS_GPU_TOTALS + p, .gram = kept_gram(gpu, p), .p = p};
    return launch(gpu, diagonal ? "pirls_factor_diagonal" : "pirls_factor_send",
                  blocks_for(p, PIRLS_GPU_THREADS), diagonal ? 1 : p, &a, error);
}

static pirls_status find_kept(pirls_gpu *gpu, const pirls_kept *kept, arguments *a) {
    if (kept->ticket != gpu->ticket) return PIRLS_ERROR_ARGUMENT;
    a->gram = kept_gram(gpu, a->p);
    if (!kept->penalty) return PIRLS_OK;
    size_t bytes = (size_t)a->p * a->p * sizeof(double);
    void *copy = NULL;
    bool known = kept->same_penalty && gpu->penalty == kept->penalty;
    gpu->penalty = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PENALTY, bytes, &copy, NULL));
    if (!known) PIRLS_TRY(pirls_gpu_upload(gpu, copy, kept->penalty, bytes, NULL));
    gpu->penalty = kept->penalty;
    a->penalty = copy;
    a->share = kept->share;
    return PIRLS_OK;
}

static pirls_status find_memory(pirls_gpu *gpu, arguments *a) {
    size_t side = a->side = blocks_for(a->p, PIRLS_GPU_BAND) * PIRLS_GPU_BAND,
           bytes = factor_bytes(a->p);
    if (!has_room(gpu, PIRLS_GPU_INVERSE, bytes)) return PIRLS_ERROR_MEMORY;
    void *done = NULL, *rest = NULL, *outbox = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_INVERSE, bytes, &done, NULL));
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS, bytes, &rest, NULL));
    PIRLS_TRY(pirls_gpu_outbox(gpu, ((size_t)a->p * a->p + 1) * sizeof(double), &outbox, NULL));
    a->done = done;
    a->corners = a->done + side * side;
    a->rest = rest;
    a->host = outbox;
    a->weak = a->host + (size_t)a->p * a->p;
    return PIRLS_OK;
}

static pirls_status queue_store(pirls_gpu *gpu, arguments *a) {
    return launch(gpu, "pirls_factor_store", blocks_for(a->p, PIRLS_GPU_THREADS), a->p, a, NULL);
}

static pirls_status queue_factor(pirls_gpu *gpu, arguments *a) {
    const int across = blocks_for(a->side, PIRLS_GPU_THREADS),
              squares = blocks_for(a->side, PIRLS_GPU_SQUARE);
    PIRLS_TRY(launch(gpu, "pirls_factor_load", across, a->side, a, NULL));
    for (; a->first < a->side; a->first += PIRLS_GPU_BAND) {
        int below = blocks_for(a->side - a->first - PIRLS_GPU_BAND, PIRLS_GPU_SQUARE);
        PIRLS_TRY(launch(gpu, "pirls_factor_band", a->side / PIRLS_GPU_BAND, 1, a, NULL));
        if (below > 0) PIRLS_TRY(launch(gpu, "pirls_factor_update", below, squares, a, NULL));
    }
    return a->gram ? launch(gpu, "pirls_factor_pivots", across, 1, a, NULL) : queue_store(gpu, a);
}

static pirls_status queue_solve(pirls_gpu *gpu, arguments *a) {
    PIRLS_TRY(launch(gpu, "pirls_factor_down", a->side / PIRLS_GPU_BAND, 1, a, NULL));
    return launch(gpu, "pirls_factor_up", blocks_for(32 * a->p, PIRLS_GPU_THREADS), 1, a, NULL);
}

/* `kept` and `matrix` may be NULL. The matrix crosses in the outbox, where the result then lies. A
 * failure that matters shows again at the next pass. */
static bool run(pirls_context *context, pirls_status (*queue)(pirls_gpu *, arguments *),
                const pirls_kept *kept, const double *matrix, const double *vector, arguments *a) {
    pirls_gpu *gpu = NULL;
    if (pirls_gpu_enter(context, NULL, &gpu, NULL) != PIRLS_OK) return false;
    bool ready = (!kept || find_kept(gpu, kept, a) == PIRLS_OK) && find_memory(gpu, a) == PIRLS_OK;
    if (ready) {
        *a->weak = 0;
        a->vector = pirls_gpu_send(gpu, vector, a->p * sizeof *vector);
        if (matrix) pirls_team_copy_upper(context, a->p, matrix, a->host);
    }
    bool done = ready && queue(gpu, a) == PIRLS_OK && pirls_gpu_run(gpu, NULL) == PIRLS_OK;
    pirls_gpu_leave(gpu);
    return done && *a->weak == 0;
}

bool pirls_gpu_factor(pirls_context *context, int p, double *matrix, const double *scale,
                      double shift, double least) {
    arguments a = {.p = p, .shift = shift, .least = least};
    if (p < PIRLS_GPU_FACTOR_COLUMNS || !run(context, queue_factor, NULL, matrix, scale, &a))
        return false;
    pirls_team_copy_upper(context, p, a.host, matrix);
    return true;
}

bool pirls_gpu_factor_kept(pirls_context *context, int p, const pirls_kept *kept,
                           const double *scale, double shift, double least, double *pivots) {
    arguments a = {.p = p, .shift = shift, .least = least};
    if (!run(context, queue_factor, kept, NULL, scale, &a)) return false;
    memcpy(pivots, a.host, p * sizeof *pivots);
    return true;
}

bool pirls_gpu_solve(pirls_context *context, int p, double *x) {
    arguments a = {.p = p};
    if (!run(context, queue_solve, NULL, NULL, x, &a)) return false;
    memcpy(x, a.host, p * sizeof *x);
    return true;
}

bool pirls_gpu_root(pirls_context *context, int p, const double *scale, double *root) {
    arguments a = {.p = p, .inverts = true};
    if (!run(context, queue_store, NULL, NULL, scale, &a)) return false;
    pirls_team_copy_triangular(context, p, a.host, root);
    return true;
}
