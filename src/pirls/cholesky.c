#include "pirls/cholesky.h"

#include <math.h>

#include "cpu/blas.h"
#include "cpu/kernels.h"
#include "pirls/algebra.h"

/* A threaded BLAS leaves its workers spinning, in the way of the next pass, and an untuned one is
 * slow. So it is called only where the p^3 work is too much for one core. */
enum { BLAS_COLUMNS = 1024, PANEL = 64, BAND = 8 };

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

static void factor_with_blas(pirls_cholesky *factor, double least, const double *floors) {
    int p = factor->p;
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

/* The rows from `first` to `end` of a p by p matrix, of which `end` - `first` is at most BAND. */
typedef struct band {
    double *matrix;
    int64_t p;
    int first, end;
} band;

static band band_at(double *matrix, int p, int first) {
    return (band){matrix, p, first, first + BAND < p ? first + BAND : p};
}

/* Takes from the band's entry (i, j) the product of columns i and j between row `top` and the band,
 * for j from `left` up to `right`. */
static void subtract_above(band band, int top, int left, int right) {
    int depth = band.first - top, blocked = (band.end - band.first) / 4 * 4;
    const double *own = band.matrix + band.first * band.p + top;
    double *others = band.matrix + left * band.p;
    if (depth == 0) return;
    if (blocked > 0)
        pirls_tile_kernels_for(pirls_isa_get())
            ->subtract_products(own, blocked, others + top, right - left, depth, band.p,
                                others + band.first);
    for (int j = left; j < right; j++, others += band.p)
        for (int i = blocked; i < band.end - band.first; i++)
            others[band.first + i] -= pirls_dot(depth, own + i * band.p, others + top);
}

/* Solves with the transpose of the band's diagonal block, for `count` columns of the band's height
 * that are `leading` apart. Rows that were left out give zero. */
static void solve_band(band band, const double *scale, double *x, int64_t leading, int count) {
    const double *block = band.matrix + band.first * (band.p + 1);
    for (int i = 0; i < band.end - band.first; i++) {
        const double *column = block + i * band.p;
        bool kept = scale[band.first + i] != 0;
        double inverse = 1 / column[i], *own = x;
        for (int j = 0; j < count; j++, own += leading) {
            double rest = own[i];
            for (int k = 0; k < i; k++) rest -= column[k] * own[k];
            own[i] = kept ? rest * inverse : 0;
        }
    }
}

/* Each band of R comes from products of the columns above it, which are contiguous. */
static void factor_by_bands(pirls_cholesky *factor, double least, const double *floors) {
    int p = factor->p;
    for (int first = 0; first < p; first += BAND) {
        band band = band_at(factor->r, p, first);
        subtract_above(band, 0, first, p);
        factor_panel(factor, first, band.end, least, floors);
        for (int j = band.end; j < p; j += PANEL)
            solve_band(band, factor->scale, column_of(factor, j) + first, p,
                       p - j < PANEL ? p - j : PANEL);
    }
}

void pirls_cholesky_factor(pirls_cholesky *factor, const bool *dropped, double shift, double least,
                           const double *floors) {
    factor->weak = 0;
    factor->indefinite = false;
    equilibrate(factor, dropped, shift);
    (factor->p > BLAS_COLUMNS ? factor_with_blas : factor_by_bands)(factor, least, floors);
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

/* Solves R'L = I a band at a time, with L below the diagonal and over the diagonal blocks that are
 * done with, and then turns L over. */
static void invert_by_bands(double *r, int p, const double *scale) {
    for (int first = 0; first < p; first += BAND) {
        band band = band_at(r, p, first);
        int height = band.end - first;
        for (int64_t j = 0; j < first; j++) pirls_clear(height, r + j * p + first);
        for (int left = 0; left < first; left += BAND)
            subtract_above(band, left, left, left + BAND);
        for (int64_t j = 0; j < first; j += PANEL)
            solve_band(band, scale, r + j * p + first, p, first - j < PANEL ? first - j : PANEL);
        double corner[BAND][BAND] = {{0}};
        for (int j = 0; j < height; j++) corner[j][j] = 1;
        solve_band(band, scale, (double *)corner, BAND, height);
        for (int64_t j = 0; j < height; j++)
            pirls_copy(height, corner[j], r + (first + j) * p + first);
    }
    for (int64_t j = 0; j < p; j++)
        for (int64_t i = 0; i < j; i++) r[j * p + i] = r[i * p + j];
}

void pirls_cholesky_root(const pirls_cholesky *factor, double *root) {
    int p = factor->p;
    if (root != factor->r) pirls_copy((size_t)p * p, factor->r, root);
    if (p > BLAS_COLUMNS)
        pirls_dtrtri(p, root, p);
    else
        invert_by_bands(root, p, factor->scale);
    for (int j = 0; j < p; j++) {
        double *column = root + (size_t)j * p;
        for (int i = 0; i <= j; i++) column[i] *= factor->scale[i];
        pirls_clear(p - j - 1, column + j + 1);
    }
}
