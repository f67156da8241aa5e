/* linalg/blas.h on CBLAS and LAPACKE. The Python and R packages leave this file out. */
#include "linalg/blas.h"

#include <cblas.h>
#include <lapacke.h>

static CBLAS_TRANSPOSE operation(bool transpose) { return transpose ? CblasTrans : CblasNoTrans; }

void pirls_dgemv(bool transpose, int m, int n, double alpha, const double *a, int lda,
                 const double *x, double beta, double *y) {
    cblas_dgemv(CblasColMajor, operation(transpose), m, n, alpha, a, lda, x, 1, beta, y, 1);
}

void pirls_dsyrk(int n, int k, double alpha, const double *a, int lda, double beta, double *c,
                 int ldc) {
    cblas_dsyrk(CblasColMajor, CblasUpper, CblasTrans, n, k, alpha, a, lda, beta, c, ldc);
}

void pirls_dtrmm(int m, int n, const double *a, int lda, double *b, int ldb) {
    cblas_dtrmm(CblasColMajor, CblasRight, CblasUpper, CblasNoTrans, CblasNonUnit, m, n, 1, a, lda,
                b, ldb);
}

void pirls_dlauum(int n, double *a, int lda) {
    (void)LAPACKE_dlauum_work(LAPACK_COL_MAJOR, 'U', n, a, lda);
}

int pirls_dpstrf(int n, double *a, int lda, int *pivots, double tolerance, double *work) {
    int rank = 0;
    (void)LAPACKE_dpstrf_work(LAPACK_COL_MAJOR, 'U', n, a, lda, pivots, &rank, tolerance, work);
    return rank;
}
