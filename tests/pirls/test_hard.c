/* Small inputs on which GLM fitters are known to go wrong. */
#include <string.h>

#include "support/simulate.h"

static pirls_fit *fit_from(const sample *s, const double *start) {
    pirls_options options = make_options();
    options.start = doubles(start, s->p);
    return sample_fit(s, &options);
}

BACKEND_LOOP(a_far_outlier_does_not_make_steps_overshoot, 3) {
    sample s = sample_blank("binomial", "logit", 121, 2);
    double *x = s.x + s.n;
    for (int i = 0; i < 100; i++) x[i] = _i * 0.0005 * (i % 5);
    for (int i = 100; i < 120; i++) x[i] = -1, s.y[i] = i < 115 + _i;
    x[120] = 100;
    s.y[3] = 1;
    assert_optimal(&s, sample_fit(&s, NULL));
    assert_optimal(&s, fit_from(&s, (double[]){0, 0}));
}

BACKEND_TEST(any_start_reaches_log_three) {
    static const double starts[] = {-1.8, -10, 40, -300, 1e6};
    sample s = sample_blank("binomial", "logit", 4, 1);
    s.y[0] = s.y[1] = s.y[2] = 1;
    for (int k = 0; k < 5; k++) {
        pirls_fit *fit = fit_from(&s, &starts[k]);
        ASSERT_OUTCOME(fit, "converged");
        ASSERT_NEAR(pirls_fit_coef(fit)[0], log(3), 1e-12);
    }
}

BACKEND_LOOP(a_saturated_model_converges, 4) {
    sample s = sample_blank("poisson", "log", 2, 2);
    s.x[3] = 1;
    s.y[0] = 3;
    s.y[1] = 7 * pow(1000, _i);
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "converged");
    ASSERT_NEAR(pirls_fit_coef(fit)[0], log(3), 1e-9);
    ASSERT_NEAR(pirls_fit_coef(fit)[1], log(s.y[1] / 3), 1e-9);
}

BACKEND_LOOP(a_fit_started_at_its_optimum_stays_there, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 300, 4);
    pirls_fit *first = sample_fit(&s, NULL), *again = fit_from(&s, pirls_fit_coef(first));
    assert_optimal(&s, first);
    assert_same_fit(again, first, 1e-9);
    ck_assert_int_eq(pirls_fit_iterations(again), 0);
}

BACKEND_TEST(a_step_to_an_infinite_or_invalid_deviance_is_shortened) {
    sample counts = sample_draw(sample_pair("poisson", "log"), 200, 4);
    pirls_fit *fit = fit_from(&counts, (double[]){-12, 0, 0, 0});
    assert_optimal(&counts, fit);
    ck_assert_int_gt(pirls_fit_passes(fit, PIRLS_PASS_LADDER), 0);

    sample amounts = sample_draw(sample_pair("gamma", "inverse"), 200, 4);
    assert_optimal(&amounts, fit_from(&amounts, (double[]){50, 0, 0, 0}));
    assert_optimal(&amounts, fit_from(&amounts, (double[]){-1, 0, 0, 0}));
}

/* The level is a dummy, or else the reference, so that its rows leave by the intercept. */
BACKEND_LOOP(a_separated_level_goes_to_its_bound_however_far, 8) {
    static const double limits[] = {8, 300, 5000, 1e5};
    double limit = limits[_i / 2];
    bool reference = _i % 2;
    sample s = sample_blank("poisson", "log", 30, 2);
    for (int i = 0; i < 30; i++) s.x[30 + i] = (i < 10) != reference, s.y[i] = i < 10 ? 0 : i % 4;
    pirls_options options = make_options();
    options.lower = doubles((double[]){-limit, -limit}, 2);
    options.upper = doubles((double[]){2 * limit, 2 * limit}, 2);
    pirls_fit *fit = sample_fit(&s, &options);
    const double *coef = pirls_fit_coef(fit);
    ASSERT_OUTCOME(fit, "converged");
    ck_assert_int_eq(pirls_fit_at_bound(fit, !reference), -1);
    ASSERT_NEAR(coef[!reference], -limit, 0);
    double rest = coef[0] + reference * coef[1], level = coef[0] + !reference * coef[1];
    ASSERT_NEAR(20 * exp(rest) + !reference * 10 * exp(level), 30, 1e-8);
    ASSERT_NEAR(pirls_fit_se(fit)[reference], 1 / sqrt(30), 1e-8);
}

