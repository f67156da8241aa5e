#include "cpu/query.h"

#include <stdatomic.h>

#include "base/error.h"
#include "cpu/cost.h"
#include "cpu/state.h"
#include "pass/stretch.h"

typedef struct inquiry {
    const pirls_cpu *cpu;
    const pirls_request *request;
    pirls_rule rule;
    int64_t first_vector, length; /* of those that are arranged, and of each */
    _Atomic double *maxima;       /* the query's totals, of which only those are used */
} inquiry;

typedef struct visit {
    const inquiry *job;
    pirls_tile *tile;
} visit;

static pirls_status product(void *state, int64_t vector, double *out) {
    const visit *at = state;
    const inquiry *job = at->job;
    const double *arranged = job->cpu->arranged.memory;
    pirls_tile_product(at->tile, arranged + (vector - job->first_vector) * job->length,
                       at->tile->zeros, out);
    return PIRLS_OK;
}

/* Flags take scalar code. They are wanted only at the limits, where rows differ in little, so the
 * latest row on each side is remembered. */
static pirls_status evaluate(void *state, const double *eta, const double *wp, pirls_rows out) {
    const visit *at = state;
    const pirls_tile *tile = at->tile;
    const pirls_host_code *code = at->job->cpu->code;
    const double *params = at->job->request->point.params;
    if (!out.flags) {
        pirls_host_counted_rows(code, params, tile->count, eta, tile->y, wp, &out);
        return PIRLS_OK;
    }
    int latest[2] = {-1, -1};
    for (int i = 0; i < tile->count; i++) {
        if (!(wp[i] > 0)) continue;
        int k = latest[eta[i] > 0];
        if (k < 0 || eta[k] != eta[i] || tile->y[k] != tile->y[i] || wp[k] != wp[i]) {
            k = latest[eta[i] > 0] = i;
            pirls_host_rows(code, params, 1, eta + i, tile->y + i, wp + i,
                            &(pirls_rows){.mu = out.mu + i,
                                          .grad_eta = out.grad_eta + i,
                                          .dev = out.dev + i,
                                          .flags = out.flags + i});
        }
        out.mu[i] = out.mu[k];
        out.grad_eta[i] = out.grad_eta[k];
        out.dev[i] = out.dev[k];
        out.flags[i] = out.flags[k];
    }
    return PIRLS_OK;
}

static void visit_tile(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const inquiry *job = argument;
    const pirls_stretch rows = {.request = job->request,
                                .rule = job->rule,
                                .first = tile->first,
                                .count = tile->count,
                                .columns = tile->lineup->columns,
                                .wp = tile->wp,
                                .offset = tile->offset,
                                .work = tile->scratch,
                                .pitch = tile->pitch,
                                .product = product,
                                .rows = evaluate,
                                .state = &(visit){job, tile}};
    uint8_t *marks = job->cpu->masking.marks ? job->cpu->masking.marks + tile->first : NULL;
    if (job->request->kind == PIRLS_ASK_MASK) {
        (void)pirls_stretch_mark(&rows, marks);
        return;
    }
    (void)pirls_stretch_answer(&rows, marks && pirls_any_marked(marks, tile->count) ? marks : NULL,
                               partial->sum);
    for (int k = PIRLS_RULE_LARGEST; k < PIRLS_RULE_TOTALS; k++) {
        double known = job->maxima[k];
        while (partial->sum[k] > known &&
               !atomic_compare_exchange_weak(&job->maxima[k], &known, partial->sum[k]))
            continue;
    }
}

/* Lines up only the blocks in which one of those vectors is not zero, or else the first. */
static bool line_up(const pirls_problem *problem, const pirls_request *request, int64_t first,
                    int64_t end, pirls_lineup *lineup) {
    pirls_cpu *cpu = problem->state;
    const pirls_data *data = problem->data;
    pirls_data used = {.rows = data->rows, .columns = data->columns};
    used.blocks = pirls_buffer_reserve(&cpu->query_blocks, data->block_count, sizeof *used.blocks);
    if (!used.blocks) return false;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        bool any = false;
        for (int64_t k = first; k < end && !any; k++) {
            const double *vector = pirls_request_vector(request, k, data->columns);
            for (int64_t j = 0; vector && j < block->width && !any; j++)
                any = vector[block->first + j] != 0;
        }
        if (any) used.blocks[used.block_count++] = *block;
    }
    if (used.block_count == 0) used.blocks[used.block_count++] = *data->blocks;
    return pirls_lineup_build(&used, &cpu->others_storage, lineup);
}

/* Sweeps with the request's vectors from `first` up to `end`. */
static pirls_status inquire(pirls_problem *problem, const pirls_request *request, int64_t first,
                            int64_t end, double *totals, pirls_error *error) {
    pirls_cpu *cpu = problem->state;
    pirls_lineup used, *lineup = &used;
    if (!line_up(problem, request, first, end, lineup)) return PIRLS_FAIL_MEMORY(error);
    _Atomic double maxima[PIRLS_RULE_TOTALS] = {0};
    const inquiry job = {cpu,
                         request,
                         pirls_problem_rule(problem, request),
                         first,
                         (int64_t)lineup->dense + lineup->cells,
                         maxima};
    double *arranged = pirls_buffer_reserve(&cpu->arranged, (end - first) * job.length + 1, 8);
    if (!arranged) return PIRLS_FAIL_MEMORY(error);
    for (int64_t k = first; k < end; k++, arranged += job.length) {
        const double *vector = pirls_request_vector(request, k, lineup->columns);
        if (vector) pirls_lineup_arrange(lineup, vector, lineup->columns, arranged);
    }
    const pirls_sweep sweep = {.lineup = lineup,
                               .kernels = cpu->kernels,
                               .response = problem->response,
                               .end = problem->data->rows,
                               .stride = 1,
                               .row_seconds = pirls_cpu_gradient_seconds(lineup),
                               .visit = visit_tile,
                               .task = &job,
                               .sums = PIRLS_RULE_TOTALS,
                               .scratch = sizeof(double[PIRLS_STRETCH_ARRAYS][PIRLS_MAX_PITCH])};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, problem, &total, error));
    for (int k = 0; totals && k < PIRLS_RULE_TOTALS; k++)
        totals[k] = k < PIRLS_RULE_LARGEST ? total->sum[k] : maxima[k];
    return PIRLS_OK;
}

pirls_status pirls_cpu_mask(pirls_problem *problem, const pirls_request *request,
                            pirls_reply *reply, pirls_error *error) {
    (void)reply;
    pirls_cpu *cpu = problem->state;
    const pirls_mask *mask = &request->mask;
    cpu->masking = (pirls_masking){.census = mask->census};
    if (!pirls_mask_has_marks(mask)) return PIRLS_OK;
    cpu->masking.marks = pirls_buffer_reserve(&cpu->mark_storage, problem->data->rows, 1);
    if (!cpu->masking.marks) return PIRLS_FAIL_MEMORY(error);
    return inquire(problem, request, mask->step ? PIRLS_VECTOR_STEP : PIRLS_VECTOR_CUTS,
                   PIRLS_VECTOR_CUTS + mask->cut_count, NULL, error);
}

pirls_status pirls_cpu_query(pirls_problem *problem, const pirls_request *request,
                             pirls_reply *reply, pirls_error *error) {
    double totals[PIRLS_RULE_TOTALS];
    PIRLS_TRY(inquire(problem, request, PIRLS_VECTOR_V, PIRLS_VECTOR_STEP, totals, error));
    reply->query = pirls_answer_of(totals);
    return PIRLS_OK;
}
