#include "pirls/newton.h"

#include "base/algebra.h"
#include "pirls/search.h"
#include "systems/bounds.h"
#include "systems/dense/curvature.h"
#include "systems/schedule.h"

/* A step that changes eta, or each coefficient, by less than this part of its size is at rest.
 * Under separation every link moves by a hundred times more. */
static const double AT_REST = 1e-4;
/* A line search that keeps less of the step than this calls for damping. */
static const double POOR_LENGTH = 1e-4;

typedef struct history {
    pirls_plan plan; /* what the latest evaluation was for */
    bool damped, singular;
    bool reused; /* the latest step was on an old factor */
    bool flat;   /* no separation was found, yet steps that gain next to nothing go on and on */
    bool whole;  /* the latest step was Newton's own, and not cut short */
    int slow;    /* successive steps that converged only linearly */
    int idle;    /* steps since the least decrement */
    int blocked; /* steps that left the domain */
    double least;
} history;

static bool uses_exact_curvature(const pirls_model *model, const history *past) {
    if (past->plan != PIRLS_PLAN_GRAM || past->damped) return false;
    return model->stage.mode != PIRLS_STAGE_FIT || model->run->traits->canonical ||
           model->stage.weight == PIRLS_WEIGHT_HESSIAN;
}

static double target_decrement(const pirls_model *model, const pirls_newton *newton) {
    double noise = 4 * pirls_model_noise(model);
    return fmax(newton->tolerance * newton->tolerance * pirls_model_unit(model),
                fmax(newton->enough, noise * noise));
}

/* A column that even the damped factor leaves out adds nothing to the decrement. */
static bool ignores_gradient(const pirls_model *model) {
    for (int j = 0; j < model->p && model->point.stride <= 1; j++)
        if (model->factor.scale[j] == 0 && !model->dropped[j] && model->sums.gradient[j] != 0)
            return true;
    return false;
}

static bool is_small(const pirls_model *model, const pirls_newton *newton, const history *past) {
    if (past->plan == PIRLS_PLAN_GRADIENT) /* only a subsample needs no covariance */
        return model->point.stride > 1 && newton->decrement <= target_decrement(model, newton);
    if (ignores_gradient(model) || (model->bounds && model->bounds->cut_short)) return false;
    if (past->damped && !past->singular) return false; /* damping alone makes a step short */
    bool exact = uses_exact_curvature(model, past);
    double unit = pirls_model_unit(model), noise = pirls_model_noise(model);
    /* Rounding can be worse than its estimate: it then shows as a decrement that stops falling. */
    if (past->idle >= 3 &&
        newton->decrement <= fmax((exact ? 1e6 : 1e2) * noise * noise, 1e-15 * unit))
        return true;
    if (newton->decrement > target_decrement(model, newton)) return false;
    if (exact) return true;
    /* Other curvature leaves a part of the last step as error, which must be smaller still. */
    pirls_newton finer = {.tolerance = fmax(PIRLS_INEXACT_PART * newton->tolerance, 1e-10)};
    double left = isfinite(newton->previous) ? fmin(1, newton->decrement / newton->previous) : 1;
    return newton->decrement * left <= fmax(newton->enough, target_decrement(model, &finer));
}

/* Asks the rows, unless convergence was fast and no coefficient is on the move. */
static pirls_status is_moving(pirls_model *model, const history *past, bool *moving) {
    *moving = past->slow > 0 || past->singular || model->transform;
    for (int j = 0; j < model->p; j++)
        *moving |= fabs(model->step[j]) > AT_REST * fabs(model->beta[j]);
    if (!*moving) return PIRLS_OK;
    pirls_ladder ladder = {.direction = model->step, .count = 1};
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    *moving = ladder.movement > AT_REST;
    return PIRLS_OK;
}

static void take_last_step(pirls_model *model, double decrement) {
    bool positive = model->sums.deviance >= 0;
    pirls_axpy(model->p, 1, model->step, model->beta);
    pirls_bounds_clip(model->bounds, model->p, model->beta);
    double penalty = pirls_model_penalty(model, model->beta, NULL);
    model->sums.deviance = model->objective - decrement - penalty;
    if (positive) model->sums.deviance = fmax(model->sums.deviance, 0);
    model->objective = model->sums.deviance + penalty;
}

/* Sets newton->ending, to PIRLS_END_LIMIT if the iteration should go on. */
static pirls_status judge(pirls_model *model, pirls_newton *newton, history *past) {
    bool small = is_small(model, newton, past), moving = false;
    bool watched = newton->watch > 0 && newton->decrement <= newton->watch;
    if (newton->watch >= 0 && (small || (watched && past->slow > 0 && past->slow % 3 == 0)))
        PIRLS_TRY(is_moving(model, past, &moving));
    /* Rows can also be so far out that they no longer steer the step. */
    bool saturated = model->sums.flags & (PIRLS_FLAG_ETA_CLAMPED | PIRLS_FLAG_MU_FLOORED);
    bool far_out = past->singular || saturated;
    /* Weights have underflowed, which is no optimum. Bounded columns may merely be aliased. */
    bool plateau = small && past->singular && newton->watch == 0 &&
                   model->run->traits->has_fisher && (!model->bounds || saturated);
    bool creeps = past->slow >= 3 && (past->singular || uses_exact_curvature(model, past));
    past->flat = newton->watch == 0 && (small ? moving : creeps);
    newton->ending = PIRLS_END_LIMIT;
    if (newton->watch > 0 && ((moving && watched) || (small && far_out))) {
        if (small && far_out) newton->watch = 0;
        newton->ending = PIRLS_END_DIVERGING;
    } else if (small && !moving && !plateau) {
        if (pirls_bounds_unpin(model, fmax(newton->decrement, target_decrement(model, newton))))
            return PIRLS_OK;
        take_last_step(model, newton->decrement);
        newton->ending = PIRLS_END_CONVERGED;
    } else if (!plateau && newton->patience > 0 && past->blocked >= newton->patience) {
        newton->ending = PIRLS_END_BLOCKED;
    } else if (plateau || past->idle >= 25) {
        newton->ending = PIRLS_END_STALLED;
    }
    return PIRLS_OK;
}

