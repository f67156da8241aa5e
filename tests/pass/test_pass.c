/* Every function of a tuned backend's table, against the reference backend. Each new schema costs
 * the GPU a compilation, so the tests after the first two share a few. */
#include "families/family.h"
#include "support/passes.h"

#define TUNED_LOOP(name, repeats) TEST_IN(name, PART_CPU | PART_GPU, repeats)
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static const pirls_stage fit = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_FISHER};

static const struct {
    int64_t rows;
    const char *schema;
} shapes[] = {
    {1, "C1"},
    {1, "R7"},
    {2049, "R1+"},
    {31, "C7"},
    {5000, "C7+"},
    {4096, "C16"},
    {4097, "R16"},
    {3001, "C37+"},
    {3001, "R37+"},
    {2500, "C64"},
    {1500, "R65"},
    {2001, "c19+"},
    {2001, "r22+"},
    {1100, "C130"},
    {700, "R301+"},
    {300, "c413"},
    {30000, "C200"},
    {20001, "R512"},
    {203, "C600"},
    {70, "C1100+"},
    {37, "R1300"},
    {50, "r1200"},
    {1000, "1"},
    {3003, "V0 V1 V2 V3 V4 V5 V6 1"},
    {2222, "R3 1 c5+ V6 r9 C2+"},
    {1, "1 F4 S3"},
    {3000, "A7"},
    {9001, "1 V0 V3 F16 F3 F90 O12 F19"},
    {4000, "O365 F104 1 V1"},
    {3000, "N5 F2 C9 I4 F2 Q3 N1 F3 A2"},
    {2000, "F6 R70 N3"},
    {2000, "F9 F2 A5 F6 N3 F7 F5 F8 F5 F4 F9 I4 R33"},
    {3000, "S40"},
    {3000, "Z300"},
    {2777, "Z5 F7 S30 1 N3 Z20 D4 r6"},
};

static const char *const common_schemas[] = {"C7", "1 V0 F5 N3 S6"};

TUNED_LOOP(every_shape_matches_the_reference, COUNT(shapes)) {
    mix mix = make_mix(shapes[_i].rows, shapes[_i].schema);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_all(&pair);
}

TUNED_LOOP(random_mixes_match_the_reference, 4) {
    gsl_rng_set(rng, 100 + _i);
    mix mix = make_mix(1 + (int64_t)gsl_rng_uniform_int(rng, 3000), random_schema(3 + 2 * _i));
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_all(&pair);
}

TUNED_LOOP(many_rows_match_the_reference, 2) {
    mix mix = make_mix(150001, common_schemas[_i]);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    compare_pass(&pair, fit, NULL);
    compare_ladder(&pair, fit, 1);
    compare_predict(&pair, 2048, 140001);
    compare_predict(&pair, 149504, 497);
    compare_survey(&pair);
}

/* Gaussian with a log link has observed weights of both signs. */
TUNED_LOOP(every_stage_matches_the_reference, 2) {
    static const pirls_stage stages[] = {
        {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_FISHER},
        {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_HESSIAN},
        {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_SOLVER},
        {.mode = PIRLS_STAGE_FIT, .barrier = 0.3, .lower = -9, .upper = 9, .reach = 8.5},
        {.mode = PIRLS_STAGE_FIT, .barrier = 0.3, .lower = -9, .upper = INFINITY, .reach = 20},
        {.mode = PIRLS_STAGE_START},
        {.mode = PIRLS_STAGE_INTERVAL},
        {.mode = PIRLS_STAGE_INTERVAL, .lower = -0.2, .upper = INFINITY},
    };
    mix mix = make_mix(1234, common_schemas[_i]);
    pair pair =
        open_pair(&mix, make_family("gaussian", "log"), PIRLS_OBSERVED, random_response(mix.rows));
    for (int k = 0; k < 4 * COUNT(stages); k++) {
        pair.point.intercept_only = k & 1;
        pair.point.skip_offset = k & 2;
        compare_pass(&pair, stages[k / 4], NULL);
        if (stages[k / 4].mode != PIRLS_STAGE_START)
            compare_ladder(&pair, stages[k / 4], PIRLS_LADDER_RUNGS - k % PIRLS_LADDER_RUNGS);
    }
}

TUNED_LOOP(a_response_may_have_any_type, PIRLS_INT4 + 2) {
    enum { N = 1003 };
    mix mix = make_mix(N, common_schemas[0]);
    double *y = DOUBLES(N), *weights = DOUBLES(N), *offset = DOUBLES(N);
    for (int i = 0; i < N; i++) y[i] = i % 3 == 0, weights[i] = i % 7, offset[i] = i % 5 - 2;
    pirls_response response = {.y = doubles(y, N)};
    if (_i <= PIRLS_INT4)
        response = (pirls_response){narrowed(y, N, _i), narrowed(weights, N, (_i + 1) % 7),
                                    narrowed(offset, N, (_i + 2) % 7)};
    pair pair = open_logistic(&mix, response);
    compare_all(&pair);
}

