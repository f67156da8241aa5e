#include "results/results.h"
#include "results/joint/record.h"

#include <string.h>

#include "base/spread.h"

pirls_fit *pirls_fit_allocate(pirls_context *context, int64_t columns, int64_t levels,
                              int64_t smooth_count, int64_t flagged_count) {
    size_t p = columns, q = columns - levels;
    size_t head = sizeof(pirls_fit) + (11 * p + smooth_count) * sizeof(double);
    pirls_fit *fit = pirls_alloc(1, head + (p * q + levels + flagged_count) * sizeof(double));
    if (!fit) return NULL;
    memset(fit, 0, sizeof *fit);
    pirls_spread_clear(context, 11 * columns + smooth_count, (double *)(fit + 1));
    fit->columns = columns;
    fit->levels = levels;
    double **vectors[] = {&fit->coef,
                          &fit->se,
                          &fit->finite,
                          &fit->direction,
                          &fit->sway,
                          &fit->alias,
                          &fit->column_edf,
                          &fit->at_bound,
                          &fit->tied,
                          &fit->fingerprint.beta,
                          &fit->fingerprint.gradient,
                          &fit->smoothing};
    for (size_t k = 0; k < sizeof vectors / sizeof *vectors; k++)
        *vectors[k] = (double *)(fit + 1) + k * p;
    fit->smooth_count = smooth_count;
    fit->root = fit->smoothing + smooth_count;
    fit->level_root = fit->root + q * q;
    fit->level_variance = fit->root + p * q;
    fit->flagged_count = flagged_count;
    fit->flagged = (int64_t *)(fit->level_variance + levels);
    return fit;
}

pirls_status pirls_fit_keep_penalty(pirls_fit *fit, const double *upper, pirls_error *error) {
    int64_t q = pirls_fit_others(fit);
    pirls_free(fit->penalty);
    fit->penalty = pirls_alloc_zeros(q * q, sizeof *fit->penalty);
    if (!fit->penalty) return PIRLS_FAIL_MEMORY(error);
    for (int64_t j = 0; upper && j < q; j++)
        for (int64_t i = 0; i <= j; i++)
            fit->penalty[j * q + i] = fit->penalty[i * q + j] = upper[j * q + i];
    return PIRLS_OK;
}

void pirls_fit_destroy(pirls_fit *fit) {
    if (fit) pirls_free(fit->joint), pirls_free(fit->absorbed), pirls_free(fit->mixed);
    if (fit) pirls_free(fit->ridge);
    if (fit) pirls_free(fit->penalty);
    pirls_free(fit);
}

int64_t pirls_fit_predictor(const pirls_fit *fit, int64_t column) {
    int64_t k = 0;
    while (fit->joint && k + 1 < fit->joint->count && column >= fit->joint->first[k + 1]) k++;
    return k;
}

int pirls_fit_diverges(const pirls_fit *fit, int64_t predictor) {
    if (!fit->joint) return predictor == 0 && fit->outcome == PIRLS_SEPARATION;
    return predictor >= 0 && predictor < fit->joint->count && fit->joint->diverges[predictor];
}

void pirls_fit_write_limits(const pirls_fit *fit, double *limits) {
    limits[0] = fit->cut;
    limits[1] = fit->alias_cut;
    memmove(limits + 2, fit->finite, 4 * fit->columns * sizeof *limits);
}

/* No mean depends on theta, so any will do. */
pirls_fit pirls_fit_view_limits(const double *limits, int64_t columns) {
    double *vectors = (double *)limits + 2;
    return (pirls_fit){.columns = columns,
                       .theta = 1,
                       .cut = limits[0],
                       .alias_cut = limits[1],
                       .finite = vectors,
                       .direction = vectors + columns,
                       .sway = vectors + 2 * columns,
                       .alias = vectors + 3 * columns};
}

/* Backends add up in different orders. A centred response adds up to nothing but rounding, whose
 * size follows its spread, for which the deviance stands in. */
bool pirls_fit_has_totals(const pirls_fit *fit, double weight, double weighted_y) {
    double spread = fmax(fabs(fit->null_deviance), fabs(fit->deviance));
    double size = fabs(fit->weighted_y) + sqrt(fit->weight * spread);
    return !(fabs(weight - fit->weight) > 1e-10 * fit->weight ||
             fabs(weighted_y - fit->weighted_y) > 1e-10 * size);
}

const char *pirls_outcome_name(pirls_outcome outcome) {
    static const char *const names[] = {"converged", "boundary", "separation", "iteration_limit",
                                        "stalled"};
    return (unsigned)outcome <= PIRLS_STALLED ? names[outcome] : NULL;
}

