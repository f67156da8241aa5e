/* The Cholesky factor and its inverse, at sizes around the edges of their blocks. */
#include "base/algebra.h"
#include "gpu/dense/factor.h"
#include "linalg/cholesky.h"
#include "rows/backends.h"
#include "support/harness.h"

static const int sizes[] = {1, 2, 7, 8, 9, 12, 15, 16, 24, 25, 73, 128, 139, 1030};

/* H = B B' + I for a B of a few columns, badly scaled. Column 5 repeats column 2. */
static double *make_hessian(int64_t p) {
    enum { RANK = 6 };
    double *b = DOUBLES(p * RANK), *h = DOUBLES(p * p);
    for (int64_t k = 0; k < p * RANK; k++) b[k] = gsl_ran_ugaussian(rng);
    for (int64_t k = 0; k < p * p; k++) {
        int64_t i = k % p == 5 ? 2 : k % p, j = k / p == 5 ? 2 : k / p;
        h[k] = ldexp(pirls_dot(RANK, b + i * RANK, b + j * RANK) + (i == j), i % 9 + j % 9);
    }
    return h;
}

TEST_IN(the_root_inverts_the_columns_that_are_kept, PART_COMMON, sizeof sizes / sizeof *sizes) {
    int64_t p = sizes[_i];
    double *h = make_hessian(p), *root = DOUBLES(p * p), *v = DOUBLES(p), *image = DOUBLES(p);
    bool *dropped = scratch(p, sizeof *dropped);
    pirls_cholesky factor = {.p = p, .r = DOUBLES(p * p), .scale = DOUBLES(p), .work = DOUBLES(p)};
    factor.context = context;
    for (int64_t k = 0; k < p * p; k++) factor.r[k] = k % p <= k / p ? h[k] : NAN;
    for (int j = 0; j < p; j++) {
        dropped[j] = j % 11 == 8;
        v[j] = dropped[j] || j == 5 ? 0 : ldexp(pirls_generic(j), -(j % 9));
    }
    pirls_cholesky_factor(&factor, dropped, 0, 1e-12, NULL);
    ck_assert(factor.weak == (p > 5) && !factor.indefinite);

    for (int64_t j = 0; j < p; j++) image[j] = pirls_dot(p, h + j * p, v);
    double *solved = memcpy(DOUBLES(p), image, p * sizeof *image);
    pirls_cholesky_solve(&factor, solved);
    pirls_cholesky_root(&factor, root);
    pirls_upper_transposed_times(p, root, image);
    pirls_upper_times(p, root, image);
    for (int64_t j = 0; j < p; j++) {
        ASSERT_NEAR(solved[j], v[j], 1e-10);
        ASSERT_NEAR(image[j], v[j], 1e-10);
    }
    pirls_cholesky_root(&factor, factor.r);
    for (int64_t k = 0; k < p * p; k++) ASSERT_NEAR(factor.r[k], k % p <= k / p ? root[k] : 0, 0);
}

TEST(threads_change_no_bit_of_a_factor) {
    const int64_t p = 900, size = p * p + p;
    double *h = make_hessian(p), *results[2];
    pirls_cholesky factor = {.p = p, .r = DOUBLES(p * p), .scale = DOUBLES(p), .work = DOUBLES(p)};
    factor.context = context;
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_context_set_threads(context, k ? 7 : 1, &error));
        results[k] = DOUBLES(size);
        pirls_copy(p * p, h, factor.r);
        pirls_cholesky_factor(&factor, scratch(p, sizeof(bool)), 0, 1e-12, NULL);
        for (int j = 0; j < p; j++) results[k][j] = pirls_generic(j);
        pirls_cholesky_solve(&factor, results[k]);
        pirls_cholesky_root(&factor, results[k] + p);
    }
    for (int64_t k = 0; k < size; k++) ASSERT_NEAR(results[1][k], results[0][k], 0);
}

/* A card takes on the factor only once the repeated column is dropped. */
TEST_IN(a_card_gives_the_factor_and_root_of_the_host, PART_GPU, 2) {
    const int64_t p = PIRLS_GPU_FACTOR_COLUMNS + 39 * _i;
    double *h = make_hessian(p), *roots[2];
    bool *dropped = scratch(p, sizeof *dropped);
    dropped[p - 3] = true;
    pirls_cholesky factors[2];
    for (int drops = 0; drops < 2; drops++) {
        dropped[5] = drops;
        double shift = 1e-3 * drops * _i;
        for (int k = 0; k < 2; k++) {
            factors[k] = (pirls_cholesky){.p = p,
                                          .r = DOUBLES(p * p),
                                          .scale = DOUBLES(p),
                                          .work = DOUBLES(p),
                                          .context = context,
                                          .table = k ? &pirls_gpu_backend : NULL};
            for (int64_t at = 0; at < p * p; at++)
                factors[k].r[at] = at % p <= at / p ? h[at] : NAN;
            pirls_cholesky_factor(factors + k, dropped, shift, 1e-12, NULL);
            ck_assert_int_eq(factors[k].weak, !drops);
            ck_assert(factors[k].offloaded == (k && drops));
            roots[k] = memcpy(DOUBLES(p * p + p), factors[k].r, p * p * sizeof *h);
            for (int j = 0; j < p; j++) roots[k][p * p + j] = pirls_generic(j);
            pirls_cholesky_solve(factors + k, roots[k] + p * p);
            pirls_cholesky_root(factors + k, roots[k]);
        }
        double gaps = 0;
        for (int64_t at = 0; at < p * p + p; at++) {
            gaps += fabs(roots[1][at] - roots[0][at]);
            if (at < p * p && at % p <= at / p) gaps += fabs(factors[1].r[at] - factors[0].r[at]);
        }
        ck_assert(gaps < 1e-8);
    }
    ck_assert(pirls_gpu_solve(context, p, DOUBLES(p)));
    ck_assert(pirls_gpu_root(context, p, factors[1].scale, h));
}
