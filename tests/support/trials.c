#include "support/trials.h"

#include <stdio.h>
#include <stdlib.h>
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

static trial draw(int seed) {
    enum { LABEL = 256 };
    gsl_rng_set(rng, 1 + seed);
    int pair = (int)below(SAMPLE_PAIRS);
    int64_t p = 2 + below(7);
    int64_t n = 2 * p + (int64_t)decades(0.6, chance(0.05) ? 3.5 : 2.5);
    if (seed % 50 == 49) n += 50000; /* for subsamples and old factors */
    sample s = sample_draw(pair, n, p);
    bool intercept = seed % 10 != 5;
    for (int64_t i = 0; i < n && !intercept; i++) s.x[i] = decades(-0.2, 0.2);
    trial t = blank(s.family, n, p);
    t.s.x = s.x;
    t.s.y = s.y;
    t.convex = is_convex(s.family);
    t.curvature = chance(0.8) ? PIRLS_CURVATURE_AUTO : PIRLS_OBSERVED;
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

int trial_count(void) {
    const char *wanted = getenv("PIRLS_TEST_SEEDS");
    return wanted ? (int)strtol(wanted, NULL, 10) : 100;
}

void trial_tally(int index, bool judged, double share) {
    static int seen, count;
    if (index == 0) seen = count = 0;
    seen++;
    count += judged;
    if (seen == trial_count() && index + 1 == seen)
        ck_assert_msg(count >= share * seen, "only %d of %d trials were judged", count, seen);
}

/* The first few are those that once showed a fault. */
trial trial_draw(int index) {
    static const int found[] = {163,   179,   311,   534,   609,   880,   1036,  1314,
                                1322,  1565,  2057,  2478,  3606,  3898,  4396,  6197,
                                6556,  10337, 11397, 11608, 12177, 19910, 20991, 34721,
                                40259, 42565, 52324, 52381, 93255};
    int count = sizeof found / sizeof *found;
    return draw(index < count ? found[index] : index);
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

double trial_largest(const trial *t, int64_t column) {
    double largest = 0;
    for (int64_t i = 0; i < t->s.n; i++) largest = fmax(largest, fabs(t->s.x[column * t->s.n + i]));
    return largest;
}

void trial_box(trial *t, double width) {
    for (int64_t j = 0; j < t->s.p; j++) {
        double largest = trial_largest(t, j);
        t->lower[j] = fmax(t->lower[j], -width / largest);
        t->upper[j] = fmin(t->upper[j], width / largest);
    }
}

pirls_options trial_options(const trial *t, pirls_backend on) {
    pirls_options options = make_options();
    options.backend = on;
    options.curvature = t->curvature;
    options.lower = doubles(t->lower, t->s.p);
    options.upper = doubles(t->upper, t->s.p);
    options.penalty = doubles(t->s.penalty, t->s.p * t->s.p);
    if (t->start) options.start = doubles(t->start, t->s.p);
    return options;
}
