#include "gpu/chunks.h"

#include "base/error.h"
#include "gpu/dense/algebra.h"
#include "gpu/driver/watchdog.h"
#include "gpu/rowwise.h"

enum { CHUNK_VALUES = 1 << 24, CHUNK_LEAST_ROWS = 4096 };

/* With more, a row's turns one after another take longer than writing the rows out. */
enum { MOST_TURNS = 256 };

/* Between polls: a tenth of a second on tensor cores. */
static const double CHUNK_OPERATIONS = 5e12;

static int64_t round_up(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

static int64_t chunk_rows(double rows) {
    if (rows > PIRLS_GPU_CHUNK_ROWS) return PIRLS_GPU_CHUNK_ROWS;
    return rows < CHUNK_LEAST_ROWS ? CHUNK_LEAST_ROWS : round_up((int64_t)rows, PIRLS_GPU_RUN);
}

int64_t pirls_gpu_chunk_rows(int64_t columns) { return chunk_rows(CHUNK_VALUES / (double)columns); }

/* Replaces a host matrix by its copy on the device. */
static pirls_status upload_transform(const pirls_gpu_problem *problem, const double **transform,
                                     pirls_error *error) {
    size_t bytes = problem->data->columns * problem->data->columns * sizeof(double);
    void *copy = NULL;
    PIRLS_TRY(pirls_gpu_scratch(problem->gpu, PIRLS_GPU_TRANSFORM, bytes, &copy, error));
    PIRLS_TRY(pirls_gpu_upload(problem->gpu, copy, *transform, bytes, error));
    *transform = copy;
    return PIRLS_OK;
}

/* Makes `x` the span's rows of X, or of X T. */
static pirls_status expand(const pirls_gpu_problem *problem, pirls_gpu_span span,
                           const double *transform, pirls_gpu_matrix *x, pirls_error *error) {
    int64_t leading = round_up(span.count, 32), size = leading * problem->data->columns;
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(problem->gpu, PIRLS_GPU_CHUNK,
                                (transform ? 2 : 1) * size * sizeof(double), &memory, error));
    PIRLS_TRY(problem->design->expand(problem, span, memory, leading, error));
    *x =
        (pirls_gpu_matrix){.values = memory, .leading = leading, .columns = problem->data->columns};
    if (!transform) return PIRLS_OK;
    pirls_gpu_matrix_args arguments = {
        *x, {0, span.count, 1}, transform, (double *)memory + size, leading};
    x->values = arguments.out;
    return pirls_gpu_algebra(problem->gpu, PIRLS_GPU_MULTIPLY, arguments, error);
}

/* A pass over one chunk: in place if `columns` is given, else expanded. */
static pirls_status pass_chunk(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                               const pirls_gpu_columns *columns, const double *transform, bool add,
                               pirls_error *error) {
    enum { ETA, GRADIENT, WEIGHT, ARRAYS };
    pirls_gpu_span span = pass->rows.span;
    double *arrays[ARRAYS];
    PIRLS_TRY(pirls_gpu_row_arrays(problem->gpu, span, ARRAYS, arrays, error));
    if (columns && pass->gram && pirls_gpu_clusters(problem->gpu, columns))
        return pirls_gpu_clustered(problem, columns, pass, arrays[WEIGHT], add, error);
    if (!pass->gram) arrays[WEIGHT] = NULL;
    PIRLS_TRY(problem->design->product(problem, span, pass->beta, arrays[ETA], error));
    PIRLS_TRY(pirls_gpu_terms(problem, &pass->rows, arrays[ETA], arrays[GRADIENT], arrays[WEIGHT],
                              pass->result, add, error));
    pirls_gpu_columns expanded = {0};
    if (!columns) {
        PIRLS_TRY(expand(problem, span, transform, &expanded.x, error));
        columns = &expanded;
        span = (pirls_gpu_span){0, span.count, 1};
    }
    return pirls_gpu_cross(problem->gpu, columns, span, arrays[GRADIENT], arrays[WEIGHT],
                           pass->result, add, error);
}

