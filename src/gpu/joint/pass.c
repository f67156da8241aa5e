/* The rows go a chunk at a time. One kernel evaluates them and leaves their weights, which others
 * then turn into matrices. */
#include "gpu/joint/pass.h"

#include <math.h>
#include <sys/param.h>

#include "base/error.h"
#include "gpu/joint/singly.h"
#include "gpu/joint/tally.h"
#include "gpu/rowwise.h"

/* The doubles that a chunk should keep for its rows, and the fewest and the most of a row's values
 * that it makes room for if they are summed singly. */
enum { CHUNK_VALUES = 1 << 25, FEWEST_KEPT = 4, MOST_KEPT = 64 };

/* Between polls. */
static const double CHUNK_SECONDS = 0.1;

typedef struct work {
    const pirls_gpu_problem *problem;
    const pirls_request *request;
    pirls_error *error;
    pirls_gpu_route route;
    pirls_gpu_columns columns;
    pirls_gpu_seating seating;
    pirls_gpu_joint_plan plan; /* of the kernel for the rows */
    pirls_cu_function kernel;
    pirls_gpu_joint_args args;
    int part; /* the values that each of its blocks sums */
    /* On the device: the sums of that kernel, and those of the products or the result. */
    double *totals, *sums;
} work;

static bool is_ladder(const work *w) { return w->request->kind == PIRLS_ASK_LADDER; }

static int64_t ceiling(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

static int products_of(const work *w) {
    return w->route.extras.width * (w->route.extras.width + 1) / 2;
}

static pirls_status reserve(const work *w, pirls_gpu_slot slot, int64_t count, double **values) {
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(w->problem->gpu, slot, count * sizeof(double), &memory, w->error));
    *values = memory;
    return PIRLS_OK;
}

/* Without tiles: the base's part of each eta, and for a ladder of its slope. */
static pirls_status multiply(const work *w, double *products) {
    const pirls_gpu_problem *problem = w->problem;
    const pirls_gpu_span span = w->args.rows.span;
    int etas = w->route.etas;
    for (int k = 0; k < (is_ladder(w) ? 2 : 1) * etas; k++, products += w->args.leading) {
        const double *vector = (k < etas ? w->args.beta : w->args.direction) +
                               (int64_t)(k % etas) * w->route.extras.width;
        if (w->route.extras.base && pirls_gpu_eta_is_stored(problem->whole->joint, k % etas))
            PIRLS_TRY(problem->design->product(problem, span, vector, products, w->error));
        else
            pirls_gpu_copy(problem->gpu, products, NULL, span.count);
    }
    return PIRLS_OK;
}

/* Leaves the rows' values from `low` up to `high`, and adds up their totals if they `count`. */
static pirls_status evaluate(work *w, int low, int high, bool count) {
    pirls_gpu *gpu = w->problem->gpu;
    const pirls_gpu_plan *tiles = &w->plan.tiles;
    const pirls_gpu_span span = w->args.rows.span;
    int64_t threads = 32 * (int64_t)tiles->warps;
    int64_t deep = w->route.tiled && !is_ladder(w) ? ceiling(w->route.etas, w->plan.lines) : 1;
    int64_t blocks =
        MIN(ceiling(span.count, threads), (int64_t)gpu->target.processors * w->plan.blocks);
    w->args.low = low;
    w->args.high = high;
    PIRLS_TRY(reserve(w, PIRLS_GPU_PARTIALS, blocks * w->part, &w->args.parts));
    pirls_gpu_launch(gpu, w->kernel, (pirls_gpu_shape){blocks, deep, threads, tiles->shared_bytes},
                     &w->args, sizeof w->args);
    const pirls_gpu_gather_args gather = {
        .parts = w->args.parts,
        .result = w->totals,
        .count = (int)blocks,
        .totals = w->part,
        .with_totals = true,
        .add = span.first > 0,
        .flag_totals = is_ladder(w) ? PIRLS_GPU_LADDER_FLAGS : 1U << PIRLS_GPU_FLAGS,
        .largest_totals = is_ladder(w) ? 1U << PIRLS_GPU_MOVEMENT : 0};
    if (count) pirls_gpu_gather(gpu, gather, 1);
    return PIRLS_OK;
}

