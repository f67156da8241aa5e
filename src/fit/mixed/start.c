#include "fit/mixed/start.h"

#include <inttypes.h>

/* The change in eta over which the weights change by about their own size. */
static double find_unit(const pirls_run *run, double scale, double weight) {
    double (*link)(double) = run->traits->link;
    double residual = sqrt(scale * (double)run->survey.positive / weight);
    if (link && link(0) == -INFINITY) return 1;
    return run->traits->raw_deviance ? fmin(1, residual) : residual;
}

static pirls_status check_levels(const pirls_laplace *l, int k, int64_t observed) {
    const pirls_roster_term *term = &l->system.roster->term[k];
    const pirls_run *run = l->system.model.run;
    if (observed < 2)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "a random term has %" PRId64 " level%s with anything to fit, which gives "
                          "no variance. Fix: drop the term.",
                          observed, observed == 1 ? "" : "s");
    if (l->system.linear && !term->slope && observed == run->survey.positive)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "a random term has a level for each of the %" PRId64 " rows, so its "
                          "variance cannot be told from the residual one. Fix: drop the term.",
                          observed);
    return PIRLS_OK;
}

/* Two terms of intercepts whose levels go one to one have only the sum of their variances. */
static pirls_status check_twins(const pirls_laplace *l, const int64_t *observed) {
    const pirls_roster *roster = l->system.roster;
    for (const pirls_pairing *q = roster->pairing; q < roster->pairing + roster->pairings; q++) {
        const pirls_roster_term *one = &roster->term[q->one], *other = &roster->term[q->other];
        int64_t levels = observed[one->given], cells = 0;
        if (one == other || one->slope || other->slope || levels != observed[other->given])
            continue;
        for (int64_t c = 0; c < q->count; c++) cells += roster->products[q->first + c] > 0;
        if (cells == levels)
            return PIRLS_FAIL(l->system.model.run->error, PIRLS_ERROR_DATA,
                              "two random terms divide the rows into the same %" PRId64
                              " levels, so their variances cannot be told apart. Fix: drop one.",
                              levels);
    }
    return PIRLS_OK;
}

/* A term's limit is the information in a level. Its variance starts from the spread of the levels'
 * scores, which a link such as the log overstates. */
static pirls_status start_term(pirls_optimum *o, int k, double scale, int64_t *observed) {
    pirls_laplace *l = &o->laplace;
    const pirls_roster *roster = l->system.roster;
    const pirls_roster_term *term = &roster->term[k];
    const double *scores = l->system.model.sums.gradient + roster->width + term->first;
    const double *weights = roster->products + pirls_effects_diagonal(roster, k);
    double total = 0, spread = 0;
    *observed = 0;
    for (int64_t j = 0; j < term->levels; j++) {
        if (!(weights[j] > 0)) continue;
        ++*observed;
        total += weights[j];
        spread += scores[j] * scores[j] / weights[j];
    }
    PIRLS_TRY(check_levels(l, k, *observed));
    l->limits[k] = total / (double)*observed;
    double ratio = fmax(spread / scale / (double)*observed - 1, 0.2);
    double most = l->unit * l->unit * l->limits[k] / scale;
    o->x[k] = log1p(l->system.linear || term->slope ? ratio : most * log1p(ratio / most));
    return PIRLS_OK;
}

/* A smooth's limit is about where one degree of freedom is left of what it penalizes. */
static void start_smooths(pirls_optimum *o, const pirls_fit *fixed, const pirls_roster_plan *plan) {
    pirls_laplace *l = &o->laplace;
    pirls_smooths *smooths = l->smooths;
    pirls_mixed_penalty *penalty = &l->system.penalty;
    int64_t p = fixed->columns, width = l->system.roster->width;
    int terms = l->system.roster->terms;
    for (int k = 0; k < smooths->count; k++) smooths->rho[k] = log(fixed->smoothing[k]);
    (void)pirls_smooths_log_pdet(smooths, smooths->rho, l->edf);
    for (int k = 0; k < smooths->count; k++) {
        double edf = l->edf[k];
        for (int64_t r = smooths->starts[k]; r < smooths->starts[k + 1]; r++) {
            double *row = penalty->root + r * width;
            for (int64_t i = 0; i < p; i++) {
                double value = smooths->roots[i * smooths->rows + r];
                penalty->image[r] += value * plan->base[i];
                for (int64_t j = 0; value != 0 && j < plan->columns; j++)
                    row[j] += value * plan->transform[j * p + i];
            }
            edf -= fixed->smoothing[k] * pirls_dot((int)width, row, row);
        }
        double ratio = fmax(fmax(edf, pow(edf, 4)), 1e-7);
        l->limits[terms + k] = fixed->smoothing[k] * ratio;
        o->x[terms + k] = log1p(fmax(ratio, 1));
    }
}

