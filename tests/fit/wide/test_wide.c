/* The iterative solver against the direct one, and designs that only it can take. */
#include <string.h>

#include "support/harness.h"

/* A random matrix, both by rows and by columns, with offsets of 64 bits. */
typedef struct sparse {
    int64_t rows, columns, entries;
    int64_t *starts[2], *indices[2]; /* by pirls_layout */
    double *values[2], *eta;
} sparse;

/* Each row has an entry in each of `fields` equal ranges of columns. */
static sparse draw_sparse(int64_t rows, int64_t columns, int64_t fields, bool ones) {
    sparse x = {rows, columns, rows * fields, .eta = DOUBLES(rows)};
    for (int k = 0; k < 2; k++) {
        x.starts[k] = scratch((k ? rows : columns) + 2, sizeof(int64_t));
        x.indices[k] = scratch(x.entries, sizeof(int64_t));
        x.values[k] = DOUBLES(x.entries);
    }
    for (int64_t k = 0, width = columns / fields; k < x.entries; k++) {
        double place = pow(gsl_rng_uniform(rng), 3) * (double)width;
        int64_t j = x.indices[1][k] = k % fields * width + (int64_t)place;
        x.values[1][k] = ones ? 1 : gsl_ran_ugaussian(rng);
        x.eta[k / fields] += 0.3 * sin((double)j) * x.values[1][k];
        x.starts[1][k / fields + 1] = k + 1;
        x.starts[0][j + 2]++;
    }
    for (int64_t j = 0; j < columns; j++) x.starts[0][j + 2] += x.starts[0][j + 1];
    for (int64_t k = 0; k < x.entries; k++) {
        int64_t at = x.starts[0][x.indices[1][k] + 1]++;
        x.indices[0][at] = k / fields, x.values[0][at] = x.values[1][k];
    }
    return x;
}

static pirls_data *with_intercept(const sparse *x, pirls_layout layout) {
    pirls_data *data = make_data(x->rows);
    int64_t lines = layout == PIRLS_ROW_MAJOR ? x->rows : x->columns;
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    ASSERT_OK(pirls_data_add_sparse(
        data, (pirls_array){x->starts[layout], lines + 1, PIRLS_INT64, PIRLS_HOST},
        (pirls_array){x->indices[layout], x->entries, PIRLS_INT64, PIRLS_HOST},
        doubles(x->values[layout], x->entries), x->columns, layout, &error));
    return data;
}

static pirls_options ridge_options(int64_t columns, pirls_method method) {
    double *ridge = DOUBLES(columns);
    for (int64_t j = 1; j < columns; j++) ridge[j] = 1 + (double)(j % 3);
    pirls_options options = make_options();
    options.diagonal_penalty = doubles(ridge, columns);
    options.method = method;
    return options;
}

static pirls_response draw_response(int64_t rows, const double *eta, const char *family) {
    double *y = DOUBLES(rows), *weights = DOUBLES(rows), *offset = DOUBLES(rows);
    for (int64_t i = 0; i < rows; i++) {
        double mean = exp(eta[i] + (offset[i] = 0.1 * cos((double)i)));
        weights[i] = (double)(i % 7 ? 1 + i % 2 : 0);
        y[i] = !strcmp(family, "binomial")  ? gsl_ran_bernoulli(rng, mean / (1 + mean))
               : !strcmp(family, "poisson") ? gsl_ran_poisson(rng, mean)
               : !strcmp(family, "negative_binomial")
                   ? gsl_ran_poisson(rng, gsl_ran_gamma(rng, 1, 4 * mean))
                   : gsl_ran_gamma(rng, 4, mean / 4);
    }
    return (pirls_response){doubles(y, rows), doubles(weights, rows), doubles(offset, rows)};
}

