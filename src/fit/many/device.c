/* The host's side of kernels/many.cu. The kernel writes each model's record to pinned memory, and
 * the host files the records away while it runs. */
#include "fit/many/device.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/team.h"
#include "gpu/resident.h"

_Static_assert((int)PIRLS_GPU_MANY_ARRAYS == PIRLS_MANY_ARRAYS,
               "the kernel's arrays are the call's");

enum { BATCH = 64, LOOKS_PER_QUERY = 1 << 16 };

/* Seconds to file a value, and the work for which the team wakes four threads. */
static const double FILING = 2e-9, FOUR_THREADS = 4.5e-4;

/* Under a watchdog. A hard model takes a few times the passes that are expected. */
static const double LAUNCH_SECONDS = 0.15;

/* As many as can have the registers that they need. */
static int most_warps(const pirls_gpu_target *target, int p) {
    int warps = p < 16 ? 16 : p < 24 ? 12 : 8;
    int room = target->shared_bytes / (PIRLS_GPU_MANY_SHARED(p) * (int)sizeof(double));
    return warps < room ? warps : room;
}

pirls_gpu_source pirls_gpu_many_source(const pirls_gpu_target *target, const pirls_many_call *call,
                                       pirls_gpu_many_plan *plan) {
    plan->warps = most_warps(target, call->p);
    (void)snprintf(
        plan->defines, sizeof plan->defines,
        "#define PIRLS_P %d\n#define PIRLS_WARPS %d\n#define PIRLS_TENSOR %d\n"
        "#define PIRLS_PARAMS %d\n#define PIRLS_THETA %d\n#define PIRLS_SEARCHES %d\n"
        "#define PIRLS_SATURATED_PART %d\n"
        "#define PIRLS_THETA_PART %d\n#define PIRLS_DISPERSION %d\n"
        "#define PIRLS_EDGED %d\n#define PIRLS_STEP_WEIGHT %d\n"
        "#define PIRLS_WEIGHTED %d\n#define PIRLS_OFFSET %d\n",
        call->p, plan->warps, target->tensor, call->param_count,
        call->theta_index < 0 ? 0 : call->theta_index, call->estimates_theta,
        PIRLS_LIKELIHOOD_SATURATED, PIRLS_LIKELIHOOD_THETA, call->rules.estimates_dispersion,
        isfinite(call->rules.eta_lower) || isfinite(call->rules.eta_upper), call->rules.weight,
        call->arrays[1].array.values != NULL, call->arrays[2].array.values != NULL);
    return (pirls_gpu_source){
        .family = pirls_family_device_code(call->problem.family, call->problem.curvature),
        .defines = plan->defines,
        .files = {"fit/theta.h", "pirls/tolerance.h", "fit/many/rules.h", "fit/many/small.h",
                  "fit/many/kernels/many.h", "gpu/kernels/ptx.cuh",
                  "fit/many/kernels/many_gram.cuh", "fit/many/kernels/many.cu"}};
}

/* The seconds in which every warp fits one model. Prices are an H100's, by each multiprocessor's
 * rate in doubles. */
static double wave_seconds(const pirls_gpu_target *target, const pirls_many_call *call) {
    double slower =
        fmax(pirls_gpu_slowness(target) * target->processors / pirls_gpu_h100.processors, 1);
    double row = 4e-8 + (target->tensor ? 1e-10 : 2e-10) * call->p * call->p;
    return slower * pirls_many_passes(call) * ((double)call->rows * row + 3e-7 * call->p);
}

static int64_t wave_models(const pirls_gpu_target *target, const pirls_many_call *call) {
    return (int64_t)target->processors * most_warps(target, call->p);
}

/* The most models that a watchdog allows in one launch, which may be none. */
static int64_t launch_models(const pirls_gpu_target *target, const pirls_many_call *call) {
    if (!target->watchdog) return call->models;
    int64_t models =
        (int64_t)(LAUNCH_SECONDS / wave_seconds(target, call)) * wave_models(target, call);
    return models >= call->models || pirls_gpu_many_can_cut(call) ? models : 0;
}

double pirls_gpu_many_seconds(const pirls_many_call *call) {
    const pirls_gpu_device *device = pirls_gpu_device_find(call->problem.context->device);
    const pirls_gpu_target *target = device ? &device->target : &pirls_gpu_h100;
    if (launch_models(target, call) == 0) return INFINITY;
    double waves = ceil((double)call->models / (double)wave_models(target, call));
    return 2e-4 + waves * wave_seconds(target, call);
}

