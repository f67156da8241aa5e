#include "systems/penalty.h"

#include <float.h>
#include <math.h>

#include "base/algebra.h"
#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"
#include "linalg/blas.h"

/* How far from symmetric or semidefinite a matrix computed in floating point may be. */
static const double ROUNDING = 1e-8;

static pirls_status check_entries(const double *s, int p, double *largest, pirls_error *error) {
    *largest = 0;
    for (size_t k = 0; k < (size_t)p * p; k++) {
        if (!isfinite(s[k]))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, (int64_t)k / p,
                                 "the penalty holds NaN or an infinity. Fix: make it finite.");
        *largest = fmax(*largest, fabs(s[k]));
    }
    for (size_t j = 0; j < (size_t)p; j++)
        for (size_t i = 0; i < j; i++) {
            double upper = s[j * p + i], lower = s[i * p + j];
            double size = sqrt(fabs(s[i * p + i])) * sqrt(fabs(s[j * p + j]));
            if (fabs(upper - lower) > ROUNDING * size + p * DBL_EPSILON * *largest)
                return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, (int64_t)j,
                                     "the penalty is not symmetric: %g faces %g across the "
                                     "diagonal. Fix: pass (S + S') / 2.",
                                     upper, lower);
        }
    return PIRLS_OK;
}

/* Pivoted Cholesky of the equilibrated S, so that a light penalty survives beside a heavy one. A
 * diagonal entry is scaled as if it were at least `floor`. */
static void find_root(pirls_penalty *penalty, double floor, double *scale, int *pivots) {
    int p = penalty->p;
    const double *s = penalty->matrix;
    double *a = penalty->work;
    for (size_t j = 0; j < (size_t)p; j++) {
        scale[j] = sqrt(fmax(s[j * p + j], floor));
        for (size_t i = 0; i <= j; i++) a[j * p + i] = s[j * p + i] / scale[i] / scale[j];
    }
    int rank = penalty->rank = pirls_dpstrf(p, a, p, pivots, 4.0 * p * DBL_EPSILON, scale + p);
    for (int k = 0; k < p; k++) {
        int j = pivots[k] - 1;
        for (int i = 0; i < rank; i++)
            penalty->root[(size_t)j * rank + i] = i <= k ? a[(size_t)k * p + i] * scale[j] : 0;
    }
}

/* The first column in which E'E is not S, or -1. */
static int first_misfit(const pirls_penalty *penalty, const double *scale) {
    size_t p = penalty->p;
    double *product = penalty->work;
    pirls_clear(p * p, product);
    if (penalty->rank > 0)
        pirls_dsyrk(penalty->p, penalty->rank, 1, penalty->root, penalty->rank, 0, product,
                    penalty->p);
    for (size_t j = 0; j < p; j++)
        for (size_t i = 0; i <= j; i++) {
            double misfit = fabs(product[j * p + i] - penalty->matrix[j * p + i]);
            if (!(misfit <= ROUNDING * scale[i] * scale[j])) return (int)j;
        }
    return -1;
}

pirls_status pirls_penalty_init(pirls_penalty *penalty, pirls_array matrix, int p,
                                pirls_error *error) {
    *penalty = (pirls_penalty){.p = p, .matrix = matrix.values};
    int64_t cells = (int64_t)p * p;
    if (!pirls_array_given(matrix)) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check_doubles(matrix, "penalty", cells, error));
    double largest = 0;
    PIRLS_TRY(check_entries(matrix.values, p, &largest, error));
    if (largest == 0) return PIRLS_OK;
    penalty->root = pirls_alloc(2 * cells + 4 * (int64_t)p, sizeof(double));
    if (!penalty->root) return PIRLS_FAIL_MEMORY(error);
    penalty->work = penalty->root + cells;
    double *scale = penalty->work + cells;
    int *pivots = (int *)(scale + 3 * (size_t)p);

    /* Entries that are mere rounding can look indefinite once scaled up, so try again without. */
    const double floors[] = {DBL_MIN, largest};
    int misfit = 0;
    for (int k = 0; k < 2 && misfit >= 0; k++) {
        find_root(penalty, floors[k], scale, pivots);
        misfit = first_misfit(penalty, scale);
    }
    if (misfit < 0) return PIRLS_OK;
    return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, misfit,
                         "the penalty is indefinite, so the objective may have no minimum. Fix: "
                         "pass a positive semidefinite matrix.");
}

void pirls_penalty_free(pirls_penalty *penalty) {
    pirls_free(penalty->copy);
    pirls_free(penalty->root);
    *penalty = (pirls_penalty){0};
}

double pirls_penalty_value(const pirls_penalty *penalty, const double *beta, double *product) {
    int rank = penalty->rank;
    double *image = penalty->work;
    if (rank == 0) return 0;
    pirls_clear(rank, image);
    for (int j = 0; j < penalty->p; j++)
        pirls_axpy(rank, beta[j], penalty->root + (size_t)j * rank, image);
    for (int j = 0; product && j < penalty->p; j++)
        product[j] = pirls_dot(rank, penalty->root + (size_t)j * rank, image);
    return pirls_dot(rank, image, image);
}

/* E L, in the work space. */
static const double *turned_root(const pirls_penalty *penalty, const double *triangle) {
    pirls_copy((size_t)penalty->rank * penalty->p, penalty->root, penalty->work);
    pirls_dtrmm(penalty->rank, penalty->p, triangle, penalty->p, penalty->work, penalty->rank);
    return penalty->work;
}

void pirls_penalty_add(const pirls_penalty *penalty, double share, const pirls_transform *transform,
                       double *hessian) {
    int p = penalty->p, rank = penalty->rank;
    if (rank == 0) return;
    if (transform) {
        pirls_copy((size_t)rank * p, penalty->root, penalty->work);
        pirls_transform_apply(transform, rank, penalty->work, rank);
        pirls_dsyrk(p, rank, share, penalty->work, rank, 1, hessian, p);
    } else {
        for (size_t j = 0; j < (size_t)p; j++)
            pirls_axpy((int)j + 1, share, penalty->matrix + j * p, hessian + j * p);
    }
}

double pirls_penalty_trace(const pirls_penalty *penalty, const double *triangle) {
    if (penalty->rank == 0) return 0;
    const double *root = turned_root(penalty, triangle);
    return pirls_dot(penalty->rank * penalty->p, root, root);
}

void pirls_penalty_charge(const pirls_penalty *penalty, const double *triangle, double *edf) {
    size_t rank = penalty->rank, p = penalty->p;
    if (rank == 0) return;
    const double *turned = turned_root(penalty, triangle);
    for (size_t j = 0; j < p; j++) {
        /* A column of a diagonal penalty's root has one entry, and that of a smooth's has few. */
        const double *column = penalty->root + j * rank;
        size_t first = 0, end = rank;
        while (first < end && column[first] == 0) first++;
        while (first < end && column[end - 1] == 0) end--;
        for (size_t k = j; k < p && first < end; k++)
            edf[j] -= triangle[k * p + j] *
                      pirls_dot((int)(end - first), turned + k * rank + first, column + first);
    }
}
