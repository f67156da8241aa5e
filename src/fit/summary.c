#include "fit/summary.h"

#include <stdio.h>

#include "base/algebra.h"
#include "base/team.h"
#include "fit/aliases.h"
#include "fit/trials.h"
#include "fit/wide/describe.h"
#include "pirls/null.h"
#include "results/freedom.h"
#include "rows/inspect.h"
#include "systems/bounds.h"

/* A bounded column is never dropped, so whitening may have taken what rounding leaves of an aliased
 * one for a column of its own. */
static pirls_status leave_out_aliased(pirls_model *model) {
    void *dropped = memcpy(model->spare, model->dropped, model->p * sizeof(bool));
    PIRLS_TRY(model->system->settle_rank(model));
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    PIRLS_TRY(model->system->refresh(model));
    memcpy(model->dropped, dropped, model->p * sizeof(bool));
    return PIRLS_OK;
}

/* Leaves the model factored in the Fisher weights, with no barrier, at its final coefficients. */
static pirls_status factor_fisher(pirls_solver *solver) {
    pirls_model *model = solver->model;
    bool converged = solver->newton.ending == PIRLS_END_CONVERGED;
    bool current = converged && model->has_gram && model->stage.barrier == 0 &&
                   model->stage.weight == PIRLS_WEIGHT_FISHER;
    model->bounds = NULL;
    if (current && solver->newton.factored && !solver->bounds) return PIRLS_OK;
    model->stage.barrier = 0;
    model->stage.weight = PIRLS_WEIGHT_FISHER;
    if (!current)
        PIRLS_TRY(converged ? pirls_boundary_reevaluate(model, true)
                            : pirls_model_evaluate(model, model->beta, true));
    PIRLS_TRY(model->system->refresh(model));
    return solver->bounds && model->whitened ? leave_out_aliased(model) : PIRLS_OK;
}

static double take_roots(const void *argument, int64_t first, int64_t end) {
    const pirls_fit *fit = argument;
    for (int64_t j = first; j < end; j++) {
        if (pirls_fit_is_level(fit, j)) fit->se[j] = pirls_fit_variance(fit, j);
        fit->se[j] = pirls_fit_leaves_out(fit, j) ? NAN : sqrt(fit->se[j]);
    }
    return 0;
}

enum { VARIANCE_ROWS = 128 };

typedef struct squaring {
    size_t q;
    const double *root;
    double *variances;
} squaring;

static void add_squares(void *argument, int task) {
    const squaring *s = argument;
    size_t first = (size_t)task * VARIANCE_ROWS;
    for (size_t j = first; j < s->q; j++)
        for (size_t i = first; i <= j && i < first + VARIANCE_ROWS; i++)
            s->variances[i] += s->root[j * s->q + i] * s->root[j * s->q + i];
}

/* Sets the root of the covariance and the standard errors, both at unit dispersion. */
static void invert(const pirls_model *model, pirls_fit *fit) {
    size_t q = pirls_model_others(model);
    double *variances = model->work;
    model->system->invert_levels(model, fit->root, fit->level_root, fit->level_variance);
    model->system->invert(model, fit->root);
    pirls_clear(q, variances);
    pirls_team_run(pirls_model_context(model), 0.5e-9 * (double)(q * q),
                   (int)((q + VARIANCE_ROWS - 1) / VARIANCE_ROWS), add_squares,
                   &(squaring){q, fit->root, variances});
    pirls_model_scatter(model, variances, fit->se);
    (void)pirls_spread(pirls_model_context(model), model->p, 1e-9 * (double)(4 + q), take_roots,
                       fit);
}

/* Takes what the penalty costs from each column's edf. */
static void charge_penalty(const pirls_solver *solver, pirls_fit *fit) {
    const pirls_model *model = solver->model;
    const double *diagonal = solver->penalty.level_diagonal;
    double *others = pirls_model_gather(model, fit->column_edf, sizeof(double), model->work);
    pirls_penalty_charge(&solver->penalty, fit->root, others);
    pirls_model_scatter(model, others, fit->column_edf);
    for (int l = 0, j = model->first_level; diagonal && l < model->levels; l++, j++)
        fit->column_edf[j] -= diagonal[l] * pirls_fit_variance(fit, j);
}

