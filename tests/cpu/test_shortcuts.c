/* Work that the CPU backend skips on long designs must not change an answer. */
#include <gsl/gsl_randist.h>

#include "cpu/state.h"
#include "pirls/rare.h"
#include "support/passes.h"

enum { ROWS = 60001 };

static const pirls_stage fit_stage = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_FISHER};

static double *random_counts(double mean) {
    double *y = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) y[i] = gsl_ran_poisson(rng, mean);
    return y;
}

TEST_IN(a_histogram_gives_the_sums_of_the_rows, PART_CPU, 5) {
    static const double last[] = {0, PIRLS_HISTOGRAM_BINS - 1, PIRLS_HISTOGRAM_BINS, 2.5, 1e-20};
    mix mix = make_mix(ROWS, "1");
    double *y = random_counts(3);
    y[ROWS - 1] = last[_i];
    pair pair = open_pair(&mix, make_family("poisson", "sqrt"), PIRLS_OBSERVED,
                          (pirls_response){.y = doubles(y, ROWS)});
    compare_survey(&pair);
    const pirls_cpu *cpu = pair.own->problem.state;
    ck_assert_int_eq(cpu->histogram.length > 0, _i < 2);
    pair.point.intercept_only = true;
    pair.point.beta = (const double[]){1.5};
    compare_pass(&pair, fit_stage, NULL);
    compare_pass(&pair, (pirls_stage){.weight = PIRLS_WEIGHT_HESSIAN}, NULL);
    compare_pass(&pair, (pirls_stage){.mode = PIRLS_STAGE_START}, NULL);
    compare_likelihood(&pair, PIRLS_LIKELIHOOD_SATURATED);
}

TEST_IN(a_histogram_does_not_outlive_its_response, PART_CPU, 1) {
    mix mix = make_mix(ROWS, "1 C2");
    const pirls_family *family = make_family("poisson", NULL);
    pirls_response response = {.y = doubles(random_counts(3), ROWS)};
    (void)make_fit(mix.data, family, response, NULL);
    double *twos = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) twos[i] = 2;
    response.y = doubles(random_counts(1), ROWS);
    response.weights = doubles(twos, ROWS);
    double doubled = pirls_fit_null_deviance(make_fit(mix.data, family, response, NULL));
    response.weights = (pirls_array){0};
    double plain = pirls_fit_null_deviance(make_fit(mix.data, family, response, NULL));
    ASSERT_NEAR(doubled, 2 * plain, 1e-11 * plain);
}

/* A start guesses the intercept from a few rows, which miss row 1234. */
TEST_IN(a_column_with_one_other_value_is_no_intercept, PART_CPU, 4) {
    bool spoiled = _i & 1, by_rows = _i & 2;
    double *x = DOUBLES((int64_t)2 * ROWS), *y = random_counts(3);
    for (int i = 0; i < ROWS; i++) {
        x[by_rows ? 2 * i : i] = gsl_ran_gaussian(rng, 1);
        x[by_rows ? 2 * i + 1 : ROWS + i] = spoiled && i == 1234 ? 3 : 2;
    }
    pirls_data *data = make_data(ROWS);
    ASSERT_OK(pirls_data_add_matrix(data, doubles(x, (int64_t)2 * ROWS), 2,
                                    by_rows ? PIRLS_ROW_MAJOR : PIRLS_COLUMN_MAJOR, 0, &error));
    const pirls_fit *fit =
        make_fit(data, make_family("poisson", NULL), (pirls_response){.y = doubles(y, ROWS)}, NULL);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ck_assert(pirls_fit_df_null(fit) == ROWS - !spoiled);
}

TEST_IN(every_kind_of_pass_sees_the_same_subsample, PART_CPU, 3) {
    static const char *const schemas[] = {"R70", "C70", "R3"};
    mix mix = make_mix(5000, schemas[_i]);
    pair pair =
        open_pair(&mix, make_family("binomial", NULL), PIRLS_FISHER, random_response(mix.rows));
    pair.point.stride = 4;
    double with_gram = run_pass(pair.own, &pair.point, fit_stage, NULL, true).deviance;
    ASSERT_NEAR(run_pass(pair.own, &pair.point, fit_stage, NULL, false).deviance, with_gram,
                1e-12 * with_gram);
}

/* The mean is as small each time, but only at first are the rows that differ few. */
TEST_IN(events_are_read_one_by_one_only_if_their_rows_are_few, PART_CPU, 6) {
    mix mix = make_mix(ROWS, "C3");
    double *y = DOUBLES(ROWS), *weights = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) {
        y[i] = _i / 2 == 0 ? i % 100 == 0 : _i / 2 == 1 ? 0.01 : i % 2;
        weights[i] = y[i] == 1 && _i / 2 == 2 ? 0.01 : 1;
        if (_i % 2) y[i] = 1 - y[i];
    }
    pirls_response response = {.y = doubles(y, ROWS), .weights = doubles(weights, ROWS)};
    pair pair = open_pair(&mix, make_family("binomial", NULL), PIRLS_FISHER, response);
    compare_survey(&pair);
    pirls_run run = {.problem = pair.own->problem, .survey = run_survey(pair.own)};
    ck_assert_int_eq(pirls_rare_applies(&run), _i < 2);
}
