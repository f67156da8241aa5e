#include "systems/dense/dense.h"

#include "base/algebra.h"
#include "rows/inspect.h"
#include "systems/dense/curvature.h"
#include "systems/dense/factor.h"
#include "systems/dense/projected.h"
#include "systems/dense/rank.h"
#include "systems/dense/rough.h"
#include "systems/schedule.h"

/* The penalty for the rows that count. Writes half its gradient unless `slope` is NULL. */
static double penalty_at(const pirls_model *model, const double *beta, double *slope) {
    double value = pirls_dense_quadratic(model, beta, slope);
    for (int j = 0; j < model->p && model->tilt.on && model->point.stride > 1; j++) {
        double pull = model->share * model->tilt.whole[j] - model->tilt.part[j];
        value -= 2 * pull * beta[j];
        if (slope) slope[j] -= pull;
    }
    const double *linear = pirls_dense_of(model)->linear;
    if (!linear || model->stage.mode == PIRLS_STAGE_INTERVAL) return value;
    if (slope) pirls_model_add(model, slope, model->share, linear, slope);
    return value + 2 * model->share * pirls_model_dot(model, linear, beta);
}

static pirls_status penalty(pirls_model *model, const double *beta, double *value) {
    *value = penalty_at(model, beta, NULL);
    return PIRLS_OK;
}

/* The factor of a subsample, scaled up, stands for that of more rows. */
static void set_share(pirls_model *model, double share) {
    pirls_dense *dense = pirls_dense_of(model);
    double scale = sqrt(model->share / share);
    if (share == model->share) return;
    for (int k = 0; k < dense->factor.p; k++) dense->factor.scale[k] *= scale;
    dense->levels.gain *= model->share / share;
    for (int j = 0; j < model->p; j++)
        model->lengths[j] = dense->transform ? model->lengths[j] * sqrt(share / model->share)
                                             : model->lengths[j] / scale;
    model->share = share;
}

static double count_not_finite(const void *argument, int64_t first, int64_t end) {
    const double *v = argument;
    int count = 0;
    for (int64_t j = first; j < end; j++) count += !isfinite(v[j]);
    return count;
}

static bool is_finite(const pirls_model *model, const double *v) {
    return pirls_spread(pirls_model_context(model), model->p, 1e-9, count_not_finite, v) == 0;
}

static pirls_status evaluate(pirls_model *model, const double *beta, bool gram) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_sums *sums = &model->sums;
    PIRLS_TRY(pirls_rough_pass(model, gram));
    PIRLS_TRY(pirls_inspect_flags(model->run, sums->flags));
    dense->damping = 0;
    model->whitened = dense->transform;
    set_share(model, model->point.stride > 1 ? sums->prior_weight / model->run->survey.weight : 1);
    if (gram) pirls_dense_penalize_levels(model);
    model->objective = sums->deviance + penalty_at(model, beta, model->work);
    pirls_dense_turn_gradient(model, model->work);
    pirls_model_add(model, sums->gradient, -1, model->work, sums->gradient);
    model->finite = pirls_model_is_valid(model->objective, sums->flags) &&
                    is_finite(model, sums->gradient) &&
                    (!gram || is_finite(model, model->diagonal));
    return PIRLS_OK;
}

static pirls_status renew(pirls_model *model, bool for_step) {
    if (model->bounds) pirls_projected_hold(model);
    return pirls_curvature_factor(model, for_step);
}

static pirls_status refresh(pirls_model *model) { return renew(model, false); }

/* Where weights have all but vanished, a transform can resolve a step so long that its terms cancel
 * on the other rows only to worse than it would gain. */
static bool step_is_rounding(pirls_model *model) {
    if (!pirls_dense_of(model)->transform) return false;
    double decrement = pirls_dense_solve(model, false);
    double part = model->stage.barrier > 0 ? 1 : 1e-3; /* rows on the edge weigh far more */
    return pirls_model_rounding(model, model->step) > part * sqrt(decrement);
}

/* A column that even the damped factor leaves out adds nothing to the decrement. */
static bool ignores_gradient(const pirls_model *model) {
    for (int j = 0; pirls_dense_of(model)->factor.weak > 0 && j < model->p; j++)
        if (pirls_dense_leaves_out(model, j) && !model->dropped[j] && model->sums.gradient[j] != 0)
            return true;
    return false;
}

static pirls_status find_step(pirls_model *model, pirls_step *step) {
    pirls_dense *dense = pirls_dense_of(model);
    bool whole = model->point.stride <= 1;
    if (step->plan == PIRLS_NEXT_GRAM) {
        PIRLS_TRY(renew(model, true));
        step->singular = (dense->factor.weak > 0 || step_is_rounding(model)) && whole;
        step->damped |= step->singular;
        if (step->damped) PIRLS_TRY(pirls_curvature_damp(model));
        step->rough = model->rough && whole;
        step->exact = !step->damped &&
                      (model->stage.mode != PIRLS_STAGE_FIT || model->run->traits->canonical ||
                       model->stage.weight == PIRLS_WEIGHT_HESSIAN);
    }
    bool grows = pirls_growth_applies(&dense->growth, model, step);
    dense->growth.known &= grows;
    dense->growth.fresh = step->plan == PIRLS_NEXT_GRAM;
    step->decrement = model->bounds ? pirls_projected_solve(model, &step->partial)
                                    : pirls_dense_solve(model, grows);
    step->least_left = dense->growth.known ? 0.1 * dense->growth.longest
                       : step->rough       ? model->roughness
                                           : 0;
    pirls_secant_leave(&dense->secant, model->sums.gradient);
    /* Only a subsample needs no covariance, and so no Gram matrix at its end. */
    step->partial |=
        whole && (step->plan == PIRLS_NEXT_GRADIENT || step->rough || ignores_gradient(model));
    step->may_grow = !model->bounds;
    model->whitened = dense->transform;
    return PIRLS_OK;
}

