/* The likelihood-ratio test of two fits, and the checks that make it one. */
#include <stdio.h>
#include <string.h>

#include "base/algebra.h"
#include "families/catalog.h"
#include "fit/joint/nesting.h"
#include "fit/nesting.h"
#include "linalg/blas.h"
#include "results/byrow.h"
#include "results/mixed/view.h"
#include "rows/inspect.h"

static bool is(const pirls_fit *fit, const char *family) {
    return strcmp(fit->family, family) == 0;
}

/* Deviances at different thetas are on different scales, but likelihoods are not. */
static bool by_loglik(const pirls_fit *a, const pirls_fit *b) {
    return a->estimated_theta || b->estimated_theta || a->joint || b->joint || a->mixed || b->mixed;
}

static pirls_status check_rows(const pirls_fit *a, const pirls_fit *b, pirls_error *error) {
    if (a->observations != b->observations)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fits have different numbers of rows. Fix: fit both to the same "
                          "rows, dropping those with missing values first.");
    if (!pirls_fit_has_totals(a, b->weight, b->weighted_y))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fits have different responses, weights or rows. Fix: fit both to "
                          "the same ones, dropping rows with missing values first.");
    return PIRLS_OK;
}

/* Only the first stored format has no fingerprint. */
static bool has_raw_deviance(const pirls_fit *fit) {
    return is(fit, "custom") && fit->fingerprint.rows == 0;
}

/* A custom family may restate any other, and its code can differ from release to release. */
static pirls_status check_families(const pirls_fit *smaller, const pirls_fit *larger,
                                   pirls_error *error) {
    if (has_raw_deviance(smaller) != has_raw_deviance(larger))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "one fit has a custom family and was saved by pirls 0.1, whose deviance "
                          "kept any term in y alone. Fix: fit it again.");
    if (smaller->joint || larger->joint) return pirls_joint_check_families(smaller, larger, error);
    if (is(smaller, "custom") != is(larger, "custom")) return PIRLS_OK;
    const pirls_distribution *wider = pirls_catalog_named(larger->family);
    bool limit = wider && wider->limit && is(smaller, wider->limit) && larger->estimated_theta;
    if (!(is(smaller, larger->family) || limit) || strcmp(smaller->link, larger->link) != 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a %s fit with the %s link is not nested in a %s fit with the %s link. "
                          "Fix: use one family and link, or compare their AIC.",
                          smaller->family, smaller->link, larger->family, larger->link);
    for (int k = 0; k < PIRLS_MAX_PARAMS; k++) {
        if (isnan(larger->params[k]) || smaller->params[k] == larger->params[k]) continue;
        char other[PIRLS_LABEL_SIZE] = "estimates it";
        if (!isnan(smaller->params[k]))
            (void)snprintf(other, sizeof other, "at %.15g", smaller->params[k]);
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the larger fit fixes a parameter of the family at %.15g, and the "
                          "smaller %s. Fix: give both the same value.",
                          larger->params[k], other);
    }
    return PIRLS_OK;
}

/* Adds `sign` times the trace of F - F F, for F = I - V S. With V = L L' and B = L' S L, that is
 * the trace of B - B B. */
static pirls_status add_smoothing_bias(const pirls_fit *fit, double sign, double *df,
                                       pirls_error *error) {
    int64_t q = pirls_fit_others(fit);
    if (!fit->penalty || q == 0) return PIRLS_OK;
    double *b = pirls_alloc(q, q * sizeof *b);
    if (!b) return PIRLS_FAIL_MEMORY(error);
    pirls_copy(q * q, fit->penalty, b);
    pirls_dtrmm((int)q, (int)q, fit->root, (int)q, b, (int)q);
    for (int64_t j = 0; j < q; j++)
        for (int64_t i = 0; i < j; i++) {
            double upper = b[j * q + i];
            b[j * q + i] = b[i * q + j];
            b[i * q + j] = upper;
        }
    pirls_dtrmm((int)q, (int)q, fit->root, (int)q, b, (int)q);
    for (int64_t j = 0; j < q; j++)
        *df += sign * (b[j * q + j] - pirls_dot((int)q, b + j * q, b + j * q));
    pirls_free(b);
    return PIRLS_OK;
}

/* With selected multipliers a fit counts the trace of 2 F - F F, and what its AIC adds for their
 * uncertainty (Wood 2017, Generalized Additive Models, section 6.12.4). */
static pirls_status count_selection(const pirls_fit *smaller, const pirls_fit *larger, double *df,
                                    pirls_error *error) {
    if (smaller->smooth_count + larger->smooth_count == 0) return PIRLS_OK;
    /* A custom family and the one that it restates may differ on counting the dispersion. */
    if (is(smaller, "custom") == is(larger, "custom")) *df = larger->df_loglik - smaller->df_loglik;
    PIRLS_TRY(add_smoothing_bias(larger, 1, df, error));
    return add_smoothing_bias(smaller, -1, df, error);
}

