#include "fit/absorbed/summary.h"

#include <stdlib.h>

#include "base/algebra.h"
#include "fit/absorbed/lost.h"
#include "fit/absorbed/outline.h"
#include "fit/absorbed/rank.h"
#include "fit/summary.h"
#include "results/absorbed/record.h"
#include "results/absorbed/rows.h"

/* A term of a null vector or a direction counts from this size, in a row. */
static const double NEGLIGIBLE = 1e-7;

typedef struct summary {
    pirls_solver *solver;
    const pirls_limits *limits;
    pirls_iterative *system;
    pirls_panel *panel;
    pirls_model *model;
    pirls_fit *fit;
    pirls_fit_absorbed *record;
} summary;

/* Copies a value for each level, from the panel's order to the design's. */
static void write_levels(const summary *s, const double *values, double *out) {
    for (int k = 0; k < s->record->about.factors; out += s->record->sizes[k++])
        pirls_spread_copy(pirls_model_context(s->model), s->record->sizes[k],
                          values + s->panel->places[k], out);
}

/* The same for coefficients, which it first makes those of the design's own slopes. */
static void write_restored(const summary *s, double *values, double *out) {
    pirls_slopes_restore(&s->system->conjugate.slopes, values);
    write_levels(s, values, out);
}

static void write_vector(const summary *s, double *v, int which) {
    double *out = pirls_absorbed_vector(s->record, which);
    pirls_copy(s->panel->q, v, out);
    write_restored(s, v + s->panel->q, out + s->panel->q);
}

static pirls_status write_covariance(const summary *s) {
    pirls_model *model = s->model;
    pirls_panel *panel = s->panel;
    const pirls_solver *solver = s->solver;
    bool converged = solver->newton.ending == PIRLS_END_CONVERGED;
    /* As in any fit, the weights from before the last step serve. */
    bool current = converged && solver->newton.factored && s->system->solved &&
                   s->system->mode == PIRLS_STAGE_FIT && model->stage.barrier == 0 &&
                   model->stage.weight == PIRLS_WEIGHT_FISHER && !solver->estimates_theta &&
                   solver->smooths.count == 0;
    model->stage.barrier = 0;
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    if (!current)
        PIRLS_TRY(converged ? pirls_boundary_reevaluate(model, true)
                            : pirls_model_evaluate(model, model->beta, true));
    if (model->sums.flags & PIRLS_FLAG_NEEDS_VARIANCE)
        return PIRLS_FAIL(
            model->run->error, PIRLS_ERROR_ARGUMENT,
            "the family's deviance implies no variance, so it has no dispersion. Fix: "
            "give `variance`, or fix the dispersion and use a sandwich covariance.");
    s->fit->deviance = model->sums.deviance;
    s->fit->objective = model->objective;
    s->fit->pearson_dispersion = model->sums.pearson;
    PIRLS_TRY(pirls_iterative_invert(s->system, s->fit->root));
    for (int j = 0; j < panel->q; j++) {
        PIRLS_TRY(pirls_iterative_centres(s->system, j, model->work));
        write_restored(s, model->work + panel->q,
                       pirls_absorbed_levels(s->record, PIRLS_LEVELS_CENTRES + j));
    }
    return PIRLS_OK;
}

/* Writes what the rows of positive weight leave undetermined. Afterwards the model's dropped
 * columns are those that they alias, and `sizes` has their null vector in units of a row. */
static pirls_status write_nulls(const summary *s, bool all, double *sizes) {
    pirls_model *model = s->model;
    double *v = model->spare;
    int q = s->panel->q;
    bool aliased = memchr(model->dropped, true, q), counts = all || s->limits->count == 0;
    PIRLS_TRY(pirls_absorbed_rank(s->system, counts ? &s->record->about.rank : NULL, v + q));
    write_restored(s, v + q, pirls_absorbed_levels(s->record, PIRLS_LEVELS_NULL + all));
    pirls_clear(q, sizes);
    if (!aliased) return PIRLS_OK;
    if (all) memset(model->dropped, false, q * sizeof(bool));
    PIRLS_TRY(model->system->settle_rank(model));
    PIRLS_TRY(pirls_iterative_alias(s->system, v));
    write_vector(s, v, PIRLS_VECTOR_ALIAS + all);
    for (int j = 0; j < q; j++)
        sizes[j] =
            model->dropped[j] ? 1 : fabs(v[j]) * model->lengths[j] / sqrt(model->sums.prior_weight);
    return PIRLS_OK;
}

