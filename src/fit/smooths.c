#include "fit/smooths.h"

#include <inttypes.h>
#include <math.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/memory.h"
#include "linalg/blas.h"

/* A direction in which the sum of the normalized penalties is under this is unpenalized. */
static const double NULL_PIVOT = 1e-11;
/* A pivot of their sum under this has lost too many digits. */
static const double DROWNED = 1e-5;

static pirls_status read_smooth(const pirls_smooth *smooth, int p, pirls_penalty *part,
                                pirls_error *error) {
    if (smooth->first < 0 || smooth->columns < 1 || smooth->first > p - smooth->columns)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a smooth covers %" PRId64 " columns from column %" PRId64
                          ", of %d. Fix: keep it within the design.",
                          smooth->columns, smooth->first, p);
    PIRLS_REQUIRE(smooth->matrix.values, error);
    pirls_error inner;
    pirls_status status = pirls_penalty_init(part, smooth->matrix, (int)smooth->columns, &inner);
    if (status != PIRLS_OK)
        return PIRLS_FAIL_AT(error, status, -1,
                             smooth->first + (inner.column > 0 ? inner.column : 0), "%s",
                             inner.message + inner.cause);
    if (part->rank > 0) return PIRLS_OK;
    return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, -1, smooth->first,
                         "the penalty of a smooth is all zeros, so it has no multiplier to select. "
                         "Fix: leave it out.");
}

void pirls_smooths_add_square(const pirls_smooths *s, int k, double factor, const double *roots,
                              int columns, double *sum) {
    int rows = s->starts[k + 1] - s->starts[k];
    if (rows > 0)
        pirls_dsyrk(columns, rows, factor, roots + s->starts[k], s->rows, 1, sum, columns);
}

double pirls_smooths_sum_of_squares(const pirls_smooths *s, int k, const double *roots,
                                    int columns) {
    double sum = 0;
    for (size_t j = 0; j < (size_t)columns; j++) {
        const double *part = roots + j * s->rows + s->starts[k];
        sum += pirls_dot(s->starts[k + 1] - s->starts[k], part, part);
    }
    return sum;
}

void pirls_smooths_add_overlaps(const pirls_smooths *s, const double *rho, double factor,
                                const double *roots, int columns, double *work, double *sums) {
    size_t rows = s->starts[s->count], count = s->count;
    double *products = work + rows * columns;
    for (size_t j = 0; j < (size_t)columns; j++)
        for (size_t i = 0; i < rows; i++) work[i * columns + j] = roots[j * s->rows + i];
    pirls_dsyrk((int)rows, columns, 1, work, columns, 0, products, (int)rows);
    for (size_t k = 0; k < count; k++)
        for (size_t j = 0; j <= k; j++) {
            double sum = 0;
            for (int i = s->starts[k]; i < s->starts[k + 1]; i++) {
                const double *column = products + i * rows, *part = column + s->starts[j];
                sum += pirls_dot((j < k ? s->starts[j + 1] : i) - s->starts[j], part, part);
                if (j == k) sum += column[i] * column[i] / 2;
            }
            sums[k * count + j] += factor * exp(rho[j] + rho[k]) * sum;
            sums[j * count + k] += factor * exp(rho[j] + rho[k]) * sum;
        }
}

static double log_det(const pirls_cholesky *factor) {
    return factor->weak > 0 ? -INFINITY : pirls_cholesky_log_det(factor);
}

/* With the normalized sum P'[R Q]'[R Q]P, the pseudo-determinant of any S with that range is the
 * determinant of its leading block times det([R Q][R Q]') / det(R)^2. */
static void find_range(pirls_smooths *s, int *pivots) {
    size_t p = s->p;
    double *a = s->matrix, *scale = s->pivot_factor.scale, *turned = s->pivot_roots;
    pirls_clear(p * p, a);
    for (int k = 0; k <= s->count; k++)
        pirls_smooths_add_square(s, k, 1 / pirls_smooths_sum_of_squares(s, k, s->roots, s->p),
                                 s->roots, s->p, a);
    double largest = 0;
    for (size_t j = 0; j < p; j++) largest = fmax(largest, a[j * p + j]);
    for (size_t j = 0; j < p; j++) {
        scale[j] = sqrt(fmax(a[j * p + j], 1e-4 * largest));
        for (size_t i = 0; i <= j; i++) a[j * p + i] /= scale[i] * scale[j];
    }
    size_t rank = s->rank = s->pivot_factor.p =
        pirls_dpstrf(s->p, a, s->p, pivots, NULL_PIVOT, s->work);
    s->log_constant = 0;
    for (size_t i = 0; i < rank; i++) {
        for (size_t k = 0; k < p; k++)
            turned[i * p + k] = i <= k ? a[k * p + i] * scale[pivots[k] - 1] : 0;
        s->log_constant -= 2 * log(turned[i * p + i]);
    }
    pirls_dsyrk(s->rank, s->p, 1, turned, s->p, 0, s->pivot_factor.r, s->rank);
    pirls_cholesky_factor(&s->pivot_factor, s->none_dropped, 0, 0, NULL);
    s->log_constant += log_det(&s->pivot_factor);
    for (size_t i = 0; i < rank; i++)
        pirls_copy(s->rows, s->roots + (size_t)(pivots[i] - 1) * s->rows,
                   s->pivot_roots + i * s->rows);
}

