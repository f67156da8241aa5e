/* Work on any design that goes through its `product` and `expand`, a chunk of rows at a time, so
 * that scratch memory stays bounded. */
#ifndef PIRLS_GPU_CHUNKS_H
#define PIRLS_GPU_CHUNKS_H

#include "gpu/design.h"

/* Queues |x root|^2 for at most pirls_gpu_chunk_rows rows, and a triangle on the device. */
pirls_status pirls_gpu_expanded_squares(const pirls_gpu_problem *problem, pirls_gpu_span span,
                                        const double *root, double *out, pirls_error *error);

#endif
