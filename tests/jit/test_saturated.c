/* A term in y alone changes nothing for a custom family. */
#include "families/family.h"
#include "families/numeric.h"
#include "fit/many/device.h"
#include "gpu/rowwise.h"
#include "support/batches.h"
#include "support/gpu_support.h"
#include "support/specs.h"

enum { ROWS = 400, COLUMNS = 6, MODELS = 5 };

static const char poisson_body[] = "mu = exp(eta_c);\n"
                                   "dev = wp * (2 * (mu - y_i * eta_c) + (y_i == 0 ? 7 : -y_i));\n"
                                   "grad_eta = wp * (y_i - mu);\n"
                                   "w_fisher = w_hessian = w_solver = wp * mu;\n"
                                   "z_f = z_h = eta_c + (y_i - mu) / mu;\n";

static restatement shifted(int index) {
    const restatement all[MODELS] = {
        {"poisson", "log", NULL, body_spec(poisson_body)},
        {"poisson", "log", NULL,
         expression_spec("exp(eta)", "2 * (mu - y * eta + lgamma(y + 1) + 50)", "mu")},
        {"binomial", "probit", NULL,
         expression_spec("pnorm(eta)", "3 * y - 2 * (xlogy(y, mu) + xlogy(1 - y, 1 - mu))",
                         "mu * (1 - mu)")},
        {"gamma", "log", NULL, expression_spec("exp(eta)", "2 * (y / mu + eta)", "mu^2")},
        {"gaussian", "log", NULL, expression_spec("exp(eta)", "mu^2 - 2 * y * mu", "1")}};
    restatement model = all[index];
    model.spec.estimate_dispersion = index >= 3;
    return model;
}

/* The last model gets a response that its mean cannot reach. */
static sample draw(int index, int64_t rows) {
    restatement model = shifted(index);
    sample s = sample_draw(sample_pair(model.family, model.link), rows, COLUMNS);
    if (index == MODELS - 1) s.y[3] = -0.5;
    s.weights = DOUBLES(rows);
    for (int64_t i = 0; i < rows; i++) s.weights[i] = (double)(i % 4);
    return s;
}

static sample as_custom(sample s, int index) {
    s.family = make_spec_family(shifted(index).spec);
    return s;
}

static double *residuals(const sample *s, const pirls_fit *fit) {
    double *values = DOUBLES(s->n);
    pirls_response response = sample_response(s);
    ASSERT_OK(pirls_fit_diagnose(context, fit, make_dense(s->x, s->n, s->p), s->family, backend,
                                 &response, PIRLS_RESIDUAL_DEVIANCE, values, &error));
    return values;
}

static void assert_same_results(const sample *s, const sample *custom) {
    const pirls_fit *expected = sample_fit(s, NULL), *fit = sample_fit(custom, NULL);
    assert_same_fit(fit, expected, 1e-8);
    double null = pirls_fit_null_deviance(expected);
    ASSERT_NEAR(pirls_fit_null_deviance(fit), null, 1e-9 * null);
    const double *got = residuals(custom, fit), *want = residuals(s, expected);
    for (int64_t i = 0; i < s->n; i++)
        ASSERT_NEAR(got[i] * fabs(got[i]), want[i] * fabs(want[i]), 1e-7);
}

BACKEND_LOOP(fits_and_residuals_are_the_builtins, MODELS) {
    sample s = draw(_i, ROWS), custom = as_custom(s, _i);
    assert_same_results(&s, &custom);
    pirls_fit *streamed = NULL;
    ASSERT_OK(fit_batches(cut_sample(&custom), _i % WAYS, NULL, &streamed));
    assert_same_fit(streamed, sample_fit(&s, NULL), 1e-8);
}

BACKEND_LOOP(so_they_are_from_a_subsample, 2) {
    sample s = draw(3 * _i, 60000);
    s.weights = NULL;
    sample custom = as_custom(s, 3 * _i);
    assert_same_fit(sample_fit(&custom, NULL), sample_fit(&s, NULL), 1e-7);
}

BACKEND_LOOP(so_they_are_under_separation, 2) {
    sample s = draw(_i, ROWS), custom = as_custom(s, _i);
    for (int64_t i = 0; i < ROWS; i++) {
        s.x[ROWS + i] = i < 20;
        if (i < 20) s.y[i] = 0;
    }
    ASSERT_OUTCOME(sample_fit(&custom, NULL), "separation");
    assert_same_results(&s, &custom);
}

