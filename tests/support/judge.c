#include "support/judge.h"

#include <float.h>

static long double dot(int64_t count, const long double *a, const long double *b) {
    long double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

/* The least-squares problem whose solution is the Newton step: the rows under their root weights,
 * then one for each column's penalty. `noise` is the length of what rounding eta adds to `b`. */
typedef struct squares {
    int64_t rows;
    long double *a, *b;
    double *root, *eta, noise, deviance;
} squares;

static squares linearize(const sample *s, const double *coef) {
    int64_t n = s->n, p = s->p, m = n + p;
    squares q = {m,          scratch(m * p, sizeof *q.a), scratch(m, sizeof *q.b),
                 DOUBLES(n), sample_eta(s, coef),         0,
                 0};
    pirls_rows out = {
        .grad_eta = DOUBLES(n), .w_fisher = DOUBLES(n), .w_hessian = DOUBLES(n), .dev = DOUBLES(n)};
    ASSERT_OK(pirls_family_rows(context, s->family, PIRLS_BACKEND_REFERENCE, PIRLS_OBSERVED, n,
                                q.eta, s->y, s->weights, &out, &error));
    for (int64_t i = 0; i < n; i++) {
        if (s->weights[i] == 0) continue;
        double size = 1e-3 + fabs(s->offset[i]);
        q.root[i] = sqrt(fmax(fmax(out.w_fisher[i], out.w_hessian[i]), 1e-300));
        q.b[i] = out.grad_eta[i] / q.root[i];
        for (int64_t j = 0; j < p; j++) {
            q.a[j * m + i] = (long double)q.root[i] * s->x[j * n + i];
            size += isnan(coef[j]) ? 0 : fabs(coef[j] * s->x[j * n + i]);
        }
        q.noise = hypot(q.noise, DBL_EPSILON * size * q.root[i]);
        q.deviance += out.dev[i];
    }
    for (int64_t j = 0; j < p; j++) {
        q.a[j * m + n + j] = sqrtl(s->penalty[j * p + j]);
        q.b[n + j] = isnan(coef[j]) ? 0 : -coef[j] * q.a[j * m + n + j];
    }
    return q;
}

/* Gram-Schmidt, twice. Makes column j a unit vector at right angles to the chosen ones, and
 * returns the angle by which its own rounding may have turned it. */
static double orthonormalize(squares *q, int64_t j, const bool *chosen, int64_t columns) {
    long double *column = q->a + j * q->rows;
    long double whole = sqrtl(dot(q->rows, column, column));
    for (int64_t k = 0; k < 2 * columns; k++) {
        const long double *other = q->a + k % columns * q->rows;
        long double along = chosen[k % columns] ? dot(q->rows, other, column) : 0;
        for (int64_t i = 0; i < q->rows; i++) column[i] -= along * other[i];
    }
    long double length = sqrtl(dot(q->rows, column, column));
    for (int64_t i = 0; i < q->rows && length > 0; i++) column[i] /= length;
    return length > 0 ? (double)(LDBL_EPSILON * whole / length) : 0;
}

/* The Newton step over the free coefficients must be nothing, in standard errors and in eta: far
 * along a separation the first is tiny too. A held one must be pushed against its bound. */
static void judge(const trial *t, const pirls_fit *fit) {
    int64_t n = t->s.n, p = t->s.p;
    const double *coef = pirls_fit_coef(fit);
    squares q = linearize(&t->s, coef);
    double allowed = 1e-7 * sqrt(fabs(q.deviance) / (double)n) + 1e3 * q.noise;
    ck_assert_msg(fabs(pirls_fit_deviance(fit) - q.deviance) <=
                      1e-9 * q.deviance + allowed * (allowed + sqrt(fabs(q.deviance))),
                  "%s: the deviance is %.17g, not %.17g", t->label, q.deviance,
                  pirls_fit_deviance(fit));
    bool *free = scratch(p, sizeof *free);
    long double *move = scratch(n, sizeof *move);
    for (int64_t k = 0; k < 2 * p; k++) {
        int64_t j = k % p;
        int side = pirls_fit_at_bound(fit, j);
        if (isnan(coef[j]) || (side != 0) != (k >= p)) continue;
        ck_assert_msg(coef[j] >= t->lower[j] && coef[j] <= t->upper[j], "%s: out of bounds",
                      t->label);
        double angle = orthonormalize(&q, j, free, p);
        /* A bounded column may lie in the span of the others, and then has no direction of its own.
         */
        if (angle > 1e-2 && isfinite(fmin(-t->lower[j], t->upper[j]))) continue;
        double pull = (double)dot(q.rows, q.a + j * q.rows, q.b);
        ck_assert_msg(fabs(pull) <= allowed || side * pull > 0 || t->lower[j] == t->upper[j],
                      "%s: converged with a pull of %g on column %d, where %g is allowed", t->label,
                      pull, (int)j, allowed);
        free[j] = side == 0;
        for (int64_t i = 0; i < n && free[j]; i++) move[i] += pull * q.a[j * q.rows + i];
    }
    for (int64_t i = 0; i < n; i++)
        if (q.root[i] > 1e-100 && fabsl(move[i]) > 1e-2 * q.root[i] * (1 + fabs(q.eta[i])))
            ck_abort_msg("%s: converged while row %d moves from %g by %Lg", t->label, (int)i,
                         q.eta[i], move[i] / q.root[i]);
}

/* How far rounding eta alone can move a converged fit, in roots of the deviance. */
static double trial_noise(const trial *t, const pirls_fit *fit) {
    if (pirls_fit_outcome(fit) != PIRLS_CONVERGED) return 0;
    return linearize(&t->s, pirls_fit_coef(fit)).noise;
}

pirls_fit *trial_fit(const trial *t, pirls_backend on) {
    pirls_options options = trial_options(t, on);
    pirls_fit *fit = sample_fit(&t->s, &options);
    pirls_outcome outcome = pirls_fit_outcome(fit);
    /* Within wide bounds every row's deviance can underflow, and leave nothing to steer by. */
    bool vanished = outcome == PIRLS_STALLED && fabs(pirls_fit_objective(fit)) < 1e-280;
    ck_assert_msg(outcome <= PIRLS_SEPARATION || !t->convex || vanished, "%s: %s", t->label,
                  pirls_outcome_name(outcome));
    /* From here on the family has any theta that was estimated. */
    if (isfinite(pirls_fit_theta(fit)))
        ASSERT_OK(pirls_family_set_param(t->s.family, "theta", pirls_fit_theta(fit), &error));
    if (outcome == PIRLS_CONVERGED) judge(t, fit);
    return fit;
}

/* ---- One fit beside another ---- */

/* Rows on a boundary are found to fewer digits. */
double objective_slack(const trial *t, const pirls_fit *fit) {
    double weight = 0;
    for (int64_t i = 0; i < t->s.n; i++) weight += t->s.weights[i];
    double size = fabs(pirls_fit_objective(fit)) + 1e-3 * weight;
    return size * (pirls_fit_outcome(fit) == PIRLS_CONVERGED ? 1e-8 : 1e-6) +
           10 * trial_noise(t, fit) * sqrt(size);
}

/* A bounded column that others span has a value but no standard error, even where it is not held.
 */
static bool is_unique(const pirls_fit *fit) {
    for (int64_t j = 0; j < pirls_fit_columns(fit); j++)
        if (!isnan(pirls_fit_coef(fit)[j]) && isnan(pirls_fit_se(fit)[j]) &&
            !pirls_fit_at_bound(fit, j))
            return false;
    return true;
}

bool assert_same_optimum(const trial *t, const pirls_fit *fit, const pirls_fit *expected) {
    pirls_outcome outcome = pirls_fit_outcome(expected);
    double objective = pirls_fit_objective(fit), wanted = pirls_fit_objective(expected);
    bool same = fabs(objective - wanted) <= objective_slack(t, expected) &&
                pirls_fit_outcome(fit) == outcome;
    ck_assert_msg(same || !t->convex, "%s: %s at %.12g, not %s at %.12g", t->label,
                  pirls_outcome_name(pirls_fit_outcome(fit)), objective,
                  pirls_outcome_name(outcome), wanted);
    return same;
}

bool assert_equivalent(const trial *t, const pirls_fit *fit, const pirls_fit *expected,
                       const double *scale) {
    if (!assert_same_optimum(t, fit, expected)) return false;
    /* The degrees of freedom count rows, so standard errors are compared at one dispersion. */
    double rescale = sqrt(pirls_fit_dispersion(expected) / pirls_fit_dispersion(fit));
    double errors = 1e-6 + 100 * trial_noise(t, expected) / sqrt(pirls_fit_dispersion(expected));
    /* An optimum that only touches a bound may or may not count as held there. */
    for (int64_t j = 0; j < pirls_fit_columns(expected); j++)
        if (pirls_fit_at_bound(fit, j) != pirls_fit_at_bound(expected, j)) rescale = NAN;
    bool unique =
        pirls_fit_outcome(fit) == PIRLS_CONVERGED && is_unique(fit) && is_unique(expected);
    for (int64_t j = 0; j < pirls_fit_columns(expected) && unique; j++) {
        double by = scale ? scale[j] : 1;
        double coef = by * pirls_fit_coef(fit)[j], se = by * rescale * pirls_fit_se(fit)[j];
        double its_coef = pirls_fit_coef(expected)[j], its_se = pirls_fit_se(expected)[j];
        if (isnan(its_se) && !isnan(its_coef) && !isnan(coef)) continue; /* held */
        /* Where the objective is all but flat, the last step is short only in standard errors, and
         * still changes the weights. */
        bool flat = its_se > 1e4 * fabs(its_coef);
        ck_assert_msg(isnan(coef) == isnan(its_coef) &&
                          !(fabs(coef - its_coef) > fmax(1e-6 * fabs(its_coef), errors * its_se)) &&
                          !(fabs(se - its_se) > fmax(flat ? 1e-2 : 1e-4, errors) * its_se),
                      "%s: column %d is %.12g (%.8g), not %.12g (%.8g)", t->label, (int)j, coef, se,
                      its_coef, its_se);
    }
    return true;
}

bool assert_same_problem(const trial *one, const trial *other, const double *scale) {
    return assert_equivalent(one, trial_fit(other, backend), trial_fit(one, backend), scale);
}
