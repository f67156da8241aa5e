/* What follows a fit with several predictors, against differences of likelihoods written apart. */
#include <gsl/gsl_statistics_double.h>

#include "results/joint/record.h"
#include "results/results.h"
#include "support/faults.h"
#include "support/joints.h"

enum { N = 300 };

static double *nudged(const joint_sample *s, const pirls_fit *fit, int64_t j, double by) {
    double *beta = memcpy(DOUBLES(s->columns), pirls_fit_coef(fit), s->columns * sizeof *beta);
    beta[j] += by;
    return beta;
}

/* The derivatives of the log probability of y in row i. */
static double *row_slopes(const joint_sample *s, const pirls_fit *fit, int64_t i, double y) {
    double *slopes = DOUBLES(s->columns);
    for (int64_t j = 0; j < s->columns; j++)
        slopes[j] = (joint_row(s, nudged(s, fit, j, 1e-5), i, y) -
                     joint_row(s, nudged(s, fit, j, -1e-5), i, y)) /
                    2e-5;
    return slopes;
}

static double *covariance_of(const pirls_fit *fit) {
    double *covariance = DOUBLES(pirls_fit_columns(fit) * pirls_fit_columns(fit));
    pirls_fit_covariance(fit, covariance);
    return covariance;
}

static joint_sample draw(int kind) {
    return joint_draw(kind, N, kind == ORDINAL ? "C1 F3" : "1 C1 F3",
                      kind == WEIBULL ? "1 S2" : NULL);
}

/* A count's mean is found by adding up its probabilities. */
BACKEND_LOOP(joint_predictions_have_the_errors_of_the_delta_method, ZINB + 1) {
    joint_sample s = draw(_i);
    int64_t p = s.columns, i = N - 1;
    const pirls_fit *fit = make_fit(s.data, s.family, s.response, NULL);
    double *values = DOUBLES((int64_t)JOINT_CLASSES * N), *se = DOUBLES((int64_t)JOINT_CLASSES * N),
           *covariance = covariance_of(fit);
    ASSERT_OK(pirls_fit_predict(context, fit, s.data, s.family, backend, s.response.offset,
                                PIRLS_SCALE_RESPONSE, values, se, &error));
    for (int c = 0; c < (_i == ZINB ? 1 : JOINT_CLASSES); c++) {
        double value = 0, variance = 0, *slopes = DOUBLES(p);
        for (int y = c; y < (_i == ZINB ? 400 : c + 1); y++) {
            double term = exp(joint_row(&s, pirls_fit_coef(fit), i, y)) * (_i == ZINB ? y : 1);
            const double *own = term > 1e-14 ? row_slopes(&s, fit, i, y) : NULL;
            value += term;
            for (int64_t j = 0; own && j < p; j++) slopes[j] += term * own[j];
        }
        for (int64_t k = 0; k < p * p; k++)
            variance += slopes[k / p] * covariance[k] * slopes[k % p];
        ASSERT_NEAR(values[(int64_t)c * N + i], value, 1e-10);
        ASSERT_NEAR(se[(int64_t)c * N + i], sqrt(variance), 1e-7);
    }
    if (_i != ZINB) return;
    ASSERT_OK(pirls_fit_predict_parameter(context, fit, s.data, s.family, backend,
                                          s.response.offset, 2, PIRLS_SCALE_RESPONSE, values, se,
                                          NULL, &error));
    ASSERT_NEAR(values[i], exp(pirls_fit_coef(fit)[p - 1]), 1e-12);
    ASSERT_NEAR(se[i], values[i] * pirls_fit_se(fit)[p - 1], 1e-12);
}

