/* Separated levels and cells give what the same columns give as numbers, in fewer passes. */
#include <string.h>

#include "base/data.h"
#include "support/batches.h"

enum { FACTORS = 3 };

typedef struct table {
    const char *terms;
    sample s; /* its second column is the table's one number */
    int32_t *codes[FACTORS];
    int64_t levels[FACTORS];
} table;

/* Terms are words. In one, a to c are factors with a reference level and A to C the same with
 * none; 1 is the intercept and x the number. */
static pirls_data *design_of(const table *t, int64_t first, int64_t rows) {
    pirls_data *data = make_data(rows);
    for (const char *term = t->terms; *term; term += *term == ' ') {
        pirls_factor factors[FACTORS];
        pirls_array number = {0};
        int count = 0;
        for (; *term && *term != ' '; term++) {
            int k = (*term | 32) - 'a';
            if (*term == 'x') number = doubles(t->s.x + t->s.n + first, rows);
            if (k < 0 || k >= FACTORS) continue;
            factors[count++] = (pirls_factor){{t->codes[k] + first, rows, PIRLS_INT32, PIRLS_HOST},
                                              t->levels[k],
                                              *term & 32 ? k % 2 : -1,
                                              0};
        }
        ASSERT_OK(count ? pirls_data_add_interaction(data, factors, count, number, 1, &error)
                  : number.values ? pirls_data_add_column(data, number, 1, &error)
                                  : pirls_data_add_intercept(data, &error));
    }
    return data;
}

static table draw(const char *terms, const char *family, const char *link, int64_t rows) {
    table t = {terms, sample_draw(sample_pair(family, link), rows, 2), {0}, {4, 3, 2}};
    for (int k = 0; k < FACTORS; k++) {
        t.codes[k] = scratch(rows, sizeof(int32_t));
        for (int64_t i = 0; i < rows; i++)
            t.codes[k][i] = (int32_t)gsl_rng_uniform_int(rng, t.levels[k]);
    }
    return t;
}

/* Sets the response where the factors have these levels, of which -1 stands for any. */
static void set_cell(const table *t, int a, int b, int c, double y) {
    for (int64_t i = 0; i < t->s.n; i++)
        if ((a < 0 || t->codes[0][i] == a) && (b < 0 || t->codes[1][i] == b) &&
            (c < 0 || t->codes[2][i] == c))
            t->s.y[i] = y;
}

static pirls_fit *fit_codes(const table *t, const pirls_options *options) {
    return make_fit(design_of(t, 0, t->s.n), t->s.family, sample_response(&t->s), options);
}

static pirls_fit *fit_parts(const table *t, int way) {
    batches *all = cut_sample(&t->s);
    for (int k = 0; k < BATCHES; k++) {
        int64_t first = batch_start(t->s.n, k);
        if (all->batch[k].data)
            all->batch[k].data = design_of(t, first, batch_start(t->s.n, k + 1) - first);
    }
    pirls_fit *fit = NULL;
    ASSERT_OK(fit_batches(all, way, NULL, &fit));
    return fit;
}

static double *predict(const table *t, const pirls_fit *fit) {
    double *mu = DOUBLES(t->s.n);
    ASSERT_OK(pirls_fit_predict(context, fit, design_of(t, 0, t->s.n), t->s.family, backend,
                                (pirls_array){0}, PIRLS_SCALE_RESPONSE, mu, NULL, &error));
    return mu;
}

static int64_t passes(const pirls_fit *fit) { return pirls_fit_passes(fit, PIRLS_PASS_ALL); }

/* A coefficient that could run either way may take either sign. Returns the fit of the numbers. */
static pirls_fit *assert_as_numbers(const table *t, const pirls_fit *fit,
                                    const pirls_options *options, bool with_signs) {
    const pirls_data *data = design_of(t, 0, t->s.n);
    double *x = DOUBLES(t->s.n * data->columns);
    pirls_data_expand(data, 0, t->s.n, x, t->s.n);
    pirls_fit *expected = make_fit(make_dense(x, t->s.n, data->columns), t->s.family,
                                   sample_response(&t->s), options);
    ASSERT_OUTCOME(fit, "separation");
    for (int64_t j = 0; j < data->columns; j++) {
        double coef = pirls_fit_coef(expected)[j], own = pirls_fit_coef(fit)[j];
        ASSERT_NEAR(isinf(own) && !with_signs ? copysign(own, coef) : own, coef, 1e-8);
        ASSERT_NEAR(pirls_fit_se(fit)[j], pirls_fit_se(expected)[j], 1e-8);
    }
    ASSERT_NEAR(pirls_fit_deviance(fit), pirls_fit_deviance(expected), 1e-8);
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(expected), 1e-8);
    int64_t count = 0, own_count = 0;
    const int64_t *rows = pirls_fit_flagged_rows(expected, &count);
    const int64_t *own = pirls_fit_flagged_rows(fit, &own_count);
    ck_assert_int_eq(own_count, count);
    ck_assert_mem_eq(own, rows, count * sizeof *rows);
    const double *mu = predict(t, fit), *expected_mu = predict(t, expected);
    for (int64_t i = 0; i < t->s.n; i++) ASSERT_NEAR(mu[i], expected_mu[i], 1e-8);
    return expected;
}

