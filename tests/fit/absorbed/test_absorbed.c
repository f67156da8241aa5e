/* Absorbed effects give what indicators do. */
#include <string.h>

#include "results/absorbed/record.h"
#include "support/faults.h"
#include "support/graphs.h"

static double *predict(const pirls_fit *fit, const pirls_data *data, const sample *s) {
    double *values = DOUBLES(s->n);
    ASSERT_OK(pirls_fit_predict(context, fit, data, s->family, backend, doubles(s->offset, s->n),
                                PIRLS_SCALE_RESPONSE, values, NULL, &error));
    return values;
}

static pirls_fit *fit_indicators(const graph *g) {
    pirls_options options = make_options();
    options.backend = PIRLS_BACKEND_CPU;
    options.null_model = PIRLS_NULL_INTERCEPT;
    return make_fit(graph_indicators(g), g->s.family, sample_response(&g->s), &options);
}

static pirls_fit *assert_as_indicators(const graph *g, double tolerance) {
    pirls_fit *fit = graph_fit(g, NULL), *expected = fit_indicators(g);
    int64_t q = g->s.p - 1, first = pirls_fit_columns(expected) - q, count = 0, flagged = 0;
    ck_assert_int_eq(pirls_fit_outcome(fit), pirls_fit_outcome(expected));
    ck_assert_int_le(pirls_fit_outcome(fit), PIRLS_SEPARATION);
    ck_assert_int_eq(pirls_fit_rank(fit), pirls_fit_rank(expected));
    for (int64_t j = 0; j < q; j++) {
        double coef = pirls_fit_coef(expected)[first + j], se = pirls_fit_se(expected)[first + j];
        ASSERT_NEAR(pirls_fit_coef(fit)[j], coef, tolerance * fmax(fabs(coef), se));
        if (pirls_fit_outcome(fit) != PIRLS_BOUNDARY)
            ASSERT_NEAR(pirls_fit_se(fit)[j], se, tolerance * se);
    }
    double (*const measures[])(const pirls_fit *) = {pirls_fit_deviance,   pirls_fit_null_deviance,
                                                     pirls_fit_dispersion, pirls_fit_aic,
                                                     pirls_fit_theta,      pirls_fit_df_residual};
    for (size_t k = 0; k < sizeof measures / sizeof *measures; k++)
        ASSERT_NEAR(measures[k](fit), measures[k](expected),
                    tolerance * fabs(measures[k](expected)));
    const int64_t *rows = pirls_fit_flagged_rows(fit, &count);
    const int64_t *expected_rows = pirls_fit_flagged_rows(expected, &flagged);
    ck_assert_int_eq(count, flagged);
    ck_assert_mem_eq(rows, expected_rows, count * sizeof *rows);
    const double *mu = predict(fit, graph_absorbed(g), &g->s);
    const double *expected_mu = predict(expected, graph_indicators(g), &g->s);
    for (int64_t i = 0; i < g->s.n; i++)
        ASSERT_NEAR(mu[i], expected_mu[i], 10 * tolerance * (1 + fabs(expected_mu[i])));
    return fit;
}

BACKEND_LOOP(every_family_is_fitted_as_with_indicators, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, 600, 3 + _i % 4);
    assert_as_indicators((graph[]){graph_draw(s, (int[GRAPH_FACTORS]){6, 12, 4}, 1 + _i % 2)},
                         1e-7);
}

BACKEND_LOOP(sparse_and_disconnected_graphs_are_too, 24) {
    static const char *const pairs[][2] = {
        {"gaussian", "identity"}, {"quasipoisson", "log"}, {"binomial", "logit"}};
    static const int levels[][GRAPH_FACTORS] = {{60}, {24, 60}, {36, 30, 12}, {12, 24, 30, 9}};
    gsl_rng_set(rng, 7 + _i);
    sample s =
        sample_draw(sample_pair(pairs[_i % 3][0], pairs[_i % 3][1]), _i % 3 == 2 ? 330 : 140, 3);
    s.weights = DOUBLES(s.n), s.offset = DOUBLES(s.n);
    for (int64_t i = 0; i < s.n; i++)
        s.weights[i] = (double)gsl_rng_uniform_int(rng, 8),
        s.offset[i] = gsl_ran_gaussian(rng, 0.3);
    assert_as_indicators((graph[]){graph_draw(s, levels[_i % 4], 1 + _i / 8)}, 1e-7);
}

BACKEND_TEST(theta_is_estimated) {
    sample s = sample_draw(sample_pair("negative_binomial", "log"), 500, 3);
    s.family = make_family("negative_binomial", NULL);
    assert_as_indicators((graph[]){graph_draw(s, (int[GRAPH_FACTORS]){20, 8}, 1)}, 1e-7);
}

