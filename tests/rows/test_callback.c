/* Power links, and families that the caller computes. */
#include <pthread.h>
#include <stdio.h>

#include "support/batches.h"
#include "support/specs.h"

enum { ROWS = 300, COLUMNS = 3 };

/* A gamma family with eta = mu^exponent. */
typedef struct own {
    double exponent;
    int64_t rows, calls_left; /* if `rows` is not 0, every call must have that many */
    pthread_t thread;
} own;

static pirls_status evaluate(int64_t count, const double *eta, const double *y,
                             const double *weights, const pirls_family_values *out, void *user,
                             pirls_error *failure) {
    own *state = user;
    ck_assert(pthread_equal(state->thread, pthread_self()) &&
              (!state->rows || count == state->rows));
    if (state->calls_left-- == 0) {
        (void)snprintf(failure->message, sizeof failure->message, "it ran out. Fix: allow more.");
        return PIRLS_ERROR_SOURCE;
    }
    for (int64_t i = 0; i < count; i++) {
        if (out->start) {
            out->start[i] = pow(y[i], state->exponent);
            continue;
        }
        double mu = pow(eta[i], 1 / state->exponent);
        if (out->mu) out->mu[i] = mu;
        if (out->slope) out->slope[i] = mu / (state->exponent * eta[i]);
        if (out->variance) out->variance[i] = mu * mu;
        if (out->dev) out->dev[i] = 2 * weights[i] * (y[i] / mu - 1 - log(y[i] / mu));
        if (out->valid && !(eta[i] > 0)) *out->valid = 0;
    }
    return PIRLS_OK;
}

static void release_family(void *family) { pirls_family_destroy(family); }

static sample called(sample s, own *state) {
    pirls_callback callback = PIRLS_CALLBACK_INIT;
    callback.evaluate = evaluate;
    callback.user = state;
    callback.estimate_dispersion = 1;
    state->thread = pthread_self();
    ASSERT_OK(pirls_family_create_callback(&callback, &s.family, &error));
    defer(release_family, s.family);
    return s;
}

static sample draw(const char *link, double exponent, int64_t rows) {
    sample s = sample_blank("gamma", link, rows, COLUMNS);
    s.weights = DOUBLES(rows);
    s.offset = DOUBLES(rows);
    for (int64_t i = 0; i < rows; i++) {
        double a = s.x[rows + i] = gsl_rng_uniform(rng), b = s.x[2 * rows + i] = i % 3 == 0;
        s.weights[i] = (double)(i % 4);
        s.offset[i] = 0.1 * gsl_rng_uniform(rng);
        s.y[i] = pow(1 + a + 0.5 * b, 1 / exponent) * gsl_ran_gamma(rng, 4, 0.25);
    }
    return s;
}

static double *by_row(const sample *s, const pirls_fit *fit) {
    double *values = DOUBLES(3 * s->n);
    const pirls_data *data = make_dense(s->x, s->n, s->p);
    pirls_response response = sample_response(s);
    ASSERT_OK(pirls_fit_predict(context, fit, data, s->family, backend, response.offset,
                                PIRLS_SCALE_RESPONSE, values, values + s->n, &error));
    ASSERT_OK(pirls_fit_diagnose(context, fit, data, s->family, backend, &response,
                                 PIRLS_RESIDUAL_DEVIANCE, values + 2 * s->n, &error));
    ASSERT_OK(pirls_fit_check_rows(context, fit, data, s->family, backend, &response, &error));
    return values;
}

static void assert_same_results(const sample *s, const sample *other) {
    const pirls_fit *expected = sample_fit(s, NULL), *fit = sample_fit(other, NULL);
    assert_same_fit(fit, expected, 1e-7);
    double null = pirls_fit_null_deviance(expected);
    ASSERT_NEAR(pirls_fit_null_deviance(fit), null, 1e-9 * null);
    const double *got = by_row(other, fit), *want = by_row(s, expected);
    for (int64_t i = 0; i < 3 * s->n; i++) ASSERT_NEAR(got[i], want[i], 1e-6);
}

