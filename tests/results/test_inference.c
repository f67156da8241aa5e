/* Tests of several coefficients, profiles, totals and held-out deviances. For least squares the
 * Wald and likelihood-ratio forms agree exactly. */
#include "support/simulate.h"

enum { N = 60, P = 4 };

static pirls_refit refit_of(const sample *s, const pirls_fit *fit, const pirls_options *options) {
    return (pirls_refit){.size = sizeof(pirls_refit),
                         .fitted = {fit, make_dense(s->x, N, P), sample_response(s)},
                         .family = s->family,
                         .options = options};
}

BACKEND_TEST(least_squares_has_one_test_and_one_interval) {
    sample s = sample_draw(sample_pair("gaussian", "identity"), N, P);
    const pirls_options options = make_options();
    const pirls_fit *fit = sample_fit(&s, &options);
    const pirls_refit refit = refit_of(&s, fit, &options);
    const int64_t columns[] = {3, 1}, starts[] = {0, 2};
    double statistic = 0, df = 0, covariance[4], limits[2], coef[2 * P];
    pirls_dropped dropped;
    ASSERT_OK(pirls_fit_drop(context, &refit, starts, columns, 1, &dropped, &error));
    ASSERT_OK(
        pirls_fit_covariance_of(fit, PIRLS_COVARIANCE_SCALED, columns, 2, covariance, &error));
    const double mixed[] = {1, 1, 2, 2, 1, -1};
    for (int k = 0; k < 4; k++) {
        const pirls_combinations tested = {sizeof tested, columns, 2,
                                           doubles(k & 1 ? mixed : NULL, 6),
                                           doubles(k & 2 ? covariance : NULL, 4)};
        ASSERT_OK(pirls_fit_wald(fit, &tested, (pirls_array){0}, &statistic, &df, &error));
        ASSERT_NEAR(statistic, dropped.statistic, 1e-9 * statistic);
        ck_assert(df == 2 && dropped.df == 2);
    }
    const double z[] = {-2, 1.5};
    ASSERT_OK(pirls_fit_profile(context, &refit, columns, z, 2, limits, coef, &error));
    for (int k = 0; k < 2; k++) {
        double se = pirls_fit_se(fit)[columns[k]], own = pirls_fit_coef(fit)[columns[k]];
        ASSERT_NEAR(limits[k], own + z[k] * se, 1e-8);
        ASSERT_NEAR(coef[columns[1 - k] + (int64_t)k * P],
                    pirls_fit_coef(fit)[columns[1 - k]] + z[k] * covariance[1] / se, 1e-8);
    }
}

BACKEND_LOOP(rows_add_up_to_the_fit, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, N, P);
    const pirls_fit *fit = sample_fit(&s, NULL);
    const pirls_fitted rows = {fit, make_dense(s.x, N, P), sample_response(&s)};
    double deviances[N], means[N], se[N], given[N], covariance[P * P], sum = 0;
    ASSERT_OK(pirls_fit_deviances(context, &rows, s.family, backend, deviances, &error));
    for (int i = 0; i < N; i++) sum += deviances[i];
    ASSERT_NEAR(sum, pirls_fit_deviance(fit), 1e-9 * sum);

    pirls_fit_covariance(fit, covariance);
    for (int k = 0; k < P * P; k++) covariance[k] *= 4;
    for (int k = 0; k < 2; k++)
        ASSERT_OK(pirls_fit_predict_with(context, fit, rows.data, s.family, backend,
                                         rows.response.offset, -1, PIRLS_SCALE_RESPONSE,
                                         doubles(k ? covariance : NULL, (int64_t)P * P), means,
                                         k ? given : se, NULL, &error));
    for (int i = 0; i < N; i++) ASSERT_NEAR(given[i], 2 * se[i], 1e-9 * se[i]);

    /* The total of one row is its prediction, and has its error. */
    double weights[N] = {[7] = 3}, total = 0, gradient[P], value = 0, error_of_total = 0;
    pirls_fitted one = rows;
    one.response.weights = doubles(weights, N);
    ASSERT_OK(pirls_fit_total(context, &one, s.family, -1, PIRLS_SCALE_RESPONSE, &total, gradient,
                              &error));
    const pirls_combinations slope = {.size = sizeof slope, .matrix = doubles(gradient, P)};
    ASSERT_OK(pirls_fit_combine(fit, &slope, &value, &error_of_total, &error));
    ASSERT_NEAR(total, 3 * means[7], 1e-10 * fabs(total));
    ASSERT_NEAR(error_of_total, 3 * se[7], 1e-9 * se[7]);
}

TEST(a_design_is_written_out) {
    const int8_t codes[] = {1, 0, 2};
    const double x[] = {0.5, 0, -2}, expected[] = {0.5, 0, -2, 1, 0, 0, 0, 0, 1};
    pirls_data *data = make_dense(x, 3, 1);
    const pirls_factor factor = {{codes, 3, PIRLS_INT8, PIRLS_HOST}, 3, 0, 0};
    ASSERT_OK(pirls_data_add_factor(data, &factor, &error));
    double matrix[9], sparse[9] = {0}, values[4];
    int64_t count = 0, rows[4], columns[4];
    ASSERT_OK(pirls_data_write(data, matrix, &error));
    ASSERT_OK(pirls_data_entries(data, &count, NULL, NULL, NULL, &error));
    ck_assert_int_eq(count, 4);
    ASSERT_OK(pirls_data_entries(data, &count, rows, columns, values, &error));
    for (int k = 0; k < count; k++) sparse[columns[k] * 3 + rows[k]] = values[k];
    for (int k = 0; k < 9; k++) ck_assert(matrix[k] == expected[k] && sparse[k] == expected[k]);
}

TEST(what_is_no_test_is_refused) {
    sample s = sample_draw(sample_pair("poisson", "log"), N, P);
    const pirls_fit *fit = sample_fit(&s, NULL);
    const int64_t columns[] = {1, 1, P}, starts[] = {0, 1};
    double statistic = 0, df = 0;
    pirls_combinations tested = {sizeof tested, columns, 2, {0}, {0}};
    ASSERT_FAILS(pirls_fit_wald(fit, &tested, (pirls_array){0}, &statistic, &df, &error),
                 PIRLS_ERROR_ARGUMENT, "repeated");
    tested.column_count = 1, tested.covariance = doubles((double[]){-1}, 1);
    ASSERT_FAILS(pirls_fit_wald(fit, &tested, (pirls_array){0}, &statistic, &df, &error),
                 PIRLS_ERROR_DATA, "indefinite");
    const pirls_refit refit = refit_of(&s, fit, NULL);
    pirls_dropped dropped;
    ASSERT_FAILS(pirls_fit_drop(context, &refit, starts, columns + 2, 1, &dropped, &error),
                 PIRLS_ERROR_ARGUMENT, "no column");
    s.y[0] += 5;
    ASSERT_FAILS(pirls_fit_drop(context, &refit, starts, columns, 1, &dropped, &error),
                 PIRLS_ERROR_DATA, "changed");
}
