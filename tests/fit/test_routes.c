/* The other ways to an optimum, on the problems of test_properties.c. */
#include "support/batches.h"
#include "support/judge.h"
#include "support/paths.h"
#include "support/responses.h"

#define ROUTE(name) TEST_IN(name, PART_CPU, trial_count())

ROUTE(the_start_changes_nothing) {
    trial t = trial_draw(_i), started = t;
    double *start = DOUBLES(t.s.p), size = pow(10, gsl_ran_flat(rng, -1, 2));
    for (int64_t j = 0; j < t.s.p; j++)
        start[j] = gsl_ran_flat(rng, -size, size) / fmax(trial_largest(&t, j), 1e-30);
    started.start = start;
    trial_tally(_i, assert_same_problem(&t, &started, NULL), 0.8);
}

/* It converges only linearly, and so may run out of iterations. */
ROUTE(fisher_scoring_claims_no_other_optimum) {
    trial t = trial_draw(_i), scored = t;
    scored.curvature = PIRLS_FISHER;
    scored.convex = false;
    const pirls_fit *fit = trial_fit(&scored, backend), *expected = trial_fit(&t, backend);
    bool ended = pirls_fit_outcome(fit) <= PIRLS_SEPARATION;
    trial_tally(_i, ended && assert_same_optimum(&t, fit, expected), 0.8);
}

ROUTE(batches_change_nothing) {
    trial t = trial_draw(_i);
    pirls_options options = trial_options(&t, backend);
    pirls_fit *fit = NULL;
    ASSERT_OK(fit_batches(cut_sample(&t.s), _i % WAYS, &options, &fit));
    trial_tally(_i, assert_equivalent(&t, fit, trial_fit(&t, backend), NULL), 0.95);
}

/* Its own short loop must hand on whatever is beyond it. */
ROUTE(one_of_many_is_the_same_fit) {
    trial t = trial_draw(_i);
    responses b = {t.s,
                   1,
                   make_dense(t.s.x, t.s.n, t.s.p),
                   t.s.y,
                   sample_response(&t.s),
                   PIRLS_MANY_OPTIONS_INIT};
    b.options.backend = backend;
    b.options.curvature = t.curvature;
    b.options.penalty = trial_options(&t, backend).penalty;
    const pirls_many *many = responses_fit(&b);
    if (t.convex) assert_equals_single_fits(&b, many, 1e-6);
    trial_tally(_i, t.convex, 0.6);
}

/* It takes the trial's ridge away, and chooses at random the columns that it penalizes. */
static const pirls_path *trial_path(trial *t, pirls_array lambdas, double *factor) {
    for (int64_t j = 0; j < t->s.p; j++) {
        ((double *)t->s.penalty)[j * t->s.p + j] = 0;
        factor[j] = j > 0 && gsl_ran_bernoulli(rng, 0.7);
    }
    pirls_path_options options = path_options();
    options.lambdas = lambdas;
    options.penalty_factor = doubles(factor, t->s.p);
    options.lower = doubles(t->lower, t->s.p);
    options.upper = doubles(t->upper, t->s.p);
    return sample_path(&t->s, &options);
}

ROUTE(a_path_ends_at_the_fit) {
    trial t = trial_draw(_i);
    const pirls_path *path = trial_path(&t, doubles((double[]){1e-3, 0}, 2), DOUBLES(t.s.p));
    const pirls_fit *fit = trial_fit(&t, backend);
    double deviance = pirls_path_deviance(path)[1], least = pirls_fit_deviance(fit);
    ck_assert_msg(pirls_path_outcome(path, 1) == pirls_fit_outcome(fit) &&
                      fabs(deviance - least) <= objective_slack(&t, fit),
                  "%s: %s at %.12g, not %s at %.12g", t.label,
                  pirls_outcome_name(pirls_path_outcome(path, 1)), deviance,
                  pirls_outcome_name(pirls_fit_outcome(fit)), least);
}

/* No better point is known than a path's: the fit's, nor that of any other of its lambdas. */
ROUTE(no_lambda_of_a_path_does_better_at_another) {
    enum { COUNT = 5 };
    trial t = trial_draw(_i);
    const double lambdas[COUNT] = {0.1, 1e-3, 1e-6, 1e-12, 0};
    double *factor = DOUBLES(t.s.p), weight = 0;
    for (int64_t i = 0; i < t.s.n; i++) weight += t.s.weights[i];
    const pirls_path *path = trial_path(&t, doubles(lambdas, COUNT), factor);
    const pirls_fit *fit = trial_fit(&t, backend);
    const double *deviance = pirls_path_deviance(path), *coef = pirls_path_coef(path);
    bool judged = t.convex;
    for (int k = 0; k < COUNT && t.convex; k++) {
        judged &= pirls_path_outcome(path, k) <= PIRLS_SEPARATION;
        if (pirls_path_outcome(path, k) > PIRLS_SEPARATION) continue;
        double own = 2 * weight * pirls_path_objective(path)[k];
        for (int other = 0; other < COUNT; other++) {
            double there = deviance[other];
            for (int64_t j = 0; j < t.s.p; j++)
                there += 2 * weight * lambdas[k] * factor[j] * fabs(coef[other * t.s.p + j]);
            ck_assert_msg(own <= there + 1e-6 * fabs(there) + objective_slack(&t, fit),
                          "%s: lambda %d has %.12g, and with the coefficients of %d it has %.12g",
                          t.label, k, own, other, there);
        }
    }
    trial_tally(_i, judged, 0.6);
}
