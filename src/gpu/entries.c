#include "gpu/entries.h"

#include <sys/param.h>

#include "base/error.h"
#include "gpu/chunks.h"
#include "gpu/driver/watchdog.h"
#include "gpu/kernels/entries.h"
#include "gpu/rowwise.h"

/* Few sums are kept in several copies, so that threads seldom meet at one. */
enum { MOST_COPIES = 256, COPIED_SUMS = 1 << 19 };

pirls_gpu_source pirls_gpu_entries_source(const char *generated) {
    return (pirls_gpu_source){.generated = generated,
                              .files = {"gpu/kernels/entries.h", "gpu/kernels/entries.cu"}};
}

static pirls_status launch(const pirls_gpu_problem *problem, const char *name, int64_t count,
                           const void *arguments, size_t bytes, pirls_error *error) {
    const pirls_gpu_source source =
        pirls_gpu_entries_source(problem->design->entries(problem).generated);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(problem->gpu, &source, name, &kernel, error));
    pirls_gpu_launch(problem->gpu, kernel, pirls_gpu_spread(problem->gpu, count), arguments, bytes);
    return PIRLS_OK;
}

/* What a call sends: arrays of 8-byte values, any of which may be absent. */
enum { BETA, DIRECTION, OTHERS, BY_LEVEL, VARIANCE, PICKS, PARCELS };

/* Replaces each array by its copy on the device. */
static pirls_status send_parcels(const pirls_gpu_problem *problem, const pirls_root *root,
                                 const void *arrays[PARCELS], pirls_gpu_root_view *view,
                                 pirls_error *error) {
    int64_t p = problem->data->columns, q = p - root->levels, total = 0;
    const int64_t lengths[] = {p, p, q * q, root->levels * q, root->levels, root->levels};
    arrays[OTHERS] = root->others, arrays[BY_LEVEL] = root->by_level;
    arrays[VARIANCE] = root->variance;
    for (int k = 0; k < PARCELS; k++) total += arrays[k] ? lengths[k] : 0;
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(problem->gpu, PIRLS_GPU_TRANSFORM, total * sizeof(double), &memory,
                                error));
    for (int k = 0; k < PARCELS; k++) {
        if (!arrays[k]) continue;
        PIRLS_TRY(
            pirls_gpu_upload(problem->gpu, memory, arrays[k], lengths[k] * sizeof(double), error));
        arrays[k] = memory;
        memory = (double *)memory + lengths[k];
    }
    *view = (pirls_gpu_root_view){root->first,    root->levels,     q,
                                  arrays[OTHERS], arrays[BY_LEVEL], arrays[VARIANCE]};
    return PIRLS_OK;
}

/* Rows that are mostly zeros go entry by entry, and others as a product of matrices. */
pirls_status pirls_gpu_predict(const pirls_gpu_problem *problem, const double *beta,
                               const pirls_root *root, pirls_gpu_span span, double *eta,
                               double *square, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    int64_t p = problem->data->columns;
    bool expands = root && !root->levels && 3 * pirls_data_row_entries(problem->whole) > (double)p;
    int64_t rows = expands ? pirls_gpu_chunk_rows(p) : PIRLS_GPU_CHUNK_ROWS;
    double entries = expands ? (double)p : pirls_data_row_entries(problem->whole) + 1;
    rows = pirls_gpu_launch_rows(gpu, 2 * entries * (root ? (double)MIN(p, PIRLS_MAX_COLUMNS) : 1),
                                 rows);
    const void *sent[PARCELS] = {beta};
    pirls_gpu_squares_args args = {0};
    if (root) args.x = problem->design->entries(problem).x;
    PIRLS_TRY(send_parcels(problem, root ? root : &(pirls_root){0}, sent, &args.root, error));
    for (int64_t done = 0; done < span.count; done += rows) {
        args.span = pirls_gpu_chunk(span, done, rows);
        size_t bytes = args.span.count * sizeof(double);
        PIRLS_TRY(pirls_gpu_row_arrays(gpu, args.span, 1, &args.out, error));
        PIRLS_TRY(problem->design->product(problem, args.span, sent[BETA], args.out, error));
        PIRLS_TRY(pirls_gpu_download(gpu, eta + done, args.out, bytes, error));
        if (!root) continue;
        PIRLS_TRY(expands ? pirls_gpu_expanded_squares(problem, args.span, args.root.others,
                                                       args.out, error)
                          : launch(problem, "pirls_entry_squares", args.span.count, &args,
                                   sizeof args, error));
        PIRLS_TRY(pirls_gpu_download(gpu, square + done, args.out, bytes, error));
    }
    return PIRLS_OK;
}

