/* The GPU's passes over joint designs, by each of their routes. */
#include <string.h>

#include "gpu/joint/plan.h"
#include "gpu/resident.h"
#include "gpu/stream/division.h"
#include "support/gpu_support.h"
#include "support/joint_passes.h"
#include "support/joints.h"
#include "support/simulate.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const pirls_stage hessian = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_HESSIAN};

/* With the route that the Gram matrix takes when there are many rows. */
static const struct {
    int64_t kind;
    const char *first, *second;
    bool tiled, singly;
} designs[] = {
    {MULTINOMIAL, "1 C64", NULL, true, false},   {ZINB, "1 V0 c4 F3", "1 V3 N2", true, false},
    {ORDINAL, "r9+", NULL, true, false},         {WEIBULL, "R100", NULL, true, true},
    {ORDINAL, "V0 F300", NULL, false, true},     {ZINB, "1 V4 F90", "1 Z9 V0", false, true},
    {MULTINOMIAL, "C170+", "1 c3", false, true}, {WEIBULL, "A5", "I3", true, false},
    {WEIBULL, "c5 N3", NULL, false, true}};

static joint_sample draw(int design, int64_t rows) {
    return joint_draw((int)designs[design].kind, rows, designs[design].first,
                      designs[design].second);
}

TEST_IN(each_design_takes_the_route_that_suits_it, PART_COMMON, COUNT(designs) - 1) {
    const joint_sample s = draw(_i, 50);
    const pirls_gpu_design *design = pirls_gpu_design_of(&(pirls_problem){.data = s.data});
    pirls_data many = *s.data, base = *s.data->joint->base;
    pirls_joint joint = *s.data->joint;
    many.rows = base.rows = 1000000;
    many.joint = &joint;
    joint.base = &base;
    const pirls_gpu_route route =
        pirls_gpu_joint_route(&many, design, &(pirls_request){.gram = true}, false);
    ck_assert(route.tiled == designs[_i].tiled && route.singly == designs[_i].singly);
    const pirls_cost cost = pirls_gpu_joint_cost(&many, design);
    ck_assert(cost.gradient_pass > 0 && cost.gram_pass > cost.gradient_pass);
}

TEST_IN(every_route_matches_the_reference, PART_GPU, COUNT(designs)) {
    const joint_sample s = draw(_i, designs[_i].tiled && designs[_i].singly ? 40001 : 1301);
    const pair both = open_joint_pair(s.data, s.family, s.response, s.truth);
    compare_joint_passes(&both);
}

/* Shards, and the share of the data that there is room for. */
TEST_IN(divided_joint_passes_match_the_reference, PART_GPU, 6) {
    static const int64_t zeros[2];
    static const int chosen[] = {1, 4, 7};
    const joint_sample s = draw(chosen[_i / 2], 12001);
    ASSERT_OK(pirls_context_set_devices(context, zeros, 1 + _i % 2, &error));
    ASSERT_OK(pirls_context_set_device_memory(context, _i % 2 ? 0 : 40 * s.rows, &error));
    const pair both = open_joint_pair(s.data, s.family, s.response, s.truth);
    const pirls_gpu_division *division = s.data->joint->base->notes->divided.state;
    ck_assert(division && (_i % 2 ? division->shards == 2 : division->most_streamed > 0));
    compare_joint_passes(&both);
}

/* Without weights or offsets, so that theta is constant and the null model needs only the tally.
 * One response is past those that a block counts by itself, and in the second case no whole number.
 */
TEST_IN(what_rows_share_is_found_once_with_the_same_sums, PART_GPU, 2) {
    enum { ROWS = 4500, LARGEST = 1100 };
    const mix m = make_mix(ROWS, "1 C2");
    const pirls_family *family =
        make_likelihood(_i ? "student_t" : "zero_inflated_negative_binomial", 0, NULL);
    const pirls_data *data = join_two(family, ROWS, m.data, m.data);
    double *y = DOUBLES(ROWS), *beta = DOUBLES(data->columns);
    for (int i = 0; i < ROWS; i++) y[i] = gsl_ran_poisson(rng, 2);
    y[77] = LARGEST + 0.5 * _i;
    for (int j = 0; j < data->columns; j++) beta[j] = gsl_ran_gaussian(rng, 0.3);
    const pair both = open_joint_pair(data, family, (pirls_response){.y = doubles(y, ROWS)}, beta);
    const pirls_gpu_problem *state = both.own->problem.state;
    ck_assert_int_eq(state->counted, _i ? 0 : LARGEST + 1);
    compare_joint_passes(&both);
}

