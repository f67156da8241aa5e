/* Paths on degenerate data, cross-validation, and calls that fail. */
#include <string.h>

#include "support/paths.h"

static sample draw(const char *family, const char *link, bool wide) {
    return sample_draw(sample_pair(family, link), N, wide ? WIDE : NARROW);
}

static pirls_path_options short_path(void) {
    pirls_path_options options = path_options();
    options.lambda_count = 6;
    options.lambda_min_ratio = 0.1;
    return options;
}

/* Leaves the first `count` columns without a penalty. */
static void unpenalize(pirls_path_options *options, int64_t count, int64_t p) {
    double *factor = DOUBLES(p);
    for (int64_t j = count; j < p; j++) factor[j] = 1;
    options->penalty_factor = doubles(factor, p);
}

BACKEND_LOOP(aliased_columns_stay_at_zero, 2) {
    sample s = draw("binomial", "logit", _i);
    for (int i = 0; i < N; i++) {
        s.x[2 * N + i] = 3 * s.x[N + i] - 2;
        s.x[4 * N + i] = s.x[3 * N + i] += s.y[i];
        s.x[5 * N + i] = 0;
        s.x[6 * N + i] = 0.1;
    }
    pirls_path_options options = short_path();
    unpenalize(&options, 3, s.p);
    for (options.standardize = 0; options.standardize < 2; options.standardize++) {
        pirls_path *path = sample_path(&s, &options);
        assert_path_optimal(&s, &options, path, PIRLS_CONVERGED, 1e-8);
        const double *coef = pirls_path_coef(path) + 5 * s.p;
        ck_assert(coef[1] != 0 && coef[2] == 0 && coef[3] + coef[4] > 0);
        ck_assert(coef[5] == 0 && coef[6] == 0);
    }
}

/* The separated rows then count for nothing but their weight. */
BACKEND_LOOP(separation_without_a_penalty_leaves_the_path_of_the_other_rows, 4) {
    sample s = draw("binomial", "logit", _i % 2);
    sample rest = s;
    rest.weights = DOUBLES(N);
    for (int i = 0; i < N; i++) {
        s.x[N + i] = _i < 2 ? i < 20 : i >= 20;
        s.y[i] = i < 20 ? 1 : s.y[i];
        rest.weights[i] = i >= 20;
    }
    pirls_path_options options = short_path();
    options.lambda_count = 40;
    unpenalize(&options, 2, s.p);
    pirls_path *path = sample_path(&s, &options);
    double lambdas[40];
    for (int k = 0; k < 40; k++) lambdas[k] = pirls_path_lambdas(path)[k] * N / (N - 20);
    options.lambdas = doubles(lambdas, 40);
    pirls_path *expected = sample_path(&rest, &options);
    for (int64_t k = 0; k < 40; k++) {
        ck_assert_int_eq(pirls_path_outcome(path, k), PIRLS_SEPARATION);
        ASSERT_NEAR(pirls_path_deviance(path)[k], pirls_path_deviance(expected)[k], 1e-4);
        for (int64_t j = k * s.p + 2; j < (k + 1) * s.p; j++)
            ASSERT_NEAR(pirls_path_coef(path)[j], pirls_path_coef(expected)[j], 1e-5);
    }
}

BACKEND_LOOP(a_penalty_keeps_separated_data_finite, 2) {
    sample s = draw("binomial", "logit", _i);
    for (int i = 0; i < N; i++) s.y[i] = s.x[N + i] > 0;
    pirls_path_options options = path_options();
    options.lambda_count = 20;
    options.lambda_min_ratio = 1e-8;
    pirls_path *path = sample_path(&s, &options);
    int64_t count = pirls_path_count(path);
    assert_path_optimal(&s, &options, path, PIRLS_CONVERGED, 1e-7);
    ck_assert_int_lt(count, 20);
    ck_assert(pirls_path_deviance(path)[count - 1] <= 1e-3 * pirls_path_null_deviance(path));
    options.lambdas = doubles(&(double){0}, 1);
    ck_assert_int_eq(pirls_path_outcome(sample_path(&s, &options), 0), PIRLS_SEPARATION);
}