/* A count of zero has no curvature, and some of them lie on the edge. */
CPU_TEST(an_identity_link_reaches_its_boundary_in_few_steps) {
    int64_t steps = 0, expected = 0;
    for (int seed = 0; seed < 8; seed++) {
        gsl_rng_set(rng, seed + 1);
        sample s = sample_draw(sample_pair("poisson", "identity"), 330, 3);
        graph g = graph_draw(s, (int[GRAPH_FACTORS]){36, 30, 12}, 1);
        for (int64_t i = 0; i < s.n; i++)
            s.y[i] = gsl_ran_poisson(rng, exp(2 + 2 * sin(g.codes[0][i])));
        steps += pirls_fit_iterations(assert_as_indicators(&g, 1e-6));
        expected += pirls_fit_iterations(fit_indicators(&g));
    }
    ck_assert_int_lt(steps, 1.25 * expected);
}

/* Exporters by years, importers by years, and pairs. */
BACKEND_TEST(the_rank_of_a_gravity_model_is_exact) {
    enum { N = 7, T = 4 };
    sample s = sample_draw(sample_pair("gamma", "log"), (int64_t)N * N * T, 3);
    graph g = graph_blank(s, (int[GRAPH_FACTORS]){N * T, N * T, N * N});
    for (int i = 0; i < s.n; i++)
        g.codes[0][i] = i % (N * T), g.codes[1][i] = i / (N * T) * T + i % T, g.codes[2][i] = i / T;
    const pirls_absorption *found = pirls_fit_absorption(assert_as_indicators(&g, 1e-8));
    ck_assert_int_eq(found->rank, 2 * N * T + N * N - (2 * N + T - 1));
    ck_assert(found->components == 1 && found->singletons == 0);
}

/* Eliminating these levels would take too long, until probes have shown which are equal. */
CPU_TEST(the_rank_of_large_factors_that_meet_at_random_is_exact_too) {
    graph g =
        graph_draw(sample_draw(0, 160000, 2), (int[GRAPH_FACTORS]){5000, 5000, 5000, 5000}, 2);
    pirls_fit *fit = graph_fit(&g, NULL);
    ASSERT_OUTCOME(fit, "converged");
    ck_assert_int_eq(pirls_fit_absorption(fit)->rank, 20000 - 2 * 3);
    g.codes[3][0]++, g.codes[3][1] = 1;
    const double *mu = predict(fit, graph_absorbed(&g), &g.s);
    for (int i = 0; i < 1000; i++) ck_assert(!isnan(mu[i]) == (i > 0));
}

BACKEND_LOOP(columns_that_the_effects_explain_are_aliased, 1) {
    sample s = sample_draw(sample_pair("poisson", "log"), 400, 8);
    graph g = graph_draw(s, (int[GRAPH_FACTORS]){30, 14}, 2);
    for (int64_t i = 0, n = s.n; i < n; i++) {
        double year = 1990 + 10 * s.x[5 * n + i];
        s.x[2 * n + i] = sin(g.codes[0][i]) + 1e3 * cos(g.codes[1][i]);
        s.x[3 * n + i] = 2 * s.x[n + i] + g.codes[1][i];
        s.x[4 * n + i] = 0;
        for (int k = 0; k < 3; k++) s.x[(5 + k) * n + i] = pow(year, k + 1);
    }
    const pirls_fit *fit = assert_as_indicators(&g, 1e-6);
    for (int j = 0; j < 7; j++) ck_assert(!isnan(pirls_fit_coef(fit)[j]) == (j < 1 || j > 3));
    ck_assert(pirls_fit_tied(fit, 0) && !pirls_fit_tied(fit, 4));
}

BACKEND_LOOP(a_regressor_separates_together_with_the_effects, 1) {
    sample s = sample_draw(sample_pair("poisson", "log"), 300, 3);
    graph g = graph_draw(s, (int[GRAPH_FACTORS]){15, 10}, 1);
    for (int64_t i = 0; i < s.n; i++) {
        s.x[2 * s.n + i] = sin(g.codes[0][i]) + g.codes[1][i] + (i < 9 ? 1 + (double)i : 0);
        s.y[i] *= i >= 9;
    }
    const pirls_fit *fit = assert_as_indicators(&g, 1e-7);
    ck_assert(pirls_fit_coef(fit)[1] == -INFINITY);
}

