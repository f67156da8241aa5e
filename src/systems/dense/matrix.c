#include "systems/dense/matrix.h"

#include "base/algebra.h"
#include "base/team.h"
#include "systems/bounds.h"
#include "systems/eliminated/centres.h"

static double *gather(const pirls_model *model, const double *x, int slot) {
    return pirls_dense_gather(model, x, sizeof *x, slot);
}

static void scatter(const pirls_model *model, const double *others, double *x) {
    if (others != x) pirls_model_scatter(model, others, x);
}

/* Whether the backend could factor the matrix of the next pass. */
static bool may_keep(const pirls_model *model) {
    return model->run->table->factor_kept && model->levels == 0 &&
           !model->run->problem.data->joint && !pirls_dense_of(model)->transform;
}

pirls_status pirls_dense_pass(pirls_model *model, bool gram) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_levels *levels = &dense->levels;
    pirls_sums *sums = &model->sums;
    if (!dense->transform) levels->request.centred = 0;
    sums->gram = gram ? dense->gram : NULL;
    sums->cells = levels->latest;
    const pirls_request request = {.point = model->point,
                                   .stage = model->stage,
                                   .transform = dense->transform,
                                   .eliminated = levels->request,
                                   .rough = gram && model->rough,
                                   .keeps = gram && may_keep(model)};
    PIRLS_TRY(pirls_run_sums(model->run, request, sums));
    if (!gram) return PIRLS_OK;
    dense->kept.ticket = sums->ticket;
    pirls_levels_diagonal(levels, model->diagonal + model->first_level);
    for (size_t k = 0, q = levels->q; k < q; k++)
        model->diagonal[pirls_model_column(model, (int)k)] = dense->gram[k * q + k];
    return PIRLS_OK;
}

static bool penalizes_levels(const pirls_model *model) {
    return pirls_dense_of(model)->penalty->level_diagonal || model->point.stride > 1;
}

/* Level l's, for the rows that count. */
static double level_penalty(const pirls_model *model, int l) {
    const double *own = pirls_dense_of(model)->penalty->level_diagonal;
    return (own ? model->share * own[l] : 0) +
           (model->point.stride > 1 ? model->ridge[model->first_level + l] : 0);
}

void pirls_dense_penalize_levels(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    if (!penalizes_levels(model)) return;
    for (int l = 0; l < model->levels; l++) model->work[l] = level_penalty(model, l);
    pirls_centres_penalize(&dense->levels, model->work, dense->gram);
}

/* As pirls_dense_quadratic, for the others' part of the two vectors. */
static double others_quadratic(const pirls_model *model, const double *beta, double *slope) {
    int q = pirls_model_others(model);
    if (slope) pirls_clear(q, slope);
    double value = model->share * pirls_penalty_value(pirls_dense_of(model)->penalty, beta, slope);
    for (int k = 0; k < q; k++) {
        double ridge = model->point.stride > 1 ? model->ridge[pirls_model_column(model, k)] : 0;
        if (ridge > 0) value += ridge * beta[k] * beta[k];
        if (slope) slope[k] = model->share * slope[k] + ridge * beta[k];
    }
    return value;
}

double pirls_dense_quadratic(const pirls_model *model, const double *beta, double *slope) {
    double *others = gather(model, slope, 1);
    double value = others_quadratic(model, gather(model, beta, 0), others);
    scatter(model, others, slope);
    int first = model->first_level, count = penalizes_levels(model) ? model->levels : 0;
    if (slope) pirls_spread_clear(pirls_model_context(model), model->levels, slope + first);
    for (int l = 0; l < count; l++) {
        double weight = level_penalty(model, l);
        value += weight * beta[first + l] * beta[first + l];
        if (slope) slope[first + l] = weight * beta[first + l];
    }
    return value;
}

void pirls_dense_turn(const pirls_model *model, double *x) {
    const pirls_dense *dense = pirls_dense_of(model);
    if (!dense->transform) return;
    double *others = gather(model, x, 0);
    pirls_centres_times(&dense->levels, x + model->first_level, others);
    pirls_transform_times(dense->transform, others);
    scatter(model, others, x);
}

void pirls_dense_turn_gradient(const pirls_model *model, double *x) {
    const pirls_dense *dense = pirls_dense_of(model);
    if (!dense->transform) return;
    double *others = gather(model, x, 0);
    pirls_transform_transposed_times(dense->transform, others);
    pirls_centres_transposed_times(&dense->levels, x + model->first_level, others);
    scatter(model, others, x);
}

/* Being no part of the objective, that of a level can stay in the system's coordinates. */
const double *pirls_dense_brace(const pirls_model *model) {
    return model->bounds && model->bounds->any_surplus ? model->bounds->brace : NULL;
}

