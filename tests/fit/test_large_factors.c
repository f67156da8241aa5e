/* Fits that eliminate a factor: when they do, at sizes that are shared out, and what they keep. */
#include <string.h>

#include "support/faults.h"
#include "support/zips.h"

/* An intercept, a number, a factor of `others` levels and one of `levels`, with Gaussian noise. */
typedef struct crossed {
    pirls_data *data;
    pirls_response response;
} crossed;

static crossed make_crossed(int64_t rows, int64_t others, int64_t levels, int64_t nested) {
    double *x = DOUBLES(rows), *y = DOUBLES(rows);
    int32_t *codes = scratch(2 * rows, sizeof *codes);
    for (int64_t i = 0; i < rows; i++) {
        x[i] = gsl_ran_ugaussian(rng);
        y[i] = x[i] + gsl_ran_ugaussian(rng);
        codes[rows + i] = (int32_t)(i % levels);
        codes[i] =
            (int32_t)(i % levels < nested ? 1 + i % levels % 3
                                          : 4 + (int64_t)gsl_rng_uniform_int(rng, others - 4));
    }
    pirls_data *data = make_data(rows);
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    ASSERT_OK(pirls_data_add_column(data, doubles(x, rows), 1, &error));
    for (int k = 0; k < 2; k++) {
        const pirls_factor factor = {
            {codes + k * rows, rows, PIRLS_INT32, PIRLS_HOST}, k ? levels : others, k ? 0 : 4, 0};
        ASSERT_OK(pirls_data_add_factor(data, &factor, &error));
    }
    return (crossed){data, {.y = doubles(y, rows)}};
}

static pirls_fit *fit_crossed(crossed c, const pirls_options *options) {
    return make_fit(c.data, make_family("gaussian", NULL), c.response, options);
}

/* A penalty that is not diagonal on two levels rules elimination out, and is too small to count. */
static pirls_options coupling(int64_t p) {
    static const double matrix[] = {1e-290, 1e-290, 1e-290, 1e-290};
    int64_t *columns = scratch(2, sizeof *columns);
    columns[0] = p - 2, columns[1] = p - 1;
    pirls_options options = make_options();
    options.penalty = doubles(matrix, 4);
    options.penalty_columns = (pirls_array){columns, 2, PIRLS_INT64, PIRLS_HOST};
    return options;
}

/* The first meets few levels of the other factor in each of its own, and the second meets all. */
TEST_IN(a_wide_factor_is_eliminated_unasked, PART_CPU | PART_GPU, 2) {
    crossed c = make_crossed(2000, _i ? 9 : 140, 531, 20);
    pirls_options dense = coupling(pirls_data_columns(c.data));
    const pirls_fit *fit = fit_crossed(c, NULL), *expected = fit_crossed(c, &dense);
    ck_assert_int_eq(pirls_fit_eliminated(fit, NULL), 530);
    ck_assert_int_eq(pirls_fit_eliminated(expected, NULL), 0);
    ck_assert_int_eq(pirls_fit_rank(fit), pirls_fit_columns(fit) - 4);
    assert_same_results(fit, expected, 1e-9);
}

CPU_TEST(a_narrow_factor_is_not) {
    ck_assert_int_eq(pirls_fit_eliminated(fit_crossed(make_crossed(900, 9, 200, 0), NULL), NULL),
                     0);
}

CPU_TEST(threads_change_no_bit_of_the_levels) {
    crossed c = make_crossed(120000, 9, 40000, 300);
    const pirls_fit *fits[2];
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_context_set_threads(context, 1 + 2 * k, &error));
        fits[k] = fit_crossed(c, NULL);
    }
    int64_t p = pirls_data_columns(c.data);
    ck_assert(memcmp(pirls_fit_coef(fits[0]), pirls_fit_coef(fits[1]), 8 * p) == 0);
    ck_assert(memcmp(pirls_fit_se(fits[0]), pirls_fit_se(fits[1]), 8 * p) == 0);
    ck_assert_int_lt(pirls_fit_save(fits[0], NULL, 0), 8 * p * (10 + 13));
    ASSERT_FAILS(pirls_fit_covariance_of(fits[0], PIRLS_COVARIANCE_SCALED, NULL, p, NULL, &error),
                 PIRLS_ERROR_LIMIT, "40009 columns would take 12.8 GB");
}