BACKEND_LOOP(joint_sandwiches_wrap_the_scores, JOINT_KINDS) {
    joint_sample s = draw(_i);
    int64_t p = s.columns, *labels = scratch(N, sizeof *labels);
    const pirls_fit *fit = make_fit(s.data, s.family, s.response, NULL);
    double logliks[N], *scores = DOUBLES(N * p), *bread = covariance_of(fit),
                       *sandwich = DOUBLES(p * p);
    ASSERT_OK(pirls_fit_scores(context, fit, s.data, s.family, backend, &s.response, logliks,
                               scores, &error));
    for (int64_t i = 0; i < N; i += 60) {
        const double *slopes = row_slopes(&s, fit, i, s.y[i]);
        ASSERT_NEAR(logliks[i], s.weights[i] * joint_row(&s, pirls_fit_coef(fit), i, s.y[i]),
                    1e-11);
        for (int64_t j = 0; j < p; j++)
            ASSERT_NEAR(scores[j * N + i], s.weights[i] * slopes[j], 1e-7);
    }
    for (int groups = 20; groups <= N; groups += N - 20) {
        double *sums = DOUBLES((int64_t)2 * groups), expected = 0;
        for (int64_t i = 0; i < N; i++) labels[i] = i % groups;
        for (int64_t k = 0; k < N * p; k++) {
            sums[labels[k % N]] += bread[k / N] * scores[k];
            sums[groups + labels[k % N]] += bread[(p - 1) * p + k / N] * scores[k];
        }
        for (int g = 0; g < groups; g++)
            expected += sums[g] * sums[groups + g] * (groups < N ? 20 / 19.0 : 1);
        pirls_array clusters = {groups < N ? labels : NULL, groups < N ? N : 0, PIRLS_INT64,
                                PIRLS_HOST};
        ASSERT_OK(pirls_fit_sandwich(context, fit, s.data, s.family, backend, &s.response,
                                     groups < N ? PIRLS_CLUSTERED : PIRLS_HC0, clusters, sandwich,
                                     &error));
        ASSERT_NEAR(sandwich[p - 1], expected, 1e-12);
    }
    ASSERT_FAILS(pirls_fit_sandwich(context, fit, s.data, s.family, backend, &s.response, PIRLS_HC3,
                                    (pirls_array){0}, sandwich, &error),
                 PIRLS_ERROR_ARGUMENT, "leverages");
    ASSERT_OK(pirls_fit_check_rows(context, fit, s.data, s.family, backend, &s.response, &error));
    s.y[0] = s.y[0] == 1 ? 2 : 1;
    ASSERT_FAILS(pirls_fit_check_rows(context, fit, s.data, s.family, backend, &s.response, &error),
                 PIRLS_ERROR_DATA, "changed");
}

TEST_IN(quantile_residuals_of_the_true_model_are_standard_normal, PART_CPU, JOINT_KINDS) {
    enum { ROWS = 3000 };
    joint_sample s = joint_draw(_i, ROWS, _i == ORDINAL ? "C2" : "1 C2", NULL);
    s.response.weights = (pirls_array){0};
    const pirls_fit *fit = make_fit(s.data, s.family, s.response, NULL);
    double *values = DOUBLES(ROWS);
    ASSERT_OK(pirls_fit_quantile_residuals(context, fit, s.data, s.family, backend, &s.response, 1,
                                           values, &error));
    ASSERT_NEAR(gsl_stats_mean(values, 1, ROWS), 0, 0.05);
    ASSERT_NEAR(gsl_stats_sd(values, 1, ROWS), 1, 0.05);
    ASSERT_NEAR(gsl_stats_kurtosis(values, 1, ROWS), 0, 0.35);
}

BACKEND_TEST(joint_fits_are_compared_predictor_by_predictor) {
    joint_sample s = joint_draw(ZINB, N, "1 C1", "1 C1");
    const pirls_data *x = s.mixes[0].data, *z = s.mixes[1].data;
    pirls_family *poisson = make_family("poisson", NULL);
    pirls_fitted sides[] = {{NULL, join_two(s.family, N, x, z), s.response},
                            {NULL, join_two(s.family, N, x, NULL), s.response},
                            {NULL, x, s.response},
                            {NULL, join_two(s.family, N, NULL, x), s.response}};
    for (int k = 0; k < 4; k++)
        sides[k].fit = make_fit(sides[k].data, k == 2 ? poisson : s.family, s.response, NULL);
    double statistic = 0, df = 0;
    for (int k = 1; k < 3; k++) {
        ASSERT_OK(pirls_fit_compare_nested(context, &sides[k], sides, s.family, backend, &statistic,
                                           &df, &error));
        ASSERT_NEAR(statistic,
                    2 * (pirls_fit_loglik(sides[0].fit) - pirls_fit_loglik(sides[k].fit)), 1e-9);
        ASSERT_NEAR(df, 2 * k - 1, 0);
    }
    ASSERT_FAILS(pirls_fit_compare_nested(context, &sides[3], sides, s.family, backend, &statistic,
                                          &df, &error),
                 PIRLS_ERROR_ARGUMENT, "not nested");

    /* Without a constant, the share of zeros cannot go to 0 in every row. */
    sides[0].data = join_two(s.family, N, x, make_mix(N, "C2").data);
    sides[0].fit = make_fit(sides[0].data, s.family, s.response, NULL);
    ASSERT_FAILS(pirls_fit_compare_nested(context, &sides[2], sides, s.family, backend, &statistic,
                                          &df, &error),
                 PIRLS_ERROR_ARGUMENT, "not nested");
}