static pirls_status check_fits(const pirls_fit *smaller, const pirls_fit *larger, double *df,
                               pirls_error *error) {
    PIRLS_REQUIRE(smaller, error);
    PIRLS_REQUIRE(larger, error);
    PIRLS_REQUIRE(df, error);
    PIRLS_TRY(check_rows(smaller, larger, error));
    PIRLS_TRY(check_families(smaller, larger, error));
    PIRLS_TRY(pirls_mixed_check_nesting(smaller, larger, error));
    if (smaller->outcome >= PIRLS_ITERATION_LIMIT || larger->outcome >= PIRLS_ITERATION_LIMIT)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the %s fit did not reach its optimum. Fix: follow its advice, and "
                          "compare again.",
                          smaller->outcome >= PIRLS_ITERATION_LIMIT ? "smaller" : "larger");
    if (smaller->firth != larger->firth)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "only one of the fits has Firth's penalty. Fix: give it to both, or to "
                          "neither.");
    if (isnan(smaller->df_loglik + larger->df_loglik) && (smaller->ridge || larger->ridge))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the exact degrees of freedom of a penalized fit by the iterative solver "
                          "are not known. Fix: use the direct one, or compare on held-out rows.");
    *df = by_loglik(smaller, larger) ? larger->df_loglik - smaller->df_loglik
                                     : larger->edf - smaller->edf;
    /* On a fraction of a degree of freedom, any statistic at all would be significant. */
    if (*df > 0) {
        PIRLS_TRY(count_selection(smaller, larger, df, error));
        *df = fmax(*df, 1);
        return PIRLS_OK;
    }
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the larger fit has no more parameters than the smaller. Fix: give the "
                      "nested fit first.");
}

/* `fall` is that of -2 log-likelihood at unit dispersion, and `size` that of its terms. */
static pirls_status set_statistic(double fall, double size, double dispersion, double *statistic,
                                  pirls_error *error) {
    if (fall < -1e-8 * (fabs(size) + dispersion))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the larger model fits worse than the smaller, so their difference is no "
                          "likelihood ratio. Fix: nest the terms, penalties and bounds, or start "
                          "the larger fit from the smaller one's coefficients.");
    *statistic = (fall < 0 ? 0 : fall) / dispersion;
    return PIRLS_OK;
}

static pirls_status plain_ratio(const pirls_fit *smaller, const pirls_fit *larger,
                                double *statistic, pirls_error *error) {
    if (by_loglik(smaller, larger))
        return set_statistic(2 * (larger->loglik - smaller->loglik), larger->loglik, 1, statistic,
                             error);
    return set_statistic(smaller->deviance - larger->deviance,
                         fmax(fabs(larger->deviance), 1e-6 * larger->null_deviance),
                         larger->dispersion, statistic, error);
}

pirls_status pirls_fit_compare(const pirls_fit *smaller, const pirls_fit *larger, double *statistic,
                               double *df, pirls_error *error) {
    PIRLS_REQUIRE(statistic, error);
    PIRLS_TRY(check_fits(smaller, larger, df, error));
    if (larger->firth)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the likelihood ratio under Firth's penalty needs the rows. Fix: compare "
                          "fits that have them.");
    /* The null model sees the responses and the offsets together. */
    double gap = fabs(smaller->null_deviance - larger->null_deviance);
    if (smaller->df_null == larger->df_null && !by_loglik(smaller, larger) &&
        gap > 1e-7 * fabs(larger->null_deviance) + 1e-10 * larger->weight)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fits have different offsets, responses or likelihoods. Fix: give "
                          "both the same ones.");
    return plain_ratio(smaller, larger, statistic, error);
}

/* A comparison with the rows at hand. */
typedef struct comparison {
    pirls_context *context;
    const pirls_fitted *smaller, *larger;
    const pirls_family *family;
    pirls_backend backend;
    pirls_error *error;
} comparison;

static pirls_status firth_objective(const comparison *c, const pirls_data *data,
                                    const pirls_options *options, double *objective) {
    pirls_fit *fit = NULL;
    PIRLS_TRY(pirls_fit_create(c->context, data, c->family, &c->smaller->response, options, &fit,
                               c->error));
    bool converged = fit->outcome == PIRLS_CONVERGED;
    *objective = fit->objective;
    pirls_fit_destroy(fit);
    if (converged) return PIRLS_OK;
    return PIRLS_FAIL(c->error, PIRLS_ERROR_DATA,
                      "no optimum was found for the smaller model under the larger one's penalty. "
                      "Fix: use Wald tests.");
}

/* The penalty changes only by a constant with the basis, so both optima are found on the two
 * designs side by side: with every column free, and with the larger's held at zero. */
