#include "fit/mixed/optimum.h"

#include <float.h>

#include "fit/outer.h"

enum { ROUNDS = 6 };

/* In x. A variance that ends on its lower bound is zero. */
static const double LEAST_VARIANCE = 1e-7, LEAST_SMOOTH = 1e-4, MOST_VARIANCE = 40;
/* The gap for differences of the gradient, and how near to the optimum they are to be taken. */
static const double GAP = 2e-6, NEAR = 1e-5, MOST_NOISE = 1e-4;
/* A term that the columns explain has under this part of the edf that a level would have alone. */
static const double EXPLAINED = 1e-7;

pirls_status pirls_optimum_init(pirls_optimum *o, bool estimates_theta) {
    pirls_laplace *l = &o->laplace;
    const pirls_run *run = l->system.model.run;
    l->count = l->penalties = l->system.roster->terms + l->smooths->count;
    l->theta = estimates_theta ? l->count++ : -1;
    l->multipliers = l->count;
    l->dispersion = run->traits->estimates_dispersion ? l->count++ : -1;
    l->columns = l->restricted || l->system.linear ? -1 : l->count;
    if (l->columns >= 0) l->count += l->system.roster->columns;
    int64_t n = l->count, square = l->system.roster->width * (int64_t)l->system.roster->width;
    double **vectors[] = {&o->x,
                          &o->lower,
                          &o->upper,
                          &o->gradient,
                          &l->limits,
                          &l->at,
                          &l->shares,
                          &l->edf,
                          &l->best,
                          &l->gradient,
                          &l->stiffness,
                          &o->information.scale,
                          &o->information.work};
    int64_t count = sizeof vectors / sizeof *vectors;
    o->hessian = pirls_alloc_zeros(n * (3 * n + count + 1) + square, sizeof(double));
    if (!o->hessian) return PIRLS_FAIL_MEMORY(run->error);
    o->information.p = l->count;
    o->information.r = o->hessian + n * n;
    o->root = o->hessian + 2 * n * n;
    for (int64_t k = 0; k < count; k++) *vectors[k] = o->root + n * (n + k);
    l->basis = o->root + n * (n + count);
    o->held = (bool *)(l->basis + square);
    for (int k = 0; k < n; k++) {
        bool smooth = k >= l->system.roster->terms && k < l->penalties;
        o->lower[k] = k >= l->multipliers ? -INFINITY : smooth ? LEAST_SMOOTH : LEAST_VARIANCE;
        o->upper[k] = k >= l->multipliers ? INFINITY : MOST_VARIANCE;
    }
    return PIRLS_OK;
}

void pirls_optimum_free(pirls_optimum *o) {
    pirls_mixed_free(&o->laplace.system);
    pirls_free(o->hessian);
}

/* Where the effects explain nearly all of a column, its curvature is a small difference of large
 * sums. This is the rounding that a gradient then has. */
static double find_noise(const pirls_optimum *o) {
    double most = 0;
    for (int k = 0; k < o->laplace.system.roster->terms; k++) most = fmax(most, o->x[k]);
    return fmin(DBL_EPSILON * exp(most), MOST_NOISE);
}

static pirls_status slopes(void *state, double *gradient, double *curvature) {
    pirls_optimum *o = state;
    int64_t n = o->laplace.count;
    PIRLS_TRY(pirls_laplace_slopes(&o->laplace, gradient, curvature));
    for (int64_t k = 0; o->informed && k < n; k++)
        for (int64_t j = 0; j < n; j++)
            if (o->information.scale[j] != 0 && o->information.scale[k] != 0)
                curvature[k * n + j] = o->hessian[k * n + j];
    return PIRLS_OK;
}

static pirls_status search(pirls_optimum *o, bool *converged) {
    pirls_laplace *l = &o->laplace;
    double least = INFINITY, noise = find_noise(o), near = fmax(NEAR, 10 * noise);
    for (int k = 0; k < l->count; k++) {
        o->x[k] = fmin(fmax(o->x[k], o->lower[k]), o->upper[k]);
        least = fmin(least, l->stiffness[k]);
    }
    pirls_outer outer = {.state = o,
                         .count = l->count,
                         .x = o->x,
                         .lower = o->lower,
                         .upper = o->upper,
                         .enough = 0.1 * near * near * fmax(least, o->informed ? 0.01 : 1),
                         .slack = 1e-13 * fabs(l->system.model.objective) + 100 * noise,
                         .visit = pirls_laplace_visit,
                         .slopes = slopes};
    l->wants_guess = true;
    PIRLS_TRY(pirls_outer_run(&outer, l->system.model.run->error));
    l->wants_guess = l->system.roster->wants_gram = false;
    *converged = outer.converged;
    return PIRLS_OK;
}

