#include "support/zips.h"

#include <string.h>

#include "base/context.h"

enum { STATES = 4, GROUPS = 3, SIDE = 4 };
static const char NUMBERS[] = "1xuc0dkyYta";

static double *number(const zips *z, char term) {
    return z->s.x + (strchr(NUMBERS, term) - NUMBERS) * z->s.n;
}

static pirls_factor factor_of(const int32_t *codes, int64_t rows, int64_t levels,
                              int64_t reference) {
    return (pirls_factor){{codes, rows, PIRLS_INT32, PIRLS_HOST}, levels, reference, 0};
}

static pirls_status add_term(const zips *z, char term, int64_t first, int64_t rows,
                             pirls_data *data) {
    pirls_factor factors[2] = {
        factor_of(z->zip + first, rows, ZIP_CODES, term == 'Z' ? z->reference : -1)};
    pirls_array by = {0};
    if (term == '1') return pirls_data_add_intercept(data, &error);
    if (strchr(NUMBERS, term))
        return pirls_data_add_column(data, doubles(number(z, term) + first, rows), 1, &error);
    if (term == 's') factors[0] = factor_of(z->state + first, rows, STATES, 0);
    if (term == 'g') factors[0] = factor_of(z->group + first, rows, GROUPS, 0);
    if (term == 'N') by = doubles(number(z, 'u') + first, rows);
    for (int k = 0; term == 'I' && k < 2; k++)
        factors[k] = factor_of(z->cell[k] + first, rows, k ? ZIP_CODES / SIDE : SIDE, k - 1);
    return pirls_data_add_interaction(data, factors, term == 'I' ? 2 : 1, by, 1, &error);
}

pirls_data *zips_design(const zips *z, int64_t first, int64_t rows) {
    pirls_data *data = make_data(rows);
    for (const char *term = z->terms; *term; term++)
        ASSERT_OK(add_term(z, *term, first, rows, data));
    return data;
}

zips zips_draw(const char *terms, int pair, int64_t rows, bool gaps) {
    zips z = {terms, sample_draw(pair, rows, 3),
              .reference = (int64_t)gsl_rng_uniform_int(rng, ZIP_CODES)};
    z.s.x = memcpy(DOUBLES(rows * (int64_t)strlen(NUMBERS)), z.s.x, 3 * rows * sizeof(double));
    z.s.weights = DOUBLES(rows);
    int32_t **codes[] = {&z.zip, &z.state, &z.group, z.cell, z.cell + 1}, state[ZIP_CODES];
    for (int k = 0; k < 5; k++) *codes[k] = scratch(rows, sizeof(int32_t));
    double own[ZIP_CODES], lot[ZIP_CODES];
    for (int l = 0; l < ZIP_CODES; l++) {
        state[l] = (int32_t)gsl_rng_uniform_int(rng, STATES);
        own[l] = gsl_ran_ugaussian(rng);
        lot[l] = gaps ? gsl_rng_uniform(rng) : 1;
    }
    for (int64_t i = 0; i < rows; i++) {
        int32_t l = 0;
        do l = (int32_t)gsl_rng_uniform_int(rng, ZIP_CODES);
        while (lot[l] < 0.12);
        z.zip[i] = l, z.state[i] = state[l], z.cell[0][i] = l % SIDE, z.cell[1][i] = l / SIDE;
        z.group[i] = (int32_t)gsl_rng_uniform_int(rng, GROUPS);
        z.s.weights[i] = lot[l] < 0.24 ? 0 : 1 + (double)(i % 3);
        number(&z, 'c')[i] = own[l];
        number(&z, 'd')[i] = 3 * number(&z, 'x')[i];
        number(&z, 'k')[i] = number(&z, 'x')[i] + own[l];
        number(&z, 'y')[i] = 2000 + (double)gsl_rng_uniform_int(rng, 20);
        number(&z, 'Y')[i] = pow(number(&z, 'y')[i], 2);
        number(&z, 't')[i] = 1e6 * (3 + own[l]) + gsl_ran_ugaussian(rng);
        number(&z, 'a')[i] = number(&z, 'u')[i] + own[l] + gsl_ran_gaussian(rng, 1e-6);
    }
    z.data = zips_design(&z, 0, rows);
    return z;
}

