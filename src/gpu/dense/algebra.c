#include "gpu/dense/algebra.h"

#include "base/error.h"

pirls_status pirls_gpu_algebra(pirls_gpu *gpu, pirls_gpu_operation operation,
                               pirls_gpu_matrix_args arguments, pirls_error *error) {
    static const struct {
        const char *name;
        int rows; /* of a block */
    } kernels[] = {[PIRLS_GPU_PRODUCT] = {"pirls_product", 32},
                   [PIRLS_GPU_EXPAND] = {"pirls_expand", 32},
                   [PIRLS_GPU_MULTIPLY] = {"pirls_multiply", PIRLS_GPU_SQUARE},
                   [PIRLS_GPU_SQUARES] = {"pirls_squares", PIRLS_GPU_THREADS}};
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(
        pirls_gpu_plain_kernel(gpu, PIRLS_GPU_ALGEBRA, kernels[operation].name, &kernel, error));
    int rows = kernels[operation].rows;
    pirls_gpu_shape shape = {(arguments.span.count + rows - 1) / rows, 1, PIRLS_GPU_THREADS, 0};
    if (operation == PIRLS_GPU_MULTIPLY)
        shape.blocks_y = (arguments.x.columns + PIRLS_GPU_SQUARE - 1) / PIRLS_GPU_SQUARE;
    pirls_gpu_launch(gpu, kernel, shape, &arguments, sizeof arguments);
    return PIRLS_OK;
}
