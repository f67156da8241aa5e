#include "systems/wide/wide.h"

#include "rows/inspect.h"

/* Parts of a residual's size: the most that a solve for a step leaves, and what one for a
 * projection does. */
static const double LOOSE = 1e-2, FINE = 1e-12;

/* A step that takes less than this part off the objective hardly changes the weights. */
static const double SETTLED = 2e-3;

enum { MOST_FAILURES = 3 };

static pirls_wide *own(const pirls_model *model) { return (pirls_wide *)model; }

typedef struct at {
    const pirls_wide *wide;
    const double *beta;
    bool has_diagonal;
} at;

static double add_penalty(const void *argument, int64_t first, int64_t end) {
    const at *point = argument;
    const double *ridge = point->wide->ridge, *beta = point->beta;
    double sum = 0;
    for (int64_t j = first; j < end; j++)
        if (ridge[j] != 0) sum += ridge[j] * beta[j] * beta[j];
    return sum;
}

static pirls_status penalty(pirls_model *model, const double *beta, double *value) {
    *value = pirls_spread(pirls_model_context(model), model->p, 1e-9, add_penalty,
                          &(at){own(model), beta, false});
    return PIRLS_OK;
}

/* Returns the penalty, or NaN if a sum is not finite. */
static double penalize(const void *argument, int64_t first, int64_t end) {
    const at *point = argument;
    const pirls_model *model = &point->wide->model;
    const double *ridge = point->wide->ridge, *beta = point->beta;
    double *gradient = model->sums.gradient, sum = 0;
    for (int64_t j = first; j < end; j++) {
        gradient[j] -= ridge[j] * beta[j];
        if (point->has_diagonal) model->lengths[j] = sqrt(fabs(model->diagonal[j]) + ridge[j]);
        sum += ridge[j] * beta[j] * beta[j] + 0 * gradient[j] +
               (point->has_diagonal ? 0 * model->lengths[j] : 0);
    }
    return sum;
}

static pirls_status evaluate(pirls_model *model, const double *beta, bool gram) {
    pirls_wide *wide = own(model);
    pirls_run *run = model->run;
    PIRLS_TRY(wide->status);
    PIRLS_TRY(pirls_run_pass(run, &model->point, &model->stage, NULL, &model->sums));
    bool measures = gram && !wide->settled;
    if (gram)
        PIRLS_TRY(pirls_wide_table_of(run)->keep(&run->problem, measures ? model->diagonal : NULL,
                                                 run->error));
    PIRLS_TRY(pirls_inspect_flags(run, model->sums.flags));
    wide->solver.m.current &= !gram;
    wide->mode = model->stage.mode;
    model->objective =
        model->sums.deviance + pirls_spread(pirls_model_context(model), model->p, 4e-9, penalize,
                                            &(at){wide, beta, measures});
    model->finite = pirls_model_is_valid(model->objective, model->sums.flags);
    return PIRLS_OK;
}

pirls_status pirls_wide_ready(pirls_wide *wide, const bool *held) {
    pirls_model *model = &wide->model;
    PIRLS_TRY(wide->status);
    if (!pirls_wide_table_of(model->run)->holds(&model->run->problem))
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    return pirls_preconditioner_build(&wide->solver.m, held);
}

static pirls_status refresh(pirls_model *model) {
    pirls_wide *wide = own(model);
    if (model->rank_known || wide->unpenalized == 0) return wide->status;
    pirls_stage stage = model->stage;
    int mode = wide->mode;
    PIRLS_TRY(pirls_wide_settle_rank(model));
    model->stage.mode = mode;
    pirls_status status = pirls_model_evaluate(model, model->beta, true);
    model->stage = stage;
    return status;
}

static bool is_quadratic(const pirls_model *model) {
    return model->run->traits->canonical && model->stage.barrier == 0 &&
           strcmp(pirls_family_link(model->run->family), "identity") == 0;
}

/* The solves grow closer as Newton's method speeds up, after Eisenstat and Walker (1996). One whose
 * step could end the fit goes all the way. */
static void aim(pirls_wide_goal *goal, double size, void *state) {
    pirls_wide *wide = state;
    const pirls_model *model = &wide->model;
    double unit = pirls_model_unit(model), noise = pirls_model_noise(model);
    double target = fmax(wide->tolerance * wide->tolerance * unit, 16 * noise * noise);
    bool ends = size <= fmax(100 * target, fmax(1e6 * noise * noise, 1e-12 * unit));
    goal->enough = target / 4;
    goal->most = wide->unpenalized > 0 ? LOOSE : 1;
    if (ends)
        goal->part = 0;
    else if (model->stage.barrier > 0) /* a rough step would cross the edge */
        goal->part = FINE;
    else if (wide->size == 0)
        goal->part = LOOSE;
    else
        goal->part = is_quadratic(model) ? 0 : fmin(LOOSE, pow(size / wide->size, 1.5));
}

/* Counts the columns without a penalty whose weights have all vanished. */
static double count_lost(const void *argument, int64_t first, int64_t end) {
    const pirls_wide *wide = argument;
    int64_t count = 0;
    for (int64_t j = first; j < end; j++)
        count += wide->solver.m.scale[j] == 0 && !wide->model.dropped[j];
    return (double)count;
}