static pirls_status add_products(const work *w) {
    pirls_gpu *gpu = w->problem->gpu;
    const pirls_gpu_span span = w->args.rows.span;
    pirls_gpu_joint_plan plan;
    pirls_cu_function kernel = NULL;
    const pirls_gpu_source source =
        pirls_gpu_plan_products(&gpu->target, &w->route, &w->columns, &plan);
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_joint_products", &kernel, w->error));
    pirls_gpu_products_args args = {.x = w->args.x,
                                    .extras = w->args.extras,
                                    .rows = w->args.rows,
                                    .weights = w->args.values,
                                    .leading = w->args.leading,
                                    .weight_count = w->route.weights,
                                    .shares = plan.shares};
    int64_t blocks = args.shares * ceiling(args.weight_count, 8LL * plan.rights);
    int64_t slices =
        MIN(pirls_gpu_slices((int64_t)gpu->target.processors * plan.blocks, blocks, span.count),
            ceiling(span.count, (int64_t)plan.tiles.slots * PIRLS_GPU_TILE_ROWS));
    int size = args.weight_count * products_of(w);
    slices = MIN(slices, ceiling(CHUNK_VALUES, size));
    PIRLS_TRY(reserve(w, PIRLS_GPU_PARTIALS, slices * size, &args.parts));
    pirls_gpu_launch(
        gpu, kernel,
        (pirls_gpu_shape){blocks, slices, 32 * plan.tiles.warps, plan.tiles.shared_bytes}, &args,
        sizeof args);
    pirls_gpu_gather(gpu,
                     (pirls_gpu_gather_args){.parts = args.parts,
                                             .result = w->sums,
                                             .count = (int)slices,
                                             .totals = size,
                                             .with_totals = true,
                                             .add = span.first > 0},
                     1);
    return PIRLS_OK;
}

/* The rows are evaluated again for each `kept` values, where there is no room for all. */
static pirls_status add_singly(work *w, const pirls_gpu_singly *chunk, int kept) {
    int etas = w->route.etas, first = w->route.tiled ? etas : 0, end = etas + w->route.weights;
    PIRLS_TRY(pirls_gpu_singly_begin(chunk, w->error));
    for (int number = first, j = 0, k = 0; number < end; number++) {
        int at = (number - first) % kept;
        const double *values = w->args.values + at * w->args.leading;
        if (at == 0) PIRLS_TRY(evaluate(w, number, MIN(number + kept, end), number == first));
        if (number < etas) {
            PIRLS_TRY(pirls_gpu_singly_slope(chunk, number, values, w->error));
            continue;
        }
        PIRLS_TRY(pirls_gpu_singly_weight(chunk, j, k, values, w->error));
        PIRLS_TRY(pirls_gpu_flush(w->problem->gpu, w->error));
        if (j++ == k) k++, j = w->route.diagonal ? k : 0;
    }
    return PIRLS_OK;
}

/* A chunk's arrays: any products, then a spare one and the extra columns, and then its values. */
static int product_arrays(const work *w) {
    return w->route.tiled ? 0 : (is_ladder(w) ? 2 : 1) * w->route.etas;
}

static int fixed_arrays(const work *w) {
    const pirls_gpu_extras *extras = &w->route.extras;
    return product_arrays(w) + (w->route.singly ? 1 + extras->width - extras->base : 0);
}

static int value_arrays(const work *w) {
    return w->route.weights + (w->route.singly && !w->route.tiled ? w->route.etas : 0);
}