/* A fit and all that follows it. */
static pirls_status use_whole(const joint_sample *s, double *values) {
    pirls_fit *fit = NULL, *loaded = NULL;
    static char bytes[1 << 14];
    pirls_options options = make_options();
    pirls_status status =
        pirls_fit_create(context, s->data, s->family, &s->response, &options, &fit, &error);
    if (status == PIRLS_OK)
        status = pirls_fit_load(bytes, pirls_fit_save(fit, bytes, sizeof bytes), &loaded, &error);
    if (status == PIRLS_OK)
        status = pirls_fit_sandwich(context, loaded, s->data, s->family, backend, &s->response,
                                    PIRLS_HC1, (pirls_array){0}, values, &error);
    if (status == PIRLS_OK)
        status = pirls_fit_predict(context, loaded, s->data, s->family, backend, s->response.offset,
                                   PIRLS_SCALE_RESPONSE, values,
                                   values + (int64_t)JOINT_CLASSES * N, &error);
    if (status == PIRLS_OK) {
        ck_assert_mem_eq(pirls_fit_se(loaded), pirls_fit_se(fit), s->columns * sizeof(double));
        ck_assert_int_eq(pirls_fit_predictor(loaded, s->columns - 1), 1);
    }
    pirls_fit_destroy(fit);
    pirls_fit_destroy(loaded);
    return status;
}

CPU_TEST(a_joint_fit_is_saved_and_survives_any_failed_allocation) {
    joint_sample s = draw(ORDINAL);
    double *values = DOUBLES((int64_t)2 * JOINT_CLASSES * N);
    ASSERT_OK(use_whole(&s, values));
    watch_host_memory();
    meter_arm(&host_memory, 0, 0);
    ASSERT_OK(use_whole(&s, values));
    for (int64_t k = host_memory.requests, held = host_memory.held; k > 0; k--) {
        meter_arm(&host_memory, k, k);
        ck_assert_int_eq(use_whole(&s, values), PIRLS_ERROR_MEMORY);
        ck_assert_int_eq(host_memory.held, held);
    }
}

CPU_TEST(a_saved_fit_whose_predictors_do_not_cover_its_columns_is_refused) {
    joint_sample s = draw(ZINB);
    pirls_fit *fit = (pirls_fit *)make_fit(s.data, s.family, s.response, NULL), *loaded = NULL;
    int64_t length = pirls_fit_save(fit, NULL, 0);
    void *bytes = scratch(length, 1);
    for (int k = 0; k <= 3; k++) {
        fit->joint->first[k] += 1000;
        (void)pirls_fit_save(fit, bytes, length);
        fit->joint->first[k] -= 1000;
        ASSERT_FAILS(pirls_fit_load(bytes, length, &loaded, &error), PIRLS_ERROR_DATA, "whole");
    }
}

static int count_down(const pirls_progress *progress, void *left) {
    (void)progress;
    return --*(int64_t *)left < 0;
}

/* A fit that goes to a limit, twice, or else a multinomial path. */
static pirls_status fit_or_trace(const joint_sample *s, int64_t *polls, double *deviance) {
    pirls_status status = PIRLS_OK;
    if (s->kind == MULTINOMIAL) {
        pirls_path_options options = {sizeof options,
                                      1,
                                      backend,
                                      .lambda_count = 2,
                                      .lambda_min_ratio = 0.5,
                                      .progress = count_down,
                                      .user = polls};
        pirls_path *path = NULL;
        status = pirls_path_create(context, s->mixes[0].data, s->family,
                                   &(pirls_response){.y = s->response.y}, &options, &path, &error);
        if (path) *deviance = pirls_path_deviance(path)[1];
        pirls_path_destroy(path);
        return status;
    }
    pirls_options options = {sizeof options, backend, .progress = count_down, .user = polls};
    pirls_fit *fit = NULL;
    status = pirls_fit_create(context, s->data, s->family, &s->response, &options, &fit, &error);
    if (fit) *deviance = pirls_fit_deviance(fit);
    ck_assert(!fit || pirls_fit_outcome(fit) == PIRLS_SEPARATION);
    pirls_fit_destroy(fit);
    return status;
}

TEST_IN(limits_and_paths_can_be_cancelled_or_run_out_of_memory_anywhere, PART_CPU, 2) {
    joint_sample s = joint_draw(_i ? ZINB : MULTINOMIAL, 60, "1 C1", _i ? "1 C1" : NULL);
    for (int i = 0; _i && i < 60; i++) s.y[i] = 2 + i % 3;
    int64_t polls = INT64_MAX;
    double expected = NAN, deviance = NAN;
    ASSERT_OK(fit_or_trace(&s, &polls, &expected));
    watch_host_memory();
    meter_arm(&host_memory, 0, 0);
    polls = INT64_MAX;
    ASSERT_OK(fit_or_trace(&s, &polls, &expected));
    int64_t held = host_memory.held, requests = host_memory.requests;
    for (int64_t k = INT64_MAX - polls - 1; k >= 0; k--) {
        ck_assert_int_eq(fit_or_trace(&s, &(int64_t){k}, &deviance), PIRLS_ERROR_CANCELLED);
        ck_assert_int_eq(host_memory.held, held);
    }
    for (int64_t k = requests; k > 0; k--) {
        meter_arm(&host_memory, k, k);
        pirls_status status = fit_or_trace(&s, &polls, &deviance);
        ck_assert(status == PIRLS_OK ? deviance == expected : status == PIRLS_ERROR_MEMORY);
        ck_assert_int_eq(host_memory.held, held);
    }
}