static int64_t record_length(const pirls_many_call *call) {
    return 2 * call->p + PIRLS_GPU_MANY_SCALARS;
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

typedef struct filing {
    const pirls_gpu *gpu;
    pirls_many_call *call;
    int64_t first; /* model */
    const pirls_gpu_many_args *args;
} filing;

/* On any thread. */
static bool is_running(const pirls_gpu *gpu) {
    if (pirls_gpu_push(gpu->device, NULL) != PIRLS_OK) return false;
    bool running = gpu->device->driver->cuStreamQuery(gpu->stream) == PIRLS_CUDA_ERROR_NOT_READY;
    pirls_gpu_pop(gpu->device);
    return running;
}

/* False if the call is cancelled or the kernel has failed first. */
static bool await_record(const filing *job, int64_t model) {
    for (int looks = 1; !job->args->marks[model]; looks++) {
        if (looks < LOOKS_PER_QUERY) continue;
        looks = 0;
        bool running = is_running(job->gpu);
        if (!pirls_many_goes_on(job->call) || (!running && !job->args->marks[model])) return false;
    }
    atomic_thread_fence(memory_order_acquire);
    return true;
}

static void file_batch(void *argument, int task) {
    const filing *job = argument;
    pirls_many_call *call = job->call;
    int64_t model = (int64_t)task * BATCH, end = model + BATCH, done = 0;
    if (!pirls_many_goes_on(call)) return;
    for (; model < end && model < job->args->models && await_record(job, model); model++) {
        int outcome = job->args->marks[model] - 1;
        if (outcome == PIRLS_SMALL_HARD) continue;
        file_record(call, job->first + model, outcome,
                    job->args->records + model * record_length(call));
        done++;
    }
    call->done += done;
}

/* Returns once every record is filed, the call is cancelled or the kernel has failed. Where fits
 * are quick, one thread would fall behind the card. */
static void collect(const pirls_gpu *gpu, pirls_many_call *call, int64_t first,
                    const pirls_gpu_many_args *args) {
    double seconds = FILING * (double)(args->models * record_length(call));
    bool shared = seconds > pirls_gpu_many_seconds(call) / 8;
    pirls_team_run(gpu->context, shared ? fmin(seconds, FOUR_THREADS) : 0,
                   (int)((args->models + BATCH - 1) / BATCH), file_batch,
                   &(filing){gpu, call, first, args});
}

static pirls_status launch(pirls_gpu *gpu, pirls_many_call *call, int64_t first,
                           pirls_gpu_many_args *args) {
    const pirls_driver *driver = gpu->device->driver;
    pirls_gpu_many_plan plan;
    pirls_gpu_source source = pirls_gpu_many_source(&gpu->target, call, &plan);
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_many", &kernel, call->error));
    int64_t blocks = (args->models + plan.warps - 1) / plan.warps;
    if (blocks > gpu->target.processors) blocks = gpu->target.processors;
    PIRLS_TRY(pirls_gpu_many_send(gpu, call, first, blocks * plan.warps, args));

    void *argument = args;
    unsigned shared = sizeof(double) * plan.warps * PIRLS_GPU_MANY_SHARED(call->p);
    unsigned result = driver->cuLaunchKernel(kernel, blocks, 1, 1, 32 * plan.warps, 1, 1, shared,
                                             gpu->stream, &argument, NULL);
    if (!result) collect(gpu, call, first, args);
    args->marks[args->models] = call->cancelled;
    unsigned waited = driver->cuStreamSynchronize(gpu->stream);
    PIRLS_TRY(
        pirls_gpu_check(gpu->device, result ? result : waited, "running a kernel", call->error));
    return pirls_many_status(call);
}

static pirls_status poll(void *call, pirls_error *error) {
    (void)error;
    return pirls_many_goes_on(call) ? PIRLS_OK : pirls_many_status(call);
}

static pirls_status launch_rounds(pirls_gpu *gpu, pirls_many_call *call) {
    int64_t most = MIN(pirls_gpu_many_round(call), launch_models(&gpu->device->target, call));
    for (int64_t first = 0; first < call->models; first += most) {
        pirls_gpu_many_args args = {
            .rules = call->rules,
            .models = call->models - first < most ? call->models - first : most,
            .rows = (int)call->rows,
            .rank = call->penalty.rank,
            .params_across = call->options.params.values ? call->param_count : 0};
        PIRLS_TRY(launch(gpu, call, first, &args));
    }
    return PIRLS_OK;
}

/* The caller's device arrays may still be being written on the legacy default stream. */
static pirls_status await_input(pirls_gpu *gpu, pirls_many_call *call) {
    static const char *const names[] = {"y", "weights", "offset"};
    const pirls_data *data = call->problem.data;
    if (!pirls_needs_device(data, &call->problem.response)) return PIRLS_OK;
    for (int64_t k = 0; k < PIRLS_MANY_ARRAYS + data->block_count; k++) {
        bool response = k < PIRLS_MANY_ARRAYS;
        const pirls_array *array =
            response ? &call->arrays[k].array : &data->blocks[k - PIRLS_MANY_ARRAYS].values;
        if (array->values && array->memory == PIRLS_DEVICE)
            PIRLS_TRY(pirls_gpu_check_array(gpu->device, array, response ? names[k] : "the design",
                                            call->error));
    }
    return pirls_gpu_check(gpu->device, gpu->device->driver->cuStreamSynchronize(NULL),
                           "finishing earlier work", call->error);
}

static pirls_status in_session(pirls_many_call *call,
                               pirls_status (*work)(pirls_gpu *, pirls_many_call *)) {
    pirls_problem problem = call->problem;
    problem.poll = poll;
    problem.poller = call;
    pirls_gpu *gpu = NULL;
    PIRLS_TRY(pirls_gpu_enter(problem.context, &problem, &gpu, call->error));
    pirls_status status = work(gpu, call);
    pirls_gpu_leave(gpu);
    return status;
}

pirls_status pirls_gpu_fit_small(pirls_many_call *call) {
    pthread_mutex_lock(&call->problem.context->lock);
    pirls_status status = in_session(call, await_input);
    if (status == PIRLS_OK) status = pirls_many_expand(call);
    if (status == PIRLS_OK) status = in_session(call, launch_rounds);
    pthread_mutex_unlock(&call->problem.context->lock);
    return status;
}