/* By forward differences, for which the modes' tangents are as good as a fit. A visit at the same
 * point comes first, so that its sums are those of the modes themselves. */
static pirls_status differentiate(pirls_optimum *o) {
    pirls_laplace *l = &o->laplace;
    int64_t n = l->count;
    double value = 0;
    for (int k = 0; k < n; k++) {
        bool vanishes = o->lower[k] == LEAST_VARIANCE &&
                        (k != l->theta || l->system.model.run->traits->theta_may_diverge);
        o->held[k] = (o->x[k] <= o->lower[k] && l->gradient[k] >= 0) ||
                     (k < l->system.roster->terms && l->edf[k] < -EXPLAINED * expm1(-o->x[k]));
        if (o->held[k] && vanishes) o->x[k] = PIRLS_LAPLACE_ZERO;
    }
    PIRLS_TRY(pirls_laplace_visit(l, o->x, &value));
    pirls_copy(n, l->gradient, o->gradient);
    pirls_clear(n * n, o->hessian);
    for (int64_t k = 0; k < n && l->sound; k++) {
        if (o->held[k]) continue;
        double centre = o->x[k], gap = (o->x[k] += fmax(GAP, sqrt(find_noise(o)))) - centre;
        PIRLS_TRY(pirls_laplace_visit(l, o->x, &value));
        o->x[k] = centre;
        for (int64_t j = 0; j < n; j++) {
            double half = (l->gradient[j] - o->gradient[j]) / (2 * gap);
            o->hessian[k * n + j] += half;
            o->hessian[j * n + k] += half;
        }
    }
    o->informed = l->sound;
    return PIRLS_OK;
}

/* Takes Newton's step if that is short, and returns whether it was. Variances that only the sum of
 * others determines are left out. */
static bool polish(pirls_optimum *o) {
    const pirls_laplace *l = &o->laplace;
    int64_t n = l->count;
    double *step = o->root;
    pirls_copy(n * n, o->hessian, o->information.r);
    pirls_cholesky_factor(&o->information, o->held, 0, 1e-5, NULL);
    pirls_copy(n, o->gradient, step);
    pirls_cholesky_solve(&o->information, step);
    bool near = true, sure = find_noise(o) < MOST_NOISE;
    for (int k = 0; k < n; k++) {
        bool weak = o->information.scale[k] == 0 && !o->held[k];
        near &= fabs(step[k]) <= fmax(NEAR, 10 * find_noise(o));
        sure &= !weak || fabs(o->gradient[k]) <= 1e-4 * sqrt(1 + l->stiffness[k]);
        sure &= o->x[k] < o->upper[k];
    }
    near |= pirls_dot((int)n, step, o->gradient) <= 1e-12;
    for (int k = 0; near && k < n; k++)
        if (!o->held[k]) o->x[k] = fmax(o->x[k] - step[k], o->lower[k]);
    pirls_cholesky_root(&o->information, o->root);
    return near && sure;
}

pirls_status pirls_optimum_find(pirls_optimum *o) {
    pirls_laplace *l = &o->laplace;
    bool converged = true, done = false;
    for (int round = 0; round < ROUNDS && converged && !done; round++) {
        PIRLS_TRY(search(o, &converged));
        int64_t left = l->most_visits - l->visits;
        l->most_visits = INT64_MAX;
        if (!l->sound || left < 0) pirls_copy(l->count, l->best, o->x);
        PIRLS_TRY(differentiate(o));
        done = o->informed && polish(o);
        o->outcome = done ? PIRLS_CONVERGED : left < 0 ? PIRLS_ITERATION_LIMIT : PIRLS_STALLED;
        l->most_visits = l->visits + left;
    }
    l->most_visits = INT64_MAX;
    l->system.roster->wants_gram = true;
    return pirls_laplace_visit(l, o->x, &(double){0});
}
