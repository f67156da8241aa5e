/* What a fit by the wide system holds in place of a covariance. */
#ifndef PIRLS_FIT_WIDE_DESCRIBE_H
#define PIRLS_FIT_WIDE_DESCRIBE_H

#include "results/results.h"
#include "systems/model.h"

/* Gives the fit what is needed to solve for a covariance later. `cost` gets what
 * the penalty takes from the edf. The model is evaluated in the weights of the covariance. */
pirls_status pirls_wide_describe(pirls_model *model, pirls_fit *fit, double *cost);

#endif
