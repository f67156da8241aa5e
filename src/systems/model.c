#include "systems/model.h"

#include <float.h>

#include "base/algebra.h"
#include "base/team.h"
#include "rows/inspect.h"

void pirls_model_init(pirls_model *model, pirls_run *run, int p, const pirls_penalty *penalty,
                      double *memory) {
    *model = (pirls_model){.run = run,
                           .p = p,
                           .penalty = penalty,
                           .share = 1,
                           .contraction = 1,
                           .bend = PIRLS_USUAL_BEND};
    double **vectors[] = {&model->beta,    &model->sums.gradient, &model->factor.scale,
                          &model->step,    &model->turned,        &model->factor.work,
                          &model->lengths, &model->metric,        &model->trial,
                          &model->work,    &model->spare,         &model->whitened,
                          &model->ridge,   &model->tilt.whole,    &model->tilt.part};
    size_t count = sizeof vectors / sizeof *vectors, cells = (size_t)p * p;
    model->gram = memory;
    model->factor.r = memory + cells;
    model->factor.p = p;
    model->factor.context = run->problem.context;
    model->factor.table = run->table;
    memory += 2 * cells;
    pirls_clear((count + 1) * p, memory);
    for (size_t k = 0; k < count; k++) *vectors[k] = memory + k * p;
    model->dropped = (bool *)(memory + count * p);
    model->secant = (pirls_secant){.p = p, .memory = memory + (count + 1) * p};
    model->point.params = run->params;
    model->stage = (pirls_stage){.mode = PIRLS_STAGE_FIT,
                                 .weight = pirls_model_weight(model),
                                 .lower = run->traits->eta_lower,
                                 .upper = run->traits->eta_upper};
}

void pirls_model_free(pirls_model *model) { pirls_buffer_free(&model->basis.storage); }

int pirls_model_weight(const pirls_model *model) {
    const pirls_run *run = model->run;
    return run->traits->canonical || run->curvature == PIRLS_FISHER ? PIRLS_WEIGHT_FISHER
                                                                    : PIRLS_WEIGHT_HESSIAN;
}

double pirls_model_mean_weight(const pirls_model *model) {
    return model->run->survey.weight / model->run->survey.positive;
}

static bool is_valid(double objective, unsigned flags) {
    return isfinite(objective) && !(flags & (PIRLS_FLAG_OUTSIDE_DOMAIN | PIRLS_STAGE_BAD_ETA));
}

static double quadratic_penalty(const pirls_model *model, const double *beta, double *slope) {
    if (slope) pirls_clear(model->p, slope);
    double value = model->share * pirls_penalty_value(model->penalty, beta, slope);
    for (int j = 0; j < model->p; j++) {
        double ridge = model->point.stride > 1 ? model->ridge[j] : 0;
        if (ridge > 0) value += ridge * beta[j] * beta[j];
        if (slope) slope[j] = model->share * slope[j] + ridge * beta[j];
    }
    return value;
}

double pirls_model_penalty(const pirls_model *model, const double *beta, double *slope) {
    double value = quadratic_penalty(model, beta, slope);
    for (int j = 0; j < model->p && model->tilt.on && model->point.stride > 1; j++) {
        double pull = model->share * model->tilt.whole[j] - model->tilt.part[j];
        value -= 2 * pull * beta[j];
        if (slope) slope[j] -= pull;
    }
    return value;
}

pirls_status pirls_model_evaluate(pirls_model *model, const double *beta, bool gram) {
    int p = model->p;
    pirls_sums *sums = &model->sums;
    model->point.beta = beta;
    sums->gram = gram ? model->gram : NULL;
    PIRLS_TRY(pirls_run_pass(model->run, &model->point, &model->stage, model->transform, sums));
    PIRLS_TRY(pirls_inspect_flags(model->run, sums->flags));
    model->has_gram = gram;
    model->damping = 0;
    double share = model->share;
    model->share = model->point.stride > 1 ? sums->prior_weight / model->run->survey.weight : 1;
    for (int j = 0; j < p && model->transform && model->share != share; j++)
        model->lengths[j] *= sqrt(model->share / share);
    model->objective = sums->deviance + pirls_model_penalty(model, beta, model->work);
    pirls_transform_transposed_times(model->transform, model->work);
    pirls_axpy(p, -1, model->work, sums->gradient);
    model->finite = is_valid(model->objective, sums->flags);
    for (size_t j = 0; j < (size_t)p; j++)
        model->finite &= isfinite(sums->gradient[j]) && (!gram || isfinite(model->gram[j * p + j]));
    return PIRLS_OK;
}

pirls_status pirls_model_measure(pirls_model *model) {
    pirls_stage stage = model->stage;
    model->stage = PIRLS_DESIGN_STAGE;
    pirls_clear(model->p, model->trial);
    pirls_status status = pirls_model_evaluate(model, model->trial, true);
    model->stage = stage;
    PIRLS_TRY(status);
    for (size_t j = 0; j < (size_t)model->p && !model->transform; j++) {
        model->metric[j] = model->gram[j * model->p + j];
        if (!isfinite(model->metric[j]))
            return PIRLS_FAIL_AT(model->run->error, PIRLS_ERROR_DATA, -1, (int64_t)j,
                                 "the column's sum of squares overflows. Fix: rescale it.");
        model->has_metric = true;
    }
    return PIRLS_OK;
}

