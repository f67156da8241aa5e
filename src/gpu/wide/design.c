#include <sys/param.h>

#include "base/compress.h"
#include "base/error.h"
#include "gpu/wide/wide.h"
#include "pass/wide.h"

enum { ROW_ARRAYS = 4, COLUMN_ARRAYS = 6 };

/* For an entry: to gather it, and to copy it in both forms and upload those. For a column: to send
 * a vector or fetch one. */
static const double GATHER_SECONDS = 7e-12, SETUP_SECONDS = 5e-9, COLUMN_SECONDS = 1e-9;

pirls_gpu_source pirls_gpu_wide_source(void) {
    return (pirls_gpu_source){.files = {"gpu/kernels/wide.h", "gpu/kernels/wide.cu"}};
}

static pirls_cost cost(const pirls_data *data) {
    double entries = (double)data->rows * pirls_data_row_entries(data);
    double pass = 1e-4 + 2 * GATHER_SECONDS * entries + COLUMN_SECONDS * (double)data->columns;
    return (pirls_cost){.setup = SETUP_SECONDS * entries, .gram_pass = pass, .gradient_pass = pass};
}

static int64_t count_pieces(const pirls_compressed *matrix, int64_t line) {
    int64_t length = matrix->starts[line + 1] - matrix->starts[line];
    return length > PIRLS_WIDE_LONG ? (length - 1) / PIRLS_WIDE_PIECE + 1 : 0;
}

/* The five arrays of `lines`, in one allocation. */
static pirls_status send(pirls_gpu *gpu, const pirls_compressed *matrix, const int64_t *pieces,
                         const unsigned *first_piece, pirls_gpu_lines *lines, void **memory,
                         pirls_error *error) {
    int64_t entries = matrix->starts[matrix->lines];
    const void *from[] = {matrix->starts, matrix->values, pieces, matrix->indices, first_piece};
    const size_t bytes[] = {(matrix->lines + 1) * sizeof *matrix->starts,
                            matrix->values ? entries * sizeof *matrix->values : 0,
                            2 * lines->piece_count * sizeof *pieces,
                            entries * sizeof *matrix->indices,
                            lines->piece_count ? matrix->lines * sizeof *first_piece : 0};
    char *to[5];
    size_t total = 0;
    for (int k = 0; k < 5; k++) total += bytes[k];
    PIRLS_TRY(pirls_gpu_alloc(gpu->device, total, memory, error));
    for (int k = 0; k < 5; k++) {
        to[k] = k ? to[k - 1] + bytes[k - 1] : *memory;
        if (bytes[k]) PIRLS_TRY(pirls_gpu_upload(gpu, to[k], from[k], bytes[k], error));
    }
    *lines = (pirls_gpu_lines){.starts = (const long long *)to[0],
                               .values = matrix->values ? (const double *)to[1] : NULL,
                               .pieces = (const long long *)to[2],
                               .indices = (const unsigned *)to[3],
                               .first_piece = (const unsigned *)to[4],
                               .piece_count = lines->piece_count};
    return PIRLS_OK;
}

static pirls_status cut_and_send(pirls_gpu *gpu, const pirls_compressed *matrix,
                                 pirls_gpu_lines *lines, void **memory, pirls_error *error) {
    for (int64_t line = 0; line < matrix->lines; line++)
        lines->piece_count += count_pieces(matrix, line);
    int64_t *pieces = pirls_alloc(2 * lines->piece_count + matrix->lines / 2 + 1, sizeof *pieces);
    if (!pieces) return PIRLS_FAIL_MEMORY(error);
    unsigned *first_piece = (unsigned *)(pieces + 2 * lines->piece_count);
    for (int64_t line = 0, at = 0; line < matrix->lines; line++) {
        first_piece[line] = (unsigned)at;
        for (int64_t k = 0, count = count_pieces(matrix, line); k < count; k++, at++) {
            pieces[2 * at] = matrix->starts[line] + k * PIRLS_WIDE_PIECE;
            pieces[2 * at + 1] = MIN(pieces[2 * at] + PIRLS_WIDE_PIECE, matrix->starts[line + 1]);
        }
    }
    pirls_status status = send(gpu, matrix, pieces, first_piece, lines, memory, error);
    pirls_free(pieces);
    return status;
}

static void release(const pirls_gpu_device *device, void *resident) {
    pirls_gpu_wide *wide = resident;
    for (int k = 0; k < 2; k++) pirls_gpu_free(device, wide->memory[k]);
    pirls_free(wide);
}

