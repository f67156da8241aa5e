# src/linalg/blas.h on the BLAS and LAPACK that SciPy ships.
from scipy.linalg cimport cython_blas as blas, cython_lapack as lapack


cdef extern from "linalg/blas.h":
    ctypedef bint flag "bool"


cdef char *operation(flag transpose) noexcept nogil:
    if transpose:
        return "T"
    return "N"


cdef public void pirls_dgemv(flag transpose, int m, int n, double alpha, const double *a, int lda,
                             const double *x, double beta, double *y) noexcept nogil:
    cdef int step = 1
    blas.dgemv(operation(transpose), &m, &n, &alpha, <double *>a, &lda, <double *>x, &step, &beta,
               y, &step)


cdef public void pirls_dsyrk(int n, int k, double alpha, const double *a, int lda, double beta,
                             double *c, int ldc) noexcept nogil:
    blas.dsyrk("U", "T", &n, &k, &alpha, <double *>a, &lda, &beta, c, &ldc)


cdef public void pirls_dtrmm(int m, int n, const double *a, int lda, double *b,
                             int ldb) noexcept nogil:
    cdef double one = 1
    blas.dtrmm("R", "U", "N", "N", &m, &n, &one, <double *>a, &lda, b, &ldb)


cdef public void pirls_dlauum(int n, double *a, int lda) noexcept nogil:
    cdef int info = 0
    lapack.dlauum("U", &n, a, &lda, &info)


cdef public int pirls_dpstrf(int n, double *a, int lda, int *pivots, double tolerance,
                             double *work) noexcept nogil:
    cdef int rank = 0, info = 0
    lapack.dpstrf("U", &n, a, &lda, pivots, &rank, &tolerance, work, &info)
    return rank
