#include "linalg/minimize.h"

#include <math.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/memory.h"
#include "linalg/cholesky.h"

enum { ITERATIONS = 60, HALVINGS = 20 };

static const double DIFFERENCE = 1e-4, LONGEST_STEP = 2;

typedef struct room {
    double *hessian, *gradient, *step, *trial;
    bool *held;
    pirls_cholesky factor;
} room;

void pirls_minimize_curvature(const pirls_minimize *problem, const double *x,
                              const double *gradient, double *work, double *hessian) {
    size_t n = problem->count;
    if (problem->curvature) problem->curvature(problem->state, x, hessian);
    for (size_t j = 0; !problem->curvature && j < n; j++) {
        double *column = hessian + j * n;
        pirls_copy(n, x, work);
        work[j] += DIFFERENCE;
        if (!isfinite(problem->function(problem->state, work, column)))
            pirls_copy(n, gradient, column);
        for (size_t i = 0; i < n; i++) column[i] = (column[i] - gradient[i]) / DIFFERENCE;
    }
}

/* Adds to the diagonal until the step is downhill. Each entry gets its own share, since a function
 * may be far flatter in one variable than in another. */
static void find_step(int count, room *r) {
    size_t n = count;
    for (int k = 0; k < 12; k++) {
        double damping = k == 0 ? 0 : 0.01 * pow(4, k);
        for (size_t j = 0; j < n; j++) {
            for (size_t i = 0; i < j; i++)
                r->factor.r[j * n + i] = (r->hessian[j * n + i] + r->hessian[i * n + j]) / 2;
            double curvature =
                fmax(fabs(r->hessian[j * n + j]), fabs(r->gradient[j]) / LONGEST_STEP);
            r->factor.r[j * n + j] = (1 + damping) * curvature + 1e-100;
        }
        pirls_cholesky_factor(&r->factor, r->held, 0, 1e-8, NULL);
        if (r->factor.weak == 0) break;
    }
    for (size_t j = 0; j < n; j++) r->step[j] = -r->gradient[j];
    pirls_cholesky_solve(&r->factor, r->step);
}

/* Returns the fall that the gradient predicts for the step taken, or 0. */
static double take_step(const pirls_minimize *problem, double *x, double value, room *r) {
    double length = 1, slack = 1e-14 * fabs(value) + 1e-11;
    for (int j = 0; j < problem->count; j++) length = fmin(length, LONGEST_STEP / fabs(r->step[j]));
    for (int k = 0; k < HALVINGS; k++) {
        double fall = 0;
        for (int j = 0; j < problem->count; j++) {
            double moved = x[j] + ldexp(length, -k) * r->step[j];
            r->trial[j] = fmin(fmax(moved, problem->lower[j]), problem->upper[j]);
            fall += r->gradient[j] * (x[j] - r->trial[j]);
        }
        if (fall > 0 &&
            problem->function(problem->state, r->trial, NULL) <= value - 0.1 * fall + slack) {
            pirls_copy(problem->count, r->trial, x);
            return fall;
        }
    }
    return 0;
}

pirls_status pirls_minimize_run(const pirls_minimize *problem, double *x, double *fall,
                                pirls_error *error) {
    int64_t n = problem->count;
    double *memory = pirls_alloc(2 * n * n + 6 * n, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    double *vectors = memory + 2 * n * n;
    room r = {memory,
              vectors,
              vectors + n,
              vectors + 2 * n,
              (bool *)(vectors + 3 * n),
              {.p = problem->count,
               .r = memory + n * n,
               .scale = vectors + 4 * n,
               .work = vectors + 5 * n}};
    *fall = 0;
    double last = INFINITY;
    for (int k = 0; k < ITERATIONS && last > problem->enough; k++) {
        double value = problem->function(problem->state, x, r.gradient);
        if (!isfinite(value)) break;
        for (int j = 0; j < n; j++)
            r.held[j] = r.gradient[j] > 0 ? x[j] <= problem->lower[j] : x[j] >= problem->upper[j];
        pirls_minimize_curvature(problem, x, r.gradient, r.trial, r.hessian);
        find_step(problem->count, &r);
        *fall += last = take_step(problem, x, value, &r);
    }
    pirls_free(memory);
    return PIRLS_OK;
}
