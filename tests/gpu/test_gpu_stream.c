/* Rows that are streamed to the GPU, or shared among devices. */
#include <stdlib.h>
#include <string.h>

#include "gpu/stream/division.h"
#include "gpu/stream/slice.h"
#include "support/gpu_support.h"
#include "support/mock_cuda.h"
#include "support/paths.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const pirls_stage fit_stage = {.mode = PIRLS_STAGE_FIT};

/* Shards on device 0, and the share of the data that it has room for; 0 for no limit. */
typedef struct layout {
    int shards;
    double share;
} layout;

static const layout layouts[] = {{1, 0.6}, {2, 0}, {2, 0.95}};

static void lay_out(pirls_context *owner, const pirls_data *data, layout how) {
    static const int64_t zeros[PIRLS_MAX_DEVICES];
    double bytes = pirls_slice_bytes(data, NULL, 0, data->rows) + (double)data->rows * 8;
    ASSERT_OK(pirls_context_set_devices(owner, zeros, how.shards, &error));
    ASSERT_OK(pirls_context_set_device_memory(owner, (int64_t)(how.share * bytes), &error));
}

static const pirls_gpu_division *assert_divided(const pirls_data *data, layout how) {
    const pirls_gpu_division *division = data->notes->divided.state;
    ck_assert(division && division->shards == how.shards && division->count >= how.shards);
    ck_assert((division->most_streamed > 0) == (how.share > 0));
    return division;
}

static const char *const schemas[] = {
    "C7+", "r9+", "R16", "C200", "1 V6 V5 V1 c3+ R2", "1 V4 F5 A300 N3", "1 V0 Q3 S9 Z7", "Z40"};

TEST_IN(slices_hold_their_rows, PART_COMMON, COUNT(schemas)) {
    enum { FIRST = 1024, ROWS = 333 };
    mix mix = make_mix(1500, schemas[_i]);
    pirls_slice slice;
    ASSERT_OK(pirls_slice_make(mix.data, FIRST, ROWS, 1, &slice, &error));
    double *x = DOUBLES(ROWS * mix.columns);
    pirls_data_expand(&slice.data, 0, ROWS, x, ROWS);
    pirls_slice_free(&slice);
    for (int64_t j = 0; j < mix.columns; j++)
        for (int64_t i = 0; i < ROWS; i++)
            ASSERT_NEAR(x[j * ROWS + i], mix.x[j * mix.rows + FIRST + i], 1e-14);
}

TEST(devices_and_limits_are_checked) {
    const int64_t devices[PIRLS_MAX_DEVICES + 1] = {0, -1};
    ASSERT_FAILS(pirls_context_set_devices(context, devices, 0, &error), PIRLS_ERROR_ARGUMENT,
                 "0 devices");
    ASSERT_FAILS(pirls_context_set_devices(context, devices, 2, &error), PIRLS_ERROR_ARGUMENT,
                 "no device -1");
    ASSERT_FAILS(pirls_context_set_devices(context, devices, COUNT(devices), &error),
                 PIRLS_ERROR_LIMIT, "65 devices");
    ASSERT_FAILS(pirls_context_set_devices(context, NULL, 1, &error), PIRLS_ERROR_ARGUMENT, "NULL");
    ASSERT_FAILS(pirls_context_set_device_memory(context, -1, &error), PIRLS_ERROR_ARGUMENT,
                 "negative");
}

/* The last segment ends within a run, and a subsample has the rows that it would have undivided. */
TEST_IN(divided_passes_match_the_reference, PART_GPU, COUNT(schemas) * COUNT(layouts)) {
    layout how = layouts[_i % COUNT(layouts)];
    mix mix = make_mix(12001, schemas[_i / COUNT(layouts)]);
    lay_out(context, mix.data, how);
    pair pair =
        open_pair(&mix, make_family("binomial", NULL), PIRLS_FISHER, random_response(mix.rows));
    assert_divided(mix.data, how);
    for (int64_t stride = 8; stride > 1; stride /= 2) {
        pair.point.stride = stride;
        compare_pass(&pair, fit_stage, NULL);
    }
    pair.point.stride = 0;
    compare_predict(&pair, 7168, 3000);
    if (mix.columns < 100)
        compare_all(&pair);
    else
        compare_pass(&pair, fit_stage, NULL);
}