static double slope(const pirls_model *model) {
    return pirls_model_dot(model, model->sums.gradient, pirls_dense_of(model)->turned);
}

static pirls_next_pass plan_next(pirls_model *model, const pirls_outlook *outlook) {
    pirls_next_pass plan = pirls_schedule_next(model, outlook);
    if (plan == PIRLS_NEXT_LAST) pirls_levels_keep_factor(&pirls_dense_of(model)->levels);
    return plan;
}

static void arrive(pirls_model *model, pirls_next_pass plan, double length) {
    pirls_dense *dense = pirls_dense_of(model);
    model->wants_rough = false;
    model->renewed &= length > 0;
    /* A penalty changes only between runs of the loop. */
    dense->kept.same_penalty = length > 0 && dense->sent_penalty;
    dense->growth.known &= length == 1;
    /* The levels' growth has allowed for all that the first step would teach, and better. */
    if (plan == PIRLS_NEXT_GRAM || (dense->growth.known && dense->growth.fresh))
        dense->secant.pairs = 0;
    else
        pirls_secant_arrive(&dense->secant, model->sums.gradient, length, dense->turned);
}

static bool factor(pirls_model *model) {
    pirls_dense_factor(model, 0, 0, 0);
    return pirls_dense_of(model)->factor.weak == 0;
}

static void reset(pirls_model *model) { pirls_dense_of(model)->transform = NULL; }

static double least(const pirls_model *model) {
    const pirls_cholesky *cholesky = &pirls_dense_of(model)->factor;
    return cholesky->weak > 0 ? 0 : pirls_cholesky_least(cholesky);
}

/* That of a transform is 0. */
static double log_det(const pirls_model *model) {
    const pirls_dense *dense = pirls_dense_of(model);
    return pirls_cholesky_log_det(&dense->factor) + pirls_levels_log_det(&dense->levels);
}

static void invert(const pirls_model *model, double *root) {
    const pirls_dense *dense = pirls_dense_of(model);
    pirls_cholesky_root(&dense->factor, root);
    for (int64_t j = 0; j < dense->factor.p && dense->transform; j++) {
        /* Column j has j + 1 entries, on which only the leading columns of the transform act. */
        pirls_transform leading = *dense->transform;
        leading.columns = j + 1;
        pirls_transform_times(&leading, root + j * dense->factor.p);
    }
}

static void invert_levels(const pirls_model *model, double *work, double *level_root,
                          double *level_variance) {
    const pirls_dense *dense = pirls_dense_of(model);
    if (model->levels == 0) return;
    pirls_cholesky_root(&dense->factor, work);
    pirls_levels_invert(&dense->levels, work, level_root, level_variance);
}

static void cancel(pirls_model *model, double *v) {
    pirls_dense_times(model, v, model->trial);
    pirls_dense_divide(model, model->trial);
    pirls_model_add(model, v, -1, model->trial, v);
    pirls_dense_turn(model, v);
}

static const pirls_system dense_system = {.evaluate = evaluate,
                                          .penalty = penalty,
                                          .step = find_step,
                                          .move = pirls_bounds_move,
                                          .slope = slope,
                                          .plan = plan_next,
                                          .arrive = arrive,
                                          .refresh = refresh,
                                          .factor = factor,
                                          .reset = reset,
                                          .settle_rank = pirls_rank_settle,
                                          .least = least,
                                          .log_det = log_det,
                                          .invert = invert,
                                          .invert_levels = invert_levels,
                                          .cancel = cancel};

int64_t pirls_dense_size(int p, int levels) {
    return PIRLS_DENSE_VECTORS(p) + PIRLS_DENSE_MATRICES(p - levels) +
           pirls_levels_size(levels, p - levels) + PIRLS_GROWTH_VECTORS * (int64_t)levels;
}

void pirls_dense_init(pirls_dense *dense, pirls_run *run, int p, const pirls_penalty *penalty,
                      double *memory) {
    size_t q = p - penalty->levels;
    double *others = memory + 2 * q * q, *vectors = memory + PIRLS_DENSE_MATRICES(q);
    bool whole = penalty->levels == 0;
    pirls_spread_clear(run->problem.context, (int64_t)((4 + PIRLS_DENSE_SLOTS) * q + p), others);
    *dense =
        (pirls_dense){.penalty = penalty,
                      .gram = memory,
                      .slots = others + 4 * q,
                      .factor = {.p = (int)q,
                                 .r = memory + q * q,
                                 .scale = others,
                                 .work = others + q,
                                 .diagonal = whole ? NULL : others + 2 * q,
                                 .context = run->problem.context,
                                 .table = whole ? run->table : NULL},
                      .turned = vectors,
                      .first_diagonal = others + 3 * q,
                      .secant = {.p = p, .memory = vectors + p, .context = run->problem.context}};
    pirls_model_init(&dense->model, &dense_system, run, p,
                     dense->secant.memory + PIRLS_SECANT_VECTORS * (size_t)p);
    dense->model.first_level = penalty->first_level;
    dense->model.levels = penalty->levels;
    dense->growth.memory = vectors + PIRLS_DENSE_VECTORS(p);
    pirls_levels_init(&dense->levels, penalty->first_level, penalty->levels, (int)q,
                      run->problem.context, dense->growth.memory + PIRLS_GROWTH_VECTORS * (p - q));
}

void pirls_dense_free(pirls_dense *dense) {
    pirls_buffer_free(&dense->basis.storage);
    pirls_buffer_free(&dense->levels.centring);
}
