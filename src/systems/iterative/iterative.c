#include "systems/iterative/iterative.h"

#include "base/algebra.h"
#include "linalg/blas.h"
#include "systems/iterative/lanes.h"

/* Parts of a squared length. A solve for a step leaves from LOOSE to ROUGH of its residual, less
 * as Newton's method gets nearer, and one for the covariance leaves FINE. The centres need not come
 * much nearer than those parts of Z either. */
static const double LOOSE = 1e-3, ROUGH = 1e-8, FINE = 1e-16;
/* A pivot under the first part of what the pass measured has lost too many digits, and one under
 * the second may be all error. */
static const double CANCELLED = 1e-4, UNTRUSTED = 1e-7;
/* Parts of a column's terms: under the first it is aliased, and under the second rounding. */
static const double ALIASED = 1e-10, ROUNDED = 1e-14;

enum { MOST_ROUNDS = 12, MOST_FAILURES = 3, LOOSE_STEPS = 4 };

static pirls_iterative *own(const pirls_model *model) { return (pirls_iterative *)model; }

/* Counts the stranded levels, or gives NaN if some sum is not finite. */
static double find_lengths(const void *argument, int64_t first, int64_t end) {
    const pirls_model *model = argument;
    double count = 0;
    for (int64_t j = first, q = own(model)->panel->q; j < end; j++) {
        double diagonal = model->diagonal[j], pull = fabs(model->sums.gradient[j]);
        model->lengths[j] = sqrt(fabs(diagonal));
        count += (j >= q && diagonal <= 1e-290 && pull > 1e-100) + 0 * (diagonal + pull);
    }
    return count;
}

/* Adds the penalty to an evaluation. */
static void penalize(pirls_iterative *system, const double *beta, bool gram) {
    pirls_model *model = &system->model;
    const pirls_penalty *penalty = system->penalty;
    pirls_panel_sums *sums = &system->panel->sums;
    int q = penalty->p, rank = penalty->rank;
    model->objective += pirls_penalty_value(penalty, beta, system->pull);
    pirls_axpy(q, -1, system->pull, model->sums.gradient);
    pirls_upper_transposed_times(q, sums->transform, system->pull);
    pirls_axpy(q, -1, system->pull, sums->gradient);
    for (size_t j = 0; j < (size_t)q; j++)
        model->lengths[j] = sqrt(fabs(sums->diagonal[j]) + penalty->matrix[j * (q + 1)]);
    if (!gram) return;
    pirls_copy((size_t)rank * q, penalty->root, penalty->work);
    pirls_dtrmm(rank, q, sums->transform, q, penalty->work, rank);
    pirls_dsyrk(q, rank, 1, penalty->work, rank, 1, sums->gram, q);
}

static pirls_status evaluate(pirls_model *model, const double *beta, bool gram) {
    pirls_iterative *system = own(model);
    pirls_panel_sums *sums = &system->panel->sums;
    model->sums.gram = gram ? sums->gram : NULL;
    PIRLS_TRY(pirls_run_pass(model->run, &model->point, &model->stage, NULL, &model->sums));
    system->solved = false;
    system->conjugate.current &= system->settled && model->stage.mode == PIRLS_STAGE_FIT;
    system->mode = model->stage.mode;
    model->objective = model->sums.deviance;
    model->finite = pirls_model_is_valid(model->objective, model->sums.flags);
    double stranded = pirls_spread(pirls_model_context(model), model->p, 3e-9, find_lengths, model);
    system->stranded = stranded > 0;
    if (system->penalty) penalize(system, beta, gram);
    model->finite &= isfinite(stranded + model->objective);
    return PIRLS_OK;
}

static pirls_status penalty(pirls_model *model, const double *beta, double *value) {
    *value = own(model)->penalty ? pirls_penalty_value(own(model)->penalty, beta, NULL) : 0;
    return PIRLS_OK;
}

static void reset(pirls_model *model) {
    pirls_iterative *system = own(model);
    pirls_panel *panel = system->panel;
    size_t q = panel->q;
    pirls_clear(q * q, panel->sums.transform);
    for (size_t j = 0; j < q; j++) panel->sums.transform[j * (q + 1)] = 1;
    memset(panel->sums.centres, 0, panel->blocks * panel->rest * sizeof(pirls_quad));
    system->settled = false;
    system->failures = system->steps = 0;
    system->part = ROUGH;
}

