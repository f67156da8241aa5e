#include "systems/dense/coordinates.h"

#include <string.h>

#include "systems/eliminated/centres.h"

/* The levels explain a column if they leave less than the first part of its square, and it is
 * centred if they leave more than the second. */
static const double EXPLAINED = 1.0 / 16, CENTRED = 1 - 1e-9;

/* What is left of an aliased column is rounding, which must be no source. */
static pirls_status whiten_others(pirls_model *model, pirls_whitening job, pirls_basis *basis,
                                  const pirls_transform **transform, bool *changed) {
    pirls_dense_assemble(model);
    job.dropped = pirls_dense_gather(model, model->dropped, sizeof(bool), 0);
    job.apart = pirls_dense_gather(model, job.apart, sizeof(bool), 1);
    job.floors = pirls_dense_floors(model, PIRLS_ALIASED);
    return pirls_whiten(&job, basis, transform, changed, model->run->error);
}

/* The round that is about to be added to the transform, by itself, changes the centres. */
static pirls_status move_centres(pirls_model *model, pirls_whitening job, pirls_levels *levels) {
    pirls_basis basis = {0};
    const pirls_transform *change = NULL;
    bool changed = false;
    pirls_status status = whiten_others(model, job, &basis, &change, &changed);
    if (status == PIRLS_OK && changed && !pirls_centres_follow(levels, change))
        status = PIRLS_FAIL_MEMORY(model->run->error);
    pirls_buffer_free(&basis.storage);
    return status;
}

/* Chooses the others of which the complement has less than `part`. */
static bool choose(pirls_model *model, double part, bool *chosen) {
    const pirls_cholesky *factor = &pirls_dense_of(model)->factor;
    const double *floors = pirls_dense_floors(model, PIRLS_ALIASED);
    bool any = false;
    for (size_t k = 0, q = factor->p; k < q; k++) {
        double whole = factor->diagonal[k];
        any |= chosen[k] = !model->dropped[pirls_model_column(model, (int)k)] &&
                           whole > (floors ? floors[k] : 0) && factor->r[k * q + k] < part * whole;
    }
    return any;
}

static bool start_transform(pirls_dense *dense) {
    int64_t q = dense->levels.q;
    int64_t *starts = pirls_buffer_reserve(&dense->basis.storage, q + 1, sizeof *starts);
    if (!starts) return false;
    memset(starts, 0, (q + 1) * sizeof *starts);
    dense->basis.transform = (pirls_transform){q, starts, (const pirls_multiple *)starts};
    dense->transform = &dense->basis.transform;
    return true;
}

/* If the levels explain no single column, centring them all shows any such mix to pirls_whiten. */
static pirls_status centre(pirls_model *model, const bool *apart, bool *changed) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_dense_assemble(model);
    bool *left_out = (bool *)model->work, *chosen = (bool *)dense->slots;
    for (int j = 0; j < model->p; j++) left_out[j] = model->dropped[j] || (apart && apart[j]);
    (void)pirls_dense_eliminate(model, left_out, 0);
    *changed = choose(model, EXPLAINED, chosen) || choose(model, CENTRED, chosen);
    if (*changed && !((dense->transform || start_transform(dense)) &&
                      pirls_centres_add(&dense->levels, chosen)))
        return PIRLS_FAIL_MEMORY(model->run->error);
    return PIRLS_OK;
}

pirls_status pirls_dense_whiten(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                                const bool *apart, bool *changed) {
    pirls_dense *dense = pirls_dense_of(model);
    const pirls_whitening job = {&dense->factor, nearest, furthest, .apart = apart};
    model->contraction = 1;
    if (!dense->transform) dense->levels.request.centred = 0;
    if (dense->levels.request.centred > 0) PIRLS_TRY(move_centres(model, job, &dense->levels));
    PIRLS_TRY(whiten_others(model, job, &dense->basis, &dense->transform, changed));
    if (*changed || model->levels == 0 || furthest != PIRLS_KIN_ALL) return PIRLS_OK;
    return centre(model, apart, changed);
}

bool pirls_dense_has_dropped_source(const pirls_model *model) {
    const pirls_dense *dense = pirls_dense_of(model);
    const pirls_transform *transform = dense->transform;
    for (int64_t k = 0; transform && k < pirls_transform_size(transform); k++)
        if (model->dropped[pirls_model_column(model, (int)transform->sources[k].column)])
            return true;
    return transform && pirls_centres_use(&dense->levels, model->dropped + model->first_level);
}