CPU_TEST(what_rules_out_elimination_is_named) {
    crossed c = make_crossed(50, 9, 40000, 0);
    const pirls_family *family = make_family("gaussian", NULL);
    int64_t p = pirls_data_columns(c.data);
    pirls_options options = coupling(p);
    ASSERT_FAILS(try_fit(c.data, family, c.response, &options), PIRLS_ERROR_LIMIT, "not diagonal");
    ck_assert_int_eq(error.column, 10);
    ((int64_t *)options.penalty_columns.values)[1] = p;
    ASSERT_FAILS(try_fit(c.data, family, c.response, &options), PIRLS_ERROR_ARGUMENT,
                 "penalty_columns");
    options = make_options();
    pirls_smooth smooth = {doubles((const double[]){1, 0, 0, 1}, 4), 9, 2};
    options.smooths = &smooth;
    options.smooth_count = 1;
    ASSERT_FAILS(try_fit(c.data, family, c.response, &options), PIRLS_ERROR_LIMIT, "selected");
    double *diagonal = DOUBLES(p);
    smooth.first = 8, diagonal[20] = 1;
    options.select = PIRLS_GCV;
    options.diagonal_penalty = doubles(diagonal, p);
    ASSERT_FAILS(try_fit(c.data, family, c.response, &options), PIRLS_ERROR_LIMIT, "GCV");
}

TEST_IN(listed_columns_have_their_part_of_a_saved_covariance, PART_CPU, 2) {
    zips z = zips_draw("1xsZu", sample_pair("gamma", "log"), 300, true);
    const pirls_fit *fit = zips_fit(&z, NULL, _i);
    int64_t p = pirls_fit_columns(fit), length = pirls_fit_save(fit, NULL, 0);
    char *bytes = scratch(length, 1);
    pirls_fit *loaded = NULL;
    pirls_fit_save(fit, bytes, length);
    ASSERT_FAILS(pirls_fit_load(bytes, length - 8, &loaded, &error), PIRLS_ERROR_DATA,
                 "not a whole");
    ASSERT_OK(pirls_fit_load(bytes, length, &loaded, &error));
    defer((void (*)(void *))pirls_fit_destroy, loaded);
    assert_same_results(loaded, fit, 0);

    enum { COUNT = 6 };
    const int64_t columns[COUNT] = {p - 1, 7, 1, p - 2, 7, 0};
    void (*const writers[])(const pirls_fit *, double *) = {
        pirls_fit_covariance, pirls_fit_unscaled_covariance, pirls_fit_finite_covariance};
    double *whole = DOUBLES(p * p), part[COUNT * COUNT];
    for (pirls_covariance kind = 0; kind <= PIRLS_COVARIANCE_FINITE; kind++) {
        writers[kind](fit, whole);
        ASSERT_OK(pirls_fit_covariance_of(loaded, kind, columns, COUNT, part, &error));
        for (int k = 0; k < COUNT * COUNT; k++)
            ASSERT_NEAR(part[k], whole[columns[k / COUNT] * p + columns[k % COUNT]], 1e-15);
    }
    ASSERT_FAILS(pirls_fit_covariance_of(fit, PIRLS_COVARIANCE_SCALED, &p, 1, part, &error),
                 PIRLS_ERROR_ARGUMENT, "no column");
}

CPU_TEST(fits_with_eliminated_levels_are_compared) {
    zips z[3] = {zips_draw("1Zx", sample_pair("poisson", "log"), 300, true)};
    z[1] = z[2] = z[0];
    z[1].terms = "1uxZ", z[2].terms = "1uxN";
    pirls_fitted fitted[3];
    for (int k = 0; k < 3; k++) {
        z[k].data = zips_design(&z[k], 0, 300);
        fitted[k] =
            (pirls_fitted){zips_fit(&z[k], NULL, true), z[k].data, sample_response(&z[k].s)};
    }
    double statistic = 0, df = 0;
    ASSERT_OK(pirls_fit_compare_nested(context, &fitted[0], &fitted[1], z->s.family, backend,
                                       &statistic, &df, &error));
    ASSERT_NEAR(df, 1, 0);
    ASSERT_FAILS(pirls_fit_compare_nested(context, &fitted[0], &fitted[2], z->s.family, backend,
                                          &statistic, &df, &error),
                 PIRLS_ERROR_ARGUMENT, "not nested");
}

/* This fit whitens, centres, reorders its aliases and has a penalty. */
CPU_TEST(each_allocation_of_an_eliminated_fit_may_fail) {
    zips z = zips_draw("1sxuyYZa", sample_pair("gaussian", "identity"), 200, true);
    int64_t p = pirls_data_columns(z.data);
    double *diagonal = DOUBLES(p);
    diagonal[4] = 1;
    pirls_options options = make_options();
    options.diagonal_penalty = doubles(diagonal, p);
    const pirls_response response = sample_response(&z.s);
    pirls_fit *expected = zips_fit(&z, &options, true), *fit = NULL;
    watch_host_memory();
    for (int64_t k = 1, held = host_memory.held; !fit; k++) {
        ck_assert_int_le(host_memory.held, held);
        meter_arm(&host_memory, k, k);
        pirls_status status =
            pirls_fit_create(context, z.data, z.s.family, &response, &options, &fit, &error);
        if (!fit) ASSERT_FAILS(status, PIRLS_ERROR_MEMORY, "host memory");
    }
    defer((void (*)(void *))pirls_fit_destroy, fit);
    assert_same_results(fit, expected, 0);
}
