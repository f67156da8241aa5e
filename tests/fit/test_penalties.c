/* Bounds, Firth's penalty, selected smooths and sandwiches, each against its definition. */
#include <gsl/gsl_linalg.h>
#include <string.h>

#include "support/simulate.h"

static double *row_gradients(const sample *s, const double *coef) {
    double *pull = DOUBLES(s->n);
    ASSERT_OK(pirls_family_rows(context, s->family, PIRLS_BACKEND_REFERENCE, PIRLS_FISHER, s->n,
                                sample_eta(s, coef), s->y, s->weights,
                                &(pirls_rows){.grad_eta = pull}, &error));
    return pull;
}

static pirls_fit *fit_within(const sample *s, const double *lower, const double *upper) {
    pirls_options options = make_options();
    options.lower = doubles(lower, s->p);
    options.upper = doubles(upper, s->p);
    return sample_fit(s, &options);
}

static void assert_kkt(const sample *s, const pirls_fit *fit, const double *lower,
                       const double *upper) {
    ASSERT_OUTCOME(fit, "converged");
    const double *coef = pirls_fit_coef(fit), *pull = row_gradients(s, coef);
    for (int64_t j = 0; j < s->p; j++) {
        double gradient = 0;
        for (int64_t i = 0; i < s->n; i++) gradient += s->x[j * s->n + i] * pull[i];
        for (int64_t k = 0; s->penalty && k < s->p; k++)
            gradient -= s->penalty[j * s->p + k] * coef[k];
        int side = pirls_fit_at_bound(fit, j);
        ck_assert(coef[j] >= lower[j] && coef[j] <= upper[j]);
        if (side != 0) ASSERT_NEAR(coef[j], side < 0 ? lower[j] : upper[j], 0);
        if (side != 0) ASSERT_NEAR(pirls_fit_se(fit)[j], NAN, 0);
        if (lower[j] < upper[j]) ASSERT_NEAR(side * gradient > 0 ? 0 : gradient, 0, 1e-7);
    }
}

BACKEND_LOOP(bounds_meet_the_optimality_conditions, SAMPLE_PAIRS) {
    for (int round = 0; round < 4; round++) {
        sample s = sample_draw(_i, 200, 4);
        double lower[4] = {-INFINITY}, upper[4] = {INFINITY};
        for (int j = 1; j < 4; j++) {
            for (int i = 0; i < 200 && j > 1; i++) s.x[j * 200 + i] += 2 * s.x[(j - 1) * 200 + i];
            lower[j] = gsl_rng_uniform(rng) < 0.7 ? gsl_ran_flat(rng, -0.03, 0.005) : -INFINITY;
            upper[j] = gsl_rng_uniform(rng) < 0.5 ? gsl_ran_flat(rng, 0.005, 0.03) : INFINITY;
        }
        s.penalty = round == 1 ? (double[16]){[5] = 20, [6] = -9, [9] = -9, [10] = 20} : NULL;
        if (round == 2) lower[1] = upper[1] = 0.01;
        assert_kkt(&s, fit_within(&s, lower, upper), lower, upper);
    }
}

BACKEND_LOOP(bounds_work_with_many_columns, 2) {
    sample s = sample_draw(sample_pair("gaussian", "identity"), _i ? 40 : 60000, 70);
    double *lower = DOUBLES(70), *upper = DOUBLES(70);
    for (int j = 0; j < 70; j++) upper[j] = _i ? 0.2 : INFINITY;
    assert_kkt(&s, fit_within(&s, lower, upper), lower, upper);
}

BACKEND_TEST(a_bound_stops_separation_only_in_its_own_direction) {
    sample s = sample_draw(sample_pair("poisson", "log"), 100, 4);
    for (int i = 0; i < 100; i++) s.y[i] *= 1 - (s.x[300 + i] = i < 10);
    double lower[] = {-INFINITY, -INFINITY, -INFINITY, -25},
           upper[] = {INFINITY, INFINITY, INFINITY, 0};
    pirls_fit *fit = fit_within(&s, lower, upper);
    assert_kkt(&s, fit, lower, upper);
    ck_assert_int_eq(pirls_fit_at_bound(fit, 3), -1);
    fit = fit_within(&s, NULL, upper);
    ASSERT_OUTCOME(fit, "separation");
    ASSERT_NEAR(pirls_fit_coef(fit)[3], -INFINITY, 0);
}

