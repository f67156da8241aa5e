/* One panel takes one kernel. A wider matrix goes a chunk of rows at a time: the kernel for the
 * gradient packs them in BF16, at a quarter of the size of doubles, and another multiplies those.
 */
#include "gpu/dense/rough.h"

#include <math.h>
#include <sys/param.h>

#include "base/error.h"
#include "gpu/dense/plan.h"
#include "gpu/rowwise.h"

/* The card's memory moves a chunk in about this many seconds, which outweighs the launches. */
static const double CHUNK_SECONDS = 3e-4;

enum { ROWS_IN_WORDS = 4, PACK_COLUMNS = PIRLS_GPU_THREADS / 4 };

static int64_t ceiling(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

/* With each pirls_words as a double. */
static pirls_gpu_matrix packed_shape(const pirls_gpu_matrix *x) {
    return (pirls_gpu_matrix){.leading = ceiling(x->columns, PIRLS_GPU_PACKED_STEP) *
                                         PIRLS_GPU_PACKED_STEP,
                              .columns = x->columns,
                              .row_major = true};
}

static int64_t row_bytes(const pirls_gpu_matrix *x) {
    return packed_shape(x).leading * (int64_t)sizeof(double) / ROWS_IN_WORDS;
}

/* The chunks are of about one size. */
static int64_t chunk_rows(const pirls_gpu *gpu, const pirls_gpu_matrix *x, pirls_gpu_span span) {
    int64_t bytes = (int64_t)fmin(fmax(CHUNK_SECONDS * gpu->target.bandwidth, 0x1p24), 0x1p30);
    int64_t chunks = ceiling(MAX(span.count, 1) * row_bytes(x), bytes);
    return ceiling(MAX(span.count, 1), chunks * PIRLS_GPU_RUN) * PIRLS_GPU_RUN;
}

bool pirls_gpu_rough_has_room(pirls_gpu *gpu, const pirls_gpu_matrix *x, pirls_gpu_span span) {
    pirls_gpu_plan plan;
    if (pirls_gpu_plan_rough_whole(&gpu->target, x, &plan)) return true;
    size_t bytes = chunk_rows(gpu, x, span) * row_bytes(x);
    const pirls_buffer *own = &gpu->scratch[PIRLS_GPU_CHUNK];
    void *memory = NULL;
    return (own->memory && bytes <= own->capacity) ||
           (pirls_gpu_free_bytes(gpu->device) / 2 > bytes &&
            pirls_gpu_scratch(gpu, PIRLS_GPU_CHUNK, bytes, &memory, NULL) == PIRLS_OK);
}

/* The blocks that share the rows of each of some panels, or pairs. */
static int count_slices(const pirls_gpu *gpu, const pirls_gpu_plan *plan, int panels,
                        int64_t rows) {
    return (int)MIN(pirls_gpu_slices(gpu->target.processors, panels, rows),
                    ceiling(rows, (int64_t)plan->slots * PIRLS_GPU_TILE_ROWS));
}

static pirls_status queue_whole(const pirls_gpu_problem *problem, const pirls_gpu_plan *plan,
                                pirls_gpu_tile_args arguments, double *result, pirls_error *error) {
    const pirls_gpu_source source =
        pirls_gpu_plan_source(plan, &(pirls_gpu_columns){0}, problem->family);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(problem->gpu, &source, "pirls_rough_triangle", &kernel, error));
    pirls_gpu_gather_args gather = {
        .count = count_slices(problem->gpu, plan, 1, arguments.rows.span.count),
        .totals = PIRLS_GPU_TOTALS,
        .width = 8 * plan->groups,
        .columns = (int)arguments.x.columns,
        .with_totals = true,
        .with_gram = true,
        .flag_totals = 1U << PIRLS_GPU_FLAGS};
    gather.result = result;
    const pirls_gpu_shape shape = {gather.count, 1, 32 * plan->warps, plan->shared_bytes};
    return pirls_gpu_queue_parts(problem->gpu, kernel, shape, arguments, gather, 1, error);
}

