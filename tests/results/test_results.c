/* What a fit reports, against textbook formulas and GSL. */
#include <gsl/gsl_cdf.h>
#include <gsl/gsl_multifit.h>
#include <string.h>

#include "support/simulate.h"

static double *diagnose(const sample *s, const pirls_fit *fit, pirls_diagnostic what) {
    double *values = DOUBLES(s->n);
    pirls_response response = sample_response(s);
    ASSERT_OK(pirls_fit_diagnose(context, fit, make_dense(s->x, s->n, s->p), s->family, backend,
                                 &response, what, values, &error));
    return values;
}

static double *predict(const sample *s, const pirls_fit *fit, pirls_scale scale, double *se) {
    double *values = DOUBLES(s->n);
    ASSERT_OK(pirls_fit_predict(context, fit, make_dense(s->x, s->n, s->p), s->family, backend,
                                doubles(s->offset, s->n), scale, values, se, &error));
    return values;
}

static sample weighted(const char *family, const char *link, int64_t n) {
    sample s = sample_draw(sample_pair(family, link), n, 4);
    s.weights = DOUBLES(n);
    s.offset = DOUBLES(n);
    for (int64_t i = 0; i < n; i++) {
        s.weights[i] = (double)(i % 4);
        s.offset[i] = gsl_ran_flat(rng, -0.2, 0.2);
    }
    return s;
}

BACKEND_TEST(a_linear_model_matches_least_squares) {
    sample s = weighted("gaussian", "identity", 40);
    s.offset = NULL;
    pirls_fit *fit = sample_fit(&s, NULL);

    double *rows = DOUBLES(160), coef[4], unscaled[16], squares = 0;
    for (int k = 0; k < 160; k++) rows[k] = s.x[k % 4 * 40 + k / 4];
    gsl_matrix_view x = gsl_matrix_view_array(rows, 40, 4),
                    c = gsl_matrix_view_array(unscaled, 4, 4);
    gsl_vector_view w = gsl_vector_view_array(s.weights, 40), y = gsl_vector_view_array(s.y, 40);
    gsl_vector_view b = gsl_vector_view_array(coef, 4);
    gsl_multifit_linear_workspace *work = gsl_multifit_linear_alloc(40, 4);
    gsl_multifit_wlinear(&x.matrix, &w.vector, &y.vector, &b.vector, &c.matrix, &squares, work);
    gsl_multifit_linear_free(work);

    double dispersion = squares / 26, covariance[16], t[4], p_value[4], lower[4], upper[4];
    ck_assert_int_eq(pirls_fit_observations(fit), 30);
    ASSERT_NEAR(pirls_fit_df_test(fit), 26, 0);
    ASSERT_NEAR(pirls_fit_df_null(fit), 29, 0);
    ASSERT_NEAR(pirls_fit_dispersion(fit), dispersion, 1e-12);
    pirls_fit_covariance(fit, covariance);
    for (int k = 0; k < 16; k++) ASSERT_NEAR(covariance[k], dispersion * unscaled[k], 1e-13);
    pirls_fit_test(fit, t, p_value);
    ASSERT_OK(pirls_fit_intervals(fit, 0.9, lower, upper, &error));
    for (size_t j = 0; j < 4; j++) {
        double se = sqrt(dispersion * unscaled[5 * j]), half = gsl_cdf_tdist_Pinv(0.95, 26) * se;
        ASSERT_NEAR(t[j], coef[j] / se, 1e-9);
        ASSERT_NEAR(p_value[j] / gsl_cdf_fdist_Q(t[j] * t[j], 1, 26), 1, 1e-9);
        ASSERT_NEAR(lower[j], coef[j] - half, 1e-10);
        ASSERT_NEAR(upper[j], coef[j] + half, 1e-10);
    }
    ASSERT_FAILS(pirls_fit_intervals(fit, 95, lower, upper, &error), PIRLS_ERROR_ARGUMENT, "level");
}

