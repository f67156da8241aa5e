#include "pirls/judge.h"

#include "systems/bounds.h"
#include "systems/schedule.h"

/* A step that changes eta, or each coefficient, by less than this part of its size is at rest.
 * Under separation every link moves by a hundred times more. */
static const double AT_REST = 1e-4;
/* Multiples of the step, for a look along it. */
static const double ONWARD_STEP = 3, FAR_STEP = 256;
static const int64_t SMALL_LEVEL = 200; /* rows */

double pirls_judge_target(const pirls_model *model, const pirls_newton *newton) {
    double noise = 4 * pirls_model_noise(model);
    return fmax(newton->tolerance * newton->tolerance * pirls_model_unit(model),
                fmax(newton->enough, noise * noise));
}

static bool is_small(const pirls_model *model, const pirls_newton *newton, const pirls_step *step,
                     const pirls_history *past) {
    if (step->partial) return false;
    if (step->plan == PIRLS_NEXT_GRADIENT)
        return step->decrement <= pirls_judge_target(model, newton);
    if (step->damped && !step->singular) return false; /* damping alone makes a step short */
    double unit = pirls_model_unit(model), noise = pirls_model_noise(model);
    /* Rounding can be worse than its estimate: it then shows as a decrement that stops falling. */
    if (past->idle >= 3 &&
        step->decrement <= fmax((step->exact ? 1e6 : 1e2) * noise * noise, 1e-15 * unit))
        return true;
    if (step->decrement > pirls_judge_target(model, newton)) return false;
    if (step->exact) return true;
    /* Other curvature leaves a part of the last step as error, which must be smaller still. */
    pirls_newton finer = {.tolerance = fmax(PIRLS_INEXACT_PART * newton->tolerance, 1e-10)};
    double left = isfinite(newton->previous) ? fmin(1, step->decrement / newton->previous) : 1;
    return step->decrement * left <= fmax(newton->enough, pirls_judge_target(model, &finer));
}

/* Of very many levels, some are always next to zero. */
typedef struct motion {
    const pirls_model *model;
    int64_t first, end;
} motion;

static double count_moving(const void *argument, int64_t from, int64_t to) {
    const motion *levels = argument;
    const pirls_model *model = levels->model;
    int64_t first = levels->first, end = levels->end, count = 0;
    for (int64_t j = from; j < to; j++)
        count += fabs(model->step[j]) > AT_REST * (fabs(model->beta[j]) + (j >= first && j < end));
    return (double)count;
}

/* Asks the rows, unless convergence was fast and no coefficient is on the move. */
static pirls_status is_moving(pirls_model *model, const pirls_newton *newton,
                              const pirls_step *step, const pirls_history *past, bool *moving) {
    motion levels = {model, model->first_level, model->first_level};
    if (pirls_model_has_plain_levels(model)) levels.end += model->levels;
    if (newton->effects) levels = (motion){model, model->p - newton->effects, model->p};
    *moving = past->slow > 0 || step->singular || model->whitened ||
              pirls_spread(pirls_model_context(model), model->p, 2e-9, count_moving, &levels) > 0;
    if (!*moving) return PIRLS_OK;
    pirls_ladder ladder = {.direction = model->step, .count = 1};
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    *moving = ladder.movement > AT_REST;
    return PIRLS_OK;
}

/* Newton's steps towards a finite optimum soon shrink, and those of a separated level stay near 1,
 * or shrink slowly. A step on an old factor can fall far short, so it is no measure for the next.
 * A large factor of small levels nearly always has a separated one. */
static bool levels_drift(const pirls_model *model, const pirls_newton *newton,
                         pirls_history *past) {
    if (!newton->census || !newton->factored) return false;
    double before = past->pace > 0 ? past->pace : INFINITY;
    double pace = past->pace = pirls_census_pace(newton->census, model);
    if (pace <= 0.05) return false;
    return isinf(newton->previous) ? model->run->survey.positive < SMALL_LEVEL * model->levels
                                   : pace > fmin(0.9, 0.5 * before);
}

/* A crawl that still has much to gain is more likely from a poor start, until it has lasted. */
static pirls_status is_drifting(pirls_model *model, pirls_newton *newton, pirls_history *past,
                                bool *drifts) {
    newton->sign = PIRLS_SIGN_LEVEL;
    *drifts = levels_drift(model, newton, past);
    bool settles = newton->decrement <= 0.01 * fabs(model->objective);
    if (*drifts || !newton->look || past->crawl < newton->look || !newton->factored ||
        (past->crawl < 4 && !settles))
        return PIRLS_OK;
    newton->look = 2 * past->crawl;
    pirls_ladder ladder = {.direction = model->step,
                           .count = 1 + (settles && newton->looks_onward),
                           .step = {FAR_STEP, ONWARD_STEP}};
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    newton->movement = ladder.movement;
    bool far = ladder.deviance[0] < model->objective;
    bool onward = ladder.count > 1 && ladder.deviance[1] < model->objective - newton->decrement;
    newton->sign = far ? PIRLS_SIGN_FAR : PIRLS_SIGN_ONWARD;
    *drifts = (far || onward) && ladder.movement > AT_REST;
    return PIRLS_OK;
}

