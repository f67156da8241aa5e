#include "trials.h"

#include <float.h>
#include <stdio.h>
#include <string.h>

static bool chance(double probability) { return gsl_rng_uniform(rng) < probability; }
static int64_t below(int64_t limit) { return (int64_t)gsl_rng_uniform_int(rng, limit); }
static double decades(double low, double high) { return pow(10, gsl_ran_flat(rng, low, high)); }

static bool is_convex(const pirls_family *family) {
    char name[64];
    (void)snprintf(name, sizeof name, " %s/%s ", pirls_family_name(family),
                   pirls_family_link(family));
    return !strstr(" gaussian/log gaussian/inverse binomial/cauchit gamma/identity beta/logit"
                   " beta/cloglog inverse_gaussian/log student_t/identity ",
                   name);
}

/* Each of these makes a problem awkward in one way, in column j. */
static void add_outlier(trial *t, int64_t j) {
    t->s.x[j * t->s.n + below(t->s.n)] *= decades(1, 3);
}

static void add_rare_level(trial *t, int64_t j) {
    double share = decades(-1.5, -0.3);
    for (int64_t i = 0; i < t->s.n; i++) t->s.x[j * t->s.n + i] = chance(share);
}

static void move_off_centre(trial *t, int64_t j) {
    double centre = decades(1, 5);
    for (int64_t i = 0; i < t->s.n; i++) t->s.x[j * t->s.n + i] += centre;
}

static void nearly_repeat(trial *t, int64_t j) {
    double *x = t->s.x + j * t->s.n, gap = decades(-5, -1);
    for (int64_t i = 0; i < t->s.n; i++) x[i] = x[i - t->s.n] + gap * gsl_ran_ugaussian(rng);
}

/* Zeros on one side of the column's first value, but for a row or two, or none. */
static void nearly_separate(trial *t, int64_t j) {
    const char *family = pirls_family_name(t->s.family);
    bool binary = strcmp(family, "binomial") == 0 || strcmp(family, "quasibinomial") == 0;
    if (!strstr(family, "binomial") && !strstr(family, "poisson") && !strstr(family, "tweedie"))
        return;
    const double *x = t->s.x + j * t->s.n;
    for (int64_t i = 0; i < t->s.n; i++) t->s.y[i] = x[i] > x[0] ? 0 : binary ? 1 : t->s.y[i];
    for (int64_t left = below(3); left > 0; left--) {
        double *y = t->s.y + below(t->s.n);
        *y = *y == 0;
    }
}

static void add_weights(trial *t, int64_t j) {
    double size = chance(0.3) ? decades(-6, 6) : 1, range = j % 3 + 0.5;
    for (int64_t i = 0; i < t->s.n; i++) t->s.weights[i] = size * decades(-range, range);
}

static void add_offset(trial *t, int64_t j) {
    for (int64_t i = 0; i < t->s.n; i++) t->s.offset[i] = gsl_ran_flat(rng, -0.1, 0.1) * (double)j;
}

static void add_ridge(trial *t, int64_t j) {
    ((double *)t->s.penalty)[j * t->s.p + j] = decades(-4, 3);
}

static void add_bound(trial *t, int64_t j) {
    if (chance(0.5))
        t->lower[j] = chance(0.5) ? 0 : -decades(-2, 1);
    else
        t->upper[j] = chance(0.5) ? 0 : decades(-2, 1);
}

static void rescale(trial *t, int64_t j) {
    for (; j >= 0; j--) trial_scale(t, j, decades(-8, 8));
}

static const struct {
    const char *name;
    double chance;
    void (*apply)(trial *t, int64_t j);
} twists[] = {{"outlier", 0.2, add_outlier},        {"level", 0.3, add_rare_level},
              {"separated", 0.4, nearly_separate},  {"collinear", 0.25, nearly_repeat},
              {"off-centre", 0.2, move_off_centre}, {"weights", 0.4, add_weights},
              {"offset", 0.3, add_offset},          {"ridge", 0.2, add_ridge},
              {"bound", 0.15, add_bound},           {"scaled", 0.5, rescale}};

