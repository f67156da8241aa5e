#include "systems/model.h"

#include <float.h>

#include "base/algebra.h"
#include "base/widest.h"
#include "rows/inspect.h"

void pirls_model_init(pirls_model *model, const pirls_system *system, pirls_run *run, int p,
                      double *memory) {
    *model = (pirls_model){.system = system,
                           .run = run,
                           .p = p,
                           .share = 1,
                           .contraction = 1,
                           .bend = PIRLS_USUAL_BEND};
    double **vectors[] = {&model->beta,  &model->sums.gradient, &model->diagonal,
                          &model->step,  &model->lengths,       &model->metric,
                          &model->trial, &model->work,          &model->spare,
                          &model->ridge, &model->tilt.whole,    &model->tilt.part};
    size_t count = sizeof vectors / sizeof *vectors;
    pirls_spread_clear(run->problem.context, PIRLS_MODEL_SIZE(p), memory);
    for (size_t k = 0; k < count; k++) *vectors[k] = memory + k * p;
    model->dropped = (bool *)(memory + count * p);
    model->point.params = run->params;
    model->stage = (pirls_stage){.mode = PIRLS_STAGE_FIT,
                                 .weight = pirls_model_weight(model),
                                 .lower = run->traits->eta_lower,
                                 .upper = run->traits->eta_upper};
}

bool pirls_model_has_plain_levels(const pirls_model *model) {
    return model->levels > 0 && !pirls_data_widest(model->run->problem.data)->values.values;
}

void *pirls_model_gather(const pirls_model *model, const void *x, size_t size, void *others) {
    size_t first = model->first_level, end = first + model->levels;
    memcpy((char *)others + first * size, (const char *)x + end * size, (model->p - end) * size);
    return memcpy(others, x, first * size);
}

void pirls_model_scatter(const pirls_model *model, const double *others, double *x) {
    size_t first = model->first_level, end = first + model->levels;
    pirls_copy(first, others, x);
    pirls_copy(model->p - end, others + first, x + end);
}

int pirls_model_weight(const pirls_model *model) {
    const pirls_run *run = model->run;
    return run->traits->canonical || run->curvature == PIRLS_FISHER ? PIRLS_WEIGHT_FISHER
                                                                    : PIRLS_WEIGHT_HESSIAN;
}

double pirls_model_mean_weight(const pirls_model *model) {
    return model->run->survey.weight / model->run->survey.positive;
}

bool pirls_model_is_valid(double objective, unsigned flags) {
    return isfinite(objective) && !(flags & (PIRLS_FLAG_OUTSIDE_DOMAIN | PIRLS_STAGE_BAD_ETA));
}

pirls_status pirls_model_evaluate(pirls_model *model, const double *beta, bool gram) {
    model->point.beta = beta;
    model->has_gram = gram;
    return model->system->evaluate(model, beta, gram);
}

pirls_status pirls_model_evaluate_design(pirls_model *model) {
    pirls_stage stage = model->stage;
    model->stage = PIRLS_DESIGN_STAGE;
    pirls_model_clear(model, model->trial);
    pirls_status status = pirls_model_evaluate(model, model->trial, true);
    model->stage = stage;
    return status;
}

pirls_status pirls_model_overflow(const pirls_model *model, int column) {
    PIRLS_TRY(pirls_inspect_design(model->run));
    return PIRLS_FAIL_AT(model->run->error, PIRLS_ERROR_DATA, -1, column,
                         "the column's sum of squares overflows. Fix: rescale it.");
}

pirls_status pirls_model_measure(pirls_model *model) {
    model->system->reset(model);
    PIRLS_TRY(pirls_model_evaluate_design(model));
    pirls_model_copy(model, model->diagonal, model->metric);
    model->has_metric = true;
    for (int j = 0; j < model->p; j++)
        if (!isfinite(model->metric[j])) return pirls_model_overflow(model, j);
    return PIRLS_OK;
}

pirls_status pirls_model_ladder(pirls_model *model, const double *beta, pirls_ladder *ladder) {
    model->point.beta = beta;
    PIRLS_TRY(pirls_run_ladder(model->run, &model->point, &model->stage, ladder));
    for (int k = 0; k < ladder->count; k++) {
        double penalty = INFINITY;
        pirls_model_add(model, beta, ladder->step[k], ladder->direction, model->work);
        if (pirls_model_is_valid(ladder->deviance[k], ladder->flags[k]))
            PIRLS_TRY(model->system->penalty(model, model->work, &penalty));
        ladder->deviance[k] += penalty;
        if (!isfinite(ladder->deviance[k])) ladder->deviance[k] = INFINITY;
    }
    return PIRLS_OK;
}

void pirls_model_guess_alias(pirls_model *model, double *v) {
    bool any = false;
    for (int j = 0; j < model->p; j++) {
        if (!model->dropped[j] || !(model->lengths[j] > 0)) continue;
        v[j] = pirls_generic(j) / model->lengths[j];
        any = true;
    }
    if (any) model->system->cancel(model, v);
}

static double add_sizes(const void *argument, int64_t first, int64_t end) {
    const double *const *both = argument, *v = both[0], *lengths = both[1];
    double size = 0;
    for (int64_t j = first; j < end; j++) size += fabs(v[j]) * lengths[j];
    return size;
}

/* Eta is rounded relative to the sum of its terms' sizes. */
double pirls_model_rounding(const pirls_model *model, const double *v) {
    const double *const both[] = {v, model->lengths};
    return DBL_EPSILON *
           pirls_spread(pirls_model_context(model), model->p, 1e-9, add_sizes, (const void *)both);
}

double pirls_model_noise(const pirls_model *model) {
    double offset = model->point.skip_offset ? 0 : DBL_EPSILON * model->offset_length;
    return pirls_model_rounding(model, model->beta) + offset;
}

/* Its weights are taken to be the prior ones, as they are where an offset can be that large. */
pirls_status pirls_model_measure_offset(pirls_model *model) {
    if (!model->run->response.offset.values || model->offset_length > 0) return PIRLS_OK;
    pirls_point point = {
        .beta = &(double){0}, .params = model->point.params, .intercept_only = true};
    pirls_sums sums = {.gradient = &(double){0}};
    PIRLS_TRY(pirls_run_pass(model->run, &point, &PIRLS_DESIGN_STAGE, NULL, &sums));
    model->offset_length = sqrt(sums.deviance);
    return PIRLS_OK;
}

/* The dispersion. Where the family fixes it at 1, a smaller estimate still stands, so that tiny
 * prior weights do not loosen the tolerance. */
double pirls_model_unit(const pirls_model *model) {
    if (model->run->problem.data->joint) return fmin(pirls_model_mean_weight(model), 1);
    const pirls_sums *sums = &model->sums;
    double total = sums->pearson;
    if (sums->deviance > 0 && !(total > 0 && total < sums->deviance)) total = sums->deviance;
    double unit = total / fmax(1, model->share * model->run->survey.positive);
    return model->run->traits->estimates_dispersion ? unit : fmin(unit, 1);
}
