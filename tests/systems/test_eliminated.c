/* The eliminated system gives what the dense one does. */
#include <string.h>

#include "base/context.h"
#include "support/batches.h"
#include "support/trials.h"
#include "support/zips.h"

enum { ROWS = 400 };

#define RANDOM(name) BACKEND_LOOP(name, trial_count() / 5)

/* A widest block and about half of the `others`, in any order, but the intercept mostly first. */
static const char *draw_terms(int seed, const char *others) {
    gsl_rng_set(rng, 100 + seed);
    char *terms = scratch(20, 1);
    size_t count = 0, fixed = seed % 5 != 0;
    if (fixed || seed % 2) terms[count++] = '1';
    terms[count++] = "ZZZAIN"[gsl_rng_uniform_int(rng, 6)];
    for (; *others; others++)
        if (gsl_ran_bernoulli(rng, 0.5)) terms[count++] = *others;
    gsl_ran_shuffle(rng, terms + fixed, count - fixed, 1);
    return terms;
}

/* Only with an intercept is the last sure to have a start. */
static int draw_pair(bool intercept) {
    static const char *const pairs[][2] = {{"gaussian", "identity"}, {"poisson", "log"},
                                           {"gamma", "log"},         {"tweedie", "log"},
                                           {"beta", "logit"},        {"gamma", "inverse"}};
    unsigned long k = gsl_rng_uniform_int(rng, 5 + intercept);
    return sample_pair(pairs[k][0], pairs[k][1]);
}

static zips draw(int seed, const char *others) {
    const char *terms = draw_terms(seed, others);
    return zips_draw(terms, draw_pair(strchr(terms, '1')), ROWS, seed % 2);
}

static int64_t first_level(const zips *z) {
    int64_t first = 0;
    for (const char *term = z->terms; !strchr("ZAIN", *term); term++)
        first += *term == 's' ? 3 : *term == 'g' ? 2 : 1;
    return first;
}

RANDOM(aliased_columns_are_those_of_the_design_order) {
    zips z = draw(_i, "xudgsck0");
    int64_t first = -1;
    ck_assert_int_ge(pirls_fit_eliminated(assert_same_eliminated(&z, NULL, 1e-8), &first), 20);
    ck_assert_int_eq(first, first_level(&z));
}

RANDOM(ill_conditioned_columns_are_whitened_against_the_levels) {
    zips z = draw(_i, _i % 3 ? "xugsyYt" : "xugsyYa");
    assert_same_eliminated(&z, NULL, 1e-7);
}

RANDOM(a_diagonal_penalty_may_cover_the_levels) {
    zips z = draw(_i, "xugscyt");
    int64_t p = pirls_data_columns(z.data);
    double *diagonal = DOUBLES(p), *matrix = DOUBLES(p * p);
    for (int64_t j = 0; j < p; j++)
        if (_i % 4 == 0 || gsl_ran_bernoulli(rng, 0.7))
            matrix[j * p + j] = diagonal[j] = pow(10, gsl_ran_flat(rng, -1, 1) - 6 * (_i % 3 == 0));
    pirls_options options = make_options(), whole = options;
    options.diagonal_penalty = doubles(diagonal, p);
    whole.penalty = doubles(matrix, p * p);
    assert_same_results(zips_fit(&z, &whole, true), assert_same_eliminated(&z, &options, 1e-7), 0);
}

RANDOM(any_column_may_be_bounded) {
    zips z = draw(_i, "xgy");
    if (strchr(z.terms, '1') && strchr(z.terms, 'A')) *strchr(z.terms, 'A') = 'Z';
    z = zips_draw(z.terms, sample_pair(_i % 2 ? "poisson" : "gamma", "log"), ROWS, false);
    int64_t p = pirls_data_columns(z.data);
    double *lower = DOUBLES(p), *upper = DOUBLES(p);
    for (int64_t j = 0; j < p; j++) {
        double lot = gsl_rng_uniform(rng);
        lower[j] = lot < 0.4 ? 0 : -INFINITY;
        upper[j] = lot < 0.1 ? 0 : INFINITY;
    }
    pirls_options options = make_options();
    options.lower = doubles(lower, p);
    options.upper = doubles(upper, p);
    assert_same_eliminated(&z, &options, 1e-8);
}