/* Packs the span's rows, and adds their totals and gradient to `result`. */
static pirls_status queue_packing(const pirls_gpu_problem *problem, pirls_gpu_tile_args arguments,
                                  double *result, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    pirls_gpu_gradient_plan plan;
    if (pirls_gpu_plan_gradient(&gpu->target, &arguments.x, true, &plan)) {
        const pirls_gpu_source source = pirls_gpu_gradient_source(&plan, problem->family);
        return pirls_gpu_queue_gradient(gpu, &source, "pirls_gradient",
                                        pirls_gpu_gradient_shape(&plan), arguments, plan.parts,
                                        result, true, error);
    }
    enum { ETA, GRADIENT, WEIGHT, ARRAYS };
    const pirls_gpu_span span = arguments.rows.span;
    double *arrays[ARRAYS];
    PIRLS_TRY(pirls_gpu_row_arrays(gpu, span, ARRAYS, arrays, error));
    PIRLS_TRY(problem->design->product(problem, span, arguments.beta, arrays[ETA], error));
    PIRLS_TRY(pirls_gpu_terms(problem, &arguments.rows, arrays[ETA], arrays[GRADIENT],
                              arrays[WEIGHT], result, true, error));
    arguments.gradient = arrays[GRADIENT];
    arguments.weight = arrays[WEIGHT];
    int64_t across = ceiling(arguments.x.columns, PACK_COLUMNS);
    int64_t parts =
        ceiling(pirls_gpu_spread(gpu, span.count * arguments.x.columns / 16 + 1).blocks, across);
    const pirls_gpu_source source = pirls_gpu_pack_source();
    return pirls_gpu_queue_gradient(gpu, &source, "pirls_pack",
                                    (pirls_gpu_shape){across, parts, PIRLS_GPU_THREADS, 0},
                                    arguments, (int)parts, result, true, error);
}

/* Every chunk adds to the same parts. `result` is on the card. */
static pirls_status queue_chunks(const pirls_gpu_problem *problem, pirls_gpu_tile_args arguments,
                                 double *result, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_gpu_span whole = arguments.rows.span;
    const int64_t rows = chunk_rows(gpu, &arguments.x, whole);
    pirls_gpu_tile_args products = {.x = packed_shape(&arguments.x)};
    products.x.values = arguments.kept = gpu->scratch[PIRLS_GPU_CHUNK].memory;
    pirls_gpu_plan plan;
    pirls_gpu_plan_rough_pairs(&gpu->target, &products.x, &plan);
    const pirls_gpu_source source = pirls_gpu_plan_source(&plan, &(pirls_gpu_columns){0}, NULL);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_rough_rectangle", &kernel, error));

    int width = 8 * plan.groups, panels = (int)ceiling(products.x.columns, width),
        pairs = panels * (panels + 1) / 2;
    int slices = count_slices(gpu, &plan, pairs, rows / ROWS_IN_WORDS);
    size_t part = (PIRLS_GPU_TOTALS + width * (width + 1)) * sizeof(double);
    void *parts = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_DESIGN, part * pairs * slices, &parts, error));
    products.parts = parts;
    for (int64_t done = 0; done < whole.count; done += rows) {
        arguments.rows.span = pirls_gpu_chunk(whole, done, rows);
        PIRLS_TRY(queue_packing(problem, arguments, result, error));
        products.rows.span =
            (pirls_gpu_span){0, ceiling(arguments.rows.span.count, ROWS_IN_WORDS), 1};
        products.continues = done > 0;
        pirls_gpu_launch(gpu, kernel,
                         (pirls_gpu_shape){pairs, slices, 32 * plan.warps, plan.shared_bytes},
                         &products, sizeof products);
    }
    pirls_gpu_gather(gpu,
                     (pirls_gpu_gather_args){.parts = parts,
                                             .result = result,
                                             .count = slices,
                                             .totals = PIRLS_GPU_TOTALS,
                                             .width = width,
                                             .columns = (int)products.x.columns,
                                             .with_gram = true,
                                             .pairs = 2},
                     pairs);
    return PIRLS_OK;
}

pirls_status pirls_gpu_pass_rough(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                  const pirls_gpu_columns *columns, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_gpu_tile_args arguments = {.x = columns->x, .rows = pass->rows, .beta = pass->beta};
    pirls_gpu_plan plan;
    if (pirls_gpu_plan_rough_whole(&gpu->target, &columns->x, &plan))
        return queue_whole(problem, &plan, arguments, pass->result, error);

    int64_t p = columns->x.columns, size = PIRLS_GPU_TOTALS + p + p * p;
    void *result = pass->result;
    if (result != gpu->scratch[PIRLS_GPU_GRAM].memory)
        PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_RESULT, size * sizeof(double), &result, error));
    pirls_gpu_copy(gpu, result, NULL, PIRLS_GPU_TOTALS + p);
    PIRLS_TRY(queue_chunks(problem, arguments, result, error));
    if (result != pass->result) pirls_gpu_copy(gpu, pass->result, result, size);
    return PIRLS_OK;
}