static pirls_status stack(pirls_smooths *s, const pirls_smooth *given, const pirls_penalty *parts,
                          pirls_penalty *penalty, pirls_error *error) {
    for (int k = 0; k <= s->count; k++) s->starts[k + 1] = s->starts[k] + parts[k].rank;
    int64_t p = s->p, rows = s->rows = s->starts[s->count + 1], cells = rows * p;
    s->roots = pirls_alloc_zeros(3 * cells + 2 * p * p + 6 * p + 2 * (int64_t)s->count + 1,
                                 sizeof(double));
    double *root = pirls_alloc(2 * cells, sizeof(double));
    if (!s->roots || !root) {
        pirls_free(root);
        return PIRLS_FAIL_MEMORY(error);
    }
    s->pivot_roots = s->roots + cells;
    s->work = s->pivot_roots + cells;
    s->matrix = s->work + cells + 2 * p;
    s->pivot_factor.r = s->matrix + p * p;
    s->pivot_factor.scale = s->pivot_factor.r + p * p;
    s->pivot_factor.work = s->pivot_factor.scale + p;
    s->none_dropped = (bool *)(s->pivot_factor.work + p);
    s->rho = s->pivot_factor.work + 3 * p;
    s->first_rho = s->rho + s->count + 1;
    for (int k = 0; k <= s->count; k++) {
        int64_t first = k < s->count ? given[k].first : 0;
        if (first > penalty->first_level) first -= penalty->levels;
        for (int64_t j = 0; j < parts[k].p && parts[k].rank > 0; j++)
            pirls_copy(parts[k].rank, parts[k].root + j * parts[k].rank,
                       s->roots + (first + j) * rows + s->starts[k]);
    }
    find_range(s, (int *)(s->pivot_factor.work + 2 * p));
    pirls_free(penalty->root);
    penalty->rank = s->rows;
    penalty->matrix = s->matrix;
    penalty->root = root;
    penalty->work = root + cells;
    for (int l = 0; penalty->level_diagonal && l < penalty->levels; l++) {
        if (penalty->level_diagonal[l] == 0) continue;
        s->level_rank++;
        s->log_constant += log(penalty->level_diagonal[l]);
    }
    return PIRLS_OK;
}

pirls_status pirls_smooths_init(pirls_smooths *smooths, const pirls_smooth *given, int64_t count,
                                pirls_penalty *penalty, pirls_error *error) {
    if (count == 0) return PIRLS_OK;
    if (count < 0 || count > PIRLS_MAX_SMOOTHS)
        return PIRLS_FAIL(error, count < 0 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "there are %" PRId64 " smooths. Fix: give from 0 to %d.", count,
                          PIRLS_MAX_SMOOTHS);
    PIRLS_REQUIRE(given, error);
    pirls_penalty parts[PIRLS_MAX_SMOOTHS + 1] = {0};
    pirls_status status = PIRLS_OK;
    smooths->p = penalty->p;
    smooths->count = (int)count;
    parts[count] = *penalty;
    for (int k = 0; k < count && status == PIRLS_OK; k++)
        status = read_smooth(&given[k], penalty->p + penalty->levels, &parts[k], error);
    if (status == PIRLS_OK) status = stack(smooths, given, parts, penalty, error);
    for (int k = 0; k < count; k++) pirls_penalty_free(&parts[k]);
    return status;
}

void pirls_smooths_free(pirls_smooths *smooths) { pirls_free(smooths->roots); }

void pirls_smooths_apply(const pirls_smooths *s, pirls_penalty *penalty) {
    for (int k = 0; k <= s->count; k++) {
        double factor = exp(s->rho[k] / 2);
        for (size_t j = 0; j < (size_t)s->p; j++)
            for (size_t at = j * s->rows + s->starts[k]; at < j * s->rows + s->starts[k + 1]; at++)
                penalty->root[at] = factor * s->roots[at];
    }
    pirls_dsyrk(s->p, s->rows, 1, penalty->root, s->rows, 0, s->matrix, s->p);
}

/* Factors S on these columns of the roots, and returns its least squared pivot. */
static double factor_sum(pirls_smooths *s, const double *rho, const double *roots, double shift) {
    pirls_cholesky *factor = &s->pivot_factor;
    size_t rank = s->rank;
    pirls_clear(rank * rank, factor->r);
    for (int k = 0; k <= s->count; k++)
        pirls_smooths_add_square(s, k, exp(rho[k]), roots, s->rank, factor->r);
    pirls_cholesky_factor(factor, s->none_dropped, shift, 0, NULL);
    double least = factor->weak == 0;
    for (size_t j = 0; j < rank; j++) least = fmin(least, pow(factor->r[j * rank + j], 2));
    return least;
}

static void whiten(pirls_smooths *s) {
    pirls_cholesky_root(&s->pivot_factor, s->pivot_factor.r);
    pirls_dtrmm(s->rows, s->rank, s->pivot_factor.r, s->rank, s->work, s->rows);
}

/* Where penalties overlap, a heavy one drowns the digits of a light one in their sum. The roots
 * keep them, so the sum is then formed again from whitened ones. */
double pirls_smooths_log_pdet(pirls_smooths *s, const double *rho, double *gradient) {
    double value = s->log_constant, least = factor_sum(s, rho, s->pivot_roots, 0);
    if (gradient || least < DROWNED) pirls_copy((size_t)s->rows * s->rank, s->pivot_roots, s->work);
    if (least < DROWNED) {
        if (least < NULL_PIVOT) (void)factor_sum(s, rho, s->pivot_roots, NULL_PIVOT);
        value += log_det(&s->pivot_factor);
        whiten(s);
        (void)factor_sum(s, rho, s->work, 0);
    }
    value += log_det(&s->pivot_factor);
    if (!gradient) return value;
    whiten(s);
    for (int k = 0; k < s->count; k++)
        gradient[k] = exp(rho[k]) * pirls_smooths_sum_of_squares(s, k, s->work, s->rank);
    return value;
}