BACKEND_TEST(a_bounded_duplicate_is_not_aliased) {
    sample s = sample_draw(sample_pair("gaussian", "identity"), 100, 4);
    for (int i = 0; i < 100; i++) s.y[i] += 9 * (s.x[200 + i] = s.x[100 + i]), s.x[300 + i] = 2;
    pirls_fit *fit = fit_within(&s, NULL, (double[]){INFINITY, 1, 2, INFINITY});
    ASSERT_OUTCOME(fit, "converged");
    for (int j = 1; j < 4; j++) ASSERT_NEAR(pirls_fit_coef(fit)[j], j < 3 ? j : NAN, 0);
}

BACKEND_LOOP(a_bound_on_one_of_two_equal_columns_costs_nothing, 20) {
    sample s = sample_draw(
        sample_pair(_i % 2 ? "poisson" : "gaussian", _i % 2 ? "log" : "identity"), 80 + _i, 3);
    for (int64_t i = 0; i < s.n; i++) s.x[2 * s.n + i] = s.x[s.n + i];
    double lower[] = {-INFINITY, _i % 4 < 2 ? -0.1 : 3, -INFINITY};
    pirls_fit *fit = fit_within(&s, lower, NULL), *unbounded = sample_fit(&s, NULL);
    ASSERT_OUTCOME(fit, "converged");
    ASSERT_NEAR(pirls_fit_deviance(fit), pirls_fit_deviance(unbounded), 1e-9);
    ASSERT_NEAR(pirls_fit_coef(fit)[1] + pirls_fit_coef(fit)[2], pirls_fit_coef(unbounded)[1],
                1e-6);
    ck_assert(pirls_fit_coef(fit)[1] >= lower[1] && pirls_fit_coef(fit)[1] < 10);
}

/* In a saturated logit the penalty adds half an event and half a non-event to each cell. */
BACKEND_TEST(firth_adds_a_half_to_each_cell) {
    sample s = sample_blank("binomial", "logit", 3, 4);
    s.weights = (double[]){10, 7, 4};
    s.x[4] = s.x[8] = s.x[10] = 1;
    s.y[0] = 0.3, s.y[1] = 1;
    pirls_options options = make_options();
    options.firth = 1;
    pirls_fit *fit = sample_fit(&s, &options);
    ASSERT_OUTCOME(fit, "converged");
    const double *eta = sample_eta(&s, pirls_fit_coef(fit));
    for (int i = 0; i < 3; i++)
        ASSERT_NEAR(eta[i],
                    log((s.weights[i] * s.y[i] + 0.5) / (s.weights[i] * (1 - s.y[i]) + 0.5)), 1e-9);
    ASSERT_NEAR(pirls_fit_coef(fit)[3], NAN, 0);
}

static double firth_objective(const sample *s, const double *coef) {
    pirls_rows out = {.w_fisher = DOUBLES(s->n), .dev = DOUBLES(s->n)};
    ASSERT_OK(pirls_family_rows(context, s->family, PIRLS_BACKEND_REFERENCE, PIRLS_FISHER, s->n,
                                sample_eta(s, coef), s->y, s->weights, &out, &error));
    double gram[16] = {0}, objective = 0;
    for (int64_t i = 0; i < s->n; i++) {
        objective += out.dev[i];
        for (int k = 0; k < 16; k++)
            gram[k] += out.w_fisher[i] * s->x[k / 4 * s->n + i] * s->x[k % 4 * s->n + i];
    }
    gsl_matrix_view view = gsl_matrix_view_array(gram, 4, 4);
    gsl_linalg_cholesky_decomp1(&view.matrix);
    for (size_t j = 0; j < 4; j++) objective -= 2 * log(gram[5 * j]);
    return objective;
}