/* Every class has the one design. If it is `symmetric`, class 0 has it too. */
static pair open_classes(const char *name, int classes, bool symmetric, int64_t rows,
                         const char *schema) {
    const mix m = make_mix(rows, schema);
    const pirls_family *family = make_likelihood(name, classes, NULL);
    bool ordinal = strcmp(name, "ordinal") == 0;
    pirls_data *data = ordinal ? join_two(family, rows, m.data, NULL) : NULL;
    if (!ordinal) {
        ASSERT_OK(pirls_joint_share(family, m.data, classes - !symmetric, &data, &error));
        defer((void (*)(void *))pirls_data_destroy, data);
    }
    double *y = DOUBLES(rows), *beta = DOUBLES(data->columns);
    for (int64_t i = 0; i < rows; i++) y[i] = (double)gsl_rng_uniform_int(rng, classes);
    for (int64_t j = 0; j < data->columns; j++)
        beta[j] = ordinal && j >= m.columns ? 4.0 * (double)(j - m.columns) / classes - 2
                                            : gsl_ran_gaussian(rng, 0.2);
    return open_joint_pair(data, family, (pirls_response){.y = doubles(y, rows)}, beta);
}

static const struct {
    const char *name;
    int classes;
    bool symmetric;
    const char *schema;
} many_classes[] = {{"multinomial", 2, false, "1 C3"},
                    {"multinomial", 10, false, "1 R23"},
                    {"multinomial", 10, true, "1 C5 F4"},
                    {"multinomial", 11, false, "C100"},
                    {"multinomial", 19, true, "1 F170"},
                    {"multinomial", 70, false, "1 C2"},
                    {"ordinal", 2, false, "C3"},
                    {"ordinal", 40, false, "C3 F4"},
                    {"ordinal", PIRLS_MAX_CLASSES, false, "C2"},
                    {"multinomial", PIRLS_MAX_CLASSES, false, "C2"}};

TEST_IN(any_number_of_classes_matches_the_reference, PART_GPU, COUNT(many_classes)) {
    const pair both = open_classes(many_classes[_i].name, many_classes[_i].classes,
                                   many_classes[_i].symmetric, 300, many_classes[_i].schema);
    compare_joint_passes(&both);
}

/* Past the rows whose weights are kept at once, and past a panel of a table's lists. */
TEST_IN(chunks_of_a_joint_design_add_up_to_the_same_bits, PART_GPU, 2) {
    pair both = _i ? open_classes("ordinal", 3, false, 170001, "D60 F120")
                   : open_classes("multinomial", 40, false, 50001, "1 C2");
    const pirls_problem *problem = &both.own->problem;
    opened *plain = open_on(PIRLS_BACKEND_GPU, context_without("PIRLS_GRAPH"), problem->data,
                            problem->family, PIRLS_OBSERVED, problem->response);
    for (; both.point.stride <= 3; both.point.stride += 3)
        compare_joint_sums(&both, &both.point, hessian, NULL);
    both.point.stride = 0;
    const pirls_sums a = run_pass(both.own, &both.point, hessian, NULL, true),
                     b = run_pass(plain, &both.point, hessian, NULL, true);
    ck_assert(a.deviance == b.deviance);
    ck_assert_mem_eq(a.gradient, b.gradient, both.columns * sizeof(double));
    for (int64_t j = 0; j < both.columns; j++)
        ck_assert(!memcmp(a.gram + j * both.columns, b.gram + j * both.columns,
                          (j + 1) * sizeof(double)));
}

GPU_TEST(joint_passes_in_plain_arithmetic_match_the_reference) {
    pair both = open_classes("multinomial", 10, false, 500, "1 C12");
    const pirls_problem *problem = &both.own->problem;
    both.own = open_on(PIRLS_BACKEND_GPU, context_without("PIRLS_TENSOR"), problem->data,
                       problem->family, PIRLS_OBSERVED, problem->response);
    compare_joint_sums(&both, &both.point, hessian, NULL);
}

static void release_family(void *family) { pirls_family_destroy(family); }

