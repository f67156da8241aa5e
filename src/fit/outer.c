#include "fit/outer.h"

#include <math.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/memory.h"

enum { ROUNDS = 60, QUADRATIC_ROUNDS = 200, ROUGH_ROUNDS = 4 };

/* The widest trust regions of a local model and of a quadratic. */
static const double LOCAL_RADIUS = 7, QUADRATIC_RADIUS = 3;
/* A rough model is followed while it predicts this fall. */
static const double ROUGH_FALL = 1e-3;

typedef struct course {
    pirls_outer *search;
    pirls_error *error;
    int n;
    double radius, widest, enough;
    bool exact;     /* the model has the criterion's gradient at the centre */
    double longest; /* of the latest move; infinite if a rough model chose it, or none did */
    double *centre, *gradient, *curvature;
    /* What the model lacks of the curvature, from the gradient that it expected after its move. */
    double *bend, *move, *expected;
    double *away, *miss, *lower, *upper;
} course;

/* Returns away' A away / 2, and adds A away to any gradient. */
static double quadratic(const course *c, const double *a, double *gradient) {
    double value = 0;
    for (int k = 0; k < c->n; k++) {
        double slope = pirls_dot(c->n, a + (size_t)k * c->n, c->away);
        value += slope * c->away[k] / 2;
        if (gradient) gradient[k] += slope;
    }
    return value;
}

static double model_value(void *state, const double *x, double *gradient) {
    course *c = state;
    for (int k = 0; k < c->n; k++) c->away[k] = x[k] - c->centre[k];
    if (c->search->local) {
        double value = c->search->local(c->search->state, x, gradient);
        return isfinite(value) ? value + quadratic(c, c->bend, gradient) : value;
    }
    if (gradient) pirls_copy(c->n, c->gradient, gradient);
    return pirls_dot(c->n, c->gradient, c->away) + quadratic(c, c->curvature, gradient) +
           quadratic(c, c->bend, gradient);
}

static void model_curvature(void *state, const double *x, double *hessian) {
    course *c = state;
    if (c->search->local)
        c->search->local_curvature(c->search->state, x, hessian);
    else
        pirls_copy((size_t)c->n * c->n, c->curvature, hessian);
    pirls_axpy(c->n * c->n, 1, c->bend, hessian);
}

static pirls_minimize model_of(course *c) {
    bool known = !c->search->local || c->search->local_curvature;
    return (pirls_minimize){
        model_value, c, c->n, c->lower, c->upper, c->enough, known ? model_curvature : NULL};
}

/* A symmetric update of rank one. A local model is better left alone after a long move. */
static void update_bend(course *c) {
    int n = c->n;
    bool local = c->search->local;
    if (c->longest > (local ? 2 : c->widest + 1) || !isfinite(model_value(c, c->centre, c->miss))) {
        pirls_clear((size_t)n * n, c->bend);
        return;
    }
    pirls_axpy(n, -1, c->expected, c->miss);
    /* A quadratic's own curvature is new too, so the secant is to hold for the sum. */
    for (int k = 0; !local && k < n; k++) {
        size_t at = (size_t)k * n;
        c->miss[k] -=
            pirls_dot(n, c->curvature + at, c->move) + pirls_dot(n, c->bend + at, c->move);
    }
    double along = pirls_dot(n, c->miss, c->move), square = pirls_dot(n, c->miss, c->miss);
    if (!(along * along > (local ? 1e-2 : 1e-8) * square * pirls_dot(n, c->move, c->move))) return;
    for (int k = 0; k < n; k++) pirls_axpy(n, c->miss[k] / along, c->miss, c->bend + (size_t)k * n);
}

/* Sets x to the minimum of the model. */
static pirls_status propose(course *c, double *fall) {
    pirls_outer *s = c->search;
    for (int k = 0; k < c->n; k++) {
        s->x[k] = c->centre[k];
        c->lower[k] = fmax(c->centre[k] - c->radius, s->lower[k]);
        c->upper[k] = fmin(c->centre[k] + c->radius, s->upper[k]);
    }
    pirls_minimize problem = model_of(c);
    return pirls_minimize_run(&problem, s->x, fall, c->error);
}

