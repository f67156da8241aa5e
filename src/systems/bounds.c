#include "systems/bounds.h"

#include "base/algebra.h"
#include "systems/dense/rank.h"

pirls_status pirls_bounds_check(pirls_array lower, pirls_array upper, int64_t p,
                                pirls_error *error) {
    if (pirls_array_given(lower)) PIRLS_TRY(pirls_array_check_doubles(lower, "lower", p, error));
    if (pirls_array_given(upper)) PIRLS_TRY(pirls_array_check_doubles(upper, "upper", p, error));
    for (int64_t j = 0; j < p; j++) {
        double low = pirls_array_value_or(&lower, j, -INFINITY);
        double high = pirls_array_value_or(&upper, j, INFINITY);
        if (!(low <= high && low < INFINITY && high > -INFINITY))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, j,
                                 "no value lies between the bounds %g and %g. Fix: make the lower "
                                 "one no more than the upper, with an infinity for no bound.",
                                 low, high);
    }
    return PIRLS_OK;
}

pirls_status pirls_bounds_create(pirls_array lower, pirls_array upper, int p, pirls_bounds **bounds,
                                 pirls_error *error) {
    *bounds = NULL;
    if (!pirls_array_given(lower) && !pirls_array_given(upper)) return PIRLS_OK;
    PIRLS_TRY(pirls_bounds_check(lower, upper, p, error));
    pirls_bounds *made = pirls_alloc_zeros(1, sizeof *made + 5 * sizeof(double) * p);
    if (!made) return PIRLS_FAIL_MEMORY(error);
    made->lower = (double *)(made + 1);
    made->upper = made->lower + p;
    made->move = made->upper + p;
    made->pull = made->move + p;
    made->held = (bool *)(made->pull + p);
    made->limited = made->held + p;
    made->pinned = made->limited + p;
    made->apart = made->pinned + p;
    pirls_array_widen(&lower, 0, p, -INFINITY, made->lower);
    pirls_array_widen(&upper, 0, p, INFINITY, made->upper);
    bool any = false;
    for (int j = 0; j < p; j++)
        any |= made->limited[j] = isfinite(made->lower[j]) || isfinite(made->upper[j]);
    if (any)
        *bounds = made;
    else
        pirls_free(made);
    return PIRLS_OK;
}

bool pirls_bounds_limit(const pirls_bounds *bounds, int j) { return bounds && bounds->limited[j]; }

bool pirls_bounds_fix(const pirls_bounds *bounds, int j) {
    return bounds && bounds->lower[j] == bounds->upper[j];
}

double pirls_bounds_ahead(const pirls_bounds *bounds, int j, double direction) {
    return !bounds ? INFINITY : direction > 0 ? bounds->upper[j] : bounds->lower[j];
}

/* A step that ends on a bound gets there only to rounding. */
void pirls_bounds_clip(const pirls_bounds *bounds, int p, double *beta) {
    for (int j = 0; bounds && j < p; j++) {
        double rounding = 1e-15 * (fabs(beta[j]) + fabs(bounds->move[j]));
        if (beta[j] <= bounds->lower[j] + rounding) beta[j] = bounds->lower[j];
        if (beta[j] >= bounds->upper[j] - rounding) beta[j] = bounds->upper[j];
    }
}

pirls_status pirls_bounds_settle(pirls_model *model) {
    for (int j = 0; j < model->p; j++)
        model->dropped[j] = model->bounds->held[j] = pirls_bounds_limit(model->bounds, j);
    PIRLS_TRY(pirls_rank_settle(model));
    for (int j = 0; j < model->p; j++) {
        model->dropped[j] &= !model->bounds->held[j];
        model->bounds->held[j] = false;
    }
    return PIRLS_OK;
}

static void hold(pirls_model *model, int j, bool held) {
    if (model->dropped[j] == model->bounds->held[j])
        model->dropped[j] = model->bounds->held[j] = held;
}

/* Whether coefficient j is on a bound, and its gradient points inwards by `margin` at most. */
static bool presses(const pirls_model *model, int j, double margin) {
    double beta = model->beta[j], gradient = model->sums.gradient[j];
    return (beta <= model->bounds->lower[j] && gradient <= margin) ||
           (beta >= model->bounds->upper[j] && gradient >= -margin);
}

/* Whether the bounds of coefficient j are the same in the coordinates of the factor. */
static bool is_apart(const pirls_model *model, int j) {
    return !model->transform || model->bounds->apart[j];
}

void pirls_bounds_hold(pirls_model *model) {
    for (int j = 0; j < model->p; j++) {
        double margin = model->bounds->pinned[j] ? INFINITY : 0;
        hold(model, j, is_apart(model, j) && presses(model, j, margin));
    }
}

