/* The host's side of kernels/many.cu. The kernel writes each model's record to pinned memory, and
 * the host files the records away while it runs. */
#include "gpu/many.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/resident.h"

_Static_assert((int)PIRLS_GPU_MANY_ARRAYS == PIRLS_MANY_ARRAYS,
               "the kernel's arrays are the call's");

enum { TILE = 32, FRAGMENT = 4, MODELS_PER_REPORT = 256, LOOKS_PER_QUERY = 1 << 16 };

/* As many as can have the registers that they need. */
static int most_warps(const pirls_gpu_target *target, int p) {
    int warps = p < 16 ? 16 : p < 24 ? 12 : 8;
    const char *asked = getenv("PIRLS_MANY_WARPS");
    if (asked) warps = (int)strtol(asked, NULL, 10);
    int room = target->shared_bytes / (PIRLS_GPU_MANY_SHARED(p) * (int)sizeof(double));
    return warps < room ? warps : room;
}

pirls_gpu_source pirls_gpu_many_source(const pirls_gpu_target *target, const pirls_many_call *call,
                                       pirls_gpu_many_plan *plan) {
    plan->warps = most_warps(target, call->p);
    (void)snprintf(plan->defines, sizeof plan->defines,
                   "#define PIRLS_P %d\n#define PIRLS_WARPS %d\n#define PIRLS_TENSOR %d\n"
                   "#define PIRLS_PARAMS %d\n#define PIRLS_THETA %d\n#define PIRLS_SEARCHES %d\n"
                   "#define PIRLS_THETA_PART %d\n#define PIRLS_DISPERSION %d\n"
                   "#define PIRLS_EDGED %d\n",
                   call->p, plan->warps, target->tensor, call->param_count,
                   call->theta_index < 0 ? 0 : call->theta_index, call->estimates_theta,
                   PIRLS_LIKELIHOOD_THETA, call->rules.estimates_dispersion,
                   isfinite(call->rules.eta_lower) || isfinite(call->rules.eta_upper));
    return (pirls_gpu_source){
        .family = pirls_family_device_code(call->problem.family, call->problem.curvature),
        .defines = plan->defines,
        .files = {"pirls/theta.h", "pirls/tolerance.h", "many/rules.h", "many/small.h",
                  "gpu/kernels/many.h", "gpu/kernels/ptx.cuh", "gpu/kernels/many_gram.cuh",
                  "gpu/kernels/many.cu"}};
}

double pirls_gpu_many_seconds(const pirls_many_call *call) {
    const pirls_gpu_device *device = pirls_gpu_device_find(call->problem.context->device);
    const pirls_gpu_target target =
        device ? device->target : (pirls_gpu_target){80, 100, 163 << 10, true};
    double waves = ceil((double)call->models / (target.processors * most_warps(&target, call->p)));
    double row = (target.tensor ? 1 : 16) * (4e-8 + 1e-10 * call->p * call->p);
    return 2e-4 + waves * pirls_many_passes(call) * ((double)call->rows * row + 3e-7 * call->p);
}

/* Copies the expanded design as column-major blocks of `height` rows. */
static void pack_design(const pirls_many_call *call, int64_t rows, int height, double *out) {
    for (int64_t first = 0; first < rows; first += height)
        for (int j = 0; j < call->p; j++, out += height)
            memcpy(out, call->x + j * call->pitch + first, height * sizeof *out);
}

/* Sends all that is not the response in one copy, with a zero for the head of the queue. */
static pirls_status send_shared(pirls_gpu *gpu, const pirls_many_call *call,
                                pirls_gpu_many_args *args) {
    int64_t p = call->p, rows = (call->rows + TILE - 1) / TILE * TILE;
    int64_t param_count = call->param_count * (args->params_across ? call->models : 1);
    int64_t fragments = rows * p, peaks = 2 * rows * p, penalty = peaks + p, root = penalty + p * p;
    int64_t params = root + p * p, queue = params + param_count;
    size_t bytes = (queue + 1) * sizeof(double);
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_CHUNK, bytes, &memory, call->error));
    double *device = memory, *host = pirls_alloc_zeros(1, bytes);
    if (!host) return PIRLS_FAIL_MEMORY(call->error);
    pack_design(call, rows, TILE, host);
    pack_design(call, rows, FRAGMENT, host + fragments);
    memcpy(host + peaks, call->peaks, p * sizeof *host);
    for (int64_t j = 0; j < p && args->rank > 0; j++)
        for (int64_t i = 0; i <= j; i++)
            host[penalty + j * p + i] = host[penalty + i * p + j] = call->penalty.matrix[j * p + i];
    if (args->rank > 0) memcpy(host + root, call->penalty.root, args->rank * p * sizeof *host);
    memcpy(host + params, pirls_many_params(call, 0), param_count * sizeof *host);
    args->tiles = device;
    args->fragments = device + fragments;
    args->peaks = device + peaks;
    args->penalty = device + penalty;
    args->root = device + root;
    args->params = device + params;
    args->queue = (unsigned long long *)(device + queue);
    pirls_status status = pirls_gpu_upload(gpu, device, host, bytes, call->error);
    pirls_free(host);
    return status;
}

