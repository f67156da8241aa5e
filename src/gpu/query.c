#include "gpu/query.h"

#include <string.h>

#include "base/error.h"
#include "gpu/driver/watchdog.h"
#include "gpu/kernels/query.h"
#include "gpu/rowwise.h"

/* Few enough that the products of a chunk take little memory beside a design that fills the card.
 */
enum { CHUNK_ROWS = 1 << 22, VECTORS = 3 };

pirls_gpu_source pirls_gpu_query_source(const char *family) {
    return (pirls_gpu_source){
        .family = family, .files = {"pass/rule.h", "gpu/kernels/query.h", "gpu/kernels/query.cu"}};
}

static pirls_gpu_query_args begin(const pirls_gpu_problem *problem, const pirls_request *request) {
    pirls_gpu *gpu = problem->gpu;
    pirls_gpu_call call = {0};
    if (request->point.params) memcpy(call.params, request->point.params, sizeof call.params);
    const pirls_gpu_question question = {pirls_problem_rule(gpu->problem, request),
                                         request->mask.census, request->query.kind};
    return (pirls_gpu_query_args){.rows = {.y = problem->y,
                                           .weights = problem->weights,
                                           .offset = problem->offset,
                                           .span = {0, problem->data->rows, 1},
                                           .call = pirls_gpu_send(gpu, &call, sizeof call)},
                                  .question = pirls_gpu_send(gpu, &question, sizeof question),
                                  .marks = problem->marks};
}

static pirls_status launch(const pirls_gpu_problem *problem, const char *name, bool evaluates,
                           const pirls_gpu_query_args *args, pirls_error *error) {
    const pirls_gpu_source source = pirls_gpu_query_source(evaluates ? problem->family : NULL);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(problem->gpu, &source, name, &kernel, error));
    pirls_gpu_launch(problem->gpu, kernel, pirls_gpu_spread(problem->gpu, args->rows.span.count),
                     args, sizeof *args);
    return PIRLS_OK;
}

/* Queues the kernel on each chunk, after its products with the host vectors for `xv`, `eta` and
 * `xw`. It has the family if it has eta. With a `result`, the kernel's parts are added up there. */
static pirls_status sweep(const pirls_gpu_problem *problem, const char *name,
                          pirls_gpu_query_args args, const double *const host[VECTORS],
                          double *result, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_gpu_span whole = args.rows.span, longest = pirls_gpu_chunk(whole, 0, CHUNK_ROWS);
    int64_t p = problem->data->columns;
    double *arrays[VECTORS];
    void *vectors = NULL, *parts = NULL;
    PIRLS_TRY(pirls_gpu_row_arrays(gpu, longest, VECTORS, arrays, error));
    PIRLS_TRY(
        pirls_gpu_scratch(gpu, PIRLS_GPU_CHUNK, p * sizeof(double[VECTORS]), &vectors, error));
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS,
                                pirls_gpu_spread(gpu, longest.count).blocks *
                                    sizeof(double[PIRLS_RULE_TOTALS]),
                                &parts, error));
    const double **products[VECTORS] = {&args.xv, &args.eta, &args.xw};
    for (int k = 0; k < VECTORS; k++) {
        if (!host[k]) continue;
        PIRLS_TRY(pirls_gpu_upload(gpu, (double *)vectors + k * p, host[k], p * 8, error));
        *products[k] = arrays[k];
    }
    args.parts = parts;
    for (int64_t done = 0; done < whole.count; done += CHUNK_ROWS) {
        if (done > 0) PIRLS_TRY(pirls_gpu_pause(gpu, error));
        pirls_gpu_span span = args.rows.span = pirls_gpu_chunk(whole, done, CHUNK_ROWS);
        for (int k = 0; k < VECTORS; k++)
            if (host[k])
                PIRLS_TRY(problem->design->product(problem, span, (double *)vectors + k * p,
                                                   arrays[k], error));
        PIRLS_TRY(launch(problem, name, host[1] != NULL, &args, error));
        if (!result) continue;
        pirls_gpu_gather(
            gpu,
            (pirls_gpu_gather_args){.parts = parts,
                                    .result = result,
                                    .count = (int)pirls_gpu_spread(gpu, span.count).blocks,
                                    .totals = PIRLS_RULE_TOTALS,
                                    .with_totals = true,
                                    .add = done > 0,
                                    .largest_totals = PIRLS_RULE_MAXIMA},
            1);
    }
    return pirls_gpu_flush(gpu, error);
}

static int64_t words_for(int64_t bytes) { return (bytes + 31) / 32 * 4; }

/* Whole numbers take less room, and less time in every pass. */
static pirls_type weight_type(const pirls_gpu_problem *problem, const pirls_mask *mask) {
    return mask->census > 0 ? PIRLS_INT32 : problem->weights.values ? PIRLS_FLOAT64 : PIRLS_INT8;
}

pirls_status pirls_gpu_mask(pirls_gpu_problem *problem, const pirls_request *request,
                            pirls_error *error) {
    const pirls_mask *mask = &request->mask;
    if (problem->masked.values || pirls_mask_is_empty(mask)) return PIRLS_OK;
    pirls_gpu *gpu = problem->gpu;
    int64_t rows = problem->data->rows, p = problem->data->columns;
    int64_t words = pirls_mask_has_marks(mask) ? words_for(rows) : 0;
    pirls_type type = weight_type(problem, mask);
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_MASK, 8 * words + pirls_type_bytes(type, rows),
                                &memory, error));
    problem->marks = words ? memory : NULL;
    pirls_gpu_query_args args = begin(problem, request);
    pirls_gpu_copy(gpu, memory, NULL, words);
    if (mask->step)
        PIRLS_TRY(sweep(problem, "pirls_mark", args,
                        (const double *[VECTORS]){mask->step, mask->beta}, NULL, error));
    for (int64_t k = 0; k < mask->cut_count; k++) {
        const double *cut = pirls_request_vector(request, PIRLS_VECTOR_CUTS + k, p);
        args.cut = pirls_gpu_send(gpu, cut + p, sizeof *cut);
        PIRLS_TRY(sweep(problem, "pirls_mark", args, (const double *[VECTORS]){cut}, NULL, error));
    }
    args.weights = (pirls_gpu_array){(double *)memory + words, type};
    PIRLS_TRY(launch(problem, "pirls_weigh", false, &args, error));
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    problem->masked = args.weights;
    return PIRLS_OK;
}

pirls_status pirls_gpu_query(pirls_gpu_problem *problem, const pirls_request *request,
                             pirls_reply *reply, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_query *query = &request->query;
    int64_t bytes = query->listed ? (problem->data->rows + 7) / 8 : 0;
    void *totals = NULL, *listed = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, sizeof(double[PIRLS_RULE_TOTALS]), &totals, error));
    if (bytes)
        PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_RESULT, 8 * words_for(bytes), &listed, error));
    pirls_gpu_query_args args = begin(problem, request);
    args.listed = listed;
    pirls_gpu_copy(gpu, listed, NULL, words_for(bytes));
    PIRLS_TRY(sweep(problem, "pirls_query", args,
                    (const double *[VECTORS]){query->v, query->beta, query->w}, totals, error));
    reply->query = pirls_answer_of(totals);
    if (!listed || reply->query.count == 0) return PIRLS_OK;
    return pirls_gpu_download(gpu, query->listed + problem->origin / 8, listed, bytes, error);
}
