/* Optima at infinity give the simpler model's fit, and an outcome that names the predictor. */
#include "support/joints.h"

enum { N = 600 };

static void assert_limit(const pirls_fit *fit, pirls_outcome outcome, int64_t predictor,
                         const char *name) {
    ck_assert_int_eq(pirls_fit_outcome(fit), outcome);
    ck_assert(pirls_fit_diverges(fit, predictor));
    ck_assert_msg(strstr(pirls_fit_advice(fit), name), "%s", pirls_fit_advice(fit));
}

static void assert_same_coefficient(const pirls_fit *fit, int64_t j, const pirls_fit *simpler,
                                    int64_t k) {
    ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(simpler)[k], 1e-7);
    ASSERT_NEAR(pirls_fit_se(fit)[j], pirls_fit_se(simpler)[k], 1e-7);
}

/* Binomial counts vary less than Poisson ones, and have fewer zeros. */
BACKEND_LOOP(counts_without_inflation_or_spread_give_the_poisson_fit, 3) {
    mix m = make_mix(N, "1 C1");
    double *y = DOUBLES(N), values[N], se[N], expected[N], expected_se[N];
    for (int i = 0; i < N; i++) y[i] = gsl_ran_binomial(rng, 0.45 + 0.2 * tanh(m.x[N + i]), 4);
    pirls_response response = {.y = doubles(y, N)};
    pirls_family *poisson = make_family("poisson", NULL);
    pirls_family *family =
        make_likelihood(_i ? "zero_inflated_negative_binomial" : "negative_binomial", 0, NULL);
    const pirls_data *data = join_two(family, N, m.data, _i == 2 ? m.data : NULL);
    const pirls_fit *simpler = make_fit(m.data, poisson, response, NULL),
                    *fit = make_fit(data, family, response, NULL);
    int64_t theta = _i ? 2 : 1;
    assert_limit(fit, _i == 2 ? PIRLS_SEPARATION : PIRLS_BOUNDARY, theta, "`theta`");
    ck_assert(!pirls_fit_diverges(fit, 0) && pirls_fit_diverges(fit, 1));
    ASSERT_NEAR(pirls_fit_coef(fit)[pirls_fit_columns(fit) - 1], INFINITY, 0);
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(simpler), 1e-8);
    for (int j = 0; j < 2; j++) assert_same_coefficient(fit, j, simpler, j);

    const pirls_array none = {0};
    ASSERT_OK(pirls_fit_predict(context, fit, data, family, backend, none, PIRLS_SCALE_RESPONSE,
                                values, se, &error));
    ASSERT_OK(pirls_fit_predict(context, simpler, m.data, poisson, backend, none,
                                PIRLS_SCALE_RESPONSE, expected, expected_se, &error));
    for (int i = 0; i < N; i += 50) {
        ASSERT_NEAR(values[i], expected[i], 1e-7);
        ASSERT_NEAR(se[i], expected_se[i], 1e-7);
    }
    ASSERT_OK(pirls_fit_predict_parameter(context, fit, data, family, backend, none, theta,
                                          PIRLS_SCALE_RESPONSE, values, se, NULL, &error));
    ck_assert(values[0] == INFINITY && isnan(se[0]));
}

BACKEND_TEST(light_tails_take_nu_to_infinity) {
    mix m = make_mix(N, "1 C1");
    double *y = DOUBLES(N);
    for (int i = 0; i < N; i++) y[i] = 1e6 * (m.x[N + i] + gsl_rng_uniform(rng));
    pirls_response response = {.y = doubles(y, N)};
    pirls_family *family = make_likelihood("student_t", 0, NULL);
    const pirls_fit *fit = make_fit(join_two(family, N, m.data, NULL), family, response, NULL);
    const pirls_fit *normal = make_fit(m.data, make_family("gaussian", NULL), response, NULL);
    assert_limit(fit, PIRLS_BOUNDARY, 2, "`nu`");
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(normal), 1e-7);
    ASSERT_NEAR(pirls_fit_coef(fit)[1], pirls_fit_coef(normal)[1], 1e-2);
}

/* With one factor the model is saturated: each level's probabilities are its shares. The level and
 * the class that it never takes are each the reference, or not. */
