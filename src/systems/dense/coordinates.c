#include "systems/dense/coordinates.h"

#include "systems/eliminated/centres.h"

/* The parts of its square that the levels must leave of a column: for it to need no centres, and
 * for the complement to tell what other columns explain it. */
static const double ENOUGH = 1.0 / 16, LEGIBLE = 1e-4;

/* What is left of an aliased column is rounding, which must be no source. */
static pirls_whitening job_for(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                               const bool *apart) {
    return (pirls_whitening){&pirls_dense_of(model)->factor,
                             nearest,
                             furthest,
                             pirls_dense_gather(model, model->dropped, sizeof(bool), 1),
                             pirls_dense_gather(model, apart, sizeof(bool), 2),
                             pirls_dense_floors(model, PIRLS_ALIASED)};
}

/* Puts the complement in the factor. Levels that are apart are no sources, so they stay out. */
static void complement(pirls_model *model, const bool *apart) {
    pirls_dense_assemble(model);
    bool *left_out = (bool *)model->work;
    for (int j = 0; j < model->p; j++) left_out[j] = model->dropped[j] || (apart && apart[j]);
    (void)pirls_dense_eliminate(model, left_out, 0);
}

/* Marks the columns that need centres, and has the job pass over those that are not legible. */
static bool find_explained(const pirls_whitening *job, bool *chosen) {
    const pirls_cholesky *factor = job->factor;
    bool *dropped = (bool *)job->dropped, any = false;
    for (size_t k = 0, q = factor->p; k < q; k++) {
        double whole = factor->diagonal[k], left = factor->r[k * q + k];
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a model always has its `dropped` */
        bool counts = !dropped[k] && whole > (job->floors ? job->floors[k] : 0);
        any |= chosen[k] = counts && left < ENOUGH * whole;
        dropped[k] |= left < LEGIBLE * whole;
    }
    return any;
}

static bool start_transform(pirls_dense *dense) {
    int64_t q = dense->levels.q;
    int64_t *starts = pirls_buffer_reserve(&dense->basis.storage, q + 1, sizeof *starts);
    if (!starts) return false;
    for (int64_t k = 0; k <= q; k++) starts[k] = 0;
    dense->basis.transform = (pirls_transform){q, starts, (const pirls_multiple *)starts};
    dense->transform = &dense->basis.transform;
    return true;
}

/* Whitens the complement, and centres each column that this changes or the levels explain. The
 * centres need this round's change by itself, so it is found twice. */
static pirls_status whiten_within_levels(pirls_model *model, pirls_kin nearest, const bool *apart,
                                         pirls_basis *round, bool *changed) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_error *error = model->run->error;
    const pirls_transform *change = NULL;
    bool *chosen = (bool *)(dense->slots + 3 * (size_t)dense->levels.q), mended = false;
    complement(model, apart);
    const pirls_whitening job = job_for(model, nearest, PIRLS_KIN_ALL, apart);
    *changed = find_explained(&job, chosen);
    PIRLS_TRY(pirls_whiten(&job, round, &change, &mended, error));
    *changed |= mended;
    if (*changed && !pirls_centres_add(&dense->levels, chosen, change))
        return PIRLS_FAIL_MEMORY(error);
    if (change) {
        complement(model, apart);
        return pirls_whiten(&job, &dense->basis, &dense->transform, &mended, error);
    }
    return !*changed || dense->transform || start_transform(dense) ? PIRLS_OK
                                                                   : PIRLS_FAIL_MEMORY(error);
}

/* Raw years and their like come first, since they need no centres. */
pirls_status pirls_dense_whiten(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                                const bool *apart, bool *changed) {
    pirls_dense *dense = pirls_dense_of(model);
    model->contraction = 1;
    if (model->levels == 0 || !dense->transform) {
        pirls_dense_assemble(model);
        dense->levels.request.centred = 0;
        const pirls_whitening job =
            job_for(model, nearest, model->levels ? nearest : furthest, apart);
        PIRLS_TRY(pirls_whiten(&job, &dense->basis, &dense->transform, changed, model->run->error));
        if (*changed || model->levels == 0 || furthest != PIRLS_KIN_ALL) return PIRLS_OK;
    }
    pirls_basis round = {0};
    pirls_status status = whiten_within_levels(model, nearest, apart, &round, changed);
    pirls_buffer_free(&round.storage);
    return status;
}

bool pirls_dense_has_dropped_source(const pirls_model *model) {
    const pirls_dense *dense = pirls_dense_of(model);
    const pirls_transform *transform = dense->transform;
    for (int64_t k = 0; transform && k < pirls_transform_size(transform); k++)
        if (model->dropped[pirls_model_column(model, (int)transform->sources[k].column)])
            return true;
    return transform && pirls_centres_use(&dense->levels, model->dropped + model->first_level);
}
