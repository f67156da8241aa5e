#include "pirls/start.h"

#include "base/algebra.h"
#include "pirls/newton.h"
#include "pirls/rare.h"
#include "pirls/search.h"
#include "systems/schedule.h"

enum { STRIDE = 16, WIDEST_STRIDE = 256, SAMPLE_ITERATIONS = 10 };

/* An eliminated level learns from its own rows alone, and needs this many times a column's. */
enum { LEVEL_ROWS = 10 };

/* A level is thin in a subsample if its curvature there is under this many times its ridge. */
static const double THIN = 10;

/* A few rows' worth of ridge keeps a factor's rare levels from separating in a subsample. Returns
 * whether there are any factors. */
static bool steady_levels(pirls_model *model, double worth) {
    const pirls_data *data = model->run->problem.data;
    bool any = false;
    for (int64_t b = 0; b < data->block_count && !model->point.intercept_only; b++) {
        const pirls_block *block = &data->blocks[b];
        if ((block->kind != PIRLS_BLOCK_FACTOR && !block->contrasts) || block->values.values)
            continue;
        for (int64_t j = 0; j < block->width; j++)
            model->ridge[block->first + j] = worth * pirls_model_mean_weight(model);
        any = true;
    }
    return any;
}

/* The part of the columns for which the subsample's Gram matrix is under `times` their ridge. */
static double thin_part(const pirls_model *model, double times) {
    size_t p = model->p, thin = 0;
    for (size_t j = 0; j < p; j++) thin += model->diagonal[j] < times * model->ridge[j];
    return (double)thin / (double)p;
}

/* The ridge draws a thin level towards the reference, which may be far from the rest or separated.
 * This draws it towards their mean instead, unless a penalty or a bound has a say. */
static pirls_status centre_thin_levels(pirls_model *model) {
    const pirls_data *data = model->run->problem.data;
    const double *diagonal = model->diagonal, *ridge = model->ridge;
    double *shift = model->trial, penalty = 0;
    if (model->bounds || thin_part(model, THIN) == 0) return PIRLS_OK;
    pirls_model_clear(model, shift);
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        if (block->kind != PIRLS_BLOCK_FACTOR || block->factor_count != 1 || block->contrasts ||
            block->values.values)
            continue;
        int64_t first = block->first, end = first + block->width;
        double sum = 0, weight = 0;
        for (int64_t j = first; j < end; j++)
            sum += fabs(diagonal[j]) * model->beta[j], weight += fabs(diagonal[j]);
        for (int64_t j = first; j < end && weight > 0; j++)
            if (diagonal[j] < THIN * ridge[j] && !model->dropped[j])
                shift[j] = sum / weight * ridge[j] / (fabs(diagonal[j]) + ridge[j]);
    }
    PIRLS_TRY(model->system->penalty(model, shift, &penalty));
    if (penalty == 0) pirls_model_add(model, model->beta, 1, shift, model->beta);
    return PIRLS_OK;
}

typedef struct sampling {
    pirls_model *model;
    const pirls_baseline *baseline;
    double tolerance; /* of the whole fit */
    bool tilted;      /* see rare.c */
    bool levels;      /* the design has factors, and so a ridge */
    bool good;        /* the coefficients and the factor in hand are worth going on from */
} sampling;

static pirls_status take_sample(const sampling *s, int64_t stride) {
    s->model->point.stride = stride;
    if (!s->tilted) return PIRLS_OK;
    pirls_guess_set_constant(s->baseline, s->model->p, s->model->trial);
    return pirls_rare_tilt(s->model, s->model->trial);
}

/* Evaluates on more rows, for whose factor the one in hand, scaled up, then stands. */
static pirls_status evaluate_more(pirls_model *model, bool gram) {
    model->stage.weight = pirls_model_weight(model);
    return pirls_model_evaluate(model, model->beta, gram);
}