/* Two rows with a dummy of their own lie deep in opposite tails, so its optimum is halfway. */
BACKEND_TEST(a_coefficient_is_found_where_its_rows_have_next_to_no_weight) {
    sample s = sample_blank("binomial", "logit", 9, 2);
    s.offset = (double[9]){[7] = 100, [8] = -500};
    s.y[0] = s.y[1] = s.y[7] = s.x[9 + 7] = s.x[9 + 8] = 1;
    pirls_fit *fit = fit_from(&s, (double[]){0, 0});
    ASSERT_OUTCOME(fit, "converged");
    ASSERT_NEAR(pirls_fit_coef(fit)[0], log(0.4), 1e-10);
    ASSERT_NEAR(pirls_fit_coef(fit)[1], 200 - log(0.4), 0.03);
}

/* Both columns are bounded, and differ by a part in 10^8. */
BACKEND_TEST(wide_bounds_do_not_cost_an_ill_conditioned_fit_its_accuracy) {
    sample s = sample_draw(sample_pair("poisson", "log"), 100, 4);
    for (int i = 0; i < 100; i++) s.x[300 + i] = s.x[200 + i] + 1e-8 * s.x[300 + i];
    pirls_options options = make_options();
    options.lower = doubles((double[]){-1e10, -1e10, -1e10, -1e10}, 4);
    pirls_fit *fit = sample_fit(&s, &options), *free = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "converged");
    for (int j = 0; j < 4; j++)
        ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(free)[j], 1e-5 * pirls_fit_se(free)[j]);
}

BACKEND_TEST(a_dummy_with_only_zero_counts_is_separation) {
    sample s = sample_draw(sample_pair("poisson", "log"), 60, 4);
    for (int i = 0; i < 60; i++) {
        s.x[2 * s.n + i] = i >= 50;
        if (i >= 50) s.y[i] = 0;
    }
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "separation");
    int64_t count = 0;
    const int64_t *rows = pirls_fit_flagged_rows(fit, &count);
    ck_assert_int_eq(count, 10);
    for (int k = 0; k < 10; k++) ck_assert_int_eq(rows[k], 50 + k);

    s.weights = DOUBLES(s.n);
    for (int i = 0; i < 50; i++) s.weights[i] = 1;
    pirls_fit *rest = sample_fit(&s, NULL);
    for (int j = 0; j < 4; j++) {
        ASSERT_NEAR(pirls_fit_coef(fit)[j], j == 2 ? -INFINITY : pirls_fit_coef(rest)[j], 1e-10);
        ASSERT_NEAR(pirls_fit_se(fit)[j], pirls_fit_se(rest)[j], 1e-10);
    }
    ASSERT_NEAR(pirls_fit_deviance(fit), pirls_fit_deviance(rest), 1e-9);
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(rest), 1e-9);
}