static pirls_status sharpen(course *c) {
    pirls_outer *s = c->search;
    c->exact = true;
    if (s->local) return s->slopes(s->state, NULL, NULL);
    pirls_clear((size_t)c->n * c->n, c->curvature);
    return s->slopes(s->state, c->gradient, c->curvature);
}

/* From a new centre to the next point. If it is worse than the one before, the trust region shrinks
 * and the proposal comes back. */
static pirls_status advance(course *c, bool rose, bool late, double *fall) {
    if (c->exact) {
        if (isfinite(c->longest))
            c->radius = rose ? c->longest / 2 : fmin(c->widest, fmax(c->radius, 1.5 * c->longest));
        PIRLS_TRY(sharpen(c));
        update_bend(c);
    } else {
        PIRLS_TRY(propose(c, fall));
        if (*fall >= ROUGH_FALL && !rose && !late) return PIRLS_OK;
        PIRLS_TRY(sharpen(c));
    }
    return propose(c, fall);
}

static double note_move(course *c) {
    const double *x = c->search->x;
    double longest = 0;
    for (int k = 0; k < c->n; k++) {
        c->move[k] = x[k] - c->centre[k];
        longest = fmax(longest, fabs(c->move[k]));
    }
    c->longest = c->exact ? longest : INFINITY;
    (void)model_value(c, c->search->local ? x : c->centre, c->expected);
    return longest;
}

static pirls_status iterate(course *c) {
    pirls_outer *s = c->search;
    double best = INFINITY, longest = 0;
    bool done = false;
    for (int round = 0;; round++) {
        PIRLS_TRY(s->visit(s->state, s->x, &s->value));
        bool finite = isfinite(s->value);
        if (isnan(s->value) || (!finite && (done || round == 0))) return PIRLS_OK;
        if (finite && (done || round == 0)) pirls_copy(c->n, s->x, c->centre);
        s->converged = done;
        if (done || round == (s->local ? ROUNDS : QUADRATIC_ROUNDS)) return PIRLS_OK;
        /* A long search is in a flat valley, where the gradient's rounding is all that leads on. */
        if (round > (s->local ? 12 : 40)) c->enough = fmax(s->enough, fmin(1e-6, 10 * c->enough));
        bool rose = s->value > best + 1e-7 + 1e-12 * fabs(best) + s->slack;
        double fall = 0;
        if (!finite || (rose && !s->local)) {
            c->radius = longest / 3;
            PIRLS_TRY(propose(c, &fall));
        } else {
            best = s->value;
            pirls_copy(c->n, s->x, c->centre);
            PIRLS_TRY(advance(c, rose, round >= ROUGH_ROUNDS, &fall));
        }
        done = c->exact && fall <= c->enough;
        longest = note_move(c);
    }
}

pirls_status pirls_outer_run(pirls_outer *search, pirls_error *error) {
    int64_t n = search->count;
    double widest = search->local ? LOCAL_RADIUS : QUADRATIC_RADIUS;
    course c = {.search = search,
                .error = error,
                .n = search->count,
                .radius = widest,
                .widest = widest,
                .enough = search->enough,
                .exact = !search->local,
                .longest = INFINITY};
    double **vectors[] = {&c.centre, &c.gradient, &c.move,  &c.expected,
                          &c.away,   &c.miss,     &c.lower, &c.upper};
    int64_t count = sizeof vectors / sizeof *vectors;
    c.curvature = pirls_alloc_zeros(n * (2 * n + count), sizeof(double));
    if (!c.curvature) return PIRLS_FAIL_MEMORY(error);
    c.bend = c.curvature + n * n;
    for (int64_t k = 0; k < count; k++) *vectors[k] = c.bend + n * (n + k);
    search->converged = false;
    pirls_status status = iterate(&c);
    if (status == PIRLS_OK && search->hessian && isfinite(search->value)) {
        pirls_minimize problem = model_of(&c);
        (void)model_value(&c, search->x, c.miss);
        pirls_minimize_curvature(&problem, search->x, c.miss, c.move, search->hessian);
    }
    pirls_free(c.curvature);
    return status;
}
