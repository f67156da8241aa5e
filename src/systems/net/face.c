/* Newton's step on a face: the coefficients that are off zero and their bounds, with their signs
 * held, on which the problem is a plain quadratic. */
#include "base/algebra.h"
#include "linalg/cholesky.h"
#include "systems/net/quadratic.h"

/* Without a Gram matrix, a face up to SMALL is always factored and one past LARGE never. */
enum { SMALL = 48, LARGE = 2048, HALVINGS = 4 };

/* A squared pivot under the first is left out, and under the second calls for a look at the least
 * eigenvalue. Steps still converge fast if that is above the third. */
static const double WEAK_PIVOT = 1e-13, LOW_PIVOT = 1e-5, LEAST_EIGENVALUE = 1e-12;

static void list_face(pirls_quadratic *q) {
    q->size = 0;
    for (int k = 0; k < q->count; k++) {
        int j = q->set[k];
        if (!pirls_quadratic_is_free(q, j, q->target[j])) continue;
        q->slope[q->size] = pirls_quadratic_slope(q, j) - copysign(q->l1[j], q->target[j]);
        q->face[q->size++] = j;
    }
}

static bool multiply_by_rows(const pirls_quadratic *q, const double *v, double *out) {
    pirls_clear(q->p, q->work[3]);
    for (int k = 0; k < q->size; k++) q->work[3][q->face[k]] = v[k];
    const double *all =
        pirls_rows_multiply(q->run->problem.context, q->rows, q->p, q->weight, q->work[3]);
    for (int k = 0; all && k < q->size; k++) out[k] = all[q->face[k]] + q->l2[q->face[k]] * v[k];
    return all;
}

/* The face's second derivatives times v. */
static void multiply(const pirls_quadratic *q, const double *v, double *out) {
    if (q->rows && multiply_by_rows(q, v, out)) return;
    pirls_clear(q->length, q->spare);
    for (int k = 0; k < q->size; k++) pirls_quadratic_add(q, q->face[k], v[k], q->spare);
    for (int k = 0; k < q->size; k++) {
        int j = q->face[k];
        out[k] = pirls_quadratic_read(q, j, q->spare) + q->l2[j] * v[k];
    }
}

/* Conjugate gradients, scaled by the diagonal, for as long as forming the matrix would take.
 * Returns whether they reached the accuracy. */
static bool iterate(pirls_quadratic *q, double accuracy) {
    double *residual = q->work[0], *direction = q->work[1], *product = q->work[2], before = 1;
    int size = q->size, limit = (size < LARGE ? size : LARGE) / 4;
    pirls_copy(size, q->slope, residual);
    pirls_clear(size, q->step);
    pirls_clear(size, direction);
    for (int taken = 0; taken < limit; taken++) {
        double square = 0, largest = 0;
        for (int k = 0; k < size; k++) {
            product[k] = residual[k] / pirls_quadratic_curvature(q, q->face[k]);
            square += residual[k] * product[k];
            largest = fmax(largest, residual[k] * product[k]);
        }
        if (sqrt(largest) <= accuracy / 4) return true;
        for (int k = 0; k < size; k++) direction[k] = product[k] + square / before * direction[k];
        multiply(q, direction, product);
        double curvature = pirls_dot(size, direction, product);
        q->unbounded |= q->doubtful && curvature < 0;
        if (!(curvature > 0)) break;
        pirls_axpy(size, square / curvature, direction, q->step);
        pirls_axpy(size, -square / curvature, product, residual);
        before = square;
    }
    return false;
}

static void assemble(const pirls_quadratic *q, double *matrix) {
    for (int k = 0; k < q->size; k++) {
        int j = q->face[k];
        double *column = matrix + (size_t)k * q->size;
        const double *image = q->gram ? q->gram + (size_t)j * q->p : q->spare;
        if (!q->gram) {
            pirls_clear(q->length, q->spare);
            pirls_quadratic_add(q, j, 1, q->spare);
        }
        for (int i = 0; i < k; i++) column[i] = pirls_quadratic_read(q, q->face[i], image);
        column[k] = q->diagonal[j] + q->l2[j];
    }
}

/* Whether the step leaves a slope in a column that the factor stepped over. The objective then
 * falls along a line on which X beta is constant, until some coefficient reaches zero. */
