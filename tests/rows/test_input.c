/* Bad input gets a status and a message with its place, and leaves the handles usable. */
#include <string.h>

#include "support/simulate.h"

static pirls_status try_with(const sample *s, const pirls_data *data, pirls_response response,
                             const pirls_options *options) {
    pirls_options settings = options ? *options : make_options();
    settings.penalty = doubles(s->penalty, s->p * s->p);
    return try_fit(data ? data : make_dense(s->x, s->n, s->p), s->family, response, &settings);
}

static pirls_status try_sample(const sample *s) {
    return try_with(s, NULL, sample_response(s), NULL);
}

static sample counts(int64_t n) {
    sample s = sample_draw(sample_pair("poisson", "log"), n, 4);
    s.weights = DOUBLES(n);
    s.offset = DOUBLES(n);
    for (int64_t i = 0; i < n; i++) s.weights[i] = 1;
    return s;
}

/* The large size starts from a subsample that misses the row, and spans several chunks. */
BACKEND_LOOP(a_value_that_is_not_finite_is_located, 4) {
    int64_t n = _i % 2 ? 140001 : 50, row = n - 2;
    double bad = _i / 2 ? -INFINITY : NAN;
    sample s = counts(n);
    double *places[] = {&s.x[2 * n + row], &s.y[row], &s.weights[row], &s.offset[row]};
    static const char *const names[] = {"the design", "the response", "the weight", "the offset"};
    for (int k = 0; k < 4; k++) {
        double good = *places[k];
        *places[k] = bad;
        ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, names[k]);
        ck_assert_int_eq(error.row, row);
        ck_assert_int_eq(error.column, k == 0 ? 2 : -1);
        ck_assert_int_eq(strncmp(error.message + error.cause, names[k], strlen(names[k])), 0);
        *places[k] = good;
    }
    assert_optimal(&s, sample_fit(&s, NULL));
}

BACKEND_TEST(a_nan_in_a_row_of_weight_zero_is_still_an_error) {
    sample s = counts(50);
    s.weights[7] = 0;
    s.x[3 * s.n + 7] = NAN;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "row 7, column 3: ");
}

BACKEND_TEST(a_response_outside_the_range_is_located) {
    static const struct {
        const char *family, *link;
        double y;
    } cases[] = {{"binomial", "logit", 2}, {"poisson", "log", -1},        {"gamma", "log", 0},
                 {"beta", "logit", 1},     {"poisson", "identity", -1e6}, {"tweedie", "log", -0.5}};
    for (size_t k = 0; k < sizeof cases / sizeof *cases; k++) {
        sample s = sample_draw(sample_pair(cases[k].family, cases[k].link), 40, 4);
        s.y[31] = cases[k].y;
        ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, cases[k].family);
        ck_assert_int_eq(error.row, 31);
        s.weights = DOUBLES(s.n);
        for (int i = 0; i < 40; i++) s.weights[i] = i != 31;
        assert_optimal(&s, sample_fit(&s, NULL));
    }
}

BACKEND_TEST(weights_must_be_usable) {
    sample s = counts(30);
    s.weights[4] = -1;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "row 4: the weight is negative");
    memset(s.weights, 0, s.n * sizeof *s.weights);
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "every weight is zero");
    s.weights[0] = s.weights[1] = 1.5e308;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "overflow");
}

BACKEND_TEST(a_column_too_large_to_square_is_named) {
    sample s = counts(30);
    for (int i = 0; i < 30; i++) s.x[60 + i] *= 1e200;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "column 2: ");
}

BACKEND_TEST(a_model_with_no_valid_means_says_so) {
    sample s = sample_blank("gamma", "identity", 2, 1);
    s.x[1] = -1;
    s.y[0] = s.y[1] = 1;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_START, "valid mean");
}

TEST(a_penalty_must_be_symmetric_and_semidefinite) {
    sample s = counts(30);
    double *penalty = DOUBLES(16);
    s.penalty = penalty;
    penalty[5] = penalty[10] = 1;
    penalty[6] = 0.5;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "column 2: the penalty is not symmetric");
    penalty[6] = penalty[9] = 1.001;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "indefinite");
    penalty[6] = penalty[9] = 1;
    penalty[15] = -1e-3;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "column 3: the penalty is indefinite");
    penalty[15] = NAN;
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_DATA, "NaN");
    penalty[15] = -1e-17;
    assert_optimal(&s, sample_fit(&s, NULL));
}

