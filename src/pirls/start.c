#include "pirls/start.h"

#include "pirls/algebra.h"
#include "pirls/bounds.h"
#include "pirls/curvature.h"
#include "pirls/newton.h"
#include "pirls/schedule.h"

enum { LEAST_ROWS_TO_SAMPLE = 50000, STRIDE = 16, WIDEST_STRIDE = 256, SAMPLE_ITERATIONS = 10 };

static bool has_constant_start(const pirls_baseline *baseline) {
    return baseline->column >= 0 && isfinite(baseline->eta);
}

static bool bounds_exclude_zero(const pirls_model *model) {
    for (int j = 0; model->bounds && j < model->p; j++)
        if (model->bounds->lower[j] > 0 || model->bounds->upper[j] < 0) return true;
    return false;
}

/* Whether the evaluation in hand is fit to go on from. */
static bool beats(const pirls_model *model, const pirls_baseline *baseline) {
    if (!model->finite || !has_constant_start(baseline) || bounds_exclude_zero(model))
        return model->finite;
    double deviance = model->share * baseline->deviance;
    /* A subsample's share of the deviance is only known roughly. */
    return model->objective <= deviance + (model->point.stride > 1 ? 0.25 : 1e-6) * fabs(deviance);
}

static pirls_status evaluate(pirls_model *model) {
    pirls_bounds_clip(model->bounds, model->p, model->beta);
    model->stage.weight = pirls_model_weight(model);
    return pirls_model_evaluate(model, model->beta, true);
}

static pirls_status start_constant(pirls_model *model, const pirls_baseline *baseline) {
    pirls_clear(model->p, model->beta);
    if (has_constant_start(baseline))
        model->beta[baseline->column] = baseline->eta / baseline->value;
    return evaluate(model);
}

/* The first step of classical IRLS, from each row's own starting mean. */
static pirls_status start_from_responses(pirls_model *model) {
    pirls_clear(model->p, model->beta);
    pirls_bounds_clip(model->bounds, model->p, model->beta);
    model->stage.mode = PIRLS_STAGE_START;
    pirls_status status = pirls_model_evaluate(model, model->beta, true);
    if (model->bounds) pirls_bounds_hold(model);
    if (status == PIRLS_OK && model->finite) status = pirls_curvature_factor(model);
    model->stage.mode = PIRLS_STAGE_FIT;
    if (status != PIRLS_OK || !model->finite) return status;
    (void)(model->bounds ? pirls_bounds_solve : pirls_model_solve)(model);
    pirls_axpy(model->p, 1, model->step, model->beta);
    return evaluate(model);
}

double pirls_start_reach(const pirls_model *model, const pirls_baseline *baseline) {
    const pirls_family_traits *traits = model->run->traits;
    const pirls_survey *survey = &model->run->survey;
    double eta = traits->link ? traits->link(survey->weighted_y / survey->weight) : baseline->eta;
    double reach = fmin(eta - traits->eta_lower, traits->eta_upper - eta);
    return reach > 0 && isfinite(reach) ? reach
                                        : fmin(1, (traits->eta_upper - traits->eta_lower) / 2);
}

/* Least squares towards a constant eta, and then into the domain with ever less to spare. */
static pirls_status start_feasible(pirls_model *model, const pirls_baseline *baseline) {
    double lower = model->stage.lower, upper = model->stage.upper;
    double reach = pirls_start_reach(model, baseline);
    double centre = isfinite(lower)           ? lower + reach
                    : isfinite(upper)         ? upper - reach
                    : isfinite(baseline->eta) ? baseline->eta
                                              : 1;
    pirls_clear(model->p, model->beta);
    PIRLS_TRY(pirls_newton_project(model, centre, centre, true, model->beta));
    PIRLS_TRY(evaluate(model));
    for (int k = 0; k < 4 && !model->finite && (isfinite(lower) || isfinite(upper)); k++) {
        double margin = reach / 2 * pow(1e-3, k);
        PIRLS_TRY(pirls_newton_project(model, lower + margin, upper - margin, true, model->beta));
        PIRLS_TRY(evaluate(model));
    }
    return PIRLS_OK;
}

pirls_status pirls_start_inside(pirls_model *model, const pirls_baseline *baseline) {
    model->transform = NULL;
    model->finite = false;
    if (has_constant_start(baseline)) PIRLS_TRY(start_constant(model, baseline));
    if (model->finite || model->point.stride > 1) return PIRLS_OK;
    PIRLS_TRY(start_feasible(model, baseline));
    return model->finite ? PIRLS_OK : start_constant(model, baseline);
}

/* What a row of long data is worth: 1, or less where events are rare. A share e of events leaves a
 * null deviance of about 2 e (1 - log e) a row. The power turns that roughly into 4 e, which is a
 * row's information beside that of an even chance. */
static double row_worth(const pirls_run *run, const pirls_baseline *baseline) {
    double deviance = baseline->deviance / run->survey.weight;
    if (run->traits->estimates_dispersion || run->survey.positive < LEAST_ROWS_TO_SAMPLE) return 1;
    return deviance > 0 && deviance < 1 ? pow(deviance, 4.0 / 3) : 1;
}

