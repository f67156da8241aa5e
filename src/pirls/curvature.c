#include "pirls/curvature.h"

#include "pirls/bounds.h"
#include "pirls/rank.h"

enum { MAX_WHITENINGS = 3 };

/* The least eigenvalue that is factored as it stands: standard errors are good to about 1e-16 over
 * it. */
static const double SOUND_EIGENVALUE = 1e-7;

/* A transform makes a table dense, so where that is dear it waits for Newton's method itself to
 * be at risk. So it does under bounds, where the covariance has a factor of its own. */
static double tolerated_eigenvalue(const pirls_model *model) {
    const pirls_data *data = model->run->problem.data;
    double p = model->p;
    bool dear = p > 4 * pirls_data_row_entries(data) && data->rows * p * p > 1e10;
    return dear || model->bounds ? 1e-12 : SOUND_EIGENVALUE;
}

static bool factor_soundly(pirls_model *model) {
    pirls_model_assemble(model);
    pirls_cholesky_factor(&model->factor, model->dropped, 0,
                          model->rank_known ? PIRLS_LOST_PIVOT : PIRLS_SUSPECT_PIVOT, NULL);
    if (model->factor.weak > 0) return false;
    return model->point.stride > 1 ||
           pirls_cholesky_least(&model->factor) >= tolerated_eigenvalue(model);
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
    size_t p = model->p;
    for (size_t j = 0; j < p; j++)
        if (!model->dropped[j] && model->factor.scale[j] == 0 && !(model->gram[j * p + j] > 1e-300))
            return true;
    return false;
}

/* The lengths of the columns are only seen without a transform, so one must not outlive the weights
 * that it was made for. */
static bool transform_is_stale(const pirls_model *model) {
    size_t p = model->p;
    for (size_t j = 0; j < p && model->transform; j++) {
        double now = model->gram[j * p + j], then = model->whitened[j];
        if (!model->dropped[j] && (now > 100 * then || then > 100 * now)) return true;
    }
    return false;
}

pirls_status pirls_curvature_factor(pirls_model *model) {
    size_t p = model->p;
    if (transform_is_stale(model)) {
        model->transform = NULL;
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    }
    for (int whitenings = 0; !factor_soundly(model);) {
        /* With weights that cannot be negative, a negative pivot is only rounding. */
        bool hopeless =
            (model->factor.indefinite && may_be_indefinite(model)) || has_flat_column(model);
        if (!model->rank_known && model->point.stride <= 1 && !model->factor.indefinite) {
            PIRLS_TRY(pirls_rank_confirm(model));
            if (model->rank_known && pirls_cholesky_least(&model->factor) >= SOUND_EIGENVALUE)
                break;
            if (model->rank_known) continue;
            PIRLS_TRY(pirls_rank_settle(model));
        } else if (may_be_indefinite(model) && (hopeless || whitenings == MAX_WHITENINGS)) {
            model->stage.weight = safe_weight(model);
            model->transform = NULL;
            whitenings = 0;
        } else if (model->point.stride > 1) {
            return PIRLS_OK; /* a subsample only gives a start */
        } else if (!model->rank_known) {
            PIRLS_TRY(pirls_rank_settle(model));
        } else if (hopeless || whitenings++ == MAX_WHITENINGS ||
                   (model->bounds && !pirls_bounds_set_apart(model) && model->factor.weak == 0)) {
            break;
        } else {
            PIRLS_TRY(pirls_model_whiten(model, model->bounds ? model->bounds->apart : NULL));
        }
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
        for (size_t j = 0; j < p; j++) model->whitened[j] = model->gram[j * p + j];
    }
    model->rank_known |= model->point.stride <= 1;
    return PIRLS_OK;
}

pirls_status pirls_curvature_damp(pirls_model *model) {
    size_t p = model->p;
    model->transform = NULL;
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
    model->damping = fmin(sqrt(pull / size), 1e300);
    pirls_model_assemble(model);
    pirls_cholesky_factor(&model->factor, model->dropped, 100 * PIRLS_LOST_PIVOT, PIRLS_LOST_PIVOT,
                          NULL);
    return PIRLS_OK;
}