/* Where weights have all but vanished, a transform can resolve a step so long that its terms cancel
 * on the other rows only to worse than it would gain. */
static bool step_is_rounding(pirls_model *model) {
    if (!model->transform) return false;
    double decrement = pirls_model_solve(model);
    double part = model->stage.barrier > 0 ? 1 : 1e-3; /* rows on the edge weigh far more */
    return pirls_model_rounding(model, model->step) > part * sqrt(decrement);
}

static void remember(history *past, const pirls_newton *newton, bool fell) {
    past->slow = !past->reused && newton->decrement > 0.05 * newton->previous ? past->slow + 1 : 0;
    past->idle = fell || newton->decrement < past->least ? 0 : past->idle + 1;
    past->least = fmin(past->least, newton->decrement);
}

pirls_status pirls_newton_run(pirls_model *model, pirls_newton *newton) {
    history past = {.plan = model->has_gram ? PIRLS_PLAN_GRAM : PIRLS_PLAN_GRADIENT,
                    .least = INFINITY};
    double objective = INFINITY;
    newton->decrement = INFINITY;
    for (;;) {
        if (past.plan == PIRLS_PLAN_GRAM) {
            if (model->bounds) pirls_bounds_hold(model);
            PIRLS_TRY(pirls_curvature_factor(model));
            past.singular =
                (model->factor.weak > 0 || step_is_rounding(model)) && model->point.stride <= 1;
            past.damped |= past.singular;
            if (past.damped) PIRLS_TRY(pirls_curvature_damp(model));
        }
        newton->factored = past.plan == PIRLS_PLAN_GRAM && !past.damped;
        newton->previous = newton->decrement;
        newton->decrement = model->bounds ? pirls_bounds_solve(model) : pirls_model_solve(model);
        pirls_secant_leave(&model->secant, model->sums.gradient);
        if (past.whole) pirls_schedule_observe(model, newton->decrement, newton->previous);
        remember(&past, newton, model->objective < objective - 1e-9 * fabs(model->objective));
        objective = model->objective;
        if (newton->taken == &model->run->progress.iterations)
            model->run->progress.objective = objective;

        PIRLS_TRY(judge(model, newton, &past));
        if (newton->ending != PIRLS_END_LIMIT || *newton->taken >= newton->limit) break;
        ++*newton->taken;

        pirls_outlook outlook = {.decrement = newton->decrement,
                                 .previous = newton->previous,
                                 .target = target_decrement(model, newton),
                                 .plan = past.plan,
                                 .exact = uses_exact_curvature(model, &past),
                                 .wants_fisher = newton->wants_fisher};
        past.plan = pirls_schedule_next(model, &outlook);
        pirls_search search;
        if (past.flat && !model->transform) {
            past.plan = PIRLS_PLAN_GRAM;
            PIRLS_TRY(pirls_search_flat(model, &search));
        } else {
            PIRLS_TRY(pirls_search_line(model, newton->decrement, past.plan != PIRLS_PLAN_GRADIENT,
                                        &search));
        }
        past.reused = outlook.plan != PIRLS_PLAN_GRAM;
        past.whole = outlook.exact && search.length == 1 && model->stage.mode == PIRLS_STAGE_FIT;
        if (search.length != 1) past.plan = PIRLS_PLAN_GRAM;
        if (past.plan == PIRLS_PLAN_GRAM)
            model->secant.pairs = 0;
        else
            pirls_secant_arrive(&model->secant, model->sums.gradient, 1, model->turned);
        past.blocked += search.blocked;
        if (search.length == 0 && past.damped) {
            newton->ending =
                past.blocked && newton->patience ? PIRLS_END_BLOCKED : PIRLS_END_STALLED;
            break;
        }
        past.damped = search.length < POOR_LENGTH;
    }
    model->secant.pairs = 0;
    return PIRLS_OK;
}

pirls_status pirls_newton_project(pirls_model *model, double lower, double upper, bool as_start,
                                  double *v) {
    pirls_bounds *bounds = model->bounds;
    pirls_stage stage = model->stage;
    double *beta = model->beta;
    int64_t taken = 0;
    pirls_newton newton = {.tolerance = 1e-6, .taken = &taken, .limit = 50, .watch = -1};
    model->stage = (pirls_stage){.mode = PIRLS_STAGE_INTERVAL, .lower = lower, .upper = upper};
    model->point.skip_offset = !as_start;
    if (!as_start) model->bounds = NULL;
    pirls_bounds_clip(model->bounds, model->p, v);
    model->transform = NULL;
    model->beta = v;
    pirls_status status = pirls_model_evaluate(model, v, true);
    newton.enough = 1e-28 * model->objective;
    if (status == PIRLS_OK && model->finite) status = pirls_newton_run(model, &newton);
    model->stage = stage;
    model->point.skip_offset = false;
    model->transform = NULL;
    model->contraction = 1;
    model->beta = beta;
    model->bounds = bounds;
    return status;
}
