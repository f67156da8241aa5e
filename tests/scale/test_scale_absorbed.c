/* One absorbed factor, in batches and in parts. */
#include "support/batches.h"
#include "support/graphs.h"

static batches *cut_graph(const graph *g) {
    batches *all = cut_sample(&g->s);
    for (int64_t b = 0, n = g->s.n, q = g->s.p - 1; b < BATCHES; b++) {
        int64_t first = batch_start(n, b), rows = batch_start(n, b + 1) - first;
        if (rows == 0) continue;
        pirls_data *data = make_data(rows);
        ASSERT_OK(pirls_data_add_matrix(data, doubles(g->s.x + n + first, (q - 1) * n + rows), q,
                                        PIRLS_COLUMN_MAJOR, n, &error));
        for (int k = 0; k < g->factors; k++) {
            pirls_factor factor = g->factor[k];
            factor.codes.values = g->codes[k] + first, factor.codes.length = rows;
            ASSERT_OK(pirls_data_add_absorbed(data, &factor, &error));
            all->batch[b].clusters = factor.codes;
        }
        all->batch[b].data = data;
    }
    return all;
}

TEST_IN(one_absorbed_factor_gives_the_fit_of_one_design, PART_CPU, WAYS) {
    sample s = sample_draw(sample_pair("quasipoisson", "log"), 200, 3);
    const graph g = graph_draw(s, (int[GRAPH_FACTORS]){70}, 1);
    for (int64_t i = 0; i < s.n; i++) s.y[i] *= g.codes[0][i] > 4;
    batches *all = cut_graph(&g);
    pirls_fit *fit = NULL, *expected = graph_fit(&g, NULL);
    ASSERT_OK(fit_batches(all, _i, NULL, &fit));
    ck_assert_mem_eq(pirls_fit_absorption(fit), pirls_fit_absorption(expected),
                     sizeof(pirls_absorption));
    ck_assert_int_gt(pirls_fit_absorption(fit)->singletons, 0);
    for (int l = 0; l < 70; l++)
        ASSERT_NEAR(pirls_fit_effects(fit, 0, NULL)[l], pirls_fit_effects(expected, 0, NULL)[l],
                    1e-7);

    const pirls_sandwich_options options = {.size = sizeof options, .kind = PIRLS_CLUSTERED};
    const pirls_response response = sample_response(&s);
    double v[2][4];
    ASSERT_OK(pirls_fit_sandwich_from_source(context, fit, read_batch, all, s.family, backend,
                                             &options, v[0], &error));
    ASSERT_OK(pirls_fit_sandwich(context, expected, graph_absorbed(&g), s.family, backend,
                                 &response, PIRLS_CLUSTERED, g.factor[0].codes, v[1], &error));
    for (int k = 0; k < 4; k++) ASSERT_NEAR(v[0][k], v[1][k], 1e-7 * v[1][0]);
}

CPU_TEST(batches_refuse_two_absorbed_factors_and_name_a_bad_regressor) {
    sample s = sample_draw(0, 200, 3);
    pirls_fit *fit = NULL;
    graph g = graph_draw(s, (int[GRAPH_FACTORS]){20, 5}, 1);
    ASSERT_FAILS(fit_batches(cut_graph(&g), AS_SOURCE, NULL, &fit), PIRLS_ERROR_ARGUMENT,
                 "absorb one factor");
    g.factors = 1;
    s.x[2 * s.n + 150] = NAN;
    ASSERT_FAILS(fit_batches(cut_graph(&g), AS_SOURCE, NULL, &fit), PIRLS_ERROR_DATA,
                 "row 150, column 1");
}