/* The moment test for overdispersion at the Poisson fit decides which outcome is right. */
BACKEND_LOOP(theta_on_poisson_draws_is_finite_or_the_poisson_limit, 8) {
    gsl_rng_set(rng, 10 + _i);
    sample s = sample_draw(sample_pair("poisson", "log"), 50, 2);
    pirls_fit *poisson = sample_fit(&s, NULL);
    double *eta = sample_eta(&s, pirls_fit_coef(poisson)), excess = 0;
    for (int i = 0; i < 50; i++) excess += pow(s.y[i] - exp(eta[i]), 2) - s.y[i];

    s.family = make_family("negative_binomial", "log");
    pirls_fit *fit = sample_fit(&s, NULL);
    if (excess > 0) {
        ck_assert(pirls_fit_loglik(fit) > pirls_fit_loglik(poisson));
        ASSERT_OK(pirls_family_set_param(s.family, "theta", pirls_fit_theta(fit), &error));
        assert_optimal(&s, fit);
        return;
    }
    ASSERT_OUTCOME(fit, "boundary");
    ck_assert_ptr_nonnull(strstr(pirls_fit_advice(fit), "Poisson"));
    ASSERT_NEAR(pirls_fit_theta(fit), INFINITY, 0);
    ASSERT_NEAR(pirls_fit_coef(fit)[1], pirls_fit_coef(poisson)[1], 1e-10);
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(poisson), 1e-9);
}

BACKEND_TEST(constant_and_duplicated_columns_are_dropped) {
    sample s = sample_draw(sample_pair("binomial", "logit"), 200, 6);
    for (int64_t i = 0; i < s.n; i++) {
        s.x[2 * s.n + i] = 0.1;
        s.x[4 * s.n + i] = s.x[s.n + i];
    }
    pirls_fit *fit = sample_fit(&s, NULL);
    assert_optimal(&s, fit);
    ck_assert_int_eq(pirls_fit_rank(fit), 4);
    for (int j = 0; j < 6; j++) ck_assert_int_eq(pirls_fit_se(fit)[j] > 0, j != 2 && j != 4);
    assert_same_fit(fit_from(&s, (double[]){0.1, 0.2, 0.3, 0.1, -0.4, 0}), fit, 1e-9);
}

BACKEND_LOOP(columns_past_the_number_of_rows_are_dropped, 2) {
    sample s = sample_draw(sample_pair(_i ? "gamma" : "gaussian", _i ? "log" : "identity"), 20, 70);
    pirls_fit *fit = sample_fit(&s, NULL);
    assert_optimal(&s, fit);
    for (int j = 0; j < 70; j++) ck_assert_int_eq(isnan(pirls_fit_coef(fit)[j]) != 0, j >= 20);
    ASSERT_NEAR(pirls_fit_dispersion(fit), NAN, 0);
}

BACKEND_LOOP(aliasing_follows_the_relative_residual, 4) {
    static const double residuals[] = {1e-6, 1e-9, 1e-13, 0};
    sample s = sample_draw(sample_pair("gaussian", "identity"), 100, 4);
    for (int64_t i = 0; i < s.n; i++)
        s.x[2 * s.n + i] = s.x[s.n + i] + residuals[_i] * s.x[2 * s.n + i];
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "converged");
    ck_assert_int_eq(pirls_fit_rank(fit), _i < 2 ? 4 : 3);
    ck_assert_int_eq(isnan(pirls_fit_coef(fit)[2]) != 0, _i >= 2);
}

BACKEND_TEST(column_scales_change_nothing) {
    static const double scales[] = {1e-8, 1, 5000, 1e100};
    sample s = sample_draw(sample_pair("binomial", "logit"), 400, 4);
    for (int64_t i = 0; i < s.n; i++) s.x[s.n + i] = s.x[s.n + i] > 0;
    pirls_fit *plain = sample_fit(&s, NULL);
    for (int64_t k = 0; k < s.n * s.p; k++) s.x[k] *= scales[k / s.n];
    pirls_fit *scaled = sample_fit(&s, NULL);
    ASSERT_NEAR(pirls_fit_null_deviance(scaled), pirls_fit_null_deviance(plain), 1e-9);
    for (int j = 0; j < 4; j++) {
        ASSERT_NEAR(pirls_fit_coef(scaled)[j] * scales[j], pirls_fit_coef(plain)[j], 1e-11);
        ASSERT_NEAR(pirls_fit_se(scaled)[j] * scales[j], pirls_fit_se(plain)[j], 1e-11);
    }
}

