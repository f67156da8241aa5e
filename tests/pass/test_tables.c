/* Fits to tables: any mix of blocks gives the fit of the dense matrix that it stands for. */
#include "support/mixes.h"

static double *draw_counts(const mix *mix) {
    double *y = mix_product(mix, random_beta(mix, 0.5));
    for (int64_t i = 0; i < mix->rows; i++) y[i] = gsl_ran_poisson(rng, 3 * exp(y[i]));
    return y;
}

/* Returns the table's fit. The matrix is fitted by the reference backend. */
static const pirls_fit *assert_fits_as_dense(const mix *mix, const pirls_family *family,
                                             pirls_response response) {
    pirls_options plain = make_options();
    plain.backend = PIRLS_BACKEND_REFERENCE;
    const pirls_fit *dense =
        make_fit(make_dense(mix->x, mix->rows, mix->columns), family, response, &plain);
    const pirls_fit *fit = make_fit(mix->data, family, response, NULL);
    ck_assert_int_eq(pirls_fit_outcome(fit), pirls_fit_outcome(dense));
    ck_assert_int_eq(pirls_fit_rank(fit), pirls_fit_rank(dense));
    ASSERT_NEAR(pirls_fit_deviance(fit) / pirls_fit_deviance(dense), 1, 1e-10);
    ASSERT_NEAR(pirls_fit_null_deviance(fit) / pirls_fit_null_deviance(dense), 1, 1e-10);
    for (int64_t j = 0; j < mix->columns; j++) {
        double coef = pirls_fit_coef(dense)[j], se = pirls_fit_se(dense)[j];
        ASSERT_NEAR(pirls_fit_coef(fit)[j], coef, 1e-8 * fmax(fabs(coef), se));
        ASSERT_NEAR(pirls_fit_se(fit)[j], se, 1e-7 * se);
    }
    return fit;
}

static void assert_predicts(const mix *mix, const pirls_fit *fit, const pirls_family *family) {
    int64_t n = mix->rows, p = mix->columns;
    double *eta = DOUBLES(n), *se = DOUBLES(n), *covariance = DOUBLES(p * p);
    ASSERT_OK(pirls_fit_predict(context, fit, mix->data, family, backend, doubles(NULL, 0),
                                PIRLS_SCALE_LINK, eta, se, &error));
    pirls_fit_covariance(fit, covariance);
    const double *expected = mix_product(mix, pirls_fit_coef(fit));
    for (int64_t i = 0; i < n; i += 97) {
        double variance = 0;
        for (int64_t k = 0; k < p * p; k++)
            variance += mix->x[k / p * n + i] * covariance[k] * mix->x[k % p * n + i];
        ASSERT_NEAR(eta[i], expected[i], 1e-11);
        ASSERT_NEAR(se[i] * se[i], variance, 1e-9 * variance);
    }
}

BACKEND_LOOP(a_random_mix_fits_as_its_dense_matrix, 12) {
    static const char *const families[][2] = {
        {"poisson", "log"}, {"gamma", "log"}, {"gaussian", "identity"}};
    gsl_rng_set(rng, 1000 + _i);
    mix mix = make_mix(2500 + 111 * _i, random_schema(2 + _i));
    double *y = draw_counts(&mix), *weights = DOUBLES(mix.rows), *offset = DOUBLES(mix.rows);
    for (int64_t i = 0; i < mix.rows; i++) {
        if (_i % 3 == 1) y[i] += gsl_rng_uniform_pos(rng);
        weights[i] = (double)(i % 5);
        offset[i] = gsl_ran_flat(rng, 0, 1);
    }
    pirls_response response = {.y = doubles(y, mix.rows)};
    if (_i % 2)
        response.weights = doubles(weights, mix.rows), response.offset = doubles(offset, mix.rows);
    const pirls_family *family = make_family(families[_i % 3][0], families[_i % 3][1]);
    const pirls_fit *fit = assert_fits_as_dense(&mix, family, response);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ck_assert_int_eq(pirls_fit_rank(fit), mix.columns);
    assert_predicts(&mix, fit, family);
}

/* ---- Designs with structure ------------------------------------------------------------------ */

enum { N = 1200, MOST = 32 };

/* Row i has the level i / run % used. The first level is the reference. */
static pirls_factor cycling(int64_t rows, int64_t run, int64_t used, int64_t levels) {
    int32_t *codes = scratch(rows, sizeof *codes);
    for (int64_t i = 0; i < rows; i++) codes[i] = (int32_t)(i / run % used);
    return (pirls_factor){.codes = {codes, rows, PIRLS_INT32, PIRLS_HOST}, .levels = levels};
}

static int32_t *codes_of(const pirls_factor *factor) { return (int32_t *)factor->codes.values; }

