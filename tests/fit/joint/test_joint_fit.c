/* Fits with several predictors reach the optimum of likelihoods that are written out apart. */
#include "cpu/joint/pass.h"
#include "support/batches.h"
#include "support/joints.h"
#include "support/passes.h"

static double along(const joint_sample *s, const double *beta, const double *v, double length) {
    double *moved = DOUBLES(s->columns);
    for (int64_t j = 0; j < s->columns; j++) moved[j] = beta[j] + length * v[j];
    return joint_loglik(s, moved);
}

/* Along v = V u, the slope is zero and the curvature is u'V u. */
static void assert_optimum(const joint_sample *s, const pirls_fit *fit) {
    int64_t p = s->columns;
    const double *beta = pirls_fit_coef(fit);
    double *covariance = DOUBLES(p * p), *u = DOUBLES(p), *v = DOUBLES(p), square = 0;
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    pirls_fit_covariance(fit, covariance);
    for (int64_t j = 0; j < p; j++) u[j] = gsl_ran_ugaussian(rng) / pirls_fit_se(fit)[j];
    for (int64_t k = 0; k < p * p; k++) v[k / p] += covariance[k] * u[k % p];
    for (int64_t j = 0; j < p; j++) square += u[j] * v[j];
    double h = 1e-3 / sqrt(square), at = joint_loglik(s, beta), up = along(s, beta, v, h),
           down = along(s, beta, v, -h);
    ASSERT_NEAR(pirls_fit_loglik(fit), at, 1e-12 * fabs(at));
    ASSERT_NEAR((up - down) / 2e-3, 0, 1e-6);
    ASSERT_NEAR((2 * at - up - down) / 1e-6, 1, 1e-4);
    ASSERT_NEAR(pirls_fit_aic(fit), -2 * at + 2 * (double)p, 1e-8);
}

BACKEND_LOOP(a_joint_fit_is_at_the_optimum_with_the_observed_information, JOINT_KINDS) {
    joint_sample s = joint_draw(_i, 900, _i == ORDINAL ? "C2 F3" : "1 C2 F3", "1 V0");
    const pirls_fit *fit = make_fit(s.data, s.family, s.response, NULL);
    assert_optimum(&s, fit);
    ck_assert_int_le(pirls_fit_iterations(fit), 15);
    ck_assert_int_eq(pirls_fit_predictor(fit, s.mixes[0].columns - 1), 0);
    ck_assert_int_eq(pirls_fit_predictor(fit, s.mixes[0].columns), 1);

    pirls_predictor constants[JOINT_MOST] = {[1].offset = doubles(s.offsets[1], s.rows)};
    pirls_array event = doubles(s.event, s.rows);
    const pirls_fit *null =
        make_fit(make_joined(s.family, s.rows, constants, &event), s.family, s.response, NULL);
    ASSERT_NEAR(pirls_fit_null_deviance(fit), pirls_fit_deviance(null), 1e-5);
    ASSERT_NEAR(pirls_fit_df_null(fit), pirls_fit_df_residual(null), 0);

    pirls_options options = make_options();
    options.start = doubles(pirls_fit_coef(fit), s.columns);
    ck_assert_int_le(pirls_fit_iterations(make_fit(s.data, s.family, s.response, &options)), 1);
}

CPU_TEST(a_long_multinomial_forms_one_whole_hessian_whatever_the_threads) {
    enum { N = 60000 };
    joint_sample s = joint_draw(MULTINOMIAL, N, "1 C15", NULL);
    ASSERT_OK(pirls_context_set_threads(context, 1, &error));
    const pirls_fit *fit = make_fit(s.data, s.family, s.response, NULL);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ck_assert_int_le(pirls_fit_passes(fit, PIRLS_PASS_GRAM), 2);
    ASSERT_OK(pirls_context_set_threads(context, 3, &error));
    const pirls_fit *threaded = make_fit(s.data, s.family, s.response, NULL);
    ck_assert_mem_eq(pirls_fit_coef(fit), pirls_fit_coef(threaded), s.columns * sizeof(double));
    ck_assert_mem_eq(pirls_fit_se(fit), pirls_fit_se(threaded), s.columns * sizeof(double));
}

/* The columns of a quadratic in a year from `centre`, after an intercept unless it is ordinal. With
 * `padded`, a constant column comes first and a copy of the year last. */