static trial blank(pirls_family *family, int64_t n, int64_t p) {
    trial t = {
        .s = {n, p, DOUBLES(n * p), DOUBLES(n), DOUBLES(n), DOUBLES(n), DOUBLES(p * p), family},
        .lower = DOUBLES(p),
        .upper = DOUBLES(p)};
    for (int64_t i = 0; i < n; i++) t.s.weights[i] = 1;
    for (int64_t j = 0; j < p; j++) t.lower[j] = -INFINITY, t.upper[j] = INFINITY;
    return t;
}

trial trial_draw(int seed) {
    enum { LABEL = 256 };
    gsl_rng_set(rng, 1 + seed);
    int pair = (int)below(SAMPLE_PAIRS);
    int64_t p = 2 + below(7);
    if (backend == PIRLS_BACKEND_GPU) {
        pair = seed % 2 ? sample_pair("poisson", "log") : sample_pair("binomial", "logit");
        p = 4;
    }
    int64_t n = 2 * p + (int64_t)decades(0.6, chance(0.05) ? 3.5 : 2.5);
    if (seed % 50 == 49) n += 50000; /* for subsamples and old factors */
    sample s = sample_draw(pair, n, p);
    bool intercept = seed % 10 != 5;
    for (int64_t i = 0; i < n && !intercept; i++) s.x[i] = decades(-0.2, 0.2);
    trial t = blank(s.family, n, p);
    t.s.x = s.x;
    t.s.y = s.y;
    t.convex = is_convex(s.family);
    t.curvature = chance(0.8) ? PIRLS_AUTO_CURVATURE : PIRLS_OBSERVED;
    char *label = scratch(LABEL, 1);
    int length = snprintf(label, LABEL, "seed %d, %s/%s, %d by %d", seed,
                          pirls_family_name(s.family), pirls_family_link(s.family), (int)n, (int)p);
    for (size_t k = 0; k < sizeof twists / sizeof *twists; k++) {
        if (!chance(twists[k].chance)) continue;
        twists[k].apply(&t, 1 + below(p - 1));
        length += snprintf(label + length, LABEL - length, ", %s", twists[k].name);
    }
    t.label = label;
    return t;
}

trial trial_copy(const trial *t, const int64_t *rows, int64_t count, int64_t columns) {
    trial copy = blank(t->s.family, count, columns);
    copy.curvature = t->curvature;
    copy.convex = t->convex;
    copy.label = t->label;
    for (int64_t i = 0; i < count; i++) {
        int64_t from = rows ? rows[i] : i;
        for (int64_t j = 0; j < columns; j++) copy.s.x[j * count + i] = t->s.x[j * t->s.n + from];
        copy.s.y[i] = t->s.y[from];
        copy.s.weights[i] = t->s.weights[from];
        copy.s.offset[i] = t->s.offset[from];
    }
    for (int64_t j = 0; j < columns; j++) {
        ((double *)copy.s.penalty)[j * columns + j] = t->s.penalty[j * t->s.p + j];
        copy.lower[j] = t->lower[j];
        copy.upper[j] = t->upper[j];
    }
    return copy;
}

void trial_scale(trial *t, int64_t column, double factor) {
    for (int64_t i = 0; i < t->s.n; i++) t->s.x[column * t->s.n + i] *= factor;
    ((double *)t->s.penalty)[column * t->s.p + column] *= factor * factor;
    t->lower[column] /= factor;
    t->upper[column] /= factor;
}

void trial_box(trial *t, double width) {
    for (int64_t j = 0; j < t->s.p; j++) {
        double largest = 0;
        for (int64_t i = 0; i < t->s.n; i++) largest = fmax(largest, fabs(t->s.x[j * t->s.n + i]));
        t->lower[j] = fmax(t->lower[j], -width / largest);
        t->upper[j] = fmin(t->upper[j], width / largest);
    }
}

/* ---- The judge ---- */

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

double trial_noise(const trial *t, const pirls_fit *fit) {
    if (pirls_fit_outcome(fit) != PIRLS_CONVERGED) return 0;
    return linearize(&t->s, pirls_fit_coef(fit)).noise;
}

pirls_fit *trial_fit(const trial *t, pirls_backend on) {
    pirls_options options = make_options();
    options.backend = on;
    options.curvature = t->curvature;
    options.lower = doubles(t->lower, t->s.p);
    options.upper = doubles(t->upper, t->s.p);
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
