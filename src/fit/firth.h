/* Firth's penalty: the objective is the deviance minus log det X'WX, in the Fisher weights. */
#ifndef PIRLS_FIRTH_H
#define PIRLS_FIRTH_H

#include "pirls/newton.h"

/* Fails, naming it, on a family for which the penalty is not defined. */
pirls_status pirls_firth_check(const pirls_family *family, pirls_error *error);

/* Goes from the model's coefficients to the optimum, with the tolerance and limit of `newton`, and
 * leaves the model evaluated and factored there. The model's bounds, if any, must be equal ones. */
pirls_status pirls_firth_descend(pirls_model *model, pirls_newton *newton, double *objective);

#endif
