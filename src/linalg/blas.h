/* The few BLAS and LAPACK routines that pirls uses. Each build supplies them from its own library.
 * Matrices are column-major, and symmetric and triangular ones are upper. Call them only while
 * pirls's own threads are idle. */
#ifndef PIRLS_BLAS_H
#define PIRLS_BLAS_H

#include <stdbool.h>

/* y = alpha op(A) x + beta y, for A of m by n. */
void pirls_dgemv(bool transpose, int m, int n, double alpha, const double *a, int lda,
                 const double *x, double beta, double *y);
/* C = alpha A'A + beta C, for A of k by n. */
void pirls_dsyrk(int n, int k, double alpha, const double *a, int lda, double beta, double *c,
                 int ldc);
/* B = B A, for B of m by n. */
void pirls_dtrmm(int m, int n, const double *a, int lda, double *b, int ldb);
/* A = A A', for a triangular A. */
void pirls_dlauum(int n, double *a, int lda);
/* Pivoted Cholesky, stopping at a pivot of `tolerance` or less. Returns the rank; `pivots` counts
 * from 1 and `work` has 2 n entries. */
int pirls_dpstrf(int n, double *a, int lda, int *pivots, double tolerance, double *work);

#endif
