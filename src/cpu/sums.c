/* The pass: the deviance, the gradient and the Gram matrix. A large factor is kept apart from the
 * other columns, which then go through it as a design of their own. */
#include <string.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/widest.h"
#include "cpu/events.h"
#include "cpu/moments.h"
#include "cpu/turn.h"
#include "cpu/visit.h"

enum { DEVIANCE, PEARSON, PRIOR_WEIGHT, ORDER, VARIED };

typedef struct task {
    const pirls_request *request;
    const pirls_host_code *code;
    const pirls_block *apart; /* or NULL */
    const pirls_data *data;   /* the other columns */
    pirls_lineup lineup;      /* theirs */
    const double *beta;       /* in its order */
    const double *marks;      /* NULL if the order is not wanted */
    bool turns;
    pirls_turn turn;
    pirls_moments moments;
    pirls_levels levels;
    const pirls_hunch *hunch; /* to check, or NULL */
    int hunch_at;             /* among the dense columns */
} task;

/* Only a Gram pass has every dense column in hand. */
static void take_up_hunch(const pirls_hunch *hunch, task *task) {
    const pirls_request *request = task->request;
    const pirls_point *point = &request->point;
    if (hunch->value == 0 || hunch->proved || point->intercept_only || point->stride > 1) return;
    for (int k = 0; k < task->lineup.dense; k++)
        if (pirls_other_column(&request->eliminated, task->lineup.column[k]) == hunch->column)
            task->hunch = hunch, task->hunch_at = k;
}

static bool belies_hunch(const task *task, const pirls_tile *tile) {
    const char *bytes = (const char *)tile->x[task->hunch_at];
    return tile->x[task->hunch_at][0] != task->hunch->value ||
           memcmp(bytes, bytes + sizeof(double), (tile->count - 1) * sizeof(double)) != 0;
}

_Static_assert(PIRLS_ORDER_RUN % PIRLS_TILE_ROWS == 0, "a tile lies within one run of marks");

static double tile_order(const task *task, pirls_tile *tile) {
    const pirls_row_space *rows = tile->scratch;
    const double *both[] = {rows->eta, rows->g};
    const double *marks = task->marks + tile->first % PIRLS_ORDER_RUN;
    double sums[2] = {0};
    tile->kernels->dots(both, 2, tile->rows, marks, sums, &tile->ahead);
    if (tile->wp != tile->ones)
        sums[1] += tile->kernels->weightless(tile->y, tile->wp, marks, tile->rows);
    return pirls_order_of_run(tile->first) * (sums[0] + PIRLS_ORDER_SHARE * sums[1]);
}

static void visit(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
    const pirls_point *point = &task->request->point;
    pirls_row_space *rows = tile->scratch;
    pirls_tile_product(tile, task->beta, tile->offset, rows->eta);
    if (task->apart) pirls_tile_add_apart(tile, task->apart, point->beta, rows->eta);
    pirls_totals totals = pirls_tile_terms(task->code, task->request, tile, rows->eta);
    for (int i = 0; point->events_only && i < tile->count; i++)
        if (tile->y[i] == point->usual) rows->g[i] = 0;
    partial->sum[DEVIANCE] += totals.deviance;
    partial->sum[PEARSON] += totals.pearson;
    partial->sum[PRIOR_WEIGHT] += totals.prior_weight;
    if (task->marks) partial->sum[ORDER] += tile_order(task, tile);
    partial->flags[0] |= totals.flags;
    if (task->hunch) partial->sum[VARIED] += belies_hunch(task, tile);
    char *rest = (char *)(rows + 1);
    pirls_tile turned, *columns = task->turns ? &turned : tile;
    if (task->turns) turned = pirls_turn_tile(&task->turn, tile, rest + task->moments.scratch);
    pirls_moments_add(&task->moments, columns, rows->g, rows->w, rest,
                      partial->sum + PIRLS_CPU_SCALARS);
    if (task->turns) tile->ahead = turned.ahead;
    if (task->apart) pirls_levels_add(&task->levels, tile, columns, rows->g, rows->w, partial);
}

static void visit_census(const void *argument, pirls_tile *tile, pirls_partial *partial) {
    const task *task = argument;
    pirls_row_space *rows = tile->scratch;
    pirls_moments_add(&task->moments, tile, tile->wp, tile->wp, (char *)(rows + 1),
                      partial->sum + PIRLS_CPU_SCALARS);
    if (task->apart) pirls_levels_add(&task->levels, tile, tile, tile->wp, tile->wp, partial);
}

static pirls_status add_events(pirls_problem *problem, const pirls_request *request,
                               pirls_sums *sums, pirls_error *error) {
    const pirls_cpu *cpu = problem->state;
    pirls_sweep sweep = pirls_cpu_sweep(problem, &request->point, &pirls_intercept_lineup, 0);
    const pirls_events events = {problem->data, cpu->code, &request->point, &request->stage};
    pirls_events_prepare(&events, &sweep);
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, problem, &total, error));
    memcpy(sums->gradient, total->sum, sweep.sums * sizeof(double));
    return PIRLS_OK;
}