/* A start may have put weight on a column that proved aliased; the kept ones take that over. */
static pirls_status clear_aliased(pirls_solver *solver) {
    pirls_model *model = solver->model;
    double *null = model->spare;
    bool any = false;
    if (!solver->bounds && !memchr(model->dropped, true, model->p)) return PIRLS_OK;
    for (int j = 0; j < model->p; j++) {
        /* Nor may a bounded one take any over. */
        bool bounded = pirls_bounds_limit(solver->bounds, j);
        null[j] = model->dropped[j] && !bounded ? model->beta[j] : 0;
        model->dropped[j] |= bounded;
        any |= null[j] != 0 && model->lengths[j] > 0;
    }
    if (any) PIRLS_TRY(pirls_newton_project(model, 0, 0, false, null));
    pirls_model_add(model, model->beta, -1, null, model->beta);
    return PIRLS_OK;
}

typedef struct writing {
    const pirls_solver *solver;
    const pirls_fit *fit;
} writing;

/* Returns how many of them count towards the rank. */
static double set_coefficients(const void *argument, int64_t first, int64_t end) {
    const pirls_solver *solver = ((const writing *)argument)->solver;
    const pirls_fit *fit = ((const writing *)argument)->fit;
    const pirls_model *model = solver->model;
    const pirls_separation *separation = &solver->separation;
    bool separated = separation->count > 0;
    int rank = 0;
    for (int j = (int)first; j < end; j++) {
        fit->finite[j] = model->beta[j];
        bool bounded = pirls_bounds_limit(solver->bounds, j),
             aliased = model->dropped[j] && !bounded;
        fit->coef[j] = aliased ? NAN : model->beta[j];
        rank += !aliased;
        if (bounded && solver->bounds->held[j])
            fit->at_bound[j] = model->beta[j] <= solver->bounds->lower[j] ? -1 : 1;
        fit->column_edf[j] =
            fit->ridge && fit->ridge[j] > 0 ? NAN : !aliased && fit->at_bound[j] == 0;
        if (!separated || !separation->runaway[j]) continue;
        fit->direction[j] = separation->direction[j];
        fit->sway[j] = separation->sway[j];
        /* Where either sign would do, d may hold only rounding, and the sway decides. */
        double limit = copysign(INFINITY, fit->direction[j] + (bounded ? 0 : fit->sway[j]));
        if (!bounded || limit == solver->bounds->lower[j] || limit == solver->bounds->upper[j])
            fit->coef[j] = limit;
        fit->se[j] = NAN;
    }
    return rank;
}

static pirls_status find_null_deviance(pirls_solver *solver, pirls_null_model null_model,
                                       pirls_fit *fit) {
    int64_t constant = -1;
    double value = 0;
    if (null_model == PIRLS_NULL_AUTO)
        PIRLS_TRY(pirls_inspect_constant(solver->run, &constant, &value));
    bool intercept = constant >= 0 || null_model == PIRLS_NULL_INTERCEPT;
    fit->df_null = (double)(fit->observations - intercept);
    if (!intercept) return pirls_null_at_offset(solver->run, &fit->null_deviance);
    if (solver->estimates_theta) PIRLS_TRY(pirls_null_fit(solver->run, &solver->baseline));
    fit->null_deviance = solver->baseline.deviance;
    return PIRLS_OK;
}

double pirls_summary_scale(const pirls_run *run, const pirls_fit *fit) {
    if (run->traits->scale_rule == PIRLS_SCALE_ONE) return 1;
    bool by_rows = run->traits->scale_rule == PIRLS_SCALE_BY_ROWS;
    return fit->deviance / (by_rows ? (double)fit->observations : run->survey.weight);
}