static pirls_data *join_years(const joint_sample *s, const double *x, double centre, bool padded) {
    int64_t n = s->rows;
    double *columns = DOUBLES(4 * n);
    for (int64_t i = 0; i < n; i++) {
        columns[i] = 7;
        columns[n + i] = columns[3 * n + i] = centre + round(4 * x[i]);
        columns[2 * n + i] = pow(columns[n + i], 2);
    }
    pirls_data *design = make_data(n);
    if (s->kind != ORDINAL) ASSERT_OK(pirls_data_add_intercept(design, &error));
    ASSERT_OK(pirls_data_add_matrix(design, doubles(columns + (padded ? 0 : n), 3 * n + padded * n),
                                    padded ? 4 : 2, PIRLS_COLUMN_MAJOR, 0, &error));
    pirls_predictor predictors[JOINT_MOST] = {0};
    for (int k = 0; k < s->count && (k < 2 || s->kind == MULTINOMIAL); k++)
        predictors[k].design = design;
    pirls_array event = doubles(s->event, n);
    return make_joined(s->family, n, predictors, &event);
}

BACKEND_LOOP(raw_years_and_aliased_columns_change_no_joint_fit, JOINT_KINDS) {
    joint_sample s = joint_draw(_i, 600, "C1", NULL);
    const pirls_fit *centred =
        make_fit(join_years(&s, s.mixes[0].x, 0, false), s.family, s.response, NULL);
    const pirls_fit *raw =
        make_fit(join_years(&s, s.mixes[0].x, 20000, true), s.family, s.response, NULL);
    int64_t constant = _i != ORDINAL, square = constant + 1;
    ck_assert_int_eq(pirls_fit_outcome(raw), PIRLS_CONVERGED);
    ck_assert_int_eq(pirls_fit_rank(raw), pirls_fit_rank(centred));
    ck_assert(isnan(pirls_fit_coef(raw)[constant]) && isnan(pirls_fit_coef(raw)[constant + 3]));
    ASSERT_NEAR(pirls_fit_loglik(raw), pirls_fit_loglik(centred), 1e-6);
    double se = pirls_fit_se(centred)[square];
    ASSERT_NEAR(pirls_fit_coef(raw)[square + 1], pirls_fit_coef(centred)[square], 1e-5 * se);
    ASSERT_NEAR(pirls_fit_se(raw)[square + 1], se, 1e-6 * se);

    double robust[2];
    for (int k = 0; k < 2; k++) {
        const pirls_sandwich_options options = {
            .size = sizeof options, .columns = &(int64_t){square + k}, .column_count = 1};
        ASSERT_OK(pirls_fit_sandwich_with(context, k ? raw : centred,
                                          join_years(&s, s.mixes[0].x, 20000 * k, k), s.family,
                                          backend, &s.response, &options, &robust[k], &error));
    }
    ASSERT_NEAR(robust[1], robust[0], 1e-5 * robust[0]);
}

