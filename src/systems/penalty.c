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

bool pirls_penalty_spares(const double *matrix, int64_t p, int64_t first, int64_t levels) {
    for (int64_t j = 0; matrix && j < p; j++) {
        bool level = j >= first && j < first + levels;
        for (int64_t i = level ? 0 : first; i < (level ? p : first + levels); i++)
            if (i != j && matrix[j * p + i] != 0) return false;
    }
    return true;
}

/* Adds up the others' matrix, from zeros, and writes the levels' diagonal. */
static void divide(const double *matrix, const double *diagonal, int64_t p, int64_t first,
                   int64_t levels, double *others, double *own) {
    int64_t q = p - levels;
    for (int64_t l = first; l < first + levels; l++)
        own[l - first] = (matrix ? matrix[l * p + l] : 0) + (diagonal ? diagonal[l] : 0);
    for (int64_t k = 0; k < q; k++) {
        int64_t j = k < first ? k : k + levels;
        for (int64_t i = 0; matrix && i < q; i++)
            others[k * q + i] = matrix[j * p + (i < first ? i : i + levels)];
        if (diagonal) others[k * q + k] += diagonal[j];
    }
}

static pirls_status check_diagonal(const double *diagonal, int64_t count, int64_t first,
                                   pirls_error *error) {
    for (int64_t j = 0; j < count; j++)
        if (!(diagonal[j] >= 0 && isfinite(diagonal[j])))
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, first + j,
                                 "the penalty has %g on its diagonal. Fix: make it finite and not "
                                 "negative.",
                                 diagonal[j]);
    return PIRLS_OK;
}

pirls_status pirls_penalty_check(pirls_array matrix, pirls_array diagonal, int64_t p,
                                 pirls_error *error) {
    if (pirls_array_given(matrix))
        PIRLS_TRY(pirls_array_check_doubles(matrix, "penalty", p * p, error));
    if (!pirls_array_given(diagonal)) return PIRLS_OK;
    return pirls_array_check_doubles(diagonal, "diagonal_penalty", p, error);
}

static pirls_status read_sum(pirls_penalty *penalty, const double *matrix, const double *diagonal,
                             int p, int first, int levels, pirls_error *error) {
    int64_t q = p - levels;
    if (diagonal) PIRLS_TRY(check_diagonal(diagonal, p, 0, error));
    double *copy = pirls_alloc_zeros(q * q + levels, sizeof *copy);
    if (!copy) return PIRLS_FAIL_MEMORY(error);
    divide(matrix, diagonal, p, first, levels, copy, copy + q * q);
    pirls_error inner;
    pirls_status status = pirls_penalty_init(
        penalty, (pirls_array){.values = q > 0 ? copy : NULL, .length = q * q}, (int)q, &inner);
    penalty->copy = copy;
    if (status != PIRLS_OK)
        return PIRLS_FAIL_AT(error, status, -1, inner.column + (inner.column < first ? 0 : levels),
                             "%s", inner.message + inner.cause);
    for (int64_t l = 0; l < levels; l++)
        if (copy[q * q + l] != 0) penalty->level_diagonal = copy + q * q;
    return check_diagonal(copy + q * q, levels, first, error);
}

pirls_status pirls_penalty_read(pirls_penalty *penalty, pirls_array matrix, pirls_array diagonal,
                                int p, int first, int levels, pirls_error *error) {
    PIRLS_TRY(pirls_penalty_check(matrix, diagonal, p, error));
    PIRLS_TRY(diagonal.values || (matrix.values && levels > 0)
                  ? read_sum(penalty, matrix.values, diagonal.values, p, first, levels, error)
                  : pirls_penalty_init(penalty, matrix, p - levels, error));
    penalty->first_level = first;
    penalty->levels = levels;
    return PIRLS_OK;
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
    for (size_t k = 0; k < p; k++)
        for (size_t j = 0; j <= k; j++)
            edf[j] -= triangle[k * p + j] *
                      pirls_dot(penalty->rank, turned + k * rank, penalty->root + j * rank);
}
