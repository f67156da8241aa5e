/* Means that the data do not determine, tied coefficients, and exposures of zero. */
#include "support/paths.h"

enum { ROWS = 240 };

static double *predicted(const pirls_fit *fit, const pirls_family *family, const double *x,
                         int64_t rows, double *se) {
    double *values = DOUBLES(rows);
    ASSERT_OK(pirls_fit_predict(context, fit, make_dense(x, rows, pirls_fit_columns(fit)), family,
                                backend, (pirls_array){0}, PIRLS_SCALE_RESPONSE, values, se,
                                &error));
    return values;
}

/* An intercept, a, b and their product, where no row has both. */
static sample empty_cell(void) {
    sample s = sample_blank("poisson", "log", ROWS, 4);
    for (int i = 0; i < ROWS; i++) {
        s.x[ROWS + i] = i % 3 == 1;
        s.x[2 * ROWS + i] = i % 3 == 2;
        s.y[i] = 1 + i % 3 + (i % 6 < 3 ? 1 : -1);
    }
    return s;
}

static const double CELLS[] = {1, 1, 1, 1, 0, 1, 0, 1, 0, 0, 1, 1, 0, 0, 0, 1};

BACKEND_LOOP(an_empty_cell_has_no_mean, 2) {
    sample s = empty_cell();
    pirls_options options = make_options();
    const double lower[] = {-INFINITY, 0, 0, 0};
    if (_i) options.lower = doubles(lower, 4);
    pirls_fit *fit = sample_fit(&s, &options);
    double se[4], values[4], *means = predicted(fit, s.family, CELLS, 4, se);
    uint8_t marks[4];
    ASSERT_OK(pirls_fit_predict_marked(context, fit, make_dense(CELLS, 4, 4), s.family, backend,
                                       (pirls_array){0}, PIRLS_SCALE_RESPONSE, values, NULL, marks,
                                       &error));
    for (int i = 0; i < 4; i++) {
        ASSERT_NEAR(means[i], i < 3 ? i + 1 : NAN, 1e-9);
        ASSERT_NEAR(se[i], i < 3 ? sqrt((i + 1) / 80.0) : NAN, 1e-9);
        ASSERT_NEAR(values[i], i < 3 ? i + 1 : 6, 1e-9);
        ck_assert_int_eq(marks[i], i == 3);
        ck_assert(!pirls_fit_tied(fit, i));
    }
}

BACKEND_TEST(a_reference_level_of_no_weight_has_no_mean) {
    sample s = empty_cell();
    s.p = 3;
    s.weights = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) s.weights[i] = i % 3 > 0;
    pirls_fit *fit = sample_fit(&s, NULL);
    double *means = predicted(fit, s.family, s.x, ROWS, NULL);
    for (int i = 0; i < ROWS; i++) ASSERT_NEAR(means[i], i % 3 ? 1 + i % 3 : NAN, 1e-9);
    ck_assert(pirls_fit_tied(fit, 0) && pirls_fit_tied(fit, 1) && !pirls_fit_tied(fit, 2));
}

/* An end is a start plus a duration, beside raw powers of a year or noise. */
BACKEND_LOOP(a_sum_of_timestamps_ties_its_terms_alone, 2) {
    sample s = sample_blank("poisson", "log", ROWS, 6);
    for (int i = 0; i < ROWS; i++) {
        double *row = s.x + i, year = 2010 + (double)gsl_rng_uniform_int(rng, 12);
        row[1L * ROWS] = _i ? year : gsl_ran_gaussian(rng, 1);
        row[2L * ROWS] = _i ? year * year : gsl_ran_gaussian(rng, 1);
        row[3L * ROWS] = 1.7e9 + (double)gsl_rng_uniform_int(rng, 10000000);
        row[4L * ROWS] = (double)gsl_rng_uniform_int(rng, 3600);
        row[5L * ROWS] = row[3L * ROWS] + row[4L * ROWS];
        s.y[i] = gsl_ran_poisson(rng, 4);
    }
    pirls_fit *fit = sample_fit(&s, NULL);
    ck_assert(isnan(pirls_fit_coef(fit)[5]));
    for (int j = 0; j < 6; j++) ck_assert_int_eq(pirls_fit_tied(fit, j), j == 3 || j == 4);
    for (int i = 0; i < ROWS; i++) {
        s.x[3 * ROWS + i] += 1e8;
        s.x[5 * ROWS + i] += 1e8 + (i % 2 ? 1 : 0);
    }
    double *means = predicted(fit, s.family, s.x, ROWS, NULL);
    for (int i = 0; i < ROWS; i++) ck_assert_int_eq(isnan(means[i]) != 0, i % 2);
}

