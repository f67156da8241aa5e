/* Fits to public data, against the answers of established tools. Paths have their own tests. */
#include <stdio.h>
#include <string.h>

#include "support/batches.h"
#include "support/cases.h"

enum { CASES = 52 }; /* that are not paths */

static bool is_path(const char *name) { return strstr(name, "lasso") || strstr(name, "enet"); }

/* The name of a case, counting those that are not paths. */
static const char *fit_name(int index) {
    const char *name = NULL;
    for (int k = 0; index >= 0 && (name = case_name(k)); k++) index -= !is_path(name);
    return name;
}

static void add_options(reference_case *c) {
    int64_t count = 0;
    const double *smooth_count = case_numbers(c, "penalties", &count);
    pirls_options *options = &c->options;
    options->firth = *case_word(c, "firth") != 0;
    options->lower = doubles(case_numbers(c, "lower", &count), c->p);
    options->upper = doubles(case_numbers(c, "upper", &count), c->p);
    options->select = strcmp(case_word(c, "select"), "gcv") == 0 ? PIRLS_GCV : PIRLS_REML;
    options->smooth_count = smooth_count ? (int64_t)*smooth_count : 0;
    pirls_smooth *smooths = scratch(options->smooth_count, sizeof *smooths);
    for (int k = 0; k < options->smooth_count; k++) {
        char file[32];
        (void)snprintf(file, sizeof file, "penalty_%d.csv", k + 1);
        smooths[k] = (pirls_smooth){doubles(case_matrix(c, file), c->p * c->p), 0, c->p};
    }
    options->smooths = smooths;
}

static void assert_sandwich(const reference_case *c, const pirls_fit *fit, const char *key,
                            pirls_sandwich kind) {
    if (!*case_word(c, key)) return;
    pirls_array clusters = {0};
    if (kind == PIRLS_CLUSTERED) {
        const double *labels = case_table(c, "cluster.csv", c->n, 1);
        int32_t *codes = scratch(c->n, sizeof *codes);
        for (int64_t i = 0; i < c->n; i++) codes[i] = (int32_t)labels[i] - 1;
        clusters = (pirls_array){codes, c->n, PIRLS_INT32, PIRLS_HOST};
    }
    double *covariance = DOUBLES(c->p * c->p), *se = DOUBLES(c->p);
    ASSERT_OK(pirls_fit_sandwich(context, fit, c->data, case_family(c), backend, &c->response, kind,
                                 clusters, covariance, &error));
    for (int64_t j = 0; j < c->p; j++) se[j] = sqrt(covariance[j * c->p + j]);
    case_assert(c, key, se);
}

static void check_case(int index, pirls_curvature curvature) {
    reference_case c;
    if (!case_load(fit_name(index), &c)) return;
    ck_assert_ptr_null(fit_name(CASES));
    add_options(&c);
    c.options.curvature = curvature;
    pirls_fit *fit = make_fit(c.data, case_family(&c), c.response, &c.options);
    double *at_bound = DOUBLES(c.p);
    for (int64_t j = 0; j < c.p; j++) at_bound[j] = pirls_fit_at_bound(fit, j);
    case_assert(&c, "lambda", pirls_fit_smoothing(fit, NULL));
    case_assert(&c, "criterion", &(double){pirls_fit_criterion(fit)});
    case_assert(&c, "at_bound", at_bound);
    case_assert_fit(&c, fit);
    assert_sandwich(&c, fit, "se_hc0", PIRLS_HC0);
    assert_sandwich(&c, fit, "se_hc3", PIRLS_HC3);
    assert_sandwich(&c, fit, "se_cluster", PIRLS_CLUSTERED);
}

BACKEND_LOOP(reference_cases_pass_with_default_options, CASES) {
    check_case(_i, PIRLS_CURVATURE_AUTO);
}

BACKEND_LOOP(reference_cases_pass_with_observed_curvature, CASES) {
    check_case(_i, PIRLS_OBSERVED);
}

TEST_IN(reference_cases_pass_with_fisher_curvature, PART_REFERENCE | PART_CPU, CASES) {
    check_case(_i, PIRLS_FISHER);
}

TEST_IN(reference_cases_pass_in_batches, PART_CPU, CASES) {
    reference_case c;
    if (!case_load(fit_name(_i), &c)) return;
    add_options(&c);
    const pirls_response *r = &c.response;
    sample s = {c.n,
                c.p,
                c.x,
                (double *)r->y.values,
                (double *)r->weights.values,
                (double *)r->offset.values,
                .family = case_family(&c)};
    pirls_fit *fit = NULL;
    pirls_status status = fit_batches(cut_sample(&s), AS_SOURCE, &c.options, &fit);
    ck_assert_int_eq(status, c.options.firth ? PIRLS_ERROR_ARGUMENT : PIRLS_OK);
    if (fit) case_assert_fit(&c, fit);
}
