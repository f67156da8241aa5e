/* A pass over a matrix whose Gram matrix is formed in TF32 or BF16. All else is in doubles. */
#ifndef PIRLS_GPU_ROUGH_H
#define PIRLS_GPU_ROUGH_H

#include "gpu/design.h"

/* Whether there is memory for it, which it takes. */
bool pirls_gpu_rough_has_room(pirls_gpu *gpu, const pirls_gpu_matrix *x, pirls_gpu_span span);

pirls_status pirls_gpu_pass_rough(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                  const pirls_gpu_columns *columns, pirls_error *error);

#endif