static pirls_status pass_in_chunks(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                   const pirls_gpu_columns *columns, const double *transform,
                                   int64_t rows, pirls_error *error) {
    if (pass->rows.span.count <= rows)
        return pass_chunk(problem, pass, columns, transform, false, error);
    int64_t p = problem->data->columns, size = PIRLS_GPU_TOTALS + p + (pass->gram ? p * p : 0);
    void *result = NULL;
    PIRLS_TRY(
        pirls_gpu_scratch(problem->gpu, PIRLS_GPU_RESULT, size * sizeof(double), &result, error));
    pirls_gpu_copy(problem->gpu, result, NULL, size);
    pirls_gpu_pass part = *pass;
    part.result = result;
    for (int64_t done = 0; done < pass->rows.span.count; done += rows) {
        part.rows.span = pirls_gpu_chunk(pass->rows.span, done, rows);
        PIRLS_TRY(pass_chunk(problem, &part, columns, transform, true, error));
        PIRLS_TRY(pirls_gpu_flush(problem->gpu, error));
    }
    pirls_gpu_copy(problem->gpu, pass->result, result, size);
    return PIRLS_OK;
}

pirls_status pirls_gpu_pass_expanded(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                     const pirls_transform *transform, pirls_error *error) {
    int64_t p = problem->data->columns;
    double *written = pirls_alloc_zeros(p * p, sizeof *written);
    if (!written) return PIRLS_FAIL_MEMORY(error);
    for (int64_t j = 0; j < p; j++) pirls_transform_column(transform, j, written + j * p);
    const double *triangle = written;
    pirls_status status = upload_transform(problem, &triangle, error);
    pirls_free(written);
    PIRLS_TRY(status);
    int64_t rows =
        pirls_gpu_launch_rows(problem->gpu, 3.0 * (double)(p * p), pirls_gpu_chunk_rows(p));
    return pass_in_chunks(problem, pass, NULL, triangle, rows, error);
}

pirls_status pirls_gpu_pass_transformed(const pirls_gpu_problem *problem,
                                        const pirls_gpu_pass *pass,
                                        const pirls_gpu_columns *columns,
                                        const pirls_transform *transform, pirls_error *error) {
    pirls_gpu_turn turns[MOST_TURNS];
    if (columns->x.single || pirls_transform_size(transform) > MOST_TURNS ||
        !pirls_gpu_fuses(problem->gpu, columns))
        return pirls_gpu_pass_expanded(problem, pass, transform, error);
    pirls_gpu_pass turned = *pass;
    for (int j = (int)transform->columns - 1; j >= 0; j--)
        PIRLS_EACH_SOURCE (source, transform, j)
            turns[turned.turn_count++] = (pirls_gpu_turn){j, (int)source->column, source->value};
    turned.turns = pirls_gpu_send(problem->gpu, turns, turned.turn_count * sizeof *turns);
    return pirls_gpu_fused(problem, columns, &turned, false, error);
}

pirls_status pirls_gpu_pass_wide(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                 const pirls_gpu_columns *columns, pirls_error *error) {
    double p = (double)problem->data->columns;
    double operations = CHUNK_OPERATIONS / (problem->gpu->target.tensor ? 1 : 32);
    int64_t rows = pass->gram ? chunk_rows(operations / (p * p)) : PIRLS_GPU_CHUNK_ROWS;
    return pass_in_chunks(problem, pass, columns, NULL, rows, error);
}

pirls_status pirls_gpu_expanded_squares(const pirls_gpu_problem *problem, pirls_gpu_span span,
                                        const double *root, double *out, pirls_error *error) {
    pirls_gpu_matrix_args arguments = {.span = {0, span.count, 1}, .out = out};
    PIRLS_TRY(expand(problem, span, root, &arguments.x, error));
    return pirls_gpu_algebra(problem->gpu, PIRLS_GPU_SQUARES, arguments, error);
}
