/* What each family's file says of it, against its rows. */
#include "families/handle.h"
#include "support/pairs.h"
#include "support/simulate.h"

static double apply(const pirls_family *family, pirls_mapping mapping, double x) {
    ASSERT_OK(pirls_family_apply(family, mapping, 1, &x, &x, &error));
    return x;
}

TEST(every_listed_family_and_link_is_tested_and_offered) {
    pirls_family *none = NULL;
    for (int k = 0; k < PIRLS_DISTRIBUTION_COUNT; k++) {
        int tried = 0;
        for (int family = 0; family < PAIR_FAMILIES; family++)
            tried += make_pair(family, 0)->pair.distribution == &pirls_distributions[k];
        ck_assert_msg(tried > 0, "%s is not in pairs.c", pirls_distributions[k].name);
        ASSERT_FAILS(pirls_family_create("?", NULL, &none, &error), PIRLS_ERROR_ARGUMENT,
                     pirls_distributions[k].name);
    }
    ck_assert_int_eq(PAIR_LINKS, PIRLS_LINK_COUNT);
    for (int k = 0; k < PIRLS_LINK_COUNT; k++)
        ASSERT_FAILS(pirls_family_create("poisson", "?", &none, &error), PIRLS_ERROR_ARGUMENT,
                     pirls_links[k].name);
}

/* Where the mean is the null fit, the score is (y - mu) mu' / variance. */
TEST_IN(a_description_agrees_with_the_rows, PART_CPU, PAIR_FAMILIES) {
    for (int link = 0; link < PAIR_LINKS; link++) {
        const pirls_family *family = make_pair(_i, link);
        row_set rows = draw_rows(family, 50);
        run_rows(family, PIRLS_OBSERVED, &rows);
        for (int i = 0; i < rows.count; i++) {
            double eta = rows.eta[i], mu = rows.out.mu[i], weight = rows.out.w_fisher[i];
            double slope = apply(family, PIRLS_SLOPE_OF_ETA, eta);
            double variance = apply(family, PIRLS_VARIANCE_OF_MEAN, mu);
            ASSERT_NEAR(apply(family, PIRLS_MEAN_OF_ETA, eta), mu, 1e-14);
            ASSERT_NEAR(apply(family, PIRLS_ETA_OF_MEAN, mu), eta, 1e-12);
            if (family->traits.mean_is_null_fit)
                ASSERT_NEAR(rows.wp[i] * slope * slope / variance, weight, 1e-12 * weight);
            if (family->traits.convex) ck_assert(rows.out.w_hessian[i] > 0);
        }
    }
}

TEST(variances_and_ranges_outside_the_exponential_families) {
    pirls_family *beta = make_family("beta", NULL), *t = make_family("student_t", "power(3)");
    ASSERT_OK(pirls_family_set_param(beta, "theta", 4, &error));
    ASSERT_OK(pirls_family_set_param(t, "nu", 4, &error));
    ASSERT_OK(pirls_family_set_param(t, "sigma", 3, &error));
    ASSERT_NEAR(apply(beta, PIRLS_VARIANCE_OF_MEAN, 0.25), 3.0 / 80, 1e-17);
    ASSERT_NEAR(apply(t, PIRLS_VARIANCE_OF_MEAN, 1), 18, 0);
    ASSERT_NEAR(apply(t, PIRLS_ETA_OF_MEAN, 2), 8, 0);
    ASSERT_NEAR(apply(t, PIRLS_SLOPE_OF_ETA, 8), 1.0 / 12, 1e-16);
    double lower = NAN, upper = NAN;
    pirls_family_mean_range(beta, &lower, &upper);
    ck_assert(lower == 0 && upper == 1);
    pirls_family_mean_range(t, &lower, &upper);
    ck_assert(lower == -INFINITY && upper == INFINITY);
}

BACKEND_TEST(counts_give_the_same_likelihood_by_their_trials_or_their_term) {
    sample s = sample_blank("binomial", "logit", 3, 1);
    double wins[] = {1, 3, 0}, losses[] = {3, 2, 0}, repeats[] = {2, 3, 1}, trials[3];
    s.weights = DOUBLES(3);
    ASSERT_OK(pirls_trials_from_counts(3, wins, losses, repeats, s.y, s.weights, trials, &error));
    double p = 11.0 / 23, expected = 2 * log(4) + 3 * log(10) + 11 * log(p) + 12 * log(1 - p);
    pirls_options options = make_options();
    ASSERT_OK(pirls_trials_term(s.family, 3, s.y, s.weights, trials, &options.trials_term, &error));
    ASSERT_NEAR(pirls_fit_loglik(sample_fit(&s, &options)), expected, 1e-10);

    ASSERT_FAILS(pirls_trials_term(make_family("poisson", NULL), 3, s.y, s.weights, trials,
                                   &options.trials_term, &error),
                 PIRLS_ERROR_ARGUMENT, "takes no trials");
    losses[1] = -1;
    ASSERT_FAILS(pirls_trials_from_counts(3, wins, losses, NULL, s.y, s.weights, trials, &error),
                 PIRLS_ERROR_DATA, "row 1: a count is negative");
}
