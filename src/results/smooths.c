/* Tests that smooth terms are zero, after Wood (2013): "On p-values for smooth components of an
 * extended generalized additive model" and "A simple test for random effects in regression models".
 *
 * They need only the fit's root L and its penalty S, since X'WX = (L L')^-1 - S. */
#include <inttypes.h>

#include "base/algebra.h"
#include "linalg/blas.h"
#include "linalg/eigen.h"
#include "results/mixture.h"
#include "results/results.h"

typedef struct tester {
    const pirls_fit *fit;
    const pirls_smooth_term *terms;
    int64_t count;
    size_t q;
    double *covariance, *information; /* unscaled and whole, as is the next */
    double *shrinkage;                /* V S */
    double *a, *b, *c;                /* q by q */
    double *values, *z, *image, *work;
    int *pivots;
} tester;

/* Beside random effects too, though the coefficients then have z tests. */
static double denominator_df(const pirls_fit *fit) {
    return fit->estimates_dispersion ? pirls_fit_df_residual(fit) : INFINITY;
}

static void mirror(size_t n, double *a) {
    for (size_t j = 0; j < n; j++)
        for (size_t i = 0; i < j; i++) a[i * n + j] = a[j * n + i];
}

/* From L^-1, in `a`. A column that the fit left out stays zero. */
static void find_information(const tester *t) {
    size_t q = t->q;
    const double *root = t->fit->root, *penalty = t->fit->penalty;
    pirls_clear(q * q, t->a);
    for (size_t j = 0; j < q; j++) {
        double *column = t->a + j * q;
        column[j] = root[j * q + j] != 0;
        for (size_t i = j + 1; i-- > 0;) {
            column[i] = root[i * q + i] != 0 ? column[i] / root[i * q + i] : 0;
            pirls_axpy((int)i, -column[i], root + i * q, column);
        }
    }
    pirls_dsyrk((int)q, (int)q, 1, t->a, (int)q, 0, t->information, (int)q);
    mirror(q, t->information);
    for (size_t j = 0; penalty && j < q; j++)
        for (size_t i = 0; i < q && root[j * q + j] != 0; i++)
            if (root[i * q + i] != 0) t->information[j * q + i] -= penalty[j * q + i];
}

static void prepare(const tester *t) {
    int q = (int)t->q;
    find_information(t);
    pirls_copy(t->q * t->q, t->fit->root, t->covariance);
    pirls_dlauum(q, t->covariance, q);
    mirror(t->q, t->covariance);
    for (size_t j = 0; t->fit->penalty && j < t->q; j++)
        pirls_dgemv(false, q, q, 1, t->covariance, q, t->fit->penalty + j * q, 0,
                    t->shrinkage + j * q);
}

/* Writes the `rank` by n matrix R with R'R = A, whose upper triangle it spoils. */
static int find_root(const tester *t, int n, double *a, double *root) {
    double *scale = t->values;
    for (size_t j = 0; j < (size_t)n; j++) {
        scale[j] = a[j * n + j] > 0 ? sqrt(a[j * n + j]) : INFINITY;
        for (size_t i = 0; i <= j; i++) a[j * n + i] /= scale[i] * scale[j];
    }
    int rank = pirls_dpstrf(n, a, n, t->pivots, 1e-13, t->work);
    for (size_t k = 0; k < (size_t)n; k++) {
        size_t j = t->pivots[k] - 1;
        for (size_t i = 0; i < (size_t)rank; i++)
            root[j * rank + i] = i <= k && isfinite(scale[j]) ? a[k * n + i] * scale[j] : 0;
    }
    return rank;
}

static void take_block(const tester *t, const double *whole, size_t first, size_t n, double *out) {
    for (size_t j = 0; j < n; j++) pirls_copy(n, whole + (first + j) * t->q + first, out + j * n);
}

/* out = R A R', for R of `rank` by n and a whole symmetric A. `out` may be A. */
static void sandwich(const tester *t, int rank, int n, const double *r, const double *a,
                     double *out) {
    for (size_t j = 0; j < (size_t)n; j++)
        pirls_dgemv(false, rank, n, 1, r, rank, a + j * n, 0, t->c + j * rank);
    for (size_t i = 0; i < (size_t)rank; i++) {
        for (size_t j = 0; j < (size_t)n; j++) t->work[j] = r[j * rank + i];
        pirls_dgemv(false, rank, n, 1, t->c, rank, t->work, 0, out + i * rank);
    }
}

