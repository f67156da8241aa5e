/* Factoring the dense system's matrix. A backend that has kept the Gram matrix adds the penalty and
 * holds the factor, so only vectors cross. The host has a copy of one in doubles, for whatever the
 * backend cannot do. */
#ifndef PIRLS_SYSTEMS_DENSE_FACTOR_H
#define PIRLS_SYSTEMS_DENSE_FACTOR_H

#include "systems/dense/matrix.h"

/* Assembles the matrix, eliminates its levels, and calls pirls_cholesky_factor with the floors of
 * that `part`. */
void pirls_dense_factor(pirls_model *model, double shift, double least, double part);

#endif
