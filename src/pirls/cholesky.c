#include "pirls/cholesky.h"

#include <math.h>

#include "cpu/blas.h"
#include "pirls/algebra.h"

enum { PANEL = 64 };

/* Rounding leaves the pivot of a dependent column well above this. */
static const double NEGATIVE_PIVOT = -1e-6;

static double *column_of(const pirls_cholesky *factor, int j) {
    return factor->r + (size_t)j * factor->p;
}

static void equilibrate(pirls_cholesky *factor, const bool *dropped, double shift) {
    for (int j = 0; j < factor->p; j++) {
        double *column = column_of(factor, j), diagonal = column[j];
        bool usable = !dropped[j] && diagonal > 1e-300 && isfinite(diagonal);
        factor->weak += !usable && !dropped[j];
        factor->indefinite |= diagonal < 0 && !dropped[j];
        factor->scale[j] = usable ? 1 / sqrt(diagonal) : 0;
        for (int i = 0; i < j; i++) column[i] = column[i] * factor->scale[i] * factor->scale[j];
        column[j] = 1 + shift;
    }
}

/* The diagonal block from `first` to `end`, which earlier panels have already updated. */
static void factor_panel(pirls_cholesky *factor, int first, int end, double least,
                         const double *floors) {
    double *scale = factor->scale;
    for (int j = first; j < end; j++) {
        double *column = column_of(factor, j);
        for (int i = first; i < j; i++) {
            const double *earlier = column_of(factor, i);
            double rest = column[i] - pirls_dot(i - first, earlier + first, column + first);
            column[i] = scale[i] == 0 ? 0 : rest / earlier[i];
        }
        double pivot = column[j] - pirls_dot(j - first, column + first, column + first);
        double bound = floors ? fmax(least, floors[j] * scale[j] * scale[j]) : least;
        if (scale[j] != 0 && !(pivot > bound)) {
            factor->weak++;
            factor->indefinite |= pivot < NEGATIVE_PIVOT;
            scale[j] = 0;
        }
        if (scale[j] == 0) pirls_clear(j, column);
        column[j] = scale[j] == 0 ? 1 : sqrt(pivot);
    }
}

void pirls_cholesky_factor(pirls_cholesky *factor, const bool *dropped, double shift, double least,
                           const double *floors) {
    int p = factor->p;
    factor->weak = 0;
    factor->indefinite = false;
    equilibrate(factor, dropped, shift);
    for (int first = 0; first < p; first += PANEL) {
        int end = first + PANEL < p ? first + PANEL : p;
        factor_panel(factor, first, end, least, floors);
        if (end == p) break;
        double *right = column_of(factor, end);
        pirls_dtrsm(true, end - first, p - end, column_of(factor, first) + first, p, right + first,
                    p);
        for (int i = first; i < end; i++)
            for (int j = end; factor->scale[i] == 0 && j < p; j++) column_of(factor, j)[i] = 0;
        pirls_dsyrk(p - end, end - first, -1, right + first, p, 1, right + end, p);
    }
}

/* x = R^-1 x, for the leading n by n block. */
static void solve_upper(const pirls_cholesky *factor, int n, double *x) {
    for (int j = n - 1; j >= 0; j--) {
        const double *column = column_of(factor, j);
        x[j] /= column[j];
        pirls_axpy(j, -x[j], column, x);
    }
}

static void solve_scaled(const pirls_cholesky *factor, double *x) {
    for (int j = 0; j < factor->p; j++) {
        const double *column = column_of(factor, j);
        x[j] = (x[j] - pirls_dot(j, column, x)) / column[j];
    }
    solve_upper(factor, factor->p, x);
}

void pirls_cholesky_solve(const pirls_cholesky *factor, double *x) {
    for (int j = 0; j < factor->p; j++) x[j] *= factor->scale[j];
    solve_scaled(factor, x);
    for (int j = 0; j < factor->p; j++) x[j] *= factor->scale[j];
}

/* Two steps of inverse iteration. */
double pirls_cholesky_least(const pirls_cholesky *factor) {
    double *x = factor->work;
    for (int j = 0; j < factor->p; j++) x[j] = pirls_generic(j);
    solve_scaled(factor, x);
    double before = pirls_dot(factor->p, x, x);
    solve_scaled(factor, x);
    double least = sqrt(before / pirls_dot(factor->p, x, x));
    return isnan(least) ? 0 : least;
}

void pirls_cholesky_root(const pirls_cholesky *factor, double *root) {
    int p = factor->p;
    if (root != factor->r) pirls_copy((size_t)p * p, factor->r, root);
    pirls_dtrtri(p, root, p);
    for (int j = 0; j < p; j++) {
        double *column = root + (size_t)j * p;
        for (int i = 0; i <= j; i++) column[i] *= factor->scale[i];
        pirls_clear(p - j - 1, column + j + 1);
    }
}
