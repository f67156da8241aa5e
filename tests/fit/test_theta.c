/* An estimated theta is never worse than the Poisson limit. */
#include "support/batches.h"

/* Two maxima over theta: one near 2, and a higher one at infinity. */
static sample two_maxima(void) {
    static const double x[] = {3.6, 1.4, 0.6, 0.7, 0.5, 0.2}, y[] = {92576, 72, 3, 2, 2, 7};
    sample s = sample_blank("negative_binomial", "log", 6, 2);
    ASSERT_OK(pirls_family_set_param(s.family, "theta", NAN, &error));
    for (int i = 0; i < 6; i++) s.x[6 + i] = x[i], s.y[i] = y[i];
    return s;
}

static pirls_fit *fit_poisson(sample s, const pirls_options *options) {
    s.family = make_family("poisson", "log");
    return sample_fit(&s, options);
}

static double theta_of_many(const sample *s) {
    pirls_response response = sample_response(s);
    pirls_many_options options = PIRLS_MANY_OPTIONS_INIT;
    options.backend = backend;
    pirls_many *many = NULL;
    ASSERT_OK(pirls_fit_many(context, make_dense(s->x, s->n, s->p), s->family, &response, 1,
                             &options, &many, &error));
    double theta = pirls_many_theta(many)[0];
    pirls_many_destroy(many);
    return theta;
}

BACKEND_TEST(the_limit_is_taken_where_it_is_higher) {
    sample s = two_maxima();
    const pirls_fit *fit = sample_fit(&s, NULL), *limit = fit_poisson(s, NULL);
    ASSERT_OUTCOME(fit, "boundary");
    ck_assert(isinf(pirls_fit_theta(fit)) && isnan(pirls_fit_theta_se(fit)));
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(limit), 1e-9);
    ASSERT_NEAR(pirls_fit_se(fit)[1], pirls_fit_se(limit)[1], 1e-9);
    ck_assert(isinf(theta_of_many(&s)));
}

BACKEND_LOOP(so_it_is_in_batches, WAYS) {
    sample small = two_maxima(), s = sample_blank("negative_binomial", "log", 600, 2);
    s.family = small.family;
    for (int i = 0; i < 600; i++) s.x[600 + i] = small.x[6 + i % 6], s.y[i] = small.y[i % 6];
    pirls_fit *fit = NULL;
    ASSERT_OK(fit_batches(cut_sample(&s), _i, NULL, &fit));
    ASSERT_NEAR(pirls_fit_loglik(fit), pirls_fit_loglik(fit_poisson(s, NULL)), 1e-7);
}

BACKEND_LOOP(so_it_is_with_a_smooth, 2) {
    sample s = two_maxima();
    pirls_options options = make_options();
    options.smooths = &(pirls_smooth){doubles(&(double){1}, 1), 1, 1};
    options.smooth_count = 1;
    options.select = _i ? PIRLS_GCV : PIRLS_REML;
    const pirls_fit *fit = sample_fit(&s, &options), *limit = fit_poisson(s, &options);
    if (_i)
        ck_assert(pirls_fit_loglik(fit) >= pirls_fit_loglik(limit) - 1e-6);
    else
        ck_assert(pirls_fit_criterion(fit) <= pirls_fit_criterion(limit) + 1e-6);
}

/* Few rows, with means over many powers of ten. */
BACKEND_TEST(no_small_sample_ends_under_the_limit) {
    for (int trial = 0; trial < 150; trial++) {
        sample s = two_maxima();
        for (int i = 0; i < 6; i++) {
            double x = s.x[6 + i] = i ? gsl_ran_flat(rng, 0, 1.5) : gsl_ran_flat(rng, 2, 4);
            s.y[i] = gsl_ran_poisson(rng, exp(3 * x) * gsl_ran_gamma(rng, 3, 1.0 / 3));
        }
        const pirls_fit *fit = sample_fit(&s, NULL);
        ck_assert(pirls_fit_outcome(fit) <= PIRLS_BOUNDARY);
        ck_assert(pirls_fit_loglik(fit) >= pirls_fit_loglik(fit_poisson(s, NULL)) - 1e-8);
        ASSERT_NEAR(1 / theta_of_many(&s), 1 / pirls_fit_theta(fit), 1e-6 / pirls_fit_theta(fit));
    }
}
