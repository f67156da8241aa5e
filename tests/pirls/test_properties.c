/* What must hold of every fit. trial_fit judges each one by itself, and these compare them. */
#include "support/judge.h"

#define PROPERTY(name) BACKEND_LOOP(name, trial_count())

static int64_t *count_up(int64_t count) {
    int64_t *rows = scratch(2 * count, sizeof *rows);
    for (int64_t i = 0; i < count; i++) rows[i] = i;
    return rows;
}

TEST_IN(backends_agree, PART_CPU | PART_GPU, trial_count()) {
    trial t = trial_draw(_i);
    trial_tally(
        _i,
        assert_equivalent(&t, trial_fit(&t, backend), trial_fit(&t, PIRLS_BACKEND_REFERENCE), NULL),
        0.9);
}

PROPERTY(row_order_changes_nothing) {
    trial t = trial_draw(_i);
    int64_t *rows = count_up(t.s.n);
    gsl_ran_shuffle(rng, rows, t.s.n, sizeof *rows);
    trial shuffled = trial_copy(&t, rows, t.s.n, t.s.p);
    trial_tally(_i, assert_same_problem(&t, &shuffled, NULL), 0.9);
}

PROPERTY(column_scaling_changes_nothing) {
    trial t = trial_draw(_i), scaled = trial_copy(&t, NULL, t.s.n, t.s.p);
    double *scale = DOUBLES(t.s.p);
    for (int64_t j = 0; j < t.s.p; j++)
        trial_scale(&scaled, j, scale[j] = pow(10, gsl_ran_flat(rng, -30, 30)));
    trial_tally(_i, assert_same_problem(&t, &scaled, scale), 0.9);
}

PROPERTY(a_weight_of_two_is_a_repeated_row) {
    trial t = trial_draw(_i), doubled = trial_copy(&t, NULL, t.s.n, t.s.p);
    int64_t *rows = count_up(t.s.n), count = t.s.n;
    for (int64_t i = 0; i < t.s.n; i += 3) doubled.s.weights[rows[count++] = i] *= 2;
    trial repeated = trial_copy(&t, rows, count, t.s.p);
    trial_tally(_i, assert_same_problem(&repeated, &doubled, NULL), 0.9);
}

PROPERTY(a_weight_of_zero_is_a_dropped_row) {
    trial t = trial_draw(_i);
    int64_t *rows = count_up(t.s.n), count = 0;
    for (int64_t i = 0; i < t.s.n; i++) {
        if (i % 5 == 2) t.s.weights[i] = 0, t.s.offset[i] = i % 2 ? 1e4 : -1e4;
        if (i % 5 != 2) rows[count++] = i;
    }
    trial dropped = trial_copy(&t, rows, count, t.s.p);
    trial_tally(_i, assert_same_problem(&dropped, &t, NULL), 0.9);
}

PROPERTY(an_offset_is_a_fixed_coefficient) {
    trial t = trial_draw(_i);
    int64_t n = t.s.n, last = t.s.p - 1;
    trial offset = trial_copy(&t, NULL, n, last);
    double largest = trial_largest(&t, last);
    t.lower[last] = t.upper[last] = largest > 0 ? gsl_ran_flat(rng, -0.3, 0.3) / largest : 1;
    ((double *)t.s.penalty)[last * t.s.p + last] = 0;
    for (int64_t i = 0; i < n; i++) offset.s.offset[i] += t.lower[last] * t.s.x[last * n + i];
    trial_tally(_i, assert_same_problem(&offset, &t, NULL), 0.9);
}

/* The judge sees the coefficients at the estimate, and the neighbours of that must be no likelier.
 */
TEST_IN(an_estimated_theta_is_a_maximum, PART_REFERENCE | PART_CPU, trial_count()) {
    trial t = trial_draw(_i);
    bool counts = true, shares = true;
    for (int64_t i = 0; i < t.s.n; i++) {
        counts &= t.s.y[i] >= 0 && t.s.y[i] == floor(t.s.y[i]);
        shares &= t.s.y[i] > 0 && t.s.y[i] < 1;
    }
    for (int64_t i = 0; i < t.s.n && !counts && !shares; i++) t.s.y[i] = floor(fabs(t.s.y[i]));
    for (int64_t j = 0; j < t.s.p; j++) ((double *)t.s.penalty)[j * t.s.p + j] = 0;
    t.s.family = make_family(shares ? "beta" : "negative_binomial", NULL);
    t.convex = !shares;
    const pirls_fit *fit = trial_fit(&t, backend);
    double theta = pirls_fit_theta(fit), loglik = pirls_fit_loglik(fit);
    for (int side = -1; side < 2 && pirls_fit_outcome(fit) <= PIRLS_SEPARATION; side += 2) {
        double near = isinf(theta) ? 1e6 : theta * exp(0.02 * side);
        ASSERT_OK(pirls_family_set_param(t.s.family, "theta", near, &error));
        double rival = pirls_fit_loglik(trial_fit(&t, backend));
        ck_assert_msg(rival <= loglik + objective_slack(&t, fit),
                      "%s: theta %g gives %.12g, and %g gives %.12g", t.label, theta, loglik, near,
                      rival);
    }
    trial_tally(_i, pirls_fit_outcome(fit) <= PIRLS_SEPARATION, 0.9);
}

/* Bounds on every coefficient are a common remedy for separation. */
PROPERTY(a_box_leaves_an_optimum) {
    trial t = trial_draw(_i);
    trial_box(&t, pow(10, gsl_ran_flat(rng, 0.5, 2)));
    trial_fit(&t, backend);
}

/* This judges the outcomes that have no gradient to check: a boundary and a separation. */
PROPERTY(no_other_coefficients_do_better) {
    trial t = trial_draw(_i), ridged = trial_copy(&t, NULL, t.s.n, t.s.p);
    const pirls_fit *fit = trial_fit(&t, backend);
    double *ridge = (double *)ridged.s.penalty;
    for (int64_t j = 0; j < t.s.p; j++)
        for (int64_t i = 0; i < t.s.n; i++)
            ridge[j * t.s.p + j] += 1e-7 * t.s.weights[i] * pow(t.s.x[j * t.s.n + i], 2);
    double rival = pirls_fit_objective(trial_fit(&ridged, backend));
    ck_assert_msg(!t.convex || pirls_fit_objective(fit) <= rival + objective_slack(&t, fit),
                  "%s: %s at %.12g, but %.12g can be had", t.label,
                  pirls_outcome_name(pirls_fit_outcome(fit)), pirls_fit_objective(fit), rival);
    trial_tally(_i, t.convex, 0.6);
}
