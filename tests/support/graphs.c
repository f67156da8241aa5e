#include "support/graphs.h"

graph graph_blank(sample s, const int levels[GRAPH_FACTORS]) {
    graph g = {.s = s};
    for (int k = 0; k < GRAPH_FACTORS && levels[k]; k++, g.factors++) {
        g.codes[k] = scratch(s.n, sizeof(int32_t));
        g.factor[k] = (pirls_factor){{g.codes[k], s.n, PIRLS_INT32, PIRLS_HOST}, levels[k], -1, 0};
    }
    return g;
}

graph graph_draw(sample s, const int levels[GRAPH_FACTORS], int parts) {
    graph g = graph_blank(s, levels);
    for (int k = 0; k < g.factors; k++)
        for (int64_t i = 0; i < s.n; i++)
            g.codes[k][i] =
                (int32_t)(gsl_rng_uniform_int(rng, levels[k] / parts) * parts + i % parts);
    return g;
}

graph graph_ring(int firms) {
    sample s = sample_draw(sample_pair("gamma", "log"), 12 * (int64_t)firms, 3);
    graph g = graph_blank(s, (int[GRAPH_FACTORS]){3 * firms, firms, 3});
    ck_assert_int_eq(g.factors, 3);
    for (int32_t i = 0; i < s.n; i++) {
        g.codes[0][i] = i / 4;
        g.codes[1][i] = (i / 12 + i % 4) % firms;
        g.codes[2][i] = (int32_t)gsl_rng_uniform_int(rng, 3);
    }
    return g;
}

static pirls_data *make(const graph *g, bool absorbs) {
    int64_t n = g->s.n, q = g->s.p - 1;
    pirls_data *data = make_data(n);
    for (int k = 0; k < g->factors; k++)
        ASSERT_OK((absorbs ? pirls_data_add_absorbed : pirls_data_add_factor)(data, &g->factor[k],
                                                                              &error));
    ASSERT_OK(
        pirls_data_add_matrix(data, doubles(g->s.x + n, n * q), q, PIRLS_COLUMN_MAJOR, 0, &error));
    return data;
}

pirls_data *graph_absorbed(const graph *g) { return make(g, true); }
pirls_data *graph_indicators(const graph *g) { return make(g, false); }

pirls_fit *graph_fit(const graph *g, const pirls_options *options) {
    return make_fit(graph_absorbed(g), g->s.family, sample_response(&g->s), options);
}
