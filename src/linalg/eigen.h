/* The eigenvalues and eigenvectors of a small symmetric matrix. */
#ifndef PIRLS_EIGEN_H
#define PIRLS_EIGEN_H

/* Takes a whole n by n matrix, and leaves in its columns the eigenvectors of `values`, which
 * decrease. `work` has 2 n entries. */
void pirls_eigen(int n, double *a, double *values, double *work);

#endif
