/* Optima that are not ordinary, and fits that end short of one. */
#include <string.h>

#include "support/simulate.h"

static const char *const binary_links[] = {"logit", "probit", "cloglog", "loglog", "cauchit"};

static int64_t flagged(const pirls_fit *fit) {
    int64_t count = 0;
    (void)pirls_fit_flagged_rows(fit, &count);
    return count;
}

static double *fitted(const sample *s, const pirls_fit *fit) {
    double *mu = DOUBLES(s->n);
    ASSERT_OK(pirls_fit_predict(context, fit, make_dense(s->x, s->n, s->p), s->family, backend,
                                doubles(s->offset, s->n), PIRLS_SCALE_RESPONSE, mu, NULL, &error));
    return mu;
}

/* Groups of 30 rows, the first the reference, with a normal column last. */
static sample groups(const char *family, const char *link, int64_t count) {
    sample s = sample_draw(sample_pair(family, link), 30 * count, count + 1);
    for (int64_t j = 1; j < count; j++)
        for (int64_t i = 0; i < s.n; i++) s.x[j * s.n + i] = i / 30 == j;
    return s;
}

BACKEND_LOOP(complete_separation_fits_every_row, 5) {
    for (int seed = 0; seed < 5; seed++) {
        sample s = sample_draw(sample_pair("binomial", binary_links[_i]), 40 + 100 * seed, 4);
        for (int64_t i = 0; i < s.n; i++) s.y[i] = s.x[s.n + i] - 2 * s.x[2 * s.n + i] > 0.3;
        pirls_fit *fit = sample_fit(&s, NULL);
        ASSERT_OUTCOME(fit, "separation");
        ck_assert_int_eq(flagged(fit), s.n);
        ASSERT_NEAR(pirls_fit_deviance(fit), 0, 1e-100);
        const double *mu = fitted(&s, fit);
        for (int64_t i = 0; i < s.n; i++) ASSERT_NEAR(mu[i], s.y[i], 1e-300);
    }
}

BACKEND_LOOP(a_separated_reference_level_takes_every_dummy_with_it, 5) {
    sample s = groups("binomial", binary_links[_i], 3);
    memset(s.y, 0, 30 * sizeof *s.y);
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "separation");
    ck_assert_int_eq(flagged(fit), 30);
    for (int j = 0; j < 3; j++) ASSERT_NEAR(pirls_fit_coef(fit)[j], j ? INFINITY : -INFINITY, 0);
    const double *mu = fitted(&s, fit);

    s.weights = DOUBLES(s.n);
    for (int i = 30; i < 90; i++) s.weights[i] = 1;
    pirls_fit *rest = sample_fit(&s, NULL);
    ASSERT_NEAR(pirls_fit_coef(fit)[3], pirls_fit_coef(rest)[3], 1e-9);
    ASSERT_NEAR(pirls_fit_se(fit)[3], pirls_fit_se(rest)[3], 1e-9);
    const double *expected = fitted(&s, rest);
    for (int i = 0; i < 90; i++) ASSERT_NEAR(mu[i], i < 30 ? 0 : expected[i], 1e-9);
}

BACKEND_TEST(separation_is_found_from_a_start_already_far_out) {
    sample s = groups("poisson", "log", 3);
    memset(s.y + 60, 0, 30 * sizeof *s.y);
    pirls_fit *expected = sample_fit(&s, NULL);
    ASSERT_OUTCOME(expected, "separation");
    pirls_options options = make_options();
    for (int k = 0; k < 3; k++) {
        const double *coef = pirls_fit_coef(expected);
        double start[] = {coef[0], coef[1], -20 * pow(8, k), coef[3]};
        options.start = doubles(start, 4);
        assert_same_fit(sample_fit(&s, &options), expected, 1e-9);
    }
}

/* By a flag, by an amount, and by the difference of two columns. */
BACKEND_LOOP(separation_by_numbers_costs_a_few_more_passes, 3) {
    sample s = sample_draw(sample_pair(_i ? "poisson" : "binomial", _i ? "log" : "logit"), 500, 4);
    int64_t ordinary = pirls_fit_passes(sample_fit(&s, NULL), PIRLS_PASS_ALL);
    double *last = s.x + 3 * s.n;
    for (int64_t i = 0; i < s.n; i++) {
        last[i] = (i % 10 == 0) * (_i == 1 ? gsl_ran_flat(rng, 0, 3) : 1);
        if (_i == 2) last[i] += s.x[s.n + i];
        s.y[i] *= i % 10 != 0;
    }
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "separation");
    ck_assert_int_eq(flagged(fit), 50);
    ASSERT_NEAR(pirls_fit_coef(fit)[3], -INFINITY, 0);
    ck_assert_int_le(pirls_fit_passes(fit, PIRLS_PASS_ALL), ordinary + (_i == 2 ? 12 : 8));
}

