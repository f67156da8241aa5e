#include "systems/mixed/mixed.h"

#include <sys/param.h>

#include "base/quad.h"
#include "base/team.h"

enum { TASKS = 16, TASK_EFFECTS = 2048 };

/* Work on a matrix that has a line of `width` values for each effect. */
typedef struct lines {
    const pirls_mixed *system;
    const double *matrix, *v;
    double *out;
    int tasks;
} lines;

static int run_lines(void (*work)(void *, int), lines l, double each) {
    const pirls_roster *roster = l.system->roster;
    l.tasks = (int)MIN(TASKS, roster->effects / TASK_EFFECTS + 1);
    pirls_team_run(l.system->effects.context,
                   5e-10 * (double)roster->effects * roster->width * each, l.tasks, work, &l);
    return l.tasks;
}

#define EACH_LINE(e, l, task)                                                                      \
    for (int64_t e = (l)->system->roster->effects * (task) / (l)->tasks,                           \
                 end = (l)->system->roster->effects * ((task) + 1) / (l)->tasks;                   \
         (e) < end; (e)++)

/* y += alpha x, in whole quads. */
static inline void add_quads(int64_t count, double alpha, const double *restrict x,
                             double *restrict y) {
    for (int64_t j = 0; j < count; j += PIRLS_QUAD)
        for (int k = 0; k < PIRLS_QUAD; k++) y[j + k] += alpha * x[j + k];
}

static double *part_of(const pirls_mixed *s, int task) {
    return s->parts + task * (s->roster->width * (int64_t)s->roster->width + 16);
}

static void gather_task(void *argument, int task) {
    const lines *l = argument;
    int64_t width = l->system->roster->width;
    double *sum = part_of(l->system, task);
    pirls_clear(width, sum);
    EACH_LINE(e, l, task) add_quads(width, l->v[e], l->matrix + e * width, sum);
}

static void scatter_task(void *argument, int task) {
    const lines *l = argument;
    int width = l->system->roster->width;
    EACH_LINE(e, l, task) l->out[e] += pirls_dot(width, l->matrix + e * width, l->v);
}

/* The upper triangle of X'WZ times the matrix. */
static void explain_task(void *argument, int task) {
    const lines *l = argument;
    const pirls_roster *roster = l->system->roster;
    int64_t width = roster->width;
    double *sum = part_of(l->system, task);
    pirls_clear(width * width, sum);
    EACH_LINE(e, l, task)
    for (int64_t j = 0; j < roster->columns; j++)
        add_quads(j + 1, l->matrix[e * width + j], roster->cross + e * width, sum + j * width);
}

static void turn_task(void *argument, int task) {
    const lines *l = argument;
    int64_t width = l->system->roster->width;
    double *line = part_of(l->system, task);
    EACH_LINE(e, l, task) {
        double *out = l->out + e * width;
        pirls_copy(width, out, line);
        pirls_clear(width, out);
        for (int64_t j = 0; j < l->system->roster->columns; j++) {
            int64_t left = j / PIRLS_QUAD * PIRLS_QUAD;
            add_quads(width - left, line[j], l->matrix + j * width + left, out + left);
        }
    }
}

void pirls_mixed_gather(const pirls_mixed *s, double factor, const double *v, double *out) {
    int tasks = run_lines(gather_task, (lines){.system = s, .matrix = s->roster->cross, .v = v}, 1);
    for (int k = 0; k < tasks; k++) pirls_axpy(s->roster->width, factor, part_of(s, k), out);
}

void pirls_mixed_scatter(const pirls_mixed *s, const double *x, double *v) {
    (void)run_lines(scatter_task, (lines){s, s->roster->cross, x, v, 0}, 1);
}

bool pirls_mixed_reduce(pirls_mixed *s) {
    const pirls_roster *roster = s->roster;
    int width = roster->width, square = width * width;
    pirls_spread_copy(s->effects.context, roster->effects * width, roster->cross, s->spread);
    pirls_effects_solve(&s->effects, width, s->spread);
    int tasks = run_lines(explain_task, (lines){.system = s, .matrix = s->spread}, width);
    pirls_copy(square, s->gram, s->schur);
    for (int k = 0; k < tasks; k++) pirls_axpy(square, -1, part_of(s, k), s->schur);
    for (int64_t k = 0; k < s->penalty.rows; k++) {
        const double *row = s->penalty.root + k * width;
        for (int64_t j = 0; j < roster->columns; j++)
            add_quads(j + 1, s->penalty.lambda[k] * row[j], row, s->schur + j * width);
    }
    pirls_copy(square, s->schur, s->columns.r);
    pirls_cholesky_factor(&s->columns, s->model.dropped, 0, PIRLS_LOST_PIVOT, NULL);
    pirls_cholesky_root(&s->columns, s->root);
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < width; i++) s->turned_root[i * width + j] = s->root[j * width + i];
    (void)run_lines(turn_task, (lines){s, s->turned_root, NULL, s->spread, 0}, width);
    return s->columns.weak == 0;
}

void pirls_mixed_solve(const pirls_mixed *s, double *v) {
    int width = s->roster->width;
    pirls_effects_solve(&s->effects, 1, v + width);
    if (!s->joint) {
        pirls_clear(width, v);
        return;
    }
    pirls_mixed_gather(s, -1, v + width, v);
    pirls_upper_transposed_times(width, s->root, v);
    for (int j = 0; j < width; j++) s->line[j] = -v[j];
    (void)run_lines(scatter_task, (lines){s, s->spread, s->line, v + width, 0}, 1);
    pirls_upper_times(width, s->root, v);
}

