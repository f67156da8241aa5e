/* The sweep reads the response alone, and each event's row is fetched by itself. */
#include "cpu/events.h"

#include "base/algebra.h"

/* Seconds to look at a response. */
static const double LOOK = 1e-9;

static void visit(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const pirls_events *task = argument;
    const pirls_point *point = task->point;
    const double usual = point->usual;
    int p = (int)task->data->columns;
    double *x = tile->scratch;
    for (int i = 0; i < tile->count; i++) {
        if (tile->y[i] == usual) continue;
        pirls_data_expand(task->data, tile->first + i, 1, x, 1);
        double eta = pirls_dot(p, x, point->beta) + tile->offset[i], gradient = 0, weight = 0;
        pirls_host_terms(task->code, point->params, task->stage, 1, &eta, tile->y + i, tile->wp + i,
                         &gradient, &weight, &(pirls_totals){0});
        pirls_axpy(p, gradient, x, partial->sum);
    }
}

void pirls_events_prepare(const pirls_events *events, pirls_sweep *sweep) {
    sweep->row_seconds = LOOK;
    sweep->visit = visit;
    sweep->task = events;
    sweep->sums = events->data->columns;
    sweep->scratch = events->data->columns * sizeof(double);
}