BACKEND_LOOP(firth_minimizes_its_objective, 12) {
    static const char *const names[][2] = {{"binomial", "logit"},   {"binomial", "probit"},
                                           {"binomial", "cloglog"}, {"binomial", "cauchit"},
                                           {"poisson", "log"},      {"negative_binomial", "log"}};
    sample s = sample_draw(sample_pair(names[_i / 2][0], names[_i / 2][1]), 60, 4);
    for (int i = 0; i < 60 && _i % 2; i++) s.y[i] = s.x[60 + i] > 0.2;
    pirls_options options = make_options();
    options.firth = 1;
    pirls_fit *fit = sample_fit(&s, &options);
    ASSERT_OUTCOME(fit, "converged");
    double coef[4];
    ASSERT_NEAR(pirls_fit_objective(fit), firth_objective(&s, pirls_fit_coef(fit)), 1e-10);
    for (int j = 0; j < 4; j++) {
        memcpy(coef, pirls_fit_coef(fit), sizeof coef);
        coef[j] += 1e-5;
        double above = firth_objective(&s, coef);
        coef[j] -= 2e-5;
        ASSERT_NEAR((above - firth_objective(&s, coef)) / 2e-5, 0, 1e-7);
    }
}

/* Two ridge terms of five columns each, after the intercept. */
static pirls_options ridge_smooths(pirls_select select) {
    double *identity = DOUBLES(25);
    pirls_smooth *smooths = scratch(2, sizeof *smooths);
    for (size_t j = 0; j < 5; j++) identity[6 * j] = 1;
    for (int k = 0; k < 2; k++) smooths[k] = (pirls_smooth){doubles(identity, 25), 1 + 5 * k, 5};
    pirls_options options = make_options();
    options.smooths = smooths;
    options.smooth_count = 2;
    options.select = select;
    return options;
}

static double gcv_at(sample s, const double *lambda, pirls_fit **fit) {
    double *penalty = DOUBLES(121);
    for (size_t j = 1; j < 11; j++) penalty[12 * j] = lambda[(j - 1) / 5];
    s.penalty = penalty;
    *fit = sample_fit(&s, NULL);
    return (double)s.n * pirls_fit_deviance(*fit) / pow(pirls_fit_df_residual(*fit), 2);
}

BACKEND_LOOP(gcv_is_least_at_the_selected_multipliers, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 400, 11);
    pirls_options options = ridge_smooths(PIRLS_GCV);
    pirls_fit *fit = sample_fit(&s, &options), *fixed = NULL;
    const double *lambda = pirls_fit_smoothing(fit, NULL);
    double least = gcv_at(s, lambda, &fixed), edf = 0;
    assert_same_fit(fit, fixed, 1e-8);
    ASSERT_NEAR(pirls_fit_criterion(fit), least, 1e-10 * least);
    for (int k = 0; k < 4; k++) {
        double moved[] = {lambda[0], lambda[1]};
        moved[k / 2] *= k % 2 ? 1.001 : 0.999;
        ck_assert(gcv_at(s, moved, &fixed) >= least * (1 - 1e-11));
    }
    for (int j = 0; j < 11; j++) edf += pirls_fit_column_edf(fit)[j];
    ASSERT_NEAR(edf, pirls_fit_edf(fit), 1e-12);
    ASSERT_NEAR(pirls_fit_column_edf(fit)[0], 1, 1e-12);
}

BACKEND_LOOP(reml_converges_for_every_family, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 400, 11);
    (void)pirls_family_set_param(s.family, "theta", NAN, NULL);
    pirls_options options = ridge_smooths(PIRLS_REML);
    pirls_fit *fit = sample_fit(&s, &options), *fixed = NULL;
    ASSERT_OUTCOME(fit, "converged");
    (void)pirls_family_set_param(s.family, "theta", pirls_fit_theta(fit), NULL);
    (void)gcv_at(s, pirls_fit_smoothing(fit, NULL), &fixed);
    double ratio = sqrt(pirls_fit_dispersion(fit) / pirls_fit_dispersion(fixed));
    for (int j = 0; j < 11; j++) {
        double coef = pirls_fit_coef(fixed)[j], se = pirls_fit_se(fixed)[j];
        ASSERT_NEAR(pirls_fit_coef(fit)[j], coef, 1e-7 * fmax(fabs(coef), se));
        ASSERT_NEAR(pirls_fit_se(fit)[j], ratio * se, 1e-7 * se);
    }
    ASSERT_NEAR(pirls_fit_deviance(fit), pirls_fit_deviance(fixed), 1e-7 * pirls_fit_deviance(fit));
}

