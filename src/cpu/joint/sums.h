/* The gradient and the Gram matrix of a joint design, added up in the arranged order. */
#ifndef PIRLS_CPU_JOINT_SUMS_H
#define PIRLS_CPU_JOINT_SUMS_H

#include "cpu/joint/layout.h"

/* The sums are the gradient; then a packed triangle for each pair of etas with the same dense
 * columns; then, if any other product is needed, a square that has it on one side or the other. If
 * they are `bundled`, the sums of bundles.h take the place of both. */
typedef struct pirls_joint_sums {
    const pirls_joint_layout *layout;
    bool has_gram, bundled;
    int64_t square, length;
    size_t scratch; /* bytes that adding needs */
} pirls_joint_sums;

pirls_joint_sums pirls_joint_sums_lay_out(const pirls_joint_layout *layout,
                                          const pirls_request *request);
/* Adds a tile whose terms have been found. */
void pirls_joint_sums_add(const pirls_joint_sums *shape, const pirls_joint_tile *in, double *sums);
/* Writes the gradient and, if there is one, the upper triangle of the Gram matrix. */
void pirls_joint_sums_write(const pirls_joint_sums *shape, const double *sums, double *gradient,
                            double *gram);

#endif