TEST(a_known_dispersion_gives_normal_tails_and_an_aliased_column_none) {
    sample s = weighted("poisson", "log", 40);
    memcpy(s.x + 120, s.x + 40, 40 * sizeof *s.x);
    pirls_fit *fit = sample_fit(&s, NULL);
    double z[4], p_value[4], lower[4], upper[4], covariance[16];
    pirls_fit_test(fit, z, p_value);
    pirls_fit_covariance(fit, covariance);
    ASSERT_OK(pirls_fit_intervals(fit, 0.95, lower, upper, &error));
    ASSERT_NEAR(p_value[2], erfc(fabs(z[2]) / sqrt(2)), 1e-14);
    ASSERT_NEAR(upper[2] - lower[2], 2 * 1.959963984540054 * pirls_fit_se(fit)[2], 1e-13);
    ck_assert(isnan(p_value[3]) && isnan(lower[3]) && isnan(covariance[3]) &&
              isnan(covariance[12]));
}

BACKEND_TEST(predictions_and_residuals_follow_their_formulas) {
    sample s = weighted("gamma", "log", 100);
    pirls_fit *fit = sample_fit(&s, NULL);
    double covariance[16], *eta_se = DOUBLES(s.n), *mu_se = DOUBLES(s.n), *by_row[6];
    const double *eta = predict(&s, fit, PIRLS_SCALE_LINK, eta_se);
    const double *mu = predict(&s, fit, PIRLS_SCALE_RESPONSE, mu_se);
    const double *expected = sample_eta(&s, pirls_fit_coef(fit));
    pirls_fit_covariance(fit, covariance);
    for (int k = 0; k < 6; k++) by_row[k] = diagnose(&s, fit, (pirls_diagnostic)k);
    for (int64_t i = 0; i < s.n; i++) {
        double variance = 0, w = s.weights[i], ratio = s.y[i] / mu[i];
        for (int k = 0; k < 16; k++)
            variance += s.x[k / 4 * s.n + i] * covariance[k] * s.x[k % 4 * s.n + i];
        ASSERT_NEAR(eta[i], expected[i], 1e-13);
        ASSERT_NEAR(mu[i] / exp(eta[i]), 1, 1e-14);
        ASSERT_NEAR(eta_se[i], sqrt(variance), 1e-13);
        ASSERT_NEAR(mu_se[i] / mu[i], eta_se[i], 1e-13);
        ASSERT_NEAR(by_row[PIRLS_RESIDUAL_DEVIANCE][i],
                    copysign(sqrt(2 * w * (ratio - 1 - log(ratio))), ratio - 1), 1e-11);
        ASSERT_NEAR(by_row[PIRLS_RESIDUAL_PEARSON][i], sqrt(w) * (ratio - 1), 1e-13);
        ASSERT_NEAR(by_row[PIRLS_RESIDUAL_WORKING][i], ratio - 1, 1e-13);
        ASSERT_NEAR(by_row[PIRLS_RESIDUAL_RESPONSE][i], s.y[i] - mu[i], 1e-12);
        ASSERT_NEAR(by_row[PIRLS_WORKING_WEIGHT][i], w, 1e-14);
        ASSERT_NEAR(by_row[PIRLS_LEVERAGE][i], w * variance / pirls_fit_dispersion(fit), 1e-13);
    }
    s.p = 3;
    ASSERT_FAILS(pirls_fit_predict(context, fit, make_dense(s.x, s.n, 3), s.family, backend,
                                   (pirls_array){0}, PIRLS_SCALE_LINK, eta_se, NULL, &error),
                 PIRLS_ERROR_ARGUMENT, "3 columns and the fit 4");
    s.x[s.n + 5] = NAN;
    ASSERT_FAILS(pirls_fit_predict(context, fit, make_dense(s.x, s.n, 4), s.family, backend,
                                   (pirls_array){0}, PIRLS_SCALE_LINK, eta_se, NULL, &error),
                 PIRLS_ERROR_DATA, "row 5, column 1: ");
}