pirls_status pirls_model_ladder(pirls_model *model, const double *beta, pirls_ladder *ladder) {
    model->point.beta = beta;
    PIRLS_TRY(pirls_run_ladder(model->run, &model->point, &model->stage, ladder));
    for (int k = 0; k < ladder->count; k++) {
        pirls_copy(model->p, beta, model->work);
        pirls_axpy(model->p, ladder->step[k], ladder->direction, model->work);
        ladder->deviance[k] += pirls_model_penalty(model, model->work, NULL);
        if (!is_valid(ladder->deviance[k], ladder->flags[k])) ladder->deviance[k] = INFINITY;
    }
    return PIRLS_OK;
}

/* Adds T'D T for the subsample's ridge D. */
static void add_ridge(const pirls_model *model, double *hessian) {
    const pirls_transform *transform = model->transform;
    for (int64_t j = 0; j < model->p; j++) {
        double *column = hessian + j * model->p, *own = model->work;
        if (!transform || !pirls_transform_changes(transform, j)) {
            column[j] += model->ridge[j];
            continue;
        }
        pirls_clear(model->p, own);
        pirls_transform_column(transform, j, own);
        for (int i = 0; i <= j; i++) own[i] *= model->ridge[i];
        pirls_transform_transposed_times(transform, own);
        pirls_axpy((int)j + 1, 1, own, column);
    }
}

void pirls_model_assemble(pirls_model *model) {
    size_t p = model->p;
    double *hessian = model->factor.r;
    pirls_team_copy_upper(model->factor.context, model->p, model->gram, hessian);
    pirls_penalty_add(model->penalty, model->share, model->transform, hessian);
    if (model->point.stride > 1) add_ridge(model, hessian);
    for (size_t j = 0; j < p && !model->transform; j++) {
        model->lengths[j] = sqrt(fabs(hessian[j * p + j]));
        hessian[j * p + j] += model->damping * model->metric[j];
    }
}

void pirls_model_times(const pirls_model *model, const double *v, double *out) {
    int p = model->p;
    pirls_copy(p, v, model->work);
    pirls_transform_times(model->transform, model->work);
    (void)quadratic_penalty(model, model->work, out);
    pirls_transform_transposed_times(model->transform, out);
    for (int j = 0; j < p; j++) out[j] += model->damping * model->metric[j] * v[j];
    for (int j = 0; j < p; j++) {
        const double *column = model->gram + (size_t)j * p;
        out[j] += pirls_dot(j + 1, column, v);
        pirls_axpy(j, v[j], column, out);
    }
}

/* That of a transform is 0. */
double pirls_model_log_det(const pirls_model *model) {
    return pirls_cholesky_log_det(&model->factor);
}

void pirls_model_root(const pirls_model *model, double *root) {
    pirls_cholesky_root(&model->factor, root);
    for (int64_t j = 0; j < model->p && model->transform; j++) {
        /* Column j has j + 1 entries, on which only the leading columns of the transform act. */
        pirls_transform leading = *model->transform;
        leading.columns = j + 1;
        pirls_transform_times(&leading, root + j * model->p);
    }
}

const double *pirls_model_floors(pirls_model *model, double part) {
    for (int j = 0; j < model->p; j++) model->step[j] = pow(part * model->lengths[j], 2);
    return model->step;
}

/* What is left of an aliased column is rounding, which must be no source. */
pirls_status pirls_model_whiten(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                                const bool *apart, bool *changed) {
    pirls_model_assemble(model);
    const pirls_whitening job = {
        &model->factor, nearest,
        furthest,       model->dropped,
        apart,          model->transform ? pirls_model_floors(model, PIRLS_ALIASED) : NULL};
    model->contraction = 1;
    return pirls_whiten(&job, &model->basis, &model->transform, changed, model->run->error);
}

double pirls_model_solve(pirls_model *model) {
    pirls_copy(model->p, model->sums.gradient, model->turned);
    pirls_secant_before(&model->secant, model->turned);
    pirls_cholesky_solve(&model->factor, model->turned);
    pirls_secant_after(&model->secant, model->turned);
    pirls_copy(model->p, model->turned, model->step);
    pirls_transform_times(model->transform, model->step);
    return fabs(pirls_dot(model->p, model->sums.gradient, model->turned));
}

/* Eta is rounded relative to the sum of its terms' sizes. */
double pirls_model_rounding(const pirls_model *model, const double *v) {
    double size = 0;
    for (int j = 0; j < model->p; j++) size += fabs(v[j]) * model->lengths[j];
    return DBL_EPSILON * size;
}

double pirls_model_noise(const pirls_model *model) {
    return pirls_model_rounding(model, model->beta);
}

/* The dispersion. Where the family fixes it at 1, a smaller estimate still stands, so that tiny
 * prior weights do not loosen the tolerance. */
double pirls_model_unit(const pirls_model *model) {
    const pirls_sums *sums = &model->sums;
    double total = sums->pearson;
    if (sums->deviance > 0 && !(total > 0 && total < sums->deviance)) total = sums->deviance;
    double unit = total / fmax(1, model->share * model->run->survey.positive);
    return model->run->traits->estimates_dispersion ? unit : fmin(unit, 1);
}