/* If the evaluation is solved already, this goes on from there. */
static pirls_status solve_levels(pirls_iterative *system, double part) {
    const pirls_panel *panel = system->panel;
    int64_t q = panel->q, rest = panel->rest;
    for (int j = 0; j < q; j++) {
        system->sizes[j] = 0;
        for (int k = 0; k <= j; k++)
            system->sizes[j] += fabs(panel->sums.transform[j * q + k]) * system->model.lengths[k];
    }
    if (!system->solved)
        memcpy(system->residuals, panel->sums.pulls, panel->blocks * rest * sizeof(pirls_quad));
    system->reached = true;
    for (int b = 0; b < panel->blocks; b++) {
        pirls_accuracy accuracy = {.part = part, .noise = {PIRLS_ROUNDING * panel->sums.noise}};
        for (int lane = b == 0, j = b * PIRLS_QUAD + lane - 1; lane < PIRLS_QUAD && j < q;
             lane++, j++) {
            double square = fabs(panel->sums.gram[j * (q + 1)]);
            accuracy.noise[lane] = PIRLS_ROUNDING * system->sizes[j] * system->sizes[j];
            accuracy.enough[lane] =
                system->model.dropped[j] && system->model.rank_known
                    ? INFINITY
                    : fmax(0.01 * part * square, pow(0.01 * ALIASED * system->sizes[j], 2));
        }
        pirls_quad *moves = system->moves + b * rest,
                   *more = system->residuals + panel->blocks * rest;
        PIRLS_TRY(pirls_conjugate_solve(&system->conjugate, system->residuals + b * rest,
                                        system->solved ? more : moves, &accuracy));
        for (int64_t l = 0; system->solved && l < rest; l++)
            panel->sums.centres[b * rest + l] -= moves[l], moves[l] += more[l];
        system->reached &= accuracy.reached;
        if (b == 0) system->left = accuracy.left;
    }
    return PIRLS_OK;
}

/* Moves the centres, and factors what that leaves of Z. Returns whether every pivot is sound. */
static bool factor_regressors(pirls_iterative *system) {
    const pirls_model *model = &system->model;
    pirls_panel *panel = system->panel;
    int64_t q = panel->q, rest = panel->rest;
    bool sound = true;
    for (int64_t l = 0; l < panel->blocks * rest; l++) {
        panel->sums.centres[l] += system->moves[l];
        if (l < rest) panel->sums.centres[l][0] = 0;
    }
    system->gain = pirls_lanes_explain(panel, system->moves, system->residuals, system->gradient,
                                       system->upper);
    for (int j = 0; j < q; j++) {
        double *column = system->upper + j * q, measured = panel->sums.gram[j * (q + 1)];
        system->gradient[j] = panel->sums.gradient[j] - system->gradient[j];
        for (int k = 0; k <= j; k++)
            column[k] = panel->sums.gram[j * q + k] - column[k] -
                        pirls_dot(k < j ? k : 0, system->upper + k * q, column);
        double pivot = column[j], size = system->sizes[j];
        for (int k = 0; k < j; k++) {
            double times = system->pivots[k] > 0 ? column[k] / system->pivots[k] : 0;
            pivot -= times * column[k];
            column[k] = times;
        }
        bool idle = (model->dropped[j] && model->rank_known) ||
                    !(measured > ROUNDED * ROUNDED * size * size);
        sound &= idle || pivot >= CANCELLED * measured;
        bool counts = !idle && !model->dropped[j] && pivot > ALIASED * ALIASED * size * size &&
                      pivot > UNTRUSTED * measured;
        system->pivots[j] = counts ? pivot : 0;
        column[j] = 1;
    }
    return sound;
}

/* Replaces the regressors' lanes, a row vector at each of `count` levels, by it times U^-1. */
static void divide_lanes(const double *upper, int q, pirls_quad *quads, int64_t count) {
    for (int j = 0; j < q; j++)
        for (int k = 0; k < j; k++) {
            double times = upper[(size_t)j * q + k], *to = pirls_panel_lane(quads, count, 0, j);
            const double *from = pirls_panel_lane(quads, count, 0, k);
            for (int64_t l = 0; times != 0 && l < count; l++)
                to[l * PIRLS_QUAD] -= times * from[l * PIRLS_QUAD];
        }
}

