/* A design that is one matrix. */
#include <math.h>

#include "base/error.h"
#include "gpu/dense/algebra.h"
#include "gpu/dense/factor.h"
#include "gpu/dense/plan.h"

/* An H100's: bytes a second from its memory and from the host's, FP64 operations a second, and the
 * seconds of a call that does nothing. */
static const double BANDWIDTH = 2.8e12, UPLOAD = 2e10, RATE = 4.8e13, LATENCY = 3e-5;

typedef struct dense {
    pirls_gpu_columns columns;
    void *copy; /* NULL if the matrix is the caller's own */
} dense;

pirls_cost pirls_gpu_dense_cost(double rows, double columns, double row_bytes, double uploaded) {
    double read = rows * (row_bytes + sizeof(double)) / BANDWIDTH;
    double products = rows * columns * (columns + 48) / RATE;
    /* Past one cluster of panels, eta takes a reading of its own. */
    double eta = columns > PIRLS_GPU_WIDEST_CLUSTER ? read : 0;
    return (pirls_cost){.setup = uploaded / UPLOAD,
                        .gram_pass = LATENCY + eta + fmax(read, products),
                        .gradient_pass = LATENCY + read,
                        .factor = pirls_gpu_factor_cost(columns)};
}

static pirls_cost dense_cost(const pirls_data *data) {
    double rows = (double)data->rows;
    double row_bytes = (double)pirls_type_bytes(data->blocks->values.type, data->columns);
    return pirls_gpu_dense_cost(rows, (double)data->columns, row_bytes,
                                data->on_device ? 0 : rows * row_bytes);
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

/* Queues a kernel of which each of `parts` blocks, or clusters, writes totals and a gradient. */
static pirls_status queue_gradient(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                   pirls_gpu_source source, const char *name, pirls_gpu_shape shape,
                                   int parts, pirls_error *error) {
    pirls_gpu_tile_args arguments = {
        .x = columns_of(problem)->x, .rows = pass->rows, .beta = pass->beta};
    pirls_gpu_gather_args gather = {.result = pass->result,
                                    .count = parts,
                                    .totals = PIRLS_GPU_TOTALS + (int)arguments.x.columns,
                                    .with_totals = true,
                                    .flag_totals = 1U << PIRLS_GPU_FLAGS};
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(problem->gpu, &source, name, &kernel, error));
    return pirls_gpu_queue_parts(problem->gpu, kernel, shape, arguments, gather, 1, error);
}

static pirls_status dense_pass(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                               pirls_error *error) {
    const pirls_gpu_columns *columns = columns_of(problem);
    if (pass->sparing) {
        pirls_gpu_shape shape = pirls_gpu_spread(problem->gpu, pass->rows.span.count);
        return queue_gradient(problem, pass, pirls_gpu_events_source(problem->family),
                              "pirls_events", shape, (int)shape.blocks, error);
    }
    if (pirls_gpu_fuses(problem->gpu, columns))
        return pirls_gpu_fused(problem, columns, pass, false, error);
    pirls_gpu_gradient_plan plan;
    if (pass->gram || !pirls_gpu_plan_gradient(&problem->gpu->target, &columns->x, &plan))
        return pirls_gpu_pass_wide(problem, pass, columns, error);
    pirls_gpu_shape shape = {plan.parts * plan.cluster, 1, PIRLS_GPU_THREADS, plan.shared_bytes};
    return queue_gradient(problem, pass, pirls_gpu_gradient_source(&plan, problem->family),
                          "pirls_gradient", shape, plan.parts, error);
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