/* A coefficient runs away if the kept rows leave it open, and the direction moves it. One that they
 * leave open in another way is not determined at all. */
static pirls_status write_coefficients(const summary *s) {
    pirls_model *model = s->model;
    pirls_fit *fit = s->fit;
    pirls_absorption *about = &s->record->about;
    int q = s->panel->q;
    double *open = fit->sway, *tied = fit->tied;
    PIRLS_TRY(write_nulls(s, false, open));
    for (int j = 0; j < q; j++) fit->coef[j] = model->dropped[j] ? NAN : model->beta[j];
    PIRLS_TRY(pirls_limits_weigh(s->limits, true));
    if (s->limits->count > 0) {
        PIRLS_TRY(write_nulls(s, true, tied));
    } else {
        pirls_copy(q, open, tied);
        pirls_absorbed_copy_nulls(pirls_model_context(model), s->record);
    }
    PIRLS_TRY(pirls_limits_weigh(s->limits, false));
    fit->rank = about->rank;
    for (int j = 0; j < q; j++) {
        double slope = s->limits->direction[j];
        bool moves = fabs(slope) * model->lengths[j] >
                     NEGLIGIBLE * sqrt(model->sums.prior_weight) / sqrt((double)s->panel->rows);
        if (!model->dropped[j] && open[j] > NEGLIGIBLE && moves)
            fit->coef[j] = copysign(INFINITY, slope);
        else if (!model->dropped[j] && open[j] > NEGLIGIBLE && tied[j] <= NEGLIGIBLE)
            fit->coef[j] = NAN;
        fit->finite[j] = model->beta[j];
        fit->column_edf[j] = !model->dropped[j];
        fit->rank += !model->dropped[j];
        tied[j] = !model->dropped[j] && tied[j] > NEGLIGIBLE;
        open[j] = 0;
    }
    return PIRLS_OK;
}

/* Some levels' effects and labels, and a value for each component or each of those levels. */
typedef struct labelled {
    double *effects;
    const int32_t *labels;
    const double *values;
} labelled;

static double shift_effects(const void *argument, int64_t first, int64_t end) {
    const labelled *own = argument;
    for (int64_t l = first; l < end; l++)
        if (own->labels[l] >= 0) own->effects[l] += own->values[own->labels[l]];
    return 0;
}

/* In each component, moves the effect of a later factor's first level to the first factor. */
static void normalise(const summary *s, const int32_t *labels, double *shifts, double *effects) {
    const pirls_fit_absorbed *record = s->record;
    const int64_t *places = s->panel->places;
    int first = __builtin_ctzll(~record->sloped);
    for (int k = first + 1; k < record->about.factors; k++) {
        if (record->sloped >> k & 1) continue;
        for (int64_t l = 0; l < s->panel->rest; l++) shifts[l] = NAN;
        for (int64_t l = places[k]; l < places[k] + record->sizes[k]; l++) {
            if (labels[l] < 0) continue;
            if (isnan(shifts[labels[l]])) shifts[labels[l]] = effects[l];
            effects[l] -= shifts[labels[l]];
        }
        pirls_spread(pirls_model_context(s->model), record->sizes[first], 2e-9, shift_effects,
                     &(labelled){effects + places[first], labels + places[first], shifts});
    }
}

/* An effect that the kept rows leave open has the limit that separation calls for, or no value. */
static double limit_of(double size, double direction) {
    return fabs(size) > NEGLIGIBLE ? copysign(INFINITY, direction) : NAN;
}

static double open_effects(const void *argument, int64_t first, int64_t end) {
    const labelled *own = argument;
    for (int64_t l = first; l < end; l++)
        if (own->labels[l] < 0) own->effects[l] = limit_of(own->values[l], own->values[l]);
    return 0;
}

/* For slopes that their own level's kept rows leave open. One that runs away takes its kin along.
 */