/* The mock's slots are host memory, and each starts with the response of its last segment. */
static void assert_slots_hold_their_rows(const pirls_gpu_division *division, const double *y) {
    int held = 0;
    for (int64_t k = 0; k < division->count; k++) {
        const pirls_gpu_segment *segment = &division->segments[k];
        const pirls_gpu_lane *lane = &division->lanes[segment->lane];
        if (lane->loaded != segment->forms) continue;
        held++;
        for (int64_t i = 0; i < segment->rows; i++)
            ASSERT_NEAR(((const double *)lane->slot)[i], y[segment->first + i], 0);
    }
    ck_assert_int_ge(held, PIRLS_GPU_LANES);
}

TEST_IN(lanes_outlast_a_driver_that_stalls_and_fails, PART_COMMON, 2) {
    enum { ROUNDS = 40 };
    if (!in_own_process(_i)) return;
    mock_cuda *mock = mock_cuda_install();
    mock->stalls = true;
    mock->result = UNKNOWN_ERROR;
    mix mix = make_mix(12001, _i ? "1 V4 F5 A30 N3" : "r9+");
    lay_out(context, mix.data, layouts[2]);
    pirls_response response = random_response(mix.rows);
    opened *gpu = open_on(PIRLS_BACKEND_GPU, context, mix.data, make_family("binomial", NULL),
                          PIRLS_FISHER, response);
    pirls_point point = {.beta = random_beta(&mix, 0.5)};
    for (int round = 1; round <= ROUNDS; round++) {
        for (point.stride = 8; point.stride > 1; point.stride /= 2)
            run_pass(gpu, &point, fit_stage, NULL, true);
        point.stride = 0;
        meter_arm(&mock->calls, round, round);
        pirls_sums sums = {.gradient = DOUBLES(mix.columns)};
        ASSERT_FAILS(try_pass(gpu, &point, fit_stage, NULL, &sums), PIRLS_ERROR_GPU,
                     "the GPU failed");
        meter_arm(&mock->calls, 0, 0);
        run_pass(gpu, &point, fit_stage, NULL, true);
        assert_slots_hold_their_rows(assert_divided(mix.data, layouts[2]), response.y.values);
    }
    ck_assert_int_eq(mock->depth, 0);
}

/* Counts, or with `binary` ones and zeros, as int8. */
static pirls_response draw_response(const mix *mix, bool binary) {
    double *y = mix_product(mix, random_beta(mix, 0.5));
    for (int64_t i = 0; i < mix->rows; i++)
        y[i] = binary ? gsl_ran_bernoulli(rng, 1 / (1 + exp(-y[i])))
                      : fmin(gsl_ran_negative_binomial(rng, 3 / (3 + exp(y[i])), 3), 100);
    return (pirls_response){.y = narrowed(y, mix->rows, PIRLS_INT8)};
}

static const struct {
    const char *schema, *family, *link;
    int64_t rows;
} models[] = {{"C6", "binomial", "probit", 140001},
              {"1 V5 V1 F7 F30", "binomial", "logit", 70000},
              {"1 V4 S6", "negative_binomial", "log", 20000},
              {"R150", "binomial", "logit", 12000}};

TEST_IN(divided_fits_match_and_repeat, PART_GPU, COUNT(models)) {
    mix mix = make_mix(models[_i].rows, models[_i].schema);
    pirls_family *family = make_family(models[_i].family, models[_i].link);
    pirls_response response = draw_response(&mix, models[_i].family[0] == 'b');
    pirls_fit *whole = make_fit(mix.data, family, response, NULL);
    ck_assert(!mix.data->notes->divided.state);
    ASSERT_OUTCOME(whole, "converged");
    for (int k = 0; k < COUNT(layouts); k++) {
        lay_out(context, mix.data, layouts[k]);
        pirls_fit *first = make_fit(mix.data, family, response, NULL);
        assert_divided(mix.data, layouts[k]);
        assert_same_fit(first, whole, 1e-10);
        ASSERT_NEAR(pirls_fit_loglik(first), pirls_fit_loglik(whole), 1e-10 * (double)mix.rows);
        ASSERT_OK(pirls_context_set_threads(context, k + 1, &error));
        assert_same_fit(make_fit(mix.data, family, response, NULL), first, 0);
    }
}

