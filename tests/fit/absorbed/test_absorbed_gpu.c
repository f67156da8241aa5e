/* Absorbed effects on the GPU give what they do on the CPU. */
#include <string.h>

#include "results/absorbed/record.h"
#include "support/gpu_support.h"
#include "support/graphs.h"

static pirls_fit *fit_on(pirls_backend id, const pirls_data *data, const sample *s,
                         pirls_response response) {
    pirls_options options = make_options();
    options.backend = id;
    pirls_fit *fit = make_fit(data, s->family, response, &options);
    ck_assert_int_eq(pirls_fit_backend(fit), id);
    return fit;
}

/* The first design may be in device memory, and the second has the same values on the host. */
static const pirls_fit *assert_as_on_cpu(const sample *s, const pirls_data *data,
                                         pirls_response response, const pirls_data *host) {
    const pirls_response on_host = sample_response(s);
    const pirls_fit *fit = fit_on(PIRLS_BACKEND_GPU, data, s, response);
    const pirls_fit *expected = fit_on(PIRLS_BACKEND_CPU, host, s, on_host);
    const pirls_fit_absorbed *own = fit->absorbed, *other = expected->absorbed;
    ck_assert_int_eq(pirls_fit_outcome(fit), pirls_fit_outcome(expected));
    ck_assert(own->about.rank == other->about.rank &&
              own->about.components == other->about.components);
    ck_assert(own->about.singletons == other->about.singletons &&
              own->about.kept_rows == other->about.kept_rows);
    ck_assert_int_eq(fit->flagged_count, expected->flagged_count);
    ck_assert_mem_eq(fit->flagged, expected->flagged, fit->flagged_count * sizeof *fit->flagged);
    for (int64_t j = 0; j < fit->columns; j++) {
        ASSERT_NEAR(fit->coef[j], expected->coef[j],
                    1e-8 * fmax(fabs(expected->coef[j]), expected->se[j]));
        ASSERT_NEAR(fit->se[j], expected->se[j], 1e-8 * expected->se[j]);
    }
    ck_assert_mem_eq(pirls_absorbed_levels(own, PIRLS_LEVELS_KEPT),
                     pirls_absorbed_levels(other, PIRLS_LEVELS_KEPT), own->levels * sizeof(double));
    double *mu = DOUBLES(2 * s->n);
    for (int k = 0; k < 2; k++)
        ASSERT_OK(pirls_fit_predict(context, k ? expected : fit, host, s->family, PIRLS_BACKEND_CPU,
                                    on_host.offset, PIRLS_SCALE_RESPONSE, mu + k * s->n, NULL,
                                    &error));
    for (int64_t i = 0; i < s->n; i++)
        ASSERT_NEAR(mu[i], mu[s->n + i], 1e-7 * (1 + fabs(mu[s->n + i])));
    ASSERT_OK(
        pirls_fit_check_rows(context, fit, host, s->family, PIRLS_BACKEND_CPU, &on_host, &error));

    const pirls_fit *again = fit_on(PIRLS_BACKEND_GPU, data, s, response);
    ck_assert_mem_eq(own, again->absorbed, own->words * sizeof(double));
    return fit;
}

/* Half of the rows share a level, which takes many pieces of a list, and other levels have one row
 * or none. */
GPU_TEST(uneven_levels_are_added_up_whatever_their_length) {
    enum { ROWS = 12000 };
    static const int levels[] = {1500, 300, 9, 4, 2};
    sample s = sample_draw(sample_pair("binomial", "logit"), ROWS, 3);
    pirls_data *data = make_dense(s.x + ROWS, ROWS, 2);
    for (int k = 0; k < 5; k++) {
        int32_t *codes = scratch(ROWS, sizeof *codes);
        for (int i = 0; i < ROWS; i++)
            codes[i] =
                gsl_rng_uniform(rng) < 0.5 ? 1 : (int32_t)gsl_rng_uniform_int(rng, levels[k]);
        const pirls_factor factor = {{codes, ROWS, PIRLS_INT32, PIRLS_HOST}, levels[k], -1, 0};
        ASSERT_OK(pirls_data_add_absorbed(data, &factor, &error));
        if (k % 2 == 0)
            ck_assert(assert_as_on_cpu(&s, data, sample_response(&s), data)->flagged_count > 0);
    }
}