/* For a balanced one-way layout, REML is the analysis of variance. */
BACKEND_TEST(reml_of_a_random_intercept_is_the_ratio_of_variances) {
    sample s = sample_blank("gaussian", "identity", 60, 11);
    double means[5] = {0}, grand = 0, within = 0, between = 0;
    for (int i = 0; i < 60; i++) {
        s.x[(1 + i % 5) * 60 + i] = 1;
        s.y[i] = i % 5 + gsl_ran_ugaussian(rng);
        means[i % 5] += s.y[i] / 12;
        grand += s.y[i] / 60;
    }
    for (int i = 0; i < 60; i++) within += pow(s.y[i] - means[i % 5], 2) / 55;
    for (int g = 0; g < 5; g++) between += 12 * pow(means[g] - grand, 2) / 4;
    pirls_options options = ridge_smooths(PIRLS_REML);
    options.smooth_count = 1;
    pirls_fit *fit = sample_fit(&s, &options);
    ASSERT_OUTCOME(fit, "converged");
    ASSERT_NEAR(pirls_fit_smoothing(fit, NULL)[0] * (between - within) / (12 * within), 1, 1e-6);
    ck_assert_int_eq(pirls_fit_rank(fit), 6);
}

static pirls_status try_options(const sample *s, const pirls_options *options) {
    pirls_response response = sample_response(s);
    pirls_fit *fit = NULL;
    return pirls_fit_create(context, make_dense(s->x, s->n, s->p), s->family, &response, options,
                            &fit, &error);
}

TEST(combinations_that_are_not_defined_are_refused_by_name) {
    sample s = sample_draw(sample_pair("poisson", "log"), 50, 11);
    pirls_options options = ridge_smooths(PIRLS_REML);
    options.firth = 1;
    ASSERT_FAILS(try_options(&s, &options), PIRLS_ERROR_ARGUMENT, "a quadratic penalty");
    options.lower = doubles(DOUBLES(11), 11);
    ASSERT_FAILS(try_options(&s, &options), PIRLS_ERROR_ARGUMENT, "selecting multipliers");
    options.smooth_count = 0;
    ASSERT_FAILS(try_options(&s, &options), PIRLS_ERROR_ARGUMENT, "together with bounds");
    options.upper = doubles((double[11]){[7] = -1}, 11);
    ASSERT_FAILS(try_options(&s, &options), PIRLS_ERROR_DATA, "column 7: no value lies between");
    options.lower = options.upper = (pirls_array){0};
    static const char *const families[][3] = {{"gamma", "log", "estimated dispersion"},
                                              {"poisson", "identity", "restricted domain"},
                                              {"negative_binomial", "log", "estimated theta"}};
    for (int k = 0; k < 3; k++) {
        s.family = make_family(families[k][0], families[k][1]);
        ASSERT_FAILS(try_options(&s, &options), PIRLS_ERROR_ARGUMENT, families[k][2]);
    }
    options = ridge_smooths(PIRLS_REML);
    s.p = 10;
    ASSERT_FAILS(try_options(&s, &options), PIRLS_ERROR_ARGUMENT, "within the design");
    options.smooths = &(pirls_smooth){doubles((double[]){1, 0, 0, -1}, 4), 3, 2};
    options.smooth_count = 1;
    ASSERT_FAILS(try_options(&s, &options), PIRLS_ERROR_DATA,
                 "column 4: the penalty is indefinite");
}

