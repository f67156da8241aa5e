#include "fit/dispersion.h"

#include "families/numeric.h"

enum { MOVES = 20, ITERATIONS = 30 };

static const double DIFFERENCE = 1e-3;

pirls_dispersion pirls_dispersion_begin(const pirls_run *run) {
    double n = (double)run->survey.positive;
    return (pirls_dispersion){.value = n * PIRLS_LOG_2PI, .slope = n};
}

pirls_profile pirls_dispersion_profile(const pirls_dispersion *model, double objective,
                                       double null_space) {
    double df = model->slope - null_space, move = log(objective / df) - model->at;
    for (int k = 0; k < ITERATIONS && model->bend != 0; k++) {
        double pull = objective * exp(-model->at - move);
        double step = (pull - df - model->bend * move) / (pull + model->bend);
        move += fmin(fmax(step, -1), 1);
        if (fabs(step) < 1e-12) break;
    }
    double dispersion = exp(model->at + move), pull = objective / dispersion;
    return (pirls_profile){dispersion,
                           pull + model->value + move * (df + model->bend * move / 2) -
                               null_space * (PIRLS_LOG_2PI + model->at),
                           -1 / (dispersion * dispersion * (pull + model->bend))};
}

static pirls_status measure(pirls_dispersion *model, pirls_run *run, double at) {
    const pirls_point point = pirls_point_zero(run->params);
    double twice[3];
    for (int k = 0; k < 3; k++) {
        pirls_likelihood sums;
        PIRLS_TRY(pirls_run_likelihood(run, &point, PIRLS_LIKELIHOOD_SATURATED,
                                       -exp(at + (k - 1) * DIFFERENCE), &sums));
        twice[k] = -2 * sums.loglik;
        if (!isfinite(twice[k])) return PIRLS_OK;
    }
    double slope = (twice[2] - twice[0]) / (2 * DIFFERENCE);
    double bend = (twice[2] - 2 * twice[1] + twice[0]) / (DIFFERENCE * DIFFERENCE);
    if (slope > 0) *model = (pirls_dispersion){at, twice[1], slope, fmax(bend, -slope / 4), true};
    return PIRLS_OK;
}

pirls_status pirls_dispersion_centre(pirls_dispersion *model, pirls_run *run, double objective,
                                     double null_space) {
    const pirls_family_traits *traits = run->traits;
    if (!traits->has_loglik || traits->loglik_part != PIRLS_LIKELIHOOD_SATURATED ||
        traits->scale_rule != PIRLS_SCALE_BY_WEIGHT)
        return PIRLS_OK;
    for (int k = 0; k < MOVES; k++) {
        double at = log(pirls_dispersion_profile(model, objective, null_space).dispersion);
        double error = pow(fabs(at - model->at), 3) * model->slope;
        if (!isfinite(at) || (model->measured && error < 1e-8)) break;
        PIRLS_TRY(measure(model, run, at));
        if (model->at != at) break;
    }
    return PIRLS_OK;
}