BACKEND_TEST(the_null_model_has_an_intercept_only_if_a_column_is_constant) {
    sample s = weighted("poisson", "log", 100);
    pirls_options options = make_options();
    double with = pirls_fit_null_deviance(sample_fit(&s, NULL)), without = 0;
    for (int64_t i = 0; i < s.n; i++) {
        double y = s.y[i], mu = exp(s.offset[i]);
        without += 2 * s.weights[i] * ((y > 0 ? y * log(y / mu) : 0) - y + mu);
        s.x[i] = s.x[2 * s.n + i];
        s.x[2 * s.n + i] = -2;
    }
    ASSERT_NEAR(pirls_fit_null_deviance(sample_fit(&s, NULL)), with, 1e-9);
    options.null_model = PIRLS_NULL_OFFSET;
    ASSERT_NEAR(pirls_fit_null_deviance(sample_fit(&s, &options)), without, 1e-9);
    s.x[2 * s.n + 99] = 2;
    ASSERT_NEAR(pirls_fit_null_deviance(sample_fit(&s, NULL)), without, 1e-9);
    options.null_model = PIRLS_NULL_INTERCEPT;
    ASSERT_NEAR(pirls_fit_null_deviance(sample_fit(&s, &options)), with, 1e-9);
}

BACKEND_LOOP(an_estimated_theta_maximizes_the_likelihood, 2) {
    sample s = _i ? weighted("beta", "logit", 300) : weighted("negative_binomial", "log", 300);
    ASSERT_OK(pirls_family_set_param(s.family, "theta", NAN, &error));
    pirls_fit *fit = sample_fit(&s, NULL);
    double theta = pirls_fit_theta(fit), step = 1e-3, around[3];
    for (int k = 0; k < 3; k++) {
        ASSERT_OK(pirls_family_set_param(s.family, "theta", theta + (k - 1) * step, &error));
        pirls_fit *fixed = sample_fit(&s, NULL);
        around[k] = pirls_fit_loglik(fixed);
        if (k != 1) continue;
        assert_same_fit(fit, fixed, 1e-9);
        ASSERT_NEAR(pirls_fit_aic(fit), pirls_fit_aic(fixed) + 2, 1e-8);
        ASSERT_NEAR(pirls_fit_null_deviance(fit), pirls_fit_null_deviance(fixed), 1e-8);
    }
    double curvature = (2 * around[1] - around[0] - around[2]) / (step * step);
    ASSERT_NEAR((around[2] - around[0]) / (2 * step) / curvature, 0, 1e-6);
    ASSERT_NEAR(pirls_fit_theta_se(fit) * sqrt(curvature), 1, 0.05);
}

TEST(nested_fits_are_compared_by_scaled_deviance) {
    sample s = weighted("gamma", "log", 100);
    pirls_fit *larger = sample_fit(&s, NULL);
    s.p = 3;
    pirls_fit *smaller = sample_fit(&s, NULL);
    double statistic = 0, df = 0, fall = pirls_fit_deviance(smaller) - pirls_fit_deviance(larger);
    ASSERT_OK(pirls_fit_compare(smaller, larger, &statistic, &df, &error));
    ASSERT_NEAR(statistic * pirls_fit_dispersion(larger), fall, 1e-12);
    ASSERT_NEAR(df, 1, 0);
    ASSERT_FAILS(pirls_fit_compare(larger, smaller, &statistic, &df, &error), PIRLS_ERROR_ARGUMENT,
                 "nested fit first");
    s.weights[1] = 0;
    ASSERT_FAILS(pirls_fit_compare(sample_fit(&s, NULL), larger, &statistic, &df, &error),
                 PIRLS_ERROR_ARGUMENT, "numbers of rows");
}

