/* Log-likelihoods against GSL's densities, and their derivatives by theta. */
#include <gsl/gsl_integration.h>

#include "support/pairs.h"

static pirls_family *with_params(const char *name, const char *link, double first, double second) {
    pirls_family *family = make_family(name, link);
    for (int k = 0; k < pirls_family_param_count(family); k++)
        ASSERT_OK(pirls_family_set_param(family, pirls_family_param_name(family, k),
                                         k ? second : first, &error));
    return family;
}

static void likelihood(const pirls_family *family, int part, double dispersion, double eta,
                       double y, double wp, double sums[3]) {
    sums[0] = sums[1] = sums[2] = 0;
    pirls_host_likelihood(host_code(family, PIRLS_OBSERVED, backend == PIRLS_BACKEND_CPU),
                          pirls_family_params(family), part, dispersion, 1, &eta, &y, &wp, sums);
}

/* On the identity link. */
static double loglik(const pirls_family *family, double dispersion, double mu, double y,
                     double wp) {
    double sums[3];
    likelihood(family, PIRLS_LIKELIHOOD_SATURATED, dispersion, NAN, y, wp, sums);
    return sums[0] - wp * run_row(family, mu, y).dev / (2 * dispersion);
}

#define HOST_TEST(name) TEST_IN(name, PART_REFERENCE | PART_CPU, 1)

static void check_density(const char *name, double first, double second, double dispersion,
                          double mu, double y, double wp, double expected) {
    ASSERT_NEAR(loglik(with_params(name, "identity", first, second), dispersion, mu, y, wp),
                expected, 1e-11 * (1 + fabs(expected)));
}

HOST_TEST(log_likelihoods_match_the_densities) {
    for (int round = 0; round < 40; round++) {
        double mu = gsl_ran_flat(rng, 0.05, 0.95), w = gsl_ran_flat(rng, 0.5, 3),
               phi = gsl_ran_flat(rng, 0.05, 2);
        double theta = exp(gsl_ran_flat(rng, -2, 5)), y = gsl_ran_flat(rng, 0.001, 0.999),
               rate = 30 * mu;
        unsigned trials = 1 + round, hits = gsl_ran_binomial(rng, mu, trials),
                 count = gsl_ran_poisson(rng, rate);
        check_density("gaussian", 0, 0, phi, mu, y, w,
                      log(gsl_ran_gaussian_pdf(y - mu, sqrt(phi / w))));
        check_density("student_t", theta, phi, 1, mu, y, w,
                      w * log(gsl_ran_tdist_pdf((y - mu) / phi, theta) / phi));
        check_density("binomial", 0, 0, 1, mu, (double)hits / trials, trials,
                      log(gsl_ran_binomial_pdf(hits, mu, trials)));
        check_density("beta", theta, 0, 1, mu, y, w,
                      w * log(gsl_ran_beta_pdf(y, mu * theta, (1 - mu) * theta)));
        check_density("poisson", 0, 0, 1, rate, count, w,
                      w * log(gsl_ran_poisson_pdf(count, rate)));
        check_density("poisson", 0, 0, 1, mu, y, w, w * (y * log(mu) - mu - lgamma(y + 1)));
        check_density("negative_binomial", theta, 0, 1, rate, count, w,
                      w * log(gsl_ran_negative_binomial_pdf(count, theta / (theta + rate), theta)));
        check_density("negative_binomial", INFINITY, 0, 1, rate, count, w,
                      w * log(gsl_ran_poisson_pdf(count, rate)));
        check_density("gamma", 0, 0, phi, mu, y, w,
                      w * log(gsl_ran_gamma_pdf(y, 1 / phi, mu * phi)));
        check_density(
            "inverse_gaussian", 0, 0, phi, mu, y, w,
            -w / 2 *
                (log(2 * acos(-1) * phi * y * y * y) + (y - mu) * (y - mu) / (phi * mu * mu * y)));
    }
}

static double compound_density(double y, double mu, double phi, double power) {
    double count = pow(mu, 2 - power) / (phi * (2 - power)), shape = (2 - power) / (power - 1),
           sum = 0;
    for (unsigned j = 1; j < 30 + 3 * count; j++)
        sum += gsl_ran_poisson_pdf(j, count) * gsl_ran_gamma_pdf(y, j * shape, mu / count / shape);
    return sum;
}

HOST_TEST(tweedie_is_a_poisson_sum_of_gammas) {
    static const double powers[] = {1.02, 1.1, 1.5, 1.8, 1.99}, phis[] = {30, 1, 0.25, 0.1, 0.01};
    for (int k = 0; k < 75; k++) {
        double power = powers[k % 5], phi = phis[k / 5 % 5], y = k < 25 ? 0 : k < 50 ? 1.3 : 2.1;
        double expected = y > 0 ? log(compound_density(y, 1.5, phi, power))
                                : -pow(1.5, 2 - power) / (phi * (2 - power));
        check_density("tweedie", power, 0, phi, 1.5, y, 2, 2 * expected);
    }
    check_density("tweedie", 1.5, 0, 1e-30, 1, 1, 1, log(gsl_ran_gaussian_pdf(0, 1e-15)));
    ck_assert(isnan(loglik(with_params("tweedie", "identity", 2.5, 0), 1, 1, 1, 1)));
}