BACKEND_TEST(singletons_and_components_are_counted_and_the_effects_normalised) {
    static const int32_t codes[][11] = {{0, 0, 1, 1, 2, 2, 3, 4, 4, 4, 4},
                                        {0, 1, 0, 1, 1, 2, 2, 4, 4, 5, 5}};
    graph g = graph_blank(sample_draw(0, 11, 2), (int[GRAPH_FACTORS]){5, 6});
    for (int k = 0; k < 2; k++) memcpy(g.codes[k], codes[k], sizeof codes[k]);
    const pirls_fit *fit = assert_as_indicators(&g, 1e-9);
    const pirls_absorption *found = pirls_fit_absorption(fit);
    ck_assert(found->singletons == 3 && found->kept_rows == 8 && found->components == 2);
    const double *a = pirls_fit_effects(fit, 0, NULL), *b = pirls_fit_effects(fit, 1, NULL);
    ck_assert(b[0] == 0 && b[4] == 0 && isnan(b[3]) && !pirls_fit_effects(fit, 2, NULL));

    /* Across components, at a level with no rows, and at a new level. */
    g.codes[1][0] = 4, g.codes[1][1] = 3, g.codes[1][2] = 6, g.codes[1][3] = 2,
    g.factor[1].levels++;
    const double *mu = predict(fit, graph_absorbed(&g), &g.s);
    for (int i = 0; i < 11; i++) {
        double x = g.s.x[11 + i] * pirls_fit_coef(fit)[0];
        ASSERT_NEAR(mu[i], i < 3 ? NAN : x + a[g.codes[0][i]] + b[g.codes[1][i]], 1e-12);
    }
}

BACKEND_TEST(a_ring_takes_hardly_more_passes_as_it_grows) {
    graph small = graph_ring(150), large = graph_ring(3000);
    int64_t few = pirls_fit_passes(assert_as_indicators(&small, 1e-8), PIRLS_PASS_ALL);
    const pirls_fit *fit = graph_fit(&large, NULL);
    ASSERT_OUTCOME(fit, "converged");
    ck_assert_int_lt(pirls_fit_passes(fit, PIRLS_PASS_ALL), 2 * few);

    ASSERT_OK(pirls_context_set_threads(context, 1, &error));
    const pirls_fit *alone = graph_fit(&large, NULL);
    ASSERT_OK(pirls_context_set_threads(context, 3, &error));
    fit = graph_fit(&large, NULL);
    ck_assert_mem_eq(pirls_fit_se(fit), pirls_fit_se(alone), 2 * sizeof(double));
    ck_assert_mem_eq(pirls_fit_effects(fit, 1, NULL), pirls_fit_effects(alone, 1, NULL),
                     3000 * sizeof(double));
}

/* So loose a tolerance is met at once, but a solve has only twenty iterations. */
BACKEND_TEST(a_solve_that_falls_short_is_not_convergence) {
    graph g = graph_draw(sample_draw(0, 200, 2), (int[GRAPH_FACTORS]){50, 40, 30, 20}, 1);
    pirls_options options = make_options();
    options.tolerance = 1;
    ck_assert_int_le(pirls_fit_iterations(graph_fit(&g, &options)), 2);
    options.max_iterations = 2;
    ck_assert_int_ge(pirls_fit_outcome(graph_fit(&g, &options)), PIRLS_ITERATION_LIMIT);
}

static graph small_graph(void) {
    return graph_draw(sample_draw(sample_pair("quasipoisson", "log"), 120, 3),
                      (int[GRAPH_FACTORS]){30, 12, 9}, 1);
}

BACKEND_TEST(sandwiches_are_those_of_indicators) {
    graph g = small_graph();
    const pirls_fitted fitted[] = {
        {graph_fit(&g, NULL), graph_absorbed(&g), sample_response(&g.s)},
        {fit_indicators(&g), graph_indicators(&g), sample_response(&g.s)}};
    const pirls_array ways[] = {g.factor[0].codes, g.factor[1].codes, g.factor[2].codes};
    for (int count = 0; count <= 3; count++) {
        double v[2][4];
        for (int k = 0; k < 2; k++) {
            const pirls_sandwich_options options = {.size = sizeof options,
                                                    .kind = count ? PIRLS_CLUSTERED : PIRLS_HC0,
                                                    .columns = k ? (int64_t[]){51, 52} : NULL,
                                                    .column_count = 2};
            ASSERT_OK(pirls_fit_sandwich_ways(context, &fitted[k], g.s.family, backend, &options,
                                              ways, count, PIRLS_ADJUST_NONE, v[k], NULL, &error));
        }
        for (int k = 0; k < 4; k++) ASSERT_NEAR(v[0][k], v[1][k], 1e-7 * fabs(v[1][0]));
    }
}