/* t = t U^-1 */
static void divide(const pirls_iterative *system, double *t) {
    size_t q = system->panel->q;
    for (size_t j = 0; j < q; j++)
        for (size_t k = 0; k < j; k++)
            pirls_axpy((int)k + 1, -system->upper[j * q + k], t + k * q, t + j * q);
}

/* Whitens, and measures again, until no pivot is a small difference of large sums. */
static pirls_status solve(pirls_iterative *system, const double *beta, double part) {
    pirls_model *model = &system->model;
    pirls_panel *panel = system->panel;
    for (int round = 1;; round++) {
        PIRLS_TRY(solve_levels(system, part));
        if (factor_regressors(system) || !system->reached) break;
        if (round == MOST_ROUNDS) {
            system->reached = false;
            break;
        }
        divide(system, panel->sums.transform);
        divide_lanes(system->upper, panel->q, panel->sums.centres, panel->rest);
        bool current = system->conjugate.current;
        PIRLS_TRY(pirls_model_evaluate(model, beta, model->has_gram));
        system->conjugate.current = current;
        part = round > 1 ? FINE : fmin(part, ROUGH);
    }
    system->solved = true;
    return PIRLS_OK;
}

static pirls_status refresh(pirls_model *model) {
    pirls_iterative *system = own(model);
    return solve(system, model->beta, system->mode == PIRLS_STAGE_START ? LOOSE : system->part);
}

/* The next step solves. */
static bool factor(pirls_model *model) { return model->finite; }

/* Completes a `v` that holds the rest's own step with the `slopes` of Z and the groups' part. */
static pirls_status complete(const pirls_iterative *system, double *v, pirls_panel_step *step) {
    const pirls_panel *panel = system->panel;
    double *rest = v + panel->q + panel->groups;
    pirls_copy(panel->q, system->slopes, v);
    pirls_upper_times(panel->q, panel->sums.transform, v);
    pirls_lanes_add(panel, system->moves, system->slopes, -1, rest);
    step->slopes = system->slopes;
    step->rest = rest;
    step->groups = v + panel->q;
    PIRLS_TRY(panel->table->complete(panel, step, system->model.run->error));
    pirls_lanes_add(panel, system->moves, system->slopes, 1, rest);
    pirls_lanes_add(panel, panel->sums.centres, system->slopes, -1, rest);
    return PIRLS_OK;
}

/* Weights that have all but vanished in some level are made up from the prior ones. */
static pirls_status damp(pirls_iterative *system) {
    pirls_model *model = &system->model;
    pirls_panel *panel = system->panel;
    double total = 0;
    for (int64_t g = 0; g < panel->groups; g++) total += model->diagonal[panel->q + g];
    panel->sums.damping = 1e-4 * total / model->sums.prior_weight;
    system->settled = false;
    pirls_status status = pirls_model_evaluate(model, model->beta, true);
    if (status == PIRLS_OK) status = refresh(model);
    panel->sums.damping = 0;
    return status;
}

