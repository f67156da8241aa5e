#include "support/joint_passes.h"

#include "pass/joint.h"

static pirls_sums pass(opened *on, const pirls_point *point, pirls_stage stage,
                       const pirls_transform *transform, int64_t p) {
    pirls_sums sums = {.gradient = DOUBLES(p),
                       .gram = stage.mode == PIRLS_STAGE_START ? NULL : DOUBLES(p * p)};
    ASSERT_OK(try_pass(on, point, stage, transform, &sums));
    return sums;
}

void compare_joint_sums(const pair *both, const pirls_point *point, pirls_stage stage,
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
    if (!own.gram) return;
    pirls_sums alone = {.gradient = DOUBLES(p)};
    ASSERT_OK(try_pass(both->own, point, stage, transform, &alone));
    ASSERT_NEAR(alone.deviance, expected.deviance, 1e-12 * fabs(expected.deviance));
    for (int64_t j = 0; j < p; j++)
        ASSERT_NEAR(alone.gradient[j], expected.gradient[j], 1e-12 * size);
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

pair open_joint_pair(const pirls_data *data, const pirls_family *family, pirls_response response,
                     const double *beta) {
    double *converted = memcpy(DOUBLES(data->columns), beta, data->columns * sizeof *beta);
    pirls_joint_convert(data->joint, converted);
    return (pair){
        open_on(backend, context, data, family, PIRLS_OBSERVED, response),
        open_on(PIRLS_BACKEND_REFERENCE, make_context(1), data, family, PIRLS_OBSERVED, response),
        {.beta = converted, .params = pirls_family_params(family)},
        data->rows,
        data->columns};
}

void compare_joint_passes(const pair *both) {
    const pirls_joint *joint = both->own->problem.data->joint;
    double *constants = DOUBLES(joint->constants);
    for (int k = 0; k < joint->constants; k++) constants[k] = 0.2 + 1.5 * k / joint->constants;
    pirls_point null = both->point, sample = both->point;
    const pirls_stage fit = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_HESSIAN};
    null.beta = constants;
    null.intercept_only = joint->constants;
    sample.stride = 2;
    sample.skip_offset = true;
    compare_joint_sums(both, &null, (pirls_stage){.mode = PIRLS_STAGE_START}, NULL);
    compare_joint_sums(both, &null, fit, NULL);
    compare_joint_sums(both, &both->point, fit, NULL);
    compare_joint_sums(both, &both->point, fit, transform_within(joint, both->columns));
    compare_joint_sums(both, &both->point, (pirls_stage){.weight = PIRLS_WEIGHT_SOLVER}, NULL);
    compare_joint_sums(both, &both->point, (pirls_stage){.weight = PIRLS_WEIGHT_FISHER}, NULL);
    compare_joint_sums(both, &sample, (pirls_stage){.mode = PIRLS_STAGE_INTERVAL}, NULL);

    pirls_rungs own = run_ladder(both->own, &both->point, fit, both->point.beta, 3),
                expected = run_ladder(both->reference, &both->point, fit, both->point.beta, 3);
    for (int k = 0; k < 3; k++)
        ASSERT_NEAR(own.deviance[k], expected.deviance[k], 1e-12 * fabs(expected.deviance[k]));
    ASSERT_NEAR(own.movement, expected.movement, 1e-12);
}
