/* Gram matrices that are not formed in doubles. With an exact gradient, such a matrix changes how
 * fast the steps converge, and not where. At the first sign that one will not do, the fit goes on
 * in doubles for good. */
#ifndef PIRLS_SYSTEMS_DENSE_ROUGH_H
#define PIRLS_SYSTEMS_DENSE_ROUGH_H

#include "systems/dense/matrix.h"

/* pirls_dense_pass, whose Gram matrix is rough if it may be, and is wanted so or is a subsample's.
 */
pirls_status pirls_rough_pass(pirls_model *model, bool gram);

static inline void pirls_rough_give_up(pirls_model *model) { model->roughness = 1; }

/* Factors the latest one, and sets the roughness. Returns false if it gives up. */
bool pirls_rough_factor(pirls_model *model);

#endif
