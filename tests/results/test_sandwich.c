/* Sandwiches and variances by row: with a factor eliminated, in batches, and on any threads. */
#include <string.h>

#include "base/context.h"
#include "support/batches.h"
#include "support/zips.h"

enum { ROWS = 600, CLUSTERS = 37, KINDS = PIRLS_CLUSTERED + 1 };

static const struct {
    const char *terms;
    bool gaps;
    double tolerance;
} models[] = {{"1xZg", false, 1e-9}, {"xgA", true, 1e-9},   {"1sIxd", true, 1e-9},
              {"1xN", false, 1e-9},  {"A", false, 1e-9},    {"1yYZ", false, 1e-6},
              {"1Ztx", false, 1e-6}, {"1uZa", false, 1e-5}, {"1cZk", true, 1e-9}};
enum { MODELS = sizeof models / sizeof *models };

static pirls_array deal(int64_t rows, int64_t count, int64_t step) {
    int32_t *labels = scratch(rows, sizeof *labels);
    for (int64_t i = 0; i < rows; i++) labels[i] = (int32_t)(i * 7 % count * step);
    return (pirls_array){labels, rows, PIRLS_INT32, PIRLS_HOST};
}

static pirls_sandwich_options options_of(int kind, pirls_array clusters) {
    pirls_sandwich_options options = PIRLS_SANDWICH_OPTIONS_INIT;
    options.kind = (pirls_sandwich)kind;
    if (kind == PIRLS_CLUSTERED) options.clusters = clusters;
    return options;
}

static double *sandwich(const zips *z, const pirls_fit *fit, pirls_sandwich_options options) {
    const pirls_response response = sample_response(&z->s);
    int64_t count = options.columns ? options.column_count : pirls_fit_columns(fit);
    double *covariance = DOUBLES(count * count);
    ASSERT_OK(pirls_fit_sandwich_with(context, fit, z->data, z->s.family, backend, &response,
                                      &options, covariance, &error));
    return covariance;
}

static bool is_near(double value, double expected, double bound) {
    return fabs(value - expected) <= bound || (isnan(value) && isnan(expected));
}

/* `matrix` is of the listed columns, or of all p. */
static void assert_part(const double *matrix, const int64_t *columns, int64_t count,
                        const double *whole, int64_t p, double tolerance) {
    for (int64_t k = 0; k < count * count; k++) {
        int64_t i = columns ? columns[k % count] : k % count;
        int64_t j = columns ? columns[k / count] : k / count;
        if (!is_near(matrix[k], whole[j * p + i],
                     tolerance * sqrt(whole[i * p + i] * whole[j * p + j])))
            ck_abort_msg("(%d, %d) is %.12g, not %.12g", (int)i, (int)j, matrix[k],
                         whole[j * p + i]);
    }
}

/* Errors of the means, leverages, and the influence on each coefficient. */
static double *by_row(const zips *z, const pirls_fit *fit, const pirls_data *data) {
    const pirls_response response = sample_response(&z->s);
    int64_t n = z->s.n;
    double *out = DOUBLES((2 + pirls_fit_columns(fit)) * n);
    ASSERT_OK(pirls_fit_predict(context, fit, data, z->s.family, backend, response.offset,
                                PIRLS_SCALE_RESPONSE, DOUBLES(n), out, &error));
    ASSERT_OK(pirls_fit_influence(context, fit, data, z->s.family, backend, &response, out + n,
                                  NULL, out + 2 * n, &error));
    return out;
}

static void assert_same_by_row(const double *values, const double *expected, const pirls_fit *fit,
                               double tolerance) {
    for (int64_t k = 0; k < (2 + pirls_fit_columns(fit)) * ROWS; k++) {
        double size = k / ROWS < 2 ? expected[k] : pirls_fit_se(fit)[k / ROWS - 2];
        if (!is_near(values[k], expected[k], tolerance * size))
            ck_abort_msg("value %d is %.12g, not %.12g", (int)k, values[k], expected[k]);
    }
}

/* With gaps, one zip code is separated too. */
static zips draw(int model) {
    zips z =
        zips_draw(models[model].terms, sample_pair("poisson", "log"), ROWS, models[model].gaps);
    for (int64_t i = 0; models[model].gaps && i < ROWS; i++)
        if (z.zip[i] == z.zip[0]) z.s.y[i] = 0, z.s.weights[i] = 1;
    return z;
}