static bool leaves_slope(const pirls_quadratic *q, const double *scale, double accuracy) {
    multiply(q, q->step, q->work[2]);
    for (int k = 0; k < q->size; k++) {
        double length = sqrt(pirls_quadratic_curvature(q, q->face[k]));
        if (scale[k] == 0 && fabs(q->slope[k] - q->work[2][k]) > accuracy * length) return true;
    }
    return false;
}

static bool is_ill_conditioned(const pirls_cholesky *factor) {
    for (size_t k = 0, size = factor->p; k < size; k++)
        if (factor->scale[k] != 0 && pow(factor->r[k * size + k], 2) < LOW_PIVOT)
            return pirls_cholesky_least(factor) < LEAST_EIGENVALUE;
    return false;
}

static pirls_status factor_and_solve(pirls_quadratic *q, double accuracy) {
    int64_t size = q->size;
    double *memory = pirls_buffer_reserve(&q->block, size * (size + 1), sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(q->run->error);
    const bool *none = memset(memory + size * size, 0, size * sizeof *none);
    pirls_cholesky factor = {.p = q->size,
                             .r = memory,
                             .scale = q->work[0],
                             .work = q->work[1],
                             .context = q->run->problem.context};
    for (int shifted = 0; shifted < 2; shifted++) {
        assemble(q, memory);
        pirls_cholesky_factor(&factor, none, shifted * 100 * WEAK_PIVOT, WEAK_PIVOT, NULL);
        q->unbounded |= q->doubtful && factor.indefinite;
        pirls_copy(size, q->slope, q->step);
        pirls_cholesky_solve(&factor, q->step);
        q->unresolved = shifted || (factor.weak > 0 && q->blurred) || is_ill_conditioned(&factor);
        if (factor.weak == 0 || !leaves_slope(q, factor.scale, accuracy)) break;
    }
    return PIRLS_OK;
}

/* Where entry k of the step would leave the face. */
static double end_of(const pirls_quadratic *q, int k) {
    int j = q->face[k];
    if (q->step[k] > 0)
        return q->l1[j] > 0 && q->target[j] < 0 ? fmin(0, q->upper[j]) : q->upper[j];
    return q->l1[j] > 0 && q->target[j] > 0 ? fmax(0, q->lower[j]) : q->lower[j];
}

static double room(const pirls_quadratic *q, int k) {
    return q->step[k] == 0 ? INFINITY : (end_of(q, k) - q->target[q->face[k]]) / q->step[k];
}

static double value_at(const pirls_quadratic *q, int k, double t) {
    return t >= room(q, k) ? end_of(q, k) : q->target[q->face[k]] + t * q->step[k];
}

static double gain_at(const pirls_quadratic *q, double t) {
    double *move = q->work[0], *product = q->work[1];
    for (int k = 0; k < q->size; k++) move[k] = value_at(q, k, t) - q->target[q->face[k]];
    multiply(q, move, product);
    return pirls_dot(q->size, move, q->slope) - pirls_dot(q->size, move, product) / 2;
}

/* Going as far as the first coefficient to leave is always a gain. Going on, with each stopped as
 * it leaves, often drops many at once. */
static double choose_length(const pirls_quadratic *q, double first) {
    double sure = gain_at(q, first);
    for (int k = 0; k < HALVINGS && ldexp(1, -k) > first; k++)
        if (gain_at(q, ldexp(1, -k)) > sure) return ldexp(1, -k);
    return first;
}

pirls_status pirls_quadratic_face_step(pirls_quadratic *q, double accuracy, bool *whole) {
    list_face(q);
    *whole = true;
    q->unresolved = false;
    if (q->size == 0) return PIRLS_OK;
    if (q->gram || q->size <= SMALL || (!iterate(q, accuracy) && q->size <= LARGE))
        PIRLS_TRY(factor_and_solve(q, accuracy));
    if (q->unbounded) return PIRLS_OK;
    double first = 1;
    for (int k = 0; k < q->size; k++) first = fmin(first, room(q, k));
    *whole = first == 1;
    double t = *whole ? 1 : choose_length(q, first);
    for (int k = 0; k < q->size; k++) {
        int j = q->face[k];
        double value = value_at(q, k, t);
        pirls_quadratic_add(q, j, value - q->target[j], q->image);
        q->target[j] = value;
    }
    return PIRLS_OK;
}
