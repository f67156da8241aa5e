/* Random effects agree with closed forms, with ridges on indicators, and across backends. */
#include <string.h>

#include "support/faults.h"
#include "support/gpu_support.h"

enum { FACTORS = 4 };

/* Pupils' classes are nested in schools. Raters and years are crossed with those. */
typedef struct study {
    int64_t n;
    pirls_family *family;
    double *x, *y, *weights;
    pirls_factor factors[FACTORS];
} study;

static double draw(const char *family, double eta) {
    if (strcmp(family, "gaussian") == 0) return eta + gsl_ran_gaussian(rng, 1);
    if (strcmp(family, "binomial") == 0) return gsl_ran_bernoulli(rng, 1 / (1 + exp(-eta)));
    if (strcmp(family, "poisson") == 0) return gsl_ran_poisson(rng, exp(eta));
    double amount = exp(eta) * gsl_ran_gamma(rng, 3, 1.0 / 3);
    if (strcmp(family, "beta") == 0) return amount / (1 + amount);
    return strcmp(family, "gamma") == 0 ? amount : gsl_ran_poisson(rng, amount);
}

static study study_draw(const char *family, const char *link, int64_t n, int classes, int raters) {
    study s = {n, make_family(family, link), DOUBLES(n), DOUBLES(n), DOUBLES(n), {{.levels = 0}}};
    const int levels[FACTORS] = {classes, classes / 4, raters, 5};
    double *eta = DOUBLES(n), *effects = DOUBLES(2 * (int64_t)(classes + raters));
    for (int64_t i = 0; i < n; i++) eta[i] = 0.4 * (s.x[i] = gsl_ran_gaussian(rng, 1));
    for (int k = 0; k < FACTORS; k++) {
        int32_t *codes = scratch(n, sizeof *codes);
        for (int l = 0; l < 2 * levels[k]; l++) effects[l] = gsl_ran_gaussian(rng, 0.5);
        for (int64_t i = 0; i < n; i++) {
            codes[i] = k == 1 ? ((const int32_t *)s.factors[0].codes.values)[i] / 4
                              : (int32_t)gsl_rng_uniform_int(rng, levels[k]);
            eta[i] += effects[codes[i]] + (k == 0) * s.x[i] * effects[levels[k] + codes[i]];
        }
        s.factors[k] = (pirls_factor){{codes, n, PIRLS_INT32, PIRLS_HOST}, levels[k], -1, 0};
    }
    for (int64_t i = 0; i < n; i++) s.y[i] = draw(family, eta[i]), s.weights[i] = i % 17 > 0;
    return s;
}

static pirls_response response_of(const study *s) {
    return (pirls_response){.y = doubles(s->y, s->n), .weights = doubles(s->weights, s->n)};
}

/* A term is the digit of its factor, or for slopes its letter. */
static pirls_data *design_of(const study *s, const char *terms) {
    pirls_data *data = make_data(s->n);
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    ASSERT_OK(pirls_data_add_column(data, doubles(s->x, s->n), 1, &error));
    for (; *terms; terms++)
        ASSERT_OK(pirls_data_add_random(data, &s->factors[*terms - (*terms < 'a' ? '0' : 'a')],
                                        doubles(*terms < 'a' ? NULL : s->x, s->n), &error));
    return data;
}

static void assert_alike(const pirls_fit *fit, const pirls_fit *expected, double tolerance) {
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(expected), tolerance);
    ASSERT_NEAR(pirls_fit_theta(fit), pirls_fit_theta(expected), 100 * tolerance);
    for (int j = 0; j < 2; j++) {
        ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(expected)[j], tolerance);
        ASSERT_NEAR(pirls_fit_se(fit)[j], pirls_fit_se(expected)[j], 100 * tolerance);
    }
    const pirls_mixture *mixture = pirls_fit_mixture(expected);
    for (int k = 0; k < mixture->terms; k++) {
        ASSERT_NEAR(pirls_fit_mixture(fit)->term[k].sd, mixture->term[k].sd, tolerance);
        for (int l = 0; l < mixture->term[k].levels; l++) {
            ASSERT_NEAR(pirls_fit_modes(fit, k)[l], pirls_fit_modes(expected, k)[l], tolerance);
            ASSERT_NEAR(pirls_fit_modes_se(fit, k)[l], pirls_fit_modes_se(expected, k)[l],
                        tolerance);
        }
    }
}

