/* Paths on columns that a Gram matrix cannot resolve. */
#include "support/paths.h"

/* Leaves the first `count` columns without a penalty. */
static pirls_path_options with_free_columns(int64_t count, int64_t p) {
    pirls_path_options options = path_options();
    double *factor = DOUBLES(p);
    for (int64_t j = count; j < p; j++) factor[j] = 1;
    options.penalty_factor = doubles(factor, p);
    options.lambda_count = 6;
    options.lambda_min_ratio = 0.1;
    return options;
}

/* The two designs have the same span in their first `count` columns, and the same others. */
static void assert_same_path(const sample *hard, const sample *easy, int64_t count) {
    pirls_path_options options = with_free_columns(count, hard->p);
    const pirls_path *path = sample_path(hard, &options), *expected = sample_path(easy, &options);
    for (int64_t k = 0; k < 6; k++) {
        double deviance = pirls_path_deviance(expected)[k];
        ck_assert_int_eq(pirls_path_outcome(path, k), PIRLS_CONVERGED);
        ASSERT_NEAR(pirls_path_lambdas(path)[k] / pirls_path_lambdas(expected)[k], 1, 1e-6);
        ASSERT_NEAR(pirls_path_deviance(path)[k], deviance, 1e-6 * deviance);
        for (int64_t j = k * hard->p + count; j < (k + 1) * hard->p; j++)
            ASSERT_NEAR(pirls_path_coef(path)[j], pirls_path_coef(expected)[j], 1e-6);
    }
}

static sample with_own_columns(sample s) {
    const double *x = s.x;
    s.x = DOUBLES(s.n * s.p);
    for (int64_t k = 0; k < s.n * s.p; k++) s.x[k] = x[k];
    return s;
}

BACKEND_LOOP(nearly_equal_free_columns_keep_their_difference, 2) {
    sample easy = sample_draw(sample_pair("poisson", "log"), N, _i ? WIDE : NARROW);
    for (int i = 0; i < N; i++) easy.y[i] = gsl_ran_poisson(rng, exp(1 + easy.x[2 * N + i]));
    sample hard = with_own_columns(easy);
    for (int i = 0; i < N; i++) hard.x[2 * N + i] = easy.x[N + i] + 1e-8 * easy.x[2 * N + i];
    assert_same_path(&hard, &easy, 3);
}

BACKEND_LOOP(a_free_cubic_in_years_is_the_centred_one, 8) {
    sample easy = sample_draw(sample_pair("gaussian", "identity"), N, _i % 2 ? WIDE : NARROW);
    sample hard = with_own_columns(easy);
    for (int i = 0; i < N; i++) {
        double year = 2005 + (double)gsl_rng_uniform_int(rng, 19 + _i);
        for (int j = 1; j < 4; j++)
            hard.x[j * N + i] = pow(year, j), easy.x[j * N + i] = pow(year - 2015, j);
        easy.y[i] += 0.002 * easy.x[3 * N + i];
    }
    assert_same_path(&hard, &easy, 4);
}

BACKEND_TEST(a_slight_penalty_leaves_the_difference_of_nearly_equal_columns) {
    sample s = sample_draw(sample_pair("poisson", "log"), N, 3);
    for (int i = 0; i < N; i++) {
        s.y[i] = gsl_ran_poisson(rng, exp(1 + s.x[2 * N + i]));
        s.x[2 * N + i] = s.x[N + i] + 1e-8 * s.x[2 * N + i];
    }
    pirls_path_options options = path_options();
    options.lambdas = doubles((double[]){0.1, 1e-15}, 2);
    const pirls_path *path = sample_path(&s, &options);
    ck_assert_int_eq(pirls_path_outcome(path, 1), PIRLS_CONVERGED);
    ASSERT_NEAR(pirls_path_deviance(path)[1], pirls_fit_deviance(sample_fit(&s, NULL)), 1e-4);
}

/* At lambda 0, and at every lambda if the year has no penalty. */
BACKEND_LOOP(a_column_of_two_years_separates, 2) {
    sample s = sample_draw(sample_pair("binomial", "logit"), N, 3);
    for (int i = 0; i < N; i++) s.x[N + i] = 2020 + (i < 3), s.y[i] *= i >= 3;
    pirls_path_options options = with_free_columns(1 + _i, 3);
    options.lambdas = doubles((double[]){0.01, 0}, 2);
    const pirls_path *path = sample_path(&s, &options);
    ck_assert_int_eq(pirls_path_outcome(path, 0), _i ? PIRLS_SEPARATION : PIRLS_CONVERGED);
    ck_assert_int_eq(pirls_path_outcome(path, 1), PIRLS_SEPARATION);
    for (int64_t k = 0; k < 2; k++)
        ASSERT_NEAR(sample_deviance(&s, pirls_path_coef(path) + 3 * k, NULL),
                    pirls_path_deviance(path)[k], 1e-7);
}

/* The lasso pays the same for a coefficient however two equal columns share it. */
BACKEND_LOOP(a_repeated_column_changes_nothing_on_a_boundary, 10) {
    sample s = sample_draw(sample_pair("poisson", "identity"), 60 + _i, 5), fewer = s;
    for (int64_t i = 0; i < s.n; i++) {
        s.x[4 * s.n + i] = s.x[s.n + i] = gsl_ran_gaussian(rng, 1);
        s.y[i] = gsl_ran_poisson(rng, fmax(1 + s.x[s.n + i], 0));
    }
    fewer.p = 4;
    pirls_path_options options = path_options();
    options.lambdas = doubles((double[]){0.3, 0.1, 0.03, 0.01}, 4);
    const pirls_path *path = sample_path(&s, &options), *expected = sample_path(&fewer, &options);
    ck_assert_int_eq(pirls_path_outcome(path, 3), PIRLS_BOUNDARY);
    for (int64_t k = 0; k < 4; k++) {
        ck_assert_int_eq(pirls_path_outcome(path, k), pirls_path_outcome(expected, k));
        ASSERT_NEAR(pirls_path_objective(path)[k], pirls_path_objective(expected)[k], 1e-7);
    }
}

/* With the constant held at zero no mean is valid, so the path has no first fit to tell it. */
BACKEND_TEST(a_free_column_separates_beside_a_penalized_constant) {
    sample s = sample_draw(sample_pair("binomial", "log"), 80, 3);
    for (int i = 0; i < 80; i++) s.x[80 + i] = i < 5, s.y[i] *= i >= 5;
    pirls_path_options options = path_options();
    options.penalty_factor = doubles((double[]){1, 0, 1}, 3);
    options.lambdas = doubles((double[]){1, 0.1, 0.01}, 3);
    const pirls_path *path = sample_path(&s, &options);
    for (int64_t k = 0; k < 3; k++) {
        ck_assert_int_eq(pirls_path_outcome(path, k), PIRLS_SEPARATION);
        ASSERT_NEAR(sample_deviance(&s, pirls_path_coef(path) + 3 * k, NULL),
                    pirls_path_deviance(path)[k], 1e-7);
    }
}
