#include "systems/dense/curvature.h"

#include "systems/dense/coordinates.h"
#include "systems/dense/factor.h"
#include "systems/dense/projected.h"
#include "systems/dense/rank.h"
#include "systems/dense/rough.h"

/* The least eigenvalue that is factored as it stands: standard errors are good to about 1e-16 over
 * it. Under bounds the covariance has a factor of its own, and only Newton's method is at risk. */
static const double SOUND_EIGENVALUE = 1e-7, BOUNDED_EIGENVALUE = 1e-12;

/* A column with this part of its length left under the working weights is not aliased. */
static const double CLEAR_RESIDUAL = 1e-9;

static bool may_whiten_sample(const pirls_model *model) {
    const pirls_dense *dense = pirls_dense_of(model);
    return !dense->sample_whitened && !model->bounds && !dense->factor.indefinite;
}

static bool is_sound(const pirls_model *model) {
    return (model->point.stride > 1 && !may_whiten_sample(model)) ||
           pirls_cholesky_least(&pirls_dense_of(model)->factor) >=
               (model->bounds ? BOUNDED_EIGENVALUE : SOUND_EIGENVALUE);
}

static bool factor_soundly(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    bool known = model->rank_known;
    pirls_dense_factor(model, 0, known ? PIRLS_LOST_PIVOT : PIRLS_SUSPECT_PIVOT,
                       known ? 0 : CLEAR_RESIDUAL);
    return dense->factor.weak == 0 && is_sound(model);
}

static bool may_be_indefinite(const pirls_model *model) {
    return model->stage.mode == PIRLS_STAGE_FIT && model->stage.weight == PIRLS_WEIGHT_HESSIAN;
}

static int safe_weight(const pirls_model *model) {
    bool fisher = model->run->curvature == PIRLS_CURVATURE_AUTO && model->run->traits->has_fisher;
    return fisher ? PIRLS_WEIGHT_FISHER : PIRLS_WEIGHT_SOLVER;
}

/* No transform gives curvature to a column that has none. */
static bool has_flat_column(const pirls_model *model) {
    for (int j = 0; j < model->p; j++)
        if (!model->dropped[j] && pirls_dense_leaves_out(model, j) &&
            !(model->diagonal[j] > 1e-300))
            return true;
    return false;
}

/* The lengths of the columns are only seen without a transform, so one must not outlive the weights
 * that it was made for. */
static bool transform_is_stale(const pirls_model *model) {
    const pirls_dense *dense = pirls_dense_of(model);
    for (int k = 0; k < dense->factor.p && dense->transform; k++) {
        int j = pirls_model_column(model, k);
        double now = model->diagonal[j] / model->share, then = dense->first_diagonal[k];
        if (!model->dropped[j] && (now > 100 * then || then > 100 * now)) return true;
    }
    return false;
}

/* What a remedy leaves to be done. */
typedef enum sequel { KEEP_FACTOR, FACTOR_AGAIN, EVALUATE_AGAIN } sequel;

/* Raw years and their like look aliased until they are whitened, and are then seen not to be. */
static pirls_status find_rank(pirls_model *model, int *rounds, sequel *next) {
    pirls_dense *dense = pirls_dense_of(model);
    PIRLS_TRY(pirls_rank_confirm(model));
    if (model->rank_known && !pirls_dense_has_dropped_source(model)) {
        *next = dense->factor.weak == 0 && is_sound(model) ? KEEP_FACTOR : FACTOR_AGAIN;
        return PIRLS_OK;
    }
    bool changed = false;
    if (!model->rank_known && !model->bounds && pirls_nearest_kin((*rounds)++) != PIRLS_KIN_ALL)
        PIRLS_TRY(pirls_dense_whiten(model, PIRLS_KIN_PARALLEL, PIRLS_KIN_ALL, NULL, &changed));
    if (changed) return PIRLS_OK;
    dense->transform = NULL;
    *rounds = 0;
    return model->rank_known ? PIRLS_OK : pirls_rank_settle(model);
}

/* This spares a pass over all the rows that would only show the need for it. It is undone if the
 * columns that it changes prove aliased. */
