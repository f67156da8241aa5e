#include "gpu/stream/crew.h"

#include <stdatomic.h>

#include "base/error.h"
#include "base/threads.h"
#include "gpu/resident.h"
#include "gpu/stream/slice.h"
#include "gpu/stream/stream.h"

/* A lane's session lives in a context of its own, which borrows the owner's settings. */
typedef struct member {
    pirls_context context;
    pirls_gpu_problem settled; /* with the response of the lane's resident segment */
} member;

typedef struct crew {
    pirls_pool *pool;
    int count;
    member members[];
} crew;

typedef struct shift {
    const pirls_problem *problem;
    const pirls_gpu_problem *whole;
    const pirls_gpu_task *task; /* NULL to open */
    pthread_t caller;
    _Atomic pirls_status status; /* of the first failure, which fills `error` */
    pirls_error *error;
} shift;

static void release_crew(void *state) {
    crew *old = state;
    if (old->pool) pirls_pool_destroy(old->pool);
    for (int k = 0; k < old->count; k++) pirls_context_release(&old->members[k].context);
    pirls_free(old);
}

static pirls_status gather_crew(pirls_gpu *gpu, pirls_error *error) {
    const pirls_context *owner = gpu->context;
    int shards = (int)owner->device_count, count = PIRLS_GPU_LANES * shards;
    if (!gpu->crew.state)
        gpu->crew = (pirls_attachment){pirls_alloc_zeros(1, sizeof(crew) + count * sizeof(member)),
                                       release_crew};
    crew *all = gpu->crew.state;
    if (all && !all->pool) all->pool = pirls_pool_create();
    if (!all || !all->pool) return PIRLS_FAIL_MEMORY(error);
    all->count = count;
    int64_t threads = owner->threads ? owner->threads : pirls_threads_default();
    for (int k = 0; k < count; k++) {
        pirls_context *context = &all->members[k].context;
        context->threads = (threads + shards - 1) / shards;
        context->device = owner->devices[k / PIRLS_GPU_LANES];
        context->cache_folder = owner->cache_folder;
    }
    return PIRLS_OK;
}

static void fail(shift *work, pirls_status status, const pirls_error *error) {
    pirls_status none = PIRLS_OK;
    if (status != PIRLS_OK && atomic_compare_exchange_strong(&work->status, &none, status) &&
        work->error)
        *work->error = *error;
}

/* Any thread may call it, and so learns of another's failure. */
static pirls_status poll_shift(void *poller, pirls_error *error) {
    shift *work = poller;
    const pirls_problem *problem = work->problem;
    if (work->status == PIRLS_OK && problem->poll && pthread_equal(pthread_self(), work->caller))
        fail(work, problem->poll(problem->poller, error), error);
    return work->status;
}

/* With the lane's session entered. A streamed subsample arrives packed, so it has no stride. */
static pirls_status bring(const shift *work, pirls_gpu_segment *segment, member *own,
                          pirls_point *point, pirls_gpu_problem *state, pirls_error *error) {
    const pirls_response *response = &work->problem->response;
    pirls_gpu_division *division = work->whole->division;
    int64_t stride = segment->streamed && point->stride > 1 ? point->stride : 1;
    if (segment->streamed) point->stride = 0;
    const pirls_gpu_form *form = NULL;
    PIRLS_TRY(pirls_gpu_prepare(state->gpu, division, segment, stride, &form, error));
    state->data = &form->shape;
    state->resident = form->resident;
    if (segment->streamed && work->task)
        return pirls_gpu_stream(division, segment, form, response, !point->intercept_only, state,
                                error);
    if (segment->streamed || work->task) return PIRLS_OK;
    const pirls_response part = pirls_response_slice(response, segment->first, segment->rows);
    return pirls_gpu_settle_response(state->gpu, &part, &own->settled, error);
}

