/* The rank of absorbed effects where it is hard to find, and slopes. */
#include "support/graphs.h"

/* Three more factors: a coarse form of the second, a year, and an age that adds the third's cohort.
 */
CPU_TEST(large_factors_that_meet_at_random_and_are_redundant_have_an_exact_rank) {
    enum { N = 60000, LEVELS = 3000, COARSE = 500 };
    graph g = graph_draw(sample_draw(0, N, 2), (int[GRAPH_FACTORS]){LEVELS, LEVELS, LEVELS}, 1);
    pirls_data *data = graph_absorbed(&g);
    int32_t *codes = scratch(3 * (int64_t)N, sizeof *codes);
    for (int i = 0; i < N; i++) {
        codes[i] = g.codes[1][i] % COARSE;
        codes[N + i] = (int32_t)gsl_rng_uniform_int(rng, 5);
        codes[2 * N + i] = codes[N + i] + g.codes[2][i] % 7;
    }
    for (int64_t k = 0; k < 3; k++) {
        const pirls_factor factor = {
            {codes + k * N, N, PIRLS_INT32, PIRLS_HOST}, (int[]){COARSE, 5, 11}[k], -1, 0};
        ASSERT_OK(pirls_data_add_absorbed(data, &factor, &error));
    }
    const pirls_fit *fit = make_fit(data, g.s.family, sample_response(&g.s), NULL);
    ck_assert_int_eq(pirls_fit_absorption(fit)->rank, 3 * LEVELS - 2 + (5 - 1) + (11 - 1) - 1);
}

/* Those of the first two factors, in the last two regressors. */
static pirls_fit *fit_slopes(const graph *g, bool absorbs, pirls_data **made) {
    int64_t n = g->s.n;
    pirls_data *data = *made = make_data(n);
    for (int k = 0; k < g->factors; k++)
        ASSERT_OK((absorbs ? pirls_data_add_absorbed : pirls_data_add_factor)(data, &g->factor[k],
                                                                              &error));
    for (int k = 0; k < 3; k++) {
        const pirls_factor *factor = &g->factor[k / 2];
        const pirls_array values = doubles(g->s.x + (2 + k % 2) * n, n);
        ASSERT_OK(absorbs ? pirls_data_add_absorbed_slope(data, factor, values, &error)
                          : pirls_data_add_interaction(data, factor, 1, values, 1, &error));
    }
    ASSERT_OK(pirls_data_add_column(data, doubles(g->s.x + n, n), 1, &error));
    pirls_options options = make_options();
    options.null_model = PIRLS_NULL_INTERCEPT;
    return make_fit(data, g->s.family, sample_response(&g->s), &options);
}

TEST_IN(slopes_are_fitted_as_interactions, PART_CPU | PART_GPU, 12) {
    static const char *const pairs[][2] = {
        {"gaussian", "identity"}, {"quasipoisson", "log"}, {"gamma", "log"}};
    static const int levels[][GRAPH_FACTORS] = {{40, 12}, {12, 40, 6}};
    gsl_rng_set(rng, 3 + _i);
    sample s = sample_draw(sample_pair(pairs[_i % 3][0], pairs[_i % 3][1]), 260, 4);
    s.weights = DOUBLES(s.n);
    const graph g = graph_draw(s, levels[_i % 2], 1 + _i / 6);
    for (int64_t i = 0; i < s.n; i++) {
        s.weights[i] = (double)gsl_rng_uniform_int(rng, 8);
        s.x[3 * s.n + i] = 20 + sin(g.codes[0][i]) + 0.1 * g.codes[1][i];
    }
    pirls_data *data[2];
    const pirls_fit *fits[] = {fit_slopes(&g, true, data), fit_slopes(&g, false, data + 1)};
    int64_t last = pirls_fit_columns(fits[1]) - 1;
    double se = pirls_fit_se(fits[1])[last], *mu = DOUBLES(2 * s.n);
    ck_assert_int_eq(pirls_fit_outcome(fits[0]), pirls_fit_outcome(fits[1]));
    ck_assert_int_eq(pirls_fit_rank(fits[0]), pirls_fit_rank(fits[1]));
    ASSERT_NEAR(*pirls_fit_coef(fits[0]), pirls_fit_coef(fits[1])[last], 1e-6 * se);
    ASSERT_NEAR(*pirls_fit_se(fits[0]), se, 1e-6 * se);
    for (int k = 0; k < 2; k++)
        ASSERT_OK(pirls_fit_predict(context, fits[k], data[k], s.family, backend,
                                    doubles(s.offset, s.n), PIRLS_SCALE_RESPONSE, mu + k * s.n,
                                    NULL, &error));
    for (int64_t i = 0; i < s.n; i++)
        if (s.weights[i] > 0) ASSERT_NEAR(mu[i], mu[s.n + i], 1e-6 * (1 + fabs(mu[i])));
}

/* Exporters by years, importers by years, and pairs with their trends. */
TEST_IN(the_rank_of_a_gravity_model_with_trends_is_exact, PART_CPU | PART_GPU, 1) {
    enum { N = 20, T = 5 };
    sample s = sample_draw(0, (int64_t)N * N * T, 2);
    graph g = graph_blank(s, (int[GRAPH_FACTORS]){N * T, N * T, N * N});
    double *years = DOUBLES(s.n);
    for (int i = 0; i < s.n; i++) {
        g.codes[0][i] = i % (N * T), g.codes[1][i] = i / (N * T) * T + i % T, g.codes[2][i] = i / T;
        years[i] = 2001 + i % T;
    }
    pirls_data *data = graph_absorbed(&g);
    ASSERT_OK(pirls_data_add_absorbed_slope(data, &g.factor[2], doubles(years, s.n), &error));
    const pirls_fit *fit = make_fit(data, s.family, sample_response(&s), NULL);
    ck_assert_int_eq(pirls_fit_absorption(fit)->rank, s.n - (int64_t)(N - 1) * (N - 1) * (T - 2));
    years[7] = NAN;
    ASSERT_FAILS(try_fit(data, s.family, sample_response(&s), NULL), PIRLS_ERROR_DATA, "row 7");
}