BACKEND_LOOP(negative_observed_weights_leave_finite_standard_errors, 3) {
    sample s = sample_draw(sample_pair("gaussian", "log"), 80, 4);
    for (int i = 0; i < 80; i += 16) s.y[i] *= 8;
    s.y[1] = -2;
    pirls_options options = make_options();
    options.curvature = (pirls_curvature)_i;
    pirls_fit *fit = sample_fit(&s, &options);
    assert_optimal(&s, fit);
    for (int j = 0; j < 4; j++) ck_assert(pirls_fit_se(fit)[j] > 0);
}

BACKEND_LOOP(gamma_log_converges_under_heavy_noise, 2) {
    pirls_options options = make_options();
    options.curvature = _i ? PIRLS_OBSERVED : PIRLS_CURVATURE_AUTO;
    for (int seed = 0; seed < 40; seed++) {
        sample s = sample_draw(sample_pair("gamma", "log"), 50, 4);
        for (int i = 0; i < 50; i++) s.y[i] = exp(1 + s.x[50 + i] + gsl_ran_gaussian(rng, 3));
        assert_optimal(&s, sample_fit(&s, &options));
    }
}

BACKEND_LOOP(an_offset_with_a_restricted_domain_gives_both_deviances, 3) {
    static const char *const names[][2] = {
        {"gamma", "inverse"}, {"poisson", "identity"}, {"gamma", "identity"}};
    sample s = sample_draw(sample_pair(names[_i][0], names[_i][1]), 150, 2);
    s.offset = DOUBLES(s.n);
    for (int64_t i = 0; i < s.n; i++) s.offset[i] = -6 * s.x[s.n + i], s.y[i] += _i == 1;
    pirls_fit *fit = sample_fit(&s, NULL);
    assert_optimal(&s, fit);
    s.p = 1;
    pirls_fit *null = sample_fit(&s, NULL);
    assert_optimal(&s, null);
    double expected = pirls_fit_deviance(null);
    ASSERT_NEAR(pirls_fit_null_deviance(fit), expected, 1e-9 * expected);
}

TEST_IN(a_penalty_and_an_offset_give_the_reference_fit, PART_CPU | PART_GPU, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 500, 4);
    s.penalty = (double[]){0, 0, 0, 0, 0, 30, -30, 0, 0, -30, 60, -30, 0, 0, -30, 30};
    s.offset = DOUBLES(s.n);
    s.weights = DOUBLES(s.n);
    for (int64_t i = 0; i < s.n; i++) {
        s.offset[i] = gsl_ran_flat(rng, -0.05, 0.05);
        s.weights[i] = (double)gsl_rng_uniform_int(rng, 4);
    }
    pirls_options options = make_options();
    options.backend = PIRLS_BACKEND_REFERENCE;
    pirls_fit *fit = sample_fit(&s, NULL), *expected = sample_fit(&s, &options);
    assert_optimal(&s, fit);
    assert_same_fit(fit, expected, 1e-9);
    ASSERT_NEAR(pirls_fit_edf(fit), pirls_fit_edf(expected), 1e-9);
    ASSERT_NEAR(pirls_fit_aic(fit), pirls_fit_aic(expected), 1e-7);
    ASSERT_NEAR(pirls_fit_null_deviance(fit), pirls_fit_null_deviance(expected), 1e-7);
}

BACKEND_LOOP(an_offset_of_timestamps_is_no_stall, 6) {
    sample s = sample_draw(sample_pair("gaussian", "identity"), _i % 2 ? 2000 : 200, 3);
    pirls_fit *expected = sample_fit(&s, NULL);
    s.offset = DOUBLES(s.n);
    for (int64_t i = 0; i < s.n; i++)
        s.y[i] += s.offset[i] = (_i < 2 ? 1e7 : 1.7e9) + gsl_ran_flat(rng, 0, 100);
    assert_same_fit(sample_fit(&s, NULL), expected, 1e-5);
}
