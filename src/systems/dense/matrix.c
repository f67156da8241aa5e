#include "systems/dense/matrix.h"

#include "base/algebra.h"
#include "base/team.h"
#include "systems/bounds.h"

double pirls_dense_quadratic(const pirls_model *model, const double *beta, double *slope) {
    if (slope) pirls_clear(model->p, slope);
    double value = model->share * pirls_penalty_value(pirls_dense_of(model)->penalty, beta, slope);
    for (int j = 0; j < model->p; j++) {
        double ridge = model->point.stride > 1 ? model->ridge[j] : 0;
        if (ridge > 0) value += ridge * beta[j] * beta[j];
        if (slope) slope[j] = model->share * slope[j] + ridge * beta[j];
    }
    return value;
}

static const double *brace_of(const pirls_model *model) {
    return model->bounds && model->bounds->any_surplus ? model->bounds->brace : NULL;
}

/* Adds T'D T for the diagonal D in `ridge`. */
static void add_ridge(const pirls_model *model, const double *ridge, double *hessian) {
    const pirls_transform *transform = pirls_dense_of(model)->transform;
    for (int64_t j = 0; j < model->p; j++) {
        double *column = hessian + j * model->p, *own = model->work;
        if (!transform || !pirls_transform_changes(transform, j)) {
            column[j] += ridge[j];
            continue;
        }
        pirls_clear(model->p, own);
        pirls_transform_column(transform, j, own);
        for (int i = 0; i <= j; i++) own[i] *= ridge[i];
        pirls_transform_transposed_times(transform, own);
        pirls_axpy((int)j + 1, 1, own, column);
    }
}

void pirls_dense_assemble(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    size_t p = model->p;
    double *hessian = dense->factor.r;
    pirls_team_copy_upper(dense->factor.context, model->p, dense->gram, hessian);
    pirls_penalty_add(dense->penalty, model->share, dense->transform, hessian);
    if (model->point.stride > 1) add_ridge(model, model->ridge, hessian);
    if (brace_of(model)) add_ridge(model, brace_of(model), hessian);
    for (size_t j = 0; j < p && !dense->transform; j++) {
        model->lengths[j] = sqrt(fabs(hessian[j * p + j]));
        hessian[j * p + j] += dense->damping * model->metric[j];
    }
}

void pirls_dense_times(const pirls_model *model, const double *v, double *out) {
    const pirls_dense *dense = pirls_dense_of(model);
    int p = model->p;
    pirls_copy(p, v, model->work);
    pirls_transform_times(dense->transform, model->work);
    (void)pirls_dense_quadratic(model, model->work, out);
    for (int j = 0; j < p && brace_of(model); j++) out[j] += brace_of(model)[j] * model->work[j];
    pirls_transform_transposed_times(dense->transform, out);
    for (int j = 0; j < p; j++) out[j] += dense->damping * model->metric[j] * v[j];
    for (int j = 0; j < p; j++) {
        const double *column = dense->gram + (size_t)j * p;
        out[j] += pirls_dot(j + 1, column, v);
        pirls_axpy(j, v[j], column, out);
    }
}

const double *pirls_dense_floors(pirls_model *model, double part) {
    for (int j = 0; j < model->p; j++) model->step[j] = pow(part * model->lengths[j], 2);
    return model->step;
}

/* What is left of an aliased column is rounding, which must be no source. */
pirls_status pirls_dense_whiten(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                                const bool *apart, bool *changed) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_dense_assemble(model);
    const pirls_whitening job = {
        &dense->factor, nearest,
        furthest,       model->dropped,
        apart,          dense->transform ? pirls_dense_floors(model, PIRLS_ALIASED) : NULL};
    model->contraction = 1;
    return pirls_whiten(&job, &dense->basis, &dense->transform, changed, model->run->error);
}

double pirls_dense_solve(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_copy(model->p, model->sums.gradient, dense->turned);
    pirls_secant_before(&dense->secant, dense->turned);
    pirls_cholesky_solve(&dense->factor, dense->turned);
    pirls_secant_after(&dense->secant, dense->turned);
    pirls_copy(model->p, dense->turned, model->step);
    pirls_transform_times(dense->transform, model->step);
    return fabs(pirls_dot(model->p, model->sums.gradient, dense->turned));
}
