#include "rows/walk.h"

#include <string.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/team.h"
#include "jit/module.h"
#include "rows/calls.h"
#include "simd/kernels.h"

enum {
    STRETCH_ROWS = 1 << 20,
    TASK_ROWS = 1 << 13,
    RESPONSE_ARRAYS = 3,
    CHUNK_ARRAYS = RESPONSE_ARRAYS + 2 + PIRLS_CHUNK_SPARES
};

static const double ROW_SECONDS = 4e-9;

/* The rows that the backend has multiplied. */
typedef struct stretch {
    pirls_run *run;
    const pirls_walk *walk;
    const pirls_host_code *code;
    const pirls_tile_kernels *kernels;
    int64_t first, count;
    int64_t task_rows, chunk_rows;
    double *product[PIRLS_CHUNK_PRODUCTS], *square;
    double *fetched[RESPONSE_ARRAYS]; /* for those that are in device memory */

    pthread_mutex_t lock;
    int64_t failed; /* the first row of the first chunk that did */
    pirls_status status;
} stretch;

static const pirls_array *response_array(const pirls_run *run, int k) {
    return k == 0 ? &run->response.y : k == 1 ? &run->response.weights : &run->response.offset;
}

static void read_array(const stretch *s, int k, const pirls_chunk *chunk, double *out) {
    pirls_array array = *response_array(s->run, k);
    int64_t first = chunk->first, done = 0;
    if (s->fetched[k]) array.values = s->fetched[k], first -= s->first;
    for (; done + PIRLS_TILE_ROWS <= chunk->count; done += PIRLS_TILE_ROWS)
        if (array.values)
            s->kernels->widen(&array, first + done, PIRLS_TILE_ROWS, 1, out + done);
        else
            for (int i = 0; i < PIRLS_TILE_ROWS; i++) out[done + i] = k == 1;
    pirls_array_widen(&array, first + done, chunk->count - done, k == 1, out + done);
}

static pirls_chunk load_chunk(const stretch *s, int64_t at, double *memory) {
    int64_t size = s->chunk_rows;
    pirls_chunk chunk = {.first = s->first + at,
                         .count = MIN(size, s->count - at),
                         .y = memory,
                         .wp = memory + size,
                         .offset = memory + 2 * size,
                         .eta = memory + 3 * size,
                         .flags = (uint32_t *)(memory + 4 * size),
                         .square = s->square ? s->square + at : NULL,
                         .code = s->code};
    for (int k = 0; k < PIRLS_CHUNK_SPARES; k++) chunk.spare[k] = memory + (5 + k) * size;
    for (int k = 0; k < PIRLS_CHUNK_PRODUCTS; k++)
        chunk.product[k] = s->product[k] ? s->product[k] + at : NULL;
    for (int k = 0; k < RESPONSE_ARRAYS; k++) read_array(s, k, &chunk, memory + k * size);
    if (!chunk.product[0]) return chunk;
    if (s->run->response.offset.values)
        for (int64_t i = 0; i < chunk.count; i++)
            chunk.eta[i] = chunk.product[0][i] + chunk.offset[i];
    else
        memcpy(chunk.eta, chunk.product[0], chunk.count * sizeof(double));
    return chunk;
}

static void run_task(const void *argument, int64_t task, void *scratch, pirls_partial *partial) {
    stretch *s = (stretch *)argument;
    pirls_error error;
    pirls_run run = *s->run;
    run.error = &error;
    run.choice = (pirls_choice){0}; /* only the run itself may move */
    for (int64_t at = task * s->task_rows, end = MIN(at + s->task_rows, s->count); at < end;
         at += s->chunk_rows) {
        pirls_chunk chunk = load_chunk(s, at, scratch);
        pirls_status status = s->walk->visit(&run, &chunk, s->walk->state);
        partial->sum[0] += chunk.sum;
        if (status == PIRLS_OK) continue;
        pthread_mutex_lock(&s->lock);
        if (chunk.first < s->failed) {
            s->failed = chunk.first, s->status = status;
            if (s->run->error) *s->run->error = error;
        }
        pthread_mutex_unlock(&s->lock);
        return;
    }
}

static pirls_status multiply(const stretch *s) {
    pirls_run *run = s->run;
    for (int k = 0; k < PIRLS_CHUNK_PRODUCTS; k++)
        if (s->product[k])
            PIRLS_TRY(pirls_run_predict(run, s->walk->vectors[k], k == 0 ? s->walk->root : NULL,
                                        s->first, s->count, s->product[k], s->square));
    for (int k = 0; k < RESPONSE_ARRAYS; k++) {
        const pirls_array *array = response_array(run, k);
        if (s->fetched[k])
            PIRLS_TRY(run->table->fetch(
                run->problem.context,
                (const char *)array->values + pirls_type_bytes(array->type, s->first),
                pirls_type_bytes(array->type, s->count), s->fetched[k], run->error));
    }
    return PIRLS_OK;
}

