#include "gpu/spans.h"

#include "base/error.h"
#include "gpu/driver/watchdog.h"
#include "gpu/rowwise.h"
#include "gpu/table/table.h"

static pirls_status queue_pass(const pirls_gpu_problem *problem, const pirls_request *request,
                               const pirls_gpu_pass *pass, pirls_error *error) {
    return request->transform || request->eliminated.centred
               ? problem->design->transformed(problem, pass, request->transform, error)
               : problem->design->pass(problem, pass, error);
}

/* Other tables go by panels, which were cut short enough. */
static bool takes_any_span(const pirls_gpu_problem *problem) {
    return problem->design == &pirls_gpu_dense_design ||
           (problem->design == &pirls_gpu_table_design &&
            pirls_table_is_numeric(problem->resident));
}

pirls_status pirls_gpu_pass_in_spans(const pirls_gpu_problem *problem, const pirls_request *request,
                                     const pirls_gpu_pass *pass, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_gpu_span whole = pass->rows.span;
    int64_t p = problem->data->columns, square = pass->gram ? p * p : 0;
    int64_t rows = pirls_gpu_launch_rows(gpu, (double)(PIRLS_GPU_ROW_OPERATIONS + 4 * p + square),
                                         whole.count);
    if (rows == whole.count || !takes_any_span(problem))
        return queue_pass(problem, request, pass, error);

    int64_t size = PIRLS_GPU_TOTALS + p + square;
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_SPANS, 2 * size * sizeof(double), &memory, error));
    double *total = memory;
    pirls_gpu_pass part = *pass;
    part.result = total + size;
    pirls_gpu_copy(gpu, total, NULL, 2 * size);
    for (int64_t done = 0; done < whole.count; done += rows) {
        part.rows.span = pirls_gpu_chunk(whole, done, rows);
        PIRLS_TRY(queue_pass(problem, request, &part, error));
        pirls_gpu_gather(gpu,
                         (pirls_gpu_gather_args){.parts = part.result,
                                                 .result = total,
                                                 .count = 1,
                                                 .totals = (int)size,
                                                 .with_totals = true,
                                                 .add = true,
                                                 .flag_totals = 1U << PIRLS_GPU_FLAGS},
                         1);
        PIRLS_TRY(pirls_gpu_flush(gpu, error));
    }
    pirls_gpu_copy(gpu, pass->result, total, size);
    return PIRLS_OK;
}
