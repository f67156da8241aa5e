/* Fits to a source and to parts equal the fit in memory. */
#include <string.h>

#include "support/batches.h"
#include "support/specs.h"

static const double TOLERANCE = 1e-10;

static void assert_equal_fits(const pirls_fit *fit, const pirls_fit *expected, double tolerance) {
    static double (*const numbers[])(const pirls_fit *) = {
        pirls_fit_null_deviance, pirls_fit_objective, pirls_fit_dispersion,
        pirls_fit_loglik,        pirls_fit_aic,       pirls_fit_theta,
        pirls_fit_edf,           pirls_fit_df_null,   pirls_fit_criterion};
    assert_same_fit(fit, expected, tolerance);
    for (size_t k = 0; k < sizeof numbers / sizeof *numbers; k++)
        ASSERT_NEAR(numbers[k](fit), numbers[k](expected), tolerance * fabs(numbers[k](expected)));
    ck_assert_int_eq(pirls_fit_observations(fit), pirls_fit_observations(expected));
    ck_assert_int_eq(pirls_fit_backend(fit), backend);
    int64_t count = 0, expected_count = 0;
    const int64_t *rows = pirls_fit_flagged_rows(fit, &count);
    const int64_t *expected_rows = pirls_fit_flagged_rows(expected, &expected_count);
    ck_assert_int_eq(count, expected_count);
    for (int64_t k = 0; k < count; k++) ck_assert_int_eq(rows[k], expected_rows[k]);
}

static void assert_both_ways(batches *all, const pirls_options *options, const pirls_fit *expected,
                             double tolerance) {
    for (int way = 0; way < WAYS; way++) {
        pirls_fit *fit = NULL;
        ASSERT_OK(fit_batches(all, way, options, &fit));
        assert_equal_fits(fit, expected, tolerance);
    }
}

/* Returns the fit in memory. */
static pirls_fit *assert_scales(const sample *s, const pirls_options *options, double tolerance) {
    pirls_fit *expected = sample_fit(s, options);
    assert_both_ways(cut_sample(s), options, expected, tolerance);
    return expected;
}

static sample draw(const char *family, const char *link, int64_t n, int64_t p) {
    return sample_draw(sample_pair(family, link), n, p);
}

BACKEND_LOOP(every_pair_scales, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 700, 5);
    assert_scales(&s, NULL, TOLERANCE);
}

BACKEND_TEST(weights_and_offsets_scale_even_where_a_batch_weighs_nothing) {
    sample s = draw("poisson", "log", 700, 4);
    s.weights = DOUBLES(s.n);
    s.offset = DOUBLES(s.n);
    for (int64_t i = 0; i < s.n; i++) {
        s.weights[i] = i < batch_start(s.n, 2) ? 0 : gsl_ran_flat(rng, 0.5, 2);
        s.offset[i] = gsl_ran_gaussian(rng, 0.2);
    }
    assert_scales(&s, NULL, TOLERANCE);
}

BACKEND_TEST(rows_enough_to_subsample_scale) {
    sample s = draw("binomial", "probit", 60000, 3);
    ck_assert_int_gt(pirls_fit_passes(assert_scales(&s, NULL, TOLERANCE), PIRLS_PASS_SUBSAMPLE), 0);
    /* A source would be read whole for each subsample. */
    for (int way = 0; way < WAYS; way++) {
        pirls_fit *fit = NULL;
        ASSERT_OK(fit_batches(cut_sample(&s), way, NULL, &fit));
        ck_assert_int_eq(pirls_fit_passes(fit, PIRLS_PASS_SUBSAMPLE) > 0, way == AS_PARTS);
    }
}

BACKEND_TEST(theta_is_estimated_over_all_the_rows) {
    sample s = draw("negative_binomial", "log", 700, 3);
    ASSERT_OK(pirls_family_set_param(s.family, "theta", NAN, &error));
    ck_assert(isfinite(pirls_fit_theta_se(assert_scales(&s, NULL, TOLERANCE))));
}

BACKEND_LOOP(custom_families_scale, RESTATEMENTS) {
    restatement custom = restate(_i);
    sample s = draw(custom.family, custom.link, 400, 3);
    s.family = make_spec_family(custom.spec);
    assert_scales(&s, NULL, TOLERANCE);
}

BACKEND_TEST(penalties_smooths_and_bounds_scale) {
    sample s = draw("poisson", "log", 500, 4);
    static const double ridge[16] = {[5] = 30, [10] = 2}, identity[] = {1, 0, 0, 1};
    pirls_options options = make_options();
    s.penalty = ridge;
    options.penalty = doubles(ridge, 16);
    ck_assert(pirls_fit_edf(assert_scales(&s, &options, TOLERANCE)) < 4);

    options = make_options();
    s.penalty = NULL;
    options.smooths = &(pirls_smooth){doubles(identity, 4), 2, 2};
    options.smooth_count = 1;
    assert_scales(&s, &options, TOLERANCE);

    const double lower[] = {-INFINITY, 0.9, -INFINITY, -INFINITY};
    options = make_options();
    options.lower = doubles(lower, 4);
    ck_assert_int_eq(pirls_fit_at_bound(assert_scales(&s, &options, TOLERANCE), 1), -1);
}