static pirls_status stage_arrays(pirls_gpu *gpu, const pirls_many_call *call, int64_t warps,
                                 pirls_gpu_many_args *args) {
    int staged[PIRLS_MANY_ARRAYS], count = 0;
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++) {
        const pirls_many_input *from = &call->arrays[k];
        args->arrays[k].down = from->down;
        args->arrays[k].across = from->across;
        if (from->array.values && (from->down != 1 || from->array.type != PIRLS_FLOAT64))
            staged[count++] = k;
    }
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS,
                                count * warps * call->rows * sizeof(double), &memory, call->error));
    for (int k = 0; k < count; k++)
        args->arrays[staged[k]].staging = (double *)memory + k * warps * call->rows;
    return PIRLS_OK;
}

static void file_record(pirls_many_call *call, int64_t model, int outcome, const double *record) {
    pirls_many *many = call->many;
    int64_t p = call->p;
    const double *scalars = record + 2 * p;
    memcpy(many->coef + model * p, record, p * sizeof *record);
    memcpy(many->se + model * p, record + p, p * sizeof *record);
    pirls_many_set(many, model, (pirls_outcome)outcome,
                   (pirls_small_result){scalars[PIRLS_GPU_MANY_DEVIANCE],
                                        scalars[PIRLS_GPU_MANY_DISPERSION],
                                        scalars[PIRLS_GPU_MANY_DF_TEST]},
                   call->theta_index < 0 ? NAN : scalars[PIRLS_GPU_MANY_THETA]);
}

/* Returns once every record is filed, the call is cancelled or the kernel has failed. */
static void collect(pirls_gpu *gpu, pirls_many_call *call, const pirls_gpu_many_args *args) {
    int64_t done = 0, length = 2 * call->p + PIRLS_GPU_MANY_SCALARS;
    for (int64_t model = 0; model < call->models; model++) {
        for (int looks = 1; !args->marks[model]; looks++) {
            if (looks < LOOKS_PER_QUERY) continue;
            looks = 0;
            call->done = done;
            bool running =
                gpu->device->driver->cuStreamQuery(gpu->stream) == PIRLS_CUDA_ERROR_NOT_READY;
            if (!pirls_many_goes_on(call) || (!running && !args->marks[model])) return;
        }
        atomic_thread_fence(memory_order_acquire);
        int outcome = args->marks[model] - 1;
        if (outcome != PIRLS_SMALL_HARD) {
            file_record(call, model, outcome, args->records + model * length);
            done++;
        }
        if (model % MODELS_PER_REPORT > 0) continue;
        call->done = done;
        if (!pirls_many_goes_on(call)) return;
    }
    call->done = done;
}

static pirls_status launch(pirls_gpu *gpu, pirls_many_call *call, pirls_gpu_many_args *args) {
    const pirls_driver *driver = gpu->device->driver;
    pirls_gpu_many_plan plan;
    pirls_gpu_source source = pirls_gpu_many_source(&gpu->target, call, &plan);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_many", &kernel, call->error));
    int64_t blocks = (call->models + plan.warps - 1) / plan.warps;
    if (blocks > gpu->target.processors) blocks = gpu->target.processors;
    PIRLS_TRY(stage_arrays(gpu, call, blocks * plan.warps, args));
    PIRLS_TRY(send_shared(gpu, call, args));

    size_t records = call->models * (2 * call->p + PIRLS_GPU_MANY_SCALARS) * sizeof(double);
    size_t marks = (call->models + 1) * sizeof(int);
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, records + marks, &outbox, call->error));
    args->records = outbox;
    args->marks = memset((char *)outbox + records, 0, marks);
    args->cancelled = args->marks + call->models;

    void *argument = args;
    unsigned shared = sizeof(double) * plan.warps * PIRLS_GPU_MANY_SHARED(call->p);
    unsigned result = driver->cuLaunchKernel(kernel, blocks, 1, 1, 32 * plan.warps, 1, 1, shared,
                                             gpu->stream, &argument, NULL);
    if (!result) collect(gpu, call, args);
    args->marks[call->models] = call->cancelled;
    unsigned waited = driver->cuStreamSynchronize(gpu->stream);
    PIRLS_TRY(
        pirls_gpu_check(gpu->device, result ? result : waited, "running a kernel", call->error));
    return pirls_many_status(call);
}

static pirls_status poll(void *call, pirls_error *error) {
    (void)error;
    return pirls_many_goes_on(call) ? PIRLS_OK : pirls_many_status(call);
}

static pirls_status fit(pirls_many_call *call) {
    pirls_problem problem = call->problem;
    problem.poll = poll;
    problem.poller = call;
    pirls_gpu *gpu = NULL;
    pirls_gpu_problem settled = {0};
    PIRLS_TRY(pirls_gpu_enter(problem.context, &problem, &gpu, call->error));
    pirls_status status =
        pirls_gpu_settle(gpu, problem.data, &problem.response, &settled, call->error);
    pirls_gpu_leave(gpu);
    PIRLS_TRY(status);
    PIRLS_TRY(pirls_many_expand(call));

    pirls_gpu_many_args args = {
        .rules = call->rules,
        .arrays = {{.array = settled.y}, {.array = settled.weights}, {.array = settled.offset}},
        .models = call->models,
        .rows = (int)call->rows,
        .rank = call->penalty.rank,
        .params_across = call->options.params.values ? call->param_count : 0};
    PIRLS_TRY(pirls_gpu_enter(problem.context, &problem, &gpu, call->error));
    status = launch(gpu, call, &args);
    pirls_gpu_leave(gpu);
    return status;
}

pirls_status pirls_gpu_fit_small(pirls_many_call *call) {
    pthread_mutex_lock(&call->problem.context->lock);
    pirls_status status = fit(call);
    pthread_mutex_unlock(&call->problem.context->lock);
    return status;
}