/* A table, so that the factor's codes are used in place. */
BACKEND_LOOP(sandwiches_follow_their_formulas, 5) {
    enum { N = 300, P = 12, CLUSTERS = 40 };
    sample s = sample_draw(sample_pair("binomial", "probit"), N, P);
    int32_t *codes = scratch(N, sizeof *codes), *labels = scratch(N, sizeof *labels);
    s.weights = DOUBLES(N);
    for (int i = 0; i < N; i++) {
        codes[i] = i % (P - 1);
        labels[i] = 3 * (int32_t)gsl_rng_uniform_int(rng, CLUSTERS);
        s.weights[i] = labels[i] == 0 ? 0 : 1 + i % 2;
        for (int j = 0; j < P - 1; j++) s.x[j * N + i] = codes[i] == j;
    }
    pirls_data *data = make_data(N);
    ASSERT_OK(pirls_data_add_factor(
        data, &(pirls_factor){{codes, N, PIRLS_INT32, PIRLS_HOST}, P - 1, -1, 0}, &error));
    ASSERT_OK(pirls_data_add_column(data, doubles(s.x + (size_t)(P - 1) * N, N), 1, &error));
    pirls_response response = sample_response(&s);
    pirls_fit *fit = make_fit(data, s.family, response, NULL);
    double bread[P * P], result[P * P], leverage[N], *sums = DOUBLES((int64_t)N * P);
    pirls_array clusters = _i == PIRLS_CLUSTERED ? (pirls_array){labels, N, PIRLS_INT32, PIRLS_HOST}
                                                 : (pirls_array){0};
    pirls_fit_covariance(fit, bread);
    ASSERT_OK(pirls_fit_diagnose(context, fit, data, s.family, backend, &response, PIRLS_LEVERAGE,
                                 leverage, &error));
    ASSERT_OK(pirls_fit_sandwich(context, fit, data, s.family, backend, &response,
                                 (pirls_sandwich)_i, clusters, result, &error));

    const double *pull = row_gradients(&s, pirls_fit_coef(fit));
    double n = (double)pirls_fit_observations(fit);
    for (int i = 0; i < N; i++) {
        const double factors[] = {1, n / (n - P), 1 / (1 - leverage[i]), pow(1 - leverage[i], -2),
                                  (CLUSTERS - 1.0) / (CLUSTERS - 2)};
        for (int k = 0; k < P * P; k++)
            sums[(clusters.values ? labels[i] : i) * P + k % P] +=
                sqrt(factors[_i]) * pull[i] * bread[k] * s.x[k / P * N + i];
    }
    for (int k = 0; k < P * P; k++) {
        double expected = 0;
        for (int i = 0; i < N; i++) expected += sums[i * P + k / P] * sums[i * P + k % P];
        ASSERT_NEAR(result[k], expected, 1e-13);
    }
    labels[9] = -1;
    ASSERT_FAILS(
        pirls_fit_sandwich(context, fit, data, s.family, backend, &response, PIRLS_CLUSTERED,
                           (pirls_array){labels, N, PIRLS_INT32, PIRLS_HOST}, result, &error),
        PIRLS_ERROR_DATA, "row 9: the cluster is -1");
}

/* Some of these cubics are just short of needing a transform, where the determinant is roughest. */
BACKEND_LOOP(firth_converges_on_a_raw_cubic, 30) {
    sample raw = sample_draw(sample_pair("binomial", "logit"), 43, 5), centred = raw;
    centred.x = DOUBLES(raw.n * raw.p);
    for (int i = 0; i < 43; i++) {
        double x = centred.x[4 * 43 + i] = raw.x[4 * 43 + i], z = gsl_ran_gaussian(rng, 1);
        for (int j = 0; j < 4; j++)
            centred.x[j * 43 + i] = pow(z, j), raw.x[j * 43 + i] = pow(z + 4 + _i / 4.0, j);
        raw.y[i] = z + x > 0;
    }
    pirls_options options = make_options();
    options.firth = 1;
    pirls_fit *fit = sample_fit(&raw, &options);
    ASSERT_OUTCOME(fit, "converged");
    double expected = pirls_fit_coef(sample_fit(&centred, &options))[4];
    ASSERT_NEAR(pirls_fit_coef(fit)[4], expected, 1e-6 * fabs(expected));
}