BACKEND_TEST(a_constant_response_at_the_limit_is_separation) {
    sample s = sample_draw(sample_pair("poisson", "log"), 40, 4);
    memset(s.y, 0, s.n * sizeof *s.y);
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "separation");
    ASSERT_NEAR(pirls_fit_coef(fit)[0], -INFINITY, 0);
    ASSERT_NEAR(pirls_fit_null_deviance(fit), 0, 1e-12);
}

BACKEND_TEST(one_overlapping_pair_is_not_separation) {
    sample s = sample_blank("binomial", "logit", 200, 2);
    for (int i = 0; i < 200; i++) s.x[200 + i] = i - 99.5, s.y[i] = i >= 100;
    s.x[200 + 99] = 1e-3, s.x[200 + 100] = -1e-3;
    assert_optimal(&s, sample_fit(&s, NULL));
}

BACKEND_TEST(a_penalty_stops_separation_only_where_it_acts) {
    sample s = groups("binomial", "logit", 3);
    for (int i = 30; i < 90; i++) s.y[i] = i < 60;
    double *penalty = DOUBLES(16);
    s.penalty = penalty;
    penalty[5] = 0.5;
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "separation");
    ck_assert(isfinite(pirls_fit_coef(fit)[1]));
    ASSERT_NEAR(pirls_fit_coef(fit)[2], -INFINITY, 0);
    penalty[10] = 1e-6;
    assert_optimal(&s, sample_fit(&s, NULL));
}

BACKEND_LOOP(a_group_at_the_edge_is_a_boundary, 9) {
    static const char *const names[][2] = {
        {"poisson", "identity"}, {"poisson", "sqrt"}, {"binomial", "log"}};
    sample s = groups(names[_i % 3][0], names[_i % 3][1], 3);
    s.p = 3;
    double edge = _i % 3 == 2, means[3] = {0};
    for (int i = 0; i < 90; i++) {
        if (i / 30 == 1) s.y[i] = edge;
        means[i / 30] += s.y[i] / 30;
    }
    pirls_options options = make_options();
    options.curvature = (pirls_curvature)(_i / 3);
    pirls_fit *fit = sample_fit(&s, &options);
    ASSERT_OUTCOME(fit, "boundary");
    ck_assert_int_eq(flagged(fit), 30);
    ck_assert_int_eq(pirls_fit_flagged_rows(fit, NULL)[0], 30);
    const double *mu = fitted(&s, fit);
    for (int i = 0; i < 90; i++) ASSERT_NEAR(mu[i], means[i / 30], 1e-8);
}

BACKEND_TEST(a_boundary_and_separation_can_come_together) {
    sample s = groups("binomial", "log", 3);
    s.p = 3;
    double mean = 0;
    for (int i = 0; i < 30; i++) mean += s.y[i] / 30, s.y[30 + i] = 1, s.y[60 + i] = 0;
    pirls_fit *fit = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "separation");
    ASSERT_NEAR(pirls_fit_coef(fit)[0], log(mean), 1e-8);
    ASSERT_NEAR(pirls_fit_coef(fit)[1], -log(mean), 1e-8);
    ASSERT_NEAR(pirls_fit_coef(fit)[2], -INFINITY, 0);
}

BACKEND_TEST(a_feasible_start_is_found_without_an_intercept) {
    sample s = sample_blank("gamma", "identity", 60, 2);
    for (int i = 0; i < 60; i++) {
        s.x[i] = i ? gsl_ran_flat(rng, 0.5, 1) : -1;
        s.x[60 + i] = i ? gsl_ran_flat(rng, -0.1, 0.1) : 0.05;
        s.y[i] = gsl_ran_gamma(rng, 5, 1);
    }
    s.x[1] = 1, s.x[61] = -0.049;
    for (int i = 2; i < 60; i++) s.x[60 + i] = fabs(s.x[60 + i]) / 4;
    assert_optimal(&s, sample_fit(&s, NULL));
}

BACKEND_TEST(the_iteration_limit_is_an_outcome) {
    sample s = sample_draw(sample_pair("binomial", "logit"), 200, 4);
    pirls_options options = make_options();
    options.max_iterations = 1;
    pirls_fit *fit = sample_fit(&s, &options);
    ASSERT_OUTCOME(fit, "iteration_limit");
    ck_assert_int_eq(pirls_fit_iterations(fit), 1);
    ck_assert(pirls_fit_deviance(fit) > pirls_fit_deviance(sample_fit(&s, NULL)));
}
