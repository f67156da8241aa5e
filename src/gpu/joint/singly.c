#include "gpu/joint/singly.h"

#include <sys/param.h>

#include "base/error.h"

static pirls_status launch(pirls_gpu *gpu, const char *name, int64_t count, const void *arguments,
                           size_t bytes, pirls_error *error) {
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &PIRLS_GPU_JOINT_SMALL, name, &kernel, error));
    pirls_gpu_launch(gpu, kernel, pirls_gpu_spread(gpu, count), arguments, bytes);
    return PIRLS_OK;
}

static int64_t length_of(pirls_gpu_range range) { return range.end - range.first; }

pirls_status pirls_gpu_place(pirls_gpu *gpu, pirls_gpu_place_args args, pirls_error *error) {
    int64_t width = length_of(args.columns);
    return launch(gpu, width ? "pirls_place_gram" : "pirls_place_gradient",
                  length_of(args.rows) * MAX(width, 1), &args, sizeof args, error);
}

static double *extra_column(const pirls_gpu_singly *chunk, int column) {
    return chunk->extras + (column - chunk->route->extras.base) * chunk->leading;
}

pirls_status pirls_gpu_singly_begin(const pirls_gpu_singly *chunk, pirls_error *error) {
    const pirls_gpu_problem *problem = chunk->problem;
    const pirls_gpu_extras *extras = &chunk->route->extras;
    const double *changes = chunk->seating->changes;
    if (extras->width == extras->base) return PIRLS_OK;
    for (int j = extras->first_changed; j < extras->width; j++, changes += extras->width)
        PIRLS_TRY(problem->design->product(problem, chunk->rows.span, changes,
                                           extra_column(chunk, j), error));
    pirls_gpu_fill_args args = {*extras, chunk->rows, chunk->seating->changes, chunk->extras,
                                chunk->leading};
    return launch(problem->gpu, "pirls_joint_fill", chunk->rows.span.count, &args, sizeof args,
                  error);
}

static pirls_gpu_range coefficients_of(const pirls_gpu_singly *chunk, int eta) {
    return pirls_gpu_eta_range(chunk->problem->whole->joint, chunk->request, eta);
}

/* Whether the eta has a seat at any of these columns. */
static bool uses(const pirls_gpu_singly *chunk, int eta, pirls_gpu_range columns) {
    const pirls_gpu_range range = coefficients_of(chunk, eta);
    for (int k = 2 * range.first; k < 2 * range.end; k++) {
        const pirls_gpu_seat seat = chunk->seating->seats[k / 2][k % 2];
        if (seat.eta == eta && seat.column >= columns.first && seat.column < columns.end)
            return true;
    }
    return false;
}

/* Points `sums` at the gradient of the base's columns or of the extra ones, which is followed by
 * their Gram matrix if there is a `weight`. */
static pirls_status cross(const pirls_gpu_singly *chunk, pirls_gpu_range columns,
                          const double *gradient, const double *weight, const double **sums,
                          pirls_error *error) {
    const pirls_gpu_problem *problem = chunk->problem;
    const pirls_gpu_span span = chunk->rows.span;
    int64_t count = length_of(columns);
    void *result = NULL;
    PIRLS_TRY(pirls_gpu_scratch(
        problem->gpu, PIRLS_GPU_CHUNK,
        (PIRLS_GPU_TOTALS + count * (weight ? count + 1 : 1)) * sizeof(double), &result, error));
    *sums = (double *)result + PIRLS_GPU_TOTALS;
    if (columns.first < chunk->route->extras.base)
        return problem->design->cross(problem, span, gradient, weight, result, error);
    const pirls_gpu_columns extras = {
        .x = {.values = chunk->extras, .leading = chunk->leading, .columns = count}};
    return pirls_gpu_cross(problem->gpu, &extras, (pirls_gpu_span){0, span.count, 1}, gradient,
                           weight, result, false, error);
}

enum { BASE, EXTRAS, PARTS };

static pirls_gpu_range columns_of(const pirls_gpu_singly *chunk, int part) {
    const pirls_gpu_extras *extras = &chunk->route->extras;
    return part == BASE ? (pirls_gpu_range){0, extras->base}
                        : (pirls_gpu_range){extras->base, extras->width};
}

pirls_status pirls_gpu_singly_slope(const pirls_gpu_singly *chunk, int eta, const double *slope,
                                    pirls_error *error) {
    for (int part = 0; part < PARTS; part++) {
        pirls_gpu_place_args args = {.seats = chunk->seating->sent,
                                     .out = chunk->result + PIRLS_GPU_TOTALS,
                                     .rows = coefficients_of(chunk, eta),
                                     .down = columns_of(chunk, part),
                                     .j = eta};
        if (!uses(chunk, eta, args.down)) continue;
        PIRLS_TRY(cross(chunk, args.down, slope, NULL, &args.sums, error));
        PIRLS_TRY(pirls_gpu_place(chunk->problem->gpu, args, error));
    }
    return PIRLS_OK;
}

/* The products of the base with one extra column are a gradient, for the weight times that column.
 * `args.sums` is that of the weight alone, if it is known. */
static pirls_status add_lines(const pirls_gpu_singly *chunk, pirls_gpu_place_args args,
                              const double *weight, pirls_error *error) {
    pirls_gpu *gpu = chunk->problem->gpu;
    const pirls_gpu_extras *extras = &chunk->route->extras;
    args.down = columns_of(chunk, BASE);
    bool j_stored = uses(chunk, args.j, args.down), k_stored = uses(chunk, args.k, args.down);
    for (int column = extras->base; column < extras->width; column++) {
        args.across = (pirls_gpu_range){column, column + 1};
        if (!(j_stored && uses(chunk, args.k, args.across)) &&
            !(k_stored && uses(chunk, args.j, args.across)))
            continue;
        bool ones = column < extras->first_class;
        const pirls_gpu_times_args times = {weight, extra_column(chunk, column), chunk->spare,
                                            chunk->rows.span.count};
        if (!ones) PIRLS_TRY(launch(gpu, "pirls_times", times.count, &times, sizeof times, error));
        if (!ones || !args.sums)
            PIRLS_TRY(cross(chunk, args.down, ones ? weight : times.out, NULL, &args.sums, error));
        PIRLS_TRY(pirls_gpu_place(gpu, args, error));
    }
    return PIRLS_OK;
}

pirls_status pirls_gpu_singly_weight(const pirls_gpu_singly *chunk, int j, int k,
                                     const double *weight, pirls_error *error) {
    int64_t p = chunk->seating->p;
    const double *of_ones = NULL;
    pirls_gpu_place_args args = {.seats = chunk->seating->sent,
                                 .out = chunk->result + PIRLS_GPU_TOTALS + p,
                                 .p = p,
                                 .rows = coefficients_of(chunk, j),
                                 .columns = coefficients_of(chunk, k),
                                 .j = j,
                                 .k = k};
    for (int part = EXTRAS; part >= BASE; part--) {
        const double *sums = NULL;
        args.down = args.across = columns_of(chunk, part);
        if (!uses(chunk, j, args.down) || !uses(chunk, k, args.down)) continue;
        PIRLS_TRY(cross(chunk, args.down, weight, weight, &sums, error));
        args.pitch = length_of(args.down);
        args.sums = sums + args.pitch;
        PIRLS_TRY(pirls_gpu_place(chunk->problem->gpu, args, error));
        if (part == BASE) of_ones = sums;
    }
    args.sums = of_ones;
    return add_lines(chunk, args, weight, error);
}
