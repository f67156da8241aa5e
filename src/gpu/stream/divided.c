/* The threads and sessions with which a context works through a division's segments. */
#include "gpu/stream/divided.h"

#include <stdatomic.h>

#include "base/error.h"
#include "base/team.h"
#include "base/threads.h"
#include "gpu/apart.h"
#include "gpu/resident.h"
#include "gpu/stream/slice.h"
#include "gpu/stream/stream.h"

/* A lane's session lives in a context of its own, which borrows the owner's settings. */
typedef struct member {
    pirls_context context;
    pirls_gpu_problem settled; /* with the response of the lane's resident segment */
    bool served;               /* in the call in hand */
} member;

typedef struct lanes {
    pirls_pool *pool;
    int count;
    member members[];
} lanes;

/* The arguments of a prediction within one segment. */
typedef struct stretch {
    const pirls_root *root;
    int64_t first, count;
    double *eta, *square;
} stretch;

/* One call. */
typedef struct shift {
    const pirls_problem *problem;
    const pirls_gpu_problem *whole;
    const pirls_request *request; /* NULL to open */
    pirls_reply *total;
    const stretch *rows; /* to predict at the request's point, in place of a reply */
    pthread_t caller;
    _Atomic pirls_status status; /* of the first failure, which fills `error` */
    pirls_error *error;
    /* What a segment's reply is laid out for, which leaves out any factor apart. */
    pirls_request layout;
    int64_t columns;
} shift;

static void release_lanes(void *state) {
    lanes *old = state;
    if (old->pool) pirls_pool_destroy(old->pool);
    for (int k = 0; k < old->count; k++) pirls_context_release(&old->members[k].context);
    pirls_free(old);
}

static pirls_status make_lanes(pirls_gpu *gpu, pirls_error *error) {
    const pirls_context *owner = gpu->context;
    int shards = (int)owner->device_count, count = PIRLS_GPU_LANES * shards;
    if (!gpu->lanes.state)
        gpu->lanes = (pirls_attachment){
            pirls_alloc_zeros(1, sizeof(lanes) + count * sizeof(member)), release_lanes};
    lanes *all = gpu->lanes.state;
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
    if (segment->streamed && work->request)
        return pirls_gpu_stream(
            division, segment, form, response,
            !point->intercept_only || pirls_mask_has_marks(&work->request->mask), state, error);
    if (segment->streamed || work->request) return PIRLS_OK;
    const pirls_response part = pirls_response_slice(response, segment->first, segment->rows);
    PIRLS_TRY(pirls_gpu_settle_arrays(state->gpu, state->whole->joint, segment->first,
                                      segment->rows, &own->settled, error));
    return pirls_gpu_settle_response(state->gpu, &part, &own->settled, error);
}

/* With the lane locked. */
static pirls_status visit(shift *work, pirls_gpu_segment *segment, pirls_partial *partial,
                          pirls_error *error) {
    member *own = &((lanes *)work->whole->gpu->lanes.state)->members[segment->lane];
    pirls_gpu_problem state = own->settled;
    state.design = work->whole->division->design;
    state.family = work->whole->family;
    state.whole = work->problem->data;
    state.origin = segment->first;
    state.continues = own->served;
    own->served = true;
    pirls_problem part = {.context = &own->context,
                          .family = work->problem->family,
                          .curvature = work->problem->curvature,
                          .poll = poll_shift,
                          .poller = work,
                          .state = &state};
    PIRLS_TRY(pirls_gpu_enter(part.context, &part, &state.gpu, error));
    pirls_request request = work->request ? *work->request : (pirls_request){0};
    pirls_status status = bring(work, segment, own, &request.point, &state, error);
    pirls_gpu_leave(state.gpu);
    if (status != PIRLS_OK || !work->request) return status;
    part.data = state.data;
    const stretch *rows = work->rows;
    if (rows)
        return pirls_gpu_backend.predict(&part, request.point.beta, rows->root, rows->first,
                                         rows->count, rows->eta, rows->square, error);
    pirls_reply *reply = (pirls_reply *)partial->sum;
    *reply = pirls_reply_empty();
    pirls_reply_place(reply, &work->layout, work->columns, (double *)(reply + 1));
    return pirls_gpu_backend.answer(&part, &request, reply, error);
}

/* A subsample starts afresh in each segment that has a part in it. */
static bool is_left_out(const pirls_gpu_segment *segment, const pirls_request *request) {
    int64_t stride = request ? request->point.stride : 0, run = segment->first / PIRLS_GPU_RUN;
    return stride > 1 && (stride - run % stride) % stride > (segment->rows - 1) / PIRLS_GPU_RUN;
}

static void run_segment(const void *argument, int64_t index, void *scratch,
                        pirls_partial *partial) {
    (void)scratch;
    shift *work = (shift *)argument;
    pirls_gpu_division *division = work->whole->division;
    pirls_gpu_segment *segment = &division->segments[index];
    pirls_gpu_lane *lane = &division->lanes[segment->lane];
    pirls_error error;
    if (!work->rows) (void)pirls_team_await(&lane->turns, segment->turn);
    pthread_mutex_lock(&lane->lock);
    lane->turns++;
    if (work->status == PIRLS_OK && !is_left_out(segment, work->request))
        fail(work, visit(work, segment, partial, &error), &error);
    pthread_mutex_unlock(&lane->lock);
}