/* The reference levels are 0, 1 and 0. */
static const struct {
    const char *terms, *family, *link;
    int a, b, c;
    double y;
} cells[] = {{"1 x a b", "binomial", "logit", 2, -1, -1, 0},
             {"1 x a b", "binomial", "probit", 0, -1, -1, 1},
             {"x A b", "binomial", "cloglog", -1, 1, -1, 0},
             {"1 a b ab x", "poisson", "log", 3, 2, -1, 0},
             {"1 a b ab x", "binomial", "logit", 0, 1, -1, 1},
             {"1 b Ba x", "tweedie", "log", 0, 1, -1, 0},
             {"1 a b c ab ac bc cab", "poisson", "log", 0, 1, 0, 0},
             {"1 a b c ab ac bc abc", "negative_binomial", "log", 2, 1, 0, 0},
             {"1 b A x", "poisson", "log", 3, -1, -1, 0}, /* whose column is aliased */
             {"1 a b", "binomial", "cauchit", -1, 2, -1, 1}};

BACKEND_LOOP(a_pure_cell_costs_a_few_passes, sizeof cells / sizeof *cells) {
    table t = draw(cells[_i].terms, cells[_i].family, cells[_i].link, 400);
    int64_t ordinary = passes(fit_codes(&t, NULL));
    set_cell(&t, cells[_i].a, cells[_i].b, cells[_i].c, cells[_i].y);
    pirls_fit *fit = fit_codes(&t, NULL);
    const pirls_fit *numbers = assert_as_numbers(&t, fit, NULL, true);
    ck_assert_int_le(passes(fit), ordinary + 7);
    ck_assert_int_lt(passes(fit), passes(numbers));
    const pirls_fit *in_parts = fit_parts(&t, _i % WAYS);
    assert_same_fit(in_parts, fit, 1e-8);
    ck_assert_int_le(passes(in_parts), ordinary + 7);
}

/* Level k of either factor is mixed only by rows that it shares with level k - 1 of the other, or
 * with level k. The last levels stay mixed. */
BACKEND_TEST(levels_that_others_leave_pure_are_found_in_turn) {
    enum { CHAIN = 12 };
    table t = draw("1 x a b", "binomial", "logit", 300);
    t.levels[0] = 4 + CHAIN, t.levels[1] = 3 + CHAIN;
    for (int k = 0; k < 2 * CHAIN; k++) {
        t.codes[0][k] = k + 1 < 2 * CHAIN ? 4 + (k + 1) / 2 : 0;
        t.codes[1][k] = 3 + k / 2;
        t.s.y[k] = k % 2;
    }
    pirls_fit *fit = fit_codes(&t, NULL);
    (void)assert_as_numbers(&t, fit, NULL, true);
    ck_assert_int_le(passes(fit), 2 * CHAIN + 14);
}

BACKEND_TEST(a_pure_level_takes_its_slope_and_ignores_rows_of_no_weight) {
    table t = draw("1 a x xa", "binomial", "logit", 300);
    set_cell(&t, 2, -1, -1, 1);
    t.s.weights = DOUBLES(t.s.n);
    for (int i = 0; i < t.s.n; i++) t.s.weights[i] = i % 7 ? 0.1 * (i % 5 + 1) : 0;
    for (int i = 0; i < t.s.n; i += 7) t.s.y[i] = 0, t.s.x[t.s.n + i] = 0;
    pirls_fit *fit = fit_codes(&t, NULL);
    (void)assert_as_numbers(&t, fit, NULL, false);
    ASSERT_NEAR(pirls_fit_coef(fit)[2], INFINITY, 0);
    ck_assert(isinf(pirls_fit_coef(fit)[6]));
}

BACKEND_TEST(a_pure_level_is_not_separated_if_it_is_penalized_or_bounded) {
    enum { P = 6, SQUARE = P * P };
    table t = draw("1 a b", "poisson", "log", 200);
    set_cell(&t, 1, -1, -1, 0);
    set_cell(&t, -1, 2, -1, 0);
    double penalty[SQUARE] = {[P + 1] = 1e-3}, lower[P];
    for (int j = 0; j < P; j++) lower[j] = j == 1 ? -9 : -INFINITY;
    for (int k = 0; k < 2; k++) {
        pirls_options options = make_options();
        *(k ? &options.lower : &options.penalty) = k ? doubles(lower, P) : doubles(penalty, SQUARE);
        pirls_fit *fit = fit_codes(&t, &options);
        (void)assert_as_numbers(&t, fit, &options, true);
        ck_assert(isfinite(pirls_fit_coef(fit)[1]));
        ASSERT_NEAR(pirls_fit_coef(fit)[5], -INFINITY, 0);
    }
}

