/* The sweep reads the response alone, and each event's row is fetched by itself. */
#include "cpu/events.h"

#include "base/algebra.h"
#include "base/error.h"

/* Seconds to look at a response. */
static const double LOOK = 1e-9;

typedef struct task {
    const pirls_data *data;
    const pirls_host_code *code;
    const pirls_point *point;
    const pirls_stage *stage;
} task;

static void visit(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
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

pirls_status pirls_cpu_events(const pirls_problem *problem, const pirls_point *point,
                              const pirls_stage *stage, pirls_sums *sums, pirls_error *error) {
    const pirls_cpu *cpu = problem->state;
    const pirls_data *data = problem->data;
    pirls_sweep sweep = {.plan = &pirls_intercept_plan,
                         .kernels = cpu->kernels,
                         .response = problem->response,
                         .end = data->rows,
                         .stride = point->stride > 1 ? point->stride : 1,
                         .row_seconds = LOOK,
                         .visit = visit,
                         .task = &(task){data, cpu->code, point, stage},
                         .sums = data->columns,
                         .scratch = data->columns * sizeof(double)};
    if (point->skip_offset) sweep.response.offset = (pirls_array){0};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, cpu->pool, problem, &total, error));
    *sums = (pirls_sums){.gradient = sums->gradient};
    pirls_copy(data->columns, total->sum, sums->gradient);
    return PIRLS_OK;
}
