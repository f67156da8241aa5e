/* Comparing two fits of which at least one has several predictors. */
#ifndef PIRLS_FIT_JOINT_NESTING_H
#define PIRLS_FIT_JOINT_NESTING_H

#include "results/results.h"

/* Fails unless the larger's family is the smaller's, or has it within it or as a limit. */
pirls_status pirls_joint_check_families(const pirls_fit *smaller, const pirls_fit *larger,
                                        pirls_error *error);

/* pirls_nesting_check for each of the smaller's predictors. */
pirls_status pirls_joint_check_nesting(pirls_context *context, const pirls_fitted *smaller,
                                       const pirls_fitted *larger, pirls_backend backend,
                                       pirls_error *error);

#endif