static void open_slopes(const summary *s, const double *direction, double *effects) {
    const pirls_panel *panel = s->panel;
    const pirls_slopes *slopes = &s->system->conjugate.slopes;
    const double *sizes = s->limits->direction + panel->q;
    pirls_slopes_factor(slopes);
    for (int k = panel->others; k < pirls_panel_terms(panel); k++) {
        const pirls_slope *term = pirls_slopes_term(slopes, k);
        int64_t count = panel->firsts[k + 1] - panel->firsts[k];
        for (int64_t l = 0, at = panel->groups + panel->firsts[k]; l < count; l++, at++) {
            if (term->factor[term->count * count + l] != 0) continue;
            double limit = limit_of(sizes[at], direction[at]);
            if (isinf(limit) || effects[at] == 0 || panel->sums.diagonal[panel->q + at] == 0)
                effects[at] = limit;
            for (int j = 0; isinf(limit) && j < term->count; j++) {
                int64_t kin =
                    l + (term->kin[j] < 0 ? 0 : panel->groups + panel->firsts[term->kin[j]]);
                if (fabs(direction[kin]) > NEGLIGIBLE)
                    effects[kin] = copysign(INFINITY, direction[kin]);
            }
        }
    }
}

static pirls_status write_effects(const summary *s) {
    pirls_model *model = s->model;
    pirls_fit_absorbed *record = s->record;
    pirls_absorption *about = &record->about;
    int q = s->panel->q;
    int32_t *labels = (int32_t *)model->trial;
    double *effects = model->spare + q;
    if (s->panel->sloped) {
        PIRLS_TRY(pirls_model_measure(model));
        PIRLS_TRY(pirls_panel_show(s->panel, PIRLS_PANEL_WEIGHTS, model->run->error));
    }
    PIRLS_TRY(pirls_outline_components(s->panel, &about->components, labels, model->work,
                                       model->run->error));
    pirls_model_copy(model, model->beta, model->spare);
    pirls_slopes_restore(&s->system->conjugate.slopes, effects);
    normalise(s, labels, model->work, effects);
    double *finite = pirls_absorbed_vector(record, PIRLS_VECTOR_FINITE), *direction = model->work;
    pirls_copy(q, model->beta, finite);
    write_levels(s, effects, finite + q);
    pirls_model_copy(model, s->limits->direction, direction);
    write_vector(s, direction, PIRLS_VECTOR_DIRECTION);
    pirls_spread(pirls_model_context(model), s->panel->groups + s->panel->firsts[s->panel->others],
                 1e-9, open_effects, &(labelled){effects, labels, direction + q});
    if (s->panel->sloped) open_slopes(s, direction + q, effects);
    write_levels(s, effects, pirls_absorbed_levels(record, PIRLS_LEVELS_EFFECTS));

    PIRLS_TRY(
        pirls_outline_singletons(s->panel, &about->singletons, model->work, model->run->error));
    write_levels(s, model->work, pirls_absorbed_levels(record, PIRLS_LEVELS_KEPT));
    about->kept_rows = model->run->survey.positive - s->limits->count - about->singletons;
    return PIRLS_OK;
}

static int by_row(const void *one, const void *other) {
    int64_t a = *(const int64_t *)one, b = *(const int64_t *)other;
    return (a > b) - (a < b);
}

static pirls_status write_rows(const summary *s) {
    const pirls_lost_row *rows = s->limits->rows.memory;
    pirls_fit *fit = s->fit;
    double *slopes = pirls_alloc(s->limits->count, sizeof *slopes);
    if (!slopes) return PIRLS_FAIL_MEMORY(s->model->run->error);
    pirls_status status = pirls_limits_slopes(s->limits, s->limits->direction, slopes);
    s->record->cut = s->limits->count > 0 ? INFINITY : 0;
    for (int64_t k = 0; status == PIRLS_OK && k < s->limits->count; k++) {
        s->record->cut = fmin(s->record->cut, fabs(slopes[k]) / 2);
        fit->flagged[k] = rows[k].number;
    }
    if (status == PIRLS_OK) status = pirls_lost_list(s->limits, slopes, s->record);
    pirls_free(slopes);
    PIRLS_TRY(status);
    if (s->limits->count == 0 && fit->flagged_count > 0)
        memcpy(fit->flagged, s->solver->boundary.rows.storage.memory,
               fit->flagged_count * sizeof *fit->flagged);
    qsort(fit->flagged, fit->flagged_count, sizeof *fit->flagged, by_row);
    return PIRLS_OK;
}