void pirls_dense_times(const pirls_model *model, const double *v, double *out) {
    const pirls_dense *dense = pirls_dense_of(model);
    int q = pirls_model_others(model), first = model->first_level;
    const double *x = gather(model, v, 0), *brace = gather(model, pirls_dense_brace(model), 2);
    double *others = gather(model, out, 1);
    pirls_copy(q, x, model->work);
    pirls_transform_times(dense->transform, model->work);
    (void)others_quadratic(model, model->work, others);
    for (int k = 0; k < q && brace; k++) others[k] += brace[k] * model->work[k];
    pirls_transform_transposed_times(dense->transform, others);
    for (int k = 0; k < q; k++)
        others[k] += dense->damping * model->metric[pirls_model_column(model, k)] * x[k];
    for (int k = 0; k < q; k++) {
        const double *column = dense->gram + (size_t)k * q;
        others[k] += pirls_dot(k + 1, column, x);
        pirls_axpy(k, x[k], column, others);
    }
    for (int j = first; j < first + model->levels; j++)
        out[j] =
            (dense->damping * model->metric[j] + (brace ? pirls_dense_brace(model)[j] : 0)) * v[j];
    pirls_levels_times(&dense->levels, v + first, x, out + first, others);
    scatter(model, others, out);
}

/* Adds T'D T for the others' part of the diagonal D. */
static void add_ridge(const pirls_model *model, const double *diagonal, double *hessian) {
    const pirls_transform *transform = pirls_dense_of(model)->transform;
    const double *ridge = gather(model, diagonal, 0);
    for (int64_t j = 0, q = pirls_model_others(model); j < q; j++) {
        double *column = hessian + j * q, *own = model->work;
        if (!transform || !pirls_transform_changes(transform, j)) {
            column[j] += ridge[j];
            continue;
        }
        pirls_clear(q, own);
        pirls_transform_column(transform, j, own);
        for (int i = 0; i <= j; i++) own[i] *= ridge[i];
        pirls_transform_transposed_times(transform, own);
        pirls_axpy((int)j + 1, 1, own, column);
    }
}

void pirls_dense_assemble(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    size_t q = pirls_model_others(model);
    double *hessian = dense->factor.r;
    pirls_team_copy_upper(dense->factor.context, (int)q, dense->gram, hessian);
    pirls_penalty_add(dense->penalty, model->share, dense->transform, hessian);
    if (model->point.stride > 1) add_ridge(model, model->ridge, hessian);
    if (pirls_dense_brace(model)) add_ridge(model, pirls_dense_brace(model), hessian);
    for (size_t k = 0; k < q && !dense->transform; k++) {
        int j = pirls_model_column(model, (int)k);
        model->lengths[j] = sqrt(fabs(hessian[k * q + k]));
        hessian[k * q + k] += dense->damping * model->metric[j];
    }
}

/* The complement's rounding follows the diagonal from before, so the factor is scaled by that. */
pirls_pivots pirls_dense_eliminate(pirls_model *model, const bool *dropped, double shift) {
    pirls_dense *dense = pirls_dense_of(model);
    int first = model->first_level;
    pirls_pivots pivots = {.dropped = dropped + first,
                           .brace =
                               pirls_dense_brace(model) ? pirls_dense_brace(model) + first : NULL,
                           .metric = model->metric + first,
                           .damping = dense->damping,
                           .shift = shift,
                           .lengths = model->lengths + first};
    for (size_t k = 0, q = dense->levels.q; k < q && dense->factor.diagonal; k++)
        dense->factor.diagonal[k] = dense->factor.r[k * q + k];
    pirls_levels_eliminate(&dense->levels, &pivots, dense->factor.r);
    return pivots;
}

const double *pirls_dense_floors(pirls_model *model, double part) {
    if (!pirls_dense_of(model)->transform || part == 0) return NULL;
    for (int k = 0; k < pirls_model_others(model); k++)
        model->step[k] = pow(part * model->lengths[pirls_model_column(model, k)], 2);
    return model->step;
}

void pirls_dense_divide(const pirls_model *model, double *x) {
    const pirls_dense *dense = pirls_dense_of(model);
    double *others = gather(model, x, 0), *own = x + model->first_level;
    pirls_levels_forward(&dense->levels, own, others);
    pirls_cholesky_solve(&dense->factor, others);
    pirls_levels_back(&dense->levels, dense->levels.gain, own, others);
    scatter(model, others, x);
}

void pirls_dense_explain(const pirls_model *model, const double *mix, double *x) {
    const pirls_dense *dense = pirls_dense_of(model);
    double *left = gather(model, mix, 0), *others = gather(model, x, 1);
    pirls_cholesky_explain(&dense->factor, left, others);
    if (model->levels == 0) return;
    scatter(model, others, x);
    pirls_axpy(dense->levels.q, -1, left, others);
    pirls_clear(model->levels, x + model->first_level);
    pirls_levels_back(&dense->levels, 0, x + model->first_level, others);
}

double pirls_dense_solve(pirls_model *model, bool grows) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_model_copy(model, model->sums.gradient, dense->turned);
    pirls_secant_before(&dense->secant, dense->turned);
    double *own = dense->turned + model->first_level;
    if (grows) pirls_spread_copy(pirls_model_context(model), model->levels, own, model->step);
    pirls_dense_divide(model, dense->turned);
    if (grows) pirls_growth_correct(&dense->growth, &dense->levels, model->run, model->step, own);
    pirls_secant_after(&dense->secant, dense->turned);
    pirls_model_copy(model, dense->turned, model->step);
    pirls_dense_turn(model, model->step);
    return fabs(pirls_model_dot(model, model->sums.gradient, dense->turned));
}
