/* Likelihood-ratio tests, and the pairs of fits that have none. */
#include <gsl/gsl_linalg.h>

#include "support/simulate.h"

enum { ROWS = 300 };

typedef struct ratio {
    double statistic, df;
} ratio;

static pirls_fitted fitted(const sample *s, const pirls_options *options) {
    return (pirls_fitted){sample_fit(s, options), make_dense(s->x, s->n, s->p), sample_response(s)};
}

static pirls_status compare(const sample *small, const sample *large, const pirls_options *options,
                            ratio *out) {
    pirls_fitted a = fitted(small, options), b = fitted(large, options);
    return pirls_fit_compare_nested(context, &a, &b, large->family, backend, &out->statistic,
                                    &out->df, &error);
}

/* A sample with a copy of the first `p` columns. */
static sample first_columns(const sample *s, int64_t p) {
    sample part = *s;
    part.p = p;
    part.x = DOUBLES(s->n * p);
    for (int64_t k = 0; k < s->n * p; k++) part.x[k] = s->x[k];
    return part;
}

static double deviance(const sample *s) { return pirls_fit_deviance(sample_fit(s, NULL)); }

BACKEND_TEST(nesting_is_of_spans_and_not_of_columns) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 4),
           small = first_columns(&large, 2);
    for (int i = 0; i < ROWS; i++)
        small.x[ROWS + i] = 5 + large.x[ROWS + i] - large.x[3 * ROWS + i];
    ratio test;
    ASSERT_OK(compare(&small, &large, NULL, &test));
    ASSERT_NEAR(test.statistic, deviance(&small) - deviance(&large), 1e-9);
    ASSERT_NEAR(test.df, 2, 0);
    small.x[ROWS + 7] += 0.5;
    ASSERT_FAILS(compare(&small, &large, NULL, &test), PIRLS_ERROR_ARGUMENT, "not nested");
}

BACKEND_TEST(a_cube_of_years_is_not_nested_in_a_square) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 6);
    for (int i = 0; i < ROWS; i++)
        for (int j = 1; j < 4; j++) large.x[j * ROWS + i] = pow(2014 + i % 10, j);
    sample small = first_columns(&large, 4);
    ratio test;
    ASSERT_OK(compare(&small, &large, NULL, &test));
    for (int i = 0; i < ROWS; i++) large.x[3 * ROWS + i] = gsl_ran_gaussian(rng, 1);
    ASSERT_FAILS(compare(&small, &large, NULL, &test), PIRLS_ERROR_ARGUMENT, "not nested");
}

BACKEND_TEST(a_separated_column_must_be_nested_too) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 4),
           small = first_columns(&large, 2);
    for (int i = 0; i < ROWS; i++) small.x[ROWS + i] = i < 2, large.y[i] *= i >= 2;
    ratio test;
    ASSERT_FAILS(compare(&small, &large, NULL, &test), PIRLS_ERROR_ARGUMENT, "not nested");
    for (int i = 0; i < ROWS; i++) large.x[2 * ROWS + i] = i < 2;
    ASSERT_OK(compare(&small, &large, NULL, &test));
    ASSERT_NEAR(test.statistic, deviance(&small) - deviance(&large), 1e-9);
}

BACKEND_TEST(offsets_may_differ_only_by_the_larger_columns) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 3),
           small = first_columns(&large, 2);
    small.offset = large.x + 2L * ROWS;
    ratio test;
    ASSERT_OK(compare(&small, &large, NULL, &test));
    ASSERT_NEAR(test.statistic, deviance(&small) - deviance(&large), 1e-9);
    small.offset = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) small.offset[i] = gsl_ran_gaussian(rng, 1);
    ASSERT_FAILS(compare(&small, &large, NULL, &test), PIRLS_ERROR_ARGUMENT, "different offsets");
    ASSERT_FAILS(pirls_fit_compare(sample_fit(&small, NULL), sample_fit(&large, NULL),
                                   &test.statistic, &test.df, &error),
                 PIRLS_ERROR_ARGUMENT, "different offsets");
}

BACKEND_TEST(responses_with_the_same_sum_are_other_responses) {
    sample large = sample_draw(sample_pair("binomial", "logit"), ROWS, 3),
           small = first_columns(&large, 1);
    small.y = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) small.y[i] = large.y[ROWS - 1 - i];
    ratio test;
    ASSERT_FAILS(compare(&small, &large, NULL, &test), PIRLS_ERROR_ARGUMENT, "different responses");
}

BACKEND_TEST(an_unfinished_or_worse_fit_has_no_ratio) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 3),
           small = first_columns(&large, 2);
    pirls_options options = make_options();
    options.max_iterations = 1;
    ratio test;
    ASSERT_FAILS(compare(&small, &large, &options, &test), PIRLS_ERROR_ARGUMENT, "its optimum");
    const double lower[] = {5, -INFINITY, -INFINITY};
    options = make_options();
    options.lower = doubles(lower, 3);
    small.p = 1;
    ASSERT_FAILS(pirls_fit_compare(sample_fit(&small, NULL), sample_fit(&large, &options),
                                   &test.statistic, &test.df, &error),
                 PIRLS_ERROR_ARGUMENT, "fits worse");
}

