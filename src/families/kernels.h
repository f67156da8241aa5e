/* The built-in row code, compiled from kernels.inc once for each instruction set. */
#ifndef PIRLS_KERNELS_H
#define PIRLS_KERNELS_H

#include "families/family.h"
#include "families/host.h"

/* Running sums, one for each place in a block. */
typedef struct pirls_lanes {
    _Alignas(64) double deviance[PIRLS_BLOCK];
    double pearson[PIRLS_BLOCK], prior_weight[PIRLS_BLOCK];
} pirls_lanes;

typedef struct pirls_kernels {
    /* Fills in the functions for the code's distribution and link. */
    void (*bind)(pirls_host_code *code);
    /* pirls_stage_term for a block under PIRLS_STAGE_FIT without a barrier. `chosen` is the stage's
     * weight within `block`. Returns the flags. */
    unsigned (*terms)(const pirls_inputs *in, const pirls_block *block, const double *chosen,
                      double *restrict gradient, double *restrict weight,
                      pirls_lanes *restrict lanes);
} pirls_kernels;

/* The plain ones call libm. The last two exist only on x86-64. */
extern const pirls_kernels pirls_kernels_plain, pirls_kernels_portable, pirls_kernels_avx2,
    pirls_kernels_avx512;

#endif