/* With the spread between the levels under that within them, the variance is zero. */
BACKEND_LOOP(a_balanced_layout_has_the_estimates_of_an_analysis_of_variance, 2) {
    enum { LEVELS = 12, EACH = 5, N = LEVELS * EACH };
    double *y = DOUBLES(N), between = 0, within = 0, gap = _i ? 0.1 : 2;
    int32_t codes[N];
    for (int i = 0; i < N; i++) {
        int own = i / LEVELS - 2;
        double level = gap * ((codes[i] = i % LEVELS) % 3 - 1);
        y[i] = 7 + level + own, between += level * level, within += own * own;
    }
    pirls_data *data = make_data(N);
    const pirls_factor factor = {{codes, N, PIRLS_INT32, PIRLS_HOST}, LEVELS, -1, 0};
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    ASSERT_OK(pirls_data_add_random(data, &factor, (pirls_array){0}, &error));
    const pirls_fit *fit =
        make_fit(data, make_family("gaussian", NULL), (pirls_response){.y = doubles(y, N)}, NULL);
    double residual = _i ? (between + within) / (N - 1) : within / (N - LEVELS);
    double variance = _i ? 0 : (between / (LEVELS - 1) - residual) / EACH;
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ck_assert(pirls_fit_mixture(fit)->restricted);
    ASSERT_NEAR(pirls_fit_dispersion(fit), residual, 1e-9);
    ASSERT_NEAR(pirls_fit_mixture(fit)->term[0].sd, sqrt(variance), _i ? 0 : 1e-9);
    ASSERT_NEAR(pirls_fit_coef(fit)[0], 7, 1e-12);
    ASSERT_NEAR(pirls_fit_se(fit)[0], sqrt((residual + EACH * variance) / N), 1e-9);
}

/* Any smooth makes the criterion that of smooths, for which a random term is one more ridge. */
BACKEND_LOOP(beside_a_smooth_a_term_is_a_ridge_on_indicators, 2) {
    const study s = study_draw(_i ? "poisson" : "gaussian", NULL, 500, 48, 9);
    static const int order[] = {2, 0, 1, 3};
    pirls_data *mixed = design_of(&s, "013"), *ridges = design_of(&s, "");
    pirls_smooth smooths[FACTORS];
    for (int k = 0; k < FACTORS; k++) {
        int64_t levels = s.factors[order[k]].levels;
        double *identity = DOUBLES(levels * levels);
        for (int64_t l = 0; l < levels; l++) identity[l * (levels + 1)] = 1;
        smooths[k] =
            (pirls_smooth){doubles(identity, levels * levels), pirls_data_columns(ridges), levels};
        ASSERT_OK(pirls_data_add_factor(ridges, &s.factors[order[k]], &error));
    }
    ASSERT_OK(pirls_data_add_factor(mixed, &s.factors[2], &error));
    pirls_options options = make_options();
    options.smooths = smooths;
    options.smooth_count = 1;
    const pirls_fit *fit = make_fit(mixed, s.family, response_of(&s), &options);
    options.smooth_count = FACTORS;
    options.backend = PIRLS_BACKEND_CPU;
    const pirls_fit *expected = make_fit(ridges, s.family, response_of(&s), &options);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ASSERT_NEAR(pirls_fit_criterion(fit), pirls_fit_criterion(expected), 1e-6);
    ASSERT_NEAR(pirls_fit_edf(fit), pirls_fit_edf(expected), 1e-3);
    for (int j = 0; j < 11; j++) {
        ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(expected)[j], 1e-5);
        ASSERT_NEAR(pirls_fit_se(fit)[j], pirls_fit_se(expected)[j], 1e-5);
    }
    double *values = DOUBLES(2 * s.n), *se = DOUBLES(2 * s.n);
    ASSERT_OK(pirls_fit_predict_random(context, &(pirls_fitted){fit, mixed, response_of(&s)}, mixed,
                                       s.family, (pirls_array){0}, PIRLS_SCALE_RESPONSE, values, se,
                                       scratch(s.n, 1), &error));
    ASSERT_OK(pirls_fit_predict(context, expected, ridges, s.family, PIRLS_BACKEND_CPU,
                                (pirls_array){0}, PIRLS_SCALE_RESPONSE, values + s.n, se + s.n,
                                &error));
    for (int64_t i = 0; i < s.n; i++) ASSERT_NEAR(se[i], se[s.n + i], 1e-4);
    for (int k = 1; k < FACTORS; k++)
        for (int l = 0; l < smooths[k].columns; l++)
            ASSERT_NEAR(pirls_fit_modes(fit, k - 1)[l],
                        pirls_fit_coef(expected)[smooths[k].first + l], 1e-5);
}

TEST_IN(backends_agree, PART_CPU | PART_GPU, 6) {
    static const char *const cases[][3] = {
        {"gaussian", NULL, "0a123"}, {"binomial", "cloglog", "0a2"},
        {"poisson", NULL, "310"},    {"negative_binomial", NULL, "02c"},
        {"gamma", "log", "01"},      {"beta", NULL, "0"}};
    const study s =
        study_draw(cases[_i][0], cases[_i][1], _i == 2 ? 3000 : 600, _i == 2 ? 800 : 40, 30);
    const pirls_data *data = design_of(&s, cases[_i][2]);
    pirls_options options = make_options();
    const pirls_fit *fit = make_fit(data, s.family, response_of(&s), &options);
    ck_assert_int_eq(pirls_fit_backend(fit), backend);
    options.backend = PIRLS_BACKEND_REFERENCE;
    assert_alike(fit, make_fit(data, s.family, response_of(&s), &options), 1e-7);
}

