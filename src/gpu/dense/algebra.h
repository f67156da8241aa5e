/* Queues the kernels of kernels/algebra.cu. */
#ifndef PIRLS_GPU_ALGEBRA_H
#define PIRLS_GPU_ALGEBRA_H

#include "gpu/driver/module.h"

typedef enum pirls_gpu_operation {
    PIRLS_GPU_PRODUCT,
    PIRLS_GPU_EXPAND,
    PIRLS_GPU_MULTIPLY,
    PIRLS_GPU_SQUARES
} pirls_gpu_operation;

pirls_status pirls_gpu_algebra(pirls_gpu *gpu, pirls_gpu_operation operation,
                               pirls_gpu_matrix_args arguments, pirls_error *error);

#endif
