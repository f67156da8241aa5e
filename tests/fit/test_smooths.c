/* What REML estimates beside the multipliers, and the tests of smooths. */
#include <gsl/gsl_cdf.h>

#include "linalg/eigen.h"
#include "results/mixture.h"
#include "support/simulate.h"

enum { ROWS = 300, COLUMNS = 7 };

/* A ridge on all but the intercept. */
static pirls_options ridge(void) {
    double *identity = DOUBLES(36);
    pirls_smooth *smooth = scratch(1, sizeof *smooth);
    for (size_t j = 0; j < 6; j++) identity[7 * j] = 1;
    *smooth = (pirls_smooth){doubles(identity, 36), 1, 6};
    pirls_options options = make_options();
    options.smooths = smooth;
    options.smooth_count = options.counts_selection = 1;
    return options;
}

/* Gamma responses of shape 2, or counts of about that theta. */
static sample overdispersed(const char *family) {
    sample s = sample_blank(family, "log", ROWS, COLUMNS);
    for (int i = 0; i < ROWS; i++) {
        double eta = 1;
        for (int j = 1; j < COLUMNS; j++) eta += (s.x[j * ROWS + i] = gsl_ran_ugaussian(rng)) / 8;
        s.y[i] = gsl_ran_gamma(rng, 2, exp(eta) / 2);
        if (family[0] == 'n') s.y[i] = gsl_ran_poisson(rng, s.y[i]);
    }
    return s;
}

BACKEND_TEST(theta_minimizes_the_restricted_likelihood) {
    sample s = overdispersed("negative_binomial");
    pirls_options options = ridge();
    ASSERT_OK(pirls_family_set_param(s.family, "theta", NAN, &error));
    const pirls_fit *fit = sample_fit(&s, &options);
    double sides[2], theta = pirls_fit_theta(fit);
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_family_set_param(s.family, "theta", theta * exp(k ? 1e-2 : -1e-2), &error));
        sides[k] = pirls_fit_criterion(sample_fit(&s, &options)) - pirls_fit_criterion(fit);
    }
    ck_assert(sides[0] > 0);
    ASSERT_NEAR(sides[1] / sides[0], 1, 0.02);
}

BACKEND_TEST(a_gamma_smooth_is_blind_to_the_unit_of_its_weights) {
    sample s = overdispersed("gamma");
    pirls_options options = ridge();
    const pirls_fit *plain = sample_fit(&s, &options);
    s.weights = DOUBLES(ROWS);
    for (int i = 0; i < ROWS; i++) s.weights[i] = 50;
    const pirls_fit *heavy = sample_fit(&s, &options);
    ASSERT_NEAR(pirls_fit_edf(heavy), pirls_fit_edf(plain), 1e-6);
    ASSERT_NEAR(pirls_fit_dispersion(heavy) / pirls_fit_dispersion(plain), 50, 1e-5);
    ASSERT_NEAR(pirls_fit_loglik(heavy) / pirls_fit_loglik(plain), 50, 1e-5);
    ck_assert(pirls_fit_df_loglik(plain) > pirls_fit_edf(plain) + 1.01);
}

BACKEND_TEST(an_unpenalized_term_gets_the_wald_test) {
    sample s = overdispersed("negative_binomial");
    ASSERT_OK(pirls_family_set_param(s.family, "theta", 2, &error));
    const pirls_fit *fit = sample_fit(&s, NULL);
    double z = pirls_fit_coef(fit)[3] / pirls_fit_se(fit)[3];
    pirls_smooth_term terms[] = {{.first = 3, .columns = 1},
                                 {.first = 3, .columns = 1, .kind = PIRLS_SMOOTH_PENALIZED},
                                 {.first = 3, .columns = 5}};
    pirls_smooth_test tests[3];
    ASSERT_OK(pirls_fit_test_smooths(fit, terms, 2, tests, &error));
    for (int k = 0; k < 2; k++) {
        ASSERT_NEAR(tests[k].statistic, z * z, 1e-9 * z * z);
        ASSERT_NEAR(tests[k].p_value / gsl_cdf_chisq_Q(z * z, 1), 1, 1e-8);
    }
    ASSERT_FAILS(pirls_fit_test_smooths(fit, terms, 3, tests, &error), PIRLS_ERROR_ARGUMENT,
                 "within the design");
}

BACKEND_TEST(tails_of_mixtures_are_those_of_chi_squared_and_f) {
    static const int counts[] = {1, 2, 7, 300};
    static const double dfs[] = {1, 5, 290, 4e4, INFINITY}, sizes[] = {1e-4, 0.5, 1, 1.3, 3};
    double weights[300];
    for (int k = 0; k < 300; k++) weights[k] = 0.3;
    for (int k = 0; k < 100; k++) {
        int count = counts[k % 4];
        double df = dfs[k / 4 % 5], f = sizes[k / 20];
        double tail = isinf(df) ? gsl_cdf_chisq_Q(f * count, count) : gsl_cdf_fdist_Q(f, count, df);
        ASSERT_NEAR(pirls_mixture_tail(count, weights, 0.3 * f * count, df) / tail, 1, 1e-6);
    }
    /* The sum of two exponentials, with means 2 and 1. */
    double tail = pirls_mixture_tail(4, (double[]){1, 1, 0.5, 0.5}, 90, INFINITY);
    ASSERT_NEAR(tail / (2 * exp(-45) - exp(-90)), 1, 1e-8);
}

BACKEND_TEST(eigenvectors_give_back_their_matrix) {
    for (size_t n = 1; n < 30; n += 4) {
        double *a = DOUBLES(n * n), *u = DOUBLES(n * n), *values = DOUBLES(3 * n);
        for (size_t j = 0; j < n; j++)
            for (size_t i = 0; i <= j; i++)
                a[j * n + i] = a[i * n + j] = u[j * n + i] = u[i * n + j] =
                    i % 3 == 1 ? i == j : gsl_ran_ugaussian(rng);
        pirls_eigen((int)n, u, values, values + n);
        for (size_t at = 0; at < n * n; at++) {
            double sum = 0, product = 0;
            for (size_t k = 0; k < n; k++) {
                sum += u[k * n + at / n] * values[k] * u[k * n + at % n];
                product += u[k * n + at / n] * u[k * n + at % n];
            }
            ASSERT_NEAR(sum, a[at], 1e-12);
            ASSERT_NEAR(product, at / n == at % n, 1e-13);
        }
        for (size_t k = 1; k < n; k++) ck_assert(values[k] <= values[k - 1]);
    }
}