static pirls_status take_step(pirls_model *model, pirls_step *step) {
    pirls_iterative *system = own(model);
    const pirls_panel *panel = system->panel;
    const pirls_family_traits *traits = model->run->traits;
    int q = panel->q;
    bool fits = system->mode == PIRLS_STAGE_FIT;
    if (step->damped && fits && model->stage.barrier == 0) PIRLS_TRY(damp(system));
    if (!system->solved) PIRLS_TRY(refresh(model));

    double *slopes = system->slopes, decrement = system->gain;
    for (int j = 0; j < q; j++)
        slopes[j] = system->gradient[j] - pirls_dot(j, system->upper + (size_t)j * q, slopes);
    for (int j = 0; j < q; j++) {
        double pull = slopes[j];
        slopes[j] = system->pivots[j] > 0 ? pull / system->pivots[j] : 0;
        decrement += pull * slopes[j];
        step->singular |= system->pivots[j] == 0 && !model->dropped[j];
    }
    for (int j = q - 1; j > 0; j--)
        pirls_axpy(j, -slopes[j], system->upper + (size_t)j * q, slopes);

    const char *link = pirls_family_link(model->run->family);
    pirls_panel_step groups = {.moves = true,
                               .closed = fits && traits->canonical && !strcmp(link, "log")};
    for (int64_t l = 0; l < panel->rest; l++)
        model->step[q + panel->groups + l] = system->moves[l][0];
    PIRLS_TRY(complete(system, model->step, &groups));
    decrement += groups.gain;

    system->failures = system->reached ? 0 : system->failures + 1;
    step->decrement = system->decrement = fmax(decrement, 0);
    step->least_left = sqrt(system->part);
    step->exact = !step->damped && step->plan == PIRLS_NEXT_GRAM &&
                  (!fits || traits->canonical ||
                   (traits->convex && model->stage.weight != PIRLS_WEIGHT_FISHER));
    step->may_grow = !step->exact;
    step->partial = !system->reached || system->part > ROUGH || system->stranded;
    /* The next decrement is about the square of this one, as parts of the deviance. */
    double near = system->decrement / (fabs(model->objective) + system->decrement);
    bool curved = system->mode != PIRLS_STAGE_INTERVAL && model->stage.barrier == 0 &&
                  !(traits->canonical && !strcmp(link, "identity"));
    bool early = ++system->steps <= LOOSE_STEPS;
    system->part =
        curved && early && near > 1e-4 && !step->damped ? fmin(0.1 * near * near, LOOSE) : 0;
    system->part = fmax(system->part, ROUGH);
    step->lost = system->failures >= MOST_FAILURES;
    return PIRLS_OK;
}

static void move(const pirls_model *model, double length, double *out) {
    pirls_model_add(model, model->beta, length, model->step, out);
}

/* In the coordinates of Z, where its terms do not cancel. */
static double slope(const pirls_model *model) {
    const pirls_iterative *system = own(model);
    const pirls_panel *panel = system->panel;
    const double *gradient = model->sums.gradient + panel->q, *step = model->step + panel->q;
    pirls_copy(panel->rest, step + panel->groups, model->work);
    pirls_lanes_add(panel, panel->sums.centres, system->slopes, 1, model->work);
    return pirls_dot(panel->q, panel->sums.gradient, system->slopes) +
           (pirls_spread_dot(pirls_model_context(model), panel->groups, gradient, step) +
            pirls_dot(panel->q, panel->sums.shifts, system->slopes)) +
           pirls_dot((int)panel->rest, gradient + panel->groups, model->work);
}

static pirls_next_pass plan(pirls_model *model, const pirls_outlook *outlook) {
    pirls_iterative *system = own(model);
    system->settled = system->mode == PIRLS_STAGE_FIT && model->stage.barrier == 0 &&
                      system->decrement < 0.02 * fabs(model->objective) &&
                      system->decrement < 0.1 * outlook->previous;
    model->stage.weight = pirls_model_weight(model);
    return PIRLS_NEXT_GRAM;
}

static void arrive(pirls_model *model, pirls_next_pass next, double length) {
    (void)model, (void)next, (void)length;
}

static pirls_status drop_aliased(pirls_model *model) {
    pirls_iterative *system = own(model);
    pirls_stage stage = model->stage;
    model->rank_known = false;
    PIRLS_TRY(pirls_model_measure(model));
    model->stage = PIRLS_DESIGN_STAGE;
    pirls_status status = solve(system, model->trial, ROUGH);
    model->stage = stage;
    PIRLS_TRY(status);
    for (int j = 0; j < system->panel->q; j++) model->dropped[j] |= system->pivots[j] == 0;
    system->unsure |= !system->reached;
    model->rank_known = true;
    return PIRLS_OK;
}

/* A column may have whitened later ones before it proved aliased, and then steps would move it. */
static pirls_status settle_rank(pirls_model *model) {
    const pirls_panel *panel = own(model)->panel;
    for (bool mixed = true; mixed;) {
        PIRLS_TRY(drop_aliased(model));
        mixed = false;
        for (int64_t j = 0; j < panel->q; j++)
            for (int64_t k = 0; k < j; k++)
                mixed |= model->dropped[k] && panel->sums.transform[j * panel->q + k] != 0;
    }
    return PIRLS_OK;
}

