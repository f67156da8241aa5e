/* Passes over a joint design, on each backend against the reference. */
#include "pass/joint.h"
#include "support/joints.h"
#include "support/passes.h"

static pirls_sums pass(opened *on, const pirls_point *point, pirls_stage stage,
                       const pirls_transform *transform, int64_t p) {
    pirls_sums sums = {.gradient = DOUBLES(p),
                       .gram = stage.mode == PIRLS_STAGE_START ? NULL : DOUBLES(p * p)};
    ASSERT_OK(try_pass(on, point, stage, transform, &sums));
    return sums;
}

static void compare_sums(const pair *both, const pirls_point *point, pirls_stage stage,
                         const pirls_transform *transform) {
    int64_t p = point->intercept_only ? (int64_t)point->intercept_only : both->columns;
    pirls_sums own = pass(both->own, point, stage, transform, p),
               expected = pass(both->reference, point, stage, transform, p);
    double size = 0;
    for (int64_t j = 0; j < p; j++)
        size = fmax(size, fabs(expected.gram ? expected.gram[j * p + j] : expected.gradient[j]));
    ck_assert(isfinite(expected.deviance));
    ck_assert_uint_eq(own.flags, expected.flags);
    ASSERT_NEAR(own.deviance, expected.deviance, 1e-12 * fabs(expected.deviance));
    ASSERT_NEAR(own.pearson, expected.pearson, 1e-12 * expected.prior_weight);
    ASSERT_NEAR(own.prior_weight, expected.prior_weight, 1e-12 * expected.prior_weight);
    double worst = 0;
    for (int64_t j = 0; j < p; j++) {
        worst += fabs(own.gradient[j] - expected.gradient[j]);
        for (int64_t i = 0; own.gram && expected.gram && i <= j; i++)
            worst += fabs(own.gram[j * p + i] - expected.gram[j * p + i]);
    }
    ASSERT_NEAR(worst, 0, 1e-12 * size * (double)p);
}

/* Every third column gains from two of its own predictor, of whatever kind. */
static const pirls_transform *transform_within(const pirls_joint *joint, int64_t p) {
    double *triangle = DOUBLES(p * p);
    for (int k = 0; k < (joint->shape == PIRLS_SHAPE_ORDINAL ? 1 : joint->count); k++)
        for (int64_t j = joint->first[k + 1] - 1; j > joint->first[k]; j -= 3)
            for (int twice = 0; twice < 2; twice++)
                triangle[j * p + joint->first[k] + gsl_rng_uniform_int(rng, j - joint->first[k])] =
                    gsl_ran_flat(rng, -1, 1);
    return transform_of(triangle, p);
}

TEST_IN(joint_passes_agree_with_the_reference, PART_CPU | PART_GPU, 2 * JOINT_KINDS) {
    bool table = _i >= JOINT_KINDS;
    joint_sample s = joint_draw(_i % JOINT_KINDS, 700, table ? "V3 F4 S5 c2 N3" : "R7",
                                table ? "1 Z4 I3 C1" : NULL);
    const pirls_joint *joint = s.data->joint;
    pair both = {open_on(backend, context, s.data, s.family, PIRLS_OBSERVED, s.response),
                 open_on(PIRLS_BACKEND_REFERENCE, make_context(1), s.data, s.family, PIRLS_OBSERVED,
                         s.response),
                 {.beta = s.truth, .params = pirls_family_params(s.family)},
                 s.rows,
                 s.columns};
    const double constants[JOINT_MOST] = {0.2, 0.4, 0.7, 1, 1.5};
    pirls_point null = both.point, sample = both.point;
    const pirls_stage fit = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_HESSIAN};
    pirls_joint_convert(joint, s.truth);
    null.beta = constants;
    null.intercept_only = joint->constants;
    sample.stride = 2;
    sample.skip_offset = true;
    compare_sums(&both, &null, (pirls_stage){.mode = PIRLS_STAGE_START}, NULL);
    compare_sums(&both, &null, fit, NULL);
    compare_sums(&both, &both.point, fit, NULL);
    compare_sums(&both, &both.point, fit, transform_within(joint, s.columns));
    compare_sums(&both, &both.point, (pirls_stage){.weight = PIRLS_WEIGHT_SOLVER}, NULL);
    compare_sums(&both, &both.point, (pirls_stage){.weight = PIRLS_WEIGHT_FISHER}, NULL);
    sample.stride = backend == PIRLS_BACKEND_CPU ? 2 : 0; /* a device has runs of its own */
    compare_sums(&both, &sample, (pirls_stage){.mode = PIRLS_STAGE_INTERVAL}, NULL);

    pirls_rungs own = run_ladder(both.own, &both.point, fit, s.truth, 3),
                expected = run_ladder(both.reference, &both.point, fit, s.truth, 3);
    for (int k = 0; k < 3; k++)
        ASSERT_NEAR(own.deviance[k], expected.deviance[k], 1e-12 * fabs(expected.deviance[k]));
    ASSERT_NEAR(own.movement, expected.movement, 1e-12);
}

/* Twelve classes have more pairs than one bundle holds, and three have few. */
TEST_IN(classes_that_share_a_table_agree_with_the_reference, PART_CPU | PART_GPU, 2) {
    enum { N = 300 };
    int classes = _i ? 12 : 3;
    mix table = make_mix(N, "1 C2 F4 S5 N3");
    pirls_family *family = make_likelihood("multinomial", classes, NULL);
    pirls_predictor predictors[11] = {0};
    for (int k = 0; k < classes - 1; k++) predictors[k].design = table.data;
    const pirls_data *data = make_joined(family, N, predictors, NULL);
    double *y = DOUBLES(N), *beta = DOUBLES(data->columns);
    for (int i = 0; i < N; i++) y[i] = (double)gsl_rng_uniform_int(rng, classes);
    for (int64_t j = 0; j < data->columns; j++) beta[j] = gsl_ran_gaussian(rng, 0.2);
    const pirls_response response = {.y = doubles(y, N)};
    pair both = {
        open_on(backend, context, data, family, PIRLS_OBSERVED, response),
        open_on(PIRLS_BACKEND_REFERENCE, make_context(1), data, family, PIRLS_OBSERVED, response),
        {.beta = beta, .params = pirls_family_params(family)},
        N,
        data->columns};
    compare_sums(&both, &both.point, (pirls_stage){.weight = PIRLS_WEIGHT_HESSIAN}, NULL);
    compare_sums(&both, &both.point, (pirls_stage){.weight = PIRLS_WEIGHT_FISHER}, NULL);
}

TEST(a_block_that_predictors_share_is_held_once) {
    mix whole = make_mix(40, "1 C3 F4");
    pirls_family *family = make_likelihood("zero_inflated_negative_binomial", 0, NULL);
    ck_assert_ptr_eq(join_two(family, 40, whole.data, whole.data)->joint->base, whole.data);
    pirls_data *first = make_data(40), *second = make_data(40);
    for (int64_t j = 0; j < 2; j++) {
        ASSERT_OK(pirls_data_add_column(first, doubles(whole.x + (j + 1) * 40, 40), 1, &error));
        ASSERT_OK(pirls_data_add_column(second, doubles(whole.x + (j + 2) * 40, 40), 1, &error));
    }
    const pirls_data *joined = join_two(family, 40, first, second);
    ck_assert_int_eq(joined->columns, 5);
    ck_assert_int_eq(joined->joint->base->columns, 4); /* three, and theta's ones */
}
