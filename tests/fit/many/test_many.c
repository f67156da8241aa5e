/* Many models on one design: each must be what a single fit gives. */
#include <string.h>

#include "support/responses.h"
#include "support/specs.h"

static const double SAME = 1e-8;

static responses draw_counts(int64_t n, int64_t p, int64_t models) {
    return responses_draw(sample_pair("negative_binomial", "log"), n, p, models);
}

static void estimate_theta(const responses *b) {
    ASSERT_OK(pirls_family_set_param(b->design.family, "theta", NAN, &error));
}

static int64_t count_outcomes(const pirls_many *many, pirls_outcome outcome) {
    int64_t count = 0;
    for (int64_t m = 0; m < pirls_many_count(many); m++)
        count += pirls_many_outcome(many, m) == outcome;
    return count;
}

static pirls_array draw_values(int64_t count, double low, double high, double zeros) {
    double *values = DOUBLES(count);
    for (int64_t i = 0; i < count; i++)
        values[i] = gsl_rng_uniform(rng) < zeros ? 0 : gsl_ran_flat(rng, low, high);
    return doubles(values, count);
}

BACKEND_LOOP(every_pair_equals_single_fits, SAMPLE_PAIRS) {
    responses b = responses_draw(_i, 150 + 7 * _i, 4, 12);
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
}

/* So few rows that many models are separated, on an edge or badly started. */
BACKEND_LOOP(tiny_samples_equal_single_fits, SAMPLE_PAIRS) {
    responses b = responses_draw(_i, 14, 4, 60);
    assert_equals_single_fits(&b, responses_fit(&b), 100 * SAME);
}

BACKEND_LOOP(any_width_equals_single_fits, 9) {
    static const int widths[] = {1, 7, 8, 11, 16, 25, 32, 64, 70};
    responses b = draw_counts(530 + _i, widths[_i], 5);
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
}

BACKEND_LOOP(weights_and_offsets_are_shared_or_not, 4) {
    int64_t n = 101, models = 9;
    responses b = draw_counts(n, 4, models);
    b.response.weights = draw_values(_i & 1 ? n * models : n, 0.5, 3, 0.2);
    b.response.offset = draw_values(_i & 2 ? n * models : n, -0.5, 0.5, 0);
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
}

BACKEND_LOOP(theta_is_estimated, 3) {
    responses b = _i == 2 ? responses_draw(sample_pair("beta", "logit"), 200, 4, 20)
                          : draw_counts(200, 4, 20);
    if (_i == 1) b.response.weights = draw_values(200 * b.models, 0.5, 3, 0.2);
    estimate_theta(&b);
    pirls_many *many = responses_fit(&b);
    ck_assert_int_eq(count_outcomes(many, PIRLS_CONVERGED), b.models);
    assert_equals_single_fits(&b, many, SAME);
}

BACKEND_TEST(poisson_counts_may_have_an_infinite_theta) {
    responses b = responses_draw(sample_pair("poisson", "log"), 60, 4, 40);
    b.design.family = make_family("negative_binomial", NULL);
    pirls_many *many = responses_fit(&b);
    ck_assert(count_outcomes(many, PIRLS_BOUNDARY) > 0 &&
              count_outcomes(many, PIRLS_CONVERGED) > 0);
    assert_equals_single_fits(&b, many, SAME);
}

BACKEND_TEST(each_model_has_its_own_parameters) {
    responses b = draw_counts(120, 4, 5);
    b.options.params = doubles((const double[]){0.5, NAN, INFINITY, 20, NAN}, 5);
    assert_equals_single_fits(&b, responses_fit(&b), SAME);

    b = responses_draw(sample_pair("student_t", "identity"), 120, 4, 3);
    b.options.params = doubles((const double[]){4, 0.5, 30, 1, 8, 2}, 6);
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
}

BACKEND_LOOP(a_ridge_penalty_applies_to_every_model, 3) {
    responses b =
        _i ? draw_counts(80, 4, 8) : responses_draw(sample_pair("gamma", "log"), 80, 4, 8);
    b.options.penalty =
        doubles((const double[]){0, 0, 0, 0, 0, 30, -10, 0, 0, -10, 20, 0, 0, 0, 0, 500}, 16);
    if (_i == 2) estimate_theta(&b);
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
}

BACKEND_TEST(options_mean_what_they_do_in_a_single_fit) {
    responses b = draw_counts(150, 4, 8);
    b.options.curvature = PIRLS_FISHER;
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
    b.options.max_iterations = 1;
    pirls_many *many = responses_fit(&b);
    ck_assert_int_eq(count_outcomes(many, PIRLS_ITERATION_LIMIT), b.models);
    assert_equals_single_fits(&b, many, SAME);
}

BACKEND_TEST(a_custom_family_takes_parameters_by_model) {
    responses b = draw_counts(150, 4, 3);
    b.design.family = make_spec_family(negative_binomial_spec(4));
    b.options.params = doubles((const double[]){1, 4, 9}, 3);
    memset(b.y, 0, 150 * sizeof *b.y);
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
}