double pirls_mixed_penalize(const pirls_mixed *s, int first, int end, const double *beta,
                            double factor, double *pull) {
    int width = s->roster->width;
    double sum = 0;
    for (int64_t k = first; k < end; k++) {
        const double *row = s->penalty.root + k * width;
        double value = s->penalty.image[k] + pirls_dot(width, row, beta);
        sum += s->penalty.lambda[k] * value * value;
        if (pull) pirls_axpy(width, factor * s->penalty.lambda[k] * value, row, pull);
    }
    return sum;
}

static pirls_status penalty(pirls_model *model, const double *beta, double *value) {
    const pirls_mixed *s = (pirls_mixed *)model;
    *value = pirls_mixed_penalize(s, 0, s->penalty.rows, beta, 0, NULL);
    for (int k = 0; k < s->roster->terms; k++) {
        const pirls_roster_term *term = &s->roster->term[k];
        const double *b = beta + s->roster->width + term->first;
        *value += s->effects.lambda[k] * pirls_spread_dot(s->effects.context, term->levels, b, b);
    }
    return PIRLS_OK;
}

static pirls_status evaluate(pirls_model *model, const double *beta, bool gram) {
    pirls_mixed *s = (pirls_mixed *)model;
    double value = 0;
    gram &= !(s->linear && s->measured);
    model->sums.gram = gram ? s->gram : NULL;
    PIRLS_TRY(pirls_run_pass(model->run, &model->point, &model->stage, NULL, &model->sums));
    s->measured |= gram;
    s->factored &= !gram;
    PIRLS_TRY(penalty(model, beta, &value));
    model->objective = model->sums.deviance + value;
    model->finite = pirls_model_is_valid(model->objective, (unsigned)model->sums.flags);
    (void)pirls_mixed_penalize(s, 0, s->penalty.rows, beta, -1, model->sums.gradient);
    for (int k = 0; k < s->roster->terms; k++) {
        int64_t first = s->roster->width + s->roster->term[k].first;
        double *gradient = model->sums.gradient + first;
        pirls_spread_add(s->effects.context, s->roster->term[k].levels, gradient,
                         -s->effects.lambda[k], beta + first, gradient);
    }
    return PIRLS_OK;
}

static bool factor(pirls_mixed *s) {
    if (!s->factored)
        s->factored = pirls_effects_factor(&s->effects) && (!s->joint || pirls_mixed_reduce(s));
    return s->factored;
}

static double slope(const pirls_model *model) {
    return pirls_model_dot(model, model->sums.gradient, model->step);
}

/* Observed weights that do badly, or are not positive definite, give way to safe ones. */
static pirls_status step(pirls_model *model, pirls_step *step) {
    pirls_mixed *s = (pirls_mixed *)model;
    bool canonical = model->run->traits->canonical;
    if (!canonical && (step->damped || !factor(s))) {
        model->stage.weight = PIRLS_WEIGHT_SOLVER;
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    }
    step->exact = model->stage.weight != PIRLS_WEIGHT_SOLVER;
    step->may_grow = true;
    step->lost = step->partial = !factor(s);
    if (step->lost) {
        pirls_model_clear(model, model->step);
    } else {
        pirls_model_copy(model, model->sums.gradient, model->step);
        pirls_mixed_solve(s, model->step);
    }
    step->decrement = slope(model);
    return PIRLS_OK;
}

static void move(const pirls_model *model, double length, double *out) {
    pirls_model_add(model, model->beta, length, model->step, out);
}

static pirls_next_pass plan(pirls_model *model, const pirls_outlook *outlook) {
    (void)outlook;
    model->stage.weight = pirls_model_weight(model);
    return PIRLS_NEXT_GRAM;
}

static void arrive(pirls_model *model, pirls_next_pass plan, double length) {
    (void)model, (void)plan, (void)length;
}

static const pirls_system mixed_system = {.evaluate = evaluate,
                                          .penalty = penalty,
                                          .step = step,
                                          .move = move,
                                          .slope = slope,
                                          .plan = plan,
                                          .arrive = arrive};

pirls_status pirls_mixed_init(pirls_mixed *s, pirls_run *run, pirls_roster *roster,
                              int penalty_rows) {
    int64_t width = roster->width, square = width * width, p = width + roster->effects;
    s->roster = roster;
    PIRLS_TRY(pirls_effects_init(&s->effects, roster, run->table, run->error));
    s->columns = (pirls_cholesky){.p = roster->width, .context = s->effects.context};
    s->penalty.rows = penalty_rows;
    const struct {
        double **array;
        int64_t size;
    } parts[] = {{&s->gram, square},
                 {&s->schur, square},
                 {&s->root, square},
                 {&s->turned_root, square},
                 {&s->columns.r, square},
                 {&s->columns.scale, width},
                 {&s->columns.work, width},
                 {&s->line, width},
                 {&s->parts, TASKS * (square + 16)},
                 {&s->penalty.root, penalty_rows * width},
                 {&s->penalty.image, penalty_rows},
                 {&s->penalty.lambda, penalty_rows},
                 {&s->spread, roster->effects * width}};
    int64_t total = 0;
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) total += parts[k].size;
    double *memory = pirls_alloc(total + PIRLS_MODEL_SIZE(p), sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(run->error);
    pirls_clear(total - roster->effects * width, memory);
    for (size_t k = 0; k < sizeof parts / sizeof *parts; memory += parts[k++].size)
        *parts[k].array = memory;
    pirls_model_init(&s->model, &mixed_system, run, (int)p, memory);
    for (int j = 0; j < width; j++) {
        s->model.dropped[j] = j >= roster->columns;
        s->model.lengths[j] = 1;
    }
    return PIRLS_OK;
}

void pirls_mixed_free(pirls_mixed *s) {
    pirls_effects_free(&s->effects);
    pirls_free(s->gram);
}
