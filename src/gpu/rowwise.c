#include "gpu/rowwise.h"

#include <math.h>

#include "base/error.h"
#include "families/family.h"
#include "gpu/driver/watchdog.h"

_Static_assert((int)PIRLS_GPU_SATURATED == PIRLS_LIKELIHOOD_SATURATED &&
                   (int)PIRLS_GPU_WHOLE == PIRLS_LIKELIHOOD_WHOLE &&
                   (int)PIRLS_GPU_THETA == PIRLS_LIKELIHOOD_THETA,
               "a part of the likelihood is its own sum");

static const struct {
    const char *kernel, *defines;
    pirls_gpu_gather_args parts;
} sums[] = {
    {"pirls_likelihood", "#define PIRLS_LIKELIHOOD 0\n", {.totals = PIRLS_GPU_LIKELIHOOD_TOTALS}},
    {"pirls_likelihood", "#define PIRLS_LIKELIHOOD 1\n", {.totals = PIRLS_GPU_LIKELIHOOD_TOTALS}},
    {"pirls_likelihood", "#define PIRLS_LIKELIHOOD 2\n", {.totals = PIRLS_GPU_LIKELIHOOD_TOTALS}},
    {"pirls_terms",
     "#define PIRLS_TERMS\n",
     {.totals = PIRLS_GPU_TOTALS,
      .width = 1,
      .with_gram = true,
      .flag_totals = 1U << PIRLS_GPU_FLAGS}},
    {"pirls_ladder",
     "#define PIRLS_LADDER\n",
     {.totals = PIRLS_GPU_LADDER_TOTALS,
      .flag_totals = PIRLS_GPU_LADDER_FLAGS,
      .largest_totals = 1U << PIRLS_GPU_MOVEMENT}},
    {"pirls_survey", NULL, {.totals = PIRLS_GPU_SURVEY_TOTALS}}};

pirls_status pirls_gpu_row_arrays(pirls_gpu *gpu, pirls_gpu_span span, int count, double **arrays,
                                  pirls_error *error) {
    int64_t length = (span.count + 31) / 32 * 32;
    void *memory = NULL;
    PIRLS_TRY(
        pirls_gpu_scratch(gpu, PIRLS_GPU_PER_ROW, count * length * sizeof(double), &memory, error));
    for (int k = 0; k < count; k++) arrays[k] = (double *)memory + k * length;
    return PIRLS_OK;
}

pirls_gpu_source pirls_gpu_sum_source(pirls_gpu_sum sum, const char *family) {
    if (sum == PIRLS_GPU_SURVEY) return (pirls_gpu_source){.files = {PIRLS_GPU_BASICS}};
    return (pirls_gpu_source){
        .family = family, .defines = sums[sum].defines, .files = {"gpu/kernels/rowwise.cu"}};
}

static pirls_status queue_sum(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                              pirls_gpu_rowwise_args arguments, double *result, bool add,
                              pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    pirls_gpu_source source = pirls_gpu_sum_source(sum, problem->family);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, sums[sum].kernel, &kernel, error));
    pirls_gpu_shape shape = pirls_gpu_spread(gpu, arguments.rows.span.count);
    void *parts = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS,
                                sizeof(double[PIRLS_GPU_LADDER_TOTALS]) * shape.blocks, &parts,
                                error));
    pirls_gpu_gather_args gather = sums[sum].parts;
    gather.parts = arguments.parts = parts;
    gather.result = result;
    gather.count = (int)shape.blocks;
    gather.columns = arguments.eta ? 0 : 1;
    gather.with_totals = true;
    gather.add = add;
    pirls_gpu_launch(gpu, kernel, shape, &arguments, sizeof arguments);
    pirls_gpu_gather(gpu, gather, 1);
    return PIRLS_OK;
}

pirls_status pirls_gpu_terms(const pirls_gpu_problem *problem, const pirls_gpu_rows *rows,
                             const double *eta, double *gradient, double *weight, double *result,
                             bool add, pirls_error *error) {
    pirls_gpu_rowwise_args arguments = {.rows = *rows};
    int64_t most = pirls_gpu_launch_rows(problem->gpu, PIRLS_GPU_ROW_OPERATIONS, rows->span.count);
    int64_t done = 0;
    do {
        if (done > 0) PIRLS_TRY(pirls_gpu_pause(problem->gpu, error));
        arguments.rows.span = pirls_gpu_chunk(rows->span, done, most);
        arguments.eta = eta + done;
        arguments.gradient = gradient ? gradient + done : NULL;
        arguments.weight = weight ? weight + done : NULL;
        PIRLS_TRY(queue_sum(problem, PIRLS_GPU_TERMS, arguments, result, add || done > 0, error));
    } while ((done += most) < rows->span.count);
    return PIRLS_OK;
}

