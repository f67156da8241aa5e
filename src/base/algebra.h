/* Products of p-sized vectors and upper triangular, column-major matrices. */
#ifndef PIRLS_ALGEBRA_H
#define PIRLS_ALGEBRA_H

#include <stddef.h>
#include <string.h>

/* Four running sums, so that the additions overlap. */
static inline double pirls_dot(int n, const double *a, const double *b) {
    double sum[4] = {0};
    int i = 0;
    for (; i + 4 <= n; i += 4)
        for (int k = 0; k < 4; k++) sum[k] += a[i + k] * b[i + k];
    for (; i < n; i++) sum[0] += a[i] * b[i];
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

/* y += alpha x */
static inline void pirls_axpy(int n, double alpha, const double *x, double *y) {
    for (int i = 0; i < n; i++) y[i] += alpha * x[i];
}

static inline void pirls_copy(size_t n, const double *from, double *to) {
    memcpy(to, from, n * sizeof *to);
}

static inline void pirls_clear(size_t n, double *x) { memset(x, 0, n * sizeof *x); }

/* x = T x */
static inline void pirls_upper_times(int p, const double *t, double *x) {
    for (int j = 0; j < p; j++) {
        const double *column = t + (size_t)j * p;
        pirls_axpy(j, x[j], column, x);
        x[j] *= column[j];
    }
}

/* x = T' x */
static inline void pirls_upper_transposed_times(int p, const double *t, double *x) {
    for (int j = p - 1; j >= 0; j--) x[j] = pirls_dot(j + 1, t + (size_t)j * p, x);
}

/* A fixed number between 1 and 2 in size, unrelated from one index to the next, for vectors that
 * must be in general position. */
static inline double pirls_generic(int index) {
    unsigned hash = ((unsigned)index + 1) * 2654435761U;
    hash = (hash ^ hash >> 15) * 2246822519U;
    return (hash & 0x100U ? 1 : -1) * (1 + (hash >> 12) / 1048576.0);
}

#endif
