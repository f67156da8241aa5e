/* Passes over a joint design, on each backend against the reference. */
#include "pass/joint.h"
#include "support/joint_passes.h"
#include "support/joints.h"

TEST_IN(joint_passes_agree_with_the_reference, PART_CPU | PART_GPU, 2 * JOINT_KINDS) {
    bool table = _i >= JOINT_KINDS;
    joint_sample s = joint_draw(_i % JOINT_KINDS, 700, table ? "V3 F4 S5 c2 N3" : "R7",
                                table ? "1 Z4 I3 C1" : NULL);
    const pair both = open_joint_pair(s.data, s.family, s.response, s.truth);
    compare_joint_passes(&both);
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
    const pair both = open_joint_pair(data, family, response, beta);
    compare_joint_sums(&both, &both.point, (pirls_stage){.weight = PIRLS_WEIGHT_HESSIAN}, NULL);
    compare_joint_sums(&both, &both.point, (pirls_stage){.weight = PIRLS_WEIGHT_FISHER}, NULL);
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