BACKEND_TEST(every_kind_of_block_serves) {
    enum { N = 90 };
    responses b = draw_counts(N, 2, 6);
    int32_t codes[N], starts[] = {0, N / 3}, rows[N / 3];
    for (int i = 0; i < N; i++) codes[i] = i / 7 % 2, rows[i / 3] = i;
    b.data = make_data(N);
    ASSERT_OK(pirls_data_add_intercept(b.data, &error));
    ASSERT_OK(pirls_data_add_column(b.data, doubles(b.design.x + N, N), 0.5, &error));
    ASSERT_OK(pirls_data_add_factor(
        b.data, &(pirls_factor){{codes, N, PIRLS_INT32, PIRLS_HOST}, 2, 0, 0}, &error));
    ASSERT_OK(pirls_data_add_sparse(b.data, (pirls_array){starts, 2, PIRLS_INT32, PIRLS_HOST},
                                    (pirls_array){rows, N / 3, PIRLS_INT32, PIRLS_HOST},
                                    draw_values(N / 3, 1, 2, 0), 1, PIRLS_COLUMN_MAJOR, &error));
    assert_equals_single_fits(&b, responses_fit(&b), SAME);
}

/* Model 1 is all zeros, and model 3 is zero wherever the last column, a dummy, is one. */
static responses draw_with_hard_models(int64_t n, int64_t models) {
    responses b = draw_counts(n, 4, models);
    for (int64_t i = 0; i < n; i++) {
        b.design.x[3 * n + i] = i % 4 == 0;
        b.y[n + i] = 0;
        if (i % 4 == 0) b.y[3 * n + i] = 0;
    }
    return b;
}

BACKEND_LOOP(a_separated_model_spoils_no_other, 2) {
    responses b = draw_with_hard_models(100, 6);
    if (_i) estimate_theta(&b);
    pirls_many *many = responses_fit(&b);
    ck_assert_int_eq(count_outcomes(many, PIRLS_CONVERGED), 4);
    ck_assert_int_eq(pirls_many_outcome(many, 3), PIRLS_SEPARATION);
    ck_assert(pirls_many_coef(many)[3 * 4 + 3] == -INFINITY);
    assert_equals_single_fits(&b, many, SAME);
}

BACKEND_LOOP(aliased_and_collinear_columns_are_as_in_a_single_fit, 2) {
    responses b = draw_counts(100, 4, 4);
    double *x = b.design.x;
    for (int i = 0; i < 100; i++) x[300 + i] = x[100 + i] + (_i ? 1e-5 * x[300 + i] : 0);
    pirls_many *many = responses_fit(&b);
    ck_assert_int_eq(!isnan(pirls_many_coef(many)[3]), _i);
    assert_equals_single_fits(&b, many, SAME);
}

BACKEND_TEST(a_model_with_no_start_stalls_alone) {
    responses b = responses_draw(sample_pair("poisson", "identity"), 4, 1, 2);
    memcpy(b.design.x, (const double[]){1, -1, 1, -1}, 4 * sizeof(double));
    b.response.offset = doubles((const double[]){0, 0, 0, 0, 8, 8, 8, 8}, 8);
    pirls_many *many = responses_fit(&b);
    ck_assert(pirls_many_outcome(many, 0) == PIRLS_STALLED && isnan(pirls_many_coef(many)[0]));
    ck_assert(pirls_many_outcome(many, 1) == PIRLS_CONVERGED);
}

BACKEND_TEST(layout_and_type_change_no_bit) {
    int64_t n = 77, models = 300;
    responses b = draw_with_hard_models(n, models);
    b.response.weights = draw_values(n * models, 0.5, 2, 0.1);
    pirls_many *expected = responses_fit(&b);
    int16_t *y = scratch(n * models, sizeof *y);
    double *weights = DOUBLES(n * models);
    for (int64_t k = 0; k < n * models; k++) {
        y[k % n * models + k / n] = (int16_t)b.y[k];
        weights[k % n * models + k / n] = ((const double *)b.response.weights.values)[k];
    }
    b.response.y = (pirls_array){y, n * models, PIRLS_INT16, PIRLS_HOST};
    b.response.weights.values = weights;
    b.options.layout = PIRLS_ROW_MAJOR;
    assert_same_bits(&b, responses_fit(&b), expected);
}

TEST_IN(the_thread_count_changes_no_bit, PART_CPU | PART_GPU, 1) {
    responses b = draw_with_hard_models(100, 400);
    for (int64_t m = 4; m < 40; m++) memcpy(b.y + 100 * m, b.y + 300, 100 * sizeof *b.y);
    estimate_theta(&b);
    ASSERT_OK(pirls_context_set_threads(context, 1, &error));
    pirls_many *expected = responses_fit(&b);
    for (int threads = 2; threads < 8; threads += 5) {
        ASSERT_OK(pirls_context_set_threads(context, threads, &error));
        assert_same_bits(&b, responses_fit(&b), expected);
    }
}