BACKEND_LOOP(eliminating_a_factor_changes_no_sandwich_or_leverage, MODELS) {
    const zips z = draw(_i);
    const pirls_fit *fit = zips_fit(&z, NULL, true), *dense = zips_fit(&z, NULL, false);
    const int64_t p = pirls_fit_columns(fit), columns[] = {p - 1, 9, 0, 17, 9};
    for (int kind = 0; kind < KINDS; kind++) {
        pirls_sandwich_options options = options_of(kind, deal(ROWS, CLUSTERS, 1));
        const double *whole = sandwich(&z, dense, options);
        assert_part(sandwich(&z, fit, options), NULL, p, whole, p, models[_i].tolerance);
        options.columns = columns, options.column_count = kind % 2 ? 1 : 5;
        assert_part(sandwich(&z, fit, options), columns, options.column_count, whole, p,
                    models[_i].tolerance);
        assert_part(sandwich(&z, dense, options), columns, options.column_count, whole, p, 0);
    }
    assert_same_by_row(by_row(&z, fit, z.data), by_row(&z, dense, z.data), dense,
                       models[_i].tolerance);
}

BACKEND_TEST(the_levels_of_a_fit_may_come_as_a_matrix_for_its_rows_but_not_its_sandwich) {
    const zips z = draw(0);
    const pirls_fit *fit = zips_fit(&z, NULL, true);
    const pirls_response response = sample_response(&z.s);
    int64_t p = pirls_fit_columns(fit);
    double *x = DOUBLES(ROWS * p);
    pirls_data_expand(z.data, 0, ROWS, x, ROWS);
    const pirls_data *matrix = make_dense(x, ROWS, p);
    assert_same_by_row(by_row(&z, fit, matrix), by_row(&z, fit, z.data), fit, 1e-12);
    ASSERT_FAILS(pirls_fit_sandwich_with(context, fit, matrix, z.s.family, backend, &response, NULL,
                                         DOUBLES(p * p), &error),
                 PIRLS_ERROR_ARGUMENT, "lacks the factor");
}

static batches *cut_zips(const zips *z, pirls_array clusters) {
    batches *all = cut_sample(&z->s);
    for (int k = 0; k < BATCHES; k++) {
        pirls_batch *batch = &all->batch[k];
        int64_t first = batch_start(z->s.n, k), rows = batch_start(z->s.n, k + 1) - first;
        if (rows) batch->data = zips_design(z, first, rows);
        batch->clusters =
            (pirls_array){(const int32_t *)clusters.values + first, rows, PIRLS_INT32, PIRLS_HOST};
        ASSERT_OK(pirls_part_create(context, batch->data, z->s.family, &batch->response, backend,
                                    &all->parts[k], &error));
        pirls_part_set_clusters(all->parts[k], batch->clusters);
    }
    return all;
}

static pirls_status from_batches(batches *all, int way, const pirls_fit *fit, int kind,
                                 double *out) {
    const pirls_sandwich_options options = options_of(kind, (pirls_array){0});
    all->passes = 0;
    return way == AS_SOURCE
               ? pirls_fit_sandwich_from_source(context, fit, read_batch, all, all->family, backend,
                                                &options, out, &error)
               : pirls_fit_sandwich_from_parts(context, fit, all->count, ask_part, all, all->family,
                                               &options, out, &error);
}

BACKEND_LOOP(a_sandwich_adds_over_batches, 4) {
    static const int chosen[] = {0, 1, 5, 5};
    const zips z = draw(chosen[_i]);
    const pirls_fit *fit = zips_fit(&z, NULL, _i % 2);
    const pirls_array clusters = deal(ROWS, CLUSTERS, 3);
    batches *all = cut_zips(&z, clusters);
    int64_t p = pirls_fit_columns(fit);
    double *covariance = DOUBLES(p * p);
    for (int kind = PIRLS_HC1; kind < KINDS; kind++) {
        ASSERT_OK(from_batches(all, (_i + kind) % WAYS, fit, kind, covariance));
        assert_part(covariance, NULL, p, sandwich(&z, fit, options_of(kind, clusters)), p,
                    _i < 2 ? 1e-11 : 1e-7);
        if (_i < 2 || kind == PIRLS_CLUSTERED) ck_assert_int_eq(all->passes, 1);
    }
}

