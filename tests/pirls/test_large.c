/* Fits with enough rows for the shortcuts: subsample starts and steps on an old factor. */
#include <stdlib.h>
#include <string.h>

#include "support/simulate.h"

enum { ROWS = 70001 };

/* Fits without the shortcuts, by starting at the optimum. */
static void assert_exact(const sample *s, const pirls_fit *fit) {
    assert_optimal(s, fit);
    double *start = DOUBLES(s->p);
    for (int64_t j = 0; j < s->p; j++)
        start[j] = isnan(pirls_fit_coef(fit)[j]) ? 0 : pirls_fit_coef(fit)[j];
    pirls_options options = make_options();
    options.start = doubles(start, s->p);
    options.tolerance = 1e-10;
    pirls_fit *exact = sample_fit(s, &options);
    assert_same_fit(fit, exact, 1e-8);
    ASSERT_NEAR(pirls_fit_dispersion(fit) / pirls_fit_dispersion(exact), 1, 1e-9);
}

TEST_IN(a_subsample_start_reaches_the_same_optimum, PART_CPU | PART_GPU, SAMPLE_PAIRS) {
    sample s = sample_draw(_i, ROWS, 4);
    pirls_fit *fit = sample_fit(&s, NULL);
    ck_assert_int_gt(pirls_fit_passes(fit, PIRLS_PASS_SUBSAMPLE), 0);
    assert_exact(&s, fit);
}

TEST_IN(a_wide_fit_reuses_its_factor, PART_CPU | PART_GPU, 2) {
    sample s =
        sample_draw(_i ? sample_pair("gamma", "log") : sample_pair("binomial", "logit"), ROWS, 200);
    pirls_fit *fit = sample_fit(&s, NULL);
    if (backend == PIRLS_BACKEND_CPU)
        ck_assert_int_gt(pirls_fit_passes(fit, PIRLS_PASS_GRADIENT), 0);
    assert_exact(&s, fit);
}

BACKEND_LOOP(rows_that_mislead_a_subsample_do_not_mislead_the_fit, 5) {
    sample s = sample_draw(sample_pair("binomial", "logit"), ROWS, 4);
    double *x = s.x + s.n, *last = s.x + 3 * s.n;
    for (int64_t i = 0; i < s.n; i++) {
        if (_i == 0) x[i] += s.y[i] = i > ROWS / 3;                     /* sorted by the response */
        if (_i == 1) s.y[i] = gsl_ran_bernoulli(rng, 3e-4 * exp(x[i])); /* rare events */
        if (_i == 2) last[i] = i % 4096 >= 1000 && i % 4096 < 1003;     /* a level it misses */
        if (_i == 3) last[i] = i % 4096 == 0 || i % 4096 == 2000, s.y[i] *= i % 4096 != 0;
        if (_i == 4) last[i] = x[i] - 2; /* aliased */
    }
    assert_exact(&s, sample_fit(&s, NULL));
}

static sample draw_rare(const char *family, const char *link, int64_t columns, double rate) {
    sample s = sample_draw(sample_pair(family, link), ROWS, columns);
    for (int64_t i = 0; i < s.n; i++) s.y[i] = gsl_ran_bernoulli(rng, rate * exp(s.x[s.n + i]));
    return s;
}

TEST_IN(rare_events_need_few_whole_passes, PART_CPU | PART_GPU, 4) {
    static const char *const links[] = {"logit", "logit", "cloglog", "log"};
    sample s = draw_rare(_i == 3 ? "poisson" : "binomial", links[_i], 4, 4e-3);
    for (int64_t i = 0; i < s.n && _i == 1; i++) s.y[i] = 1 - s.y[i];
    pirls_fit *fit = sample_fit(&s, NULL);
    if (backend == PIRLS_BACKEND_CPU) /* a card's passes over so few rows cost next to nothing */
        ck_assert_int_le(
            pirls_fit_passes(fit, PIRLS_PASS_GRAM) + pirls_fit_passes(fit, PIRLS_PASS_GRADIENT), 4);
    assert_exact(&s, fit);
}

TEST_IN(rare_events_that_defeat_a_subsample_are_still_fitted, PART_CPU | PART_GPU, 3) {
    sample s = draw_rare("binomial", "logit", _i == 0 ? 300 : 4, 2e-3);
    double *last = s.x + (s.p - 1) * s.n;
    for (int64_t i = 0; i < s.n; i++) {
        if (_i == 1) last[i] += 4 * s.y[i]; /* it all but foretells them */
        if (_i == 2) last[i] = i % 4096 >= 1000 && i % 4096 < 1003;
        if (_i == 2 && last[i]) s.y[i] = i % 4096 < 1002;
    }
    assert_exact(&s, sample_fit(&s, NULL));
}

BACKEND_TEST(separation_is_found_among_many_rows) {
    sample s = sample_draw(sample_pair("poisson", "log"), ROWS, 4);
    for (int64_t i = 0; i < s.n; i++) {
        s.x[3 * s.n + i] = i % 1000 == 999;
        s.y[i] *= i % 1000 != 999;
    }
    pirls_fit *fit = sample_fit(&s, NULL);
    int64_t count = 0;
    ASSERT_OUTCOME(fit, "separation");
    ck_assert_int_eq(pirls_fit_flagged_rows(fit, &count)[0], 999);
    ck_assert_int_eq(count, ROWS / 1000);
}

BACKEND_TEST(two_runs_give_the_same_bits) {
    sample s = sample_draw(sample_pair("binomial", "probit"), ROWS, 4);
    assert_same_fit(sample_fit(&s, NULL), sample_fit(&s, NULL), 0);
}

/* One byte a row serves as the column and, a row later, as the response. The pattern's period makes
 * the answer that of a two by two table, and the rows past 2^31 have a pattern of their own. */
BACKEND_TEST(rows_past_two_to_the_31_count) {
    if (!getenv("PIRLS_TEST_HUGE")) {
        skip("PIRLS_TEST_HUGE is not set: the test takes minutes and 2 GB");
        return;
    }
    int64_t n = ((int64_t)1 << 31) + ((int64_t)1 << 24), table[2][2] = {{0}};
    int8_t *bytes = scratch(n + 1, 1);
    for (int64_t i = 0; i <= n; i++) bytes[i] = (int8_t)(i < INT32_MAX ? i % 7 < 3 : i % 5 < 4);
    for (int64_t i = 0; i < n; i++) table[bytes[i]][bytes[i + 1]]++;
    pirls_data *data = make_data(n);
    ASSERT_OK(pirls_data_add_intercept(data, &error));
    ASSERT_OK(
        pirls_data_add_column(data, (pirls_array){bytes, n, PIRLS_INT8, PIRLS_HOST}, 1, &error));
    pirls_response response = {.y = {bytes + 1, n, PIRLS_INT8, PIRLS_HOST}};
    pirls_fit *fit = make_fit(data, make_family("gaussian", NULL), response, NULL);
    double first = (double)table[0][1] / (double)(table[0][0] + table[0][1]);
    double second = (double)table[1][1] / (double)(table[1][0] + table[1][1]);
    ASSERT_OUTCOME(fit, "converged");
    ck_assert_int_eq(pirls_fit_observations(fit), n);
    ASSERT_NEAR(pirls_fit_coef(fit)[0], first, 1e-10);
    ASSERT_NEAR(pirls_fit_coef(fit)[1], second - first, 1e-10);
}