static mix start_with_intercept(void) {
    mix mix = {make_data(N), N, 1, DOUBLES((int64_t)N * MOST)};
    for (int i = 0; i < N; i++) mix.x[i] = 1;
    ASSERT_OK(pirls_data_add_intercept(mix.data, &error));
    return mix;
}

/* One factor, or the interaction of two. */
static void add_term(mix *mix, const pirls_factor *factors, int count) {
    for (int i = 0; i < N; i++) {
        int64_t a = codes_of(factors)[i] - 1, b = count == 2 ? codes_of(factors + 1)[i] - 1 : 0;
        if (a >= 0 && b >= 0) mix->x[(mix->columns + a + b * (factors->levels - 1)) * N + i] = 1;
    }
    ASSERT_OK(pirls_data_add_interaction(mix->data, factors, count, doubles(NULL, 0), 1, &error));
    mix->columns = pirls_data_columns(mix->data);
}

/* `pattern` has a character for each column: x if it is aliased. */
static void assert_aliased(const mix *mix, const char *pattern) {
    pirls_response response = {.y = doubles(draw_counts(mix), N)};
    const pirls_fit *fit = assert_fits_as_dense(mix, make_family("poisson", NULL), response);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    char found[MOST + 1] = {0};
    for (int64_t j = 0; j < mix->columns; j++) found[j] = isnan(pirls_fit_coef(fit)[j]) ? 'x' : '.';
    ck_assert_str_eq(found, pattern);
}

BACKEND_LOOP(an_empty_level_is_aliased, 2) {
    static const int empty[] = {2, 0};
    pirls_factor factor = cycling(N, 1, 5, 7);
    for (int i = 0; i < N; i++) codes_of(&factor)[i] += codes_of(&factor)[i] >= empty[_i];
    mix mix = start_with_intercept();
    add_term(&mix, &factor, 1);
    /* Without reference rows the levels add up to the intercept, and the last in use goes. */
    assert_aliased(&mix, _i ? ".....xx" : "..x...x");
}

BACKEND_LOOP(a_nested_factor_is_aliased_left_to_right, 2) {
    const pirls_factor factors[] = {cycling(N, 3, 3, 3), cycling(N, 1, 9, 9)};
    mix mix = start_with_intercept();
    add_term(&mix, &factors[_i], 1);
    add_term(&mix, &factors[1 - _i], 1);
    assert_aliased(&mix, _i ? ".........xx" : ".......x..x");
}

BACKEND_TEST(an_empty_cell_is_aliased) {
    const pirls_factor factors[] = {cycling(N, 1, 4, 4), cycling(N, 4, 3, 3)};
    for (int i = 0; i < N; i++)
        if (codes_of(factors)[i] == 2 && codes_of(factors + 1)[i] == 1) codes_of(factors)[i] = 0;
    mix mix = start_with_intercept();
    add_term(&mix, factors, 1);
    add_term(&mix, factors + 1, 1);
    add_term(&mix, factors, 2);
    assert_aliased(&mix, ".......x....");
}

BACKEND_TEST(a_level_with_only_zero_counts_is_separation) {
    const pirls_factor factors[] = {cycling(N, 1, 6, 6), cycling(N, 6, 4, 4)};
    mix mix = start_with_intercept();
    add_term(&mix, factors, 1);
    add_term(&mix, factors + 1, 1);
    double *y = draw_counts(&mix);
    for (int i = 4; i < N; i += 6) y[i] = 0;
    const pirls_fit *fit = assert_fits_as_dense(&mix, make_family("poisson", NULL),
                                                (pirls_response){.y = doubles(y, N)});
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_SEPARATION);
    for (int j = 0; j < mix.columns; j++)
        ck_assert(j == 4 ? pirls_fit_coef(fit)[j] == -INFINITY : isfinite(pirls_fit_coef(fit)[j]));
    int64_t count = 0;
    const int64_t *rows = pirls_fit_flagged_rows(fit, &count);
    ck_assert_int_eq(count, N / 6);
    for (int64_t k = 0; k < count; k++) ck_assert_int_eq(rows[k], 6 * k + 4);
}

/* Least squares on two crossed factors leaves residuals that add up to zero in every level. The
 * reference backend would expand the table. */
