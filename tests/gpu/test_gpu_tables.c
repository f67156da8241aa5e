/* The GPU's table pass, at the sizes and values where its own structure could go wrong. */
#include <stdlib.h>
#include <string.h>

#include "families/family.h"
#include "gpu/dense/plan.h"
#include "gpu/table/table.h"
#include "support/gpu_support.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const pirls_stage fit = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_FISHER};

static const struct {
    pirls_gpu_target target;
    int numeric;
    pirls_table_schema schema;
} builds[] = {
    {{75, 40, .shared_bytes = 65536}, 20, {3, 2, true, true, 127, .aligned = true, .apart = true}},
    {{80, 108, .shared_bytes = 166912, .tensor = true}, 9, {0, 1, .types = 3, .row_major = true}},
    {{90, 132, .shared_bytes = 232448, .tensor = true},
     3,
     {5, 1, .types = 1, .plain = true, .aligned = true}},
    {{120, 170, .shared_bytes = 101376}, 2000, {1, 1, .types = 1U << PIRLS_INT4}},
};

/* The first schema has every kind of block, so a quick run compiles the listed kernels for it
 * alone. */
TEST_IN(table_kernels_compile_for_every_card, PART_COMMON, COUNT(builds)) {
    const pirls_gpu_target *target = &builds[_i].target;
    const pirls_nvrtc *nvrtc = find_nvrtc(target);
    if (!nvrtc) return;
    pirls_table table = {.view.numeric = builds[_i].numeric,
                         .schema = builds[_i].schema,
                         .source = pirls_table_source(&builds[_i].schema)};
    defer(pirls_free, table.source);
    if (_i == 0 || is_thorough()) {
        assert_compiles(nvrtc, pirls_table_module(table.source), target);
        assert_compiles(nvrtc, pirls_table_turned_module(table.source), target);
    }

    pirls_gpu_columns columns = pirls_table_columns(&table, NULL);
    pirls_gpu_plan plan, diagonal;
    const char *family = NULL;
    if (pirls_gpu_plan_whole(target, &columns.x, &plan))
        family = pirls_family_device_code(make_family("poisson", NULL), PIRLS_FISHER);
    else
        pirls_gpu_plan_panels(target, &columns.x, &diagonal, &plan);
    assert_compiles(nvrtc, pirls_gpu_plan_source(&plan, &columns, family), target);
}

/* Plain tiles of each form, mixed ones, wide ones, many factors, and sums in several windows. */
static const char *const schemas[] = {
    "1 C15",
    "1 c21",
    "1 R30",
    "r12 1",
    "V6 V5 V4 V3 V2 V1 C13 1",
    "1 C140 V6 V5 V2",
    "V3 R200 1 F3",
    "V6 c200 V4",
    "F2830 1 F2820 V0",
    "F3 Z2900 N4",
    "1 D70 F2",
};

TEST_IN(table_shapes_match_the_reference, PART_GPU, COUNT(schemas)) {
    mix mix = make_mix(700, schemas[_i]);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_pass(&pair, fit, NULL);
    compare_pass(&pair, fit, random_transform(mix.columns, 4));
}

/* 150 factors make a row so much work that a panel has fewer than 25,000 rows. */
TEST_IN(panels_and_subsamples_add_up, PART_GPU, 1) {
    enum { FACTORS = 150 };
    char schema[16 + 3 * FACTORS] = "1 V0 S5";
    for (int f = 0; f < FACTORS; f++) memcpy(schema + strlen(schema), " F2", 4);
    mix mix = make_mix(50001, schema);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    static const int64_t strides[] = {1, 7, 150, (int64_t)1 << 33};
    for (int k = 0; k < COUNT(strides); k++) {
        pair.point.stride = strides[k];
        compare_pass(&pair, fit, NULL);
        if (k < 2) compare_pass(&pair, fit, random_transform(mix.columns, 60));
    }
}

/* Level a of the first factor has weights near 10^(-100 a), and never meets level a of the second.
 */