BACKEND_LOOP(a_class_that_one_level_never_takes_is_separation, 4) {
    int level = _i % 2, never = _i / 2 * 2;
    int32_t *codes = scratch(N, sizeof *codes);
    double *y = DOUBLES(N), counts[3][3] = {{0}}, values[3 * N], se[3 * N];
    for (int i = 0; i < N; i++) {
        codes[i] = i % 3;
        do y[i] = (double)gsl_rng_uniform_int(rng, 3);
        while (codes[i] == level && y[i] == never);
        counts[codes[i]][(int)y[i]]++;
    }
    pirls_data *design = make_data(N);
    ASSERT_OK(pirls_data_add_intercept(design, &error));
    ASSERT_OK(pirls_data_add_factor(
        design, &(pirls_factor){{codes, N, PIRLS_INT32, PIRLS_HOST}, 3, 0, 0}, &error));
    pirls_family *family = make_likelihood("multinomial", 3, NULL);
    const pirls_data *data = join_two(family, N, design, design);
    const pirls_fit *fit = make_fit(data, family, (pirls_response){.y = doubles(y, N)}, NULL);
    assert_limit(fit, PIRLS_SEPARATION, 1, "class `2`");
    ck_assert_int_eq(pirls_fit_diverges(fit, 0), never == 0);
    ASSERT_NEAR(pirls_fit_coef(fit)[3 + level], never ? -INFINITY : INFINITY, 0);
    ck_assert_int_eq(isfinite(pirls_fit_se(fit)[5]) != 0, level != 0);
    ck_assert_int_le(pirls_fit_iterations(fit), 25);
    ASSERT_OK(pirls_fit_predict(context, fit, data, family, backend, (pirls_array){0},
                                PIRLS_SCALE_RESPONSE, values, se, &error));
    for (int i = 0; i < 3; i++)
        for (int c = 0; c < 3; c++) {
            double share = counts[i][c] / (N / 3.0);
            ASSERT_NEAR(values[c * N + i], share, 1e-9);
            if (share > 0) ASSERT_NEAR(se[c * N + i], sqrt(share * (1 - share) / (N / 3.0)), 1e-8);
        }
}

/* The first level never takes the last class, and the second never takes the reference. Or else no
 * row takes the reference, which leaves the second level's coefficients open. */
BACKEND_LOOP(infinite_coefficients_have_the_signs_of_their_limits, 2) {
    static const double counts[] = {5, 16, 13, 2, 0, 0, 6, 13, 10, 7};
    int32_t codes[10];
    double y[10], weights[10];
    for (int i = 0; i < 10; i++) {
        codes[i] = i / 5;
        y[i] = i % 5;
        weights[i] = _i ? (counts[i] + 1) * (y[i] > 0) : counts[i];
    }
    pirls_data *design = make_data(10);
    ASSERT_OK(pirls_data_add_intercept(design, &error));
    ASSERT_OK(pirls_data_add_factor(
        design, &(pirls_factor){{codes, 10, PIRLS_INT32, PIRLS_HOST}, 2, 0, 0}, &error));
    pirls_predictor shared = {.design = design};
    pirls_family *family = make_likelihood("multinomial", 5, NULL);
    const pirls_fit *fit = make_fit(
        make_joined(family, 10, (pirls_predictor[]){shared, shared, shared, shared}, NULL), family,
        (pirls_response){.y = doubles(y, 10), .weights = doubles(weights, 10)}, NULL);
    const double *coef = pirls_fit_coef(fit);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_SEPARATION);
    for (int j = 0; j < 8; j += 2) {
        ck_assert(_i ? isnan(coef[j + 1]) : coef[j + 1] == INFINITY);
        ASSERT_NEAR(coef[j], _i ? INFINITY : log(counts[j / 2 + 1] / 5), 1e-8);
    }
}

/* With this many rows most steps are on an old factor. */
CPU_TEST(a_long_fit_finds_a_missing_class_in_few_passes) {
    enum { ROWS = 60000, P = 12 };
    double *x = DOUBLES((int64_t)ROWS * P), *y = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) {
        for (int j = 0; j < P; j++)
            x[j * ROWS + i] = j > 1 ? gsl_ran_ugaussian(rng) : !j || i % 499 == 0;
        y[i] = (double)gsl_rng_uniform_int(rng, x[ROWS + i] ? 4 : 5);
    }
    pirls_predictor shared = {.design = make_dense(x, ROWS, P)};
    pirls_family *family = make_likelihood("multinomial", 5, NULL);
    const pirls_data *data =
        make_joined(family, ROWS, (pirls_predictor[]){shared, shared, shared, shared}, NULL);
    const pirls_fit *fit = make_fit(data, family, (pirls_response){.y = doubles(y, ROWS)}, NULL);
    assert_limit(fit, PIRLS_SEPARATION, 3, "class `4`");
    ck_assert_int_le(pirls_fit_iterations(fit), 18);
}

/* A level of one row, with a mean and a sigma of its own, has a likelihood without bound. */
BACKEND_TEST(a_scale_that_collapses_is_never_converged) {
    double *x = DOUBLES((int64_t)2 * N), *y = DOUBLES(N);
    for (int i = 0; i < N; i++) x[i] = 1, x[N + i] = i == 7, y[i] = gsl_ran_ugaussian(rng);
    pirls_data *design = make_dense(x, N, 2);
    pirls_family *family = make_likelihood("gaussian", 0, NULL);
    const pirls_fit *fit = make_fit(join_two(family, N, design, design), family,
                                    (pirls_response){.y = doubles(y, N)}, NULL);
    ck_assert_int_ge(pirls_fit_outcome(fit), PIRLS_ITERATION_LIMIT);
    assert_limit(fit, pirls_fit_outcome(fit), 1, "`sigma`");
}