pirls_fit *zips_fit(const zips *z, const pirls_options *options, bool eliminated) {
    context->eliminates_any = eliminated;
    pirls_fit *fit = make_fit(z->data, z->s.family, sample_response(&z->s), options);
    ck_assert_int_eq(pirls_fit_eliminated(fit, NULL) > 0, eliminated);
    return fit;
}

/* One assertion for them all, since each costs more than a small fit. */
static void assert_all_near(int64_t count, const double *values, const double *expected,
                            const double *sizes, double tolerance, const char *what) {
    for (int64_t k = 0; k < count; k++) {
        double bound = tolerance * fmax(fabs(expected[k]), sizes ? sizes[k] : 1);
        if (!(isfinite(bound) && fabs(values[k] - expected[k]) <= bound) &&
            values[k] != expected[k] && !(isnan(values[k]) && isnan(expected[k])))
            ck_abort_msg("%s %d is %.12g, not %.12g", what, (int)k, values[k], expected[k]);
    }
}

void assert_same_results(const pirls_fit *fit, const pirls_fit *expected, double tolerance) {
    int64_t p = pirls_fit_columns(fit);
    const double *se = pirls_fit_se(expected);
    double *sizes = DOUBLES(p * p), *results[2], *coef[2], *covariances[2];
    for (int64_t k = 0; k < p * p; k++) sizes[k] = se[k / p] * se[k % p];
    for (int k = 0; k < 2; k++) {
        const pirls_fit *own = k ? expected : fit;
        const double scalars[] = {pirls_fit_deviance(own),   pirls_fit_objective(own),
                                  pirls_fit_edf(own),        (double)pirls_fit_rank(own),
                                  pirls_fit_dispersion(own), pirls_fit_aic(own),
                                  pirls_fit_theta(own),      pirls_fit_criterion(own)};
        results[k] = memcpy(DOUBLES(8 + p), scalars, sizeof scalars);
        for (int64_t j = 0; j < p; j++)
            results[k][8 + j] = 3 * pirls_fit_tied(own, j) + pirls_fit_at_bound(own, j);
        /* If the reference level is separated too, a separated level may go either way. */
        coef[k] = memcpy(DOUBLES(p), pirls_fit_coef(own), p * sizeof(double));
        for (int64_t j = 0; j < p; j++)
            if (isinf(coef[k][j])) coef[k][j] = INFINITY;
        pirls_fit_covariance(own, covariances[k] = DOUBLES(p * p));
    }
    ASSERT_OUTCOME(fit, pirls_outcome_name(pirls_fit_outcome(expected)));
    assert_all_near(p, coef[0], coef[1], se, tolerance, "coefficient");
    assert_all_near(p, pirls_fit_se(fit), se, se, tolerance, "error");
    assert_all_near(p * p, covariances[0], covariances[1], sizes, tolerance, "covariance");
    assert_all_near(p, pirls_fit_column_edf(fit), pirls_fit_column_edf(expected), NULL, tolerance,
                    "edf");
    assert_all_near(8 + p, results[0], results[1], NULL, tolerance, "result");
}

pirls_fit *assert_same_eliminated(const zips *z, const pirls_options *options, double tolerance) {
    pirls_fit *fits[] = {zips_fit(z, options, true), zips_fit(z, options, false)};
    assert_same_results(fits[0], fits[1], tolerance);
    double *eta[2];
    for (int k = 0; k < 2; k++)
        ASSERT_OK(pirls_fit_predict(context, fits[k], z->data, z->s.family, backend,
                                    (pirls_array){0}, PIRLS_SCALE_LINK, eta[k] = DOUBLES(z->s.n),
                                    NULL, &error));
    assert_all_near(z->s.n, eta[0], eta[1], NULL, tolerance, "prediction");
    return fits[0];
}
