#include "gpu/joint/tally.h"

#include <string.h>

#include "base/error.h"
#include "gpu/joint/plan.h"

/* The fewest rows to a response, and the most values in a table for one rung. */
enum { FEWEST_ROWS = 4, MOST_KEPT = 1 << 21 };

pirls_status pirls_gpu_tally(pirls_gpu_problem *problem, pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    int64_t rows = problem->data->rows, top = 0;
    pirls_cu_function kernel = NULL;
    void *memory = NULL, *outbox = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &PIRLS_GPU_JOINT_SMALL, "pirls_tally", &kernel, error));
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_TALLY,
                                (PIRLS_GPU_TALLIED + 1) * (sizeof top + sizeof(int)), &memory,
                                error));
    PIRLS_TRY(pirls_gpu_outbox(gpu, sizeof top, &outbox, error));
    pirls_gpu_tally_args args = {.rows = {.y = problem->y, .span = {0, rows, 1}}, .counts = memory};
    args.top = args.counts + PIRLS_GPU_TALLIED;
    args.numbers = (int *)(args.top + 1);
    pirls_gpu_copy(gpu, memory, NULL, PIRLS_GPU_TALLIED + 1);
    pirls_gpu_launch(gpu, kernel, pirls_gpu_spread(gpu, rows), &args, sizeof args);
    pirls_gpu_copy(gpu, outbox, (const double *)args.top, 1);
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    memcpy(&top, outbox, sizeof top);
    problem->counted = top <= PIRLS_GPU_TALLIED && top <= rows / FEWEST_ROWS ? top : 0;
    problem->counts = (pirls_gpu_array){args.counts, PIRLS_INT64};
    problem->numbers = (pirls_gpu_array){args.numbers, PIRLS_INT32};
    return PIRLS_OK;
}

static bool is_constant(const pirls_gpu_problem *problem, const pirls_request *request, int k) {
    const pirls_gpu_array *offset = k ? &problem->arrays[k] : &problem->offset;
    return !offset->values &&
           (request->point.intercept_only || !pirls_gpu_eta_is_stored(problem->whole->joint, k));
}

unsigned pirls_gpu_shared_inputs(const pirls_gpu_problem *problem, const pirls_request *request) {
    int kept = pirls_likelihood_parted(problem->gpu->family).kept;
    unsigned shared = 0;
    if (kept == 0) return 0;
    for (int k = 0; k < problem->whole->joint->count; k++)
        shared |= (unsigned)is_constant(problem, request, k) << k;
    return problem->counted && problem->counted * kept <= MOST_KEPT ? shared | PIRLS_READS_Y
                                                                    : shared;
}

/* The square of a score is not in proportion to the weight. */
pirls_gpu_rows pirls_gpu_tallied_rows(const pirls_gpu_problem *problem,
                                      const pirls_request *request, pirls_gpu_rows rows) {
    const pirls_joint *joint = problem->whole->joint;
    bool alike = problem->counted && request->point.intercept_only && rows.span.stride == 1 &&
                 !rows.weights.values && joint->column_count == 0 &&
                 !(request->gram && request->stage.weight == PIRLS_WEIGHT_FISHER);
    for (int k = 0; alike && k < joint->count; k++) alike = is_constant(problem, request, k);
    if (!alike) return rows;
    return (pirls_gpu_rows){.y = problem->numbers,
                            .weights = problem->counts,
                            .span = {0, problem->counted, 1},
                            .call = rows.call};
}
