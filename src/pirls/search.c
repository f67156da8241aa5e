#include "pirls/search.h"

#include "pirls/algebra.h"

enum { MAX_LADDERS = 6 };

/* A rise in the objective that rounding may explain: of the sum, of eta, and of a row's deviance,
 * which can be a difference of terms as large as its weight. */
static double slack(const pirls_model *model) {
    double noise = pirls_model_noise(model);
    double unit = model->run->traits->estimates_dispersion ? pirls_model_unit(model)
                                                           : pirls_model_mean_weight(model);
    double cancellation =
        fmin(1e16 * noise * noise + 1e-14 * model->sums.prior_weight, 1e-4 * unit);
    return 1e-11 * fabs(model->objective) + cancellation +
           8 * noise * (noise + sqrt(fabs(model->sums.deviance)));
}

static pirls_status try_length(pirls_model *model, double length, bool gram) {
    pirls_copy(model->p, model->beta, model->trial);
    pirls_axpy(model->p, length, model->step, model->trial);
    return pirls_model_evaluate(model, model->trial, gram);
}

/* The best of ever shorter steps from `top` down, or 0. */
static pirls_status climb_down(pirls_model *model, double objective, double decrement, double top,
                               double *length) {
    pirls_ladder ladder = {.direction = model->step, .count = PIRLS_LADDER_RUNGS};
    *length = 0;
    for (int round = 0; round < MAX_LADDERS && *length == 0; round++) {
        double ratio = round == 0 ? 0.5 : 0.25, best = objective;
        for (int k = 0; k < ladder.count; k++) ladder.step[k] = top * pow(ratio, k);
        PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
        for (int k = 0; k < ladder.count; k++) {
            double value = ladder.deviance[k];
            if (value < best && value <= objective - 1e-4 * ladder.step[k] * decrement) {
                best = value;
                *length = ladder.step[k];
            }
        }
        /* Where the weights have all but vanished, the step is too long by many powers of ten. */
        top = fmin(top * pow(ratio, ladder.count), 16 / ladder.movement);
        if (!(top * ladder.movement > 1e-17)) break;
    }
    return PIRLS_OK;
}

pirls_status pirls_search_line(pirls_model *model, double decrement, bool gram,
                               pirls_search *search) {
    double objective = model->objective, allowed = slack(model);
    PIRLS_TRY(try_length(model, 1, gram));
    *search = (pirls_search){1, model->sums.flags & PIRLS_FLAG_OUTSIDE_DOMAIN};
    double fall = objective - model->objective;
    /* Near the optimum the objective is too coarse to compare, but its slope is not. */
    bool blurred = model->finite && fall >= -allowed && decrement <= 10 * allowed;
    double slope = pirls_dot(model->p, model->sums.gradient, model->turned);
    if (blurred ? slope >= -0.5 * decrement : model->finite && fall >= 0.1 * decrement) {
        pirls_copy(model->p, model->trial, model->beta);
        return PIRLS_OK;
    }

    if (blurred)
        search->length = decrement / (decrement - slope);
    else
        PIRLS_TRY(climb_down(model, objective, decrement, 0.5, &search->length));
    /* The ladder sees only the deviance, which can be finite where the weights are not. */
    for (int tries = 0; search->length > 0; tries++) {
        PIRLS_TRY(try_length(model, search->length, true));
        if (model->finite) {
            pirls_copy(model->p, model->trial, model->beta);
            return PIRLS_OK;
        }
        search->length = tries < 4 ? search->length / 4 : 0;
    }
    return pirls_model_evaluate(model, model->beta, true);
}