static pirls_status add_chunk(work *w, pirls_gpu_span span) {
    int64_t leading = ceiling(span.count, PIRLS_GPU_TILE_ROWS) * PIRLS_GPU_TILE_ROWS;
    int fixed = fixed_arrays(w), kept = value_arrays(w), etas = w->route.etas;
    if (w->route.singly) kept = (int)MIN(kept, MAX(CHUNK_VALUES / leading - fixed, FEWEST_KEPT));
    double *arrays = NULL;
    PIRLS_TRY(reserve(w, PIRLS_GPU_PER_ROW, (fixed + kept) * leading + 1, &arrays));
    w->args.rows.span = span;
    w->args.leading = leading;
    w->args.products = arrays;
    w->args.values = arrays + fixed * leading;
    PIRLS_TRY(w->route.tiled ? PIRLS_OK : multiply(w, arrays));
    if (!w->route.singly) {
        PIRLS_TRY(evaluate(w, etas, etas + kept, true));
        return kept ? add_products(w) : PIRLS_OK;
    }
    double *spare = arrays + product_arrays(w) * leading;
    const pirls_gpu_singly chunk = {w->problem,      w->request,   &w->route,
                                    &w->seating,     w->args.rows, spare,
                                    spare + leading, leading,      w->sums};
    return add_singly(w, &chunk, kept);
}

static pirls_status add_chunks(work *w, pirls_gpu_span whole) {
    const pirls_gpu_problem *problem = w->problem;
    const pirls_gpu_route *route = &w->route;
    const pirls_gpu_target *target = &problem->gpu->target;
    double seconds = (route->row_seconds + route->gram_seconds) / (double)problem->whole->rows *
                     (target->tensor ? 1 : 2 * pirls_gpu_slowness(target));
    int arrays =
        fixed_arrays(w) + (route->singly ? MIN(value_arrays(w), MOST_KEPT) : route->weights);
    double most = fmin(CHUNK_SECONDS / seconds * (route->singly ? value_arrays(w) : 1),
                       arrays ? (double)CHUNK_VALUES / arrays : (double)whole.count);
    int64_t chunks = ceiling(whole.count, (int64_t)fmax(most, PIRLS_GPU_RUN));
    int64_t rows = ceiling(whole.count, chunks * PIRLS_GPU_RUN) * PIRLS_GPU_RUN;
    double queued = 0;
    for (int64_t done = 0; done < whole.count; done += w->args.rows.span.count) {
        pirls_gpu_span span = pirls_gpu_chunk(whole, done, rows);
        if (route->singly && route->extras.base && problem->design->panel)
            span = problem->design->panel(problem, whole, span);
        PIRLS_TRY(add_chunk(w, span));
        if ((queued += seconds * (double)span.count) < CHUNK_SECONDS) continue;
        PIRLS_TRY(pirls_gpu_flush(problem->gpu, w->error));
        queued = 0;
    }
    return PIRLS_OK;
}

static pirls_status publish(const work *w, int64_t size, double *result) {
    pirls_gpu *gpu = w->problem->gpu;
    int p = w->seating.p;
    if (w->route.singly) pirls_gpu_copy(gpu, result, w->sums, size);
    pirls_gpu_copy(gpu, result, w->totals, is_ladder(w) ? w->part : PIRLS_GPU_TOTALS);
    if (is_ladder(w) || !w->route.tiled) return PIRLS_OK;
    pirls_gpu_place_args args = {.seats = w->seating.sent,
                                 .sums = w->totals + PIRLS_GPU_TOTALS,
                                 .out = result + PIRLS_GPU_TOTALS,
                                 .pitch = 8LL * w->plan.tiles.groups,
                                 .p = p,
                                 .rows = {0, p},
                                 .j = -1,
                                 .diagonal = w->route.diagonal};
    PIRLS_TRY(pirls_gpu_place(gpu, args, w->error));
    if (w->route.singly || !w->route.weights) return PIRLS_OK;
    args.sums = w->sums;
    args.out += p;
    args.pitch = products_of(w);
    args.columns = args.rows;
    return pirls_gpu_place(gpu, args, w->error);
}

static void send_arrays(work *w) {
    const pirls_gpu_problem *problem = w->problem;
    const pirls_joint *joint = problem->whole->joint;
    const pirls_gpu_array *sent = pirls_gpu_send(
        problem->gpu, problem->arrays, (joint->count + joint->column_count) * sizeof *sent);
    w->args.columns = sent + joint->count;
    for (int k = 0; k < joint->count && !w->request->point.skip_offset; k++)
        if (problem->arrays[k].values) w->args.offsets = sent;
}