static pirls_status step_on_sample(const sampling *s, int64_t stride) {
    pirls_model *model = s->model;
    PIRLS_TRY(take_sample(s, stride));
    PIRLS_TRY(evaluate_more(model, false));
    pirls_step step = {.plan = PIRLS_NEXT_GRADIENT};
    PIRLS_TRY(model->system->step(model, &step));
    /* A longer step shows rows that the smaller sample did not foretell. */
    double length = sqrt(step.decrement / pirls_model_unit(model));
    if (model->finite && length <= 2 * pirls_schedule_sample_tolerance(model, stride))
        pirls_axpy(model->p, 1, model->step, model->beta);
    model->point.stride = 0;
    return PIRLS_OK;
}

/* Fits the rows at `stride`, from the fit in hand if that is good. Linear convergence means that a
 * rare level or event is separated in the sample, whose fit would then be far worse than none. So a
 * first sample is fitted closely enough to tell. Later ones contain it, and are separated only in
 * a level that the ridge holds, which takes a step for each factor of e in its rows. */
static pirls_status fit_sample(sampling *s, int64_t stride) {
    pirls_model *model = s->model;
    int64_t taken = 0;
    pirls_newton newton = {.tolerance = sqrt(0.01 + 0.002 * model->p),
                           .taken = &taken,
                           .limit = s->levels || s->baseline->start ? 2 * SAMPLE_ITERATIONS
                                                                    : SAMPLE_ITERATIONS,
                           .patience = 2};
    PIRLS_TRY(take_sample(s, stride));
    if (s->good) PIRLS_TRY(pirls_guess_evaluate(model));
    bool afresh = !s->good || !pirls_guess_beats(model, s->baseline);
    if (afresh)
        PIRLS_TRY(pirls_guess_afresh(model, s->baseline));
    else
        newton.tolerance = fmax(newton.tolerance, pirls_schedule_sample_tolerance(model, stride));
    double first = model->objective;
    /* Rows sorted by a factor leave many of its levels out altogether. */
    s->good = model->finite && model->share > 0 && thin_part(model, 1e-9) < 0.25;
    if (s->good) PIRLS_TRY(pirls_newton_run(model, &newton));
    s->good &= newton.ending == PIRLS_END_CONVERGED &&
               (newton.decrement < 0.2 * newton.previous || (s->levels && !afresh));
    if (s->good && afresh) pirls_schedule_leave_sample(model);
    if (s->good && s->tilted && afresh)
        s->good = pirls_rare_assess(model, first - model->objective);
    model->point.stride = 0;

    bool sound = s->good && thin_part(model, THIN) == 0 && model->system->least(model) > 1e-9;
    double moved = sqrt(newton.decrement / pirls_model_unit(model));
    double aged = newton.factored ? 0 : model->contraction;
    model->contraction =
        sound ? hypot(aged, pirls_schedule_sample_contraction(model, model->share, moved)) : 1;
    return PIRLS_OK;
}

/* The stride that leaves enough of so many `rows` for the columns, or 0 if none does. */
static int64_t usual_stride(const pirls_model *model, double rows) {
    double p = pirls_model_others(model) + LEVEL_ROWS * (double)model->levels;
    int64_t stride = STRIDE;
    while (rows < 24 * p * (double)stride && stride > 4) stride /= 2;
    return rows < 12 * p * (double)stride ? 0 : stride;
}

