/* What passes take on a card, from its own figures. */
#ifndef PIRLS_GPU_PRICE_H
#define PIRLS_GPU_PRICE_H

#include "gpu/design.h"

/* The `cost` of a design that is one matrix. */
pirls_cost pirls_gpu_matrix_cost(const pirls_gpu_target *target, const pirls_data *data);

/* Takes the cost of any other design from a card like an H100 to this one. */
void pirls_gpu_reprice(const pirls_gpu_target *target, const pirls_data *data, pirls_cost *cost);

/* Replaces the target's rates by any that PIRLS_RATES gives. */
void pirls_gpu_assume_rates(pirls_gpu_target *target);

#endif
