#include "support/exact.h"

typedef long double wide;
#define WIDES(count) ((wide *)scratch(count, sizeof(wide)))

/* Q = X U, in which an aliased column is zero. Matrices are column-major. */
typedef struct basis {
    int64_t n, p;
    wide *q, *u;
} basis;

static wide dot(int64_t n, const wide *a, const wide *b) {
    wide sum = 0;
    for (int64_t i = 0; i < n; i++) sum += a[i] * b[i];
    return sum;
}

/* Gram-Schmidt, twice over. */
static basis orthonormalize(const mix *design) {
    int64_t n = design->rows, p = design->columns;
    basis b = {n, p, WIDES(n * p), WIDES(p * p)};
    for (int64_t j = 0; j < p; j++) {
        wide *q = b.q + j * n, *u = b.u + j * p;
        for (int64_t i = 0; i < n; i++) q[i] = design->x[j * n + i];
        wide length = sqrtl(dot(n, q, q));
        u[j] = 1;
        for (int64_t turn = 0; turn < 2 * j; turn++) {
            int64_t k = turn % j;
            wide part = dot(n, b.q + k * n, q);
            for (int64_t i = 0; i < n; i++) q[i] -= part * b.q[k * n + i];
            for (int64_t i = 0; i <= k; i++) u[i] -= part * b.u[k * p + i];
        }
        wide left = sqrtl(dot(n, q, q)), scale = left > 1e-11 * length ? 1 / left : 0;
        for (int64_t i = 0; i < n; i++) q[i] *= scale;
        for (int64_t i = 0; i <= j; i++) u[i] *= scale;
    }
    return b;
}

/* A' diag(w) A, for A of n by p. */
static wide *gram(int64_t n, int64_t p, const wide *a, const wide *w) {
    wide *out = WIDES(p * p), *scaled = WIDES(n);
    for (int64_t j = 0; j < p; j++) {
        for (int64_t i = 0; i < n; i++) scaled[i] = w[i] * a[j * n + i];
        for (int64_t k = 0; k <= j; k++)
            out[j * p + k] = out[k * p + j] = dot(n, scaled, a + k * n);
    }
    return out;
}

/* Gauss-Jordan in place, passing over the columns that are zero. */
static void invert(int64_t p, wide *m) {
    for (int64_t k = 0; k < p; k++) {
        wide *own = m + k * p, pivot = own[k];
        if (pivot == 0) continue;
        own[k] = 1;
        for (int64_t i = 0; i < p; i++) own[i] /= pivot;
        for (wide *other = m; other < m + p * p; other += p) {
            if (other == own) continue;
            wide part = other[k];
            other[k] = 0;
            for (int64_t i = 0; i < p; i++) other[i] -= part * own[i];
        }
    }
}

/* A B, for A of n by p and B of p by `width`. */
static wide *product(int64_t n, int64_t p, const wide *a, const wide *b, int64_t width) {
    wide *out = WIDES(n * width);
    for (int64_t j = 0; j < width; j++)
        for (int64_t k = 0; k < p; k++)
            for (int64_t i = 0; i < n; i++) out[j * n + i] += a[k * n + i] * b[j * p + k];
    return out;
}

/* factor A M A', for the design's own columns. */
static double *wrap(const basis *b, const wide *a, const wide *m, wide factor) {
    int64_t p = b->p;
    const wide *left = product(p, p, a, m, p);
    double *out = DOUBLES(p * p);
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = 0; i < p; i++) {
            wide sum = 0;
            for (int64_t k = 0; k < p; k++) sum += left[k * p + i] * a[k * p + j];
            bool kept = b->u[i * p + i] != 0 && b->u[j * p + j] != 0;
            out[j * p + i] = kept ? (double)(factor * sum) : NAN;
        }
    return out;
}

/* Newton's method. It leaves the means in `mu`, and returns the inverse of the Hessian. */
static wide *descend(const basis *b, const double *y, const wide *penalty, wide *mu) {
    int64_t n = b->n, p = b->p;
    wide *eta = WIDES(n), *working = WIDES(n), *pull = WIDES(p);
    for (int64_t i = 0; i < n; i++) eta[i] = logl(y[i] + 0.5L);
    for (wide moved = 1;;) {
        for (int64_t i = 0; i < n; i++) mu[i] = expl(eta[i]);
        for (int64_t i = 0; i < n; i++) working[i] = mu[i] * eta[i] + y[i] - mu[i];
        wide *inverse = gram(n, p, b->q, mu);
        for (int64_t k = 0; k < p * p; k++) inverse[k] += penalty[k];
        invert(p, inverse);
        if (moved < 1e-8) return inverse;
        for (int64_t j = 0; j < p; j++) pull[j] = dot(n, b->q + j * n, working);
        wide *next = product(n, p, b->q, product(p, p, inverse, pull, 1), 1);
        moved = 0;
        for (int64_t i = 0; i < n; i++) moved = fmaxl(moved, fabsl(next[i] - eta[i]));
        eta = next;
    }
}

static wide *clustered_meat(const basis *b, const wide *scores, const int32_t *clusters) {
    int64_t count = 0;
    for (int64_t i = 0; i < b->n; i++) count = clusters[i] < count ? count : clusters[i] + 1;
    wide *sums = WIDES(count * b->p), *factors = WIDES(count);
    for (int64_t k = 0; k < b->n * b->p; k++)
        sums[k / b->n * count + clusters[k % b->n]] += scores[k % b->n] * b->q[k];
    for (int64_t c = 0; c < count; c++) factors[c] = (wide)count / (wide)(count - 1);
    return gram(count, b->p, sums, factors);
}

exact fit_exactly(const mix *design, const double *y, const double *ridge,
                  const int32_t *clusters) {
    const basis b = orthonormalize(design);
    int64_t n = b.n, p = b.p;
    wide *mu = WIDES(n), *scores = WIDES(n), *weights = WIDES(n + p), df = (wide)n;
    for (int64_t j = 0; j < p; j++) weights[j] = ridge[j];
    const wide *inverse = descend(&b, y, gram(p, p, b.u, weights), mu);
    const wide *bread = product(p, p, b.u, inverse, p), *spread = product(n, p, b.q, inverse, p);
    exact result = {wrap(&b, b.u, inverse, 1), .eta_se = DOUBLES(n), .leverage = DOUBLES(n)};
    for (int64_t i = 0; i < n; i++) {
        wide square = 0;
        for (int64_t j = 0; j < p; j++) square += spread[j * n + i] * b.q[j * n + i];
        result.eta_se[i] = (double)sqrtl(square);
        result.leverage[i] = (double)(mu[i] * square);
        df -= mu[i] * square;
        scores[i] = y[i] - mu[i];
    }
    for (int kind = PIRLS_HC0; kind <= PIRLS_HC3; kind++) {
        for (int64_t i = 0; i < n; i++)
            weights[i] = scores[i] * scores[i] /
                         powl(1 - result.leverage[i], kind < PIRLS_HC2 ? 0 : kind - PIRLS_HC1);
        result.sandwich[kind] =
            wrap(&b, bread, gram(n, p, b.q, weights), kind == PIRLS_HC1 ? (wide)n / df : 1);
    }
    result.sandwich[PIRLS_CLUSTERED] = wrap(&b, bread, clustered_meat(&b, scores, clusters), 1);
    return result;
}
