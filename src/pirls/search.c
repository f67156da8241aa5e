#include "pirls/search.h"

#include "base/algebra.h"
#include "systems/bounds.h"

enum { MAX_LADDERS = 6, MAX_BISECTIONS = 8, MAX_FLAT_TRIALS = 24 };

/* A fall that is this many times as steep as the one before it is sudden. */
static const double SUDDEN = 4;

/* A rise in the objective that rounding may explain: of the sum, of eta, and of a row's deviance,
 * which can be a difference of terms as large as its weight. */
static double slack(const pirls_model *model) {
    double noise = pirls_model_noise(model);
    double unit = model->run->traits->estimates_dispersion ? pirls_model_unit(model)
                                                           : pirls_model_mean_weight(model);
    double cancellation =
        fmin(1e16 * noise * noise + 1e-14 * model->sums.prior_weight, 1e-4 * unit);
    return 1e-11 * fabs(model->objective) + 1e-13 * fabs(model->run->least.total) + cancellation +
           8 * noise * (noise + sqrt(fabs(model->sums.deviance))) + model->blur;
}

static pirls_status try_length(pirls_model *model, double length, bool gram) {
    model->system->move(model, length, model->trial);
    return pirls_model_evaluate(model, model->trial, gram);
}

/* The first of the rungs, which grow shorter, that is reached without a rise or a sudden fall. */
static int first_credible(const pirls_ladder *ladder, double objective, double decrement) {
    double length = 0, rate = 2 * decrement;
    for (int k = ladder->count - 1; k >= 0; k--) {
        double next = (objective - ladder->deviance[k]) / (ladder->step[k] - length);
        if (!(next > 0 && next < SUDDEN * rate)) return k + 1;
        objective = ladder->deviance[k], length = ladder->step[k], rate = next;
    }
    return 0;
}

/* Sets `length` to the lowest rung, from `top` down, that falls enough below `objective`. */
static pirls_status try_ladder(pirls_model *model, double objective, const pirls_step *step,
                               double top, double ratio, double *length, double *movement) {
    pirls_ladder ladder = {.direction = model->step, .count = PIRLS_LADDER_RUNGS};
    for (int k = 0; k < ladder.count; k++) ladder.step[k] = top * pow(ratio, k);
    PIRLS_TRY(pirls_model_ladder(model, model->beta, &ladder));
    double best = objective, decrement = step->decrement;
    for (int k = step->wary ? first_credible(&ladder, objective, decrement) : 0; k < ladder.count;
         k++) {
        double value = ladder.deviance[k];
        if (value < best && value <= objective - 1e-4 * ladder.step[k] * decrement) {
            best = value;
            *length = ladder.step[k];
        }
    }
    *movement = ladder.movement;
    return PIRLS_OK;
}

/* The best of ever shorter steps, or 0. */
static pirls_status shorten(pirls_model *model, double objective, const pirls_step *step,
                            double *length) {
    double top = 0.5, movement = 1;
    *length = 0;
    for (int round = 0; round < MAX_LADDERS && *length == 0 && top * movement > 1e-17; round++) {
        double ratio = round == 0 ? 0.5 : 0.25;
        PIRLS_TRY(try_ladder(model, objective, step, top, ratio, length, &movement));
        /* Where the weights have all but vanished, the step is too long by many powers of ten. */
        top = fmin(top * pow(ratio, PIRLS_LADDER_RUNGS), 16 / movement);
    }
    return PIRLS_OK;
}

/* A point can be lower and yet hard against a wall, such as a barrier, that is slow to leave. */
static bool is_usable(const pirls_model *model, double decrement) {
    return model->finite && model->system->slope(model) >= -100 * decrement;
}

/* A convex objective falls by twice the decrement at most. */
static bool is_too_good(const pirls_step *step, double fall) {
    return step->wary && fall > (step->damped ? 2 * SUDDEN : 2) * step->decrement;
}

/* Finds where the slope vanishes, after a whole step that left it at `slope`, and is evaluated
 * there. The secant finds that on a parabola, but before a wall it falls far short. */
