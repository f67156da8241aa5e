/* What the sweeps that answer a request have in common. */
#ifndef PIRLS_CPU_VISIT_H
#define PIRLS_CPU_VISIT_H

#include "cpu/cost.h"
#include "cpu/state.h"
#include "jit/module.h"

/* The start of every visitor's scratch. */
typedef struct pirls_row_space {
    double eta[PIRLS_MAX_PITCH], slope[PIRLS_MAX_PITCH], trial[PIRLS_MAX_PITCH];
    double g[PIRLS_MAX_PITCH], w[PIRLS_MAX_PITCH];
} pirls_row_space;

/* The sums at the start of a partial. */
enum { PIRLS_CPU_SCALARS = 8 };

static inline const pirls_lineup *pirls_cpu_lineup(const pirls_cpu *cpu, const pirls_point *point) {
    return point->intercept_only ? &pirls_intercept_lineup : &cpu->lineup;
}

/* A sweep over the rows of a point that runs the family `evaluations` times on each. */
static inline pirls_sweep pirls_cpu_sweep(const pirls_problem *problem, const pirls_point *point,
                                          const pirls_lineup *lineup, int evaluations) {
    const pirls_cpu *cpu = problem->state;
    pirls_sweep sweep = {.lineup = lineup,
                         .kernels = cpu->kernels,
                         .masking = cpu->masking,
                         .response = problem->response,
                         .end = problem->data->rows,
                         .stride = point->stride > 1 ? point->stride : 1,
                         .row_seconds = pirls_cpu_gradient_seconds(lineup),
                         .sums = PIRLS_CPU_SCALARS,
                         .scratch = sizeof(pirls_row_space)};
    if (evaluations) sweep.row_seconds += evaluations * pirls_host_row_cost(problem->family);
    if (point->skip_offset) sweep.response.offset = (pirls_array){0};
    return sweep;
}

/* Fills g and w of the tile's row space. */
static inline pirls_totals pirls_tile_terms(const pirls_host_code *code,
                                            const pirls_request *request, pirls_tile *tile,
                                            const double *eta) {
    pirls_row_space *rows = tile->scratch;
    pirls_totals totals = {0};
    pirls_host_terms(code, request->point.params, &request->stage, tile->count, eta, tile->y,
                     tile->wp, rows->g, rows->w, &totals);
    for (int i = tile->count; i < tile->rows; i++) rows->g[i] = rows->w[i] = 0;
    return totals;
}

/* The answer to a request for sums. */
pirls_status pirls_cpu_sums(pirls_problem *problem, const pirls_request *request,
                            pirls_reply *reply, pirls_error *error);

#endif
