/* From a Gram matrix to a factor that can be trusted. */
#ifndef PIRLS_CURVATURE_H
#define PIRLS_CURVATURE_H

#include "systems/dense/matrix.h"

/* Factors the latest evaluation, which has a Gram matrix. On the way it may settle the rank, pass
 * to a transform, and replace observed weights that are not positive definite by safe ones, each
 * with a new evaluation at the same coefficients. Columns that stay weak are left out. A rough
 * matrix of all the rows stands only `for_step`. */
pirls_status pirls_curvature_factor(pirls_model *model, bool for_step);

/* Evaluates again and factors with Levenberg-Marquardt damping, enough that the step changes eta by
 * about its own size at most. */
pirls_status pirls_curvature_damp(pirls_model *model);

#endif