BACKEND_TEST(aliased_and_nearly_aliased_columns_scale) {
    sample s = draw("binomial", "logit", 600, 5);
    for (int64_t i = 0; i < s.n; i++) s.x[3 * s.n + i] = 2 * s.x[s.n + i] - s.x[2 * s.n + i];
    ck_assert_int_eq(pirls_fit_rank(assert_scales(&s, NULL, TOLERANCE)), 4);
    for (int64_t i = 0; i < s.n; i++) s.x[3 * s.n + i] += gsl_ran_gaussian(rng, 1e-4);
    ck_assert_int_eq(pirls_fit_rank(assert_scales(&s, NULL, TOLERANCE)), 5);
}

BACKEND_TEST(a_column_is_constant_only_if_it_is_so_in_every_batch) {
    sample s = draw("poisson", "log", 400, 3);
    for (int64_t i = s.n / 2; i < s.n; i++) s.x[i] = 2;
    ASSERT_NEAR(pirls_fit_df_null(assert_scales(&s, NULL, TOLERANCE)), 400, 0);
    for (int64_t i = 0; i < s.n; i++) s.x[2 * s.n + i] = -3;
    ASSERT_NEAR(pirls_fit_df_null(assert_scales(&s, NULL, TOLERANCE)), 399, 0);
}

static pirls_data *with_factor(const sample *s, const int32_t *codes, int64_t first, int64_t rows) {
    pirls_data *data = make_data(rows);
    pirls_factor factor = {.codes = {codes + first, rows, PIRLS_INT32}, .levels = 6};
    ASSERT_OK(pirls_data_add_factor(data, &factor, &error));
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    ASSERT_OK(pirls_data_add_column(data, doubles(s->x + s->n + first, rows), 1, &error));
    return data;
}

/* The levels come in order, and the last never does. Then one level has no counts, then two. */
BACKEND_LOOP(levels_may_be_absent_from_batches_or_separated, 3) {
    sample s = draw("poisson", "log", 500, 2);
    int32_t *codes = scratch(s.n, sizeof *codes);
    for (int64_t i = 0; i < s.n; i++) {
        codes[i] = (int32_t)(i / 100);
        if ((_i > 0 && codes[i] == 2) || (_i > 1 && codes[i] == 4)) s.y[i] = 0;
    }
    batches *all = cut_sample(&s);
    for (int k = 0; k < BATCHES; k++)
        if (!all->batch[k].empty)
            all->batch[k].data =
                with_factor(&s, codes, batch_start(s.n, k), all->batch[k].response.y.length);
    pirls_fit *expected =
        make_fit(with_factor(&s, codes, 0, s.n), s.family, sample_response(&s), NULL);
    ASSERT_OUTCOME(expected, _i ? "separation" : "converged");
    ck_assert(isnan(pirls_fit_coef(expected)[4]));
    assert_both_ways(all, NULL, expected, TOLERANCE);
}

BACKEND_TEST(complete_separation_scales) {
    sample s = draw("binomial", "logit", 300, 3);
    for (int64_t i = 0; i < s.n; i++) s.y[i] = s.x[s.n + i] - 2 * s.x[2 * s.n + i] > 0.3;
    for (int way = 0; way < WAYS; way++) {
        pirls_fit *fit = NULL;
        int64_t count = 0;
        ASSERT_OK(fit_batches(cut_sample(&s), way, NULL, &fit));
        ASSERT_OUTCOME(fit, "separation");
        ck_assert_int_eq(pirls_fit_flagged_rows(fit, &count)[s.n - 1], s.n - 1);
        ck_assert_int_eq(count, s.n);
        ASSERT_NEAR(pirls_fit_deviance(fit), 0, 1e-100);
    }
}

/* Standard errors on the edge hang on the last digits of the rows' distance from it. */
BACKEND_LOOP(a_boundary_scales, WAYS) {
    sample s = draw("poisson", "identity", 300, 2);
    for (int64_t i = 0; i < s.n; i++) {
        s.x[s.n + i] = i >= 120 && i < 180;
        s.y[i] *= 1 - s.x[s.n + i];
    }
    pirls_fit *expected = sample_fit(&s, NULL), *fit = NULL;
    ASSERT_OK(fit_batches(cut_sample(&s), _i, NULL, &fit));
    ASSERT_OUTCOME(fit, "boundary");
    int64_t count = 0;
    const int64_t *rows = pirls_fit_flagged_rows(fit, &count);
    ck_assert_int_eq(count, 60);
    for (int k = 0; k < 60; k++) ck_assert_int_eq(rows[k], 120 + k);
    for (int j = 0; j < 2; j++)
        ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(expected)[j], TOLERANCE);
}

static pirls_status lose_parts(batches *all, int64_t index, pirls_error *failure) {
    (void)failure;
    if (index == 0) drop_parts(all);
    return PIRLS_OK;
}

BACKEND_TEST(parts_that_are_made_again_give_the_same_bits) {
    sample s = draw("poisson", "log", 300, 3);
    for (int64_t i = 0; i < s.n; i++) s.x[s.n + i] = i % 3 == 0, s.y[i] *= i % 3 != 0;
    batches *all = cut_sample(&s);
    pirls_fit *expected = NULL, *fit = NULL;
    ASSERT_OK(fit_batches(all, AS_PARTS, NULL, &expected));
    ASSERT_OUTCOME(expected, "separation");
    all->meddle = lose_parts;
    ASSERT_OK(fit_batches(all, AS_PARTS, NULL, &fit));
    assert_equal_fits(fit, expected, 0);
}