/* Predictions with their errors, leverages, a sandwich and a path, end to end. */
static double *results_of(const sample *s, const pirls_data *data, const pirls_fit *fit) {
    pirls_response response = sample_response(s);
    double *out = DOUBLES(4 * s->n), *rest = out + 3 * s->n;
    ASSERT_OK(pirls_fit_predict(context, fit, data, s->family, backend, response.offset,
                                PIRLS_SCALE_RESPONSE, out, out + s->n, &error));
    ASSERT_OK(pirls_fit_diagnose(context, fit, data, s->family, backend, &response, PIRLS_LEVERAGE,
                                 out + 2 * s->n, &error));
    ASSERT_OK(pirls_fit_sandwich(context, fit, data, s->family, backend, &response, PIRLS_HC3,
                                 (pirls_array){0}, rest, &error));
    pirls_path_options options = path_options();
    options.lambda_count = 4;
    options.tolerance = 1e-12;
    pirls_path *path = make_path(data, s->family, response, &options);
    memcpy(rest + s->p * s->p, pirls_path_coef(path), pirls_path_count(path) * s->p * sizeof *out);
    return out;
}

GPU_TEST(results_by_row_and_paths_match) {
    sample s = sample_draw(sample_pair("poisson", "log"), 20000, 6);
    add_weights_and_offset(&s);
    pirls_data *data = make_dense(s.x, s.n, s.p);
    pirls_fit *fit = make_fit(data, s.family, sample_response(&s), NULL);
    const double *whole = results_of(&s, data, fit);
    lay_out(context, data, layouts[2]);
    const double *divided = results_of(&s, data, fit);
    assert_divided(data, layouts[2]);
    for (int64_t i = 0; i < 4 * s.n; i++)
        ASSERT_NEAR(divided[i], whole[i], 1e-10 * fmax(fabs(whole[i]), 1e-4));
}

GPU_TEST(what_fits_stays_and_the_limit_holds) {
    mix mix = make_mix(200000, "1 C6 F9");
    lay_out(context, mix.data, layouts[0]);
    pirls_problem problem = {.context = context, .data = mix.data};
    pirls_cost streamed = pirls_gpu_backend.cost(&problem);
    ASSERT_OK(pirls_data_upload(context, mix.data, &error));
    const pirls_gpu_division *division = assert_divided(mix.data, layouts[0]);
    int64_t rows = division->segments->rows;
    double kept =
        pirls_slice_bytes(mix.data, NULL, 0, rows) + PIRLS_GPU_RESPONSE_BYTES * (double)rows;
    double limit = (double)context->device_memory;
    ck_assert(!division->segments->streamed && kept > 0.6 * limit);
    ck_assert(kept + PIRLS_GPU_LANES * (double)division->lanes->slot_bytes <= limit);
    problem.context = make_context(0);
    ck_assert(streamed.gradient_pass > 2 * pirls_gpu_backend.cost(&problem).gradient_pass);
}

GPU_TEST(errors_name_the_row_of_the_whole) {
    sample s = sample_draw(sample_pair("poisson", "log"), 20000, 6);
    pirls_data *data = make_dense(s.x, s.n, s.p);
    lay_out(context, data, layouts[2]);
    pirls_response response = sample_response(&s);
    pirls_options options = make_options();
    pirls_fit *fit = NULL;
    s.y[19000] = -1;
    ASSERT_FAILS(pirls_fit_create(context, data, s.family, &response, &options, &fit, &error),
                 PIRLS_ERROR_DATA, "row 19000");
    s.y[19000] = 1;
    assert_optimal(&s, make_fit(data, s.family, response, NULL));
    ASSERT_OK(pirls_context_set_devices(context, (int64_t[]){0, 1000}, 2, &error));
    ASSERT_FAILS(pirls_fit_create(context, data, s.family, &response, &options, &fit, &error),
                 PIRLS_ERROR_NO_GPU, "no CUDA device 1000");
}

