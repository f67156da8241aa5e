/* Work on any design that goes through its `product` and `expand`, a chunk of rows at a time, so
 * that scratch memory stays bounded. */
#ifndef PIRLS_GPU_CHUNKS_H
#define PIRLS_GPU_CHUNKS_H

#include "gpu/design.h"

/* The backend's `predict`. */
pirls_status pirls_gpu_predict(const pirls_gpu_problem *problem, const double *beta,
                               const double *root, pirls_gpu_span span, double *eta, double *square,
                               pirls_error *error);

#endif
