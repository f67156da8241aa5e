/* Passes over a joint design, on the running part's backend against the reference. */
#ifndef PIRLS_TEST_JOINT_PASSES_H
#define PIRLS_TEST_JOINT_PASSES_H

#include "support/passes.h"

/* `beta` is in the caller's terms. */
pair open_joint_pair(const pirls_data *data, const pirls_family *family, pirls_response response,
                     const double *beta);

/* These assert agreement to rounding: for one pass, and for one of each kind. */
void compare_joint_sums(const pair *both, const pirls_point *point, pirls_stage stage,
                        const pirls_transform *transform);
void compare_joint_passes(const pair *both);

#endif
