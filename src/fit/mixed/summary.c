#include "fit/mixed/summary.h"

#include "fit/uncertainty.h"
#include "results/mixed/record.h"

/* The standard error of a log lambda_k + b log dispersion, or NaN if either is not determined. */
static double standard_error(const pirls_optimum *o, int k, double a, double b) {
    const pirls_laplace *l = &o->laplace;
    int64_t n = l->count, scale = l->dispersion;
    if (scale < 0) scale = 0, b = 0;
    if (!o->informed || (a != 0 && o->root[k * (n + 1)] == 0) ||
        (b != 0 && o->root[scale * (n + 1)] == 0))
        return NAN;
    double sum = 0, rate = a == 0 ? 0 : a / expm1(-o->x[k]);
    for (int64_t j = 0; j < n; j++) {
        double part = rate * o->root[j * n + k] + b * o->root[j * n + scale];
        sum += part * part;
    }
    return sqrt(sum);
}

static void write_terms(const pirls_optimum *o, pirls_fit *fit) {
    const pirls_laplace *l = &o->laplace;
    const pirls_mixed *s = &l->system;
    for (int k = 0; k < s->roster->terms; k++) {
        const pirls_roster_term *term = &s->roster->term[k];
        pirls_random_term *out = &fit->mixed->about.term[term->given];
        out->se_log_sd = standard_error(o, k, -0.5, 0.5);
        if (o->x[k] <= PIRLS_LAPLACE_ZERO) continue;
        out->sd = sqrt(fit->dispersion / s->effects.lambda[k]);
        fit->edf += out->edf = pirls_laplace_edf(l, k, true);
        double *modes = pirls_mixed_modes(fit->mixed, term->given);
        const double *variances = s->effects.inverse + pirls_effects_diagonal(s->roster, k);
        pirls_copy(term->levels, s->model.beta + s->roster->width + term->first, modes);
        for (int64_t j = 0; j < term->levels; j++)
            modes[term->levels + j] = sqrt(fit->dispersion * variances[j]);
    }
}

/* Coefficients that are parameters of the search have its information, which counts the uncertainty
 * of the others. */
static void take_information(const pirls_optimum *o, double scale) {
    const pirls_laplace *l = &o->laplace;
    int64_t n = l->count, width = l->system.roster->width, first = l->columns;
    bool whole = first >= 0 && o->informed;
    for (int64_t k = first; whole && k < n; k++) whole = o->root[k * (n + 1)] != 0;
    for (int64_t k = first; whole && k < n; k++) {
        double *column = l->system.root + (k - first) * width;
        for (int64_t j = first; j <= k; j++) column[j - first] = o->root[k * n + j] / sqrt(scale);
        pirls_upper_times((int)width, l->basis, column);
    }
}

static void write_coefficients(const pirls_mixed *s, const pirls_roster_plan *plan,
                               pirls_fit *fit) {
    int64_t p = fit->columns, width = s->roster->width;
    for (int64_t j = 0, k = 0; j < p; j++) {
        if (pirls_fit_leaves_out(fit, j)) continue;
        pirls_axpy((int)p, s->model.beta[k], plan->transform + k * p, fit->finite);
        pirls_clear(p, fit->root + j * p);
        for (int64_t i = 0; i <= k; i++)
            pirls_axpy((int)j + 1, s->root[k * width + i], plan->transform + i * p,
                       fit->root + j * p);
        k++;
    }
    for (int64_t j = 0; j < p; j++) {
        if (isfinite(fit->coef[j])) fit->coef[j] = fit->finite[j];
        fit->column_edf[j] = !isnan(fit->coef[j]);
        fit->se[j] = pirls_fit_has_variance(fit, j)
                         ? sqrt(fit->dispersion * pirls_fit_variance(fit, j))
                         : NAN;
    }
}

/* Unless it is REML's own, the likelihood has only the effects integrated out. */
static pirls_status write_likelihood(const pirls_laplace *l, double shift, pirls_fit *fit) {
    const pirls_mixed *s = &l->system;
    const pirls_model *model = &s->model;
    bool constant = l->theta < 0 && l->dispersion < 0;
    double saturated = constant ? fit->loglik + (fit->deviance - shift) / 2 : 0;
    fit->criterion = l->value - (isfinite(saturated) ? saturated : 0);
    fit->loglik = saturated - l->value;
    fit->mixed->about.restricted = l->restricted && l->smooths->count == 0;
    if (l->smooths->count > 0) {
        double smooth = pirls_mixed_penalize(s, 0, s->penalty.rows, model->beta, 0, NULL);
        double scale = fit->dispersion;
        pirls_likelihood sums = {.loglik = saturated + l->saturated.value};
        if (l->divides) { /* here a weight repeats its row, as in any other log-likelihood */
            scale *= (double)model->run->survey.positive / model->run->survey.weight;
            PIRLS_TRY(pirls_run_likelihood(model->run, &model->point, PIRLS_LIKELIHOOD_SATURATED,
                                           scale, &sums));
        }
        fit->loglik = sums.loglik - ((model->objective - smooth) / scale + s->effects.log_det) / 2;
    }
    fit->deviance = model->sums.deviance + shift;
    fit->objective = model->objective + shift;
    return PIRLS_OK;
}