BACKEND_TEST(each_predictor_takes_penalties_smooths_and_bounds) {
    joint_sample s = joint_draw(WEIBULL, 500, "1 C3", "1 C2");
    enum { P = 7 };
    double ridge[P] = {0, 30, 30, 30, 0, 50, 50}, lower[P],
           identity[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    pirls_options options = make_options();
    options.diagonal_penalty = doubles(ridge, P);
    const pirls_fit *fit = make_fit(s.data, s.family, s.response, &options);
    for (int j = 0; j < P; j++) {
        double unit[P] = {0};
        unit[j] = 1;
        double slope = (along(&s, pirls_fit_coef(fit), unit, 1e-5) -
                        along(&s, pirls_fit_coef(fit), unit, -1e-5)) /
                       2e-5;
        ASSERT_NEAR(slope, ridge[j] * pirls_fit_coef(fit)[j], 1e-5);
        lower[j] = j == 5 ? pirls_fit_coef(fit)[j] + 0.2 : -INFINITY;
    }
    ck_assert(pirls_fit_edf(fit) > 5 && pirls_fit_edf(fit) < P);
    options.lower = doubles(lower, P);
    fit = make_fit(s.data, s.family, s.response, &options);
    ck_assert(pirls_fit_outcome(fit) == PIRLS_CONVERGED && pirls_fit_at_bound(fit, 5) == -1);
    ASSERT_NEAR(pirls_fit_coef(fit)[5], lower[5], 0);

    /* For a ridge on random effects, REML's multiplier is close to their edf over their squares. */
    const pirls_smooth smooth = {doubles(identity, 9), 1, 3};
    options = make_options();
    options.smooths = &smooth;
    options.smooth_count = 1;
    fit = make_fit(s.data, s.family, s.response, &options);
    double edf = 0, squares = 0;
    for (int j = 1; j < 4; j++)
        edf += pirls_fit_column_edf(fit)[j], squares += pow(pirls_fit_coef(fit)[j], 2);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ASSERT_NEAR(pirls_fit_smoothing(fit, NULL)[0] * squares / edf, 1, 0.05);
}

static batches *cut_joint(const joint_sample *s) {
    batches *all = scratch(1, sizeof *all);
    *all = (batches){.count = BATCHES, .family = s->family};
    for (int k = 0; k < BATCHES; k++) {
        int64_t first = batch_start(s->rows, k), rows = batch_start(s->rows, k + 1) - first;
        if ((all->batch[k].empty = rows == 0)) continue;
        pirls_predictor predictors[JOINT_MOST] = {0};
        for (int j = 0; j < s->count; j++) {
            const mix *own = &s->mixes[j];
            pirls_data *design = make_data(rows);
            ASSERT_OK(pirls_data_add_matrix(design,
                                            doubles(own->x + first, s->rows * own->columns - first),
                                            own->columns, PIRLS_COLUMN_MAJOR, s->rows, &error));
            predictors[j] =
                (pirls_predictor){design, doubles(j == 1 ? s->offsets[1] + first : NULL, rows)};
        }
        pirls_array event = doubles(s->event + first, rows);
        all->batch[k].data = make_joined(s->family, rows, predictors, &event);
        all->batch[k].response =
            (pirls_response){doubles(s->y + first, rows), doubles(s->weights + first, rows),
                             doubles(s->offsets[0] + first, rows)};
    }
    defer(drop_parts, all);
    return all;
}

BACKEND_LOOP(batches_and_parts_give_the_joint_fit_of_all_their_rows, JOINT_KINDS) {
    joint_sample s = joint_draw(_i, 400, _i == ORDINAL ? "C2" : "C2 1", "1 C1");
    const pirls_fit *whole = make_fit(s.data, s.family, s.response, NULL);
    pirls_fit *fit = NULL;
    ASSERT_OK(fit_batches(cut_joint(&s), _i % WAYS, NULL, &fit));
    ASSERT_NEAR(pirls_fit_null_deviance(fit), pirls_fit_null_deviance(whole), 1e-8);
    for (int64_t j = 0; j < s.columns; j++) {
        ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(whole)[j], 1e-9);
        ASSERT_NEAR(pirls_fit_se(fit)[j], pirls_fit_se(whole)[j], 1e-9);
        ck_assert_int_eq(pirls_fit_predictor(fit, j), pirls_fit_predictor(whole, j));
    }

    int64_t *labels = scratch(s.rows, sizeof *labels), size = s.columns * s.columns;
    double *own = DOUBLES(size), *expected = DOUBLES(size);
    batches *all = cut_joint(&s);
    for (int64_t i = 0; i < s.rows; i++) labels[i] = i % 31;
    for (int k = 0; k < BATCHES; k++)
        all->batch[k].clusters = (pirls_array){labels + batch_start(s.rows, k),
                                               batch_start(s.rows, k + 1) - batch_start(s.rows, k),
                                               PIRLS_INT64, PIRLS_HOST};
    for (pirls_sandwich kind = PIRLS_HC1; kind <= PIRLS_CLUSTERED; kind += 3) {
        pirls_sandwich_options options = {.size = sizeof options, .kind = kind};
        ASSERT_OK(pirls_fit_sandwich_from_source(context, whole, read_batch, all, s.family, backend,
                                                 &options, own, &error));
        if (kind == PIRLS_CLUSTERED)
            options.clusters = (pirls_array){labels, s.rows, PIRLS_INT64, PIRLS_HOST};
        ASSERT_OK(pirls_fit_sandwich_with(context, whole, s.data, s.family, backend, &s.response,
                                          &options, expected, &error));
        for (int64_t k = 0; k < size; k++) ASSERT_NEAR(own[k], expected[k], 1e-12);
    }

    s.y[333] = -1;
    ASSERT_FAILS(try_fit(s.data, s.family, s.response, NULL), PIRLS_ERROR_DATA, "row 333");
    ASSERT_FAILS(fit_batches(cut_joint(&s), _i % WAYS, NULL, &fit), PIRLS_ERROR_DATA, "row 333");
}

