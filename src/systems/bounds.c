#include "systems/bounds.h"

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
    pirls_bounds *made = pirls_alloc_zeros(1, sizeof *made + 6 * sizeof(double) * p);
    if (!made) return PIRLS_FAIL_MEMORY(error);
    made->lower = (double *)(made + 1);
    made->upper = made->lower + p;
    made->move = made->upper + p;
    made->pull = made->move + p;
    made->brace = made->pull + p;
    made->held = (bool *)(made->brace + p);
    made->limited = made->held + p;
    made->pinned = made->limited + p;
    made->apart = made->pinned + p;
    made->surplus = made->apart + p;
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

/* Finds the aliased columns among those that are not `apart`. */
static pirls_status settle_without(pirls_model *model, bool (*apart)(const pirls_bounds *, int)) {
    pirls_bounds *bounds = model->bounds;
    for (int j = 0; j < model->p; j++) model->dropped[j] = bounds->held[j] = apart(bounds, j);
    PIRLS_TRY(model->system->settle_rank(model));
    for (int j = 0; j < model->p; j++) {
        model->dropped[j] &= !bounds->held[j];
        bounds->held[j] = false;
    }
    return PIRLS_OK;
}

pirls_status pirls_bounds_settle(pirls_model *model) {
    pirls_bounds *bounds = model->bounds;
    bool any = false;
    PIRLS_TRY(settle_without(model, pirls_bounds_fix));
    for (int j = 0; j < model->p; j++) any |= bounds->surplus[j] = model->dropped[j];
    if (any) PIRLS_TRY(settle_without(model, pirls_bounds_limit));
    for (int j = 0; j < model->p; j++)
        bounds->any_surplus |= bounds->surplus[j] &= !model->dropped[j];
    return PIRLS_OK;
}

bool pirls_bounds_press(const pirls_model *model, int j, double margin) {
    double beta = model->beta[j], gradient = model->sums.gradient[j];
    return (beta <= model->bounds->lower[j] && gradient <= margin) ||
           (beta >= model->bounds->upper[j] && gradient >= -margin);
}

bool pirls_bounds_unpin(pirls_model *model, double decrement) {
    bool any = false;
    for (int j = 0; model->bounds && j < model->p; j++) {
        if (!model->bounds->pinned[j] ||
            pirls_bounds_press(model, j, 2 * sqrt(decrement) * model->lengths[j]))
            continue;
        model->bounds->pinned[j] = false;
        any = true;
    }
    return any;
}

void pirls_bounds_move(const pirls_model *model, double length, double *out) {
    pirls_model_add(model, model->beta, length, model->step, out);
    pirls_bounds_clip(model->bounds, model->p, out);
}
