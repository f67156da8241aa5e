#include "cpu/joint/pass.h"

#include "base/algebra.h"
#include "base/error.h"
#include "base/team.h"
#include "cpu/cost.h"
#include "cpu/joint/sums.h"
#include "jit/likelihood/code.h"

/* A partial's sums start with these, or with a deviance for each rung. */
enum { DEVIANCE, PEARSON, PRIOR_WEIGHT, SCALARS = PIRLS_LADDER_RUNGS };

/* For each eta of a row: a guess at the family's time, and what a product with a column takes. */
static const double TERM = 10e-9, PRODUCT = 0.1e-9, CELL = 2e-9;

typedef struct task {
    const pirls_request *request;
    pirls_likelihood_code code;
    pirls_joint_layout layout;
    pirls_joint_sums sums;
    double *beta, *direction; /* arranged */
} task;

static double total_of(pirls_tile *tile, const double *values) {
    double sum = 0;
    tile->kernels->dots(&values, 1, tile->rows, tile->ones, &sum, &tile->ahead);
    return sum;
}

static pirls_joint_tile load(const task *task, pirls_tile *tile) {
    pirls_joint_tile in = pirls_joint_load(&task->layout, tile);
    in.terms.code = &task->code;
    in.terms.stage = &task->request->stage;
    pirls_clear(tile->rows - tile->count, in.terms.values + tile->count);
    return in;
}

/* Zero times an eta is NaN unless that is finite. */
static unsigned evaluate(const pirls_joint_tile *in, bool slopes, double *deviance) {
    pirls_tile *tile = in->tile;
    double check = 0;
    for (int64_t k = 0; k < in->layout->etas; k++) {
        const double *eta = in->eta + k * tile->pitch;
        tile->kernels->dots(&eta, 1, tile->rows, tile->zeros, &check, &tile->ahead);
    }
    pirls_terms_find(&in->terms, slopes);
    *deviance -= 2 * total_of(tile, in->terms.values);
    return check == 0 ? 0 : PIRLS_STAGE_BAD_ETA;
}

static void visit_check(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    pirls_joint_tile in = load(argument, tile);
    double *sum = partial->sum;
    sum[PRIOR_WEIGHT] += total_of(tile, tile->wp);
    partial->flags[0] |= pirls_terms_check(&in.terms, &sum[PEARSON], &sum[DEVIANCE], sum + SCALARS);
}

static void visit_sums(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
    pirls_joint_tile in = load(task, tile);
    pirls_joint_product(&in, task->beta, !task->request->point.skip_offset, in.eta);
    partial->flags[0] |= evaluate(&in, true, &partial->sum[DEVIANCE]);
    partial->sum[PRIOR_WEIGHT] += total_of(tile, tile->wp);
    pirls_joint_sums_add(&task->sums, &in, partial->sum + SCALARS);
}

static void visit_ladder(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
    pirls_joint_tile in = load(task, tile);
    int64_t length = (int64_t)task->layout.etas * tile->pitch;
    double *origin = in.rest, *slopes = origin + length;
    pirls_joint_product(&in, task->beta, !task->request->point.skip_offset, origin);
    pirls_joint_product(&in, task->direction, false, slopes);
    for (int64_t top = 0; top < length; top += tile->pitch)
        for (int i = 0; i < tile->count; i++) {
            double size = 1 + fabs(origin[top + i]), slope = fabs(slopes[top + i]);
            if (slope > partial->peak * size && tile->wp[i] > 0) partial->peak = slope / size;
        }
    for (int rung = 0; rung < task->request->rungs; rung++) {
        for (int64_t top = 0; top < length; top += tile->pitch) {
            const double *slope = slopes + top;
            tile->kernels->combine(&slope, &task->request->step[rung], 1, tile->rows, origin + top,
                                   in.eta + top, &tile->ahead);
        }
        partial->flags[rung] |= evaluate(&in, false, &partial->sum[rung]);
    }
}

/* The seconds of a row, from the mean numbers of dense columns and of cells behind an eta. */
static pirls_cost row_cost(const pirls_data *data, const pirls_lineup *lineup) {
    const pirls_joint *joint = data->joint;
    double etas = pirls_joint_etas(joint), dense = 1, cells = 0;
    if (lineup != &pirls_intercept_lineup) {
        pirls_lineup all = pirls_lineup_measure(data, false);
        dense = all.dense / etas;
        cells = (all.factor_count + all.row_entries) / etas;
    }
    double gradient =
        pirls_cpu_gradient_seconds(lineup) + etas * (TERM + 2 * (PRODUCT * dense + CELL * cells));
    double pair = CELL + PRODUCT * dense * dense / 4 + CELL / 2 * cells * (2 * dense + cells);
    return (pirls_cost){.gram_pass = gradient + etas * (etas + 1) / 2 * pair,
                        .gradient_pass = gradient};
}

