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
    assert_same_problem(&t, &started, NULL);
}

/* It converges only linearly, and so may run out of iterations. */
ROUTE(fisher_scoring_claims_no_other_optimum) {
    trial t = trial_draw(_i), scored = t;
    scored.curvature = PIRLS_FISHER;
    scored.convex = false;
    const pirls_fit *fit = trial_fit(&scored, backend), *expected = trial_fit(&t, backend);
    if (pirls_fit_outcome(fit) <= PIRLS_SEPARATION) assert_same_optimum(&t, fit, expected);
}

ROUTE(batches_change_nothing) {
    trial t = trial_draw(_i);
    pirls_options options = trial_options(&t, backend);
    pirls_fit *fit = NULL;
    ASSERT_OK(fit_batches(cut_sample(&t.s), _i % WAYS, &options, &fit));
    assert_equivalent(&t, fit, trial_fit(&t, backend), NULL);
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
}

/* A path has only the Gram matrix, which cannot tell ill conditioned columns from aliased ones. */
ROUTE(a_path_claims_no_other_optimum) {
    trial t = trial_draw(_i);
    for (int64_t j = 0; j < t.s.p; j++) ((double *)t.s.penalty)[j * t.s.p + j] = 0;
    pirls_path_options options = path_options();
    options.lambdas = doubles((double[]){1e-3, 0}, 2);
    options.lower = doubles(t.lower, t.s.p);
    options.upper = doubles(t.upper, t.s.p);
    const pirls_path *path = sample_path(&t.s, &options);
    const pirls_fit *fit = trial_fit(&t, backend);
    if (pirls_path_outcome(path, 1) != PIRLS_CONVERGED || !t.convex || !t.well_conditioned) return;
    double deviance = pirls_path_deviance(path)[1], least = pirls_fit_deviance(fit);
    ck_assert_msg(pirls_fit_outcome(fit) != PIRLS_SEPARATION &&
                      fabs(deviance - least) <= objective_slack(&t, fit),
                  "%s: converged at %.12g, not %s at %.12g", t.label, deviance,
                  pirls_outcome_name(pirls_fit_outcome(fit)), least);
}
