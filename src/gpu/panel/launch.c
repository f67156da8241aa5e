/* Queueing a panel's kernels, which are one module for any panel. */
#include <sys/param.h>

#include "gpu/panel/panel.h"

pirls_gpu_source pirls_gpu_panel_source(void) {
    return (pirls_gpu_source){.files = {"gpu/kernels/panel.h", "gpu/kernels/panel.cuh",
                                        "gpu/kernels/panel_layout.cu", "gpu/kernels/panel_sums.cu",
                                        "gpu/kernels/panel_maps.cu", "gpu/kernels/panel_scans.cu",
                                        "gpu/kernels/panel_unite.cu",
                                        "gpu/kernels/panel_solver.cu"}};
}

pirls_status pirls_gpu_panel_launch(pirls_gpu *gpu, const char *name, pirls_gpu_shape shape,
                                    const void *arguments, size_t bytes, pirls_error *error) {
    const pirls_gpu_source source = pirls_gpu_panel_source();
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, name, &kernel, error));
    pirls_gpu_launch(gpu, kernel, shape, arguments, bytes);
    return PIRLS_OK;
}

pirls_status pirls_gpu_panel_total(pirls_gpu *gpu, const char *name, int64_t count,
                                   const void *arguments, size_t bytes,
                                   pirls_gpu_panel_totals totals, pirls_error *error) {
    const pirls_gpu_shape shape = pirls_gpu_spread(gpu, MAX(count, 1));
    void *parts = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS,
                                sizeof(double) * totals.count * shape.blocks, &parts, error));
    *totals.parts = parts;
    PIRLS_TRY(pirls_gpu_panel_launch(gpu, name, shape, arguments, bytes, error));
    pirls_gpu_gather(gpu,
                     (pirls_gpu_gather_args){.parts = parts,
                                             .result = totals.result,
                                             .count = (int)shape.blocks,
                                             .totals = totals.count,
                                             .with_totals = true},
                     1);
    return PIRLS_OK;
}

pirls_status pirls_gpu_panel_add(pirls_gpu *gpu, const char *name, const void *arguments,
                                 size_t bytes, pirls_panel_finish_args finish, pirls_error *error) {
    int64_t pieces = howmany(finish.list.count, PIRLS_PANEL_PIECE);
    pirls_gpu_shape shape = {howmany(32 * pieces, PIRLS_GPU_THREADS), 1, PIRLS_GPU_THREADS, 0};
    PIRLS_TRY(pirls_gpu_panel_launch(gpu, name, shape, arguments, bytes, error));
    shape = pirls_gpu_spread(gpu, finish.list.levels);
    shape.blocks = MAX(shape.blocks, howmany(pieces, PIRLS_GPU_THREADS));
    return pirls_gpu_panel_launch(gpu, "pirls_panel_finish", shape, &finish, sizeof finish, error);
}
