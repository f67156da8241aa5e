/* Elastic-net paths reach their optima. */
#include <stdio.h>
#include <string.h>

#include "cases.h"
#include "mixes.h"
#include "paths.h"

/* Rows, and the columns of a design that keeps a Gram matrix and of one that does not. */
enum { N = 120, NARROW = 10, WIDE = 150 };

static pirls_array case_array(const reference_case *c, const char *key) {
    int64_t count = 0;
    const double *values = case_numbers(c, key, &count);
    return doubles(values, count);
}

BACKEND_LOOP(reference_paths_pass_with_default_options, 3) {
    static const char *const names[] = {"enet_logit_biopsy", "lasso_gaussian_uscrime",
                                        "lasso_poisson_insurance"};
    reference_case c;
    if (!case_load(names[_i], &c)) return;
    pirls_path_options options = path_options();
    options.lambdas = case_array(&c, "l1_lambda");
    options.l1_ratio = *(const double *)case_array(&c, "alpha").values;
    options.penalty_factor = case_array(&c, "penalty_factor");
    options.lower = case_array(&c, "lower");
    options.upper = case_array(&c, "upper");
    pirls_path *path = make_path(c.data, case_family(&c), c.response, &options);
    ck_assert_int_eq(pirls_path_count(path), options.lambdas.length);
    for (int k = 0; k < pirls_path_count(path); k++) {
        char key[32], scale_key[32];
        (void)snprintf(key, sizeof key, "coef_%d", k + 1);
        (void)snprintf(scale_key, sizeof scale_key, "coef_scale_%d", k + 1);
        const double *coef = pirls_path_coef(path) + k * c.p;
        const double *expected = case_array(&c, key).values;
        const double *nonzero = case_array(&c, "nonzero").values;
        case_assert_coef(&c, key, scale_key, coef);
        for (int64_t j = 0; j < c.p; j++) ck_assert((coef[j] == 0) == (expected[j] == 0));
        ck_assert_int_eq(pirls_path_nonzero(path)[k], (int64_t)nonzero[k]);
        ck_assert_int_eq(pirls_path_outcome(path, k), PIRLS_CONVERGED);
    }
    case_assert(&c, "deviance", pirls_path_deviance(path));
    case_assert(&c, "objective", pirls_path_objective(path));
    case_assert(&c, "null_deviance", &(double){pirls_path_null_deviance(path)});
}

static void add_weights_and_offset(sample *s) {
    s->weights = DOUBLES(s->n);
    s->offset = DOUBLES(s->n);
    for (int64_t i = 0; i < s->n; i++) {
        s->weights[i] = i % 11 == 3 ? 0 : gsl_ran_flat(rng, 0.5, 2);
        s->offset[i] = gsl_ran_flat(rng, -0.02, 0.02);
    }
}

/* Penalty factors, and bounds of every sort: one-sided, tight, away from zero and equal. */
static void add_factors_and_bounds(pirls_path_options *options, int64_t p) {
    static const double bounds[][2] = {{-INFINITY, INFINITY}, {0, INFINITY}, {-0.01, 0.01},
                                       {-INFINITY, 0},        {1e-3, 1},     {0, 0}};
    double *factor = DOUBLES(p), *lower = DOUBLES(p), *upper = DOUBLES(p);
    for (int64_t j = 0; j < p; j++) {
        factor[j] = j < 2 ? 0 : gsl_ran_flat(rng, 0.5, 2);
        lower[j] = bounds[j % 6][0];
        upper[j] = bounds[j % 6][1];
    }
    options->penalty_factor = doubles(factor, p);
    options->lower = doubles(lower, p);
    options->upper = doubles(upper, p);
}

static void check_family(int pair, int64_t p, int variant) {
    sample s = sample_draw(pair, N, p);
    pirls_path_options options = path_options();
    options.lambda_count = 8;
    options.lambda_min_ratio = p == WIDE ? 0.5 : 0.05;
    /* Further down, some of the log-binomial's means reach 1. */
    if (p == WIDE && pair == sample_pair("binomial", "log")) options.lambda_min_ratio = 0.7;
    options.l1_ratio = variant == 0 ? 1 : variant == 1 ? 0.4 : 0;
    options.standardize = variant == 1;
    if (variant > 0) add_weights_and_offset(&s);
    if (variant > 0) add_factors_and_bounds(&options, p);
    assert_path_optimal(&s, &options, sample_path(&s, &options), PIRLS_CONVERGED, 1e-8);
}

TEST_IN(every_family_meets_the_conditions, PART_REFERENCE | PART_CPU, 2 * SAMPLE_PAIRS) {
    for (int variant = 0; variant < 3; variant++)
        check_family(_i / 2, _i % 2 ? WIDE : NARROW, variant);
}

GPU_TEST(the_gpu_meets_the_conditions) {
    for (int variant = 0; variant < 6; variant++)
        check_family(sample_pair("binomial", "logit"), variant % 2 ? WIDE : NARROW, variant / 2);
}

BACKEND_LOOP(every_kind_of_block_meets_the_conditions, 2) {
    mix m = make_mix(N, _i ? "1 R20+ c9 V3 A30 N5 S60 Z60 I5" : "1 R3+ c2 V3 A4 N3 S5 Z5 I3");
    sample s = sample_blank("poisson", "log", N, m.columns);
    s.x = m.x;
    const double *eta = mix_product(&m, random_beta(&m, 1));
    for (int64_t i = 0; i < N; i++) s.y[i] = gsl_ran_poisson(rng, exp(1 + eta[i]));
    add_weights_and_offset(&s);
    pirls_path_options options = path_options();
    options.lambda_count = 12;
    for (options.standardize = 0; options.standardize < 2; options.standardize++) {
        pirls_path *path = make_path(m.data, s.family, sample_response(&s), &options);
        assert_path_optimal(&s, &options, path, PIRLS_CONVERGED, 1e-8);
    }
}