BACKEND_TEST(what_does_not_combine_with_several_predictors_is_refused) {
    joint_sample s = joint_draw(WEIBULL, 60, "1 C1", NULL),
                 graded = joint_draw(ORDINAL, 200, "C1", NULL);
    pirls_options options = make_options();
    options.firth = 1;
    ASSERT_FAILS(try_fit(s.data, s.family, s.response, &options), PIRLS_ERROR_ARGUMENT, "Firth");
    options = make_options();
    options.penalty = doubles((double[9]){1, 0, 1, 0, 0, 0, 1, 0, 1}, 9);
    ASSERT_FAILS(try_fit(s.data, s.family, s.response, &options), PIRLS_ERROR_ARGUMENT,
                 "different predictors");
    options = make_options();
    options.diagonal_penalty = doubles((double[6]){1, 1}, 6);
    ASSERT_FAILS(try_fit(graded.data, graded.family, graded.response, &options),
                 PIRLS_ERROR_ARGUMENT, "threshold");
    ASSERT_FAILS(try_fit(s.mixes[0].data, s.family, s.response, NULL), PIRLS_ERROR_ARGUMENT,
                 "pirls_data_join");
    ASSERT_FAILS(try_fit(s.data, make_family("poisson", NULL), s.response, NULL),
                 PIRLS_ERROR_ARGUMENT, "pirls_data_join");
    ASSERT_FAILS(try_fit(join_two(s.family, 60, NULL, NULL), s.family, s.response, NULL),
                 PIRLS_ERROR_ARGUMENT, "`event`");
    pirls_many *many = NULL;
    pirls_path *path = NULL;
    ASSERT_FAILS(pirls_fit_many(context, s.data, s.family, &s.response, 1, NULL, &many, &error),
                 PIRLS_ERROR_ARGUMENT, "several predictors");
    ASSERT_FAILS(pirls_path_create(context, s.data, s.family, &s.response, NULL, &path, &error),
                 PIRLS_ERROR_ARGUMENT, "several predictors");
    ASSERT_FAILS(pirls_data_add_intercept(s.data, &error), PIRLS_ERROR_ARGUMENT, "joined");

    for (int i = 0; i < 200; i++) graded.weights[i] *= graded.y[i] != 2;
    ASSERT_FAILS(try_fit(graded.data, graded.family, graded.response, NULL), PIRLS_ERROR_DATA,
                 "class 3");
    s.offsets[1][17] = NAN;
    pirls_predictor predictors[2] = {[1].offset = doubles(s.offsets[1], 60)};
    pirls_array event = doubles(s.event, 60);
    ASSERT_FAILS(try_fit(make_joined(s.family, 60, predictors, &event), s.family, s.response, NULL),
                 PIRLS_ERROR_DATA, "row 17");
}

CPU_TEST(too_many_coefficients_are_refused_with_their_size) {
    const int32_t codes[] = {0, 1};
    pirls_data *design = make_data(2), *joined = NULL;
    ASSERT_OK(pirls_data_add_factor(
        design, &(pirls_factor){{codes, 2, PIRLS_INT32, PIRLS_HOST}, 15000, -1, 0}, &error));
    const pirls_predictor both[] = {{.design = design}, {.design = design}};
    ck_assert_int_eq(
        pirls_data_join(make_likelihood("hurdle_poisson", 0, NULL), 2, both, NULL, &joined, &error),
        PIRLS_ERROR_LIMIT);
    ck_assert_msg(strstr(error.message, "30000 coefficients") && strstr(error.message, "28.8 GB") &&
                      strstr(error.message, "15000 columns"),
                  "%s", error.message);
}

/* The choice of passes has ties, which the last bit of that ratio would break. */
CPU_TEST(the_ratio_of_pass_costs_is_the_same_at_any_number_of_threads) {
    joint_sample s = joint_draw(WEIBULL, 40000, "1 C3", "1 C2");
    const pirls_problem problem = {.context = context, .data = s.data, .family = s.family};
    double first = 0;
    for (int threads = 1; threads <= 12; threads++) {
        ASSERT_OK(pirls_context_set_threads(context, threads, &error));
        pirls_cost cost = pirls_joint_cpu_cost(&problem);
        if (threads == 1) first = cost.gram_pass / cost.gradient_pass;
        ck_assert(cost.gram_pass / cost.gradient_pass == first);
    }
}