GPU_TEST(few_rows_or_a_device_array_need_one_device) {
    sample s = sample_draw(sample_pair("poisson", "log"), 50, 3);
    pirls_fit *whole = sample_fit(&s, NULL);
    pirls_data *data = make_dense(s.x, s.n, s.p);
    lay_out(context, data, (layout){3, 0});
    pirls_response response = sample_response(&s);
    assert_same_fit(make_fit(data, s.family, response, NULL), whole, 0);
    response.y = on_device(response.y, 0);
    assert_same_fit(make_fit(data, s.family, response, NULL), whole, 0);
}

GPU_TEST(separated_rows_are_reweighted_in_every_segment) {
    sample s = sample_draw(sample_pair("poisson", "log"), 12000, 3);
    for (int64_t i = 0; i < s.n; i++) s.y[i] *= 1 - (s.x[2 * s.n + i] = i % 1000 == 0);
    pirls_fit *whole = sample_fit(&s, NULL);
    ASSERT_OUTCOME(whole, "separation");
    pirls_data *data = make_dense(s.x, s.n, s.p);
    lay_out(context, data, layouts[2]);
    pirls_fit *divided = make_fit(data, s.family, sample_response(&s), NULL);
    ASSERT_OUTCOME(divided, "separation");
    for (int j = 0; j < 2; j++)
        ASSERT_NEAR(pirls_fit_coef(divided)[j], pirls_fit_coef(whole)[j], 1e-10);
}

GPU_TEST(two_cards_give_the_bits_of_two_shares_of_one) {
    const pirls_gpu_device *second = NULL;
    if (pirls_gpu_device_get(1, &second, NULL) != PIRLS_OK) {
        skip("there is only one device");
        return;
    }
    mix mix = make_mix(20000, "1 V4 F5");
    pirls_family *family = make_family("binomial", NULL);
    pirls_response response = draw_response(&mix, true);
    lay_out(context, mix.data, layouts[2]);
    int64_t half = context->device_memory / 2;
    ASSERT_OK(pirls_context_set_device_memory(context, 2 * half, &error));
    pirls_fit *one = make_fit(mix.data, family, response, NULL);
    ASSERT_OK(pirls_context_set_devices(context, (int64_t[]){0, 1}, 2, &error));
    ASSERT_OK(pirls_context_set_device_memory(context, half, &error));
    assert_same_fit(make_fit(mix.data, family, response, NULL), one, 0);
    ck_assert(assert_divided(mix.data, layouts[2])->lanes[PIRLS_GPU_LANES].device == second);
}

GPU_TEST(a_design_past_what_is_free_is_streamed) {
    enum { LEFT = 96 << 20 };
    if (!getenv("PIRLS_TEST_HUGE")) {
        skip("PIRLS_TEST_HUGE is not set: the test takes all the card's memory");
        return;
    }
    sample s = sample_draw(sample_pair("poisson", "log"), 1 << 20, 16);
    pirls_fit *small = sample_fit(&(sample){2000, 1, s.x, s.y, .family = s.family}, NULL);
    ASSERT_OUTCOME(small, "converged");
    for (size_t bytes = (size_t)1 << 40; bytes > LEFT / 2; bytes /= 2)
        if (pirls_gpu_free_bytes(pirls_gpu_device_find(0)) > bytes + LEFT)
            ck_assert(device_memory(bytes));
    pirls_data *data = make_dense(s.x, s.n, s.p);
    assert_optimal(&s, make_fit(data, s.family, sample_response(&s), NULL));
    assert_divided(data, layouts[0]);
}