static void destroy(void *fit) { pirls_fit_destroy(fit); }

BACKEND_TEST(a_saved_fit_predicts_and_knows_its_rows) {
    graph g = small_graph();
    pirls_fit *fit = graph_fit(&g, NULL), *loaded = NULL;
    const pirls_data *data = graph_absorbed(&g);
    const pirls_response response = sample_response(&g.s);
    int64_t size = pirls_fit_save(fit, NULL, 0);
    char *bytes = scratch(size, 1);
    ck_assert_int_eq(pirls_fit_save(fit, bytes, size), size);
    ASSERT_FAILS(pirls_fit_load(bytes, size - 8, &loaded, &error), PIRLS_ERROR_DATA, "not a whole");
    ASSERT_OK(pirls_fit_load(bytes, size, &loaded, &error));
    defer(destroy, loaded);
    ck_assert_mem_eq(predict(fit, data, &g.s), predict(loaded, data, &g.s), g.s.n * sizeof(double));
    ASSERT_OK(pirls_fit_check_rows(context, loaded, data, g.s.family, backend, &response, &error));
    g.codes[2][5] = (g.codes[2][5] + 1) % 9;
    ASSERT_FAILS(
        pirls_fit_check_rows(context, loaded, data, g.s.family, backend, &response, &error),
        PIRLS_ERROR_DATA, "have changed");
}

BACKEND_TEST(what_absorbed_effects_cannot_do_is_refused) {
    graph g = small_graph();
    pirls_data *data = graph_absorbed(&g);
    const pirls_response response = sample_response(&g.s);
    const pirls_fit *fit = graph_fit(&g, NULL);
    const pirls_family *family = g.s.family;
    double *out = DOUBLES(g.s.n);
    pirls_options options = make_options();
    options.lower = doubles((double[]){1, 1}, 2);
    ASSERT_FAILS(try_fit(data, family, response, &options), PIRLS_ERROR_ARGUMENT, "bounds");
    pirls_path *path = NULL;
    ASSERT_FAILS(pirls_path_create(context, data, family, &response, NULL, &path, &error),
                 PIRLS_ERROR_ARGUMENT, "absorbed");
    ASSERT_FAILS(pirls_fit_predict(context, fit, data, family, backend, response.offset,
                                   PIRLS_SCALE_LINK, out, out, &error),
                 PIRLS_ERROR_ARGUMENT, "covariance of the absorbed");
    ASSERT_FAILS(pirls_fit_sandwich(context, fit, data, family, backend, &response, PIRLS_HC3,
                                    response.offset, out, &error),
                 PIRLS_ERROR_ARGUMENT, "covariance of the absorbed");
    ASSERT_FAILS(pirls_fit_predict(context, fit, make_dense(g.s.x, g.s.n, 2), family, backend,
                                   response.offset, PIRLS_SCALE_LINK, out, NULL, &error),
                 PIRLS_ERROR_ARGUMENT, "0 absorbed factors");
    g.s.x[g.s.n + 7] = NAN;
    ASSERT_FAILS(try_fit(data, family, response, NULL), PIRLS_ERROR_DATA, "row 7, column 0");
    g.codes[1][3] = 12;
    ASSERT_FAILS(pirls_data_add_absorbed(data, &g.factor[1], &error), PIRLS_ERROR_DATA, "row 3");
}

CPU_TEST(each_allocation_of_an_absorbed_fit_may_fail) {
    graph g = graph_ring(60);
    g.s.family = make_family("poisson", NULL);
    for (int64_t i = 0; i < 6; i++) g.s.x[2 * g.s.n + i] = 1, g.s.y[i] = 0;
    memset(g.s.x + 2 * g.s.n + 6, 0, (g.s.n - 6) * sizeof(double));
    const pirls_fit *expected = graph_fit(&g, NULL);
    const pirls_data *data = graph_absorbed(&g);
    const pirls_response response = sample_response(&g.s);
    pirls_fit *fit = NULL;
    watch_host_memory();
    for (int64_t k = 1; !fit; k++) {
        meter_arm(&host_memory, k, k);
        pirls_status status =
            pirls_fit_create(context, data, g.s.family, &response, NULL, &fit, &error);
        if (!fit) ASSERT_FAILS(status, PIRLS_ERROR_MEMORY, "host memory");
    }
    ASSERT_NEAR(pirls_fit_coef(fit)[0], pirls_fit_coef(expected)[0], 0);
    pirls_fit_destroy(fit);
    ck_assert_int_eq(host_memory.held, 0);
}