BACKEND_LOOP(a_constant_response_leaves_nothing_to_select, 4) {
    sample s = draw("binomial", "logit", _i % 2);
    for (int i = 0; i < N; i++) s.y[i] = _i < 2 ? 0 : 0.3;
    pirls_path_options options = path_options();
    pirls_path *path = sample_path(&s, &options);
    for (int64_t k = 0; k < pirls_path_count(path); k++) {
        ck_assert_int_eq(pirls_path_outcome(path, k), _i < 2 ? PIRLS_SEPARATION : PIRLS_CONVERGED);
        ck_assert_int_eq(pirls_path_nonzero(path)[k], 1);
        ASSERT_NEAR(pirls_path_deviance(path)[k], 0, 1e-6);
    }
}

/* The objective is convex, so no valid point near the optimum may be lower. */
static void assert_none_better(const sample *s, const pirls_path_options *options, double lambda,
                               const double *coef) {
    double objective = path_objective(s, options, lambda, coef), *other = DOUBLES(s->p);
    ck_assert(isfinite(objective));
    for (int trial = 0; trial < 40; trial++) {
        memcpy(other, coef, s->p * sizeof *coef);
        other[gsl_rng_uniform_int(rng, s->p)] += gsl_ran_gaussian(rng, 1e-4);
        other[0] += gsl_ran_gaussian(rng, 1e-4);
        ck_assert(path_objective(s, options, lambda, other) >= objective - 1e-9);
    }
}

TEST_IN(an_optimum_on_the_edge_is_reached_and_named, PART_REFERENCE | PART_CPU, 4) {
    bool counts = _i / 2;
    sample s = draw(counts ? "poisson" : "binomial", counts ? "identity" : "log", _i % 2);
    for (int i = 0; i < N; i++)
        s.y[i] = counts ? gsl_ran_poisson(rng, fmax(0, 1 + 2 * s.x[N + i]))
                        : gsl_ran_bernoulli(rng, exp(s.x[N + i] - 0.5));
    pirls_path_options options = short_path();
    pirls_path *path = sample_path(&s, &options);
    ck_assert_int_eq(pirls_path_outcome(path, 0), PIRLS_CONVERGED);
    ck_assert_int_eq(pirls_path_outcome(path, 5), PIRLS_BOUNDARY);
    for (int k = 0; k < 6; k++) {
        ck_assert_int_le(pirls_path_outcome(path, k), PIRLS_BOUNDARY);
        assert_none_better(&s, &options, pirls_path_lambdas(path)[k],
                           pirls_path_coef(path) + k * s.p);
    }
    if (s.p == WIDE) return;
    options.lambdas = doubles(&(double){0}, 1);
    ASSERT_NEAR(pirls_path_deviance(sample_path(&s, &options))[0],
                pirls_fit_deviance(sample_fit(&s, NULL)), 1e-6);
}

static pirls_status try_path(const sample *s, const pirls_path_options *options) {
    pirls_response response = sample_response(s);
    pirls_path *path = NULL;
    pirls_status status = pirls_path_create(context, make_dense(s->x, s->n, s->p), s->family,
                                            &response, options, &path, &error);
    ck_assert((status == PIRLS_OK) == (path != NULL));
    pirls_path_destroy(path);
    return status;
}

TEST_IN(a_start_is_found_where_zero_is_outside_the_domain, PART_REFERENCE | PART_CPU, 2) {
    sample s = draw("gamma", "inverse", _i);
    for (int i = 0; i < N; i++) s.x[i] = gsl_ran_flat(rng, 1, 2);
    pirls_path_options options = path_options();
    unpenalize(&options, 0, s.p);
    ASSERT_FAILS(try_path(&s, &options), PIRLS_ERROR_START, "give the lambdas");
    options.lambdas = doubles((double[]){1, 0.1}, 2);
    assert_path_optimal(&s, &options, sample_path(&s, &options), PIRLS_CONVERGED, 1e-8);
    options.lower = options.upper = doubles(DOUBLES(s.p), s.p);
    ASSERT_FAILS(try_path(&s, &options), PIRLS_ERROR_START, "within the bounds");
}