/* Coefficients, with their NaN and infinities, predictions, and three kinds of covariance. */
static void assert_like_direct(const pirls_data *data, const pirls_family *family,
                               pirls_response response, pirls_options options) {
    int64_t n = pirls_data_rows(data), p = pirls_data_columns(data),
            columns[] = {0, 1, p / 2, p - 1};
    const pirls_fit *fits[2];
    double *means[2], found[2][3][16];
    int64_t *clusters = scratch(n, sizeof *clusters);
    for (int64_t i = 0; i < n; i++) clusters[i] = i % 11 * 2;
    for (int k = 0; k < 2; k++) {
        options.method = k ? PIRLS_METHOD_ITERATIVE : PIRLS_METHOD_DIRECT;
        options.backend = k ? backend : PIRLS_BACKEND_CPU;
        fits[k] = make_fit(data, family, response, &options);
        ck_assert_int_eq(pirls_fit_is_iterative(fits[k]), k);
        ck_assert_int_eq(!!isnan(pirls_fit_edf(fits[k])), k && options.diagonal_penalty.values);
        ASSERT_OK(pirls_fit_solve_edf(context, (pirls_fit *)fits[k], data, family, options.backend,
                                      &response, &error));
        ASSERT_OK(pirls_fit_check_rows(context, fits[k], data, family, options.backend, &response,
                                       &error));
        ASSERT_OK(pirls_fit_predict(context, fits[k], data, family, options.backend,
                                    response.offset, PIRLS_SCALE_RESPONSE, means[k] = DOUBLES(n),
                                    NULL, &error));
        ASSERT_OK(pirls_fit_solve_covariance(context, &(pirls_fitted){fits[k], data, response},
                                             family, options.backend, PIRLS_COVARIANCE_UNSCALED,
                                             columns, 4, found[k][0], &error));
        for (int kind = 1; kind < 3; kind++) {
            pirls_sandwich_options asked = {sizeof asked, .columns = columns, .column_count = 4};
            if (kind == 2) asked.kind = PIRLS_CLUSTERED;
            if (kind == 2) asked.clusters = (pirls_array){clusters, n, PIRLS_INT64, PIRLS_HOST};
            ASSERT_OK(pirls_fit_sandwich_with(context, fits[k], data, family, options.backend,
                                              &response, &asked, found[k][kind], &error));
        }
    }
    ck_assert_int_eq(pirls_fit_outcome(fits[1]), pirls_fit_outcome(fits[0]));
    ck_assert_int_eq(pirls_fit_rank(fits[1]), pirls_fit_rank(fits[0]));
    ASSERT_NEAR(pirls_fit_objective(fits[1]), pirls_fit_objective(fits[0]), 1e-7);
    ASSERT_NEAR(pirls_fit_null_deviance(fits[1]), pirls_fit_null_deviance(fits[0]), 1e-6);
    ASSERT_NEAR(pirls_fit_edf(fits[1]), pirls_fit_edf(fits[0]),
                options.diagonal_penalty.values ? 1e-5 : 0);
    ASSERT_NEAR(pirls_fit_dispersion(fits[1]), pirls_fit_dispersion(fits[0]), 1e-6);
    ASSERT_NEAR(pirls_fit_aic(fits[1]), pirls_fit_aic(fits[0]), 1e-4);
    for (int64_t j = 0; j < p; j++)
        ASSERT_NEAR(pirls_fit_coef(fits[1])[j], pirls_fit_coef(fits[0])[j], 1e-7);
    for (int64_t i = 0; i < n; i++)
        if (pirls_fit_outcome(fits[0]) == PIRLS_CONVERGED || i % 7)
            ASSERT_NEAR(means[1][i], means[0][i], 1e-7 * (1 + fabs(means[0][i])));
    for (int k = 0; k < 3 * 16; k++)
        ASSERT_NEAR(found[1][k / 16][k % 16], found[0][k / 16][k % 16],
                    1e-7 * (1 + fabs(found[0][k / 16][k % 16])));
}

BACKEND_LOOP(a_ridge_by_conjugate_gradients_is_the_direct_one, 6) {
    static const char *const pairs[][2] = {{"gaussian", NULL}, {"binomial", NULL},
                                           {"poisson", NULL},  {"binomial", "cauchit"},
                                           {"gamma", "log"},   {"negative_binomial", NULL}};
    const sparse x = draw_sparse(_i == 1 ? 100 : 700, 160, 5, _i % 3 == 2);
    assert_like_direct(with_intercept(&x, _i % 2), make_family(pairs[_i][0], pairs[_i][1]),
                       draw_response(x.rows, x.eta, pairs[_i][0]),
                       ridge_options(x.columns + 1, PIRLS_METHOD_AUTO));
}

/* The factors meet at random, in a ring, or in separate sets. The second number is a function of
 * the first factor, and the counts are few enough to separate some levels. */