bool pirls_bounds_set_apart(pirls_model *model) {
    pirls_bounds *bounds = model->bounds;
    bool changed = !model->transform;
    for (int j = 0; j < model->p; j++) {
        bool apart =
            model->transform ? bounds->apart[j] && presses(model, j, INFINITY) : bounds->limited[j];
        changed |= apart != bounds->apart[j];
        bounds->apart[j] = apart;
    }
    return changed;
}

bool pirls_bounds_unpin(pirls_model *model, double decrement) {
    bool any = false;
    for (int j = 0; model->bounds && j < model->p; j++) {
        if (!model->bounds->pinned[j] || presses(model, j, 2 * sqrt(decrement) * model->lengths[j]))
            continue;
        model->bounds->pinned[j] = false;
        any = true;
    }
    return any;
}

/* The part of the model's step that coefficient j can take after the move so far. */
static double room(const pirls_model *model, int j) {
    const pirls_bounds *bounds = model->bounds;
    double step = model->step[j], bound = pirls_bounds_ahead(bounds, j, step);
    if (step == 0 || !is_apart(model, j)) return INFINITY;
    return fmax(0, (bound - model->beta[j] - bounds->move[j]) / step);
}

/* Goes along the step as far as `part`, holding each coefficient that meets its bound. */
static void advance(pirls_model *model, double part) {
    pirls_bounds *bounds = model->bounds;
    for (int j = 0; j < model->p; j++) {
        double own = room(model, j);
        bounds->move[j] += fmin(part, own) * model->step[j];
        if (own <= part) hold(model, j, true);
    }
}

/* The fall in the quadratic model after the move. Sets `pull` to its gradient there. */
static double model_fall(pirls_model *model) {
    pirls_bounds *bounds = model->bounds;
    pirls_model_times(model, bounds->move, bounds->pull);
    double curvature = pirls_dot(model->p, bounds->move, bounds->pull);
    for (int j = 0; j < model->p; j++) bounds->pull[j] = model->sums.gradient[j] - bounds->pull[j];
    return 2 * pirls_dot(model->p, model->sums.gradient, bounds->move) - curvature;
}

/* Ends the step at the first bound of a column that is not apart, and returns the part that is
 * left. Only without the transform can that column then be held. */
static double cut_short(pirls_model *model) {
    const pirls_transform *transform = model->transform;
    double part = 1;
    model->transform = NULL;
    pirls_clear(model->p, model->bounds->move);
    for (int j = 0; transform && j < model->p; j++)
        if (!model->bounds->apart[j]) part = fmin(part, room(model, j));
    model->bounds->cut_short = part < 1;
    if (part == 1) model->transform = transform;
    for (int j = 0; part < 1 && j < model->p; j++) model->turned[j] = model->step[j] *= part;
    pirls_copy(model->p, model->step, model->bounds->move);
    return part;
}

/* Minimizes the quadratic model, holding coefficients as they meet their bounds. The whole step,
 * clipped, holds many at once; where that is no fall, it goes only to the first bound. */
double pirls_bounds_solve(pirls_model *model) {
    pirls_bounds *bounds = model->bounds;
    int p = model->p;
    double fall = 0;
    pirls_clear(p, bounds->move);
    (void)pirls_model_solve(model);
    pirls_copy(p, model->turned, model->step);
    for (int round = 0; round <= p; round++) {
        double first = 1, *before = model->turned;
        for (int j = 0; j < p; j++) first = fmin(first, room(model, j));
        if (first == 1) {
            advance(model, 1);
            break;
        }
        /* Trying the clipped step must hold nothing. */
        pirls_copy(p, bounds->move, before);
        for (int j = 0; j < p && first > 0; j++)
            bounds->move[j] += fmin(1, room(model, j)) * model->step[j];
        bool clip = first > 0 && model_fall(model) > fall;
        pirls_copy(p, before, bounds->move);
        advance(model, clip ? 1 : first);
        fall = model_fall(model);

        pirls_model_assemble(model);
        pirls_cholesky_factor(&model->factor, model->dropped, model->factor.shift, PIRLS_LOST_PIVOT,
                              NULL);
        pirls_copy(p, bounds->pull, model->step);
        pirls_cholesky_solve(&model->factor, model->step);
    }
    pirls_copy(p, bounds->move, model->step);
    pirls_copy(p, bounds->move, model->turned);
    pirls_transform_times(model->transform, model->step);
    double decrement = fabs(pirls_dot(p, model->sums.gradient, model->turned));
    return cut_short(model) * decrement;
}
