#include "linalg/eigen.h"

#include <float.h>
#include <math.h>

#include "base/algebra.h"

enum { MOST_SWEEPS = 60 };

/* Householder's reflections I - v v', of which the one in column k acts below the diagonal. */
static void tridiagonalize(size_t n, double *a, double *diagonal, double *beside, double *w) {
    for (size_t k = 0; k < n; k++) {
        int m = (int)(n - k - 1);
        double *v = a + k * n + k + 1, length = sqrt(pirls_dot(m, v, v));
        diagonal[k] = a[k * n + k];
        beside[k] = length > 1e-150 ? -copysign(length, v[0]) : 0;
        double scale = beside[k] != 0 ? 1 / sqrt(length * (length + fabs(v[0]))) : 0;
        if (m > 0) v[0] -= beside[k];
        for (int i = 0; i < m; i++) v[i] *= scale;
        for (int j = 0; j < m; j++) w[j] = pirls_dot(m, v + (j + 1) * n, v);
        pirls_axpy(m, -pirls_dot(m, v, w) / 2, v, w);
        for (int j = 0; j < m; j++) {
            pirls_axpy(m, -w[j], v, v + (j + 1) * n);
            pirls_axpy(m, -v[j], w, v + (j + 1) * n);
        }
    }
}

/* Replaces the reflections by their product. */
static void accumulate(size_t n, double *a) {
    for (size_t k = n; k-- > 0;) {
        int m = (int)(n - k - 1);
        double *v = a + k * n + k + 1;
        for (int j = 0; j < m; j++)
            pirls_axpy(m, -pirls_dot(m, v, v + (j + 1) * n), v, v + (j + 1) * n);
        pirls_clear(n, a + k * n);
        a[k * n + k] = 1;
    }
}

/* One implicit QR step with Wilkinson's shift, on the rows from `first` to `last`. */
static void sweep(size_t n, double *a, double *d, double *e, int first, int last) {
    double half = (d[last - 1] - d[last]) / 2, off = e[last - 1];
    double x = d[first] - d[last] + off * off / (half + copysign(hypot(half, off), half));
    double bulge = e[first];
    for (int k = first; k < last; k++) {
        double r = hypot(x, bulge), c = r > 0 ? x / r : 1, s = r > 0 ? bulge / r : 0;
        if (k > first) e[k - 1] = r;
        double gap = d[k + 1] - d[k], moved = s * (s * gap + 2 * c * e[k]);
        d[k] += moved;
        d[k + 1] -= moved;
        x = e[k] = c * s * gap + (c * c - s * s) * e[k];
        bulge = s * e[k + 1];
        e[k + 1] *= c;
        for (double *u = a + k * n, *end = u + n; u < end; u++) {
            double left = *u;
            *u = c * left + s * u[n];
            u[n] = c * u[n] - s * left;
        }
    }
}

static void sort(size_t n, double *a, double *values, double *work) {
    for (size_t k = 0; k < n; k++) {
        size_t top = k;
        for (size_t j = k + 1; j < n; j++) top = values[j] > values[top] ? j : top;
        if (top == k) continue;
        double value = values[top];
        values[top] = values[k];
        values[k] = value;
        pirls_copy(n, a + top * n, work);
        pirls_copy(n, a + k * n, a + top * n);
        pirls_copy(n, work, a + k * n);
    }
}

void pirls_eigen(int n, double *a, double *values, double *work) {
    size_t cells = (size_t)n * n;
    double size = 0, *beside = work;
    for (size_t k = 0; k < cells; k++) size = fmax(size, fabs(a[k]));
    for (size_t k = 0; k < cells && size > 0; k++) a[k] /= size;
    tridiagonalize(n, a, values, beside, work + n);
    accumulate(n, a);
    for (int last = n - 1, sweeps = 0; last > 0;) {
        int first = last;
        while (first > 0 && fabs(beside[first - 1]) > DBL_EPSILON * (fabs(values[first - 1]) +
                                                                     fabs(values[first]) + 1e-9))
            first--;
        if (first < last && sweeps++ < MOST_SWEEPS)
            sweep(n, a, values, beside, first, last);
        else
            beside[--last] = sweeps = 0;
    }
    for (int k = 0; k < n; k++) values[k] *= size;
    sort(n, a, values, work);
}
