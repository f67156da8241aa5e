#include "systems/dense/rank.h"

#include "base/algebra.h"
#include "systems/bounds.h"
#include "systems/dense/coordinates.h"
#include "systems/dense/factor.h"
#include "systems/eliminated/order.h"

/* The Gram matrix says nothing about rank if the kept columns are worse conditioned than this. */
static const double TRUSTED_EIGENVALUE = 1e-11;
/* The most that rounding one coefficient may move a mix of columns, as a part of its length. */
static const double NEAR_INTEGER = 1e-7;

static bool is_weak(const pirls_model *model, int j) {
    return pirls_dense_leaves_out(model, j) && !model->dropped[j];
}

static pirls_status drop_weak(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    bool *weak = (bool *)model->work, reordered = false;
    for (int j = 0; j < model->first_level; j++) weak[j] = is_weak(model, j);
    for (int j = 0; j < model->p; j++) model->dropped[j] = pirls_dense_leaves_out(model, j);
    dense->factor.weak = 0;
    dense->factor.indefinite = false;
    model->rank_known = true;
    PIRLS_TRY(pirls_order_aliases(&dense->levels, &dense->factor, dense->transform, weak,
                                  model->lengths, model->dropped, &reordered, model->run->error));
    if (reordered) pirls_dense_factor(model, 0, PIRLS_LOST_PIVOT, 0);
    return PIRLS_OK;
}

/* Measures on the rows what part of the length of `mix` is left once `rest` is added. */
static pirls_status cancel(pirls_model *model, const double *mix, const double *rest,
                           double *left) {
    pirls_stage stage = model->stage;
    bool skip_offset = model->point.skip_offset;
    pirls_ladder ladder = {.direction = rest, .count = 2, .step = {0, 1}};
    model->stage = PIRLS_DESIGN_STAGE;
    model->point.skip_offset = true;
    pirls_status status = pirls_model_ladder(model, mix, &ladder);
    model->stage = stage;
    model->point.skip_offset = skip_offset;
    *left = !isfinite(ladder.deviance[0]) ? INFINITY
            : ladder.deviance[1] == 0     ? 0
                                          : sqrt(ladder.deviance[1] / ladder.deviance[0]);
    return status;
}

/* Factors depend on each other through whole numbers, which the normal equations only approach. */
static void round_near_integers(const pirls_model *model, double length, double *v) {
    for (int j = 0; j < model->p; j++) {
        double whole = round(v[j]);
        if (fabs(v[j] - whole) < 1e-4 &&
            fabs(v[j] - whole) * model->lengths[j] < NEAR_INTEGER * length)
            v[j] = whole;
    }
}

/* The weak columns are all aliased if a generic mix of them is. The earlier columns' part of it
 * comes from the Gram matrix, but the residual is measured on the rows, where nothing is squared.
 */
pirls_status pirls_rank_confirm(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    if (pirls_cholesky_least(&dense->factor) < TRUSTED_EIGENVALUE) return PIRLS_OK;
    int p = model->p;
    double *mix = model->trial, *rest = model->step, longest = 0;
    for (int j = 0; j < p; j++)
        if (is_weak(model, j)) longest = fmax(longest, model->lengths[j]);
    for (int j = 0; j < p; j++) {
        double balance = model->lengths[j] > 0 ? longest / model->lengths[j] : 1;
        mix[j] = is_weak(model, j) ? round(64 * balance * pirls_generic(j)) : 0;
    }
    pirls_dense_explain(model, mix, rest);
    for (int j = 0; j < p; j++) rest[j] = -rest[j];
    if (dense->transform) {
        pirls_axpy(p, 1, mix, rest);
        pirls_dense_turn(model, rest);
        pirls_axpy(p, -1, mix, rest);
    }
    double left = 0;
    bool empty = model->has_metric; /* the weak columns are known to hold only zeros */
    for (int j = 0; j < p && empty; j++) empty = mix[j] == 0 || model->metric[j] == 0;
    if (dense->factor.weak > 0 && !empty) PIRLS_TRY(cancel(model, mix, rest, &left));
    if (left > PIRLS_ALIASED && left < NEAR_INTEGER * sqrt(p)) {
        round_near_integers(model, 64 * longest, rest);
        PIRLS_TRY(cancel(model, mix, rest, &left));
    }
    return left <= PIRLS_ALIASED ? drop_weak(model) : PIRLS_OK;
}

/* A transform changes no column's residual on those before it, and lets the pivots resolve that far
 * below the threshold. The first round comes before any factor, since it costs less than one. */
static pirls_status settle(pirls_model *model) {
    bool changed = true;
    PIRLS_TRY(pirls_model_measure(model));
    for (int round = 0; round < PIRLS_MAX_WHITENINGS; round++) {
        pirls_kin furthest = round == 0 ? PIRLS_KIN_PARALLEL : PIRLS_KIN_ALL;
        PIRLS_TRY(pirls_dense_whiten(model, pirls_nearest_kin(round), furthest, NULL, &changed));
        if (!changed && round > 0) break;
        if (changed) PIRLS_TRY(pirls_model_evaluate_design(model));
        pirls_dense_factor(model, 0, PIRLS_SUSPECT_PIVOT, PIRLS_ALIASED);
        PIRLS_TRY(pirls_rank_confirm(model));
        if (model->rank_known) return PIRLS_OK;
    }
    pirls_dense_factor(model, 0, PIRLS_LOST_PIVOT, PIRLS_ALIASED);
    return drop_weak(model);
}

pirls_status pirls_rank_settle(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    dense->transform = NULL;
    model->rank_known = false;
    if (model->bounds) pirls_clear(model->p, model->bounds->brace);
    PIRLS_TRY(settle(model));
    dense->transform = NULL;
    return PIRLS_OK;
}