BACKEND_TEST(a_custom_family_must_restate_the_other) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 3),
           small = first_columns(&large, 2);
    double expected = deviance(&small) - deviance(&large);
    large.family = make_spec_family(
        (pirls_spec){.mean = "exp(eta)", .deviance = "2 * (xlogy(y, y / mu) - y + mu)"});
    ratio test;
    ASSERT_OK(compare(&small, &large, NULL, &test));
    ASSERT_NEAR(test.statistic, expected, 1e-8);
    large.family = make_spec_family((pirls_spec){.mean = "eta", .deviance = "(y - mu)^2 / 100"});
    ASSERT_FAILS(compare(&small, &large, NULL, &test), PIRLS_ERROR_ARGUMENT,
                 "different likelihoods");
}

/* The logistic deviance less log det X'WX, for three columns. */
static double firth_objective(const sample *s, const double *coef) {
    double information[9] = {0}, sum = 0, *eta = sample_eta(s, coef);
    for (int64_t i = 0; i < s->n; i++) {
        double mu = 1 / (1 + exp(-eta[i]));
        sum -= 2 * log(s->y[i] > 0 ? mu : 1 - mu);
        for (int k = 0; k < 9; k++)
            information[k] += mu * (1 - mu) * s->x[k / 3 * s->n + i] * s->x[k % 3 * s->n + i];
    }
    gsl_matrix_view m = gsl_matrix_view_array(information, 3, 3);
    gsl_linalg_cholesky_decomp1(&m.matrix);
    return sum - 2 * log(information[0] * information[4] * information[8]);
}

BACKEND_LOOP(firth_fits_get_the_penalized_ratio, 2) {
    sample large = sample_draw(sample_pair("binomial", "logit"), 30, 3),
           small = first_columns(&large, 2);
    for (int i = 0; i < 30 && _i; i++) large.y[i] = large.x[60 + i] > 0;
    pirls_options options = make_options();
    options.firth = 1;
    pirls_options holding = options;
    const double lower[] = {-INFINITY, -INFINITY, 0}, upper[] = {INFINITY, INFINITY, 0};
    holding.lower = doubles(lower, 3), holding.upper = doubles(upper, 3);
    pirls_fit *whole = sample_fit(&large, &options), *held = sample_fit(&large, &holding);
    ASSERT_OUTCOME(held, "converged");
    ck_assert(pirls_fit_at_bound(held, 2) && isnan(pirls_fit_se(held)[2]));
    const double *coef = pirls_fit_coef(held);
    double least = firth_objective(&large, coef);
    ASSERT_NEAR(coef[2], 0, 0);
    ASSERT_NEAR(pirls_fit_objective(held), least, 1e-9);
    for (int k = 0; k < 4; k++) {
        double moved[] = {coef[0], coef[1], 0};
        moved[k / 2] += k % 2 ? 1e-5 : -1e-5;
        ck_assert(firth_objective(&large, moved) > least);
    }

    ratio test;
    for (int i = 0; i < 30; i++) small.x[30 + i] = 3 - 2 * small.x[30 + i];
    ASSERT_OK(compare(&small, &large, &options, &test));
    ASSERT_NEAR(test.statistic, least - firth_objective(&large, pirls_fit_coef(whole)), 1e-8);
    ASSERT_NEAR(test.df, 1, 0);
    ASSERT_FAILS(
        pirls_fit_compare(sample_fit(&small, &options), whole, &test.statistic, &test.df, &error),
        PIRLS_ERROR_ARGUMENT, "needs the rows");
}

BACKEND_TEST(a_held_column_is_no_part_of_the_larger_model) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 5),
           small = first_columns(&large, 2);
    const double lower[] = {-INFINITY, 0, -INFINITY, -INFINITY, -INFINITY},
                 upper[] = {INFINITY, 0, INFINITY, INFINITY, INFINITY};
    pirls_options options = make_options();
    options.lower = doubles(lower, 5), options.upper = doubles(upper, 5);
    pirls_fitted a = fitted(&small, NULL), b = fitted(&large, &options);
    ratio test;
    ASSERT_FAILS(pirls_fit_compare_nested(context, &a, &b, large.family, backend, &test.statistic,
                                          &test.df, &error),
                 PIRLS_ERROR_ARGUMENT, "not nested");
    a = fitted(&large, NULL);
    ASSERT_OK(pirls_fit_compare_nested(context, &b, &a, large.family, backend, &test.statistic,
                                       &test.df, &error));
    ASSERT_NEAR(test.statistic, pirls_fit_deviance(b.fit) - pirls_fit_deviance(a.fit), 1e-9);
}

BACKEND_TEST(a_large_separated_column_hides_no_small_one) {
    sample large = sample_draw(sample_pair("poisson", "log"), ROWS, 5);
    for (int i = 0; i < ROWS; i++) large.x[ROWS + i] = 1e7 * (i < 5), large.y[i] *= i >= 10;
    sample small = first_columns(&large, 3);
    for (int i = 0; i < ROWS; i++) small.x[2 * ROWS + i] = i >= 5 && i < 10;
    ratio test;
    ASSERT_FAILS(compare(&small, &large, NULL, &test), PIRLS_ERROR_ARGUMENT, "not nested");
}