/* Takes the division for a call. */
static shift begin(const pirls_problem *problem, const pirls_request *request, pirls_error *error) {
    const pirls_gpu_problem *whole = problem->state;
    lanes *all = whole->gpu->lanes.state;
    pthread_mutex_lock(&whole->division->lock);
    for (int k = 0; k < all->count; k++) {
        all->members[k].served = false;
        whole->division->lanes[k].turns = 0;
    }
    return (shift){.problem = problem,
                   .whole = whole,
                   .request = request,
                   .caller = pthread_self(),
                   .error = error};
}

static pirls_status collect_levels(const shift *work) {
    lanes *all = work->whole->gpu->lanes.state;
    pirls_status status = PIRLS_OK;
    for (int k = 0, done = 0; k < all->count && status == PIRLS_OK; k++) {
        if (!all->members[k].served) continue;
        pirls_gpu *gpu = NULL;
        PIRLS_TRY(pirls_gpu_enter(&all->members[k].context, NULL, &gpu, work->error));
        status = pirls_gpu_apart_collect(gpu, work->problem->data, work->request, done++ > 0,
                                         &work->total->sums, work->error);
        pirls_gpu_leave(gpu);
    }
    return status;
}

/* A segment counts its rows from the top of the whole design, and lists none. */
static void add_segment(const void *argument, int64_t index, const pirls_partial *partial) {
    const shift *work = argument;
    if (work->status != PIRLS_OK ||
        is_left_out(&work->whole->division->segments[index], work->request))
        return;
    (void)pirls_reply_add(work->total, (const pirls_reply *)partial->sum, &work->layout,
                          work->columns, 0, NULL);
}

/* Works on all the segments, several at once. A partial holds a reply and then its room. */
static pirls_status run_segments(pirls_problem *problem, const pirls_request *request,
                                 pirls_reply *total, pirls_error *error) {
    const pirls_gpu_problem *whole = problem->state;
    pirls_gpu_division *division = whole->division;
    const pirls_block *apart = request ? pirls_gpu_apart(whole, request) : NULL;
    shift work = begin(problem, request, error);
    work.total = total;
    work.columns = problem->data->columns - (apart ? apart->width : 0);
    if (request) work.layout = *request;
    work.layout.eliminated = (pirls_elimination){0};
    if (request) pirls_reply_clear(total, &work.layout, work.columns);
    int64_t room = pirls_reply_length(&work.layout, work.columns);
    const pirls_job job = {.chunks = division->count,
                           .sums = (int64_t)(sizeof *total / sizeof(double)) + room,
                           .threads = division->lanes_in_use,
                           .run = run_segment,
                           .take = request ? add_segment : NULL,
                           .argument = &work,
                           .poll = poll_shift,
                           .poller = &work};
    const pirls_partial *nothing = NULL;
    pirls_error own;
    fail(&work, pirls_pool_run(((lanes *)whole->gpu->lanes.state)->pool, &job, &nothing, &own),
         &own);
    if (apart && work.status == PIRLS_OK) work.status = collect_levels(&work);
    pthread_mutex_unlock(&division->lock);
    return work.status;
}

pirls_status pirls_gpu_divided_open(pirls_problem *problem, pirls_error *error) {
    const pirls_gpu_problem *whole = problem->state;
    PIRLS_TRY(make_lanes(whole->gpu, error));
    pirls_status status = run_segments(problem, NULL, NULL, error);
    if (status == PIRLS_ERROR_MEMORY) pirls_gpu_division_abandon(whole->division);
    return status;
}

pirls_status pirls_gpu_divided_answer(pirls_problem *problem, const pirls_request *request,
                                      pirls_reply *reply, pirls_error *error) {
    return run_segments(problem, request, reply, error);
}

pirls_status pirls_gpu_divided_predict(pirls_problem *problem, const double *beta,
                                       const pirls_root *root, int64_t first, int64_t count,
                                       double *eta, double *square, pirls_error *error) {
    const pirls_gpu_problem *whole = problem->state;
    pirls_gpu_division *division = whole->division;
    pirls_problem design_alone = *problem;
    design_alone.response = (pirls_response){0};
    const pirls_request request = {.point.beta = beta};
    stretch rows;
    shift work = begin(&design_alone, &request, error);
    work.rows = &rows;
    for (int64_t k = 0; k < division->count; k++) {
        const pirls_gpu_segment *segment = &division->segments[k];
        int64_t from = first > segment->first ? first : segment->first;
        int64_t end = segment->first + segment->rows;
        if (end > first + count) end = first + count;
        if (from >= end) continue;
        rows = (stretch){root, from - segment->first, end - from, eta + (from - first),
                         root ? square + (from - first) : NULL};
        run_segment(&work, k, NULL, &(pirls_partial){0});
    }
    pthread_mutex_unlock(&division->lock);
    return work.status;
}