static pirls_status solve(pirls_wide *wide, pirls_wide_goal *goal) {
    pirls_model *model = &wide->model;
    PIRLS_TRY(pirls_wide_ready(wide, model->dropped));
    *goal = (pirls_wide_goal){.part = wide->mode == PIRLS_STAGE_START ? LOOSE : FINE,
                              .aim = wide->mode == PIRLS_STAGE_FIT ? aim : NULL,
                              .state = wide};
    return pirls_wide_solve(&wide->solver, model->sums.gradient, model->step, goal);
}

/* Observed weights may be negative. Where the solve shows that, safe ones stand in for a step. */
static pirls_status take_step(pirls_model *model, pirls_step *step) {
    pirls_wide *wide = own(model);
    const pirls_family_traits *traits = model->run->traits;
    pirls_wide_goal goal = {0};
    PIRLS_TRY(refresh(model));
    bool fits = wide->mode == PIRLS_STAGE_FIT;
    bool doubtful = fits && model->stage.weight == PIRLS_WEIGHT_HESSIAN;
    if (!(doubtful && step->damped)) PIRLS_TRY(solve(wide, &goal));
    if (doubtful && !goal.reached) {
        model->stage.weight = PIRLS_WEIGHT_SOLVER;
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
        PIRLS_TRY(solve(wide, &goal));
    }
    wide->size = wide->mode == PIRLS_STAGE_INTERVAL ? 0 : goal.first;
    wide->failures = goal.reached ? 0 : wide->failures + 1;
    step->decrement = goal.gain;
    step->exact = !fits || traits->canonical || model->stage.weight == PIRLS_WEIGHT_HESSIAN;
    step->may_grow = !step->exact;
    step->partial = fits ? !goal.settled : !goal.reached;
    step->singular = wide->unpenalized > 0 &&
                     pirls_spread(pirls_model_context(model), model->p, 1e-9, count_lost, wide) > 0;
    step->lost = wide->failures >= MOST_FAILURES;
    return PIRLS_OK;
}

static void move(const pirls_model *model, double length, double *out) {
    pirls_model_add(model, model->beta, length, model->step, out);
}

static double slope(const pirls_model *model) {
    return pirls_model_dot(model, model->sums.gradient, model->step);
}

/* An old diagonal serves where the ridge bounds the errors, as it does not for a column that may
 * separate. */
static pirls_next_pass plan(pirls_model *model, const pirls_outlook *outlook) {
    pirls_wide *wide = own(model);
    bool intercept = model->run->problem.data->blocks->kind == PIRLS_BLOCK_INTERCEPT;
    wide->settled = wide->unpenalized == (intercept && wide->ridge[0] == 0) &&
                    wide->mode == PIRLS_STAGE_FIT && model->stage.barrier == 0 &&
                    model->run->traits->canonical &&
                    outlook->step->decrement < SETTLED * fabs(model->objective);
    model->stage.weight = pirls_model_weight(model);
    return PIRLS_NEXT_GRAM;
}

static void arrive(pirls_model *model, pirls_next_pass next, double length) {
    (void)next;
    own(model)->settled = false;
    if (length == 0) own(model)->size = own(model)->failures = 0;
}

/* The next step solves. */
static bool factor(pirls_model *model) { return model->finite; }

static void reset(pirls_model *model) { (void)model; }

/* `cancel` refines its answer on the rows, whatever the conditioning. */
static double least(const pirls_model *model) {
    (void)model;
    return 1;
}

static void cancel(pirls_model *model, double *v) {
    own(model)->status = pirls_wide_cancel(own(model), v);
}

static const pirls_system table = {.evaluate = evaluate,
                                   .penalty = penalty,
                                   .step = take_step,
                                   .move = move,
                                   .slope = slope,
                                   .plan = plan,
                                   .arrive = arrive,
                                   .refresh = refresh,
                                   .factor = factor,
                                   .reset = reset,
                                   .settle_rank = pirls_wide_settle_rank,
                                   .least = least,
                                   .cancel = cancel};

static double count_zeros(const void *values, int64_t first, int64_t end) {
    int64_t count = 0;
    for (int64_t j = first; j < end; j++) count += ((const double *)values)[j] == 0;
    return (double)count;
}

/* It takes no subsamples, so the solver has the vectors of those. */
pirls_status pirls_wide_init(pirls_wide *wide, pirls_run *run, const double *ridge, int64_t limit,
                             double *memory) {
    int p = (int)run->problem.data->columns;
    pirls_model *model = &wide->model;
    run->reads_all = true;
    pirls_model_init(model, &table, run, p, memory);
    wide->ridge = ridge;
    wide->unpenalized = (int64_t)pirls_spread(run->problem.context, p, 1e-9, count_zeros, ridge);
    wide->held = (bool *)(memory + PIRLS_MODEL_SIZE(p) + p);
    wide->solver = (pirls_wide_solver){.m = {.run = run,
                                             .ridge = ridge,
                                             .diagonal = model->diagonal,
                                             .scale = memory + PIRLS_MODEL_SIZE(p)},
                                       .limit = limit,
                                       .residual = model->ridge,
                                       .direction = model->tilt.whole,
                                       .image = model->tilt.part};
    return pirls_preconditioner_init(&wide->solver.m);
}

void pirls_wide_free(pirls_wide *wide) { pirls_preconditioner_free(&wide->solver.m); }
