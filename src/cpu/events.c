/* The sweep reads the response alone, and each event's row is fetched by itself. */
#include "cpu/events.h"

#include "base/algebra.h"
#include "families/code.h"

/* Seconds to look at a response, with a typical share of the work on events. */
static const double LOOK = 3e-9;

/* The family costs as much for one row as for a block of them. */
typedef struct batch {
    double eta[PIRLS_BLOCK], y[PIRLS_BLOCK], wp[PIRLS_BLOCK];
    double gradient[PIRLS_BLOCK], weight[PIRLS_BLOCK];
    double x[]; /* row by row */
} batch;

static void visit(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const pirls_events *task = argument;
    const pirls_point *point = task->point;
    const double usual = point->usual;
    const int64_t p = task->data->columns;
    batch *rows = tile->scratch;
    for (int i = 0; i < tile->count;) {
        int count = 0;
        for (; i < tile->count && count < PIRLS_BLOCK; i++) {
            if (tile->y[i] == usual || tile->wp[i] == 0) continue;
            double *x = rows->x + count * p;
            pirls_data_expand(task->data, tile->first + i, 1, x, 1);
            rows->eta[count] = pirls_dot((int)p, x, point->beta) + tile->offset[i];
            rows->y[count] = tile->y[i];
            rows->wp[count++] = tile->wp[i];
        }
        if (count == 0) return;
        pirls_host_terms(task->code, point->params, task->stage, count, rows->eta, rows->y,
                         rows->wp, rows->gradient, rows->weight, &(pirls_totals){0});
        for (int k = 0; k < count; k++)
            pirls_axpy((int)p, rows->gradient[k], rows->x + k * p, partial->sum);
    }
}

void pirls_events_prepare(const pirls_events *events, pirls_sweep *sweep) {
    sweep->row_seconds = LOOK;
    sweep->visit = visit;
    sweep->task = events;
    sweep->sums = events->data->columns;
    sweep->scratch = sizeof(batch) + events->data->columns * sizeof(double[PIRLS_BLOCK]);
}