/* Fits ever larger subsamples, of rows that each have this `worth`. */
static pirls_status fit_samples(sampling *s, double worth) {
    pirls_model *model = s->model;
    double rows = worth * (double)model->run->survey.positive;
    int64_t usual = usual_stride(model, rows), stride = usual;
    model->tilt.on = false;
    if (!usual) return PIRLS_OK;
    s->levels =
        steady_levels(model, s->tilted ? pirls_guess_row_worth(model->run, s->baseline) : 1);
    while (!s->levels && stride < WIDEST_STRIDE &&
           rows >= 2.0 * (double)stride * (2048 + 32 * model->p) &&
           pirls_schedule_worth_thinning(model, 2 * stride))
        stride *= 2;
    PIRLS_TRY(fit_sample(s, stride));
    if (!s->good && stride > usual) PIRLS_TRY(fit_sample(s, stride = usual));
    while (s->good) {
        pirls_sample_plan next = pirls_schedule_sample(model, stride, s->tolerance);
        if (next.stride == 1) break;
        if (next.plan == PIRLS_NEXT_GRADIENT) return step_on_sample(s, next.stride);
        PIRLS_TRY(fit_sample(s, stride = next.stride));
    }
    return PIRLS_OK;
}

/* A subsample with too few events to be fitted still has the curvature of the null model. */
static pirls_status factor_sample(sampling *s) {
    pirls_model *model = s->model;
    model->tilt.on = false;
    model->point.stride = usual_stride(model, (double)model->run->survey.positive);
    if (model->point.stride && !steady_levels(model, 1)) {
        PIRLS_TRY(pirls_guess_constant(model, s->baseline));
        if (model->finite) PIRLS_TRY(model->system->refresh(model));
        s->good = model->finite && model->system->least(model) > 0;
    }
    model->point.stride = 0;
    model->contraction = 1;
    return PIRLS_OK;
}

/* With rare events the first step tends to overshoot, so no Gram matrix is spent on trying it. */
static pirls_status leave_null_model(pirls_model *model) {
    pirls_step step = {.plan = PIRLS_NEXT_GRADIENT};
    PIRLS_TRY(model->system->step(model, &step));
    PIRLS_TRY(pirls_search_line(model, &step, &(pirls_search){.plan = PIRLS_NEXT_GRADIENT}));
    return model->has_gram ? PIRLS_OK : pirls_guess_evaluate(model);
}

/* Sets `finite` only if a subsample gave a start. */
static pirls_status start_from_sample(pirls_model *model, const pirls_baseline *baseline,
                                      double tolerance) {
    const pirls_run *run = model->run;
    model->finite = false;
    if (run->survey.positive < PIRLS_LONG_ROWS || run->reads_all) return PIRLS_OK;
    bool rare = pirls_guess_events_are_rare(run, baseline);
    sampling s = {model, baseline, tolerance, rare && pirls_rare_applies(run), false, false};
    if (s.tilted) PIRLS_TRY(fit_samples(&s, pirls_rare_worth(run)));
    s.tilted = false;
    if (!s.good) PIRLS_TRY(fit_samples(&s, pirls_guess_row_worth(run, baseline)));
    bool fitted = s.good;
    if (!fitted && rare && pirls_schedule_gram_is_dear(model)) PIRLS_TRY(factor_sample(&s));
    model->finite = false;
    if (!s.good) return PIRLS_OK;

    if (fitted && s.levels) PIRLS_TRY(centre_thin_levels(model));
    model->wants_rough = !fitted;
    bool gram = fitted && pirls_schedule_first(model, tolerance) == PIRLS_NEXT_GRAM;
    PIRLS_TRY(evaluate_more(model, gram));
    if (model->finite && !fitted) return leave_null_model(model);
    return model->finite && !pirls_guess_beats(model, baseline)
               ? pirls_guess_constant(model, baseline)
               : PIRLS_OK;
}

pirls_status pirls_start_find(pirls_model *model, const double *given,
                              const pirls_baseline *baseline, double tolerance) {
    if (given) {
        pirls_copy(model->p, given, model->beta);
        PIRLS_TRY(pirls_guess_evaluate(model));
        bool hopeless =
            model->objective > 100 * (fabs(baseline->deviance) + model->sums.prior_weight);
        if (model->finite && !hopeless) return PIRLS_OK;
    }
    PIRLS_TRY(start_from_sample(model, baseline, tolerance));
    model->wants_rough = false;
    return model->finite ? PIRLS_OK : pirls_guess_afresh(model, baseline);
}