/* Where events are rare, the rows' own starting means are all far too large. */
static pirls_status start_afresh(pirls_model *model, const pirls_baseline *baseline) {
    if (row_worth(model->run, baseline) < 0.25 && has_constant_start(baseline)) {
        PIRLS_TRY(start_constant(model, baseline));
        if (model->finite) return PIRLS_OK;
    }
    PIRLS_TRY(start_from_responses(model));
    return beats(model, baseline) ? PIRLS_OK : pirls_start_inside(model, baseline);
}

/* A few rows' worth of ridge keeps a factor's rare levels from separating in a subsample. Returns
 * whether there are any factors. */
static bool steady_levels(pirls_model *model) {
    const pirls_data *data = model->run->problem.data;
    bool any = false;
    for (int64_t b = 0; b < data->block_count && !model->point.intercept_only; b++) {
        const pirls_block *block = &data->blocks[b];
        if (block->kind != PIRLS_BLOCK_FACTOR || block->values.values) continue;
        for (int64_t j = 0; j < block->width; j++)
            model->ridge[block->first + j] = pirls_model_mean_weight(model);
        any = true;
    }
    return any;
}

/* The part of the columns for which the subsample's Gram matrix is under `times` their ridge. */
static double thin_part(const pirls_model *model, double times) {
    size_t p = model->p, thin = 0;
    for (size_t j = 0; j < p; j++) thin += model->gram[j * p + j] < times * model->ridge[j];
    return (double)thin / (double)p;
}

/* Fits the rows at `stride`, from the fit in hand if `*good`. Linear convergence means that a rare
 * level or event is separated in the sample, whose fit would then be far worse than none. So a
 * first sample is fitted closely enough to tell. Later ones contain it, and cannot be separated. */
static pirls_status fit_sample(pirls_model *model, const pirls_baseline *baseline, int64_t stride,
                               bool *good) {
    int64_t taken = 0;
    pirls_newton newton = {.tolerance = sqrt(0.01 + 0.002 * model->p),
                           .taken = &taken,
                           .limit = SAMPLE_ITERATIONS,
                           .patience = 2,
                           .watch = -1};
    model->point.stride = stride;
    if (*good) PIRLS_TRY(evaluate(model));
    if (*good && beats(model, baseline))
        newton.tolerance = fmax(newton.tolerance, pirls_schedule_sample_tolerance(model, stride));
    else
        PIRLS_TRY(start_afresh(model, baseline));
    /* Rows sorted by a factor leave many of its levels out altogether. */
    *good = model->finite && model->share > 0 && thin_part(model, 1e-9) < 0.25;
    if (*good) PIRLS_TRY(pirls_newton_run(model, &newton));
    *good &= newton.ending == PIRLS_END_CONVERGED && newton.decrement < 0.2 * newton.previous;
    model->point.stride = 0;

    bool sound = *good && model->factor.weak == 0 && thin_part(model, 10) == 0 &&
                 pirls_cholesky_least(&model->factor) > 1e-9;
    double moved = sqrt(newton.decrement / pirls_model_unit(model));
    model->contraction = sound ? pirls_schedule_sample_contraction(model, model->share, moved) : 1;
    return PIRLS_OK;
}

/* Sets `finite` only if a subsample gave a start. */
static pirls_status start_from_sample(pirls_model *model, const pirls_baseline *baseline,
                                      double tolerance) {
    int64_t rows = model->run->survey.positive, usual = STRIDE, p = model->p;
    int64_t worth = (int64_t)(row_worth(model->run, baseline) * (double)rows);
    bool good = false;
    model->finite = false;
    while (worth / usual < 24 * p && usual > 4) usual /= 2;
    if (rows < LEAST_ROWS_TO_SAMPLE || worth / usual < 12 * p || model->run->reads_all)
        return PIRLS_OK;
    int64_t stride = usual;
    for (bool plain = !steady_levels(model);
         plain && stride < WIDEST_STRIDE && worth / (2 * stride) >= 2048 + 32 * p;)
        stride *= 2;
    PIRLS_TRY(fit_sample(model, baseline, stride, &good));
    if (!good && stride > usual) PIRLS_TRY(fit_sample(model, baseline, stride = usual, &good));
    while (good && (stride = pirls_schedule_stride(model, stride, tolerance)) > 1)
        PIRLS_TRY(fit_sample(model, baseline, stride, &good));
    model->finite = false;
    if (!good) return PIRLS_OK;

    /* The subsample's factor, scaled up, stands for that of all the rows. */
    for (int j = 0; j < p; j++) {
        model->factor.scale[j] *= sqrt(model->share);
        model->lengths[j] /= sqrt(model->share);
    }
    model->stage.weight = pirls_model_weight(model);
    bool gram = pirls_schedule_first(model, tolerance) == PIRLS_PLAN_GRAM;
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, gram));
    return model->finite && !beats(model, baseline) ? start_constant(model, baseline) : PIRLS_OK;
}

pirls_status pirls_start_find(pirls_model *model, const double *given,
                              const pirls_baseline *baseline, double tolerance) {
    if (given) {
        pirls_copy(model->p, given, model->beta);
        PIRLS_TRY(evaluate(model));
        bool hopeless =
            model->objective > 100 * (fabs(baseline->deviance) + model->sums.prior_weight);
        if (model->finite && !hopeless) return PIRLS_OK;
    }
    PIRLS_TRY(start_from_sample(model, baseline, tolerance));
    return model->finite ? PIRLS_OK : start_afresh(model, baseline);
}