/* Queues the finding of what the rows share. */
static pirls_status keep_shared(work *w, const pirls_gpu_source *source) {
    pirls_gpu *gpu = w->problem->gpu;
    const pirls_request *request = w->request;
    int etas = w->route.etas;
    double constants[2 * PIRLS_MAX_PREDICTORS] = {0};
    for (int k = 0; k < etas; k++) {
        const pirls_gpu_range range = pirls_gpu_eta_range(w->problem->whole->joint, request, k);
        for (int j = range.first; j < range.end; j++) {
            constants[k] += request->point.beta[j];
            constants[etas + k] += is_ladder(w) ? request->direction[j] : 0;
        }
    }
    w->args.constants = pirls_gpu_send(gpu, constants, sizeof constants);
    w->args.responses = w->route.shared & PIRLS_READS_Y ? w->problem->counted : 1;
    int64_t pitch = MAX(request->rungs, 1) * w->args.responses;
    PIRLS_TRY(reserve(w, PIRLS_GPU_KEPT, pitch * pirls_likelihood_parted(gpu->family).kept,
                      &w->args.kept));
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, source, "pirls_joint_keep", &kernel, w->error));
    if (request->stage.mode == PIRLS_STAGE_FIT)
        pirls_gpu_launch(gpu, kernel, pirls_gpu_spread(gpu, pitch), &w->args, sizeof w->args);
    return PIRLS_OK;
}

static pirls_status run(work *w, pirls_gpu_rows rows, double *result) {
    pirls_gpu *gpu = w->problem->gpu;
    const pirls_gpu_route *route = &w->route;
    const pirls_gpu_source source =
        pirls_gpu_plan_rows(&gpu->target, route, &w->columns, gpu->family, is_ladder(w), &w->plan);
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source,
                               is_ladder(w) ? "pirls_joint_ladder" : "pirls_joint_pass", &w->kernel,
                               w->error));
    int padded = (int)ceiling(route->etas, w->plan.lines) * w->plan.lines;
    PIRLS_TRY(pirls_gpu_seat_all(w->problem, w->request, route,
                                 route->tiled ? w->columns.ranks : NULL, padded, &w->seating,
                                 w->error));
    w->args = (pirls_gpu_joint_args){.x = w->columns.x,
                                     .extras = w->seating.extras,
                                     .rows = rows,
                                     .beta = w->seating.beta,
                                     .direction = w->seating.direction,
                                     .diagonal = route->diagonal,
                                     .rungs = (int)w->request->rungs};
    send_arrays(w);
    if (route->shared) PIRLS_TRY(keep_shared(w, &source));
    w->part = is_ladder(w) ? PIRLS_GPU_LADDER_TOTALS
                           : PIRLS_GPU_TOTALS + padded * 8 * w->plan.tiles.groups;
    int64_t p = w->seating.p;
    int64_t size = route->singly    ? PIRLS_GPU_TOTALS + p * (route->weights ? p + 1 : 1)
                   : route->weights ? (int64_t)route->weights * products_of(w)
                                    : 0;
    PIRLS_TRY(reserve(w, PIRLS_GPU_RESULT, w->part + size, &w->totals));
    w->sums = w->totals + w->part;
    if (route->singly) pirls_gpu_copy(gpu, w->sums, NULL, size);
    PIRLS_TRY(add_chunks(w, rows.span));
    return publish(w, size, result);
}

pirls_status pirls_gpu_joint_pass(const pirls_gpu_problem *problem, const pirls_request *request,
                                  pirls_gpu_rows rows, double *result, pirls_error *error) {
    work w = {.problem = problem, .request = request, .error = error};
    if (!request->point.intercept_only) w.columns = problem->design->entries(problem);
    w.route = pirls_gpu_joint_route(problem->whole, problem->design, request, w.columns.x.single);
    w.route.shared = pirls_gpu_shared_inputs(problem, request);
    pirls_status status = run(&w, pirls_gpu_tallied_rows(problem, request, rows), result);
    pirls_free(w.seating.seats);
    return status;
}