BACKEND_LOOP(crossed_factors_have_the_coefficients_of_their_dummies, 6) {
    enum { ROWS = 700, LEVELS = 90 };
    int32_t *codes = scratch(2L * ROWS, sizeof *codes);
    double *x = DOUBLES(2L * ROWS), *eta = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) {
        int a = codes[i] = (int)gsl_rng_uniform_int(rng, LEVELS);
        int step = (int)gsl_rng_uniform_int(rng, _i % 3 == 0 ? LEVELS : _i % 3 == 1 ? 2 : 6);
        codes[ROWS + i] = (_i % 3 == 2 ? a / 9 * 9 + step : a + step) % LEVELS;
        x[i] = gsl_ran_ugaussian(rng), x[ROWS + i] = cos(a);
        eta[i] = 0.3 * x[i] + sin(a) - 0.5;
    }
    pirls_data *data = make_data(ROWS);
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    ASSERT_OK(pirls_data_add_matrix(data, doubles(x, 2L * ROWS), 2, PIRLS_COLUMN_MAJOR, 0, &error));
    for (int64_t k = 0; k < 2; k++)
        ASSERT_OK(pirls_data_add_factor(
            data, &(pirls_factor){{codes + k * ROWS, ROWS, PIRLS_INT32, PIRLS_HOST}, LEVELS, 0, 0},
            &error));
    const char *name = _i < 3 ? "gaussian" : "poisson";
    assert_like_direct(data, make_family(name, NULL), draw_response(ROWS, eta, name),
                       make_options());
}

/* Exporters and importers by year, and their pairs, in each order. Some of the rows are missing. */
BACKEND_LOOP(three_factors_lose_the_levels_that_their_dummies_do, 3) {
    enum { PLACES = 9, YEARS = 4, ROWS = PLACES * PLACES * YEARS };
    int32_t *codes = scratch(3L * ROWS, sizeof *codes);
    double *eta = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) {
        int pair = codes[i] = i / YEARS;
        codes[ROWS + i] = pair / PLACES * YEARS + i % YEARS;
        codes[2 * ROWS + i] = pair % PLACES * YEARS + i % YEARS;
        eta[i] = sin(pair);
    }
    pirls_data *data = make_data(ROWS);
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    for (int64_t k = _i; k < _i + 3; k++) {
        const pirls_array own = {codes + k % 3 * ROWS, ROWS, PIRLS_INT32, PIRLS_HOST};
        ASSERT_OK(pirls_data_add_factor(
            data, &(pirls_factor){own, k % 3 ? PLACES * YEARS : PLACES * PLACES, 0, 0}, &error));
    }
    assert_like_direct(data, make_family("gaussian", NULL), draw_response(ROWS, eta, "gaussian"),
                       make_options());
}

/* Its optimum is checked by the gradient, which for Poisson counts is X'w (y - mu). */
TEST_IN(a_design_past_any_gram_matrix_is_fitted_unasked, PART_CPU | PART_GPU, 2) {
    const sparse x = draw_sparse(4500, _i ? 140000 : 40000, 20, _i);
    const pirls_data *data = with_intercept(&x, _i);
    const pirls_family *family = make_family("poisson", NULL);
    const pirls_response response = {.y = draw_response(x.rows, x.eta, "poisson").y};
    pirls_options options = ridge_options(x.columns + 1, PIRLS_METHOD_AUTO);
    for (int64_t j = 0; j <= x.columns; j++) ((double *)options.diagonal_penalty.values)[j] *= 30;
    const pirls_fit *fits[2];
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_context_set_threads(context, 1 + 2 * k, &error));
        fits[k] = make_fit(data, family, response, &options);
    }
    const double *coef = pirls_fit_coef(fits[0]), *y = response.y.values;
    ck_assert_int_eq(pirls_fit_outcome(fits[0]), PIRLS_CONVERGED);
    ck_assert(memcmp((const char *)coef, (const char *)pirls_fit_coef(fits[1]), 8 * x.columns) ==
              0);
    ck_assert(isnan(pirls_fit_aic(fits[0])) && isnan(pirls_fit_se(fits[0])[0]));

    int64_t size = pirls_fit_save(fits[0], NULL, 0);
    void *bytes = scratch(size, 1);
    pirls_fit *loaded = NULL;
    (void)pirls_fit_save(fits[0], bytes, size);
    ASSERT_FAILS(pirls_fit_load(bytes, size - 8, &loaded, &error), PIRLS_ERROR_DATA, "whole");
    ASSERT_OK(pirls_fit_load(bytes, size, &loaded, &error));
    defer((void (*)(void *))pirls_fit_destroy, loaded);
    double *mu = DOUBLES(x.rows), *pull = DOUBLES(x.columns), one = 0;
    ASSERT_OK(pirls_fit_predict(context, loaded, data, family, backend, (pirls_array){0},
                                PIRLS_SCALE_RESPONSE, mu, NULL, &error));
    for (int64_t k = 0; k < x.entries; k++)
        pull[x.indices[1][k]] += x.values[1][k] * (y[k / 20] - mu[k / 20]);
    for (int64_t j = 0; j < x.columns; j++)
        one = fmax(one, fabs(pull[j] - 30 * (double)(1 + (j + 1) % 3) * coef[j + 1]));
    ASSERT_NEAR(one, 0, 1e-4);

    ASSERT_FAILS(
        pirls_fit_covariance_of(loaded, PIRLS_COVARIANCE_SCALED, &(int64_t){0}, 1, &one, &error),
        PIRLS_ERROR_ARGUMENT, "holds no covariance");
    ASSERT_FAILS(pirls_fit_diagnose(context, loaded, data, family, backend, &response,
                                    PIRLS_LEVERAGE, mu, &error),
                 PIRLS_ERROR_ARGUMENT, "leverages");
    options.method = PIRLS_METHOD_DIRECT;
    ASSERT_FAILS(try_fit(data, family, response, &options), PIRLS_ERROR_LIMIT, " GB");
    ASSERT_FAILS(try_fit(data, family, response, NULL), PIRLS_ERROR_LIMIT, "no penalty");
}

