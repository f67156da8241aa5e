/* linalg/blas.h on the BLAS and LAPACK that R uses. */
#define USE_FC_LEN_T
#include "linalg/blas.h"

#include <R_ext/BLAS.h>
#include <R_ext/Lapack.h>

static const double one = 1;

static const char *operation(bool transpose) { return transpose ? "T" : "N"; }

/* clang-format off */
void pirls_dgemv(bool transpose, int m, int n, double alpha, const double *a, int lda,
                 const double *x, double beta, double *y) {
    const int step = 1;
    F77_CALL(dgemv)(operation(transpose), &m, &n, &alpha, a, &lda, x, &step, &beta, y, &step FCONE);
}

void pirls_dsyrk(int n, int k, double alpha, const double *a, int lda, double beta, double *c,
                 int ldc) {
    F77_CALL(dsyrk)("U", "T", &n, &k, &alpha, a, &lda, &beta, c, &ldc FCONE FCONE);
}

void pirls_dtrmm(int m, int n, const double *a, int lda, double *b, int ldb) {
    F77_CALL(dtrmm)("R", "U", "N", "N", &m, &n, &one, a, &lda, b, &ldb FCONE FCONE FCONE FCONE);
}

void pirls_dlauum(int n, double *a, int lda) {
    int info = 0;
    F77_CALL(dlauum)("U", &n, a, &lda, &info FCONE);
}

int pirls_dpstrf(int n, double *a, int lda, int *pivots, double tolerance, double *work) {
    int rank = 0, info = 0;
    F77_CALL(dpstrf)("U", &n, a, &lda, pivots, &rank, &tolerance, work, &info FCONE);
    return rank;
}
/* clang-format on */