/* From the information of the term's columns to that of the same less their means. */
static void centre(const tester *t, const pirls_smooth_term *term, size_t first, double *block) {
    int q = (int)t->q, n = (int)term->columns;
    if (!term->means || !term->constant) return;
    for (int64_t j = 0; j < t->fit->columns; j++)
        if (!pirls_fit_is_level(t->fit, j)) t->work[pirls_fit_other(t->fit, j)] = term->constant[j];
    pirls_dgemv(false, q, q, 1, t->information, q, t->work, 0, t->z);
    const double total = pirls_dot(q, t->work, t->z), *sums = t->z + first, *means = term->means;
    for (size_t j = 0; j < (size_t)n; j++)
        for (size_t i = 0; i < (size_t)n; i++)
            block[j * n + i] += means[i] * (total * means[j] - sums[j]) - sums[i] * means[j];
}

/* The term's part of the trace of 2 F - F F, for F = I - V S. */
static double reference_df(const tester *t, size_t first, size_t n) {
    double df = 0;
    for (size_t j = first; j < first + n; j++) {
        df += t->covariance[j * t->q + j] > 0;
        for (size_t i = 0; i < t->q; i++)
            df -= t->shrinkage[i * t->q + j] * t->shrinkage[j * t->q + i];
    }
    return df;
}

/* The Wald statistic of the fitted function, on the leading components of its covariance. A
 * fraction of one enters with either sign, and the two probabilities are averaged. */
static void test_smooth(const tester *t, const pirls_smooth_term *term, size_t first,
                        pirls_smooth_test *test) {
    int n = (int)term->columns;
    take_block(t, t->information, first, n, t->a);
    centre(t, term, first, t->a);
    int rank = find_root(t, n, t->a, t->b);
    if (rank == 0) return;
    take_block(t, t->covariance, first, n, t->a);
    sandwich(t, rank, n, t->b, t->a, t->a);
    pirls_eigen(rank, t->a, t->values, t->work);
    pirls_dgemv(false, rank, n, 1, t->b, rank, t->fit->finite + term->first, 0, t->image);
    int usable = 0;
    for (; usable < rank && t->values[usable] > 1e-14 * t->values[0]; usable++) {
        const double *vector = t->a + (size_t)usable * rank;
        t->z[usable] = copysign(1, pirls_dot(rank, vector, t->b)) *
                       pirls_dot(rank, vector, t->image) /
                       sqrt(t->values[usable] * t->fit->dispersion);
        t->work[usable] = 1;
    }
    if (usable == 0) return;
    bool has_constant = term->means && term->constant && term->constant[term->first] != 0;
    test->df = fmin(fmax(reference_df(t, first, n) - has_constant, 1), usable);
    int whole = (int)test->df, count = (int)ceil(test->df);
    double part = test->df - whole, sum = pirls_dot(whole, t->z, t->z), cross = 0;
    if (part > 0) {
        sum += part * t->z[whole] * t->z[whole];
        cross = sqrt(2 * part * (1 - part)) * t->z[whole - 1] * t->z[whole];
        t->work[0] = (1 + part + sqrt(1 - part * part)) / 2;
        t->work[whole] = 1 + part - t->work[0];
    }
    double df = denominator_df(t->fit);
    test->statistic = sum + cross;
    test->p_value = (pirls_mixture_tail(count, t->work, sum + cross, df) +
                     pirls_mixture_tail(count, t->work, sum - cross, df)) /
                    2;
}

/* The covariance over repeated samples of the term's estimates, with the other random terms drawn
 * anew: V less V S V, without those in S. */
static void find_spread(const tester *t, const pirls_smooth_term *term, size_t first, double *out) {
    size_t q = t->q, n = term->columns;
    for (size_t j = 0; j < n; j++) {
        pirls_copy(q, t->covariance + (first + j) * q, t->work);
        for (const pirls_smooth_term *other = t->terms; other < t->terms + t->count; other++)
            if (other != term && other->kind == PIRLS_SMOOTH_RANDOM &&
                !pirls_fit_is_level(t->fit, other->first))
                pirls_clear(other->columns, t->work + pirls_fit_other(t->fit, other->first));
        pirls_copy(n, t->covariance + (first + j) * q + first, out + j * n);
        pirls_dgemv(false, (int)n, (int)q, -1, t->shrinkage + first, (int)q, t->work, 1,
                    out + j * n);
    }
}