/* An empty column has no other terms to be measured against. */
pirls_status pirls_iterative_alias(pirls_iterative *system, double *v) {
    const pirls_model *model = &system->model;
    double row = sqrt(model->sums.prior_weight);
    for (int j = 0; j < system->panel->q; j++) {
        double scale = system->sizes[j] > 0 ? row / system->sizes[j] : 1e30;
        system->slopes[j] = model->dropped[j] ? pirls_generic(j) * scale : 0;
    }
    pirls_clear(model->p, v);
    return complete(system, v, &(pirls_panel_step){0});
}

/* The levels count by their diagonal, which is exact for one factor. For more, what it leaves out
 * moves with the weights alone, and little. */
static double log_det(const pirls_model *model) {
    const pirls_iterative *system = own(model);
    double sum = 0;
    for (int j = 0; j < model->p; j++) {
        double pivot = j < system->panel->q ? system->pivots[j] : model->diagonal[j];
        if (pivot > 0) sum += log(pivot);
    }
    return sum;
}

/* Of the regressors' part. */
static void invert(const pirls_model *model, double *root) {
    const pirls_iterative *system = own(model);
    size_t q = system->panel->q;
    pirls_copy(q * q, system->panel->sums.transform, root);
    divide(system, root);
    for (size_t j = 0; j < q; j++) {
        double scale = system->pivots[j] > 0 ? 1 / sqrt(system->pivots[j]) : 0;
        for (size_t k = 0; k <= j; k++) root[j * q + k] *= scale;
    }
}

pirls_status pirls_iterative_follow(pirls_model *model, double *step) {
    pirls_iterative *system = own(model);
    size_t q = system->panel->q;
    pirls_copy(q, step, system->slopes);
    for (size_t j = q; j-- > 1;)
        pirls_axpy((int)j, -system->slopes[j], system->panel->sums.transform + j * q,
                   system->slopes);
    return complete(system, step, &(pirls_panel_step){0});
}

pirls_status pirls_iterative_invert(pirls_iterative *system, double *root) {
    pirls_panel *panel = system->panel;
    for (int64_t l = 0; l < panel->rest; l++) panel->sums.pulls[l][0] = system->residuals[l][0] = 0;
    PIRLS_TRY(solve(system, system->model.beta, FINE));
    system->unsure |= !system->reached;
    invert(&system->model, root);
    return PIRLS_OK;
}

/* They are the levels' part of a step whose slopes are -1 for that column of X. */
pirls_status pirls_iterative_centres(pirls_iterative *system, int j, double *v) {
    const pirls_panel *panel = system->panel;
    pirls_clear(panel->q, system->slopes);
    system->slopes[j] = -1;
    for (int k = j; k > 0; k--)
        pirls_axpy(k, -system->slopes[k], panel->sums.transform + (size_t)k * panel->q,
                   system->slopes);
    pirls_clear(panel->rest, v + panel->q + panel->groups);
    return complete(system, v, &(pirls_panel_step){0});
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
                                   .settle_rank = settle_rank,
                                   .log_det = log_det,
                                   .invert = invert};

pirls_status pirls_iterative_init(pirls_iterative *system, pirls_run *run, pirls_panel *panel,
                                  int64_t limit) {
    int64_t q = panel->q, p = q + pirls_panel_levels(panel), quads = panel->blocks * panel->rest;
    system->panel = panel;
    system->memory =
        pirls_panel_alloc(panel, PIRLS_MODEL_SIZE(p) + q * (q + 5), sizeof *system->memory);
    system->moves = pirls_panel_alloc(panel, 2 * quads + panel->rest, sizeof *system->moves);
    if (!system->memory || !system->moves) return PIRLS_FAIL_MEMORY(run->error);
    system->residuals = system->moves + quads;
    system->upper = system->memory + PIRLS_MODEL_SIZE(p);
    system->pivots = system->upper + q * q;
    system->gradient = system->pivots + q;
    system->slopes = system->gradient + q;
    system->sizes = system->slopes + q;
    system->pull = system->sizes + q;
    pirls_model_init(&system->model, &table, run, (int)p, system->memory);
    system->model.diagonal = panel->sums.diagonal;
    reset(&system->model);
    return pirls_conjugate_init(&system->conjugate, run, panel, limit);
}

void pirls_iterative_free(pirls_iterative *system) {
    pirls_conjugate_free(&system->conjugate);
    pirls_panel_release(system->panel, system->moves);
    pirls_panel_release(system->panel, system->memory);
}