BACKEND_TEST(a_value_that_is_not_finite_is_named) {
    const sparse x = draw_sparse(50, 40, 4, false);
    x.values[1][4L * 17] = NAN;
    const pirls_options options = ridge_options(x.columns + 1, PIRLS_METHOD_ITERATIVE);
    ASSERT_FAILS(try_fit(with_intercept(&x, PIRLS_ROW_MAJOR), make_family("poisson", NULL),
                         draw_response(x.rows, x.eta, "poisson"), &options),
                 PIRLS_ERROR_DATA, "row 17");
}

/* The optimality conditions of a Poisson elastic net, in every column. */
static void assert_on_path(const sparse *x, const double *y, const pirls_path *path, int64_t at,
                           double ratio) {
    const double *coef = pirls_path_coef(path) + at * (x->columns + 1);
    int64_t each = x->entries / x->rows;
    double *pull = DOUBLES(x->columns), strength = pirls_path_lambdas(path)[at] * (double)x->rows;
    double total = 0, worst = 0;
    for (int64_t i = 0; i < x->rows; i++) {
        double eta = coef[0];
        for (int64_t k = i * each; k < (i + 1) * each; k++)
            eta += x->values[1][k] * coef[1 + x->indices[1][k]];
        for (int64_t k = i * each; k < (i + 1) * each; k++)
            pull[x->indices[1][k]] += x->values[1][k] * (y[i] - exp(eta));
        total += y[i] - exp(eta);
    }
    for (int64_t j = 0; j < x->columns; j++) {
        double beta = coef[j + 1], slope = pull[j] - (1 - ratio) * strength * beta;
        worst = fmax(worst, beta == 0 ? fabs(slope) - ratio * strength
                                      : fabs(slope - copysign(ratio * strength, beta)));
    }
    ck_assert_int_eq(pirls_path_outcome(path, at), PIRLS_CONVERGED);
    ASSERT_NEAR(fmax(worst, fabs(total)), 0, 1e-6);
}

/* Its working set starts narrow, and ends with many hundreds of columns. */
TEST_IN(a_path_past_any_gram_matrix_is_optimal, PART_CPU | PART_GPU, 2) {
    const sparse x = draw_sparse(1500, 40000, 10, _i);
    const pirls_data *data = with_intercept(&x, _i);
    const pirls_response response = {.y = draw_response(x.rows, x.eta, "poisson").y};
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.backend = backend;
    options.l1_ratio = _i ? 0.5 : 1;
    options.lambda_count = 8;
    options.lambda_min_ratio = 0.03;
    options.fold_count = _i ? 2 : 0;
    pirls_path *paths[2];
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_context_set_threads(context, 1 + 2 * k, &error));
        ASSERT_OK(pirls_path_create(context, data, make_family("poisson", NULL), &response,
                                    &options, &paths[k], &error));
        defer((void (*)(void *))pirls_path_destroy, paths[k]);
    }
    for (int at = 0; at < 8; at++)
        assert_on_path(&x, response.y.values, paths[0], at, options.l1_ratio);
    ck_assert_int_gt(pirls_path_nonzero(paths[0])[7], 512);
    ck_assert(memcmp((const char *)pirls_path_coef(paths[0]),
                     (const char *)pirls_path_coef(paths[1]),
                     sizeof(double[8]) * (x.columns + 1)) == 0);
}