/* One likelihood, as an expression and as a body. It has a column and a parameter. */
static const pirls_family *typed_family(bool raw) {
    pirls_likelihood_spec spec = PIRLS_LIKELIHOOD_SPEC_INIT;
    pirls_family *family = NULL;
    spec.loglik = raw ? NULL : "-(y - mu * dose - shift)^2 * exp(precision) / 2 + precision / 2";
    spec.body = raw ? "double e = exp(precision), r = y_i - mu * dose - shift;\n"
                      "loglik = (precision - r * r * e) / 2;\n"
                      "slope[0] = r * e * dose; slope[1] = (1 - r * r * e) / 2;\n"
                      "curvature(0, 0) = e * dose * dose; curvature(0, 1) = -r * e * dose;\n"
                      "curvature(1, 1) = r * r * e / 2;"
                    : NULL;
    spec.predictor_count = 2;
    spec.predictor_names = (const char *[]){"mu", "precision"};
    spec.predictor_links = (const char *[]){"identity", "identity"};
    spec.column_count = spec.param_count = 1;
    spec.column_names = (const char *[]){"dose"};
    spec.param_names = (const char *[]){"shift"};
    spec.param_values = (const double[]){0.7};
    ASSERT_OK(pirls_family_create_likelihood(&spec, &family, &error));
    defer(release_family, family);
    return family;
}

TEST_IN(a_typed_likelihood_is_fitted_from_device_memory_as_from_the_host, PART_GPU, 2) {
    enum { ROWS = 900 };
    const pirls_family *family = typed_family(_i);
    const mix m = make_mix(ROWS, "C4"), noise = make_mix(ROWS, "C3");
    pirls_array y = doubles(noise.x, ROWS), offset = doubles(noise.x + ROWS, ROWS),
                dose = narrowed(noise.x + 2 * (int64_t)ROWS, ROWS, PIRLS_FLOAT32);
    const pirls_data *design = m.data;
    pirls_options options = PIRLS_OPTIONS_INIT;
    const pirls_fit *fits[2];
    for (int moved = 0; moved < 2; moved++) {
        if (moved) {
            design = matrix_on_device(m.data, 1);
            y = on_device(y, 0), offset = on_device(offset, 1), dose = on_device(dose, 1);
        }
        const pirls_predictor predictors[] = {{.design = design}, {design, offset}};
        options.backend = moved ? PIRLS_BACKEND_AUTO : PIRLS_BACKEND_REFERENCE;
        fits[moved] = make_fit(make_joined(family, ROWS, predictors, &dose), family,
                               (pirls_response){.y = y}, &options);
    }
    ck_assert(pirls_fit_backend(fits[1]) == PIRLS_BACKEND_GPU);
    ASSERT_NEAR(pirls_fit_loglik(fits[1]), pirls_fit_loglik(fits[0]), 1e-8);
    assert_same_fit(fits[1], fits[0], 1e-7);
}

GPU_TEST(a_design_that_predictors_share_is_uploaded_once) {
    const mix m = make_mix(3000, "1 C4 F3");
    const pirls_family *family = make_likelihood("zero_inflated_poisson", 0, NULL);
    ASSERT_OK(pirls_data_upload(context, m.data, &error));
    const pirls_problem problem = {.context = context,
                                   .data = join_two(family, m.rows, m.data, m.data)};
    ck_assert(pirls_gpu_backend.cost(&problem).setup == 0);
}

GPU_TEST(bad_rows_of_a_joint_design_in_device_memory_are_named) {
    const mix m = make_mix(700, "C3");
    const pirls_family *family = make_likelihood("zero_inflated_poisson", 0, NULL);
    double *y = DOUBLES(m.rows);
    for (int64_t i = 0; i < m.rows; i++) y[i] = (double)(i % 4);
    y[333] = -1;
    m.x[m.rows + 401] = NAN;
    const pirls_data *data =
        join_two(family, m.rows, NULL, matrix_on_device(make_dense(m.x, m.rows, 3), 0));
    ASSERT_FAILS(
        try_fit(data, family, (pirls_response){.y = on_device(doubles(y, m.rows), 0)}, NULL),
        PIRLS_ERROR_DATA, "row 333");
    y[333] = 1;
    ASSERT_FAILS(try_fit(data, family, (pirls_response){.y = doubles(y, m.rows)}, NULL),
                 PIRLS_ERROR_DATA, "row 401, column 2");
}