/* Rows with a never have the event, and those with b always do. */
static sample opposed_levels(void) {
    sample s = empty_cell();
    s.family = make_family("binomial", "logit");
    s.p = 3;
    for (int i = 0; i < ROWS; i++) s.y[i] = i % 3 ? i % 3 == 2 : i % 12 == 0;
    return s;
}

static void assert_opposed_means(const double *means) {
    const double expected[] = {0.25, 0, 1, NAN};
    for (int i = 0; i < 4; i++) ASSERT_NEAR(means[i], expected[i], 1e-9);
}

BACKEND_TEST(levels_that_separate_in_opposite_ways_have_no_joint_mean) {
    sample s = opposed_levels();
    pirls_fit *fit = sample_fit(&s, NULL);
    assert_opposed_means(predicted(fit, s.family, CELLS, 4, NULL));
    pirls_fit *loaded = NULL;
    int64_t size = pirls_fit_save(fit, NULL, 0);
    void *bytes = scratch(size, 1);
    ASSERT_OK(pirls_fit_load(bytes, pirls_fit_save(fit, bytes, size), &loaded, &error));
    assert_opposed_means(predicted(loaded, s.family, CELLS, 4, NULL));
    pirls_fit_destroy(loaded);
}

BACKEND_TEST(many_separated_models_predict_as_single_ones) {
    sample s = opposed_levels();
    double *y = DOUBLES(2L * ROWS), means[4];
    for (int i = 0; i < ROWS; i++) y[i] = i % 2, y[ROWS + i] = s.y[i];
    pirls_many_options options = PIRLS_MANY_OPTIONS_INIT;
    options.backend = backend;
    pirls_many *many = NULL;
    ASSERT_OK(pirls_fit_many(context, make_dense(s.x, ROWS, 3), s.family,
                             &(pirls_response){.y = doubles(y, 2L * ROWS)}, 2, &options, &many,
                             &error));
    int64_t length = 0;
    ck_assert_ptr_null(pirls_many_limits(many, 0, &length));
    const double *limits = pirls_many_limits(many, 1, &length);
    ASSERT_OK(pirls_data_predict_limits(context, make_dense(CELLS, 4, 3), s.family, backend,
                                        doubles(limits, length), (pirls_array){0},
                                        PIRLS_SCALE_RESPONSE, means, NULL, &error));
    assert_opposed_means(means);
    pirls_many_destroy(many);
}

BACKEND_TEST(a_separated_reference_leaves_the_other_levels_their_errors) {
    sample s = empty_cell();
    s.p = 3;
    for (int i = 0; i < ROWS; i += 3) s.y[i] = 0;
    pirls_fit *fit = sample_fit(&s, NULL);
    const double *coef = pirls_fit_finite_coef(fit);
    double v[9];
    pirls_fit_finite_covariance(fit, v);
    ck_assert(isinf(pirls_fit_coef(fit)[1]));
    ASSERT_NEAR(coef[2] - coef[1], log(1.5), 1e-9);
    ASSERT_NEAR(v[4] + v[8] - v[5] - v[7], 1 / 160.0 + 1 / 240.0, 1e-10);
}

