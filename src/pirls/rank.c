#include "pirls/rank.h"

#include "base/algebra.h"

static const double ALIASED = 1e-11;
/* The Gram matrix says nothing about rank if the kept columns are worse conditioned than this. */
static const double TRUSTED_EIGENVALUE = 1e-11;

static bool is_weak(const pirls_model *model, int j) {
    return model->factor.scale[j] == 0 && !model->dropped[j];
}

static void drop_weak(pirls_model *model) {
    for (int j = 0; j < model->p; j++) model->dropped[j] = model->factor.scale[j] == 0;
    model->factor.weak = 0;
    model->factor.indefinite = false;
    model->rank_known = true;
}

/* Measures on the rows how much of `mix` is left once `rest` is added. */
static pirls_status cancels(pirls_model *model, const double *mix, const double *rest,
                            bool *result) {
    pirls_stage stage = model->stage;
    bool skip_offset = model->point.skip_offset;
    pirls_ladder ladder = {.direction = rest, .count = 2, .step = {0, 1}};
    model->stage = PIRLS_DESIGN_STAGE;
    model->point.skip_offset = true;
    pirls_status status = pirls_model_ladder(model, mix, &ladder);
    model->stage = stage;
    model->point.skip_offset = skip_offset;
    *result = isfinite(ladder.deviance[0]) &&
              ladder.deviance[1] <= ALIASED * ALIASED * ladder.deviance[0];
    return status;
}

/* Factors depend on each other through whole numbers, which the normal equations only approach. */
static void round_near_integers(const pirls_model *model, double length, double *v) {
    for (int j = 0; j < model->p; j++) {
        double whole = round(v[j]);
        if (fabs(v[j] - whole) < 1e-4 && fabs(v[j] - whole) * model->lengths[j] < 1e-7 * length)
            v[j] = whole;
    }
}

/* The weak columns are all aliased if a generic mix of them is. The kept columns' part of it comes
 * from the Gram matrix, but the residual is measured on the rows, where nothing is squared. */
pirls_status pirls_rank_confirm(pirls_model *model) {
    if (pirls_cholesky_least(&model->factor) < TRUSTED_EIGENVALUE) return PIRLS_OK;
    int p = model->p;
    double *mix = model->trial, *rest = model->step, longest = 0;
    for (int j = 0; j < p; j++)
        if (is_weak(model, j)) longest = fmax(longest, model->lengths[j]);
    for (int j = 0; j < p; j++) {
        double balance = model->lengths[j] > 0 ? longest / model->lengths[j] : 1;
        mix[j] = is_weak(model, j) ? round(64 * balance * pirls_generic(j)) : 0;
    }
    bool aliased = model->factor.weak == 0;
    pirls_model_times(model, mix, rest);
    for (int j = 0; j < p; j++) rest[j] = -rest[j];
    pirls_cholesky_solve(&model->factor, rest);
    if (!aliased) PIRLS_TRY(cancels(model, mix, rest, &aliased));
    if (!aliased) {
        round_near_integers(model, 64 * longest, rest);
        PIRLS_TRY(cancels(model, mix, rest, &aliased));
    }
    if (aliased) drop_weak(model);
    return PIRLS_OK;
}

/* After one round of shifted Cholesky QR the pivots resolve residuals far below the threshold. The
 * residual of column j of X T is T[j, j] times that of X. */
static pirls_status settle_by_transform(pirls_model *model) {
    size_t p = model->p;
    PIRLS_TRY(pirls_model_whiten(model, NULL));
    PIRLS_TRY(pirls_model_measure(model));
    double *floors = model->step;
    for (size_t j = 0; j < p; j++)
        floors[j] = pow(ALIASED * model->lengths[j] * model->transform[j * p + j], 2);
    pirls_model_assemble(model);
    pirls_cholesky_factor(&model->factor, model->dropped, 0, PIRLS_LOST_PIVOT, floors);
    drop_weak(model);
    model->transform = NULL;
    return PIRLS_OK;
}

pirls_status pirls_rank_settle(pirls_model *model) {
    static const double suspects[] = {PIRLS_SUSPECT_PIVOT, 1e-10};
    model->transform = NULL;
    model->contraction = 1;
    model->rank_known = false;
    PIRLS_TRY(pirls_model_measure(model));
    for (int k = 0; k < 2 && !model->rank_known; k++) {
        pirls_model_assemble(model);
        pirls_cholesky_factor(&model->factor, model->dropped, 0, suspects[k], NULL);
        PIRLS_TRY(pirls_rank_confirm(model));
    }
    return model->rank_known ? PIRLS_OK : settle_by_transform(model);
}