static pirls_status visit_stretches(stretch *s, int64_t size, double *sum) {
    pirls_run *run = s->run;
    pirls_pool *pool = pirls_team_pool(run->problem.context);
    if (!pool) return PIRLS_FAIL_MEMORY(run->error);
    for (int64_t rows = run->problem.data->rows; s->first < rows; s->first += size) {
        s->count = MIN(size, rows - s->first);
        PIRLS_TRY(pirls_run_poll(run));
        PIRLS_TRY(multiply(s));
        const pirls_job job = {
            .chunks = (s->count + s->task_rows - 1) / s->task_rows,
            .sums = 1,
            .scratch = CHUNK_ARRAYS * s->chunk_rows * sizeof(double),
            .threads = pirls_team_threads(run->problem.context, ROW_SECONDS * (double)s->count),
            .run = run_task,
            .argument = s};
        const pirls_partial *total = NULL;
        PIRLS_TRY(pirls_pool_run(pool, &job, &total, run->error));
        PIRLS_TRY(s->status);
        *sum += total->sum[0];
    }
    return PIRLS_OK;
}

/* Lists the arrays that a stretch needs, and returns their number. */
static int list_arrays(stretch *s, double **arrays[]) {
    int count = 0;
    for (int k = 0; k < PIRLS_CHUNK_PRODUCTS; k++)
        if (s->walk->vectors[k]) arrays[count++] = &s->product[k];
    if (s->walk->root) arrays[count++] = &s->square;
    for (int k = 0; k < RESPONSE_ARRAYS; k++)
        if (response_array(s->run, k)->values && response_array(s->run, k)->memory == PIRLS_DEVICE)
            arrays[count++] = &s->fetched[k];
    return count;
}

/* It stays NULL for a callback, and for a body that only the device can compile. */
static pirls_status find_code(stretch *s) {
    const pirls_run *run = s->run;
    if (!s->walk->evaluates || run->traits->by_callback) return PIRLS_OK;
    bool optional = run->table->reads_device;
    pirls_status status = pirls_host_code_get(
        run->problem.context, run->family, run->problem.curvature,
        run->table->id != PIRLS_BACKEND_REFERENCE, &s->code, optional ? NULL : run->error);
    if (!optional) return status;
    return status == PIRLS_ERROR_MEMORY ? PIRLS_FAIL_MEMORY(run->error) : PIRLS_OK;
}

/* A stretch outweighs its coefficients. Without host code it is one chunk, on the calling thread,
 * and a callback is promised all the rows at once. */
static pirls_status walk_all(stretch *s, double *sum) {
    pirls_run *run = s->run;
    const pirls_data *data = run->problem.data;
    PIRLS_TRY(find_code(s));
    int64_t size = STRETCH_ROWS * (2 * data->columns / STRETCH_ROWS + 1);
    if (size > data->rows || (s->walk->evaluates && run->traits->by_callback)) size = data->rows;
    if (s->walk->evaluates && !s->code) s->task_rows = s->chunk_rows = size;

    double **arrays[PIRLS_CHUNK_PRODUCTS + 1 + RESPONSE_ARRAYS];
    int64_t count = list_arrays(s, arrays);
    void *room = NULL, *own = NULL;
    PIRLS_TRY(pirls_run_room(run, count * size * sizeof(double), &room));
    if (!room && !(room = own = pirls_alloc(count * size, sizeof(double))))
        return PIRLS_FAIL_MEMORY(run->error);
    for (int64_t k = 0; k < count; k++) *arrays[k] = (double *)room + k * size;
    pirls_status status = visit_stretches(s, size, sum);
    pirls_free(own);
    return status;
}

pirls_status pirls_walk_run(pirls_run *run, pirls_walk *walk) {
    double start = pirls_now();
    stretch s = {.run = run,
                 .walk = walk,
                 .kernels = pirls_tile_kernels_for(pirls_isa_get()),
                 .task_rows = TASK_ROWS,
                 .chunk_rows = PIRLS_TILE_ROWS,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .failed = INT64_MAX};
    walk->sum = 0;
    return pirls_run_count(run, start, PIRLS_PASS_OTHER, walk_all(&s, &walk->sum));
}