TEST_IN(five_thousand_coefficients_fit, PART_CPU | PART_GPU, 1) {
    enum { ROWS = 30000, A = 4900, B = 101 };
    const pirls_factor factors[] = {cycling(ROWS, 1, A, A), cycling(ROWS, 1, B, B)};
    double *y = DOUBLES(ROWS), *mu = DOUBLES(ROWS), *totals = DOUBLES(A + B);
    pirls_data *data = make_data(ROWS);
    for (int i = 0; i < ROWS; i++) {
        codes_of(factors + 1)[i] = (int32_t)gsl_rng_uniform_int(rng, B);
        y[i] = sin(codes_of(factors)[i]) + cos(codes_of(factors + 1)[i]) + gsl_ran_ugaussian(rng);
    }
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    for (int k = 0; k < 2; k++) ASSERT_OK(pirls_data_add_factor(data, factors + k, &error));
    const pirls_family *family = make_family("gaussian", NULL);
    const pirls_fit *fit = make_fit(data, family, (pirls_response){.y = doubles(y, ROWS)}, NULL);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ck_assert_int_eq(pirls_fit_rank(fit), 5000);
    ASSERT_OK(pirls_fit_predict(context, fit, data, family, backend, doubles(NULL, 0),
                                PIRLS_SCALE_RESPONSE, mu, NULL, &error));
    for (int i = 0; i < ROWS; i++) {
        totals[codes_of(factors)[i]] += y[i] - mu[i];
        totals[A + codes_of(factors + 1)[i]] += y[i] - mu[i];
    }
    for (int k = 0; k < A + B; k++) ASSERT_NEAR(totals[k], 0, 1e-8);
    ASSERT_NEAR(pirls_fit_dispersion(fit), 1, 0.05);
}

/* ---- Bad input ------------------------------------------------------------------------------- */

#define ASSERT_POSITION(at_row, at_column)                                                         \
    ck_assert(error.row == (at_row) && error.column == (at_column))

TEST_IN(a_bad_code_names_its_row_and_column, PART_COMMON, 6) {
    int64_t row = _i % 2 ? 700 : N - 1;
    double *codes = DOUBLES(N);
    for (int i = 0; i < N; i++) codes[i] = 1 + i % 4;
    codes[row] = _i % 2 ? 0 : 5;
    pirls_factor factor = {narrowed(codes, N, PIRLS_INT32 + _i / 2), 4, 0, 1};
    mix mix = make_mix(N, "1 C2");
    ASSERT_FAILS(pirls_data_add_factor(mix.data, &factor, &error), PIRLS_ERROR_DATA,
                 "outside 1 to 4");
    ASSERT_POSITION(row, 3);
    ck_assert_int_eq(pirls_data_columns(mix.data), 3);
}

TEST_IN(a_bad_sparse_index_names_its_place, PART_COMMON, 7) {
    static const struct {
        pirls_layout layout;
        double starts[4], indices[4];
        const char *text;
        int64_t row, column;
    } cases[] = {
        {PIRLS_ROW_MAJOR, {0, 1, 3, 4}, {0, 1, 3, 2}, "column index 3", 1, 1},
        {PIRLS_ROW_MAJOR, {0, 1, 3, 4}, {0, 2, 1, 2}, "out of order", 1, 2},
        {PIRLS_ROW_MAJOR, {0, 3, 2, 4}, {0, 1, 2, 2}, "from 3 to 2", 1, 1},
        {PIRLS_ROW_MAJOR, {0, 1, 3, 5}, {0, 1, 2, 2}, "from 3 to 5", 2, 1},
        {PIRLS_COLUMN_MAJOR, {0, 1, 3, 4}, {0, 1, 2, -1}, "row index -1", -1, 3},
        {PIRLS_COLUMN_MAJOR, {0, 1, 3, 4}, {0, 2, 2, 1}, "repeated", 2, 2},
        {PIRLS_COLUMN_MAJOR, {1, 1, 3, 4}, {0, 1, 2, 2}, "from 1 to 1", -1, 1},
    };
    mix mix = make_mix(3, "1");
    pirls_array starts = narrowed(cases[_i].starts, 4, PIRLS_INT64);
    pirls_array indices = narrowed(cases[_i].indices, 4, PIRLS_INT32);
    ASSERT_FAILS(pirls_data_add_sparse(mix.data, starts, indices, doubles(DOUBLES(4), 4), 3,
                                       cases[_i].layout, &error),
                 PIRLS_ERROR_DATA, cases[_i].text);
    ASSERT_POSITION(cases[_i].row, cases[_i].column);
}

BACKEND_LOOP(a_bad_sparse_value_names_its_row_and_column, 2) {
    enum { SIZE = 40 };
    double *line = DOUBLES(SIZE + 1), *values = DOUBLES(SIZE);
    for (int k = 0; k < SIZE; k++) line[k + 1] = values[k] = k + 1;
    values[17] = NAN;
    mix mix = make_mix(SIZE, "1");
    ASSERT_OK(pirls_data_add_sparse(mix.data, narrowed(line, SIZE + 1, PIRLS_INT32),
                                    narrowed(line, SIZE, PIRLS_INT32), doubles(values, SIZE), SIZE,
                                    _i, &error));
    pirls_response response = {.y = doubles(line, SIZE)};
    pirls_options options = make_options();
    pirls_fit *fit = NULL;
    ASSERT_FAILS(pirls_fit_create(context, mix.data, make_family("poisson", NULL), &response,
                                  &options, &fit, &error),
                 PIRLS_ERROR_DATA, "row 17");
    ASSERT_POSITION(17, 18);
}