RANDOM(levels_may_be_separated) {
    const char *terms = draw_terms(_i, "xugsc");
    zips z = zips_draw(terms, sample_pair("poisson", "log"), ROWS, _i % 2);
    for (int64_t i = 0; i < ROWS; i++)
        if (z.zip[i] % 6 == _i % 6) z.s.y[i] = 0;
    assert_same_eliminated(&z, NULL, 1e-8);
}

BACKEND_LOOP(the_optimum_may_lie_on_a_boundary, 2) {
    zips z = zips_draw(_i ? "x1sZ" : "1Zxg", sample_pair("poisson", "identity"), ROWS, false);
    for (int64_t i = 0; i < ROWS; i++)
        if (z.zip[i] == 3) z.s.y[i] = 0;
    pirls_fit *fit = zips_fit(&z, NULL, true), *dense = zips_fit(&z, NULL, false);
    ASSERT_OUTCOME(fit, "boundary");
    for (int64_t j = 0; j < pirls_fit_columns(fit); j++)
        ASSERT_NEAR(pirls_fit_coef(fit)[j], pirls_fit_coef(dense)[j], 1e-7);
}

BACKEND_TEST(theta_is_estimated) {
    zips z = zips_draw("1xsZu", sample_pair("negative_binomial", "log"), ROWS, true);
    ASSERT_OK(pirls_family_set_param(z.s.family, "theta", NAN, &error));
    ck_assert(isfinite(pirls_fit_theta(assert_same_eliminated(&z, NULL, 1e-8))));
}

/* The second smooth comes after the levels, which the last case penalizes. */
BACKEND_LOOP(multipliers_are_selected_for_the_other_columns, 3) {
    zips z = zips_draw("1xgZuy", sample_pair("gamma", "log"), ROWS, true);
    int64_t p = pirls_data_columns(z.data);
    const double first[] = {1, 0, 0, 0, 2, -1, 0, -1, 2}, second[] = {1, 0, 0, 1};
    const pirls_smooth smooths[] = {{doubles(first, 9), 1, 3}, {doubles(second, 4), p - 2, 2}};
    double *diagonal = DOUBLES(p);
    for (int64_t j = 6; _i == 2 && j < p - 2; j++) diagonal[j] = 3;
    pirls_options options = make_options();
    options.smooths = smooths;
    options.smooth_count = 2;
    options.select = _i == 1 ? PIRLS_GCV : PIRLS_REML;
    options.diagonal_penalty = doubles(diagonal, p);
    assert_same_eliminated(&z, &options, 1e-6);
}

BACKEND_LOOP(batches_and_parts_eliminate_too, WAYS) {
    zips z = zips_draw("1xsZt", sample_pair("poisson", "log"), ROWS, true);
    batches *all = cut_sample(&z.s);
    for (int64_t k = 0; k < BATCHES; k++)
        if (all->batch[k].data)
            all->batch[k].data =
                zips_design(&z, batch_start(ROWS, k), all->batch[k].response.y.length);
    const pirls_fit *dense = zips_fit(&z, NULL, false);
    pirls_fit *fit = NULL;
    context->eliminates_any = true;
    ASSERT_OK(fit_batches(all, _i, NULL, &fit));
    ck_assert_int_eq(pirls_fit_eliminated(fit, NULL), ZIP_CODES - 1);
    assert_same_results(fit, dense, 1e-7);
}

CPU_TEST(a_subsample_gives_the_start) {
    zips z = zips_draw("1xyZug", sample_pair("binomial", "probit"), 60000, false);
    pirls_fit *fit = assert_same_eliminated(&z, NULL, 1e-7);
    ck_assert_int_gt(pirls_fit_passes(fit, PIRLS_PASS_SUBSAMPLE), 0);
    ck_assert_int_le(pirls_fit_passes(fit, PIRLS_PASS_ALL),
                     pirls_fit_passes(zips_fit(&z, NULL, false), PIRLS_PASS_ALL) + 1);
}
