/* A design with contrasts gives whatever the matrix that it stands for does. */
#include "base/context.h"
#include "support/harness.h"

enum { ROWS = 360, A = 4, B = 3, G = 9 };
enum { PLAIN, RAW_TIMES, EMPTY_CELL, SEPARATED, PENALIZED, ELIMINATED, CASES };

/* Helmert's for a, and one of b that is not orthogonal to a constant. */
static const double OF_A[A * (A - 1)] = {-1, 1, 0, 0, -1, -1, 2, 0, -1, -1, -1, 3};
static const double OF_B[B * (B - 1)] = {0.3, -0.7, 0.1, 0.4, 0.9, -1.1};

typedef struct pair {
    pirls_data *coded, *dense;
    pirls_response response;
    int8_t *a, *b, *g;
    int p;
} pair;

static pirls_factor factor_of(const int8_t *codes, int levels, int reference) {
    return (pirls_factor){{codes, ROWS, PIRLS_INT8, PIRLS_HOST}, levels, reference, 0};
}

/* ~ a + t + g + b + a:b + a:t, with contrasts for a and b, but in a:b indicators for b. */
static pair make_pair(int kind) {
    pair s = {.coded = make_data(ROWS), .a = scratch(3, ROWS)};
    s.b = s.a + ROWS, s.g = s.b + ROWS;
    s.p = 1 + (A - 1) + 1 + (G - 1) + (B - 1) + (A - 1) * (B - 1) + (A - 1);
    double *t = DOUBLES(ROWS), *y = DOUBLES(ROWS), *x = DOUBLES((int64_t)ROWS * s.p);
    for (int i = 0; i < ROWS; i++) {
        int a = i % A, b = i / A % B, g = (int)gsl_rng_uniform_int(rng, G), j = 0;
        if (kind == EMPTY_CELL && a == 1 && b == 2) b = 0;
        s.a[i] = (int8_t)a, s.b[i] = (int8_t)b, s.g[i] = (int8_t)g;
        t[i] = gsl_rng_uniform(rng) + (kind == RAW_TIMES || kind == ELIMINATED ? 1e5 : 0);
        y[i] = kind == SEPARATED && a == A - 1 ? 0 : gsl_ran_poisson(rng, 2 + a + b);
        x[j++ * ROWS + i] = 1;
        for (int k = 0; k < A - 1; k++) x[j++ * ROWS + i] = OF_A[k * A + a];
        x[j++ * ROWS + i] = t[i];
        for (int k = 1; k < G; k++) x[j++ * ROWS + i] = g == k;
        for (int k = 0; k < B - 1; k++) x[j++ * ROWS + i] = OF_B[k * B + b];
        for (int l = 1; l < B; l++)
            for (int k = 0; k < A - 1; k++) x[j++ * ROWS + i] = OF_A[k * A + a] * (b == l);
        for (int k = 0; k < A - 1; k++) x[j++ * ROWS + i] = 2 * OF_A[k * A + a] * t[i];
    }
    const pirls_factor both[] = {factor_of(s.a, A, -1), factor_of(s.b, B, 0)};
    const pirls_factor b = factor_of(s.b, B, -1), g = factor_of(s.g, G, 0);
    const pirls_array of_a[2] = {doubles(OF_A, sizeof OF_A / sizeof *OF_A)}, none = {0};
    const pirls_array of_b = doubles(OF_B, sizeof OF_B / sizeof *OF_B);
    ASSERT_OK(pirls_data_add_intercept(s.coded, &error));
    ASSERT_OK(pirls_data_add_contrasts(s.coded, both, of_a, 1, none, 1, &error));
    ASSERT_OK(pirls_data_add_column(s.coded, doubles(t, ROWS), 1, &error));
    ASSERT_OK(pirls_data_add_factor(s.coded, &g, &error));
    ASSERT_OK(pirls_data_add_contrasts(s.coded, &b, &of_b, 1, none, 1, &error));
    ASSERT_OK(pirls_data_add_contrasts(s.coded, both, of_a, 2, none, 1, &error));
    ASSERT_OK(pirls_data_add_contrasts(s.coded, both, of_a, 1, doubles(t, ROWS), 2, &error));
    s.dense = make_dense(x, ROWS, s.p);
    s.response.y = doubles(y, ROWS);
    return s;
}

static void assert_close(const double *values, const double *expected, int64_t count) {
    for (int64_t k = 0; k < count; k++)
        ASSERT_NEAR(values[k], expected[k],
                    isinf(expected[k]) ? 0 : 1e-7 * (1 + fabs(expected[k])));
}