/* `totals` is room for those of a pass, to which the chunk's are added. */
static pirls_status add_chunk(const pirls_gpu_problem *problem, const pirls_gpu_rows *rows,
                              const void *const sent[PARCELS], pirls_gpu_clusters_args args,
                              double *totals, pirls_error *error) {
    enum { ETA, SCORES, SLOPES, ARRAYS };
    double *arrays[ARRAYS];
    int64_t size = args.count * args.width;
    args.span = rows->span;
    PIRLS_TRY(pirls_gpu_row_arrays(problem->gpu, args.span, ARRAYS, arrays, error));
    PIRLS_TRY(problem->design->product(problem, args.span, sent[BETA], arrays[ETA], error));
    PIRLS_TRY(
        pirls_gpu_terms(problem, rows, arrays[ETA], arrays[SCORES], NULL, totals, true, error));
    if (sent[DIRECTION])
        PIRLS_TRY(
            problem->design->product(problem, args.span, sent[DIRECTION], arrays[SLOPES], error));
    args.scores = arrays[SCORES];
    args.slopes = sent[DIRECTION] ? arrays[SLOPES] : NULL;
    pirls_gpu_copy(problem->gpu, (double *)args.limbs, NULL, (2 * args.copies + 1) * size);
    PIRLS_TRY(launch(problem, "pirls_cluster_scales", args.span.count, &args, sizeof args, error));
    PIRLS_TRY(launch(problem, "pirls_cluster_terms", args.span.count, &args, sizeof args, error));
    return launch(problem, "pirls_cluster_sums", size, &args, sizeof args, error);
}

pirls_status pirls_gpu_add_clusters(const pirls_gpu_problem *problem, pirls_gpu_rows rows,
                                    const pirls_request *request, pirls_array labels, double *lines,
                                    bool *done, pirls_error *error) {
    enum { OVERFLOWED, TOTALS, EXTRA = TOTALS + PIRLS_GPU_TOTALS };
    pirls_gpu *gpu = problem->gpu;
    const pirls_scoring *asked = &request->scoring;
    const double *cut = request->mask.cuts;
    int64_t p = problem->data->columns, width = pirls_cluster_width(asked, p);
    int64_t size = asked->count * width, most = MIN(COPIED_SUMS, problem->data->rows) / size;
    pirls_gpu_clusters_args args = {.x = problem->design->entries(problem).x,
                                    .weights = rows.weights,
                                    .cut = cut ? cut[p] : 0,
                                    .first = asked->first,
                                    .count = asked->count,
                                    .width = width,
                                    .copies = MAX(1, MIN(MOST_COPIES, most))};
    const void *sent[PARCELS] = {request->point.beta, cut, [PICKS] = asked->picks};
    PIRLS_TRY(send_parcels(problem, &asked->root, sent, &args.root, error));
    args.picks = sent[PICKS];
    void *memory = NULL;
    size_t bytes = pirls_type_bytes(labels.type, labels.length);
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_CHUNK, bytes, &memory, error));
    PIRLS_TRY(pirls_gpu_upload(gpu, memory, labels.values, bytes, error));
    args.labels = (pirls_gpu_array){memory, labels.type};
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_RESULT,
                                ((2 * args.copies + 2) * size + EXTRA) * sizeof(double), &memory,
                                error));
    args.lines = memory;
    args.limbs = (unsigned long long *)(args.lines + size + EXTRA);
    args.exponents = (int *)(args.limbs + 2 * args.copies * size);
    pirls_gpu_copy(gpu, args.lines, NULL, size + EXTRA);
    const pirls_gpu_span whole = rows.span;
    double operations = PIRLS_GPU_ROW_OPERATIONS + 8 * pirls_data_row_entries(problem->whole) *
                                                       (double)(asked->picks ? width : 1);
    int64_t step = pirls_gpu_launch_rows(gpu, operations, PIRLS_GPU_CHUNK_ROWS);
    for (int64_t first = 0; first < whole.count; first += step) {
        rows.span = pirls_gpu_chunk(whole, first, step);
        PIRLS_TRY(add_chunk(problem, &rows, sent, args, args.lines + size + TOTALS, error));
        PIRLS_TRY(pirls_gpu_pause(gpu, error));
    }
    double extra[EXTRA];
    PIRLS_TRY(pirls_gpu_download(gpu, extra, args.lines + size, sizeof extra, error));
    *done = extra[OVERFLOWED] == 0 &&
            !((unsigned)extra[TOTALS + PIRLS_GPU_FLAGS] & PIRLS_STAGE_BAD_ETA);
    return pirls_gpu_download(gpu, lines, args.lines, size * sizeof(double), error);
}