TUNED_LOOP(the_survey_finds_any_bad_value, 7) {
    static const double bad[] = {NAN, INFINITY, NAN, INFINITY, NAN, -INFINITY, -1e-300};
    mix mix = make_mix(1001, common_schemas[0]);
    pirls_response response = random_response(mix.rows);
    const pirls_array arrays[] = {response.y, response.weights, response.offset, response.weights};
    ((double *)arrays[_i / 2].values)[_i % 2 ? 1000 : 17] = bad[_i];
    pair pair = open_logistic(&mix, response);
    ck_assert(!run_survey(pair.own).clean);
}

/* Row 997 has a weight of zero. */
TUNED_LOOP(a_zero_coefficient_hides_no_bad_value, 4) {
    mix mix = make_mix(1001, common_schemas[0]);
    mix.x[5 * mix.rows + (_i & 1 ? 997 : 3)] = _i & 2 ? INFINITY : NAN;
    mix.data = make_dense(mix.x, mix.rows, mix.columns);
    pair pair = open_logistic(&mix, random_response(mix.rows));
    pair.point.beta = DOUBLES(mix.columns);
    for (int gram = 0; gram < 2; gram++)
        ck_assert(run_pass(pair.own, &pair.point, fit, NULL, gram).flags & PIRLS_STAGE_BAD_ETA);
    pair.point.intercept_only = true;
    compare_pass(&pair, fit, NULL);
}

/* Backends choose their own runs. With equal rows, only their number matters. */
TUNED_LOOP(a_stride_takes_its_share_of_the_rows, 3) {
    enum { N = 100001, P = 7 };
    static const int64_t strides[] = {2, 16, 1000};
    double *x = DOUBLES((int64_t)N * P), *y = DOUBLES(N), *place = DOUBLES(N);
    for (int k = 0; k < N * P; k++) x[k] = 1 + floor((double)k / N);
    for (int i = 0; i < N; i++) place[i] = (double)i / N;
    mix mix = {make_dense(x, N, P), N, P, x};
    pair pair = open_logistic(&mix, (pirls_response){.y = doubles(y, N)});
    pirls_sums all = run_pass(pair.own, &pair.point, fit, NULL, true);
    pair.point.stride = strides[_i];
    pirls_sums some = run_pass(pair.own, &pair.point, fit, NULL, true);
    double share = some.prior_weight / N;
    ck_assert(share > 0);
    ASSERT_NEAR(some.prior_weight, (double)N / strides[_i], 256);
    ASSERT_NEAR(some.deviance / all.deviance, share, 1e-12);
    ASSERT_NEAR(some.gradient[P - 1] / all.gradient[P - 1], share, 1e-12);
    ASSERT_NEAR(some.gram[P + 1] / all.gram[P + 1], share, 1e-12);

    pirls_rungs ladder = run_ladder(pair.own, &pair.point, fit, DOUBLES(P), 1);
    ASSERT_NEAR(ladder.deviance[0] / some.deviance, 1, 1e-12);

    /* The rows are spread out: their mean place is near the middle. */
    pirls_response spread = {.y = doubles(y, N), .weights = doubles(place, N)};
    opened *again =
        open_on(backend, make_context(0), mix.data, pair.own->problem.family, PIRLS_FISHER, spread);
    double places = run_pass(again, &pair.point, fit, NULL, false).prior_weight;
    ASSERT_NEAR(places / some.prior_weight, 0.5, 256.0 * strides[_i] / N);
}

BACKEND_TEST(the_order_changes_when_two_rows_change_places) {
    enum { N = 5000 };
    static const int gaps[] = {1, 32, 512, 1024, 4096};
    double *y = DOUBLES(N), *x = DOUBLES(N), first = 0;
    for (int k = -1; k < 5; k++) {
        for (int i = 0; i < N; i++) x[i] = 1, y[i] = i == 7 + (k < 0 ? 0 : gaps[k]);
        mix mix = {make_dense(x, N, 1), N, 1, x};
        pair pair = open_logistic(&mix, (pirls_response){.y = doubles(y, N)});
        pair.point.beta = &(double){0.5};
        double order = run_pass(pair.own, &pair.point, fit, NULL, false).order;
        if (k < 0) first = order;
        ck_assert(k < 0 || fabs(order - first) > 1e-6);
    }
}

