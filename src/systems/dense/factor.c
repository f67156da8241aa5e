#include "systems/dense/factor.h"

#include "base/algebra.h"

/* Of a rough matrix the host has only the diagonal, whose steps still lead downhill. */
static void remake(void *owner) {
    pirls_dense *dense = owner;
    size_t p = dense->model.p;
    for (size_t j = 0; j < p && dense->model.rough && dense->kept.ticket; j++)
        pirls_clear(j, dense->gram + j * p);
    dense->kept.ticket = 0;
    dense->factor.table = NULL;
    pirls_dense_factor(&dense->model, dense->factor.shift, PIRLS_LOST_PIVOT, 0);
}

/* False leaves the work to the host. */
static bool factor_kept(pirls_model *model, double shift, double least) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_cholesky *factor = &dense->factor;
    pirls_kept *kept = &dense->kept;
    const double *brace = pirls_dense_brace(model);
    dense->sent_penalty = false;
    if (!kept->ticket || dense->transform) return false;
    kept->penalty = dense->penalty->rank > 0 ? dense->penalty->matrix : NULL;
    kept->share = model->share;
    for (size_t j = 0, p = model->p; j < p; j++) {
        double own = dense->gram[j * p + j] +
                     (kept->penalty ? kept->share * kept->penalty[j * p + j] : 0) +
                     (model->point.stride > 1 ? model->ridge[j] : 0) + (brace ? brace[j] : 0);
        model->lengths[j] = sqrt(fabs(own));
        factor->r[j * p + j] = own + dense->damping * model->metric[j];
    }
    factor->table = model->run->table;
    factor->remake = remake;
    factor->owner = dense;
    dense->sent_penalty = pirls_cholesky_factor_kept(factor, kept, model->dropped, shift, least);
    if (!dense->sent_penalty && model->rough) factor->weak++;
    return dense->sent_penalty || model->rough;
}

void pirls_dense_factor(pirls_model *model, double shift, double least, double part) {
    pirls_cholesky *factor = &pirls_dense_of(model)->factor;
    if (factor_kept(model, shift, least)) return;
    pirls_dense_assemble(model);
    pirls_pivots pivots = pirls_dense_eliminate(model, model->dropped, shift);
    pirls_cholesky_factor(factor, pirls_dense_gather(model, model->dropped, sizeof(bool), 0), shift,
                          least, pirls_dense_floors(model, part));
    factor->weak += pivots.weak;
    factor->indefinite |= pivots.indefinite;
}
