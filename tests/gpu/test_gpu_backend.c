/* What the GPU backend has and the others have not. */
#include <string.h>

#include "gpu/driver/module.h"
#include "support/gpu_support.h"
#include "support/simulate.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))
#define GPU_LOOP(name, cases) TEST_IN(name, PART_GPU, COUNT(cases))

static const pirls_stage fit = {.mode = PIRLS_STAGE_FIT};

/* A logistic problem on the reference backend, to which the caller adds its own side. */
static pair reference_side(const mix *mix, pirls_response response) {
    return (pair){.reference = open_on(PIRLS_BACKEND_REFERENCE, make_context(0), mix->data,
                                       make_family("binomial", NULL), PIRLS_FISHER, response),
                  .point = {.beta = random_beta(mix, 1), .params = DOUBLES(PIRLS_MAX_PARAMS)},
                  .rows = mix->rows,
                  .columns = mix->columns};
}

static opened *open_like(const pair *pair, pirls_context *owner, const pirls_data *data,
                         pirls_response response) {
    return open_on(PIRLS_BACKEND_GPU, owner, data, pair->reference->problem.family, PIRLS_FISHER,
                   response);
}

static const char *const device_schemas[] = {"C7+",  "C37",  "c19",   "R16", "r88+",
                                             "C192", "R150", "C200+", "r400"};

GPU_LOOP(device_memory_may_have_any_alignment, device_schemas) {
    mix mix = make_mix(1001 + _i, device_schemas[_i]);
    pirls_response host = random_response(mix.rows);
    pair pair = reference_side(&mix, host);
    pirls_response device = {on_device(host.y, 1), host.weights, on_device(host.offset, 0)};
    pair.own = open_like(&pair, context, matrix_on_device(mix.data, _i % 2), device);
    compare_all(&pair);
}

static const char *const kernel_schemas[] = {"C7", "R64", "C130", "R301+"};

GPU_LOOP(plain_arithmetic_matches_the_reference, kernel_schemas) {
    mix mix = make_mix(1500, kernel_schemas[_i]);
    pirls_response response = random_response(mix.rows);
    pair pair = reference_side(&mix, response);
    pair.own = open_like(&pair, context_without("PIRLS_TENSOR"), mix.data, response);
    compare_pass(&pair, fit, NULL);
}

/* With enough rows that every slot takes several tiles, and uploads take several threads. */
GPU_LOOP(replays_and_plain_launches_give_the_same_bits, kernel_schemas) {
    static const int64_t rows[] = {400001, 110001, 30001, 20001};
    mix mix = make_mix(rows[_i], kernel_schemas[_i]);
    pirls_response response = random_response(mix.rows);
    pair pair = reference_side(&mix, response);
    pair.own = open_like(&pair, context, mix.data, response);
    opened *plain = open_like(&pair, context_without("PIRLS_GRAPH"), mix.data, response);
    for (int k = 0; k < 4; k++) {
        pair.point.beta = random_beta(&mix, 1);
        pair.point.stride = (int64_t)k / 2 * 5;
        pirls_sums a = run_pass(pair.own, &pair.point, fit, NULL, true);
        pirls_sums b = run_pass(plain, &pair.point, fit, NULL, true);
        ck_assert(a.deviance == b.deviance && a.pearson == b.pearson);
        ck_assert_mem_eq(a.gradient, b.gradient, mix.columns * sizeof(double));
        for (int64_t j = 0; j < mix.columns; j++)
            ck_assert(!memcmp(a.gram + j * mix.columns, b.gram + j * mix.columns,
                              (j + 1) * sizeof(double)));
        if (k % 2) compare_pass(&pair, fit, NULL);
    }
}

GPU_TEST(a_fit_from_device_memory_is_the_fit_from_the_host) {
    sample s = sample_draw(sample_pair("binomial", "logit"), 3000, 5);
    pirls_data *data = matrix_on_device(make_dense(s.x, s.n, s.p), 0);
    pirls_response response = sample_response(&s);
    response.y = on_device(response.y, 0);
    pirls_options automatic = PIRLS_OPTIONS_INIT;
    pirls_fit *found = make_fit(data, s.family, response, &automatic);
    ck_assert(pirls_fit_backend(found) == PIRLS_BACKEND_GPU);
    assert_same_fit(found, sample_fit(&s, NULL), 1e-13);
    ASSERT_NEAR(pirls_fit_null_deviance(found), pirls_fit_null_deviance(sample_fit(&s, NULL)),
                1e-9);
}

GPU_TEST(a_bad_value_in_device_memory_is_found) {
    sample s = sample_draw(sample_pair("binomial", "logit"), 3000, 5);
    s.x[3 * s.n + 2001] = INFINITY;
    s.x[s.n + 2900] = NAN;
    pirls_data *data = matrix_on_device(make_dense(s.x, s.n, s.p), 0);
    pirls_response response = sample_response(&s);
    pirls_fit *found = NULL;
    ASSERT_FAILS(pirls_fit_create(context, data, s.family, &response, NULL, &found, &error),
                 PIRLS_ERROR_DATA, "row 2001, column 3");
}

typedef struct fitter {
    pirls_context *context;
    const pirls_data *data;
    const sample *sample;
    pirls_fit *fit;
} fitter;

static void *fit_on_thread(void *argument) {
    fitter *own = argument;
    pirls_response response = sample_response(own->sample);
    pirls_options options = make_options();
    pirls_fit_create(own->context, own->data, own->sample->family, &response, &options, &own->fit,
                     NULL);
    return NULL;
}

