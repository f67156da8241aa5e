#include "systems/dense/projected.h"

#include "base/algebra.h"
#include "systems/dense/factor.h"

/* A brace, as a part of its column's own curvature. */
static const double BRACE = 1e-9;

static void hold(pirls_model *model, int j, bool held) {
    if (model->dropped[j] == model->bounds->held[j])
        model->dropped[j] = model->bounds->held[j] = held;
}

/* Whether the bounds of coefficient j are the same in the coordinates of the factor. */
static bool is_apart(const pirls_model *model, int j) {
    return !pirls_dense_of(model)->transform || model->bounds->apart[j];
}

/* It does not grow with the weights of the rows that a barrier holds. */
static void set_brace(pirls_model *model, int j) {
    double *brace = &model->bounds->brace[j], own = BRACE * fabs(model->diagonal[j]);
    *brace = model->stage.barrier > 0 && *brace > 0 ? fmin(*brace, own) : own;
}

void pirls_projected_hold(pirls_model *model) {
    for (int j = 0; j < model->p; j++) {
        if (model->bounds->surplus[j] && !pirls_dense_of(model)->transform) set_brace(model, j);
        double margin = model->bounds->pinned[j] ? INFINITY : 0;
        hold(model, j, is_apart(model, j) && pirls_bounds_press(model, j, margin));
    }
}

bool pirls_projected_set_apart(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_bounds *bounds = model->bounds;
    bool changed = !dense->transform;
    for (int j = 0; j < model->p; j++) {
        bool apart = dense->transform ? bounds->apart[j] && pirls_bounds_press(model, j, INFINITY)
                                      : bounds->limited[j];
        changed |= apart != bounds->apart[j];
        bounds->apart[j] = apart;
    }
    return changed;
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
    pirls_dense_times(model, bounds->move, bounds->pull);
    double curvature = pirls_dot(model->p, bounds->move, bounds->pull);
    for (int j = 0; j < model->p; j++) bounds->pull[j] = model->sums.gradient[j] - bounds->pull[j];
    return 2 * pirls_dot(model->p, model->sums.gradient, bounds->move) - curvature;
}

/* Ends the step at the first bound of a column that is not apart, and returns the part that is
 * left. Only without the transform can that column then be held. */
static double cut_short(pirls_model *model) {
    pirls_dense *dense = pirls_dense_of(model);
    const pirls_transform *transform = dense->transform;
    double part = 1;
    dense->transform = NULL;
    pirls_clear(model->p, model->bounds->move);
    for (int j = 0; transform && j < model->p; j++)
        if (!model->bounds->apart[j]) part = fmin(part, room(model, j));
    if (part == 1) dense->transform = transform;
    for (int j = 0; part < 1 && j < model->p; j++) dense->turned[j] = model->step[j] *= part;
    pirls_copy(model->p, model->step, model->bounds->move);
    return part;
}

/* Minimizes the quadratic model, holding coefficients as they meet their bounds. The whole step,
 * clipped, holds many at once; where that is no fall, it goes only to the first bound. */
double pirls_projected_solve(pirls_model *model, bool *cut) {
    pirls_dense *dense = pirls_dense_of(model);
    pirls_bounds *bounds = model->bounds;
    int p = model->p;
    double fall = 0;
    pirls_clear(p, bounds->move);
    (void)pirls_dense_solve(model, false);
    pirls_copy(p, dense->turned, model->step);
    for (int round = 0; round <= p; round++) {
        double first = 1, *before = dense->turned;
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

        pirls_dense_factor(model, dense->factor.shift, PIRLS_LOST_PIVOT, 0);
        pirls_copy(p, bounds->pull, model->step);
        pirls_dense_divide(model, model->step);
    }
    pirls_copy(p, bounds->move, model->step);
    pirls_copy(p, bounds->move, dense->turned);
    pirls_dense_turn(model, model->step);
    double decrement = fabs(pirls_dot(p, model->sums.gradient, dense->turned));
    double part = cut_short(model);
    *cut = part < 1;
    return part * decrement;
}