/* At an eta of 1e300 the other two terms would swallow the constant. */
BACKEND_LOOP(a_constant_survives_in_the_limit, 2) {
    sample s = sample_draw(sample_pair("binomial", "logit"), ROWS, COLUMNS), custom = s;
    for (int64_t i = 0; i < ROWS; i++) {
        s.x[ROWS + i] = i < 20;
        if (i < 20) s.y[i] = 1;
    }
    pirls_spec spec =
        expression_spec("plogis(eta)", "-2 * (c + y * eta - log1p(exp(eta)))", "mu * (1 - mu)");
    custom.family = make_spec_family(with_param(spec, "c", _i ? 5 : -5));
    assert_same_results(&s, &custom);
}

static pirls_options smoothed(pirls_select select) {
    enum { WIDTH = COLUMNS - 1 };
    double *ridge = DOUBLES((int64_t)WIDTH * WIDTH);
    for (int64_t j = 0; j < WIDTH; j++) ridge[j * WIDTH + j] = 1;
    pirls_smooth *smooth = scratch(1, sizeof *smooth);
    *smooth = (pirls_smooth){doubles(ridge, (int64_t)WIDTH * WIDTH), 1, WIDTH};
    pirls_options options = make_options();
    options.smooths = smooth;
    options.smooth_count = 1;
    options.select = select;
    return options;
}

BACKEND_LOOP(the_smoothing_is_the_builtins, 2 * MODELS) {
    sample s = draw(_i / 2, ROWS), custom = as_custom(s, _i / 2);
    pirls_options options = smoothed(_i % 2 ? PIRLS_GCV : PIRLS_REML);
    /* The gamma's deviance without its likelihood, which REML would use. */
    if (_i == 6) s.family = make_family("tweedie", "log");
    if (_i == 6) ASSERT_OK(pirls_family_set_param(s.family, "power", 2, &error));
    ASSERT_NEAR(pirls_fit_edf(sample_fit(&custom, &options)),
                pirls_fit_edf(sample_fit(&s, &options)), 1e-5);
}

static void release_many(void *many) { pirls_many_destroy(many); }
static void release_path(void *path) { pirls_path_destroy(path); }

static const pirls_path *cross_validate(const sample *s) {
    pirls_response response = sample_response(s);
    pirls_path_options options = PIRLS_PATH_OPTIONS_INIT;
    options.backend = backend;
    options.lambda_count = 4;
    options.fold_count = 3;
    pirls_path *path = NULL;
    ASSERT_OK(pirls_path_create(context, make_dense(s->x, s->n, s->p), s->family, &response,
                                &options, &path, &error));
    defer(release_path, path);
    return path;
}

BACKEND_LOOP(many_fits_and_paths_have_the_builtins_deviance, 2) {
    sample s = draw(3 * _i, ROWS), custom = as_custom(s, 3 * _i);
    pirls_response response = sample_response(&s);
    pirls_many_options options = PIRLS_MANY_OPTIONS_INIT;
    options.backend = backend;
    pirls_many *many = NULL;
    ASSERT_OK(pirls_fit_many(context, make_dense(s.x, ROWS, COLUMNS), custom.family, &response, 1,
                             &options, &many, &error));
    defer(release_many, many);
    ASSERT_NEAR(pirls_many_deviance(many)[0], pirls_fit_deviance(sample_fit(&s, NULL)), 1e-7);
    const pirls_path *path = cross_validate(&custom), *expected = cross_validate(&s);
    for (int k = 0; k < 4; k++) {
        ASSERT_NEAR(pirls_path_deviance(path)[k], pirls_path_deviance(expected)[k], 1e-5);
        ASSERT_NEAR(pirls_path_cv_deviance(path)[k], pirls_path_cv_deviance(expected)[k], 1e-7);
    }
}

