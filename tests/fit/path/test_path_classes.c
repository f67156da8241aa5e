/* Multinomial paths, by their optimality conditions. */
#include "support/joints.h"

enum { N = 300, C = JOINT_CLASSES, LAMBDAS = 12 };

static void release_path(void *path) { pirls_path_destroy(path); }

BACKEND_TEST(a_timestamp_changes_only_the_intercepts_of_a_multinomial_path) {
    joint_sample s = joint_draw(MULTINOMIAL, N, "1 C1", NULL);
    double *x = s.mixes[0].x;
    const double *coef[2];
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.backend = backend;
    options.lambdas = doubles((double[]){1e-3, 0}, 2);
    for (int k = 0; k < 2; k++) {
        pirls_path *path = NULL;
        for (int i = N; i < 2 * N; i++) x[i] = k ? x[i] + 1.7e9 : round(4 * x[i]);
        ASSERT_OK(pirls_path_create(context, make_dense(x, N, 2), s.family,
                                    &(pirls_response){.y = s.response.y}, &options, &path, &error));
        defer(release_path, path);
        coef[k] = pirls_path_coef(path);
    }
    for (int64_t c = 0; c < (int64_t)2 * C; c++) {
        /* A lasso leaves open where the middle two of an even number of classes lie about zero. */
        int64_t first = c / C * C;
        double slope = coef[0][2 * c + 1] - coef[0][2 * first + 1];
        ASSERT_NEAR(coef[1][2 * c + 1] - coef[1][2 * first + 1], slope, 1e-9);
        ASSERT_NEAR((coef[1][2 * c] - coef[1][2 * first]) / -1.7e9, slope, 1e-8);
    }
}

BACKEND_LOOP(a_multinomial_path_penalizes_every_class_alike, 3) {
    joint_sample s = joint_draw(MULTINOMIAL, N, "1 C3 F3", NULL);
    const mix *m = &s.mixes[0];
    int64_t q = m->columns;
    double total = 0, probabilities[C * N];
    for (int i = 0; i < N; i++) total += s.weights[i];
    s.response.offset = (pirls_array){0};
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.backend = backend;
    options.l1_ratio = 0.5 * _i;
    options.lambda_count = LAMBDAS;
    options.fold_count = _i == 2 ? 3 : 0;
    pirls_path *path = NULL;
    ASSERT_OK(pirls_path_create(context, m->data, s.family, &s.response, &options, &path, &error));
    defer(release_path, path);
    ck_assert_int_eq(pirls_path_count(path), LAMBDAS);
    if (_i > 0) ck_assert_int_eq(pirls_path_nonzero(path)[0], C);
    if (_i == 2)
        ck_assert(pirls_path_cv_deviance(path)[LAMBDAS - 1] >
                  pirls_path_deviance(path)[LAMBDAS - 1] / total);
    for (int64_t k = 0; k < LAMBDAS; k++) {
        const double *coef = pirls_path_coef(path) + k * C * q;
        double lambda = pirls_path_lambdas(path)[k], intercepts = 0;
        ck_assert_int_eq(pirls_path_outcome(path, k), PIRLS_CONVERGED);
        ASSERT_OK(pirls_data_predict(context, m->data, s.family, backend, doubles(coef, C * q),
                                     (pirls_array){0}, PIRLS_SCALE_RESPONSE, probabilities,
                                     &error));
        for (int64_t at = 0, c = 0, j = 0; at < C * q; at++, c = at / q, j = at % q) {
            double pull = 0, l1 = j ? lambda * options.l1_ratio : 0, l2 = j ? lambda - l1 : 0;
            for (int i = 0; i < N; i++)
                pull += s.weights[i] * m->x[j * N + i] *
                        ((s.y[i] == (double)c) - probabilities[c * N + i]) / total;
            pull -= l2 * coef[at];
            ASSERT_NEAR(pull, coef[at] != 0 ? copysign(l1, coef[at]) : 0,
                        (coef[at] != 0 ? 0 : l1) + 1e-8);
            intercepts += j ? 0 : coef[at];
        }
        ASSERT_NEAR(intercepts, 0, 1e-12);
    }
}
