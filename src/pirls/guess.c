#include "pirls/guess.h"

#include "base/algebra.h"
#include "pirls/newton.h"
#include "systems/bounds.h"

static bool has_constant_start(const pirls_baseline *baseline) {
    return baseline->start || (baseline->column >= 0 && isfinite(baseline->eta));
}

static bool bounds_exclude_zero(const pirls_model *model) {
    for (int j = 0; model->bounds && j < model->p; j++)
        if (model->bounds->lower[j] > 0 || model->bounds->upper[j] < 0) return true;
    return false;
}

bool pirls_guess_beats(const pirls_model *model, const pirls_baseline *baseline) {
    if (!model->finite || !has_constant_start(baseline) || bounds_exclude_zero(model))
        return model->finite;
    double deviance = model->share * baseline->deviance;
    /* A subsample's share of the deviance is only known roughly. */
    return model->objective <= deviance + (model->point.stride > 1 ? 0.25 : 1e-6) * fabs(deviance);
}

pirls_status pirls_guess_evaluate(pirls_model *model) {
    pirls_bounds_clip(model->bounds, model->p, model->beta);
    model->stage.weight = pirls_model_weight(model);
    return pirls_model_evaluate(model, model->beta, true);
}

void pirls_guess_set_constant(const pirls_baseline *baseline, int p, double *beta) {
    pirls_clear(p, beta);
    if (baseline->start)
        pirls_copy(p, baseline->start, beta);
    else if (has_constant_start(baseline))
        beta[baseline->column] = baseline->eta / baseline->value;
}

pirls_status pirls_guess_constant(pirls_model *model, const pirls_baseline *baseline) {
    pirls_guess_set_constant(baseline, model->p, model->beta);
    return pirls_guess_evaluate(model);
}

/* The first step of classical IRLS, from each row's own starting mean. */
static pirls_status start_from_responses(pirls_model *model) {
    pirls_model_clear(model, model->beta);
    pirls_bounds_clip(model->bounds, model->p, model->beta);
    model->stage.mode = PIRLS_STAGE_START;
    pirls_status status = pirls_model_evaluate(model, model->beta, true);
    if (status == PIRLS_OK && model->finite) status = model->system->refresh(model);
    model->stage.mode = PIRLS_STAGE_FIT;
    if (status != PIRLS_OK || !model->finite) return status;
    PIRLS_TRY(model->system->step(model, &(pirls_step){.plan = PIRLS_NEXT_GRADIENT}));
    pirls_model_add(model, model->beta, 1, model->step, model->beta);
    return pirls_guess_evaluate(model);
}

double pirls_guess_reach(const pirls_model *model, const pirls_baseline *baseline) {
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
    double reach = pirls_guess_reach(model, baseline);
    double centre = isfinite(lower)           ? lower + reach
                    : isfinite(upper)         ? upper - reach
                    : isfinite(baseline->eta) ? baseline->eta
                                              : 1;
    pirls_model_clear(model, model->beta);
    PIRLS_TRY(pirls_newton_project(model, centre, centre, true, model->beta));
    PIRLS_TRY(pirls_guess_evaluate(model));
    for (int k = 0; k < 4 && !model->finite && (isfinite(lower) || isfinite(upper)); k++) {
        double margin = reach / 2 * pow(1e-3, k);
        PIRLS_TRY(pirls_newton_project(model, lower + margin, upper - margin, true, model->beta));
        PIRLS_TRY(pirls_guess_evaluate(model));
    }
    return PIRLS_OK;
}

pirls_status pirls_guess_inside(pirls_model *model, const pirls_baseline *baseline) {
    model->system->reset(model);
    model->finite = false;
    if (has_constant_start(baseline)) PIRLS_TRY(pirls_guess_constant(model, baseline));
    if (model->finite || model->point.stride > 1) return PIRLS_OK;
    PIRLS_TRY(start_feasible(model, baseline));
    return model->finite ? PIRLS_OK : pirls_guess_constant(model, baseline);
}

/* A share e of events leaves a null deviance of about 2 e (1 - log e) a row. The power turns that
 * roughly into 4 e, which is a row's information beside that of an even chance. */
double pirls_guess_row_worth(const pirls_run *run, const pirls_baseline *baseline) {
    double deviance = baseline->deviance / run->survey.weight;
    if (run->traits->estimates_dispersion || baseline->start ||
        run->survey.positive < PIRLS_LONG_ROWS)
        return 1;
    return deviance > 0 && deviance < 1 ? pow(deviance, 4.0 / 3) : 1;
}

bool pirls_guess_events_are_rare(const pirls_run *run, const pirls_baseline *baseline) {
    return pirls_guess_row_worth(run, baseline) < 0.25 && has_constant_start(baseline);
}

/* Where events are rare, the rows' own starting means are all far too large. */
pirls_status pirls_guess_afresh(pirls_model *model, const pirls_baseline *baseline) {
    if (baseline->start) return pirls_guess_constant(model, baseline);
    if (pirls_guess_events_are_rare(model->run, baseline)) {
        PIRLS_TRY(pirls_guess_constant(model, baseline));
        if (model->finite) return PIRLS_OK;
    }
    PIRLS_TRY(start_from_responses(model));
    return pirls_guess_beats(model, baseline) ? PIRLS_OK : pirls_guess_inside(model, baseline);
}