/* The saturated beta fit is the best mu, so the deviance is positive and its minimum zero. */
HOST_TEST(beta_deviance_reaches_zero) {
    static const double thetas[] = {0.01, 1, 8, 1e4}, ys[] = {1e-200, 1e-4, 0.3, 0.5, 1 - 1e-12};
    for (int k = 0; k < 20; k++) {
        const pirls_family *family = with_params("beta", "logit", thetas[k / 5], 0);
        double low = -40, high = 40, y = ys[k % 5];
        for (int round = 0; round < 50; round++)
            *(run_row(family, (low + high) / 2, y).grad_eta > 0 ? &low : &high) = (low + high) / 2;
        ASSERT_NEAR(run_row(family, low, y).dev, 0, 1e-10);
        ck_assert(run_row(family, low + 1e-3, y).dev > 0 && run_row(family, low - 1e-3, y).dev > 0);
    }
}

static double weighted_square_score(double y, void *family) {
    double score = run_row(family, 0.3, y).grad_eta;
    return score * score * exp(loglik(family, 1, 0.3, y, 1));
}

TEST(fisher_weight_is_the_variance_of_the_score) {
    gsl_integration_workspace *work = gsl_integration_workspace_alloc(200);
    gsl_function beta = {weighted_square_score, with_params("beta", "identity", 12, 0)};
    gsl_function student = {weighted_square_score, with_params("student_t", "identity", 3, 0.7)};
    double variance[2], bound = 0;
    gsl_integration_qags(&beta, 0, 1, 0, 1e-9, 200, work, &variance[0], &bound);
    gsl_integration_qagi(&student, 0, 1e-9, 200, work, &variance[1], &bound);
    gsl_integration_workspace_free(work);
    ASSERT_NEAR(run_row(beta.params, 0.3, 0.5).w_fisher, variance[0], 1e-8 * variance[0]);
    ASSERT_NEAR(run_row(student.params, 0.3, 0.5).w_fisher, variance[1], 1e-8 * variance[1]);
}

HOST_TEST(theta_derivatives_match_differences) {
    const double step = 1e-4;
    for (int round = 0; round < 60; round++) {
        const char *name = round % 2 ? "beta" : "negative_binomial";
        double theta = exp(gsl_ran_flat(rng, -3, 6)),
               mu = gsl_ran_flat(rng, 0.05, 0.95) * (round % 2 ? 1 : 40);
        double y =
            round % 2 ? gsl_ran_flat(rng, 0.01, 0.99) : (double)gsl_rng_uniform_int(rng, round + 1);
        double sums[3][3], values[3];
        for (int k = 0; k < 3; k++) {
            const pirls_family *family =
                with_params(name, "identity", theta * exp((k - 1) * step), 0);
            likelihood(family, PIRLS_LIKELIHOOD_THETA, 1, mu, y, 2, sums[k]);
            values[k] = loglik(family, 1, mu, y, 2);
        }
        ASSERT_NEAR(sums[1][1], (values[2] - values[0]) / (2 * step),
                    1e-7 * (1 + fabs(sums[1][1])));
        ASSERT_NEAR(sums[1][2], (sums[2][1] - sums[0][1]) / (2 * step),
                    1e-7 * (1 + fabs(sums[1][2])));
    }
}

/* The log-likelihood is Poisson's plus ((y - mu)^2 - y) / (2 theta), to first order. */
HOST_TEST(theta_derivatives_stay_accurate_near_the_poisson_limit) {
    for (int exponent = 8; exponent <= 16; exponent += 2)
        for (int y = 0; y < 12; y++) {
            double theta = pow(10, exponent), first = ((y - 4.5) * (y - 4.5) - y) / (2 * theta),
                   sums[3];
            likelihood(with_params("negative_binomial", "identity", theta, 0),
                       PIRLS_LIKELIHOOD_THETA, 1, 4.5, y, 1, sums);
            ASSERT_NEAR(sums[1], -first, (1e-13 + 1e3 / theta) * fabs(first));
            ASSERT_NEAR(sums[2], first, (1e-13 + 1e3 / theta) * fabs(first));
        }
}

BACKEND_TEST(an_infinite_theta_is_the_poisson_family) {
    const pirls_family *poisson = make_family("poisson", NULL),
                       *limit = with_params("negative_binomial", NULL, INFINITY, 0);
    for (int y = 0; y < 9; y++) {
        pirls_row expected = run_row(poisson, 1.3, y), row = run_row(limit, 1.3, y);
        ASSERT_NEAR(row.dev, expected.dev, 1e-14);
        ASSERT_NEAR(row.grad_eta, expected.grad_eta, 1e-14);
        ASSERT_NEAR(row.w_hessian, expected.w_hessian, 1e-14);
    }
}