/* The rows of one launch. A ladder evaluates the family at each rung, and a likelihood has
 * logarithms of gamma functions. */
static int64_t sum_rows(const pirls_gpu_problem *problem, pirls_gpu_sum sum, int64_t most) {
    int times = sum == PIRLS_GPU_LADDER ? PIRLS_GPU_RUNGS : sum < PIRLS_GPU_TERMS ? 4 : 1;
    return pirls_gpu_launch_rows(problem->gpu, times * PIRLS_GPU_ROW_OPERATIONS, most);
}

pirls_status pirls_gpu_sum_constant(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                                    pirls_gpu_rowwise_args arguments, double *result,
                                    pirls_error *error) {
    const pirls_gpu_span whole = arguments.rows.span;
    int64_t rows = sum_rows(problem, sum, whole.count), done = 0;
    do {
        if (done > 0) PIRLS_TRY(pirls_gpu_pause(problem->gpu, error));
        arguments.rows.span = pirls_gpu_chunk(whole, done, rows);
        PIRLS_TRY(queue_sum(problem, sum, arguments, result, done > 0, error));
    } while ((done += rows) < whole.count);
    return PIRLS_OK;
}

pirls_status pirls_gpu_sum_binary(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                                  pirls_gpu_rowwise_args arguments, double *result,
                                  pirls_error *error) {
    const int count = sums[sum].parts.totals + 2 * sums[sum].parts.width;
    double *of_one = result + count, zeros = (double)(problem->data->rows - problem->ones);
    for (int k = 0; k < 2; k++) {
        arguments.rows = (pirls_gpu_rows){
            .y = {pirls_gpu_send(problem->gpu, &(double){k}, sizeof(double)), PIRLS_FLOAT64},
            .span = {0, 1, 1},
            .call = arguments.rows.call};
        PIRLS_TRY(queue_sum(problem, sum, arguments, k ? of_one : result, false, error));
    }
    PIRLS_TRY(pirls_gpu_run(problem->gpu, error));
    for (int k = 0; k < count; k++)
        result[k] = sums[sum].parts.flag_totals >> k & 1
                        ? (unsigned)result[k] | (unsigned)of_one[k]
                        : zeros * result[k] + (double)problem->ones * of_one[k];
    return PIRLS_OK;
}

pirls_status pirls_gpu_sum_design(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                                  pirls_gpu_rowwise_args arguments, const double *beta,
                                  const double *direction, double *result, pirls_error *error) {
    const pirls_gpu_span whole = arguments.rows.span;
    int64_t rows = sum_rows(problem, sum, PIRLS_GPU_CHUNK_ROWS);
    for (int64_t done = 0; done < whole.count; done += rows) {
        if (done > 0) PIRLS_TRY(pirls_gpu_pause(problem->gpu, error));
        pirls_gpu_span span = arguments.rows.span = pirls_gpu_chunk(whole, done, rows);
        double *arrays[2] = {NULL, NULL};
        PIRLS_TRY(pirls_gpu_row_arrays(problem->gpu, span, direction ? 2 : 1, arrays, error));
        PIRLS_TRY(problem->design->product(problem, span, beta, arrays[0], error));
        if (direction)
            PIRLS_TRY(problem->design->product(problem, span, direction, arrays[1], error));
        arguments.eta = arrays[0];
        arguments.slope = arrays[1];
        PIRLS_TRY(queue_sum(problem, sum, arguments, result, done > 0, error));
    }
    return PIRLS_OK;
}

static void finish_scan(const double *maxima, unsigned shares, pirls_scan *scan) {
    scan->bad_row = scan->bad_column = -1;
    for (int64_t j = 0; j < scan->columns; j++) {
        scan->low[j] = INFINITY;
        scan->high[j] = -INFINITY;
        for (unsigned share = 0; share < shares; share++, maxima += 3) {
            scan->low[j] = fmin(scan->low[j], -maxima[0]);
            scan->high[j] = fmax(scan->high[j], maxima[1]);
            if (isinf(maxima[2]) || (scan->bad_row >= 0 && scan->bad_row <= -maxima[2])) continue;
            scan->bad_row = (int64_t)-maxima[2];
            scan->bad_column = scan->first_column + j;
        }
    }
}