/* Predictions, their errors, and the diagonals of two sandwiches. */
static const double *results_of(const pair *s, const pirls_data *data, const pirls_fit *fit,
                                const pirls_family *family, pirls_backend on) {
    int32_t *labels = scratch(ROWS, sizeof *labels);
    double *out = DOUBLES((int64_t)2 * (ROWS + s->p)), *next = out + (int64_t)2 * ROWS;
    double *cov = DOUBLES((int64_t)s->p * s->p);
    for (int i = 0; i < ROWS; i++) labels[i] = i / 7;
    ASSERT_OK(pirls_fit_predict(context, fit, data, family, on, (pirls_array){0},
                                PIRLS_SCALE_RESPONSE, out, out + ROWS, &error));
    for (int k = 0; k < 2; k++) {
        pirls_array clusters = {k ? labels : NULL, k ? ROWS : 0, PIRLS_INT32, PIRLS_HOST};
        ASSERT_OK(pirls_fit_sandwich(context, fit, data, family, on, &s->response,
                                     k ? PIRLS_CLUSTERED : PIRLS_HC3, clusters, cov, &error));
        for (int j = 0; j < s->p; j++) *next++ = sqrt(cov[j * s->p + j]);
    }
    return out;
}

BACKEND_LOOP(contrasts_fit_as_their_matrix_does, CASES) {
    const pair s = make_pair(_i);
    const pirls_family *family = make_family("poisson", NULL);
    pirls_options options = make_options();
    double *ridge = DOUBLES(s.p), *lower = DOUBLES(s.p);
    for (int j = 0; j < s.p; j++) ridge[j] = j, lower[j] = j == 2 ? 0.5 : -INFINITY;
    if (_i == PENALIZED)
        options.diagonal_penalty = doubles(ridge, s.p), options.lower = doubles(lower, s.p);
    context->eliminates_any = _i == ELIMINATED;
    const pirls_fit *fit = make_fit(s.coded, family, s.response, &options);
    options.backend = PIRLS_BACKEND_CPU;
    const pirls_fit *expected = make_fit(s.dense, family, s.response, &options);

    ck_assert_int_eq(pirls_fit_eliminated(fit, NULL), _i == ELIMINATED ? G - 1 : 0);
    ck_assert_int_eq(pirls_fit_outcome(fit), _i == SEPARATED ? PIRLS_SEPARATION : PIRLS_CONVERGED);
    ck_assert_int_eq(pirls_fit_rank(fit), pirls_fit_rank(expected));
    ck_assert(_i != EMPTY_CELL || pirls_fit_rank(fit) == s.p - 1);
    ck_assert(_i != PENALIZED || pirls_fit_at_bound(fit, 2) == -1);
    assert_close(pirls_fit_coef(fit), pirls_fit_coef(expected), s.p);
    assert_close(pirls_fit_se(fit), pirls_fit_se(expected), s.p);
    assert_close(results_of(&s, s.coded, fit, family, backend),
                 results_of(&s, s.dense, expected, family, PIRLS_BACKEND_CPU),
                 (int64_t)2 * (ROWS + s.p));
}

static void release_path(void *path) { pirls_path_destroy(path); }

BACKEND_TEST(a_lasso_penalizes_the_contrasts) {
    const pair s = make_pair(PLAIN);
    const double lambdas[] = {0.1, 0.01, 0};
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.lambdas = doubles(lambdas, 3);
    options.standardize = 1;
    pirls_path *paths[2];
    for (int k = 0; k < 2; k++) {
        options.backend = k ? PIRLS_BACKEND_CPU : backend;
        ASSERT_OK(pirls_path_create(context, k ? s.dense : s.coded, make_family("poisson", NULL),
                                    &s.response, &options, &paths[k], &error));
        defer(release_path, paths[k]);
    }
    ck_assert_int_lt(pirls_path_nonzero(paths[0])[0], s.p - 5);
    assert_close(pirls_path_coef(paths[0]), pirls_path_coef(paths[1]), (int64_t)3 * s.p);
}

TEST(contrasts_must_suit_their_factor) {
    const int8_t *codes = scratch(ROWS, 1);
    const double bad[A] = {1, NAN};
    const pirls_array none = {0}, whole = doubles(OF_A, A), ragged = doubles(OF_A, A + 1);
    const pirls_array not_finite = doubles(bad, A);
    const pirls_factor a = factor_of(codes, A, -1), with_reference = factor_of(codes, A, 0);
    pirls_data *data = make_data(ROWS);
    ASSERT_FAILS(pirls_data_add_contrasts(data, &a, &ragged, 1, none, 1, &error),
                 PIRLS_ERROR_ARGUMENT, "have 5 values");
    ASSERT_FAILS(pirls_data_add_contrasts(data, &with_reference, &whole, 1, none, 1, &error),
                 PIRLS_ERROR_ARGUMENT, "the reference 0");
    ASSERT_FAILS(pirls_data_add_contrasts(data, &a, &not_finite, 1, none, 1, &error),
                 PIRLS_ERROR_DATA, "NaN");
    ck_assert_int_eq(pirls_data_columns(data), 0);
}
