/* Launching the tile kernels: X'g and X'WX, with or without the row math fused in. */
#include "base/error.h"
#include "gpu/dense/plan.h"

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

pirls_status pirls_gpu_queue_parts(pirls_gpu *gpu, pirls_cu_function kernel, pirls_gpu_shape shape,
                                   pirls_gpu_tile_args arguments, pirls_gpu_gather_args gather,
                                   int panels, pirls_error *error) {
    size_t part = (gather.totals + gather.width * (gather.width + 1)) * sizeof(double);
    void *parts = NULL;
    PIRLS_TRY(
        pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS, part * panels * gather.count, &parts, error));
    gather.parts = arguments.parts = parts;
    pirls_gpu_launch(gpu, kernel, shape, &arguments, sizeof arguments);
    pirls_gpu_gather(gpu, gather, panels);
    return PIRLS_OK;
}

pirls_status pirls_gpu_queue_gradient(pirls_gpu *gpu, const pirls_gpu_source *source,
                                      const char *name, pirls_gpu_shape shape,
                                      pirls_gpu_tile_args arguments, int parts, double *result,
                                      bool add, pirls_error *error) {
    pirls_gpu_gather_args gather = {.count = parts,
                                    .totals = PIRLS_GPU_TOTALS + (int)arguments.x.columns,
                                    .with_totals = true,
                                    .add = add,
                                    .flag_totals = 1U << PIRLS_GPU_FLAGS};
    gather.result = result;
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, source, name, &kernel, error));
    return pirls_gpu_queue_parts(gpu, kernel, shape, arguments, gather, 1, error);
}

/* Blocks of equal work run in waves of one a multiprocessor. This is the number of slices that ends
 * soonest, given that a block costs about 8 tiles to start, store and add up. */
int64_t pirls_gpu_slices(int64_t processors, int64_t panels, int64_t rows) {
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

/* Clusters do not fill the card evenly, so only the driver knows how many run at once. */
static pirls_status count_clusters(const pirls_gpu *gpu, pirls_cu_function kernel,
                                   const pirls_gpu_plan *plan, int64_t *count, pirls_error *error) {
    const pirls_cu_launch launch = {.grid = {gpu->target.processors, plan->cluster, 1},
                                    .block = {32 * plan->warps, 1, 1},
                                    .shared_bytes = plan->shared_bytes};
    int clusters = 0;
    unsigned result =
        gpu->device->driver->cuOccupancyMaxActiveClusters(&clusters, kernel, (const void *)&launch);
    *count = clusters > 0 ? clusters : 1;
    return pirls_gpu_check(gpu->device, result, "loading a kernel", error);
}

/* Queues a kernel in which several blocks share the rows of each panel or pair, and their sum. */
static pirls_status queue_tiles(tile_job *job, const pirls_gpu_plan *plan, bool pairs, int panels,
                                pirls_error *error) {
    pirls_gpu_source source = pirls_gpu_plan_source(plan, job->columns, job->family);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(job->gpu, &source, pairs ? "pirls_rectangle" : "pirls_triangle",
                               &kernel, error));
    int64_t rows = job->arguments.rows.span.count;
    int64_t slices = pirls_gpu_slices(job->gpu->target.processors, panels, rows);
    if (plan->cluster > 1) PIRLS_TRY(count_clusters(job->gpu, kernel, plan, &slices, error));
    int64_t most = ceiling(rows, (int64_t)plan->slots * PIRLS_GPU_TILE_ROWS);
    if (slices > most) slices = most;
    pirls_gpu_shape shape = {pairs ? panels : slices, pairs ? slices : panels, 32 * plan->warps,
                             plan->shared_bytes};
    pirls_gpu_gather_args gather = {.result = job->result,
                                    .count = (int)slices,
                                    .totals = PIRLS_GPU_TOTALS,
                                    .width = 8 * plan->groups,
                                    .columns = (int)job->columns->x.columns,
                                    .with_totals = job->family != NULL,
                                    .with_gram = job->arguments.gram != 0,
                                    .pairs = pairs,
                                    .add = job->add,
                                    .flag_totals = 1U << PIRLS_GPU_FLAGS};
    return pirls_gpu_queue_parts(job->gpu, kernel, shape, job->arguments, gather, panels, error);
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
        return queue_tiles(job, &triangle, false, 1, error);

    pirls_gpu_plan_panels(target, x, &triangle, &rectangle);
    if (job->family) (void)pirls_gpu_plan_cluster(target, x, &triangle);
    int panels = (int)ceiling(x->columns, 8LL * triangle.groups), pairs = panels * (panels - 1) / 2;
    PIRLS_TRY(queue_tiles(job, &triangle, false, panels, error));
    if (!job->arguments.gram) return PIRLS_OK;
    if (pairs > UINT16_MAX)
        return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                          "this card has too little shared memory for so many columns. Fix: use "
                          "fewer columns, or the cpu backend.");
    job->family = NULL;
    return queue_tiles(job, &rectangle, true, pairs, error);
}

pirls_status pirls_gpu_fused(const pirls_gpu_problem *problem, const pirls_gpu_columns *columns,
                             const pirls_gpu_pass *pass, bool add, pirls_error *error) {
    pirls_gpu_tile_args arguments = {.rows = pass->rows,
                                     .beta = pass->beta,
                                     .gram = pass->gram,
                                     .turns = pass->turns,
                                     .turn_count = pass->turn_count};
    return queue_job(
        &(tile_job){problem->gpu, columns, problem->family, arguments, pass->result, add}, error);
}

bool pirls_gpu_clusters(const pirls_gpu *gpu, const pirls_gpu_columns *columns) {
    pirls_gpu_plan plan;
    return !columns->loader && pirls_gpu_plan_cluster(&gpu->target, &columns->x, &plan);
}

/* NOLINTBEGIN(readability-non-const-parameter): the kernel writes the weights */
pirls_status pirls_gpu_clustered(const pirls_gpu_problem *problem, const pirls_gpu_columns *columns,
                                 const pirls_gpu_pass *pass, double *weight, bool add,
                                 pirls_error *error) {
    pirls_gpu_tile_args arguments = {
        .rows = pass->rows, .beta = pass->beta, .weight = weight, .kept = weight, .gram = true};
    return queue_job(
        &(tile_job){problem->gpu, columns, problem->family, arguments, pass->result, add}, error);
}
/* NOLINTEND(readability-non-const-parameter) */

pirls_status pirls_gpu_cross(pirls_gpu *gpu, const pirls_gpu_columns *columns, pirls_gpu_span span,
                             const double *gradient, const double *weight, double *result, bool add,
                             pirls_error *error) {
    pirls_gpu_tile_args arguments = {
        .rows = {.span = span}, .gradient = gradient, .weight = weight, .gram = weight != NULL};
    return queue_job(&(tile_job){gpu, columns, NULL, arguments, result, add}, error);
}