GPU_TEST(threads_share_one_copy_of_a_design) {
    enum { THREADS = 4 };
    sample s = sample_draw(sample_pair("poisson", "log"), 3000, 5);
    pirls_data *data = make_dense(s.x, s.n, s.p);
    fitter fitters[THREADS];
    pthread_t threads[THREADS];
    for (int k = 0; k < THREADS; k++) fitters[k] = (fitter){make_context(0), data, &s, NULL};
    for (int k = 0; k < THREADS; k++) pthread_create(&threads[k], NULL, fit_on_thread, &fitters[k]);
    for (int k = 0; k < THREADS; k++) pthread_join(threads[k], NULL);
    for (int k = 0; k < THREADS; k++) {
        ck_assert(fitters[k].fit);
        assert_same_fit(fitters[k].fit, sample_fit(&s, NULL), 0);
        pirls_fit_destroy(fitters[k].fit);
    }
}

GPU_TEST(the_cost_leaves_out_what_has_been_paid) {
    mix mix = make_mix(5000, "C7");
    pirls_problem problem = {.context = context, .data = mix.data};
    ck_assert(pirls_gpu_backend.cost(&problem).setup > 0);
    ASSERT_OK(pirls_data_upload(context, mix.data, &error));
    ck_assert(pirls_gpu_backend.cost(&problem).setup == 0);
}

enum { PERIOD = 1000 };

/* Repeats PERIOD rows of column-major doubles, as float32, down `rows` rows. */
static pirls_array repeated(const double *x, int64_t rows, int64_t columns, bool by_rows) {
    static const pirls_gpu_source source = {
        .generated = "PIRLS_KERNEL repeat(const pirls_gpu_matrix_args a) {\n"
                     "    long long n = a.span.count, p = a.x.columns;\n"
                     "    PIRLS_FOR_EACH(k, n * p) {\n"
                     "        long long i = a.x.row_major ? k / p : k % n, j = a.x.row_major ? k % "
                     "p : k / n;\n"
                     "        ((float *)a.out)[k] = a.factor[j * a.leading + i % a.leading];\n"
                     "    }\n"
                     "}\n"};
    pirls_gpu_matrix_args arguments = {.x = {.columns = columns, .row_major = by_rows},
                                       .span = {.count = rows},
                                       .factor = on_device(doubles(x, PERIOD * columns), 0).values,
                                       .out = device_memory(rows * columns * sizeof(float)),
                                       .leading = PERIOD};
    if (!arguments.out) return (pirls_array){0};
    pirls_gpu *gpu = NULL;
    pirls_cu_function kernel = NULL;
    ASSERT_OK(pirls_gpu_enter(context, NULL, &gpu, &error));
    ASSERT_OK(pirls_gpu_kernel(gpu, &source, "repeat", &kernel, &error));
    pirls_gpu_launch(gpu, kernel, pirls_gpu_spread(gpu, rows), &arguments, sizeof arguments);
    ASSERT_OK(pirls_gpu_flush(gpu, &error));
    pirls_gpu_leave(gpu);
    return (pirls_array){arguments.out, rows * columns, PIRLS_FLOAT32, PIRLS_DEVICE};
}

static const char *const huge_schemas[] = {"c1", "c19", "r22", "c413", "r400"};

static void assert_multiple(double value, double unit, double repeats, double scale) {
    ASSERT_NEAR(value / repeats, unit, 1e-10 * scale);
}

GPU_LOOP(more_values_than_32_bits_can_count, huge_schemas) {
    mix mix = make_mix(PERIOD, huge_schemas[_i]);
    int64_t p = mix.columns, repeats = (int64_t)2.4e9 / (PERIOD * p), rows = repeats * PERIOD;
    double *y = DOUBLES(PERIOD);
    for (int i = 0; i < PERIOD; i++) y[i] = gsl_ran_bernoulli(rng, 0.4);
    pirls_layout layout = mix.data->blocks->layout;
    pirls_array x = repeated(mix.x, rows, p, layout == PIRLS_ROW_MAJOR);
    pirls_response response = {.y = repeated(y, rows, 1, false)};
    if (!x.values || !response.y.values) {
        skip("too little device memory");
        return;
    }
    pirls_data *data = make_data(rows);
    ASSERT_OK(pirls_data_add_matrix(data, x, p, layout, 0, &error));
    pair pair = reference_side(&mix, (pirls_response){.y = doubles(y, PERIOD)});
    opened *own = open_like(&pair, context, data, response);
    pirls_sums unit = run_pass(pair.reference, &pair.point, fit, NULL, true);
    pirls_sums all = run_pass(own, &pair.point, fit, NULL, true);
    ck_assert(all.prior_weight == (double)rows);
    assert_multiple(all.deviance, unit.deviance, repeats, PERIOD);
    assert_multiple(all.gradient[p - 1], unit.gradient[p - 1], repeats, PERIOD);
    for (int64_t k = p * (p - 1); k < p * p; k++)
        assert_multiple(all.gram[k], unit.gram[k], repeats, PERIOD);

    pirls_rungs ladder = run_ladder(own, &pair.point, fit, DOUBLES(p), 1);
    assert_multiple(ladder.deviance[0], unit.deviance, repeats, PERIOD);
}

/* Past the rows that are expanded at once. */
GPU_TEST(chunks_of_a_transformed_design_add_up) {
    mix mix = make_mix(140001, "C130");
    pirls_response response = random_response(mix.rows);
    pair pair = reference_side(&mix, response);
    pair.own = open_like(&pair, context, mix.data, response);
    compare_pass(&pair, fit, random_transform(mix.columns, mix.columns));
    compare_predict(&pair, 1024, mix.rows - 1024);
}
