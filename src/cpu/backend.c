/* The CPU backend: each kind of request is a sweep, with what to do on one tile. */
#include <string.h>

#include "base/error.h"
#include "base/team.h"
#include "cpu/cost.h"
#include "cpu/joint/pass.h"
#include "cpu/query.h"
#include "cpu/squares.h"
#include "cpu/visit.h"
#include "cpu/wide/backend.h"
#include "jit/module.h"
#include "pass/joint.h"

/* With fewer rows, a histogram of the response saves no time. */
enum { HISTOGRAM_ROWS = 50000 };

/* The arguments of a call, of which each visitor reads its own. */
typedef struct task {
    const pirls_request *request;
    const pirls_host_code *code;
    const double *beta, *direction; /* in the lineup's order */
    const pirls_squares *squares;   /* or NULL */
    int64_t first;
    double *eta, *square;
} task;

static void release(void *state) {
    pirls_cpu *cpu = state;
    pirls_buffer_free(&cpu->lineup_storage);
    pirls_buffer_free(&cpu->others_storage);
    pirls_buffer_free(&cpu->levels.runs);
    pirls_buffer_free(&cpu->arranged);
    pirls_buffer_free(&cpu->mark_storage);
    pirls_buffer_free(&cpu->query_blocks);
    for (int k = 0; k < 2; k++) pirls_buffer_free(&cpu->turn_storage[k]);
    pirls_free(cpu);
}

static pirls_cpu *attach(pirls_context *context) {
    pirls_attachment *slot = &context->attached[PIRLS_BACKEND_CPU];
    if (slot->state) return slot->state;
    pirls_cpu *cpu = pirls_team_pool(context) ? pirls_alloc_zeros(1, sizeof *cpu) : NULL;
    if (!cpu) return NULL;
    for (unsigned i = 0; i < PIRLS_ORDER_RUN; i++) cpu->marks[i] = pirls_order_of_place(i);
    *slot = (pirls_attachment){cpu, release};
    return cpu;
}

static pirls_status cpu_probe(pirls_context *context, pirls_error *error) {
    (void)context, (void)error;
    return PIRLS_OK;
}

static pirls_cost cpu_cost(const pirls_problem *problem) {
    if (pirls_problem_is_wide(problem)) return pirls_cpu_wide_cost(problem);
    return problem->data->joint ? pirls_joint_cpu_cost(problem) : pirls_cpu_cost(problem);
}

static pirls_status cpu_open(pirls_problem *problem, pirls_error *error) {
    if (pirls_problem_is_wide(problem)) return pirls_cpu_wide_open(problem, false, error);
    pirls_cpu *cpu = attach(problem->context);
    if (!cpu ||
        !pirls_lineup_build(pirls_data_base(problem->data), &cpu->lineup_storage, &cpu->lineup) ||
        !pirls_buffer_reserve(&cpu->arranged,
                              pirls_data_base(problem->data)->columns +
                                  pirls_data_base(problem->data)->block_count + 1,
                              2 * sizeof(double)))
        return PIRLS_FAIL_MEMORY(error);
    cpu->kernels = pirls_tile_kernels_for(pirls_isa_get());
    cpu->code = NULL;
    cpu->masking = (pirls_masking){0};
    cpu->histogram.length = 0;
    problem->state = cpu;
    if (!problem->family || problem->data->joint) return PIRLS_OK;
    pirls_host_expect(problem->family, problem->data->rows);
    return pirls_host_code_get(problem->context, problem->family, problem->curvature, true,
                               &cpu->code, error);
}

static void cpu_close(pirls_problem *problem) {
    if (pirls_problem_is_wide(problem))
        pirls_cpu_wide_close(problem);
    else
        pirls_relay_free(&((pirls_cpu *)problem->state)->levels.relay);
    problem->state = NULL;
}