static pirls_status follow_slope(pirls_model *model, double decrement, double slope,
                                 double *length) {
    double low = decrement / (decrement - slope), high = 1;
    PIRLS_TRY(try_length(model, *length = low, true));
    if (low > 0.1 || (model->finite && model->system->slope(model) < 0.9 * decrement))
        return PIRLS_OK;
    for (int k = 0; k < MAX_BISECTIONS; k++) {
        PIRLS_TRY(try_length(model, *length = sqrt(low * high), true));
        bool past = !model->finite || model->system->slope(model) < -0.5 * decrement;
        if (!past && model->system->slope(model) < 0.9 * decrement) return PIRLS_OK;
        *(past ? &high : &low) = *length;
    }
    return *length == low ? PIRLS_OK : try_length(model, *length = low, true);
}

pirls_status pirls_search_line(pirls_model *model, const pirls_step *step, pirls_search *search) {
    double decrement = step->decrement;
    double objective = model->objective, allowed = slack(model), movement = 0;
    PIRLS_TRY(try_length(model, 1, search->plan != PIRLS_NEXT_GRADIENT));
    *search = (pirls_search){search->plan, 1, model->sums.flags & PIRLS_FLAG_OUTSIDE_DOMAIN};
    double fall = objective - model->objective, slope = model->system->slope(model);
    /* Near the optimum the objective is too coarse to compare, but its slope is not. */
    bool overshot = slope < -0.5 * decrement;
    bool blurred = model->finite && (fall >= -allowed || overshot) && decrement <= 10 * allowed;
    if (blurred) {
        if (overshot) PIRLS_TRY(follow_slope(model, decrement, slope, &search->length));
        if (!model->finite) search->length = 0;
    } else if (!is_usable(model, decrement) || fall < 0.1 * decrement || is_too_good(step, fall)) {
        PIRLS_TRY(shorten(model, objective, step, &search->length));
    } else if (slope > 0.7 * decrement && step->may_grow) { /* the curvature was overstated */
        PIRLS_TRY(try_ladder(model, model->objective, step, 256, 0.5, &search->length, &movement));
    }

    /* The ladder sees only the deviance, which can be finite where the weights are not. */
    for (int tries = 0; !blurred && search->length != 1 && search->length > 0; tries++) {
        PIRLS_TRY(try_length(model, search->length, true));
        if (is_usable(model, decrement) && model->objective <= objective + allowed) break;
        search->length = tries < 5 ? 0.3 * search->length : 0;
    }
    if (search->length != 1) search->plan = PIRLS_NEXT_GRAM;
    if (search->length == 0) return pirls_model_evaluate(model, model->beta, true);
    pirls_model_copy(model, model->trial, model->beta);
    return PIRLS_OK;
}

/* The slope of the step, as the bounds bend it. */
static double slope_within_bounds(const pirls_model *model) {
    double slope = 0;
    for (int j = 0; j < model->p; j++)
        if (model->trial[j] != pirls_bounds_ahead(model->bounds, j, model->step[j]))
            slope += model->sums.gradient[j] * model->step[j];
    return slope;
}

/* In a tail, Newton's step takes only a factor of e off the gradient, of perhaps hundreds. */
pirls_status pirls_search_flat(pirls_model *model, const pirls_step *step, pirls_search *search) {
    (void)step;
    double ceiling = model->objective + slack(model), low = 0, high = INFINITY;
    if (model->whitened) model->system->reset(model);
    /* The rounding of the coefficients that have arrived would swamp the slope. */
    for (int j = 0; j < model->p; j++)
        if (fabs(model->step[j]) <= 1e-9 * fabs(model->beta[j])) model->step[j] = 0;
    for (int k = 0; k < MAX_FLAT_TRIALS && (low == 0 || high - low > 0.5); k++) {
        double length = isinf(high) ? fmax(1, 2 * low) : (low + high) / 2;
        PIRLS_TRY(try_length(model, length, false));
        bool falls = model->finite && model->objective <= ceiling && slope_within_bounds(model) > 0;
        *(falls ? &low : &high) = length;
    }
    *search = (pirls_search){.plan = PIRLS_NEXT_GRAM, .length = low};
    PIRLS_TRY(try_length(model, low, true));
    pirls_model_copy(model, model->trial, model->beta);
    return PIRLS_OK;
}