/* Each worker but the first has one row in each of two firms, so singletons go one at a time. */
GPU_TEST(a_long_chain_of_singletons_is_followed) {
    enum { CHAIN = 100, ROWS = CHAIN + 60 };
    graph g = graph_blank(sample_draw(0, ROWS, 2), (int[GRAPH_FACTORS]){CHAIN, CHAIN});
    for (int i = 0; i < CHAIN; i++) g.codes[0][i] = i / 2 + 1, g.codes[1][i] = (i + 1) / 2;
    const pirls_data *data = graph_absorbed(&g);
    const pirls_fit *fit = assert_as_on_cpu(&g.s, data, sample_response(&g.s), data);
    ck_assert_int_eq(pirls_fit_absorption(fit)->singletons, CHAIN);
}

/* With contrasts, the open problem has other columns than the design. */
TEST_IN(regressors_and_responses_may_be_in_device_memory, PART_GPU, 2) {
    sample s = sample_draw(sample_pair("poisson", "log"), 900, 4);
    s.weights = DOUBLES(s.n), s.offset = DOUBLES(s.n);
    for (int64_t i = 0; i < s.n; i++) s.weights[i] = (double)(i % 3), s.offset[i] = sin((double)i);
    graph g = graph_draw(s, (int[GRAPH_FACTORS]){40, 90, 3}, 1);
    pirls_data *data[] = {make_data(s.n), make_data(s.n)};
    for (int k = 0; k < 2; k++) {
        const pirls_array matrix = doubles(s.x + s.n, 2 * s.n),
                          column = doubles(s.x + 3 * s.n, s.n);
        const pirls_array contrasts = doubles((double[]){-1, 0, 1, 1, -2, 1}, 6);
        ASSERT_OK(pirls_data_add_matrix(data[k], k ? matrix : on_device(matrix, 1), 2,
                                        PIRLS_ROW_MAJOR, 0, &error));
        if (_i)
            ASSERT_OK(pirls_data_add_contrasts(data[k], &g.factor[2], &contrasts, 1,
                                               (pirls_array){0}, 1, &error));
        ASSERT_OK(pirls_data_add_column(data[k], k ? column : on_device(column, 0), 0.5, &error));
        for (int f = 0; f < 2; f++)
            ASSERT_OK(pirls_data_add_absorbed(data[k], &g.factor[f], &error));
    }
    pirls_response response = sample_response(&s);
    response.y = on_device(response.y, 0), response.offset = on_device(response.offset, 1);
    assert_as_on_cpu(&s, data[0], response, data[1]);
}

GPU_TEST(a_panel_goes_in_short_launches_under_a_watchdog) {
    graph g = graph_draw(sample_draw(0, 1500, 4), (int[GRAPH_FACTORS]){40, 90}, 2);
    const pirls_data *data = graph_absorbed(&g);
    assume_watchdog();
    assert_as_on_cpu(&g.s, data, sample_response(&g.s), data);
}

GPU_TEST(the_first_of_several_devices_serves_and_a_limit_on_memory_holds) {
    graph g = graph_draw(sample_draw(0, 3000, 3), (int[GRAPH_FACTORS]){40, 90}, 2);
    const pirls_data *data = graph_absorbed(&g);
    ASSERT_OK(pirls_context_set_devices(context, (int64_t[]){0, 0}, 2, &error));
    assert_as_on_cpu(&g.s, data, sample_response(&g.s), data);
    ASSERT_OK(pirls_context_set_device(context, 0, &error));
    ASSERT_OK(pirls_context_set_device_memory(context, 200000, &error));
    ASSERT_FAILS(try_fit(data, g.s.family, sample_response(&g.s), NULL), PIRLS_ERROR_MEMORY,
                 "cannot be streamed");
}

static pirls_cost no_cost(const pirls_problem *problem) {
    (void)problem;
    return (pirls_cost){0};
}

GPU_TEST(auto_starts_again_on_the_cpu_if_the_rows_do_not_fit) {
    static pirls_backend_table card;
    card = pirls_gpu_backend;
    card.cost = no_cost;
    context->card = &card;
    graph g = graph_draw(sample_draw(0, 3000, 3), (int[GRAPH_FACTORS]){40, 90}, 2);
    const pirls_options options = PIRLS_OPTIONS_INIT;
    const pirls_fit *expected = graph_fit(&g, &options);
    ck_assert_int_eq(pirls_fit_backend(expected), PIRLS_BACKEND_GPU);
    ASSERT_OK(pirls_context_set_device_memory(context, 200000, &error));
    const pirls_fit *fit = graph_fit(&g, &options);
    ck_assert_int_eq(pirls_fit_backend(fit), PIRLS_BACKEND_CPU);
    ck_assert_ptr_nonnull(strstr(pirls_fit_backend_reason(fit), "cannot be streamed"));
    ASSERT_NEAR(*fit->coef, *expected->coef, 1e-10);
}