static pirls_status find_loglik(pirls_solver *solver, const double *trials, pirls_fit *fit) {
    pirls_run *run = solver->run;
    const pirls_family_traits *traits = run->traits;
    fit->loglik = NAN;
    if (!traits->has_loglik || (run->least.unbounded && traits->scale_rule != PIRLS_SCALE_ONE))
        return PIRLS_OK;
    /* Here a weight repeats its row, where in the restricted likelihood it divides the dispersion.
     */
    double scale = solver->dispersion > 0
                       ? solver->dispersion * (double)fit->observations / run->survey.weight
                       : pirls_summary_scale(run, fit);
    if (scale == 0) {
        fit->loglik = INFINITY;
        return PIRLS_OK;
    }
    bool saturated = traits->loglik_part == PIRLS_LIKELIHOOD_SATURATED;
    pirls_point point = {.beta = fit->absorbed ? solver->model->beta : fit->finite,
                         .params = run->params,
                         .intercept_only = saturated};
    pirls_likelihood sums;
    PIRLS_TRY(trials ? pirls_trials_saturated(run, trials, &sums.loglik)
                     : pirls_run_likelihood(run, &point, traits->loglik_part, scale, &sums));
    fit->loglik =
        sums.loglik + (saturated ? -fit->deviance : solver->separation.gain) / (2 * scale);
    return PIRLS_OK;
}

/* REML gets the constants of the likelihood where it is one: the saturated log-likelihood, or for a
 * Gaussian the sum of log w / 2. */
static void complete_criterion(const pirls_solver *solver, pirls_fit *fit) {
    const pirls_family_traits *traits = solver->run->traits;
    if (solver->select != PIRLS_REML || !isfinite(fit->loglik) || solver->criterion_is_whole)
        return;
    double n = (double)fit->observations;
    if (!traits->estimates_dispersion)
        fit->criterion -= fit->loglik + fit->deviance / 2;
    else if (traits->scale_rule == PIRLS_SCALE_BY_ROWS)
        fit->criterion -= fit->loglik + n / 2 * (1 + log(8 * atan(1) * fit->deviance / n));
}

pirls_status pirls_summary_smooths(const pirls_solver *solver, pirls_fit *fit) {
    if (!solver->joint) complete_criterion(solver, fit);
    fit->df_loglik += solver->selection_df;
    if (solver->penalty.rank == 0 || !solver->keeps_penalty) return PIRLS_OK;
    return pirls_fit_keep_penalty(fit, solver->penalty.matrix, solver->run->error);
}

static pirls_outcome outcome_of(const pirls_solver *solver, double theta) {
    if (solver->newton.ending == PIRLS_END_LIMIT) return PIRLS_ITERATION_LIMIT;
    if (solver->newton.ending != PIRLS_END_CONVERGED) return PIRLS_STALLED;
    if (solver->separation.count > 0) return PIRLS_SEPARATION;
    if (solver->boundary.rows.count > 0) return PIRLS_BOUNDARY;
    return solver->estimates_theta && isinf(theta) ? PIRLS_BOUNDARY : PIRLS_CONVERGED;
}

void pirls_summary_fingerprint(const pirls_fingerprint *print, pirls_fit *fit) {
    if (print->rows == 0) return;
    pirls_copy(fit->columns, print->beta, fit->fingerprint.beta);
    pirls_copy(fit->columns, print->gradient, fit->fingerprint.gradient);
    fit->fingerprint.rows = print->rows;
    fit->fingerprint.theta = print->theta;
    fit->fingerprint.order = print->order;
}

void pirls_summary_keep(const pirls_solver *solver, pirls_fit *fit) {
    const pirls_run *run = solver->run;
    (void)snprintf(fit->family, sizeof fit->family, "%s", pirls_family_name(run->family));
    (void)snprintf(fit->link, sizeof fit->link, "%s", pirls_family_link(run->family));
    pirls_copy(PIRLS_MAX_PARAMS, pirls_family_params(run->family), fit->params);
    fit->observations = run->survey.positive;
    fit->weight = run->survey.weight;
    fit->weighted_y = run->survey.weighted_y;
    fit->backend = run->table->id;
    memcpy(fit->reason, run->reason, sizeof fit->reason);
    fit->iterations = run->progress.iterations;
    fit->tally = run->tally;
    for (int k = 0; k < solver->smooths.count; k++) fit->smoothing[k] = exp(solver->smooths.rho[k]);
    fit->criterion = solver->criterion;
}