/* As in pirls_cpu_cost, the ratios are the same to the bit at any number of threads. */
pirls_cost pirls_joint_cpu_cost(const pirls_problem *problem) {
    pirls_lineup lineup = pirls_lineup_measure(problem->data->joint->base, false);
    pirls_cost row = row_cost(problem->data, &lineup);
    double rows = (double)problem->data->rows, p = (double)problem->data->columns;
    double share =
        pirls_cost_round(1.0 / pirls_team_threads(problem->context, rows * row.gram_pass));
    return (pirls_cost){.gram_pass = share * pirls_cost_round(rows * row.gram_pass + CELL * p * p),
                        .gradient_pass = share * pirls_cost_round(rows * row.gradient_pass)};
}

static pirls_sweep prepare(const pirls_problem *problem, task *task) {
    const pirls_request *request = task->request;
    const pirls_joint_layout *layout = &task->layout;
    pirls_cost cost = row_cost(problem->data, layout->lineup);
    pirls_sweep sweep = {.lineup = layout->lineup,
                         .kernels = pirls_tile_kernels_for(pirls_isa_get()),
                         .response = problem->response,
                         .end = problem->data->rows,
                         .stride = request->point.stride > 1 ? request->point.stride : 1,
                         .rereads = true,
                         .row_seconds = request->gram ? cost.gram_pass : cost.gradient_pass,
                         .task = task,
                         .sums = SCALARS,
                         .scratch = layout->scratch};
    pirls_joint_arrange(layout, request->point.beta, task->beta);
    if (request->kind == PIRLS_ASK_LADDER) {
        pirls_joint_arrange(layout, request->direction, task->direction);
        sweep.visit = visit_ladder;
        sweep.row_seconds *= (double)request->rungs / 2;
        sweep.scratch += 2 * sizeof(double) * layout->etas * PIRLS_MAX_PITCH;
        return sweep;
    }
    task->sums = pirls_joint_sums_lay_out(layout, request);
    sweep.visit = request->stage.mode == PIRLS_STAGE_START ? visit_check : visit_sums;
    sweep.sums += task->sums.length;
    sweep.scratch += task->sums.scratch;
    return sweep;
}

static pirls_status run(const pirls_problem *problem, task *task, pirls_reply *reply,
                        pirls_error *error) {
    pirls_sweep sweep = prepare(problem, task);
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, problem, &total, error));
    if (task->request->kind == PIRLS_ASK_LADDER) {
        memcpy(reply->ladder.deviance, total->sum, sizeof reply->ladder.deviance);
        memcpy(reply->ladder.flags, total->flags, sizeof reply->ladder.flags);
        reply->ladder.movement = total->peak;
        return PIRLS_OK;
    }
    pirls_sums *sums = &reply->sums;
    sums->deviance = total->sum[DEVIANCE];
    sums->pearson = total->sum[PEARSON];
    sums->prior_weight = total->sum[PRIOR_WEIGHT];
    sums->flags = total->flags[0];
    pirls_joint_sums_write(&task->sums, total->sum + SCALARS, sums->gradient, sums->gram);
    return PIRLS_OK;
}

pirls_status pirls_joint_cpu_answer(const pirls_problem *problem, const pirls_lineup *lineup,
                                    const pirls_request *request, pirls_reply *reply,
                                    pirls_error *error) {
    task task = {.request = request};
    PIRLS_TRY(pirls_likelihood_open(problem->context, problem->family, true,
                                    problem->data->rows /
                                        (request->point.stride > 1 ? request->point.stride : 1),
                                    &task.code, error));
    if (pirls_joint_lay_out(problem->data, problem->family,
                            request->point.intercept_only ? NULL : lineup, request->transform,
                            &task.layout))
        task.beta = pirls_alloc(task.layout.width, 2 * sizeof(double));
    if (task.beta) task.direction = task.beta + task.layout.width;
    pirls_status status = task.beta ? run(problem, &task, reply, error) : PIRLS_FAIL_MEMORY(error);
    pirls_free(task.beta);
    pirls_joint_layout_free(&task.layout);
    return status;
}