GPU_TEST(a_roster_goes_in_short_launches_under_a_watchdog) {
    const study s = study_draw("poisson", NULL, 600, 40, 30);
    const pirls_data *data = design_of(&s, "0a2");
    pirls_options options = make_options();
    assume_watchdog();
    const pirls_fit *fit = make_fit(data, s.family, response_of(&s), &options);
    options.backend = PIRLS_BACKEND_CPU;
    assert_alike(fit, make_fit(data, s.family, response_of(&s), &options), 1e-7);
}

/* Many schools with few years make blocks with a border. Rows of no weight that put one class
 * in every school change nothing, except that they leave one dense block. */
CPU_TEST(blocks_and_a_border_give_what_one_dense_matrix_does) {
    const study s = study_draw("poisson", NULL, 4000, 800, 2);
    const pirls_fit *fit = make_fit(design_of(&s, "01b3"), s.family, response_of(&s), NULL);
    int32_t *classes = (int32_t *)s.factors[0].codes.values;
    int32_t *schools = (int32_t *)s.factors[1].codes.values;
    for (int64_t i = 0; i < s.n; i += 17) classes[i] = 0, schools[i] = (int32_t)(i / 17 % 200);
    assert_alike(fit, make_fit(design_of(&s, "01b3"), s.family, response_of(&s), NULL), 1e-7);
}

CPU_TEST(threads_change_no_bit) {
    const study s = study_draw("poisson", NULL, 70000, 8000, 300);
    const pirls_data *data = design_of(&s, "02");
    ASSERT_OK(pirls_context_set_threads(context, 1, &error));
    const pirls_fit *fit = make_fit(data, s.family, response_of(&s), NULL);
    ASSERT_OK(pirls_context_set_threads(context, 3, &error));
    assert_alike(fit, make_fit(data, s.family, response_of(&s), NULL), 0);
}

CPU_TEST(a_saved_fit_predicts_as_before) {
    const study s = study_draw("poisson", NULL, 300, 20, 6);
    const pirls_data *data = design_of(&s, "0a2");
    const pirls_response response = response_of(&s);
    pirls_fit *fit = make_fit(data, s.family, response, NULL), *loaded = NULL;
    int64_t size = pirls_fit_save(fit, NULL, 0);
    char *bytes = scratch(size, 1);
    ck_assert_int_eq(pirls_fit_save(fit, bytes, size), size);
    for (int64_t length = 0; length < size; length += 56)
        ASSERT_FAILS(pirls_fit_load(bytes, length, &loaded, &error), PIRLS_ERROR_DATA, "whole");
    ASSERT_OK(pirls_fit_load(bytes, size, &loaded, &error));
    assert_alike(loaded, fit, 0);
    double *with = DOUBLES(s.n), *without = DOUBLES(s.n);
    ASSERT_OK(pirls_fit_predict(context, loaded, data, s.family, backend, (pirls_array){0},
                                PIRLS_SCALE_LINK, with, NULL, &error));
    ASSERT_OK(pirls_fit_predict(context, loaded, design_of(&s, ""), s.family, backend,
                                (pirls_array){0}, PIRLS_SCALE_LINK, without, DOUBLES(s.n), &error));
    const int32_t *classes = s.factors[0].codes.values, *raters = s.factors[2].codes.values;
    for (int64_t i = 0; i < s.n; i++)
        ASSERT_NEAR(with[i] - without[i],
                    pirls_fit_modes(fit, 0)[classes[i]] + pirls_fit_modes(fit, 2)[raters[i]] +
                        s.x[i] * pirls_fit_modes(fit, 1)[classes[i]],
                    1e-12);
    ASSERT_FAILS(pirls_fit_predict(context, loaded, design_of(&s, "02a"), s.family, backend,
                                   (pirls_array){0}, PIRLS_SCALE_LINK, with, NULL, &error),
                 PIRLS_ERROR_ARGUMENT, "not the fit's");
    ASSERT_OK(pirls_fit_check_rows(context, loaded, data, s.family, backend, &response, &error));
    ((int32_t *)raters)[5] ^= 1;
    ASSERT_FAILS(pirls_fit_check_rows(context, loaded, data, s.family, backend, &response, &error),
                 PIRLS_ERROR_DATA, "changed");
    pirls_fit_destroy(loaded);
}

CPU_TEST(the_search_stops_at_the_limit) {
    const study s = study_draw("binomial", NULL, 300, 20, 6);
    pirls_options options = make_options();
    options.max_iterations = 2;
    const pirls_fit *fit = make_fit(design_of(&s, "02"), s.family, response_of(&s), &options);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_ITERATION_LIMIT);
}

CPU_TEST(no_memory_is_held_after_any_refusal) {
    const study s = study_draw("poisson", NULL, 120, 8, 3);
    const pirls_data *data = design_of(&s, "0a23");
    ASSERT_OK(try_fit(data, s.family, response_of(&s), NULL));
    watch_host_memory();
    ASSERT_OK(try_fit(data, s.family, response_of(&s), NULL));
    for (int64_t k = 1, count = host_memory.requests; k <= count; k++) {
        meter_arm(&host_memory, k, k);
        pirls_status status = try_fit(data, s.family, response_of(&s), NULL);
        ck_assert(status == PIRLS_OK || status == PIRLS_ERROR_MEMORY);
        ck_assert_int_eq(host_memory.held, 0);
    }
}
