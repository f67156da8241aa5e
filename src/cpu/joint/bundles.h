/* The Gram matrix of many predictors that all have the same columns, as a multinomial's do. Each
 * product of two columns is formed once, and is added under the weights of many pairs of etas side
 * by side. */
#ifndef PIRLS_CPU_JOINT_BUNDLES_H
#define PIRLS_CPU_JOINT_BUNDLES_H

#include "cpu/joint/layout.h"

/* The doubles of the sums, or 0 if the layout is not one for bundles. */
int64_t pirls_bundles_length(const pirls_joint_layout *layout);
/* The bytes of scratch that adding needs. */
enum { PIRLS_BUNDLES_SCRATCH = sizeof(double) * (PIRLS_BUNDLE_WIDTH + 4) * PIRLS_MAX_PITCH };
/* Adds a tile whose terms have been found. */
void pirls_bundles_add(const pirls_joint_tile *in, double *sums);
/* Writes the upper triangle. */
void pirls_bundles_write(const pirls_joint_layout *layout, const double *sums, double *gram);

#endif