static const pirls_block *choose_apart(const pirls_data *data, const pirls_request *request) {
    if (request->point.intercept_only || pirls_request_is_whole(request)) return NULL;
    const pirls_block *widest = pirls_data_widest(data);
    return request->eliminated.width || pirls_cpu_is_large(widest) ? widest : NULL;
}

/* The place for the values of the other columns, in their own order. */
static double *others_room(const pirls_cpu *cpu, const task *task) {
    return (double *)cpu->arranged.memory + task->lineup.dense + task->lineup.cells;
}

/* Sets the task's columns and their coefficients. False if there is no memory. */
static bool take_columns(const pirls_problem *problem, task *task) {
    pirls_cpu *cpu = problem->state;
    const pirls_request *request = task->request;
    const pirls_block *apart = task->apart;
    const double *beta = request->point.beta;
    task->data = apart ? pirls_data_others(problem->data) : problem->data;
    task->lineup = *pirls_cpu_lineup(cpu, &request->point);
    if (apart) {
        if (!task->data || !pirls_lineup_build(task->data, &cpu->others_storage, &task->lineup))
            return false;
        int64_t before = apart->first, after = task->data->columns - before;
        double *own = others_room(cpu, task);
        pirls_copy(before, beta, own);
        pirls_copy(after, beta + before + apart->width, own + before);
        beta = own;
    }
    pirls_lineup_arrange(&task->lineup, beta, task->lineup.columns, cpu->arranged.memory);
    task->beta = cpu->arranged.memory;
    task->turns = request->transform || request->eliminated.centred;
    return !task->turns ||
           pirls_turn_make(problem->context, task->data, &task->lineup, request->transform,
                           &request->eliminated, cpu->turn_storage, &task->turn);
}

static pirls_sweep plan_sweep(const pirls_problem *problem, task *task) {
    const pirls_point *point = &task->request->point;
    bool gram = task->request->gram;
    pirls_sweep sweep = pirls_cpu_sweep(problem, point, &task->lineup, 1);
    if (!task->request->unordered && !point->intercept_only)
        task->marks = ((const pirls_cpu *)problem->state)->marks;
    task->moments = pirls_moments_lay_out(task->turns ? &task->turn.lineup : sweep.lineup, gram);
    if (gram && task->request->rough) pirls_moments_roughen(&task->moments);
    if (gram) take_up_hunch(&problem->hunch, task);
    sweep.visit = task->request->mask.census > 2 ? visit_census : visit;
    sweep.task = task;
    sweep.apart = task->apart;
    sweep.rereads = gram || task->turns;
    sweep.sums += task->moments.length;
    sweep.scratch += task->moments.scratch + task->turn.scratch;
    sweep.row_seconds += task->turn.row_seconds;
    if (gram) sweep.row_seconds += pirls_cpu_gram_seconds(task->moments.lineup);
    return sweep;
}

static void write_sums(const pirls_cpu *cpu, const task *task, const pirls_partial *total,
                       pirls_sums *sums) {
    const pirls_block *apart = task->apart;
    sums->deviance = total->sum[DEVIANCE];
    sums->pearson = total->sum[PEARSON];
    sums->prior_weight = total->sum[PRIOR_WEIGHT];
    sums->order = total->sum[ORDER];
    sums->flags = total->flags[0];
    double *gradient = apart ? others_room(cpu, task) : sums->gradient;
    pirls_moments_write(&task->moments, total->sum + PIRLS_CPU_SCALARS, gradient, sums->gram);
    if (!apart) return;
    int64_t before = apart->first, after = task->data->columns - before;
    pirls_copy(before, gradient, sums->gradient);
    pirls_copy(after, gradient + before, sums->gradient + before + task->levels.width);
}

pirls_status pirls_cpu_sums(pirls_problem *problem, const pirls_request *request,
                            pirls_reply *reply, pirls_error *error) {
    const pirls_point *point = &request->point;
    pirls_sums *sums = &reply->sums;
    pirls_cpu *cpu = problem->state;
    task task = {
        .request = request, .code = cpu->code, .apart = choose_apart(problem->data, request)};
    if (point->events_only && !task.apart) return add_events(problem, request, sums, error);
    if (pirls_cpu_has_histogram(cpu, request) && point->intercept_only && point->stride <= 1 &&
        !problem->response.offset.values) {
        pirls_histogram_pass(&cpu->histogram, cpu->code, point, &request->stage, sums);
        return PIRLS_OK;
    }
    if (!take_columns(problem, &task)) return PIRLS_FAIL_MEMORY(error);
    pirls_sweep sweep = plan_sweep(problem, &task);
    if (task.apart && !pirls_levels_begin(&task.levels, problem->context, &sweep,
                                          task.moments.lineup, &request->eliminated, sums->cells,
                                          sums->gradient + task.apart->first, &cpu->levels))
        return PIRLS_FAIL_MEMORY(error);
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_sweep_run(&sweep, problem, &total, error));
    if (task.hunch) problem->hunch.proved = total->sum[VARIED] == 0;
    write_sums(cpu, &task, total, sums);
    if (task.apart && !pirls_levels_end(&task.levels, problem->context, total))
        return PIRLS_FAIL_MEMORY(error);
    return PIRLS_OK;
}