static pirls_status whiten_sample(pirls_model *model, sequel *next) {
    pirls_dense *dense = pirls_dense_of(model);
    bool changed = false, helps = false;
    dense->sample_whitened = true;
    PIRLS_TRY(pirls_dense_whiten(model, PIRLS_KIN_PARALLEL, PIRLS_KIN_PARALLEL, NULL, &changed));
    if (changed) PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    for (int k = 0; k < dense->factor.p && changed; k++) {
        int j = pirls_model_column(model, k);
        helps |= pirls_transform_changes(dense->transform, k) &&
                 sqrt(model->diagonal[j]) > CLEAR_RESIDUAL * model->lengths[j];
    }
    if (changed && !helps)
        dense->transform = NULL;
    else
        *next = FACTOR_AGAIN;
    return PIRLS_OK;
}

/* Where bounded columns are ill conditioned among themselves, a second try takes them in. */
static pirls_status whiten(pirls_model *model, int *rounds, sequel *next) {
    const bool *apart = model->bounds ? model->bounds->apart : NULL;
    pirls_kin nearest = pirls_nearest_kin((*rounds)++);
    bool changed = false;
    if (apart && !pirls_dense_of(model)->transform) (void)pirls_projected_set_apart(model);
    PIRLS_TRY(pirls_dense_whiten(model, nearest, PIRLS_KIN_ALL, apart, &changed));
    if (apart && !changed && pirls_projected_set_apart(model))
        PIRLS_TRY(pirls_dense_whiten(model, nearest, PIRLS_KIN_ALL, apart, &changed));
    if (changed) return PIRLS_OK;
    *rounds = PIRLS_MAX_WHITENINGS;
    *next = FACTOR_AGAIN;
    return PIRLS_OK;
}

pirls_status pirls_curvature_factor(pirls_model *model, bool for_step) {
    pirls_dense *dense = pirls_dense_of(model);
    if (model->rough && (for_step || model->point.stride > 1) && pirls_rough_factor(model))
        return PIRLS_OK;
    /* The remedies need doubles. */
    model->wants_rough = false;
    if (model->point.stride > 1) pirls_rough_give_up(model);
    if (model->rough || transform_is_stale(model)) {
        dense->transform = NULL;
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    }
    for (int rounds = 0; !factor_soundly(model);) {
        /* With weights that cannot be negative, a negative pivot is only rounding. */
        bool hopeless = (dense->factor.indefinite && may_be_indefinite(model)) ||
                        has_flat_column(model) || rounds == PIRLS_MAX_WHITENINGS;
        sequel next = EVALUATE_AGAIN;
        if (!model->rank_known && model->point.stride <= 1 && !dense->factor.indefinite) {
            PIRLS_TRY(find_rank(model, &rounds, &next));
        } else if (may_be_indefinite(model) && hopeless) {
            model->stage.weight = safe_weight(model);
            dense->transform = NULL;
            rounds = 0;
        } else if (model->point.stride > 1) {
            if (!may_whiten_sample(model)) break; /* a subsample only gives a start */
            PIRLS_TRY(whiten_sample(model, &next));
        } else if (!model->rank_known) {
            PIRLS_TRY(pirls_rank_settle(model));
        } else if (hopeless) {
            break;
        } else {
            PIRLS_TRY(whiten(model, &rounds, &next));
        }
        if (next == KEEP_FACTOR) break;
        if (next == EVALUATE_AGAIN) PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
        for (int k = 0; k < dense->factor.p; k++)
            dense->first_diagonal[k] = model->diagonal[pirls_model_column(model, k)] / model->share;
    }
    model->rank_known |= model->point.stride <= 1;
    return PIRLS_OK;
}

pirls_status pirls_curvature_damp(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    size_t p = model->p;
    dense->transform = NULL;
    pirls_rough_give_up(model);
    if (!model->has_metric) PIRLS_TRY(pirls_model_measure(model));
    if (may_be_indefinite(model)) model->stage.weight = safe_weight(model);
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));

    /* With M the metric, the step (H + damping M)^-1 g is no longer in M than |g| / damping. */
    double pull = 0, size = model->sums.prior_weight;
    for (size_t j = 0; j < p; j++) {
        if (model->dropped[j] || !(model->metric[j] > 0)) continue;
        pull += model->sums.gradient[j] * model->sums.gradient[j] / model->metric[j];
        size += model->beta[j] * model->beta[j] * model->metric[j];
    }
    dense->damping = fmin(sqrt(pull / size), 1e300);
    pirls_dense_factor(model, 100 * PIRLS_LOST_PIVOT, PIRLS_LOST_PIVOT, 0);
    return PIRLS_OK;
}