pirls_status pirls_mixed_summarize(pirls_optimum *o, const pirls_roster_plan *plan,
                                   pirls_penalty *penalty, double shift, pirls_fit *fit) {
    pirls_laplace *l = &o->laplace;
    pirls_mixed *s = &l->system;
    const pirls_run *run = s->model.run;
    if (!l->sound || (!s->joint && !pirls_mixed_reduce(s)))
        return PIRLS_FAIL(run->error, PIRLS_ERROR_START,
                          "no variances were found at which the random effects have a mode. Fix: "
                          "drop a random term, or choose a link without a restricted domain.");
    fit->dispersion = pirls_laplace_scale(l);
    fit->edf = 0;
    write_terms(o, fit);
    take_information(o, fit->dispersion);
    write_coefficients(s, plan, fit);
    if (l->smooths->count > 0) {
        pirls_smooths_apply(l->smooths, penalty);
        pirls_penalty_charge(penalty, fit->root, fit->column_edf);
        PIRLS_TRY(pirls_fit_keep_penalty(fit, penalty->matrix, run->error));
    }
    for (int k = 0; k < l->smooths->count; k++) fit->smoothing[k] = exp(l->smooths->rho[k]);
    double columns = 0;
    for (int64_t j = 0; j < fit->columns; j++) columns += fit->column_edf[j];
    fit->edf += columns;
    fit->df_loglik = columns + s->roster->terms + (l->theta >= 0) + (l->dispersion >= 0);
    PIRLS_TRY(write_likelihood(l, shift, fit));

    double df = pirls_fit_df_residual(fit);
    fit->pearson_dispersion = df > 0 ? s->model.sums.pearson / df : NAN;
    fit->mixed->about.se_log_sigma = l->dispersion < 0 ? NAN : standard_error(o, 0, 0, 0.5);
    if (l->theta >= 0) {
        fit->theta = run->params[run->traits->theta_index];
        fit->theta_se = fit->theta * standard_error(o, l->theta, 1, 0);
    }
    fit->covariance_curvature = run->traits->canonical ? PIRLS_FISHER : PIRLS_OBSERVED;
    if (fit->outcome != PIRLS_SEPARATION) fit->flagged_count = 0;
    fit->outcome = o->outcome != PIRLS_CONVERGED        ? o->outcome
                   : fit->flagged_count > 0             ? PIRLS_SEPARATION
                   : l->theta >= 0 && isinf(fit->theta) ? PIRLS_BOUNDARY
                                                        : PIRLS_CONVERGED;
    fit->iterations = run->progress.iterations;
    fit->tally = run->tally;
    return PIRLS_OK;
}

/* The criterion's curvature by the smooths' log multipliers, with the other parameters following.
 */
static void find_smooth_curvature(pirls_optimum *o, double *out) {
    const pirls_laplace *l = &o->laplace;
    int64_t n = l->count, first = l->system.roster->terms, count = l->smooths->count;
    double *h = o->hessian;
    for (int64_t k = 0; k < n; k++) {
        if ((k >= first && k < first + count) || o->information.scale[k] == 0) continue;
        for (int64_t j = 0; j < n; j++)
            if (j != k) pirls_axpy((int)n, -h[k * n + j] / h[k * n + k], h + k * n, h + j * n);
    }
    for (int64_t k = first; k < first + count; k++)
        for (int64_t j = first; j < first + count; j++)
            *out++ =
                o->held[k] || o->held[j] ? 0 : h[k * n + j] * expm1(-o->x[k]) * expm1(-o->x[j]);
}

pirls_status pirls_mixed_count_selection(pirls_optimum *o, pirls_fit *fit) {
    const pirls_smooths *smooths = o->laplace.smooths;
    pirls_error *error = o->laplace.system.model.run->error;
    if (smooths->count == 0 || o->outcome != PIRLS_CONVERGED) return PIRLS_OK;
    double *hessian = pirls_alloc(smooths->count, smooths->count * sizeof *hessian), df = 0;
    if (!hessian) return PIRLS_FAIL_MEMORY(error);
    find_smooth_curvature(o, hessian);
    pirls_status status =
        pirls_uncertainty_df(smooths, fit->root, fit->finite, fit->dispersion, hessian, &df, error);
    fit->df_loglik += df;
    pirls_free(hessian);
    return status;
}