/* With the lane locked. */
static pirls_status visit(shift *work, pirls_gpu_segment *segment, pirls_partial *partial,
                          pirls_error *error) {
    member *own = &((crew *)work->whole->gpu->crew.state)->members[segment->lane];
    pirls_gpu_problem state = own->settled;
    state.design = work->whole->division->design;
    state.family = work->whole->family;
    state.whole = work->problem->data;
    state.origin = segment->first;
    pirls_problem part = {.context = &own->context,
                          .family = work->problem->family,
                          .curvature = work->problem->curvature,
                          .poll = poll_shift,
                          .poller = work,
                          .state = &state};
    PIRLS_TRY(pirls_gpu_enter(part.context, &part, &state.gpu, error));
    pirls_point point = work->task ? *work->task->point : (pirls_point){0};
    pirls_status status = bring(work, segment, own, &point, &state, error);
    pirls_gpu_leave(state.gpu);
    if (status != PIRLS_OK || !work->task) return status;
    part.data = state.data;
    return work->task->work(work->task->argument, &part, &point, partial, error);
}

/* A subsample starts afresh in each segment that has a part in it. */
static bool is_left_out(const pirls_gpu_segment *segment, const pirls_gpu_task *task) {
    int64_t stride = task ? task->point->stride : 0, run = segment->first / PIRLS_GPU_RUN;
    return stride > 1 && (stride - run % stride) % stride > (segment->rows - 1) / PIRLS_GPU_RUN;
}

static void run_segment(const void *argument, int64_t index, void *scratch,
                        pirls_partial *partial) {
    (void)scratch;
    shift *work = (shift *)argument;
    pirls_gpu_division *division = work->whole->division;
    pirls_gpu_segment *segment = &division->segments[index];
    if (work->status != PIRLS_OK || is_left_out(segment, work->task)) return;
    pirls_error error;
    pthread_mutex_lock(&division->lanes[segment->lane].lock);
    fail(work, visit(work, segment, partial, &error), &error);
    pthread_mutex_unlock(&division->lanes[segment->lane].lock);
}

pirls_status pirls_gpu_crew_run(pirls_problem *problem, const pirls_gpu_task *task,
                                const pirls_partial **total, pirls_error *error) {
    const pirls_gpu_problem *whole = problem->state;
    pirls_gpu_division *division = whole->division;
    shift work = {problem, whole, task, pthread_self(), PIRLS_OK, error};
    const pirls_job job = {.chunks = division->count,
                           .sums = task ? task->sums : 0,
                           .threads = division->lanes_in_use,
                           .run = run_segment,
                           .argument = &work,
                           .poll = poll_shift,
                           .poller = &work};
    pirls_error own;
    pthread_mutex_lock(&division->lock);
    fail(&work, pirls_pool_run(((crew *)whole->gpu->crew.state)->pool, &job, total, &own), &own);
    pthread_mutex_unlock(&division->lock);
    return work.status;
}

pirls_status pirls_gpu_crew_visit(pirls_problem *problem, const pirls_gpu_task *task,
                                  const pirls_gpu_segment *segment, pirls_error *error) {
    const pirls_gpu_problem *whole = problem->state;
    shift work = {problem, whole, task, pthread_self(), PIRLS_OK, error};
    pthread_mutex_lock(&whole->division->lock);
    run_segment(&work, segment - whole->division->segments, NULL, NULL);
    pthread_mutex_unlock(&whole->division->lock);
    return work.status;
}

pirls_status pirls_gpu_crew_open(pirls_problem *problem, pirls_error *error) {
    const pirls_partial *nothing = NULL;
    const pirls_gpu_problem *whole = problem->state;
    PIRLS_TRY(gather_crew(whole->gpu, error));
    pirls_status status = pirls_gpu_crew_run(problem, NULL, &nothing, error);
    if (status == PIRLS_ERROR_MEMORY) pirls_gpu_division_abandon(whole->division);
    return status;
}