TEST(sizes_must_match) {
    sample s = counts(30);
    pirls_response response = sample_response(&s);
    pirls_array *arrays[] = {&response.y, &response.weights, &response.offset};
    for (int k = 0; k < 3; k++) {
        arrays[k]->length = 29;
        ASSERT_FAILS(try_with(&s, NULL, response, NULL), PIRLS_ERROR_ARGUMENT,
                     "29 values, where 30");
        arrays[k]->length = 30;
    }
    pirls_options options = make_options();
    options.start = doubles(s.y, 3);
    ASSERT_FAILS(try_with(&s, NULL, response, &options), PIRLS_ERROR_ARGUMENT, "`start` has 3");
    pirls_data *data = make_data(30);
    ASSERT_FAILS(try_with(&s, data, response, NULL), PIRLS_ERROR_ARGUMENT, "no columns");
    ASSERT_FAILS(pirls_data_add_matrix(data, doubles(s.x, 119), 4, PIRLS_ROW_MAJOR, 0, &error),
                 PIRLS_ERROR_ARGUMENT, "too few");
    ASSERT_FAILS(pirls_data_add_matrix(data, doubles(s.x, 120), 4, PIRLS_COLUMN_MAJOR, 29, &error),
                 PIRLS_ERROR_ARGUMENT, "leading dimension");
    ASSERT_OK(pirls_data_add_matrix(data, doubles(s.x, 120), 4, PIRLS_COLUMN_MAJOR, 0, &error));
    ASSERT_OK(try_with(&s, data, response, NULL));
}

TEST(sizes_past_the_limits_are_refused) {
    pirls_data *data = NULL;
    ASSERT_FAILS(pirls_data_create(0, &data, &error), PIRLS_ERROR_ARGUMENT, "no rows");
    ASSERT_FAILS(pirls_data_create(PIRLS_MAX_ROWS + 1, &data, &error), PIRLS_ERROR_LIMIT, "rows");
    data = make_data(PIRLS_MAX_ROWS);
    pirls_array values = doubles(DOUBLES(1), INT64_MAX / 8);
    ASSERT_FAILS(
        pirls_data_add_matrix(data, values, PIRLS_MAX_WIDTH + 1, PIRLS_ROW_MAJOR, 0, &error),
        PIRLS_ERROR_LIMIT, "columns");
    ASSERT_FAILS(pirls_data_add_matrix(data, values, 9, PIRLS_ROW_MAJOR, INT64_MAX, &error),
                 PIRLS_ERROR_ARGUMENT, "too few");
    ASSERT_FAILS(pirls_context_set_threads(context, PIRLS_MAX_THREADS + 1, &error),
                 PIRLS_ERROR_LIMIT, "threads");
}

TEST(options_are_checked) {
    sample s = counts(30);
    pirls_response response = sample_response(&s);
    pirls_options bad[6];
    for (int k = 0; k < 6; k++) bad[k] = make_options();
    bad[0].size = 0;
    bad[1].backend = (pirls_backend)9;
    bad[2].curvature = (pirls_curvature)9;
    bad[3].max_iterations = -1;
    bad[4].tolerance = NAN;
    bad[5].null_model = (pirls_null_model)9;
    static const char *const texts[] = {"PIRLS_OPTIONS_INIT", "backend",   "curvature",
                                        "max_iterations",     "tolerance", "null model"};
    for (int k = 0; k < 6; k++)
        ASSERT_FAILS(try_with(&s, NULL, response, &bad[k]), PIRLS_ERROR_ARGUMENT, texts[k]);
    s.family = make_family("tweedie", NULL);
    ASSERT_FAILS(try_sample(&s), PIRLS_ERROR_ARGUMENT, "power");
    pirls_fit *fit = NULL;
    ck_assert_int_eq(pirls_fit_create(context, NULL, s.family, &response, NULL, &fit, NULL),
                     PIRLS_ERROR_ARGUMENT);
}

TEST(options_from_a_later_header_work_unless_they_ask_for_more) {
    sample s = counts(30);
    pirls_response response = sample_response(&s);
    struct {
        pirls_options known;
        int64_t later;
    } options = {make_options(), 0};
    options.known.size = sizeof options;
    const pirls_data *data = make_dense(s.x, s.n, s.p);
    assert_optimal(&s, make_fit(data, s.family, response, &options.known));
    options.later = 1;
    pirls_fit *fit = NULL;
    ASSERT_FAILS(pirls_fit_create(context, data, s.family, &response, &options.known, &fit, &error),
                 PIRLS_ERROR_ARGUMENT, "upgrade");
}

TEST(host_backends_refuse_device_memory) {
    sample s = counts(30);
    pirls_response response = sample_response(&s);
    response.y.memory = PIRLS_DEVICE;
    pirls_options options = make_options();
    options.backend = PIRLS_BACKEND_CPU;
    ASSERT_FAILS(try_with(&s, NULL, response, &options), PIRLS_ERROR_ARGUMENT, "device memory");
}

static int cancel_at(const pirls_progress *progress, void *user) {
    return progress->passes >= *(const int64_t *)user;
}

BACKEND_LOOP(a_fit_can_be_cancelled_before_any_pass, 2) {
    sample s = counts(60);
    for (int i = 0; i < 60 && _i; i++) s.x[180 + i] = s.y[i] == 0 && i < 30;
    pirls_fit *whole = sample_fit(&s, NULL);
    ASSERT_OUTCOME(whole, _i ? "separation" : "converged");
    pirls_options options = make_options();
    int64_t passes = 0;
    options.progress = cancel_at;
    options.user = &passes;
    for (; passes < pirls_fit_passes(whole, PIRLS_PASS_ALL); passes++)
        ASSERT_FAILS(try_with(&s, NULL, sample_response(&s), &options), PIRLS_ERROR_CANCELLED,
                     "cancelled");
    assert_same_fit(sample_fit(&s, &options), whole, 0);
}