pirls_status pirls_gpu_scan(const pirls_gpu_problem *problem, pirls_scan *scan,
                            pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_block *block = &problem->whole->blocks[scan->block];
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_plain_kernel(gpu, PIRLS_GPU_BASICS, "pirls_scan", &kernel, error));
    pirls_gpu_shape shape = pirls_gpu_spread(gpu, scan->rows);
    shape.blocks_y = 2 * (int64_t)shape.blocks / scan->columns + 1;
    shape.blocks = scan->columns;
    void *maxima = NULL;
    PIRLS_TRY(
        pirls_gpu_outbox(gpu, sizeof(double[3]) * shape.blocks * shape.blocks_y, &maxima, error));
    bool by_rows = block->kind == PIRLS_BLOCK_MATRIX && block->layout == PIRLS_ROW_MAJOR;
    pirls_gpu_scan_args arguments = {.values = {block->values.values, block->values.type},
                                     .down = by_rows ? block->leading : 1,
                                     .across = by_rows ? 1 : block->leading,
                                     .rows = scan->rows,
                                     .parts = maxima};
    arguments.start = scan->first_column * arguments.across;
    pirls_gpu_launch(gpu, kernel, shape, &arguments, sizeof arguments);
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    finish_scan(maxima, shape.blocks_y, scan);
    return PIRLS_OK;
}

enum {
    ROW_INPUTS = 3,
    ROW_OUTPUTS = 9,
    ROW_ARRAYS = ROW_INPUTS + ROW_OUTPUTS,
    ROW_CHUNK = 1 << 20
};

/* The canonical shell takes its arguments one by one, so it cannot go through the queue. */
static pirls_status launch_rows(pirls_gpu *gpu, pirls_cu_function kernel, long long count,
                                const double *params, double **arrays, pirls_error *error) {
    void *arguments[ROW_ARRAYS + 2] = {&count};
    for (int k = 0; k < ROW_ARRAYS; k++) arguments[k + (k < ROW_INPUTS ? 1 : 2)] = &arrays[k];
    arguments[1 + ROW_INPUTS] = (void *)params;
    pirls_gpu_shape shape = pirls_gpu_spread(gpu, count);
    const pirls_driver *driver = gpu->device->driver;
    unsigned result = driver->cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1, 0,
                                             gpu->stream, arguments, NULL);
    if (!result) result = driver->cuStreamSynchronize(gpu->stream);
    return pirls_gpu_check(gpu->device, result, "running a kernel", error);
}

pirls_status pirls_gpu_family_rows(pirls_gpu *gpu, const pirls_family *family,
                                   pirls_curvature curvature, const double *params, int64_t count,
                                   const double *const inputs[3], const pirls_rows *out,
                                   pirls_error *error) {
    const pirls_gpu_source source = {.family = pirls_family_source(family, curvature)};
    gpu->family = family;
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, pirls_family_kernel_name(family), &kernel, error));
    void *const outputs[ROW_OUTPUTS] = {out->mu,        out->grad_eta, out->w_fisher,
                                        out->w_hessian, out->w_solver, out->z_f,
                                        out->z_h,       out->dev,      out->flags};
    for (int64_t done = 0; done < count; done += ROW_CHUNK) {
        pirls_gpu_span span = pirls_gpu_chunk((pirls_gpu_span){0, count, 1}, done, ROW_CHUNK);
        double *arrays[ROW_ARRAYS];
        PIRLS_TRY(pirls_gpu_row_arrays(gpu, span, ROW_ARRAYS, arrays, error));
        for (int k = 0; k < ROW_INPUTS; k++)
            PIRLS_TRY(pirls_gpu_upload(gpu, arrays[k], inputs[k] + done,
                                       span.count * sizeof(double), error));
        PIRLS_TRY(launch_rows(gpu, kernel, span.count, params, arrays, error));
        for (int k = 0; k < ROW_OUTPUTS; k++) {
            size_t size = k < ROW_OUTPUTS - 1 ? sizeof(double) : sizeof *out->flags;
            if (outputs[k])
                PIRLS_TRY(pirls_gpu_download(gpu, (char *)outputs[k] + done * size,
                                             arrays[ROW_INPUTS + k], span.count * size, error));
        }
    }
    return PIRLS_OK;
}