CPU_TEST(batches_must_be_those_that_were_fitted_with_clusters_that_are_numbered) {
    const zips z = draw(0);
    const pirls_fit *fit = zips_fit(&z, NULL, false);
    pirls_array clusters = deal(ROWS, CLUSTERS, 1);
    batches *all = cut_zips(&z, clusters);
    double *out = DOUBLES(pirls_fit_columns(fit) * pirls_fit_columns(fit));
    int32_t *label = (int32_t *)clusters.values + 400;
    *label = -1;
    ASSERT_FAILS(from_batches(all, AS_PARTS, fit, PIRLS_CLUSTERED, out), PIRLS_ERROR_DATA, "is -1");
    ck_assert_int_eq(error.row, 400);
    *label = ROWS;
    ASSERT_FAILS(from_batches(all, AS_SOURCE, fit, PIRLS_CLUSTERED, out), PIRLS_ERROR_DATA,
                 "number the clusters from 0");
    all->batch[1].clusters = (pirls_array){0};
    ASSERT_FAILS(from_batches(all, AS_SOURCE, fit, PIRLS_CLUSTERED, out), PIRLS_ERROR_ARGUMENT,
                 "clusters");
    all->count = 4;
    ASSERT_FAILS(from_batches(all, AS_SOURCE, fit, PIRLS_HC0, out), PIRLS_ERROR_DATA,
                 "not those that were fitted");
}

/* With a cluster for each row, the sums are more than one request takes. */
CPU_TEST(clusters_of_one_row_give_hc0_in_several_passes) {
    enum { LONG = 140000 };
    const zips z = zips_draw("1xZg", sample_pair("poisson", "log"), LONG, false);
    const pirls_fit *fit = zips_fit(&z, NULL, true);
    const pirls_array clusters = deal(LONG, LONG - 1, 1);
    ((int32_t *)clusters.values)[LONG - 1] = LONG - 1;
    int64_t p = pirls_fit_columns(fit);
    batches *all = cut_zips(&z, clusters);
    double *covariance = DOUBLES(p * p);
    ASSERT_OK(from_batches(all, AS_PARTS, fit, PIRLS_CLUSTERED, covariance));
    ck_assert_int_eq(all->passes, 2);
    for (int64_t k = 0; k < p * p; k++) covariance[k] *= (LONG - 1.0) / LONG;
    assert_part(covariance, NULL, p, sandwich(&z, fit, options_of(PIRLS_HC0, clusters)), p, 1e-10);
}

CPU_TEST(threads_change_no_bit_and_no_error) {
    enum { LONG = 70001 };
    const zips z = zips_draw("1xZg", sample_pair("poisson", "log"), LONG, true);
    const pirls_fit *fit = zips_fit(&z, NULL, false);
    const pirls_response response = sample_response(&z.s);
    int64_t p = pirls_fit_columns(fit), threads = context->threads;
    double *results[2][3];
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_context_set_threads(context, k ? 7 : 1, &error));
        results[k][0] = sandwich(&z, fit, options_of(PIRLS_HC3, (pirls_array){0}));
        results[k][1] = sandwich(&z, fit, options_of(PIRLS_CLUSTERED, deal(LONG, 300, 1)));
        results[k][2] = sandwich(&z, fit, options_of(PIRLS_CLUSTERED, deal(LONG, 300, 200)));
    }
    for (int k = 0; k < 3; k++)
        ck_assert_mem_eq(results[1][k], results[0][k ? 1 : 0], p * p * sizeof(double));
    z.s.weights[LONG - 1] = z.s.weights[LONG / 2] = z.s.weights[LONG / 3] = -1;
    ASSERT_FAILS(pirls_fit_diagnose(context, fit, z.data, z.s.family, backend, &response,
                                    PIRLS_RESIDUAL_PEARSON, DOUBLES(LONG), &error),
                 PIRLS_ERROR_DATA, "negative");
    ck_assert_int_eq(error.row, LONG / 3);
    ASSERT_OK(pirls_context_set_threads(context, threads, &error));
}
