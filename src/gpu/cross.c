/* Launching the tile kernels: X'g and X'WX, with or without the row math fused in. */
#include "base/error.h"
#include "gpu/plan.h"

enum { MOST_WAVES = 12 };

typedef struct tile_job {
    pirls_gpu *gpu;
    const pirls_gpu_columns *columns;
    const char *family;
    pirls_gpu_tile_args arguments;
    double *result;
    bool add;
} tile_job;

static int64_t ceiling(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

/* Queues a kernel in which `slices` blocks share the rows of each panel or pair, and their sum. */
static pirls_status queue_tiles(tile_job *job, const pirls_gpu_plan *plan, bool pairs, int panels,
                                int64_t slices, pirls_error *error) {
    int64_t most =
        ceiling(job->arguments.rows.span.count, (int64_t)plan->slots * PIRLS_GPU_TILE_ROWS);
    if (slices > most) slices = most;
    pirls_gpu_source source = pirls_gpu_plan_source(plan, job->columns, job->family);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(job->gpu, &source, pairs ? "pirls_rectangle" : "pirls_triangle",
                               &kernel, error));
    int width = 8 * plan->groups;
    size_t part = (PIRLS_GPU_TOTALS + width * (width + 1)) * sizeof(double);
    void *parts = NULL;
    PIRLS_TRY(
        pirls_gpu_scratch(job->gpu, PIRLS_GPU_PARTIALS, part * panels * slices, &parts, error));
    job->arguments.parts = parts;
    pirls_gpu_shape shape = {pairs ? panels : slices, pairs ? slices : panels, 32 * plan->warps,
                             plan->shared_bytes};
    pirls_gpu_launch(job->gpu, kernel, shape, &job->arguments, sizeof job->arguments);
    pirls_gpu_gather(job->gpu,
                     (pirls_gpu_gather_args){.parts = parts,
                                             .result = job->result,
                                             .count = (int)slices,
                                             .totals = PIRLS_GPU_TOTALS,
                                             .width = width,
                                             .columns = (int)job->columns->x.columns,
                                             .with_totals = job->family != NULL,
                                             .with_gram = job->arguments.gram != 0,
                                             .pairs = pairs,
                                             .add = job->add,
                                             .flag_totals = 1U << PIRLS_GPU_FLAGS},
                     panels);
    return PIRLS_OK;
}

/* Blocks of equal work run in waves of one a multiprocessor. This is the number of slices that ends
 * soonest, given that a block costs about 8 tiles to start, store and add up. */
static int64_t choose_slices(int64_t processors, int64_t panels, int64_t rows) {
    int64_t best = 1, soonest = INT64_MAX, tiles = ceiling(rows, PIRLS_GPU_TILE_ROWS);
    for (int64_t waves = 1; waves <= MOST_WAVES; waves++) {
        int64_t slices = waves * processors / panels;
        if (slices == 0) continue;
        int64_t time = waves * (ceiling(tiles, slices) + 8);
        if (time >= soonest - soonest / 50) continue;
        best = slices;
        soonest = time;
    }
    return best;
}

bool pirls_gpu_fuses(const pirls_gpu *gpu, const pirls_gpu_columns *columns) {
    pirls_gpu_plan plan;
    return pirls_gpu_plan_whole(&gpu->target, &columns->x, &plan);
}

static pirls_status queue_job(tile_job *job, pirls_error *error) {
    const pirls_gpu_target *target = &job->gpu->target;
    const pirls_gpu_matrix *x = &job->columns->x;
    job->arguments.x = *x;
    pirls_gpu_plan triangle, rectangle;
    if (pirls_gpu_plan_whole(target, x, &triangle))
        return queue_tiles(job, &triangle, false, 1, target->processors, error);

    pirls_gpu_plan_panels(target, x, &triangle, &rectangle);
    int64_t rows = job->arguments.rows.span.count;
    int panels = (int)ceiling(x->columns, 8LL * triangle.groups), pairs = panels * (panels - 1) / 2;
    PIRLS_TRY(queue_tiles(job, &triangle, false, panels,
                          choose_slices(target->processors, panels, rows), error));
    if (!job->arguments.gram) return PIRLS_OK;
    if (pairs > UINT16_MAX)
        return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                          "this card has too little shared memory for so many columns. Fix: use "
                          "fewer columns, or the cpu backend.");
    return queue_tiles(job, &rectangle, true, pairs, choose_slices(target->processors, pairs, rows),
                       error);
}

pirls_status pirls_gpu_fused(const pirls_gpu_problem *problem, const pirls_gpu_columns *columns,
                             const pirls_gpu_pass *pass, bool add, pirls_error *error) {
    pirls_gpu_tile_args arguments = {.rows = pass->rows, .beta = pass->beta, .gram = pass->gram};
    return queue_job(
        &(tile_job){problem->gpu, columns, problem->family, arguments, pass->result, add}, error);
}

pirls_status pirls_gpu_cross(pirls_gpu *gpu, const pirls_gpu_columns *columns, pirls_gpu_span span,
                             const double *gradient, const double *weight, double *result, bool add,
                             pirls_error *error) {
    pirls_gpu_tile_args arguments = {
        .rows = {.span = span}, .gradient = gradient, .weight = weight, .gram = weight != NULL};
    return queue_job(&(tile_job){gpu, columns, NULL, arguments, result, add}, error);
}
