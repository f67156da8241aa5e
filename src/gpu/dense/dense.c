/* A design that is one matrix. */
#include "base/error.h"
#include "gpu/dense/algebra.h"
#include "gpu/dense/plan.h"
#include "gpu/dense/price.h"
#include "gpu/dense/rough.h"

typedef struct dense {
    pirls_gpu_columns columns;
    void *copy; /* NULL if the matrix is the caller's own */
} dense;

static pirls_cost dense_cost(const pirls_data *data) {
    return pirls_gpu_matrix_cost(&pirls_gpu_h100, data);
}

static void dense_release(const pirls_gpu_device *device, void *resident) {
    pirls_gpu_free(device, ((dense *)resident)->copy);
    pirls_free(resident);
}

/* Columns of the copy start on a multiple of 32 values, so a tile reads whole cache lines. */
static pirls_status copy_matrix(pirls_gpu *gpu, const pirls_data *data, dense *matrix,
                                pirls_error *error) {
    const pirls_block *block = data->blocks;
    pirls_gpu_matrix *x = &matrix->columns.x;
    size_t size = pirls_type_bytes(block->values.type, 1);
    size_t length = x->row_major ? block->width : data->rows;
    size_t lines = x->row_major ? data->rows : block->width;
    x->leading = x->row_major ? block->width : (data->rows + 31) / 32 * 32;
    PIRLS_TRY(pirls_gpu_alloc(gpu->device, lines * x->leading * size, &matrix->copy, error));
    x->values = matrix->copy;
    return pirls_gpu_upload_lines(gpu, matrix->copy, x->leading * size, block->values.values,
                                  block->leading * size, length * size, lines, error);
}

static pirls_status dense_upload(pirls_gpu *gpu, const pirls_data *data, void **resident,
                                 pirls_error *error) {
    const pirls_block *block = data->blocks;
    dense *matrix = pirls_alloc_zeros(1, sizeof *matrix);
    if (!matrix) return PIRLS_FAIL_MEMORY(error);
    matrix->columns.x = (pirls_gpu_matrix){.values = block->values.values,
                                           .leading = block->leading,
                                           .columns = block->width,
                                           .single = block->values.type == PIRLS_FLOAT32,
                                           .row_major = block->layout == PIRLS_ROW_MAJOR};
    pirls_status status = data->on_device ? PIRLS_OK : copy_matrix(gpu, data, matrix, error);
    if (status == PIRLS_OK)
        *resident = matrix;
    else
        dense_release(gpu->device, matrix);
    return status;
}

static const pirls_gpu_columns *columns_of(const pirls_gpu_problem *problem) {
    return &((const dense *)problem->resident)->columns;
}

static pirls_status dense_pass(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                               pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_gpu_columns *columns = columns_of(problem);
    const pirls_gpu_tile_args arguments = {.x = columns->x, .rows = pass->rows, .beta = pass->beta};
    if (pass->sparing) {
        const pirls_gpu_source source = pirls_gpu_events_source(problem->family);
        pirls_gpu_shape shape = pirls_gpu_spread(gpu, pass->rows.span.count);
        return pirls_gpu_queue_gradient(gpu, &source, "pirls_events", shape, arguments,
                                        (int)shape.blocks, pass->result, false, error);
    }
    if (pass->gram && pass->rough && pirls_gpu_rough_has_room(gpu, &columns->x, pass->rows.span))
        return pirls_gpu_pass_rough(problem, pass, columns, error);
    if (pirls_gpu_fuses(gpu, columns)) return pirls_gpu_fused(problem, columns, pass, false, error);
    pirls_gpu_gradient_plan plan;
    if (pass->gram || !pirls_gpu_plan_gradient(&gpu->target, &columns->x, false, &plan))
        return pirls_gpu_pass_wide(problem, pass, columns, error);
    const pirls_gpu_source source = pirls_gpu_gradient_source(&plan, problem->family);
    return pirls_gpu_queue_gradient(gpu, &source, "pirls_gradient", pirls_gpu_gradient_shape(&plan),
                                    arguments, plan.parts, pass->result, false, error);
}

static pirls_status dense_transformed(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                      const pirls_transform *transform, pirls_error *error) {
    return pirls_gpu_pass_transformed(problem, pass, columns_of(problem), transform, error);
}

static pirls_status dense_product(const pirls_gpu_problem *problem, pirls_gpu_span span,
                                  const double *beta, double *eta, pirls_error *error) {
    pirls_gpu_matrix_args arguments = {columns_of(problem)->x, span, beta, eta, 0};
    return pirls_gpu_algebra(problem->gpu, PIRLS_GPU_PRODUCT, arguments, error);
}

static pirls_status dense_cross(const pirls_gpu_problem *problem, pirls_gpu_span span,
                                const double *gradient, const double *weight, double *result,
                                pirls_error *error) {
    return pirls_gpu_cross(problem->gpu, columns_of(problem), span, gradient, weight, result, false,
                           error);
}

static pirls_status dense_expand(const pirls_gpu_problem *problem, pirls_gpu_span span, double *out,
                                 int64_t leading, pirls_error *error) {
    pirls_gpu_matrix_args arguments = {columns_of(problem)->x, span, NULL, out, leading};
    return pirls_gpu_algebra(problem->gpu, PIRLS_GPU_EXPAND, arguments, error);
}

static pirls_gpu_columns dense_entries(const pirls_gpu_problem *problem) {
    return *columns_of(problem);
}

const pirls_gpu_design pirls_gpu_dense_design = {
    .cost = dense_cost,
    .upload = dense_upload,
    .release = dense_release,
    .pass = dense_pass,
    .transformed = dense_transformed,
    .product = dense_product,
    .cross = dense_cross,
    .expand = dense_expand,
    .entries = dense_entries,
};