static pirls_status take_last_step(pirls_model *model, double decrement) {
    double penalty = 0;
    bool positive = model->sums.deviance >= 0;
    model->system->move(model, 1, model->beta);
    PIRLS_TRY(model->system->penalty(model, model->beta, &penalty));
    model->sums.deviance = model->objective - decrement - penalty;
    if (positive) model->sums.deviance = fmax(model->sums.deviance, 0);
    model->objective = model->sums.deviance + penalty;
    return PIRLS_OK;
}

static void remember(pirls_model *model, pirls_newton *newton, const pirls_step *step,
                     pirls_history *past) {
    bool fell = model->objective < past->objective - 1e-9 * fabs(model->objective);
    newton->factored = step->plan == PIRLS_NEXT_GRAM && !step->damped && !step->rough;
    newton->previous = newton->decrement;
    newton->decrement = step->decrement;
    if (past->whole) pirls_schedule_observe(model, step->decrement, newton->previous);
    past->slow = !past->reused && step->decrement > 0.05 * newton->previous ? past->slow + 1 : 0;
    past->crawl = past->slow && step->decrement > 0.25 * newton->previous ? past->crawl + 1 : 0;
    past->idle = fell || step->decrement < past->least ? 0 : past->idle + 1;
    past->least = fmin(past->least, step->decrement);
    past->objective = model->objective;
    if (newton->taken == &model->run->progress.iterations)
        model->run->progress.objective = model->objective;
}

pirls_status pirls_judge_step(pirls_model *model, pirls_newton *newton, const pirls_step *step,
                              pirls_history *past) {
    remember(model, newton, step, past);
    if ((past->idle > 0 || step->damped) && model->run->traits->estimates_dispersion)
        PIRLS_TRY(pirls_model_measure_offset(model));
    bool reports = newton->drift == PIRLS_DRIFT_REPORT,
         follows = newton->drift == PIRLS_DRIFT_FOLLOW;
    bool small = is_small(model, newton, step, past), moving = false;
    bool watched = reports && step->decrement <= newton->watch;
    if ((reports || follows) && (small || (watched && past->slow > 0 && past->slow % 3 == 0)))
        PIRLS_TRY(is_moving(model, newton, step, past, &moving));
    /* Rows can also be so far out that they no longer steer the step. */
    bool saturated = model->sums.flags & (PIRLS_FLAG_ETA_CLAMPED | PIRLS_FLAG_MU_FLOORED);
    bool far_out = small && (step->singular || saturated);
    /* Weights have underflowed, which is no optimum. Bounded columns may merely be aliased. */
    bool plateau = small && step->singular && follows && model->run->traits->has_fisher &&
                   (!model->bounds || saturated);
    bool creeps = past->slow >= 3 && (step->singular || step->exact);
    /* A flat search gives up the transform, which only a long crawl is worth. */
    bool may_go_flat = !model->whitened || (past->slow >= 10 && past->whole && model->bounds);
    past->flat = follows && may_go_flat && (small ? moving : creeps);
    bool drifts = false;
    if (!small && !moving) PIRLS_TRY(is_drifting(model, newton, past, &drifts));
    newton->ending = PIRLS_END_LIMIT;
    if (reports && ((moving && watched) || far_out)) {
        if (far_out) newton->drift = PIRLS_DRIFT_FOLLOW;
        newton->ending = PIRLS_END_DIVERGING;
    } else if (drifts) {
        newton->ending = PIRLS_END_DRIFTING;
    } else if (small && !moving && !plateau) {
        if (pirls_bounds_unpin(model, fmax(step->decrement, pirls_judge_target(model, newton))))
            return PIRLS_OK;
        newton->ending = PIRLS_END_CONVERGED;
        return take_last_step(model, step->decrement);
    } else if (!plateau && newton->patience > 0 && past->blocked >= newton->patience) {
        newton->ending = PIRLS_END_BLOCKED;
    } else if (plateau || step->lost || past->idle >= 25) {
        newton->ending = PIRLS_END_STALLED;
    }
    return PIRLS_OK;
}

bool pirls_judge_search(const pirls_model *model, pirls_newton *newton, const pirls_step *step,
                        const pirls_search *search, pirls_history *past) {
    past->reused = step->plan != PIRLS_NEXT_GRAM;
    past->whole = step->exact && search->length == 1 && model->stage.mode == PIRLS_STAGE_FIT;
    past->blocked += search->blocked;
    if (search->length > 0 || !step->damped) return false;
    newton->ending = past->blocked && newton->patience ? PIRLS_END_BLOCKED : PIRLS_END_STALLED;
    return true;
}
