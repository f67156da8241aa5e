#include "support/responses.h"

responses responses_draw(int pair, int64_t n, int64_t p, int64_t models) {
    responses b = {.design = sample_draw(pair, n, p),
                   .models = models,
                   .y = DOUBLES(n * models),
                   .options = PIRLS_MANY_OPTIONS_INIT};
    for (int64_t m = 0; m < models; m++) sample_respond(&b.design, pair, b.y + m * n);
    b.data = make_dense(b.design.x, n, p);
    b.response.y = doubles(b.y, n * models);
    b.options.backend = backend;
    return b;
}

static void release(void *many) { pirls_many_destroy(many); }

pirls_status responses_try(const responses *b, pirls_many **many) {
    pirls_status status = pirls_fit_many(context, b->data, b->design.family, &b->response,
                                         b->models, &b->options, many, &error);
    ck_assert((status == PIRLS_OK) == (*many != NULL));
    defer(release, *many);
    return status;
}

pirls_many *responses_fit(const responses *b) {
    pirls_many *many = NULL;
    ASSERT_OK(responses_try(b, &many));
    ck_assert_int_eq(pirls_many_count(many), b->models);
    if (b->options.backend != PIRLS_BACKEND_AUTO)
        ck_assert_int_eq(pirls_many_backend(many), b->options.backend);
    return many;
}

static pirls_array column_of(pirls_array array, int64_t n, int64_t model) {
    return array.length > n ? doubles((const double *)array.values + model * n, n) : array;
}

static pirls_fit *fit_one(const responses *b, int64_t model) {
    pirls_family *family = b->design.family;
    const double *params = b->options.params.values;
    int64_t n = b->design.n, count = pirls_family_param_count(family);
    for (int64_t k = 0; params && k < count; k++)
        ASSERT_OK(pirls_family_set_param(family, pirls_family_param_name(family, k),
                                         params[model * count + k], &error));
    pirls_options options = PIRLS_OPTIONS_INIT;
    /* Separation can leave the sign of a limit open, and then rounding decides it. */
    options.backend = backend == PIRLS_BACKEND_REFERENCE ? backend : PIRLS_BACKEND_CPU;
    options.curvature = b->options.curvature;
    options.max_iterations = b->options.max_iterations;
    options.penalty = b->options.penalty;
    pirls_response response = {column_of(b->response.y, n, model),
                               column_of(b->response.weights, n, model),
                               column_of(b->response.offset, n, model)};
    return make_fit(b->data, family, response, &options);
}

#define ASSERT_RELATIVE(value, expected, tolerance)                                                \
    ASSERT_NEAR(value, expected, isfinite(expected) ? (tolerance)*fabs(expected) + 1e-12 : 0)

void assert_equals_single_fits(const responses *b, const pirls_many *many, double tolerance) {
    int64_t p = pirls_data_columns(b->data);
    for (int64_t m = 0; m < b->models; m++) {
        const pirls_fit *fit = fit_one(b, m);
        ASSERT_OUTCOME(fit, pirls_outcome_name(pirls_many_outcome(many, m)));
        for (int64_t j = 0; j < p; j++) {
            double coef = pirls_fit_coef(fit)[j], se = pirls_fit_se(fit)[j];
            ASSERT_NEAR(pirls_many_coef(many)[m * p + j], coef,
                        isfinite(coef) ? tolerance * fmax(fabs(coef), se) : 0);
            ASSERT_RELATIVE(pirls_many_se(many)[m * p + j], se, tolerance);
        }
        ASSERT_RELATIVE(pirls_many_deviance(many)[m], pirls_fit_deviance(fit), tolerance);
        ASSERT_RELATIVE(pirls_many_dispersion(many)[m], pirls_fit_dispersion(fit), tolerance);
        ASSERT_RELATIVE(pirls_many_df_test(many)[m], pirls_fit_df_test(fit), tolerance);
        double theta = pirls_fit_theta(fit);
        ASSERT_NEAR(pirls_many_theta(many)[m], theta,
                    isfinite(theta) ? tolerance * fmax(theta, pirls_fit_theta_se(fit)) : 0);
    }
}

void assert_same_bits(const responses *b, const pirls_many *many, const pirls_many *expected) {
    size_t bytes = b->models * sizeof(double), p = pirls_data_columns(b->data);
    ck_assert_mem_eq(pirls_many_coef(many), pirls_many_coef(expected), p * bytes);
    ck_assert_mem_eq(pirls_many_se(many), pirls_many_se(expected), p * bytes);
    ck_assert_mem_eq(pirls_many_deviance(many), pirls_many_deviance(expected), bytes);
    ck_assert_mem_eq(pirls_many_theta(many), pirls_many_theta(expected), bytes);
    for (int64_t m = 0; m < b->models; m++)
        ck_assert_int_eq(pirls_many_outcome(many, m), pirls_many_outcome(expected, m));
}