/* Least values at a limit, on an edge, at a kink, past a plateau, and away from mu = y. */
static const struct {
    const char *mean, *deviance, *variance;
    double y, least;
} rows[] = {
    {"eta", "y > 0 ? (y - mu)^2 : 5 - 2 * log(pnorm(-mu))", NULL, 0, 5},
    {"0.5 + atan(eta) / pi", "1 - 2 * y * log(0.5 + atan(eta) / pi)", NULL, 1, 1},
    {"eta", "2 * (eta - xlogy(y, eta)) - 3", "mu", 0, -3},
    {"eta + 2", "abs(y - 2 - eta) + y", NULL, 7.25, 7.25},
    {"eta", "y - exp(-(y - eta)^2)", NULL, 1e6, 1e6 - 1},
    {"exp(eta)", "(y - eta - 4)^2 + y", NULL, 300, 300},
    {"exp(eta) / (1 - exp(-exp(eta)))", "2 * (log(exp(exp(eta)) - 1) - y * eta) + 4", NULL, 1, 4},
    {"0.25 + 0.75 * plogis(eta)", "9 - 2 * (y * log(mu) + (1 - y) * log(1 - mu))", NULL, 0, 9},
    {"exp(eta)", "(y - exp(eta))^2", NULL, -3, 0},
    {"plogis(eta)", "-2 * (xlogy(y, mu) + xlogy(5 - y, 1 - mu))", NULL, 5, 0},
    {"exp(eta)", "2 * (y * mu^-0.99 / 0.99 + mu^0.01 / 0.01)", NULL, 0, 0},
    {"exp(eta)", "2 * (y / mu + log(mu))", NULL, 0, -INFINITY},
    {"1 / eta", "2 * (y / mu + log(mu))", NULL, 0, -INFINITY},
    {"eta", "2 * (y / mu + log(mu))", NULL, 0, -INFINITY},
    {"exp(eta)", "y / mu^2 - 2 / mu", NULL, 0, -INFINITY}};

TEST_IN(the_least_value_is_found, PART_REFERENCE | PART_GPU, sizeof rows / sizeof *rows) {
    pirls_spec spec = expression_spec(rows[_i].mean, rows[_i].deviance, rows[_i].variance);
    double eta = pirls_from_bits(PIRLS_LEAST_ETA);
    pirls_rows got =
        evaluate_rows(make_spec_family(spec), PIRLS_OBSERVED, 1, &eta, &rows[_i].y, NULL);
    ASSERT_NEAR(got.dev[0], rows[_i].least, isinf(rows[_i].least) ? 0 : 1e-12);
}

BACKEND_TEST(without_a_least_value_what_needs_it_is_refused) {
    sample s = as_custom(draw(3, ROWS), 3);
    s.y[5] = 0;
    const pirls_fit *fit = sample_fit(&s, NULL);
    assert_optimal(&s, fit);
    const pirls_data *data = make_dense(s.x, ROWS, COLUMNS);
    pirls_response response = sample_response(&s);
    ASSERT_FAILS(pirls_fit_diagnose(context, fit, data, s.family, backend, &response,
                                    PIRLS_RESIDUAL_DEVIANCE, DOUBLES(ROWS), &error),
                 PIRLS_ERROR_DATA, "row 5: the family's deviance has no least value");
    pirls_options options = smoothed(PIRLS_REML);
    ASSERT_FAILS(try_fit(data, s.family, response, &options), PIRLS_ERROR_DATA, "no least value");
}

TEST(the_search_compiles_for_the_gpu) {
    static const pirls_gpu_target target = {
        .architecture = 90, .processors = 132, .shared_bytes = 227 << 10, .tensor = true};
    const pirls_nvrtc *nvrtc = find_nvrtc(&target);
    if (!nvrtc) return;
    const pirls_family *family = make_spec_family(shifted(2).spec);
    const char *code = pirls_family_device_code(family, PIRLS_OBSERVED);
    assert_compiles(nvrtc, pirls_gpu_sum_source(PIRLS_GPU_SATURATED, code), &target);
    assert_compiles(
        nvrtc, (pirls_gpu_source){.family = pirls_family_source(family, PIRLS_OBSERVED)}, &target);
    pirls_many_call call = {.problem = {.family = family, .curvature = PIRLS_OBSERVED}, .p = 4};
    pirls_gpu_many_plan plan;
    assert_compiles(nvrtc, pirls_gpu_many_source(&target, &call, &plan), &target);
}