BACKEND_LOOP(too_few_iterations_are_reported, 2) {
    sample s = draw("binomial", "logit", _i);
    pirls_path_options options = short_path();
    options.max_iterations = 1;
    ck_assert_int_eq(pirls_path_outcome(sample_path(&s, &options), 5), PIRLS_ITERATION_LIMIT);
}

BACKEND_LOOP(cross_validation_is_refitting_by_hand, 2) {
    enum { FOLDS = 3, LAMBDAS = 6 };
    sample s = draw("binomial", "logit", _i);
    add_weights_and_offset(&s);
    int32_t folds[N];
    for (int i = 0; i < N; i++) folds[i] = 2 * (int32_t)gsl_rng_uniform_int(rng, FOLDS);
    pirls_path_options options = short_path(), by_hand = options;
    options.standardize = by_hand.standardize = 1;
    options.folds = (pirls_array){.values = folds, .length = N, .type = PIRLS_INT32};
    pirls_path *path = sample_path(&s, &options);
    assert_path_optimal(&s, &options, path, PIRLS_CONVERGED, 1e-8);

    by_hand.lambdas = doubles(pirls_path_lambdas(path), LAMBDAS);
    double weight[FOLDS] = {0}, total = 0, sum[LAMBDAS] = {0}, squares[LAMBDAS] = {0};
    for (int fold = 0; fold < FOLDS; fold++) {
        sample train = s, test = s;
        train.weights = DOUBLES(N);
        test.weights = DOUBLES(N);
        for (int i = 0; i < N; i++) {
            (folds[i] == 2 * fold ? test.weights : train.weights)[i] = s.weights[i];
            weight[fold] += test.weights[i];
        }
        total += weight[fold];
        const double *coef = pirls_path_coef(sample_path(&train, &by_hand));
        for (int k = 0; k < LAMBDAS; k++) {
            double deviance = sample_deviance(&test, coef + k * s.p, NULL);
            sum[k] += deviance;
            squares[k] += deviance * deviance / weight[fold];
        }
    }
    const double *mean = pirls_path_cv_deviance(path), *se = pirls_path_cv_se(path);
    int64_t best = pirls_path_cv_choice(path, 0), simple = pirls_path_cv_choice(path, 1);
    for (int k = 0; k < LAMBDAS; k++) {
        ASSERT_NEAR(mean[k], sum[k] / total, 1e-9);
        ASSERT_NEAR(se[k], sqrt((squares[k] / total - mean[k] * mean[k]) / (FOLDS - 1)), 1e-7);
        ck_assert(mean[k] >= mean[best]);
        if (k <= simple) ck_assert((mean[k] <= mean[best] + se[best]) == (k == simple));
    }
}

CPU_TEST(dealt_folds_follow_the_seed_and_are_equal) {
    sample s = draw("gaussian", "identity", false);
    pirls_path_options options = short_path();
    pirls_path *plain = sample_path(&s, &options);
    ck_assert(!pirls_path_cv_deviance(plain) && !pirls_path_cv_se(plain));
    ck_assert_int_eq(pirls_path_cv_choice(plain, 1), -1);
    options.fold_count = 4;
    double first = pirls_path_cv_deviance(sample_path(&s, &options))[5];
    ck_assert(pirls_path_cv_deviance(sample_path(&s, &options))[5] == first);
    options.seed = 1;
    ck_assert(pirls_path_cv_deviance(sample_path(&s, &options))[5] != first);

    /* As many equal folds as rows leave out one row each. */
    int64_t rows[N];
    for (int i = 0; i < N; i++) rows[i] = i;
    options.fold_count = N;
    first = pirls_path_cv_deviance(sample_path(&s, &options))[5];
    options.folds = (pirls_array){.values = rows, .length = N, .type = PIRLS_INT64};
    ASSERT_NEAR(pirls_path_cv_deviance(sample_path(&s, &options))[5], first, 1e-12);
}

#define ASSERT_REFUSED(field, value, status, text)                                                 \
    do {                                                                                           \
        pirls_path_options bad = short_path();                                                     \
        bad.field = value;                                                                         \
        ASSERT_FAILS(try_path(&s, &bad), status, text);                                            \
    } while (0)