/* A sweep over the rows of a request that runs the family `evaluations` times on each. */
static pirls_sweep prepare(const pirls_problem *problem, const pirls_request *request,
                           int evaluations, task *task) {
    const pirls_point *point = &request->point;
    pirls_cpu *cpu = problem->state;
    const pirls_lineup *lineup = pirls_cpu_lineup(cpu, point);
    pirls_lineup_arrange(lineup, point->beta, lineup->columns, cpu->arranged.memory);
    task->code = cpu->code;
    task->request = request;
    task->beta = cpu->arranged.memory;
    pirls_sweep sweep = pirls_cpu_sweep(problem, point, lineup, evaluations);
    sweep.task = task;
    return sweep;
}

static int64_t arranged_length(const pirls_lineup *lineup) { return lineup->dense + lineup->cells; }

static void visit_ladder(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
    pirls_row_space *rows = tile->scratch;
    const double *slope = rows->slope;
    pirls_tile_product(tile, task->beta, tile->offset, rows->eta);
    pirls_tile_product(tile, task->direction, tile->zeros, rows->slope);
    for (int i = 0; i < tile->count; i++) {
        double size = 1 + fabs(rows->eta[i]);
        if (fabs(slope[i]) > partial->peak * size && tile->wp[i] > 0)
            partial->peak = fabs(slope[i]) / size;
    }
    for (int k = 0; k < task->request->rungs; k++) {
        tile->kernels->combine(&slope, &task->request->step[k], 1, tile->rows, rows->eta,
                               rows->trial, &tile->ahead);
        pirls_totals totals = pirls_tile_terms(task->code, task->request, tile, rows->trial);
        partial->sum[k] += totals.deviance;
        partial->flags[k] |= totals.flags;
    }
}

static pirls_status ladder(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    const pirls_cpu *cpu = problem->state;
    task task = {0};
    pirls_sweep sweep = prepare(problem, request, (int)request->rungs, &task);
    double *direction = (double *)cpu->arranged.memory + arranged_length(sweep.lineup);
    pirls_lineup_arrange(sweep.lineup, request->direction, sweep.lineup->columns, direction);
    task.direction = direction;
    sweep.visit = visit_ladder;
    sweep.sums = PIRLS_LADDER_RUNGS;
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, problem, &total, error));
    memcpy(reply->ladder.deviance, total->sum, sizeof reply->ladder.deviance);
    memcpy(reply->ladder.flags, total->flags, sizeof reply->ladder.flags);
    reply->ladder.movement = total->peak;
    return PIRLS_OK;
}

static void visit_survey(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    (void)argument;
    tile->kernels->survey(tile->y, tile->wp, tile->offset, tile->rows, partial->sum);
}

static void visit_counting(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    visit_survey(argument, tile, partial);
    pirls_histogram_add(tile->y, tile->count, partial->sum + PIRLS_CPU_SCALARS);
}

static pirls_status survey(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    pirls_cpu *cpu = problem->state;
    bool counts = problem->data->rows >= HISTOGRAM_ROWS && !problem->response.weights.values;
    task task = {0};
    pirls_sweep sweep = prepare(problem, request, 0, &task);
    sweep.visit = counts ? visit_counting : visit_survey;
    if (counts) sweep.sums += PIRLS_HISTOGRAM_SUMS;
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, problem, &total, error));
    if (counts) pirls_histogram_make(total->sum + PIRLS_CPU_SCALARS, &cpu->histogram);
    const double *sum = total->sum;
    reply->survey = (pirls_survey){sum[0] == 0, (int64_t)sum[1], sum[2],
                                   sum[3],      (int64_t)sum[4], (int64_t)sum[5]};
    return PIRLS_OK;
}

static void visit_likelihood(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
    pirls_row_space *rows = tile->scratch;
    const pirls_request *request = task->request;
    const double *eta = tile->zeros;
    if (request->part != PIRLS_LIKELIHOOD_SATURATED) {
        pirls_tile_product(tile, task->beta, tile->offset, rows->eta);
        eta = rows->eta;
    }
    double sums[3] = {0};
    pirls_host_likelihood(task->code, request->point.params, (int)request->part,
                          request->dispersion, tile->count, eta, tile->y, tile->wp, sums);
    for (int k = 0; k < 3; k++) partial->sum[k] += sums[k];
}

