/* What a fit by the wide system holds in place of a covariance. */
#ifndef PIRLS_FIT_WIDE_DESCRIBE_H
#define PIRLS_FIT_WIDE_DESCRIBE_H

#include "results/results.h"
#include "systems/model.h"

/* Gives the fit its ridge, and what stands in for a covariance. The model is evaluated in the
 * weights of that. */
pirls_status pirls_wide_describe(pirls_model *model, pirls_fit *fit);

#endif