CPU_TEST(bad_options_are_refused) {
    sample s = draw("binomial", "logit", false);
    double values[NARROW] = {0, 1, NAN};
    int8_t ids[N] = {0};
    pirls_array folds = {.values = ids, .length = N, .type = PIRLS_INT8};
    ASSERT_REFUSED(size, 8, PIRLS_ERROR_ARGUMENT, "PIRLS_PATH_OPTIONS_INIT");
    ASSERT_REFUSED(l1_ratio, 1.5, PIRLS_ERROR_ARGUMENT, "l1_ratio is 1.5");
    ASSERT_REFUSED(lambda_min_ratio, 1, PIRLS_ERROR_ARGUMENT, "lambda_min_ratio");
    ASSERT_REFUSED(lambda_count, -1, PIRLS_ERROR_ARGUMENT, "lambda_count");
    ASSERT_REFUSED(lambda_count, INT64_MAX, PIRLS_ERROR_MEMORY, "memory");
    ASSERT_REFUSED(max_iterations, -1, PIRLS_ERROR_ARGUMENT, "max_iterations");
    ASSERT_REFUSED(tolerance, NAN, PIRLS_ERROR_ARGUMENT, "tolerance");
    ASSERT_REFUSED(lambdas, doubles(values, 0), PIRLS_ERROR_ARGUMENT, "empty");
    ASSERT_REFUSED(lambdas, doubles(values, 3), PIRLS_ERROR_DATA, "a lambda is");
    ASSERT_REFUSED(penalty_factor, doubles(values, 3), PIRLS_ERROR_ARGUMENT, "penalty_factor");
    ASSERT_REFUSED(penalty_factor, doubles(values, NARROW), PIRLS_ERROR_DATA, "column 2");
    ASSERT_REFUSED(lower, doubles(values, NARROW), PIRLS_ERROR_DATA, "between the bounds");
    ASSERT_REFUSED(fold_count, 1, PIRLS_ERROR_ARGUMENT, "number of folds");
    ASSERT_REFUSED(fold_count, N + 1, PIRLS_ERROR_ARGUMENT, "number of folds");
    ASSERT_REFUSED(folds, doubles(s.y, N), PIRLS_ERROR_ARGUMENT, "integers");
    ASSERT_REFUSED(folds, folds, PIRLS_ERROR_DATA, "same fold");
    ids[7] = -1;
    ASSERT_REFUSED(folds, folds, PIRLS_ERROR_DATA, "row 7");
    ASSERT_OK(try_path(&s, NULL));
    s.family = make_family("negative_binomial", NULL);
    ASSERT_FAILS(try_path(&s, NULL), PIRLS_ERROR_ARGUMENT, "`theta`");
}

BACKEND_LOOP(bad_data_is_found, 4) {
    sample s = draw("binomial", "logit", _i % 2);
    pirls_path_options options = short_path();
    options.standardize = _i / 2;
    s.x[4 * N + 9] = NAN;
    ASSERT_FAILS(try_path(&s, &options), PIRLS_ERROR_DATA, "row 9, column 4");
    s.x[4 * N + 9] = 1e200;
    ASSERT_FAILS(try_path(&s, &options), PIRLS_ERROR_DATA, "column 4: the column's sum of squares");
    s.x[4 * N + 9] = 0;
    s.y[5] = 2;
    ASSERT_FAILS(try_path(&s, &options), PIRLS_ERROR_DATA, "row 5");
}

static int count_down(const pirls_progress *progress, void *left) {
    (void)progress;
    return --*(int *)left < 0;
}

BACKEND_LOOP(a_path_can_be_cancelled_at_any_point, 2) {
    sample s = draw("binomial", "logit", _i);
    pirls_path_options options = short_path();
    int left = 0, cancelled = 0;
    options.fold_count = 2;
    options.progress = count_down;
    options.user = &left;
    for (int allowed = 0; try_path(&s, &options) != PIRLS_OK; left = allowed += 1 + allowed / 2) {
        ck_assert_int_eq(error.status, PIRLS_ERROR_CANCELLED);
        cancelled++;
    }
    ck_assert_int_gt(cancelled, 8);
}