/* Turns the root R of a matrix into one of its inverse on the pivots, in `out`. */
static void invert_root(const tester *t, int rank, int n, const double *r, double *out) {
    pirls_clear((size_t)rank * n, out);
    for (size_t k = 0; k < (size_t)rank; k++) {
        double *x = out + (size_t)(t->pivots[k] - 1) * rank;
        for (size_t i = k; i < (size_t)rank; i++) {
            const double *column = r + (size_t)(t->pivots[i] - 1) * rank;
            x[i] = ((i == k) - pirls_dot((int)i, column, x)) / column[i];
        }
    }
}

/* The fall in the penalized deviance, at the same multipliers, against its own distribution. */
static void test_penalized(const tester *t, const pirls_smooth_term *term, size_t first,
                           pirls_smooth_test *test) {
    int n = (int)term->columns;
    take_block(t, t->covariance, first, n, t->b);
    int rank = find_root(t, n, t->b, t->a);
    if (rank == 0) return;
    invert_root(t, rank, n, t->a, t->b);
    find_spread(t, term, first, t->a);
    sandwich(t, rank, n, t->b, t->a, t->a);
    pirls_eigen(rank, t->a, t->values, t->work);
    pirls_dgemv(false, rank, n, 1, t->b, rank, t->fit->finite + term->first, 0, t->image);
    /* The eigenvalues are parts of 1. */
    int count = 1;
    while (count < rank && t->values[count] > fmax(1e-12 * t->values[0], 1e-13)) count++;
    test->df = count;
    test->statistic = pirls_dot(rank, t->image, t->image) / t->fit->dispersion;
    test->p_value = pirls_mixture_tail(count, t->values, test->statistic, denominator_df(t->fit));
}

static bool can_test(const pirls_fit *fit, const pirls_smooth_term *term) {
    for (int64_t j = term->first; j < term->first + term->columns; j++)
        if (pirls_fit_is_level(fit, j) || isinf(fit->coef[j])) return false;
    return (fit->penalty || fit->smooth_count == 0) && fit->dispersion > 0;
}

static pirls_status check_terms(const pirls_fit *fit, const pirls_smooth_term *terms, int64_t count,
                                pirls_smooth_test *tests, pirls_error *error) {
    for (int64_t k = 0; k < count; k++) {
        const pirls_smooth_term *term = &terms[k];
        if (term->first < 0 || term->columns < 1 || term->first > fit->columns - term->columns ||
            (unsigned)term->kind > PIRLS_SMOOTH_RANDOM)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "a term covers %" PRId64 " columns from column %" PRId64
                              ", of %" PRId64 ". Fix: keep it within the design, and give it a "
                              "pirls_smooth_kind.",
                              term->columns, term->first, fit->columns);
        tests[k] = (pirls_smooth_test){0, NAN, NAN, NAN};
        for (int64_t j = 0; j < term->columns; j++)
            tests[k].edf += fit->column_edf[term->first + j];
    }
    return PIRLS_OK;
}

pirls_status pirls_fit_test_smooths(const pirls_fit *fit, const pirls_smooth_term *terms,
                                    int64_t count, pirls_smooth_test *tests, pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    PIRLS_REQUIRE(terms, error);
    PIRLS_REQUIRE(tests, error);
    PIRLS_TRY(check_terms(fit, terms, count, tests, error));
    int64_t q = pirls_fit_others(fit);
    if (q == 0) return PIRLS_OK;
    double *memory = pirls_alloc_zeros(6 * q * (q + 1), sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    tester t = {.fit = fit, .terms = terms, .count = count, .q = q};
    double **squares[] = {&t.covariance, &t.information, &t.shrinkage, &t.a, &t.b, &t.c};
    for (int k = 0; k < 6; k++) *squares[k] = memory + k * q * q;
    t.values = t.c + q * q;
    t.z = t.values + q;
    t.image = t.z + q;
    t.work = t.image + q;
    t.pivots = (int *)(t.work + 2 * q);
    prepare(&t);
    for (int64_t k = 0; k < count; k++)
        if (can_test(fit, &terms[k]))
            (terms[k].kind == PIRLS_SMOOTH_FREE ? test_smooth : test_penalized)(
                &t, &terms[k], pirls_fit_other(fit, terms[k].first), &tests[k]);
    pirls_free(memory);
    return PIRLS_OK;
}