BACKEND_TEST(an_exposure_of_zero_needs_no_weight) {
    sample s = sample_draw(sample_pair("poisson", "log"), ROWS, 3);
    s.weights = DOUBLES(ROWS);
    s.offset = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) s.weights[i] = i % 5 > 0;
    pirls_fit *expected = sample_fit(&s, NULL);
    for (int i = 0; i < ROWS; i += 5) s.offset[i] = -INFINITY;
    pirls_fit *fit = sample_fit(&s, NULL);
    assert_same_fit(fit, expected, 1e-12);

    pirls_data *data = make_dense(s.x, ROWS, 3);
    pirls_response response = sample_response(&s);
    double *means = DOUBLES(ROWS), *se = DOUBLES(ROWS), robust[9];
    ASSERT_OK(pirls_fit_check_rows(context, fit, data, s.family, backend, &response, &error));
    ASSERT_OK(pirls_fit_predict(context, fit, data, s.family, backend, response.offset,
                                PIRLS_SCALE_RESPONSE, means, se, &error));
    for (int i = 0; i < ROWS; i++) ck_assert(i % 5 ? means[i] > 0 : means[i] + se[i] == 0);
    ASSERT_OK(pirls_fit_sandwich(context, fit, data, s.family, backend, &response, PIRLS_HC3,
                                 (pirls_array){0}, robust, &error));
    ck_assert(robust[0] > 0);
    s.weights[5] = 1;
    ASSERT_FAILS(try_fit(data, s.family, response, NULL), PIRLS_ERROR_DATA,
                 "row 5: the offset is infinite");
}

TEST(the_constant_is_found_wherever_it_stands) {
    const double x[] = {0, 0, 0, 1, 1, 2, 7, 7, 7};
    int64_t column = 0;
    ASSERT_OK(pirls_data_constant(context, make_dense(x, 3, 3), &column, &error));
    ck_assert_int_eq(column, 2);
    ASSERT_OK(pirls_data_constant(context, make_dense(x, 3, 2), &column, &error));
    ck_assert_int_eq(column, -1);
}

BACKEND_LOOP(a_bounded_column_that_another_spans_gets_no_huge_error, 20) {
    sample s = sample_draw(sample_pair("gamma", "log"), 100, 4);
    for (int i = 0; i < 100; i++) s.x[300 + i] = 3 * (s.x[100 + i] *= _i + 1);
    pirls_options options = make_options();
    const double lower[] = {-INFINITY, -1e9, -INFINITY, -INFINITY}, off[] = {1, 1, 0, 0};
    options.lower = doubles(lower, 4);
    pirls_fit *fit = sample_fit(&s, &options);
    ck_assert(pirls_fit_se(fit)[1] < 10 && isnan(pirls_fit_se(fit)[3]) && pirls_fit_tied(fit, 1));
    ck_assert(isnan(predicted(fit, s.family, off, 1, NULL)[0]));
}

/* A number that each level of a factor fixes, of either sign. */
BACKEND_LOOP(a_level_with_another_number_has_no_mean, 2) {
    sample s = empty_cell();
    double sign = _i ? -1 : 1;
    for (int i = 0; i < ROWS; i++) s.x[3 * ROWS + i] = sign * (71.06 + 16.57 * (i % 3) * (i % 3));
    const double rows[] = {1, 1, 0, 0, 0, 0, sign * 71.06, sign * 100};
    double *means = predicted(sample_fit(&s, NULL), s.family, rows, 2, NULL);
    ASSERT_NEAR(means[0], 1, 1e-9);
    ck_assert(isnan(means[1]));
}

/* A penalty on the product determines the empty cell. */
BACKEND_LOOP(a_path_has_no_mean_where_columns_without_a_penalty_leave_it_open, 2) {
    sample s = empty_cell();
    const double factor[] = {0, 1, 1, !_i}, lambdas[] = {0.01, 0};
    pirls_path_options options = path_options();
    options.penalty_factor = doubles(factor, 4);
    options.lambdas = doubles(lambdas, 2);
    const pirls_path *path = sample_path(&s, &options);
    int64_t length = 0;
    ck_assert_int_eq(pirls_path_limits(path, 0, &length) != NULL, _i);
    const double *limits = pirls_path_limits(path, 1, &length);
    double means[4];
    ASSERT_OK(pirls_data_predict_limits(context, make_dense(CELLS, 4, 4), s.family, backend,
                                        doubles(limits, length), (pirls_array){0},
                                        PIRLS_SCALE_RESPONSE, means, NULL, &error));
    for (int i = 0; i < 4; i++) ASSERT_NEAR(means[i], i < 3 ? i + 1 : NAN, 1e-9);
}