static void start_theta(pirls_optimum *o, const pirls_fit *fixed) {
    pirls_laplace *l = &o->laplace;
    double mean = fixed->weighted_y / fixed->weight;
    bool counts = l->system.model.run->traits->theta_may_diverge;
    l->limits[l->theta] = counts ? fmax(mean, 1e-3) : 1e8 * fixed->theta;
    o->x[l->theta] = fmax(log1p(l->limits[l->theta] / (2 * fixed->theta)), 0.1);
}

/* The sum of the Fisher weights, to within their spread: the columns have X'WX = I. */
static double total_weight(const pirls_roster_plan *plan, const pirls_fit *fixed) {
    double least = INFINITY;
    for (int64_t j = 0; j < plan->columns; j++) least = fmin(least, 1 / plan->moments[2 * j]);
    return isfinite(least) ? least * (double)fixed->observations : fixed->weight;
}

static pirls_status fail_to_start(const pirls_laplace *l) {
    return PIRLS_FAIL(l->system.model.run->error, PIRLS_ERROR_START,
                      "the random effects have no mode inside the link's domain, or the family's "
                      "curvature is not positive there. Fix: choose a link without a restricted "
                      "domain, such as log or logit.");
}

/* From the root of the columns' covariance. Fourth moments tell how far a column's rows reach. */
static void choose_basis(pirls_optimum *o, const pirls_roster_plan *plan) {
    pirls_laplace *l = &o->laplace;
    int64_t width = l->system.roster->width;
    double *x = o->x + l->columns;
    pirls_copy(plan->columns, l->system.model.beta, x);
    for (int k = plan->columns - 1; k >= 0; k--) {
        const double *root = l->system.root + k * width;
        double *column = l->basis + k * width, reach = 0;
        for (int64_t j = 0; j <= k; j++)
            reach += root[j] * root[j] * plan->moments[2 * j + 1] / plan->moments[2 * j];
        pirls_axpy(k + 1, l->unit / sqrt(reach), root, column);
        x[k] /= column[k];
        pirls_axpy(k, -x[k], column, x);
    }
}

/* The first fit has the columns too. */
static pirls_status find_modes(pirls_optimum *o, const pirls_roster_plan *plan) {
    pirls_laplace *l = &o->laplace;
    pirls_mixed *s = &l->system;
    pirls_model *model = &s->model;
    PIRLS_TRY(pirls_laplace_set(l, o->x));
    PIRLS_TRY(pirls_laplace_descend(l, 0.1));
    if (l->newton.ending != PIRLS_END_CONVERGED) return fail_to_start(l);
    s->joint = l->columns < 0;
    if (!s->joint) choose_basis(o, plan);
    if (l->dispersion >= 0) {
        const pirls_survey *survey = &model->run->survey;
        bool by_rows = l->divides || model->run->traits->scale_rule == PIRLS_SCALE_BY_ROWS;
        double rows = by_rows ? (double)survey->positive : survey->weight;
        o->x[l->dispersion] = log(model->objective / rows);
    }
    pirls_model_copy(model, model->beta, model->spare);
    pirls_copy(l->count, o->x, l->best);
    for (int k = 0; k < l->count; k++) l->at[k] = o->x[k] + 1, l->stiffness[k] = 1;
    return PIRLS_OK;
}

pirls_status pirls_mixed_start(pirls_optimum *o, const pirls_fit *fixed,
                               const pirls_roster_plan *plan, int64_t *observed, double *shift) {
    pirls_laplace *l = &o->laplace;
    pirls_mixed *s = &l->system;
    pirls_model *model = &s->model;
    double scale = l->dispersion < 0 ? 1 : fixed->dispersion, weight = total_weight(plan, fixed);
    if (!(scale > 0) || (l->dispersion >= 0 && !(fixed->deviance > 1e-24 * fixed->null_deviance)))
        return PIRLS_FAIL(model->run->error, PIRLS_ERROR_DATA,
                          "the other terms fit the response exactly, which leaves no variance for "
                          "random effects. Fix: drop the random terms.");
    l->unit = find_unit(model->run, scale, weight);
    model->offset_length = sqrt(plan->offset_square * weight / (double)fixed->observations);
    s->joint = s->roster->wants_gram = true;
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    if (!model->finite) return fail_to_start(l);
    *shift = fixed->outcome == PIRLS_SEPARATION ? fixed->deviance - model->sums.deviance : 0;
    for (int k = 0; k < s->roster->terms; k++)
        PIRLS_TRY(start_term(o, k, scale, &observed[s->roster->term[k].given]));
    PIRLS_TRY(check_twins(l, observed));
    if (l->smooths->count > 0) start_smooths(o, fixed, plan);
    if (l->theta >= 0) start_theta(o, fixed);
    return find_modes(o, plan);
}
