/* Elastic-net paths reach their optima. */
#include <stdio.h>
#include <string.h>

#include "support/cases.h"
#include "support/gpu_support.h"
#include "support/mixes.h"
#include "support/paths.h"
#include "support/specs.h"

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
    const double *alpha = case_array(&c, "alpha").values;
    ck_assert(alpha);
    options.l1_ratio = *alpha;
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
        ck_assert(expected && nonzero);
        case_assert_coef(&c, key, scale_key, coef);
        for (int64_t j = 0; j < c.p; j++) ck_assert((coef[j] == 0) == (expected[j] == 0));
        ck_assert_int_eq(pirls_path_nonzero(path)[k], (int64_t)nonzero[k]);
        ck_assert_int_eq(pirls_path_outcome(path, k), PIRLS_CONVERGED);
    }
    case_assert(&c, "deviance", pirls_path_deviance(path));
    case_assert(&c, "objective", pirls_path_objective(path));
    case_assert(&c, "null_deviance", &(double){pirls_path_null_deviance(path)});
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

static sample logistic(int64_t p) { return sample_draw(sample_pair("binomial", "logit"), N, p); }

BACKEND_LOOP(no_l1_part_is_a_quadratic_penalty, 2) {
    sample s = logistic(_i ? WIDE : NARROW);
    double lambda = 0.05, *penalty = DOUBLES(s.p * s.p);
    pirls_path_options options = path_options();
    options.l1_ratio = 0;
    options.lambdas = doubles(&lambda, 1);
    for (int64_t j = 1; j < s.p; j++) penalty[j * s.p + j] = N * lambda;
    s.penalty = penalty;
    assert_same_coef(pirls_path_coef(sample_path(&s, &options)),
                     pirls_fit_coef(sample_fit(&s, NULL)), s.p);
}

TEST_IN(lambda_zero_is_the_plain_fit, PART_REFERENCE | PART_CPU, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 400, 5);
    pirls_path_options options = path_options();
    options.lambdas = doubles(&(double){0}, 1);
    pirls_path *path = sample_path(&s, &options);
    pirls_fit *fit = sample_fit(&s, NULL);
    ck_assert_int_eq(pirls_path_outcome(path, 0), pirls_fit_outcome(fit));
    assert_same_coef(pirls_path_coef(path), pirls_fit_coef(fit), s.p);
    ASSERT_NEAR(pirls_path_null_deviance(path), pirls_fit_null_deviance(fit), 1e-9);
}

BACKEND_LOOP(standardizing_is_scaling_by_hand, 2) {
    sample s = logistic(_i ? WIDE : NARROW);
    add_weights_and_offset(&s);
    sample scaled = s;
    scaled.x = memcpy(DOUBLES(N * s.p), s.x, N * s.p * sizeof *s.x);
    double *spread = DOUBLES(s.p);
    spread[0] = 1;
    for (int64_t j = 1; j < s.p; j++) {
        double *x = s.x + j * N;
        for (int i = 0; i < N; i++) x[i] = (x[i] + (j == 2 ? 300 : 1)) * pow(10, j % 7 - 3);
        spread[j] = sample_spread(&s, j);
        for (int i = 0; i < N; i++) scaled.x[j * N + i] = x[i] / spread[j];
    }
    pirls_path_options options = path_options();
    options.lambda_count = 6;
    options.l1_ratio = 0.7;
    pirls_path *expected = sample_path(&scaled, &options);
    options.standardize = 1;
    pirls_path *path = sample_path(&s, &options);
    assert_same_coef(pirls_path_lambdas(path), pirls_path_lambdas(expected), 6);
    for (int64_t k = 0; k < 6 * s.p; k++)
        ASSERT_NEAR(pirls_path_coef(path)[k] * spread[k % s.p], pirls_path_coef(expected)[k],
                    1e-8 * (1 + fabs(pirls_path_coef(expected)[k])));
}