TEST(fits_of_other_responses_or_families_are_not_compared) {
    sample s = weighted("gamma", "log", 100);
    pirls_fit *larger = sample_fit(&s, NULL), *fits[2];
    double statistic = 0, df = 0;
    s.p = 3;
    s.family = make_family("gamma", "sqrt");
    ASSERT_FAILS(pirls_fit_compare(sample_fit(&s, NULL), larger, &statistic, &df, &error),
                 PIRLS_ERROR_ARGUMENT, "sqrt link is not nested");

    s.family = make_family("tweedie", "log");
    for (int k = 0; k < 2; k++) {
        s.p = 3 + k;
        ASSERT_OK(pirls_family_set_param(s.family, "power", 1.25 + 0.5 * k, &error));
        fits[k] = sample_fit(&s, NULL);
    }
    ASSERT_FAILS(pirls_fit_compare(fits[0], fits[1], &statistic, &df, &error), PIRLS_ERROR_ARGUMENT,
                 "at 1.75");
    s.p = 3;
    s.y[1] += 0.001;
    ASSERT_FAILS(pirls_fit_compare(sample_fit(&s, NULL), fits[1], &statistic, &df, &error),
                 PIRLS_ERROR_ARGUMENT, "different responses");
}

TEST(custom_families_are_compared_only_at_the_same_parameters) {
    sample s = weighted("gaussian", "identity", 100);
    s.family = make_spec_family((pirls_spec){.mean = "eta",
                                             .deviance = "k * (y - mu) * (y - mu)",
                                             .param_count = 1,
                                             .param_names = (const char *[]){"k"},
                                             .param_values = (double[]){2}});
    pirls_fit *larger = sample_fit(&s, NULL);
    double statistic = 0, df = 0;
    s.p = 3;
    ASSERT_OK(pirls_fit_compare(sample_fit(&s, NULL), larger, &statistic, &df, &error));
    ASSERT_OK(pirls_family_set_param(s.family, "k", 3, &error));
    ASSERT_FAILS(pirls_fit_compare(sample_fit(&s, NULL), larger, &statistic, &df, &error),
                 PIRLS_ERROR_ARGUMENT, "at 2");
}

TEST(a_fit_predicts_only_with_its_own_family) {
    sample s = weighted("poisson", "log", 100);
    ASSERT_FAILS(pirls_fit_predict(context, sample_fit(&s, NULL), make_dense(s.x, s.n, s.p),
                                   make_family("poisson", "sqrt"), backend, (pirls_array){0},
                                   PIRLS_SCALE_RESPONSE, DOUBLES(s.n), NULL, &error),
                 PIRLS_ERROR_ARGUMENT, "the fit's is poisson with the log link");
}

BACKEND_TEST(a_fixed_dispersion_has_pearsons_beside_it) {
    sample s = weighted("poisson", "log", 100);
    pirls_fit *fit = sample_fit(&s, NULL);
    double *residuals = diagnose(&s, fit, PIRLS_RESIDUAL_PEARSON), sum = 0;
    for (int i = 0; i < 100; i++) sum += residuals[i] * residuals[i];
    ASSERT_NEAR(pirls_fit_pearson_dispersion(fit), sum / (75 - 4), 1e-9);
    ASSERT_NEAR(pirls_fit_dispersion(fit), 1, 0);
}

TEST(an_exact_fit_has_an_unscaled_covariance) {
    sample s = sample_blank("gaussian", "identity", 2, 2);
    s.x[3] = 1;
    s.y[0] = 3;
    s.y[1] = 5;
    pirls_fit *fit = sample_fit(&s, NULL);
    double inverse[4], expected[] = {1, -1, -1, 2};
    ck_assert(isnan(pirls_fit_dispersion(fit)));
    pirls_fit_unscaled_covariance(fit, inverse);
    for (int k = 0; k < 4; k++) ASSERT_NEAR(inverse[k], expected[k], 1e-12);
}