/* Level 2 has only zeros, which a hurdle's mu does not see. */
BACKEND_TEST(a_coefficient_that_no_row_informs_is_nan) {
    double *x = DOUBLES((int64_t)3 * N), *y = DOUBLES(N);
    for (int i = 0; i < N; i++) {
        x[i] = x[i % 3 * N + i] = 1;
        y[i] = i % 3 == 2 ? 0 : gsl_ran_poisson(rng, 2);
    }
    pirls_family *family = make_likelihood("hurdle_poisson", 0, NULL);
    pirls_response response = {.y = doubles(y, N)};
    const pirls_fit *fit =
        make_fit(join_two(family, N, make_dense(x, N, 3), NULL), family, response, NULL);
    const pirls_fit *simpler =
        make_fit(join_two(family, N, make_dense(x, N, 2), NULL), family, response, NULL);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ck_assert(isnan(pirls_fit_coef(fit)[2]) && strstr(pirls_fit_advice(fit), "`mu`"));
    assert_same_coefficient(fit, 1, simpler, 1);
    ASSERT_NEAR(pirls_fit_aic(fit), pirls_fit_aic(simpler), 1e-9);
}

static void release_family(void *family) { pirls_family_destroy(family); }

CPU_TEST(a_typed_likelihood_stops_on_its_way_to_a_limit_before_it_loses_its_digits) {
    pirls_likelihood_spec spec = PIRLS_LIKELIHOOD_SPEC_INIT;
    pirls_family *family = NULL;
    spec.loglik = "lgamma(y + theta) - lgamma(theta) - lgamma(y + 1) + theta * log(theta / (theta "
                  "+ mu)) + y * log(mu / (theta + mu))";
    spec.predictor_count = 2;
    spec.predictor_names = (const char *[]){"mu", "theta"};
    spec.predictor_links = (const char *[]){"log", "log"};
    ASSERT_OK(pirls_family_create_likelihood(&spec, &family, &error));
    defer(release_family, family);
    mix m = make_mix(N, "1 C1");
    double *y = DOUBLES(N);
    for (int i = 0; i < N; i++) y[i] = gsl_ran_binomial(rng, 0.3, 10);
    pirls_response response = {.y = doubles(y, N)};
    const pirls_fit *fit = make_fit(join_two(family, N, m.data, NULL), family, response, NULL);
    const pirls_fit *simpler = make_fit(m.data, make_family("poisson", NULL), response, NULL);
    assert_limit(fit, PIRLS_BOUNDARY, 1, "`theta`");
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(simpler), 1e-4);
    assert_same_coefficient(fit, 1, simpler, 1);
}

static const double SHIFTS[] = {0, 2000, 1e6};

static pirls_data *make_line(const double *x, double shift) {
    double *columns = DOUBLES((int64_t)2 * N);
    for (int i = 0; i < N; i++) columns[i] = 1, columns[N + i] = x[i] + shift;
    return make_dense(columns, N, 2);
}

/* Ones and a long tail take mu and theta to 0 together, which leaves the log-series distribution.
 */
BACKEND_LOOP(an_intercept_diverges_beside_a_column_far_from_zero, 3) {
    double *x = DOUBLES(N), *y = DOUBLES(N);
    for (int i = 0; i < N; i++) x[i] = gsl_ran_ugaussian(rng), y[i] = i % 10 ? 1 : 2 + i / 50;
    pirls_family *family = make_likelihood("zero_truncated_negative_binomial", 0, NULL);
    pirls_response response = {.y = doubles(y, N)};
    const pirls_fit *fit =
        make_fit(join_two(family, N, make_line(x, SHIFTS[_i]), NULL), family, response, NULL);
    const pirls_fit *centred =
        make_fit(join_two(family, N, make_line(x, 0), NULL), family, response, NULL);
    assert_limit(fit, PIRLS_SEPARATION, 0, "`mu`");
    ck_assert(pirls_fit_coef(fit)[0] == -INFINITY && pirls_fit_coef(fit)[2] == -INFINITY);
    ck_assert(isnan(pirls_fit_se(fit)[0]));
    ASSERT_NEAR(pirls_fit_coef(fit)[1], pirls_fit_coef(centred)[1], 1e-6);
}

/* With no zeros any slope will do. With zeros at just the high values, it must be infinite. */
BACKEND_LOOP(a_slope_is_infinite_only_if_the_limit_needs_it, 6) {
    bool needed = _i >= 3;
    double *x = DOUBLES(N), *y = DOUBLES(N);
    for (int i = 0; i < N; i++) {
        x[i] = gsl_ran_exponential(rng, 1);
        y[i] = needed && x[i] > 1 ? 0 : 1 + gsl_ran_poisson(rng, 1);
        x[i] += x[i] > 1;
    }
    pirls_family *family = make_likelihood("hurdle_poisson", 0, NULL);
    pirls_data *design = make_line(x, SHIFTS[_i % 3]);
    const pirls_fit *fit = make_fit(join_two(family, N, design, design), family,
                                    (pirls_response){.y = doubles(y, N)}, NULL);
    const double *coef = pirls_fit_coef(fit);
    assert_limit(fit, PIRLS_SEPARATION, 1, "`zero`");
    ck_assert(isfinite(coef[0]) && isfinite(coef[1]) && coef[2] == -INFINITY);
    ck_assert(needed ? coef[3] == INFINITY : isnan(coef[3]));
}
