/* Finding coordinates in which the dense system's matrix is well conditioned. */
#ifndef PIRLS_SYSTEMS_DENSE_COORDINATES_H
#define PIRLS_SYSTEMS_DENSE_COORDINATES_H

#include "systems/dense/matrix.h"

/* A round of pirls_whiten on the matrix, which spoils the factor. Eliminated levels are
 * among all the kin. The columns `apart`, which may be NULL, keep their coefficients. Evaluate
 * again if the transform has `changed`. */
pirls_status pirls_dense_whiten(pirls_model *model, pirls_kin nearest, pirls_kin furthest,
                                const bool *apart, bool *changed);

/* Whether a step would move a dropped column's coefficient. */
bool pirls_dense_has_dropped_source(const pirls_model *model);

#endif