BACKEND_TEST(weights_beyond_the_trials_repeat_a_row) {
    sample s = sample_blank("binomial", "logit", 3, 1);
    double trials[] = {4, 5, 0}, events[] = {1, 3, 0}, repeats[] = {2, 3, 1}, expected = 0;
    s.weights = DOUBLES(3);
    for (int i = 0; i < 3; i++) {
        s.y[i] = i < 2 ? events[i] / trials[i] : 0;
        s.weights[i] = repeats[i] * trials[i];
        expected += repeats[i] *
                    log(gsl_ran_binomial_pdf((unsigned)events[i], 11.0 / 23, (unsigned)trials[i]));
    }
    pirls_options options = make_options();
    options.trials = doubles(trials, 3);
    ASSERT_NEAR(pirls_fit_loglik(sample_fit(&s, &options)), expected, 1e-10);

    pirls_fit *fit = NULL;
    pirls_response response = sample_response(&s);
    trials[1] = -1;
    ASSERT_FAILS(pirls_fit_create(context, make_dense(s.x, 3, 1), s.family, &response, &options,
                                  &fit, &error),
                 PIRLS_ERROR_DATA, "row 1: the number of trials");
}

TEST(a_saved_fit_loads_whole) {
    sample s = weighted("poisson", "log", 100);
    for (int i = 0; i < 100; i++) s.x[300 + i] = s.y[i] == 0 && i < 50;
    pirls_fit *fit = sample_fit(&s, NULL), *loaded = NULL;
    ASSERT_OUTCOME(fit, "separation");
    int64_t size = pirls_fit_save(fit, NULL, 0);
    char *bytes = scratch(size, 1), *again = scratch(size, 1);
    ck_assert_int_eq(pirls_fit_save(fit, bytes, size), size);
    ASSERT_OK(pirls_fit_load(bytes, size, &loaded, &error));
    assert_same_fit(loaded, fit, 0);
    ck_assert_int_eq(pirls_fit_save(loaded, again, size), size);
    ck_assert_mem_eq(bytes, again, size);
    ck_assert_str_eq(pirls_fit_backend_reason(loaded), pirls_fit_backend_reason(fit));
    double *se = DOUBLES(200);
    ck_assert_mem_eq(predict(&s, loaded, PIRLS_SCALE_RESPONSE, se),
                     predict(&s, fit, PIRLS_SCALE_RESPONSE, se + 100), 100 * sizeof *se);
    ck_assert_mem_eq(se, se + 100, 100 * sizeof *se);
    pirls_fit_destroy(loaded);

    for (int64_t length = 0; length < size; length += 7)
        ASSERT_FAILS(pirls_fit_load(bytes, length, &loaded, &error), PIRLS_ERROR_DATA, "whole");
    bytes[8] = 99;
    ASSERT_FAILS(pirls_fit_load(bytes, size, &loaded, &error), PIRLS_ERROR_DATA, "format 99");
}

TEST(auto_keeps_a_small_fit_on_the_cpu_and_says_why) {
    sample s = weighted("poisson", "log", 100);
    pirls_fit *fit = sample_fit(&s, NULL);
    ck_assert_int_eq(pirls_fit_backend(fit), PIRLS_BACKEND_CPU);
    ck_assert_ptr_nonnull(strstr(pirls_fit_backend_reason(fit), "expected to take"));
    int64_t passes = 0;
    for (int kind = PIRLS_PASS_GRAM; kind <= PIRLS_PASS_OTHER; kind++)
        passes += pirls_fit_passes(fit, (pirls_pass_kind)kind);
    ck_assert_int_eq(pirls_fit_passes(fit, PIRLS_PASS_ALL), passes);
    ck_assert_int_gt(pirls_fit_passes(fit, PIRLS_PASS_GRAM), pirls_fit_iterations(fit));
}