static pirls_status firth_ratio_on(const comparison *c, pirls_data *both, double *bounds,
                                   double *statistic) {
    const pirls_data *sides[] = {c->smaller->data, c->larger->data};
    for (int k = 0; k < 2; k++)
        for (int64_t b = 0; b < sides[k]->block_count; b++)
            PIRLS_TRY(pirls_data_append(both, sides[k]->blocks[b], c->error));
    int64_t p = both->columns;
    for (int64_t j = 0; j < sides[0]->columns; j++) {
        bool held = c->smaller->fit->at_bound[j] != 0;
        bounds[j] = held ? c->smaller->fit->coef[j] : -INFINITY;
        bounds[p + j] = held ? c->smaller->fit->coef[j] : INFINITY;
    }
    pirls_options options = PIRLS_OPTIONS_INIT;
    options.backend = c->backend;
    options.firth = 1;
    double whole = 0, held = 0;
    PIRLS_TRY(firth_objective(c, both, &options, &whole));
    options.lower = (pirls_array){.values = bounds, .length = p};
    options.upper = (pirls_array){.values = bounds + p, .length = p};
    PIRLS_TRY(firth_objective(c, both, &options, &held));
    return set_statistic(held - whole, whole, 1, statistic, c->error);
}

static pirls_status firth_ratio(const comparison *c, double *statistic) {
    const pirls_data *smaller = c->smaller->data, *larger = c->larger->data;
    bool held = false;
    for (int64_t j = 0; j < larger->columns; j++) held |= c->larger->fit->at_bound[j] != 0;
    if (smaller->rows != larger->rows || held)
        return PIRLS_FAIL(
            c->error, PIRLS_ERROR_ARGUMENT,
            "the likelihood ratio under Firth's penalty needs the same rows of weight "
            "zero, and no bounds on the larger fit. Fix: fit both so.");
    pirls_data *both = NULL;
    PIRLS_TRY(pirls_data_create(smaller->rows, &both, c->error));
    double *bounds = pirls_alloc_zeros(2 * (smaller->columns + larger->columns), sizeof *bounds);
    pirls_status status =
        bounds ? firth_ratio_on(c, both, bounds, statistic) : PIRLS_FAIL_MEMORY(c->error);
    pirls_free(bounds);
    pirls_data_destroy(both);
    return status;
}

/* The smaller fit knows its rows again only under a family that gives them their old scores. */
static pirls_status check_restated(const comparison *c) {
    const pirls_fitted *smaller = c->smaller;
    if (!is(smaller->fit, "custom") && !is(c->larger->fit, "custom")) return PIRLS_OK;
    pirls_status status = PIRLS_ERROR_DATA;
    if (smaller->fit->joint || !by_loglik(smaller->fit, c->larger->fit))
        status = pirls_fit_check_rows(c->context, smaller->fit, smaller->data, c->family,
                                      c->backend, &smaller->response, c->error);
    if (status != PIRLS_ERROR_DATA && !(smaller->fit->joint && status == PIRLS_ERROR_ARGUMENT))
        return status;
    return PIRLS_FAIL(c->error, PIRLS_ERROR_ARGUMENT,
                      "the fits have different likelihoods. Fix: use one family for both, or "
                      "compare their AIC.");
}

static pirls_status check_side(const pirls_fitted *side, pirls_error *error) {
    PIRLS_REQUIRE(side, error);
    PIRLS_REQUIRE(side->fit, error);
    PIRLS_REQUIRE(side->data, error);
    PIRLS_TRY(pirls_byrow_check_columns(side->data, side->fit, error));
    return pirls_inspect_arrays(&side->response, side->data->rows, error);
}

/* Random terms have been matched, which leaves the columns. */
static pirls_status check_columns(const comparison *c) {
    const pirls_fitted *sides[] = {c->smaller, c->larger};
    pirls_fit fits[2];
    pirls_data designs[2];
    pirls_fitted fixed[2];
    for (int k = 0; k < 2; k++) {
        fits[k] = pirls_mixed_fixed(sides[k]->fit);
        designs[k] = *sides[k]->data;
        designs[k].random_count = 0;
        fixed[k] = (pirls_fitted){&fits[k], &designs[k], sides[k]->response};
    }
    return pirls_nesting_check(c->context, fixed, fixed + 1, c->family, c->backend, c->error);
}

pirls_status pirls_fit_compare_nested(pirls_context *context, const pirls_fitted *smaller,
                                      const pirls_fitted *larger, const pirls_family *family,
                                      pirls_backend backend, double *statistic, double *df,
                                      pirls_error *error) {
    PIRLS_REQUIRE(statistic, error);
    PIRLS_TRY(check_side(smaller, error));
    PIRLS_TRY(check_side(larger, error));
    PIRLS_TRY(check_fits(smaller->fit, larger->fit, df, error));
    comparison c = {context, smaller, larger, family, backend, error};
    PIRLS_TRY(smaller->data->joint || larger->data->joint || larger->fit->joint
                  ? pirls_joint_check_nesting(context, smaller, larger, backend, error)
                  : check_columns(&c));
    PIRLS_TRY(check_restated(&c));
    return larger->fit->firth ? firth_ratio(&c, statistic)
                              : plain_ratio(smaller->fit, larger->fit, statistic, error);
}