TEST_IN(tiny_cells_keep_their_accuracy_and_empty_ones_are_zero, PART_GPU, 1) {
    enum { N = 5000, LEVELS = 3, P = 2 * LEVELS };
    int32_t *codes = scratch((int64_t)2 * N, sizeof *codes);
    double *weights = DOUBLES(N), cells[LEVELS][LEVELS] = {{0}};
    for (int i = 0; i < N; i++) {
        int a = codes[i] = (int)gsl_rng_uniform_int(rng, LEVELS);
        int b = codes[N + i] = (a + 1 + (int)gsl_rng_uniform_int(rng, LEVELS - 1)) % LEVELS;
        weights[i] = gsl_rng_uniform_pos(rng) * pow(1e-100, a);
        cells[a][b] += weights[i];
    }
    pirls_data *data = make_data(N);
    for (int64_t k = 0; k < 2; k++) {
        pirls_factor factor = {{codes + k * N, N, PIRLS_INT32, PIRLS_HOST}, LEVELS, -1, 0};
        ASSERT_OK(pirls_data_add_factor(data, &factor, &error));
    }
    pirls_response response = {.y = doubles(weights, N), .weights = doubles(weights, N)};
    opened *own =
        open_on(backend, context, data, make_family("gaussian", NULL), PIRLS_FISHER, response);
    pirls_point point = {.beta = DOUBLES(P), .params = DOUBLES(PIRLS_MAX_PARAMS)};
    pirls_sums sums = run_pass(own, &point, fit, NULL, true);
    for (int a = 0; a < LEVELS; a++)
        for (int b = 0; b < LEVELS; b++)
            ASSERT_NEAR(sums.gram[(LEVELS + b) * P + a], cells[a][b], 1e-13 * cells[a][b]);
}

TEST_IN(a_table_uploaded_again_gives_the_same_bits, PART_GPU, 1) {
    pirls_sums sums[2];
    int64_t p = 0;
    for (int k = 0; k < 2; k++) {
        gsl_rng_set(rng, 5);
        mix mix = make_mix(20000, "1 V0 F5 N3 S6");
        opened *own = open_on(backend, make_context(0), mix.data, make_family("binomial", NULL),
                              PIRLS_FISHER, random_response(mix.rows));
        pirls_point point = {.beta = random_beta(&mix, 1), .params = DOUBLES(PIRLS_MAX_PARAMS)};
        sums[k] = run_pass(own, &point, fit, NULL, true);
        p = mix.columns;
    }
    ck_assert_mem_eq(sums[0].gradient, sums[1].gradient, p * sizeof(double));
    for (int64_t j = 0; j < p; j++)
        ck_assert_mem_eq(sums[0].gram + j * p, sums[1].gram + j * p, (j + 1) * sizeof(double));
}

/* One byte a row serves as a number, a factor and the response. It is 1 only past row 2^31. */
TEST_IN(a_factor_counts_rows_past_two_to_the_31, PART_GPU, 1) {
    if (!getenv("PIRLS_TEST_HUGE")) {
        skip("PIRLS_TEST_HUGE is not set: the test takes 16 GB on the card");
        return;
    }
    int64_t zeros = (int64_t)1 << 31, ones = 5000001, n = zeros + ones;
    int8_t *bytes = scratch(n, 1);
    memset(bytes + zeros, 1, ones);
    pirls_array array = {bytes, n, PIRLS_INT8, PIRLS_HOST};
    pirls_data *data = make_data(n);
    ASSERT_OK(pirls_data_add_column(data, array, 3, &error));
    ASSERT_OK(pirls_data_add_factor(data, &(pirls_factor){array, 2, -1, 0}, &error));
    opened *own = open_on(backend, context, data, make_family("gaussian", NULL), PIRLS_FISHER,
                          (pirls_response){.y = array});
    pirls_point point = {.beta = (double[]){0, 1, 2}, .params = DOUBLES(PIRLS_MAX_PARAMS)};
    pirls_sums sums = run_pass(own, &point, fit, NULL, true);
    ASSERT_NEAR(sums.gradient[1], -zeros, 0);
    ASSERT_NEAR(sums.gradient[2], -ones, 0);
    ASSERT_NEAR(sums.gram[4], zeros, 0);
    ASSERT_NEAR(sums.gram[6], 3 * ones, 0);
    ASSERT_NEAR(sums.gram[8], ones, 0);
}