const char *pirls_fit_advice(const pirls_fit *fit) {
    if (fit->joint && *fit->joint->advice) return fit->joint->advice;
    switch (fit->outcome) {
    case PIRLS_CONVERGED:
        for (int k = 0; fit->mixed && k < pirls_fit_mixture(fit)->terms; k++)
            if (pirls_fit_mixture(fit)->term[k].sd == 0)
                return "The optimality conditions hold. A random term has a variance of zero, "
                       "which "
                       "is a normal outcome: its levels differ no more than chance explains.";
        return "The optimality conditions hold.";
    case PIRLS_BOUNDARY:
        if (fit->flagged_count == 0)
            return "Theta is infinite: the counts vary no more than Poisson counts do, and this is "
                   "the Poisson fit. Use the Poisson family.";
        return "The optimum puts some means on the edge of their range, where standard errors and "
               "tests do not hold. Use a link that cannot reach the edge, such as logit or log.";
    case PIRLS_SEPARATION:
        if (fit->absorbed)
            return "Some rows can be fitted perfectly, so the fit holds the limits for them. The "
                   "finite coefficients are those of the other rows alone.";
        if (fit->mixed)
            return "The fixed terms fit some rows perfectly, so the fit holds the limits for them. "
                   "Drop or pool the columns with infinite coefficients, or make them random.";
        return "Some rows can be fitted perfectly, so the optimum is at infinity and the fit holds "
               "the limits. Use Firth's penalty, or drop or pool the columns with infinite "
               "coefficients.";
    case PIRLS_ITERATION_LIMIT:
        return "The iteration limit came before the optimum, so the coefficients are not the "
               "estimates. Allow more iterations, or use observed curvature.";
    default:
        if (fit->mixed)
            return "The search for the variances found no maximum, so these are not the estimates. "
                   "The effects may fit the response exactly. Drop a random term.";
        return "No step lowers the objective, yet its gradient is not zero, so the coefficients "
               "may not be the estimates. Try other starting values or a penalty, and validate a "
               "custom family.";
    }
}

const int64_t *pirls_fit_flagged_rows(const pirls_fit *fit, int64_t *count) {
    if (count) *count = fit->flagged_count;
    return fit->flagged;
}

const double *pirls_fit_smoothing(const pirls_fit *fit, int64_t *count) {
    if (count) *count = fit->smooth_count;
    return fit->smoothing;
}

int pirls_fit_at_bound(const pirls_fit *fit, int64_t column) {
    if (column < 0 || column >= fit->columns) return 0;
    return (fit->at_bound[column] > 0) - (fit->at_bound[column] < 0);
}

int pirls_fit_tied(const pirls_fit *fit, int64_t column) {
    return column >= 0 && column < fit->columns && fit->tied[column] != 0;
}

int64_t pirls_fit_eliminated(const pirls_fit *fit, int64_t *first) {
    if (first) *first = fit->first_level;
    return fit->ridge ? 0 : fit->levels;
}

int pirls_fit_is_iterative(const pirls_fit *fit) { return fit->ridge != NULL; }

pirls_outcome pirls_fit_outcome(const pirls_fit *fit) { return (pirls_outcome)fit->outcome; }
int64_t pirls_fit_columns(const pirls_fit *fit) { return fit->columns; }
const double *pirls_fit_coef(const pirls_fit *fit) { return fit->coef; }
const double *pirls_fit_finite_coef(const pirls_fit *fit) { return fit->finite; }
const double *pirls_fit_se(const pirls_fit *fit) { return fit->se; }
const double *pirls_fit_column_edf(const pirls_fit *fit) { return fit->column_edf; }
double pirls_fit_criterion(const pirls_fit *fit) { return fit->criterion; }
double pirls_fit_deviance(const pirls_fit *fit) { return fit->deviance; }
double pirls_fit_objective(const pirls_fit *fit) { return fit->objective; }
double pirls_fit_null_deviance(const pirls_fit *fit) { return fit->null_deviance; }
double pirls_fit_dispersion(const pirls_fit *fit) { return fit->dispersion; }
double pirls_fit_pearson_dispersion(const pirls_fit *fit) { return fit->pearson_dispersion; }
double pirls_fit_loglik(const pirls_fit *fit) { return fit->loglik; }
double pirls_fit_aic(const pirls_fit *fit) { return 2 * (fit->df_loglik - fit->loglik); }
double pirls_fit_df_loglik(const pirls_fit *fit) { return fit->df_loglik; }
double pirls_fit_theta(const pirls_fit *fit) { return fit->theta; }
double pirls_fit_theta_se(const pirls_fit *fit) { return fit->theta_se; }
int64_t pirls_fit_observations(const pirls_fit *fit) { return fit->observations; }
int64_t pirls_fit_rank(const pirls_fit *fit) { return fit->rank; }
double pirls_fit_edf(const pirls_fit *fit) { return fit->edf; }
double pirls_fit_df_residual(const pirls_fit *fit) { return (double)fit->observations - fit->edf; }
double pirls_fit_df_null(const pirls_fit *fit) { return fit->df_null; }
pirls_backend pirls_fit_backend(const pirls_fit *fit) { return (pirls_backend)fit->backend; }
const char *pirls_fit_backend_reason(const pirls_fit *fit) { return fit->reason; }
int64_t pirls_fit_iterations(const pirls_fit *fit) { return fit->iterations; }

double pirls_fit_bic(const pirls_fit *fit) {
    return log((double)fit->observations) * fit->df_loglik - 2 * fit->loglik;
}

double pirls_fit_df_test(const pirls_fit *fit) {
    return fit->estimates_dispersion && !fit->mixed ? pirls_fit_df_residual(fit) : INFINITY;
}

pirls_curvature pirls_fit_covariance_curvature(const pirls_fit *fit) {
    return (pirls_curvature)fit->covariance_curvature;
}

int64_t pirls_fit_passes(const pirls_fit *fit, pirls_pass_kind kind) {
    return (unsigned)kind < PIRLS_PASS_KINDS ? fit->tally.passes[kind] : 0;
}

double pirls_fit_pass_seconds(const pirls_fit *fit, pirls_pass_kind kind) {
    return (unsigned)kind < PIRLS_PASS_KINDS ? fit->tally.seconds[kind] : 0;
}