BACKEND_LOOP(a_power_link_is_its_expression, 2) {
    double exponent = _i ? -0.75 : 1.0 / 3;
    sample s = draw(_i ? "power(-0.75)" : "power(1/3)", exponent, ROWS), written = s;
    pirls_spec spec = expression_spec("eta^(1 / k)", "2 * (y / mu - 1 - log(y / mu))", "mu^2");
    spec.estimate_dispersion = 1;
    spec.eta_upper = INFINITY;
    written.family = make_spec_family(with_param(spec, "k", exponent));
    assert_optimal(&s, sample_fit(&s, NULL));
    assert_same_results(&s, &written);
    spec = (pirls_spec)PIRLS_SPEC_INIT;
    spec.builtin = s.family;
    written.family = make_spec_family(spec);
    assert_same_results(&s, &written);
}

TEST(power_links_have_one_name_each) {
    static const char *const names[][2] = {{"power(1/4)", "power(0.25)"},
                                           {"power(1/3)", "power(0.3333333333333333)"},
                                           {"power(0)", "log"},
                                           {"power(-1)", "inverse"},
                                           {"power(0.5)", "sqrt"}};
    for (int k = 0; k < 5; k++)
        ck_assert_str_eq(pirls_family_link(make_family("poisson", names[k][0])), names[k][1]);
    static const char *const wrong[] = {"power()", "power(x)", "power(1/0)", "power(2)+1",
                                        "power(1e-9)"};
    pirls_family *family = NULL;
    for (int k = 0; k < 5; k++)
        ASSERT_FAILS(pirls_family_create("poisson", wrong[k], &family, &error),
                     PIRLS_ERROR_ARGUMENT, "exponent");
}

/* The longer sample is more than the rows that are otherwise walked at once. */
TEST_IN(a_callback_gives_the_builtins_results, PART_REFERENCE | PART_CPU, 2) {
    sample s = draw("power(1/3)", 1.0 / 3, _i && backend == PIRLS_BACKEND_CPU ? 140000 : ROWS + _i);
    own state = {.exponent = 1.0 / 3, .rows = s.n, .calls_left = -1};
    sample other = called(s, &state);
    assert_same_results(&s, &other);
}

CPU_TEST(a_callback_serves_batches_and_many_models) {
    sample s = draw("power(1/3)", 1.0 / 3, ROWS);
    own state = {.exponent = 1.0 / 3, .calls_left = -1};
    sample other = called(s, &state);
    pirls_fit *expected = sample_fit(&s, NULL), *streamed = NULL;
    ASSERT_OK(fit_batches(cut_sample(&other), AS_SOURCE, NULL, &streamed));
    assert_same_fit(streamed, expected, 1e-7);

    enum { MODELS = 200 };
    pirls_response response = sample_response(&s);
    double *y = DOUBLES((int64_t)MODELS * ROWS);
    for (int k = 0; k < MODELS * ROWS; k++) y[k] = s.y[k % ROWS];
    response.y = doubles(y, (int64_t)MODELS * ROWS);
    pirls_many *many = NULL;
    ASSERT_OK(pirls_context_set_threads(context, 4, &error));
    ASSERT_OK(pirls_fit_many(context, make_dense(s.x, ROWS, COLUMNS), other.family, &response,
                             MODELS, NULL, &many, &error));
    ASSERT_NEAR(pirls_many_deviance(many)[MODELS - 1], pirls_fit_deviance(expected), 1e-8);
    pirls_many_destroy(many);
}

TEST(a_callback_fails_cleanly) {
    own state = {.exponent = 1.0 / 3};
    sample s = called(draw("power(1/3)", 1.0 / 3, ROWS), &state);
    const pirls_data *data = make_dense(s.x, ROWS, COLUMNS);
    for (int calls = 0; calls < 20; calls++) {
        state.calls_left = calls;
        ASSERT_FAILS(try_fit(data, s.family, sample_response(&s), NULL), PIRLS_ERROR_SOURCE,
                     "it ran out");
    }
    pirls_options options = make_options();
    options.backend = PIRLS_BACKEND_GPU;
    ASSERT_FAILS(try_fit(data, s.family, sample_response(&s), &options), PIRLS_ERROR_ARGUMENT,
                 "a GPU cannot call");
}