static pirls_status upload(pirls_gpu *gpu, const pirls_data *data, void **resident,
                           pirls_error *error) {
    if (data->on_device)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "a design of more than %d columns must be in host memory. Fix: copy it "
                          "there.",
                          PIRLS_MAX_COLUMNS);
    pirls_gpu_wide *wide = pirls_alloc_zeros(1, sizeof *wide);
    if (!wide) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = PIRLS_OK;
    for (int k = 0; k < 2 && status == PIRLS_OK; k++) {
        pirls_compressed matrix;
        status = pirls_compress(gpu->context, data, k ? PIRLS_COLUMN_MAJOR : PIRLS_ROW_MAJOR, NULL,
                                &matrix, error);
        if (status == PIRLS_OK)
            status = cut_and_send(gpu, &matrix, k ? &wide->columns : &wide->rows, &wide->memory[k],
                                  error);
        pirls_compressed_free(&matrix);
    }
    if (status == PIRLS_OK)
        *resident = wide;
    else
        release(gpu->device, wide);
    return status;
}

static pirls_status find_partial(const pirls_gpu_problem *problem, double **partial,
                                 pirls_error *error) {
    const pirls_gpu_wide *wide = problem->resident;
    size_t bytes = MAX(wide->rows.piece_count, wide->columns.piece_count) * sizeof(double);
    return pirls_gpu_scratch(problem->gpu, PIRLS_GPU_DESIGN + 1, bytes, (void **)partial, error);
}

pirls_status pirls_gpu_wide_room_of(const pirls_gpu_problem *problem, pirls_gpu_wide_room *room,
                                    pirls_error *error) {
    int64_t n = (problem->data->rows + 31) / 32 * 32, p = (problem->data->columns + 31) / 32 * 32;
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(problem->gpu, PIRLS_GPU_DESIGN,
                                (ROW_ARRAYS * n + COLUMN_ARRAYS * p) * sizeof(double), &memory,
                                error));
    double *rows = memory, *x = rows + ROW_ARRAYS * n;
    *room = (pirls_gpu_wide_room){.eta = rows,
                                  .gradient = rows + n,
                                  .latest = rows + 2 * n,
                                  .kept = rows + 3 * n,
                                  .vectors = {.x = x,
                                              .direction = x + p,
                                              .image = x + 2 * p,
                                              .r = x + 3 * p,
                                              .scale = x + 4 * p,
                                              .ridge = x + 5 * p,
                                              .count = problem->data->columns,
                                              .doubt = PIRLS_WIDE_DOUBT}};
    return PIRLS_OK;
}

pirls_status pirls_gpu_wide_multiply(const pirls_gpu_problem *problem,
                                     pirls_gpu_lines_args arguments, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_gpu_source source = pirls_gpu_wide_source();
    pirls_cu_function pieces = NULL, lines = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_wide_pieces", &pieces, error));
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_wide_lines", &lines, error));
    PIRLS_TRY(find_partial(problem, &arguments.partial, error));
    pirls_gpu_shape one = pirls_gpu_spread(gpu, 32 * arguments.lines.piece_count);
    pirls_gpu_shape other = pirls_gpu_spread(gpu, PIRLS_WIDE_LANES * arguments.count);
    pirls_gpu_launch(gpu, pieces, one, &arguments, sizeof arguments);
    pirls_gpu_launch(gpu, lines, other, &arguments, sizeof arguments);
    return PIRLS_OK;
}

static pirls_status product(const pirls_gpu_problem *problem, pirls_gpu_span span,
                            const double *beta, double *eta, pirls_error *error) {
    const pirls_gpu_wide *wide = problem->resident;
    return pirls_gpu_wide_multiply(
        problem,
        (pirls_gpu_lines_args){
            .lines = wide->rows, .in = beta, .out = eta, .first = span.first, .count = span.count},
        error);
}

static pirls_status pass(const pirls_gpu_problem *problem, const pirls_gpu_pass *work,
                         pirls_error *error) {
    const pirls_gpu_wide *wide = problem->resident;
    int64_t p = problem->data->columns;
    pirls_gpu_wide_room room;
    PIRLS_TRY(pirls_gpu_wide_room_of(problem, &room, error));
    PIRLS_TRY(product(problem, work->rows.span, work->beta, room.eta, error));
    PIRLS_TRY(pirls_gpu_terms(problem, &work->rows, room.eta, room.gradient, room.latest,
                              work->result, false, error));
    PIRLS_TRY(pirls_gpu_wide_multiply(
        problem,
        (pirls_gpu_lines_args){
            .lines = wide->columns, .in = room.gradient, .out = room.vectors.image, .count = p},
        error));
    pirls_gpu_copy(problem->gpu, work->result + PIRLS_GPU_TOTALS, room.vectors.image, p);
    return PIRLS_OK;
}

const pirls_gpu_design pirls_gpu_wide_design = {
    .cost = cost, .upload = upload, .release = release, .pass = pass, .product = product};
