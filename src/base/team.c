#define _POSIX_C_SOURCE 200809L
#include "base/team.h"

#include <math.h>
#include <sched.h>
#include <string.h>

#include "base/threads.h"

enum { SPINS = 4096, COPY_COLUMNS = 32 };

/* A thread takes some tens of microseconds to wake. */
static const double THREAD_SECONDS = 100e-6;

pirls_pool *pirls_team_pool(pirls_context *context) {
    if (!context->pool) context->pool = pirls_pool_create();
    return context->pool;
}

int pirls_team_threads(const pirls_context *context, double seconds) {
    double useful = floor(seconds / THREAD_SECONDS);
    if (useful < 2) return 1;
    return (int)fmin(useful, context->threads ? context->threads : pirls_threads_default());
}

typedef struct errand {
    void (*work)(void *argument, int task);
    void *argument;
} errand;

static void run_task(const void *argument, int64_t task, void *scratch, pirls_partial *partial) {
    (void)scratch, (void)partial;
    const errand *own = argument;
    own->work(own->argument, (int)task);
}

void pirls_team_run(pirls_context *context, double seconds, int tasks,
                    void (*work)(void *argument, int task), void *argument) {
    const pirls_job job = {.chunks = tasks,
                           .threads = context ? pirls_team_threads(context, seconds) : 1,
                           .run = run_task,
                           .argument = &(errand){work, argument}};
    pirls_pool *pool = job.threads > 1 ? pirls_team_pool(context) : NULL;
    const pirls_partial *nothing = NULL;
    if (pool && pirls_pool_run(pool, &job, &nothing, NULL) == PIRLS_OK) return;
    for (int task = 0; task < tasks; task++) work(argument, task);
}

int pirls_team_await(const atomic_int *progress, int needed) {
    for (int spins = 0;; spins += spins < SPINS) {
        int reached = *progress;
        if (reached >= needed) return reached;
        if (spins == SPINS) sched_yield();
    }
}

typedef struct triangles {
    size_t p;
    const double *from;
    double *to;
    bool clears;
} triangles;

static void copy_columns(void *argument, int task) {
    const triangles *t = argument;
    for (size_t j = (size_t)task * COPY_COLUMNS, end = j + COPY_COLUMNS; j < end && j < t->p; j++) {
        double *column = memcpy(t->to + j * t->p, t->from + j * t->p, (j + 1) * sizeof *t->to);
        if (t->clears) memset(column + j + 1, 0, (t->p - j - 1) * sizeof *column);
    }
}

static void copy(pirls_context *context, triangles t) {
    pirls_team_run(context, 0.5e-9 * (double)(t.p * t.p),
                   (int)((t.p + COPY_COLUMNS - 1) / COPY_COLUMNS), copy_columns, &t);
}

void pirls_team_copy_upper(pirls_context *context, int p, const double *from, double *to) {
    copy(context, (triangles){p, from, to, false});
}

void pirls_team_copy_triangular(pirls_context *context, int p, const double *from, double *to) {
    copy(context, (triangles){p, from, to, true});
}