BACKEND_TEST(a_level_of_ones_is_not_separated_where_one_is_no_limit) {
    table t = draw("1 x a", "poisson", "log", 200);
    set_cell(&t, 1, -1, -1, 1);
    set_cell(&t, 2, -1, -1, 0);
    pirls_fit *fit = fit_codes(&t, NULL);
    (void)assert_as_numbers(&t, fit, NULL, true);
    ck_assert(isfinite(pirls_fit_coef(fit)[2]));
}

BACKEND_TEST(a_row_between_opposite_levels_has_no_prediction) {
    table t = draw("1 a b", "binomial", "logit", 200);
    for (int i = 0; i < t.s.n; i++)
        if (t.codes[0][i] == 1 && t.codes[1][i] == 2) t.codes[0][i] = 0;
    set_cell(&t, 1, -1, -1, 0);
    set_cell(&t, -1, 2, -1, 1);
    const pirls_fit *fit = fit_codes(&t, NULL);
    t.codes[0][0] = 1, t.codes[1][0] = 2;
    ck_assert(isnan(predict(&t, fit)[0]));
}

/* Levels that the subsample hardly sees, and one that is pure, small or large. */
TEST_IN(long_tables_keep_their_subsample_start, PART_CPU | PART_GPU, 3) {
    table t = draw("1 x a b", "binomial", "logit", 70001);
    const pirls_fit *ordinary = fit_codes(&t, NULL);
    t.levels[0] = 12;
    for (int64_t i = 0; i < 320; i++) t.codes[0][199 * i] = (int32_t)(4 + i % 8);
    if (_i > 0) set_cell(&t, _i == 1 ? 7 : 0, -1, -1, 0);
    const pirls_fit *fit = fit_codes(&t, NULL);
    ASSERT_OUTCOME(fit, _i > 0 ? "separation" : "converged");
    int64_t whole[2];
    for (int k = 0; k < 2; k++)
        whole[k] = pirls_fit_passes(k ? fit : ordinary, PIRLS_PASS_GRAM) +
                   pirls_fit_passes(k ? fit : ordinary, PIRLS_PASS_GRADIENT);
    ck_assert_int_le(whole[1], whole[0] + 1 + _i + _i);
}

/* Were they to start beside the reference, the first steps would be too long to take whole. */
TEST_IN(thin_levels_start_among_the_others, PART_CPU, 2) {
    table t = draw("1 x a b", "binomial", "logit", 70001);
    t.levels[0] = 12 + _i; /* the last may be empty, which a ladder confirms */
    for (int64_t i = 0; i < 320; i++) t.codes[0][199 * i] = (int32_t)(4 + i % 8);
    for (int64_t i = 0; i < t.s.n; i++) t.s.y[i] *= t.codes[0][i] != 0 || i % 100 == 0;
    const pirls_fit *fit = fit_codes(&t, NULL);
    ASSERT_OUTCOME(fit, "converged");
    ck_assert_int_eq(pirls_fit_passes(fit, PIRLS_PASS_LADDER), _i);
    pirls_options options = make_options();
    options.start = doubles(DOUBLES(15 + _i), 15 + _i);
    assert_same_fit(fit, fit_codes(&t, &options), 1e-7);
}

/* The last level has a 0 and a 1 so far apart that it has next to no curvature. It comes as a
 * factor, and as numbers. */
BACKEND_LOOP(a_flat_level_is_infinite_beside_a_separated_reference, 2) {
    table t = draw("1 x a", "binomial", "probit", 10);
    const double far = _i ? 12 : 20, x[] = {0, 1, -2, -1, -0.5, 0.5, 1, 2, -far, far};
    double *numbers = DOUBLES(40);
    t.levels[0] = 3;
    for (int i = 0; i < 10; i++) {
        t.codes[0][i] = (i > 1) + (i > 7);
        t.s.x[10 + i] = numbers[10 + i] = x[i];
        numbers[i] = 1, numbers[20 + i] = i > 7, numbers[30 + i] = t.codes[0][i] == 1;
        t.s.y[i] = "0000101101"[i] - '0';
    }
    const pirls_fit *fit =
        _i ? make_fit(make_dense(numbers, 10, 4), t.s.family, sample_response(&t.s), NULL)
           : fit_codes(&t, NULL);
    ASSERT_OUTCOME(fit, "separation");
    const double expected[] = {-INFINITY, 0.85000109, INFINITY, INFINITY};
    for (int j = 0; j < 4; j++) ASSERT_NEAR(pirls_fit_coef(fit)[j], expected[j], 1e-7);
}