pirls_status pirls_summary_measure(pirls_solver *solver, const pirls_options *options,
                                   double pearson, pirls_fit *fit) {
    const pirls_run *run = solver->run;
    fit->observations = run->survey.positive;
    fit->estimates_dispersion = run->traits->estimates_dispersion;
    fit->estimated_theta = solver->estimates_theta;
    pirls_fit_use_edf(fit, run->traits, pearson);
    if (solver->dispersion > 0) fit->dispersion = solver->dispersion;
    for (int j = 0; j < fit->columns; j++) fit->se[j] *= sqrt(fit->dispersion);
    fit->covariance_curvature = run->traits->has_fisher ? PIRLS_FISHER : PIRLS_OBSERVED;
    fit->theta = run->traits->theta_index >= 0 ? run->params[run->traits->theta_index] : NAN;
    fit->theta_se = solver->theta_se;
    fit->outcome = outcome_of(solver, fit->theta);
    PIRLS_TRY(find_null_deviance(solver, options->null_model, fit));
    PIRLS_TRY(find_loglik(solver, options->trials.values, fit));
    fit->loglik += options->trials_term;
    return PIRLS_OK;
}

/* Whether the system has no factor to invert. */
static bool iterates(const pirls_model *model) { return !model->system->invert; }

static pirls_status fill(pirls_solver *solver, const pirls_options *options, pirls_fit *fit) {
    pirls_model *model = solver->model;
    pirls_separation *separation = &solver->separation;
    PIRLS_TRY(factor_fisher(solver));
    if (iterates(model))
        PIRLS_TRY(pirls_wide_describe(model, fit));
    else
        invert(model, fit);
    double pearson = model->sums.pearson;
    fit->deviance = model->sums.deviance + separation->deviance;
    fit->firth = solver->firth;
    fit->objective =
        solver->firth ? solver->firth_objective : model->objective + separation->deviance;
    if (separation->count > 0)
        pirls_model_copy(model, separation->alias, fit->alias);
    else
        pirls_model_guess_alias(model, fit->alias);

    PIRLS_TRY(pirls_separation_finish(model, separation));
    PIRLS_TRY(clear_aliased(solver));
    fit->cut = separation->cut;
    fit->rank = (int64_t)pirls_spread(pirls_model_context(model), model->p, 5e-9, set_coefficients,
                                      &(writing){solver, fit});
    const pirls_row_list *rows = separation->count > 0 ? &separation->rows : &solver->boundary.rows;
    if (rows->count > 0) memcpy(fit->flagged, rows->storage.memory, rows->count * sizeof(int64_t));

    if (!fit->ridge) charge_penalty(solver, fit);
    for (int j = 0; j < model->p; j++) fit->edf += fit->column_edf[j];
    pirls_summary_fingerprint(&solver->fingerprint, fit);
    PIRLS_TRY(pirls_aliases_find(model, solver->bounds, fit));
    PIRLS_TRY(pirls_summary_measure(solver, options, pearson, fit));
    pirls_summary_keep(solver, fit);
    return pirls_summary_smooths(solver, fit);
}

pirls_status pirls_summarize(pirls_solver *solver, const pirls_options *options, pirls_fit **fit) {
    int64_t separated = solver->separation.count;
    pirls_fit *result = pirls_fit_allocate(
        pirls_model_context(solver->model), solver->model->p,
        iterates(solver->model) ? solver->model->p : solver->model->levels, solver->smooths.count,
        separated ? separated : solver->boundary.rows.count);
    if (!result) return PIRLS_FAIL_MEMORY(solver->run->error);
    result->first_level = solver->model->first_level;
    pirls_status status = fill(solver, options, result);
    if (status == PIRLS_OK)
        *fit = result;
    else
        pirls_fit_destroy(result);
    return status;
}