static pirls_status likelihood(pirls_problem *problem, const pirls_request *request,
                               pirls_reply *reply, pirls_error *error) {
    const pirls_cpu *cpu = problem->state;
    if (pirls_cpu_has_histogram(cpu, request) && request->part == PIRLS_LIKELIHOOD_SATURATED) {
        reply->likelihood.loglik = pirls_histogram_saturated(
            &cpu->histogram, cpu->code, request->point.params, request->dispersion);
        return PIRLS_OK;
    }
    task task = {0};
    pirls_sweep sweep = prepare(problem, request, 1, &task);
    sweep.visit = visit_likelihood;
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, problem, &total, error));
    reply->likelihood = (pirls_likelihood){total->sum[0], total->sum[1], total->sum[2]};
    return PIRLS_OK;
}

static pirls_status cpu_answer(pirls_problem *problem, const pirls_request *request,
                               pirls_reply *reply, pirls_error *error) {
    static pirls_status (*const kinds[])(pirls_problem *, const pirls_request *, pirls_reply *,
                                         pirls_error *) = {
        survey, pirls_cpu_sums, ladder, likelihood, pirls_cpu_query, pirls_cpu_mask};
    if (pirls_problem_is_wide(problem))
        return pirls_cpu_wide_answer(problem, request, reply, error);
    if (pirls_goes_by_rows(problem, request)) return problem->by_rows(problem, request, reply);
    if (problem->data->joint && request->kind != PIRLS_ASK_SURVEY)
        return pirls_joint_cpu_answer(problem, &((pirls_cpu *)problem->state)->lineup, request,
                                      reply, error);
    return kinds[request->kind](problem, request, reply, error);
}

static void visit_predict(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    (void)partial;
    const task *task = argument;
    pirls_row_space *rows = tile->scratch;
    int64_t at = tile->first - task->first;
    pirls_tile_product(tile, task->beta, tile->zeros, rows->eta);
    memcpy(task->eta + at, rows->eta, tile->count * sizeof(double));
    if (!task->squares) return;
    pirls_squares_write(task->squares, tile, rows + 1, rows->trial);
    memcpy(task->square + at, rows->trial, tile->count * sizeof(double));
}

static pirls_status cpu_predict(pirls_problem *problem, const double *beta, const pirls_root *root,
                                int64_t first, int64_t count, double *eta, double *square,
                                pirls_error *error) {
    if (count == 0) return PIRLS_OK;
    if (pirls_problem_is_wide(problem))
        return pirls_cpu_wide_predict(problem, beta, root, first, count, eta, error);
    pirls_squares squares = {0};
    task task = {.squares = root ? &squares : NULL, .first = first, .eta = eta, .square = square};
    const pirls_request request = {.point.beta = beta};
    pirls_sweep sweep = prepare(problem, &request, 0, &task);
    sweep.response = (pirls_response){0};
    sweep.masking = (pirls_masking){0};
    sweep.first = first;
    sweep.end = first + count;
    sweep.visit = visit_predict;
    sweep.rereads = root;
    if (root && !pirls_squares_make(sweep.lineup, root, &squares)) return PIRLS_FAIL_MEMORY(error);
    sweep.scratch += squares.scratch;
    sweep.row_seconds += squares.row_seconds;
    const pirls_partial *total = NULL;
    pirls_status status = pirls_sweep_run(&sweep, problem, &total, error);
    pirls_free(squares.lines);
    return status;
}

static pirls_status cpu_rows(pirls_context *context, const pirls_family *family,
                             pirls_curvature curvature, const double *params, int64_t count,
                             const double *eta, const double *y, const double *weights,
                             const pirls_rows *out, pirls_error *error) {
    const pirls_host_code *code = NULL;
    PIRLS_TRY(pirls_host_code_get(context, family, curvature, true, &code, error));
    pirls_host_rows(code, params, count, eta, y, weights, out);
    return PIRLS_OK;
}

const pirls_backend_table pirls_cpu_backend = {
    .id = PIRLS_BACKEND_CPU,
    .takes_hunches = true,
    .probe = cpu_probe,
    .cost = cpu_cost,
    .open = cpu_open,
    .close = cpu_close,
    .answer = cpu_answer,
    .predict = cpu_predict,
    .rows = cpu_rows,
};