/* Events are scattered, then in a bunch, and in the last row. */
TUNED_LOOP(events_alone_match_the_reference, 8) {
    static const char *const schemas[] = {"C7", "r22+", "R301+", "1 V0 F5 N3 S6"};
    mix mix = make_mix(3001, schemas[_i / 2]);
    pirls_response response = random_response(mix.rows);
    double *y = (double *)response.y.values, usual = _i % 2;
    for (int i = 0; i < mix.rows; i++)
        y[i] = i % 125 == 0 || (i > 1010 && i < 1110) ? 1 - usual : usual;
    pair pair = open_logistic(&mix, response);
    pair.point.events_only = true;
    pair.point.usual = usual;
    for (pair.point.stride = 1; pair.point.stride <= 4; pair.point.stride *= 4) {
        pirls_sums own = run_pass(pair.own, &pair.point, fit, NULL, false);
        pirls_sums expected = run_pass(pair.reference, &pair.point, fit, NULL, false);
        ck_assert(expected.gradient[0] != 0);
        for (int j = 0; j < mix.columns; j++)
            ASSERT_NEAR(own.gradient[j], expected.gradient[j], 1e-11);
    }
}

/* After the survey, the null model of a binary response may be summed from its two counts. */
TUNED_LOOP(a_binary_response_gives_the_sums_of_its_rows, 4) {
    enum { N = 60001 };
    mix mix = make_mix(N, common_schemas[0]);
    double *y = DOUBLES(N);
    for (int i = 0; i < N; i++) y[i] = _i == 3 || i % 3 == 0;
    y[N - 1] = _i == 1 ? 2 : 1;
    pirls_response response = {.y = doubles(y, N)};
    if (_i == 2) response.offset = doubles(y, N);
    pair pair = open_pair(&mix, make_family("poisson", NULL), PIRLS_FISHER, response);
    compare_survey(&pair);
    pair.point.intercept_only = true;
    compare_pass(&pair, fit, NULL);
    compare_pass(&pair, (pirls_stage){.mode = PIRLS_STAGE_START}, NULL);
    compare_likelihood(&pair, PIRLS_LIKELIHOOD_SATURATED);
}

TUNED_LOOP(the_likelihood_matches_the_reference, 2) {
    mix mix = make_mix(3001, common_schemas[_i]);
    pirls_response response = random_response(mix.rows);
    for (int i = 0; i < mix.rows; i++) ((double *)response.y.values)[i] = gsl_ran_poisson(rng, 2);
    pair pair = open_pair(&mix, make_family("negative_binomial", NULL), PIRLS_FISHER, response);
    const double params[PIRLS_MAX_PARAMS] = {1.7};
    pair.point.params = params;
    compare_pass(&pair, fit, NULL);
    for (int k = 0; k < 4; k++) {
        pair.point.intercept_only = k & 2;
        compare_likelihood(&pair, k & 1 ? PIRLS_LIKELIHOOD_THETA : PIRLS_LIKELIHOOD_SATURATED);
    }
}

TUNED_LOOP(prediction_needs_no_family, 2) {
    mix mix = make_mix(2100, common_schemas[_i]);
    pair pair = open_pair(&mix, NULL, PIRLS_FISHER, (pirls_response){0});
    compare_predict(&pair, 0, 1);
    compare_predict(&pair, 1024, 1076);
}

TUNED_LOOP(rows_leave_an_open_problem_intact, 1) {
    enum { N = 777 };
    mix mix = make_mix(N, common_schemas[0]);
    pirls_response response = random_response(N);
    pair pair = open_logistic(&mix, response);
    pirls_sums before = run_pass(pair.own, &pair.point, fit, NULL, true);
    pirls_family *family = make_family("gamma", "log");
    double *dev = DOUBLES((int64_t)2 * N);
    for (int64_t k = 0; k < 2; k++) {
        opened *side = k ? pair.reference : pair.own;
        ASSERT_OK(side->table->rows(
            side->problem.context, family, PIRLS_OBSERVED, pirls_family_params(family), N, mix.x,
            response.y.values, response.weights.values, &(pirls_rows){.dev = dev + k * N}, &error));
    }
    for (int i = 0; i < N; i++) ASSERT_NEAR(dev[i], dev[N + i], 1e-12 * (1 + dev[N + i]));
    pirls_sums after = run_pass(pair.own, &pair.point, fit, NULL, true);
    ck_assert(after.deviance == before.deviance);
    ck_assert_mem_eq(after.gradient, before.gradient, mix.columns * sizeof(double));
}

TUNED_LOOP(costs_grow_with_the_work, 1) {
    const pirls_family *family = make_family("binomial", NULL);
    const pirls_backend_table *table =
        backend == PIRLS_BACKEND_GPU ? &pirls_gpu_backend : &pirls_cpu_backend;
    pirls_cost costs[2];
    for (int k = 0; k < 2; k++) {
        mix mix = make_mix(2000, k ? "C400" : "C7");
        pirls_problem problem = {.context = context,
                                 .data = mix.data,
                                 .family = family,
                                 .curvature = PIRLS_FISHER,
                                 .response = random_response(mix.rows)};
        costs[k] = table->cost(&problem);
        ck_assert(costs[k].setup >= 0 && costs[k].gradient_pass > 0);
        ck_assert(costs[k].gram_pass >= costs[k].gradient_pass);
    }
    ck_assert(costs[1].gram_pass > costs[0].gram_pass);
}
