/* The backend's functions for a problem that is open on a division. */
#ifndef PIRLS_GPU_DIVIDED_H
#define PIRLS_GPU_DIVIDED_H

#include "gpu/design.h"

static inline bool pirls_gpu_is_divided(const pirls_problem *problem) {
    return ((const pirls_gpu_problem *)problem->state)->division != NULL;
}

/* Only `pass`, `ladder`, `survey`, `likelihood` and `predict`. */
extern const pirls_backend_table pirls_gpu_divided;

#endif