/* What the separated rows add to a log-likelihood that is summed at eta, which the panel leaves
 * out. It is taken at their starts, and then they are moved to their limits. */
static double lost_loglik(const summary *s, double scale) {
    const pirls_lost_row *rows = s->limits->rows.memory;
    const pirls_host_code *code = s->panel->code;
    const double *params = s->model->run->params;
    double sums[3] = {0};
    for (const pirls_lost_row *row = rows; row < rows + s->limits->count; row++) {
        double eta = 0, dev = 0, y = row->y;
        pirls_host_start(code, params, 1, &y, &row->wp, &eta);
        pirls_host_rows(code, params, 1, &eta, &y, &row->wp, &(pirls_rows){.dev = &dev});
        pirls_host_likelihood(code, params, PIRLS_LIKELIHOOD_WHOLE, scale, 1, &eta, &y, &row->wp,
                              sums);
        sums[0] += (dev - row->limit) / (2 * scale);
    }
    return sums[0];
}

static pirls_status fill(const summary *s, const pirls_data *data, const pirls_options *options) {
    pirls_solver *solver = s->solver;
    pirls_run *run = solver->run;
    pirls_fit *fit = s->fit;
    PIRLS_TRY(write_covariance(s));
    PIRLS_TRY(write_coefficients(s));
    PIRLS_TRY(write_effects(s));
    PIRLS_TRY(write_rows(s));
    if (s->system->unsure && solver->newton.ending == PIRLS_END_CONVERGED)
        solver->newton.ending = PIRLS_END_STALLED;
    fit->edf = (double)fit->rank;
    for (int j = 0; j < s->panel->q; j++) fit->edf -= fit->column_edf[j];
    pirls_penalty_charge(&solver->penalty, fit->root, fit->column_edf);
    for (int j = 0; j < s->panel->q; j++) fit->edf += fit->column_edf[j];
    for (int j = 0; j < s->panel->q; j++)
        fit->se[j] = pirls_fit_has_variance(fit, j) ? sqrt(pirls_fit_variance(fit, j)) : NAN;

    pirls_options own = *options;
    if (own.null_model == PIRLS_NULL_AUTO) own.null_model = PIRLS_NULL_INTERCEPT;
    solver->separation.count = s->limits->count;
    PIRLS_TRY(pirls_summary_measure(solver, &own, fit->pearson_dispersion, fit));
    if (run->traits->loglik_part == PIRLS_LIKELIHOOD_WHOLE && isfinite(fit->loglik))
        fit->loglik += lost_loglik(s, pirls_summary_scale(run, fit));
    pirls_summary_keep(solver, fit);
    PIRLS_TRY(pirls_summary_smooths(solver, fit));
    s->record->about.small_sample = pirls_absorbed_small_sample(fit);
    double *marks = pirls_absorbed_marks(s->record);
    if (!s->panel->marks)
        return pirls_absorbed_mark(run->problem.context, data, &run->response, marks, run->error);
    pirls_copy(pirls_absorbed_mark_count(data->columns, data->absorbed_count), s->panel->marks,
               marks);
    return PIRLS_OK;
}

pirls_status pirls_absorbed_summarize(pirls_solver *solver, const pirls_limits *limits,
                                      const pirls_data *data, const pirls_options *options,
                                      pirls_fit **fit) {
    pirls_iterative *system = limits->system;
    pirls_fit *result =
        pirls_fit_allocate(NULL, data->columns, 0, solver->smooths.count,
                           limits->count ? limits->count : solver->boundary.rows.count);
    if (result)
        result->absorbed =
            pirls_absorbed_allocate(solver->run->problem.context, data, pirls_lost_count(limits));
    pirls_status status = result && result->absorbed
                              ? fill(&(summary){solver, limits, system, system->panel,
                                                &system->model, result, result->absorbed},
                                     data, options)
                              : PIRLS_FAIL_MEMORY(solver->run->error);
    if (status == PIRLS_OK)
        *fit = result;
    else
        pirls_fit_destroy(result);
    return status;
}
