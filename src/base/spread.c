#include "base/spread.h"

#include <sys/param.h>

#include "base/team.h"

enum { MOST_TASKS = 64 };

/* Seconds for a value that comes from memory, and for one that has a cache line to itself. */
static const double NEAR = 1e-9, APART = 5e-9;

typedef struct spreading {
    pirls_stretch_work *work;
    const void *argument;
    int64_t count, tasks;
    double sums[MOST_TASKS];
} spreading;

static void run_task(void *argument, int task) {
    spreading *s = argument;
    s->sums[task] =
        s->work(s->argument, s->count * task / s->tasks, s->count * (task + 1) / s->tasks);
}

double pirls_spread_long(pirls_context *context, int64_t count, double seconds_each,
                         pirls_stretch_work *work, const void *argument) {
    spreading s = {work, argument, count, MIN(MOST_TASKS, count / PIRLS_LEAST_STRETCH), {0}};
    pirls_team_run(context, seconds_each * (double)count, (int)s.tasks, run_task, &s);
    double sum = 0;
    for (int task = 0; task < s.tasks; task++) sum += s.sums[task];
    return sum;
}

typedef struct operands {
    const double *x, *y;
    double *out;
    double alpha;
    int64_t pitch;
} operands;

static double clear(const void *argument, int64_t first, int64_t end) {
    pirls_clear(end - first, ((const operands *)argument)->out + first);
    return 0;
}

static double copy(const void *argument, int64_t first, int64_t end) {
    const operands *o = argument;
    pirls_copy(end - first, o->x + first, o->out + first);
    return 0;
}

static double pick(const void *argument, int64_t first, int64_t end) {
    const operands o = *(const operands *)argument;
    for (int64_t k = first; k < end; k++) o.out[k] = o.x[k * o.pitch];
    return 0;
}

static double add(const void *argument, int64_t first, int64_t end) {
    const operands o = *(const operands *)argument;
    for (int64_t k = first; k < end; k++) o.out[k] = o.y[k] + o.alpha * o.x[k];
    return 0;
}

static double dot(const void *argument, int64_t first, int64_t end) {
    const operands *o = argument;
    return pirls_dot((int)(end - first), o->x + first, o->y + first);
}

/* NOLINTBEGIN(readability-non-const-parameter): the work writes through the operands */
void pirls_spread_clear(pirls_context *context, int64_t count, double *x) {
    (void)pirls_spread(context, count, NEAR, clear, &(operands){.out = x});
}

void pirls_spread_copy(pirls_context *context, int64_t count, const double *from, double *to) {
    (void)pirls_spread(context, count, NEAR, copy, &(operands){.x = from, .out = to});
}

void pirls_spread_pick(pirls_context *context, int64_t count, const double *from, int64_t pitch,
                       double *to) {
    (void)pirls_spread(context, count, APART, pick,
                       &(operands){.x = from, .out = to, .pitch = pitch});
}

void pirls_spread_add(pirls_context *context, int64_t count, const double *y, double alpha,
                      const double *x, double *out) {
    (void)pirls_spread(context, count, NEAR, add, &(operands){x, y, out, .alpha = alpha});
}
/* NOLINTEND(readability-non-const-parameter) */

double pirls_spread_dot(pirls_context *context, int64_t count, const double *x, const double *y) {
    return pirls_spread(context, count, NEAR, dot, &(operands){.x = x, .y = y});
}
