#include "fit/aliases.h"

#include "base/algebra.h"
#include "pirls/newton.h"
#include "systems/bounds.h"

/* The entry of a column of zeros, large enough that any value of it in a new row shows. */
static const double EMPTY = 1e100;
/* Parts of the size of the terms of x v: what is left of them by a guess that needs no correction,
 * and the least that counts as not zero. */
static const double CLOSE = 1e-13, LEAST = 1e-12;
/* The first, where a level of few rows may have to cancel a column of very many. */
static const double CLOSE_IN_LEVELS = 1e-10;

/* The largest |x v| of a row of positive weight. */
static pirls_status largest_product(pirls_model *model, const double *v, double *largest) {
    pirls_point point = {.beta = model->trial, .params = model->run->params, .skip_offset = true};
    pirls_ladder ladder = {.direction = v, .count = 1};
    pirls_model_clear(model, model->trial);
    PIRLS_TRY(pirls_run_ladder(model->run, &point, &PIRLS_DESIGN_STAGE, &ladder));
    *largest = ladder.movement;
    return PIRLS_OK;
}

/* Scales v so that the terms of x v reach a size of 1, and measures what is `left` of them.
 * Generic multiples of the terms, which cannot cancel, give that size. */
static pirls_status normalize(pirls_model *model, double *v, double *left) {
    double size = *left = 0;
    bool any = false;
    for (int j = 0; j < model->p; j++)
        any |= (model->step[j] = v[j] * pirls_generic(model->p + j)) != 0;
    if (!any) return PIRLS_OK;
    PIRLS_TRY(largest_product(model, model->step, &size));
    for (int j = 0; j < model->p && size > 0; j++) v[j] /= size;
    return largest_product(model, v, left);
}

/* A bounded column is never dropped from a fit, so the rank is settled again with those free. */
static pirls_status free_bounded(pirls_model *model, const pirls_bounds *bounds) {
    for (int j = 0; j < model->p; j++) model->dropped[j] = pirls_bounds_fix(bounds, j);
    return model->system->settle_rank(model);
}

static pirls_status project(pirls_model *model, const pirls_bounds *bounds, double *v) {
    PIRLS_TRY(pirls_model_measure(model));
    for (int j = 0; j < model->p; j++) {
        bool aliased = model->dropped[j] && !pirls_bounds_fix(bounds, j);
        v[j] = aliased && model->metric[j] > 0 ? pirls_generic(j) / sqrt(model->metric[j]) : 0;
    }
    return pirls_newton_project(model, 0, 0, false, v);
}

/* Rounding leaves in v an error of a few standard errors times that of X v. A coefficient without a
 * standard error is judged by its own term. */
static void find_tied(const pirls_model *model, pirls_fit *fit) {
    double terms = 0;
    size_t p = model->p;
    for (size_t j = 0; j < p; j++) terms = fmax(terms, fabs(fit->alias[j]) * model->lengths[j]);
    for (size_t j = 0; j < p; j++) {
        if (fit->alias[j] == 0 || isnan(fit->coef[j])) continue;
        double variance = pirls_fit_variance(fit, (int64_t)j), entry = fabs(fit->alias[j]);
        fit->tied[j] = variance > 0 && fit->cut == 0 ? entry > 1e-10 * terms * sqrt(variance)
                                                     : entry * model->lengths[j] > 1e-6 * terms;
    }
}

pirls_status pirls_aliases_find(pirls_model *model, const pirls_bounds *bounds, pirls_fit *fit) {
    bool any = false, guessed = !bounds && fit->outcome != PIRLS_BOUNDARY;
    for (int j = 0; j < model->p && !any && (bounds || fit->rank < model->p); j++)
        any = !pirls_fit_has_variance(fit, j);
    if (any && bounds) PIRLS_TRY(free_bounded(model, bounds));
    int aliased = 0;
    for (int j = 0; j < model->p && any; j++) {
        if (!model->dropped[j] || pirls_bounds_fix(bounds, j)) continue;
        guessed &= fit->alias[j] != 0 || model->lengths[j] == 0;
        aliased++;
    }
    if (aliased == 0) {
        pirls_model_clear(model, fit->alias);
        return PIRLS_OK;
    }

    double left = INFINITY;
    if (guessed) PIRLS_TRY(normalize(model, fit->alias, &left));
    if (!(left <= (model->levels > 0 && !model->whitened ? CLOSE_IN_LEVELS : CLOSE))) {
        PIRLS_TRY(project(model, bounds, fit->alias));
        PIRLS_TRY(normalize(model, fit->alias, &left));
    }
    fit->alias_cut = fmax(100 * left, LEAST);
    find_tied(model, fit);
    for (int j = 0; j < model->p; j++)
        if (model->dropped[j] && !pirls_bounds_fix(bounds, j) && fit->alias[j] == 0)
            fit->alias[j] = pirls_generic(j) * EMPTY;
    return PIRLS_OK;
}