BACKEND_LOOP(the_first_lambda_is_the_least_that_zeroes_all, 2) {
    sample s = logistic(_i ? WIDE : NARROW);
    pirls_path_options options = path_options();
    options.lambda_count = 3;
    pirls_path *path = sample_path(&s, &options);
    const double *chosen = pirls_path_lambdas(path);
    ASSERT_NEAR(chosen[1] / chosen[0], _i ? 0.1 : 0.01, 1e-14);
    ASSERT_NEAR(chosen[2] / chosen[1], _i ? 0.1 : 0.01, 1e-14);

    const double lambdas[] = {chosen[0] * (1 - 1e-6), chosen[2], 1e300, chosen[0], chosen[2]};
    const int64_t last = pirls_path_nonzero(path)[2], nonzero[] = {2, last, 1, 1, last};
    options.lambdas = doubles(lambdas, 5);
    path = sample_path(&s, &options);
    ck_assert_mem_eq(pirls_path_lambdas(path), lambdas, sizeof lambdas);
    ck_assert_mem_eq(pirls_path_nonzero(path), nonzero, sizeof nonzero);
    assert_path_optimal(&s, &options, path, PIRLS_CONVERGED, 1e-8);
}

BACKEND_LOOP(a_custom_family_gives_the_path_it_restates, 2) {
    restatement custom = restate(RESTATEMENTS - 2);
    sample s = sample_draw(sample_pair(custom.family, custom.link), N, _i ? WIDE : NARROW);
    pirls_path_options options = path_options();
    options.lambda_count = 5;
    options.lambda_min_ratio = 0.2;
    pirls_path *expected = sample_path(&s, &options);
    s.family = make_spec_family(custom.spec);
    assert_same_coef(pirls_path_coef(sample_path(&s, &options)), pirls_path_coef(expected),
                     5 * s.p);
}

GPU_TEST(device_memory_gives_the_path_of_host_memory) {
    for (int variant = 0; variant < 4; variant++) {
        sample s = logistic(variant % 2 ? WIDE : NARROW);
        for (int i = 0; variant >= 2 && i < N; i++) s.x[2 * N + i] += 1e5; /* to be centred */
        pirls_path_options options = path_options();
        options.lambda_count = 5;
        options.fold_count = 3;
        options.standardize = 1;
        pirls_path *expected = sample_path(&s, &options);
        pirls_path *path =
            make_path(matrix_on_device(make_dense(s.x, N, s.p), 0), s.family,
                      (pirls_response){.y = on_device(doubles(s.y, N), 0)}, &options);
        assert_same_coef(pirls_path_coef(path), pirls_path_coef(expected), 5 * s.p);
        assert_same_coef(pirls_path_cv_deviance(path), pirls_path_cv_deviance(expected), 5);
    }
}

CPU_TEST(twenty_thousand_columns_need_no_gram_matrix) {
    sample s = sample_draw(sample_pair("gaussian", "identity"), 200, 20000);
    pirls_path_options options = path_options();
    options.lambda_count = 4;
    pirls_path *path = sample_path(&s, &options);
    assert_path_optimal(&s, &options, path, PIRLS_CONVERGED, 1e-8);
    ck_assert_int_gt(pirls_path_nonzero(path)[3], 150);
    ck_assert_int_le(pirls_path_nonzero(path)[3], 200);
    ck_assert_int_le(pirls_path_passes(path, PIRLS_PASS_GRAM), 2); /* of the intercept alone */
}

CPU_TEST(a_tall_design_keeps_its_gram_matrix_from_lambda_to_lambda) {
    sample s = sample_draw(sample_pair("binomial", "logit"), 2500, 200);
    for (int64_t k = 2 * s.n; k < s.p * s.n; k++) s.x[k] = 0.95 * s.x[k - s.n] + 0.3 * s.x[k];
    pirls_path_options options = path_options();
    options.lambda_count = 30;
    pirls_path *path = sample_path(&s, &options);
    assert_path_optimal(&s, &options, path, PIRLS_CONVERGED, 1e-8);
    ck_assert_int_lt(pirls_path_passes(path, PIRLS_PASS_GRAM), 15);
}
