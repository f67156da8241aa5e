/* The GPU's table of functions. Each enters the session, queues its kernels, runs them as one graph
 * and reads the outbox. */
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/spread.h"
#include "base/team.h"
#include "families/family.h"
#include "gpu/apart.h"
#include "gpu/dense/factor.h"
#include "gpu/dense/price.h"
#include "gpu/entries.h"
#include "gpu/joint/pass.h"
#include "gpu/joint/plan.h"
#include "gpu/joint/tally.h"
#include "gpu/query.h"
#include "gpu/resident.h"
#include "gpu/rowwise.h"
#include "gpu/spans.h"
#include "gpu/stream/divided.h"
#include "pass/wide.h"

_Static_assert(PIRLS_GPU_PARAMS == PIRLS_MAX_PARAMS && (int)PIRLS_GPU_RUNGS == PIRLS_LADDER_RUNGS,
               "the kernels' sizes are the library's");

/* Seconds to start CUDA, to allocate and record a fit's graphs, and to compile a family's kernels.
 */
static const double START_UP = 0.6, BOOKKEEPING = 4e-4, COMPILATION = 1.0;

/* Returns from the enclosing function what `work` gives, with the session `gpu` entered. */
#define RETURN_FROM_SESSION(context, problem, work)                                                \
    do {                                                                                           \
        pirls_gpu *gpu = NULL;                                                                     \
        PIRLS_TRY(pirls_gpu_enter(context, problem, &gpu, error));                                 \
        pirls_status status = (work);                                                              \
        pirls_gpu_leave(gpu);                                                                      \
        return status;                                                                             \
    } while (0)

static pirls_status gpu_probe(pirls_context *context, pirls_error *error) {
    RETURN_FROM_SESSION(context, NULL,
                        pirls_gpu_check(gpu->device,
                                        gpu->device->driver->cuStreamSynchronize(gpu->stream),
                                        "starting", error));
}

static double host_bytes(const pirls_array *array) {
    return array->memory == PIRLS_HOST ? (double)pirls_type_bytes(array->type, array->length) : 0;
}

static double compilation(const pirls_gpu_device *device, const pirls_problem *problem) {
    if (!problem->family) return 0;
    bool joint = problem->data->joint;
    const char *code = !device ? NULL
                       : joint ? pirls_likelihood_device_code(problem->family)
                               : pirls_family_device_code(problem->family, problem->curvature);
    return code && pirls_gpu_has_family(device, code) ? 0 : joint ? 3 * COMPILATION : COMPILATION;
}

static pirls_cost gpu_cost(const pirls_problem *problem) {
    const pirls_data *data = problem->data;
    const pirls_gpu_design *design = pirls_gpu_design_of(problem);
    const pirls_gpu_device *device = pirls_gpu_device_find(problem->context->device);
    const pirls_gpu *gpu = problem->context->attached[PIRLS_BACKEND_GPU].state;
    const pirls_gpu_target *target = gpu      ? &gpu->target
                                     : device ? &device->target
                                              : &pirls_gpu_h100;
    bool matrix = !data->joint && design == &pirls_gpu_dense_design;
    pirls_cost cost = matrix        ? pirls_gpu_matrix_cost(target, data)
                      : data->joint ? pirls_gpu_joint_cost(data, design)
                                    : design->cost(data);
    if (!matrix && !pirls_problem_is_wide(problem)) pirls_gpu_reprice(target, data, &cost);
    pirls_cuda_state state = pirls_cuda_status();
    if (state == PIRLS_CUDA_ABSENT || state == PIRLS_CUDA_FORKED) {
        cost.setup = INFINITY;
        return cost;
    }
    if (device && pirls_gpu_is_resident(device, pirls_data_base(data), design)) cost.setup = 0;
    /* A limit on the card's memory leaves none for packed rows. */
    if (problem->context->device_memory && data->columns > PIRLS_GPU_WIDEST_PANEL)
        cost.rough_pass = 0;
    if (problem->iterates) cost.gram_pass *= PIRLS_WIDE_STEP_PASSES;
    if (!pirls_problem_is_wide(problem)) pirls_gpu_divide_cost(problem, design, &cost);
    const pirls_response *response = &problem->response;
    double bytes =
        host_bytes(&response->y) + host_bytes(&response->weights) + host_bytes(&response->offset);
    for (int k = 0; k < pirls_gpu_joint_arrays(data->joint); k++) {
        const pirls_array array = pirls_gpu_joint_array(data->joint, k);
        bytes += host_bytes(&array);
    }
    cost.upload = cost.setup;
    cost.start = compilation(device, problem) + (device ? 0 : START_UP);
    cost.setup += pirls_gpu_dense_cost(0, 0, 0, bytes).setup + cost.start +
                  (problem->family ? BOOKKEEPING : 0);
    return cost;
}

static pirls_status open_problem(pirls_gpu *gpu, pirls_problem *problem,
                                 const pirls_gpu_design *design, pirls_error *error) {
    pirls_gpu_problem *state = pirls_buffer_reserve(&gpu->open, 1, sizeof *state);
    if (!state) return PIRLS_FAIL_MEMORY(error);
    *state = (pirls_gpu_problem){.gpu = gpu, .design = design, .whole = problem->data};
    if (!pirls_problem_is_wide(problem))
        PIRLS_TRY(pirls_gpu_divide(problem, design, &state->division, error));
    if (!state->division)
        PIRLS_TRY(pirls_gpu_settle(gpu, problem->data, design, &problem->response, state, error));
    if (problem->data->joint && state->y.values) PIRLS_TRY(pirls_gpu_tally(state, error));
    problem->state = state;
    if (problem->family && !problem->data->joint)
        state->family = pirls_family_device_code(problem->family, problem->curvature);
    return state->division ? pirls_gpu_divided_open(problem, error) : PIRLS_OK;
}

static pirls_status gpu_open(pirls_problem *problem, pirls_error *error) {
    RETURN_FROM_SESSION(problem->context, problem,
                        open_problem(gpu, problem, pirls_gpu_design_of(problem), error));
}

/* Of an open problem. The data of a segment do not tell. */
static bool is_wide(const pirls_problem *problem) {
    return ((const pirls_gpu_problem *)problem->state)->design == &pirls_gpu_wide_design;
}

/* Opens the problem again if its table has not the form that the request needs. */
static pirls_status suit_design(pirls_problem *problem, const pirls_request *request,
                                pirls_error *error) {
    if (is_wide(problem)) return pirls_wide_check(request, NULL, error);
    bool apart = ((const pirls_gpu_problem *)problem->state)->design->apart;
    if (request->point.intercept_only ||
        (apart ? !pirls_request_is_whole(request) : request->eliminated.width == 0))
        return PIRLS_OK;
    const pirls_gpu_design *other = apart ? &pirls_gpu_table_design : &pirls_gpu_apart_design;
    RETURN_FROM_SESSION(problem->context, problem, open_problem(gpu, problem, other, error));
}

static void gpu_close(pirls_problem *problem) { problem->state = NULL; }

/* The rows of a request, with the call sent. */
static pirls_gpu_rows rows_of(const pirls_gpu_problem *problem, const pirls_request *request) {
    const pirls_point *point = &request->point;
    pirls_gpu_call call = {.stage = request->stage, .dispersion = request->dispersion};
    const double *params = problem->whole->joint && problem->gpu->family
                               ? pirls_family_params(problem->gpu->family)
                               : point->params;
    if (params) memcpy(call.params, params, sizeof call.params);
    memcpy(call.step, request->step, sizeof call.step);
    call.skipped = point->events_only ? point->usual : NAN;
    call.origin = request->unordered ? -1 : problem->origin;
    int64_t n = problem->data->rows, stride = point->stride > 1 ? point->stride : 1;
    int64_t period = PIRLS_GPU_RUN * stride, rest = n % period;
    int64_t count = n / period * PIRLS_GPU_RUN + (rest < PIRLS_GPU_RUN ? rest : PIRLS_GPU_RUN);
    return (pirls_gpu_rows){.y = problem->y,
                            .weights = problem->masked.values ? problem->masked : problem->weights,
                            .offset = point->skip_offset ? (pirls_gpu_array){0} : problem->offset,
                            .span = {0, count, stride},
                            .call = pirls_gpu_send(problem->gpu, &call, sizeof call)};
}

/* Runs one of the row-by-row sums. `result` lasts until the next call. */
static pirls_status run_sum(const pirls_gpu_problem *problem, pirls_gpu_sum sum,
                            const pirls_request *request, const double **result,
                            pirls_error *error) {
    const pirls_point *point = &request->point;
    const double *direction = request->direction;
    void *outbox = NULL;
    PIRLS_TRY(
        pirls_gpu_outbox(problem->gpu, sizeof(double[PIRLS_GPU_LADDER_TOTALS]), &outbox, error));
    *result = outbox;
    pirls_gpu_rowwise_args arguments = {.rows = rows_of(problem, request), .rungs = request->rungs};
    if (point->intercept_only) {
        const double constant[] = {*point->beta, direction ? *direction : 0};
        arguments.constant = pirls_gpu_send(problem->gpu, constant, sizeof constant);
        if (problem->ones && !problem->masked.values && point->stride <= 1 && !direction)
            return pirls_gpu_sum_binary(problem, sum, arguments, outbox, error);
        PIRLS_TRY(pirls_gpu_sum_constant(problem, sum, arguments, outbox, error));
    } else {
        const double *beta = NULL;
        int64_t p = problem->data->columns;
        PIRLS_TRY(pirls_gpu_send_values(problem, PIRLS_GPU_BETA, point->beta, p, &beta, error));
        PIRLS_TRY(
            pirls_gpu_send_values(problem, PIRLS_GPU_DIRECTION, direction, p, &direction, error));
        PIRLS_TRY(pirls_gpu_sum_design(problem, sum, arguments, beta, direction, outbox, error));
    }
    return pirls_gpu_run(problem->gpu, error);
}

static void read_sums(pirls_context *context, const double *result, int64_t p, bool diagonal,
                      pirls_sums *sums) {
    sums->deviance = result[PIRLS_GPU_DEVIANCE];
    sums->pearson = result[PIRLS_GPU_PEARSON];
    sums->prior_weight = result[PIRLS_GPU_PRIOR_WEIGHT];
    sums->order = result[PIRLS_GPU_ORDER];
    sums->flags = (unsigned)result[PIRLS_GPU_FLAGS];
    result += PIRLS_GPU_TOTALS;
    pirls_spread_copy(context, p, result, sums->gradient);
    for (int64_t j = 0; diagonal && j < p; j++) sums->gram[j * (p + 1)] = result[p + j];
    if (sums->gram && !diagonal) pirls_team_copy_upper(context, (int)p, result + p, sums->gram);
}

/* Runs the sums or the ladder of a joint design, whose result has `size` values. */
static pirls_status run_joint(const pirls_gpu_problem *problem, const pirls_request *request,
                              int64_t size, const double **result, pirls_error *error) {
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(problem->gpu, size * sizeof(double), &outbox, error));
    *result = outbox;
    PIRLS_TRY(pirls_gpu_joint_pass(problem, request, rows_of(problem, request), outbox, error));
    return pirls_gpu_run(problem->gpu, error);
}

static pirls_status pass(pirls_gpu_problem *problem, const pirls_request *request,
                         pirls_reply *reply, pirls_error *error) {
    const double *result = NULL;
    if (problem->whole->joint) {
        int64_t p = pirls_request_width(request, problem->whole->columns);
        PIRLS_TRY(run_joint(problem, request, PIRLS_GPU_TOTALS + p + (request->gram ? p * p : 0),
                            &result, error));
        read_sums(problem->gpu->context, result, p, false, &reply->sums);
        return PIRLS_OK;
    }
    if (request->point.intercept_only) {
        PIRLS_TRY(run_sum(problem, PIRLS_GPU_TERMS, request, &result, error));
        read_sums(NULL, result, 1, false, &reply->sums);
        return PIRLS_OK;
    }
    const pirls_block *apart = pirls_gpu_apart(problem, request);
    int64_t p = problem->data->columns - (apart ? apart->width : 0);
    int64_t size = PIRLS_GPU_TOTALS + p + (request->gram ? p * p : 0);
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(problem->gpu, size * sizeof(double), &outbox, error));
    pirls_gpu_pass work = {.rows = rows_of(problem, request),
                           .gram = request->gram,
                           .rough = request->rough,
                           .sparing = request->point.events_only,
                           .result = outbox,
                           .eliminated = request->eliminated};
    PIRLS_TRY(pirls_gpu_send_values(problem, PIRLS_GPU_BETA, request->point.beta,
                                    problem->data->columns, &work.beta, error));
    bool keeps = request->gram && request->keeps && !request->transform &&
                 problem->data == problem->whole && problem->design == &pirls_gpu_dense_design &&
                 pirls_gpu_keep(problem->gpu, (int)p, &work.result);
    if (apart) PIRLS_TRY(pirls_gpu_apart_begin(problem, &work, error));
    PIRLS_TRY(pirls_gpu_pass_in_spans(problem, request, &work, error));
    if (keeps) PIRLS_TRY(pirls_gpu_send_kept(problem->gpu, (int)p, request->rough, outbox, error));
    PIRLS_TRY(pirls_gpu_run(problem->gpu, error));
    read_sums(problem->gpu->context, outbox, p, keeps && request->rough, &reply->sums);
    reply->sums.ticket = keeps ? problem->gpu->ticket : 0;
    if (!apart || problem->data != problem->whole) return PIRLS_OK;
    return pirls_gpu_apart_collect(problem->gpu, problem->data, request, false, &reply->sums,
                                   error);
}

static pirls_status ladder(pirls_gpu_problem *problem, const pirls_request *request,
                           pirls_reply *reply, pirls_error *error) {
    const double *result = NULL;
    PIRLS_TRY(problem->whole->joint
                  ? run_joint(problem, request, PIRLS_GPU_LADDER_TOTALS, &result, error)
                  : run_sum(problem, PIRLS_GPU_LADDER, request, &result, error));
    for (int k = 0; k < request->rungs; k++) {
        reply->ladder.deviance[k] = result[k];
        reply->ladder.flags[k] = (unsigned)result[PIRLS_GPU_RUNG_FLAGS + k];
    }
    reply->ladder.movement = result[PIRLS_GPU_MOVEMENT];
    return PIRLS_OK;
}

static pirls_status survey(pirls_gpu_problem *problem, const pirls_request *request,
                           pirls_reply *reply, pirls_error *error) {
    const double *result = NULL;
    PIRLS_TRY(run_sum(problem, PIRLS_GPU_SURVEY, request, &result, error));
    reply->survey = (pirls_survey){.clean = result[PIRLS_GPU_UNCLEAN] == 0,
                                   .positive = (int64_t)result[PIRLS_GPU_POSITIVE],
                                   .weight = result[PIRLS_GPU_WEIGHT],
                                   .weighted_y = result[PIRLS_GPU_WEIGHTED_Y],
                                   .zeros = (int64_t)result[PIRLS_GPU_ZEROS],
                                   .ones = (int64_t)result[PIRLS_GPU_ONES]};
    if (result[PIRLS_GPU_BINARY] == (double)problem->data->rows && reply->survey.zeros > 0)
        problem->ones = reply->survey.ones;
    return PIRLS_OK;
}

static pirls_status likelihood(pirls_gpu_problem *problem, const pirls_request *request,
                               pirls_reply *reply, pirls_error *error) {
    const double *result = NULL;
    PIRLS_TRY(run_sum(problem, (pirls_gpu_sum)request->part, request, &result, error));
    reply->likelihood = (pirls_likelihood){result[0], result[1], result[2]};
    return PIRLS_OK;
}

static pirls_status answer(pirls_gpu_problem *problem, const pirls_request *request,
                           pirls_reply *reply, pirls_error *error) {
    static pirls_status (*const kinds[])(pirls_gpu_problem *, const pirls_request *, pirls_reply *,
                                         pirls_error *) = {survey, pass, ladder, likelihood,
                                                           pirls_gpu_query};
    PIRLS_TRY(pirls_gpu_mask(problem, request, error));
    return kinds[request->kind](problem, request, reply, error);
}

/* A mask is applied by the first request that has it. */
static pirls_status gpu_answer(pirls_problem *problem, const pirls_request *request,
                               pirls_reply *reply, pirls_error *error) {
    if (pirls_goes_by_rows(problem, request)) return problem->by_rows(problem, request, reply);
    PIRLS_TRY(suit_design(problem, request, error));
    if (request->kind == PIRLS_ASK_MASK) {
        pirls_gpu_problem *state = problem->state;
        state->marks = NULL;
        state->masked = (pirls_gpu_array){0};
        return PIRLS_OK;
    }
    if (pirls_gpu_is_divided(problem))
        return pirls_gpu_divided_answer(problem, request, reply, error);
    RETURN_FROM_SESSION(problem->context, problem, answer(problem->state, request, reply, error));
}

static pirls_status gpu_predict(pirls_problem *problem, const double *beta, const pirls_root *root,
                                int64_t first, int64_t count, double *eta, double *square,
                                pirls_error *error) {
    if (is_wide(problem)) PIRLS_TRY(pirls_wide_check(&(pirls_request){0}, root, error));
    if (pirls_gpu_is_divided(problem))
        return pirls_gpu_divided_predict(problem, beta, root, first, count, eta, square, error);
    const pirls_gpu_span span = {first, count, 1};
    RETURN_FROM_SESSION(problem->context, problem,
                        pirls_gpu_predict(problem->state, beta, root, span, eta, square, error));
}

static pirls_status gpu_room(pirls_context *context, size_t bytes, void **memory,
                             pirls_error *error) {
    RETURN_FROM_SESSION(context, NULL, pirls_gpu_outbox(gpu, bytes, memory, error));
}

/* Rows that are divided are in host memory, where their scores are then added up. */
static pirls_status gpu_clusters(pirls_problem *problem, const pirls_request *request,
                                 pirls_array labels, double *lines, bool *done,
                                 pirls_error *error) {
    if (pirls_gpu_is_divided(problem)) return PIRLS_OK;
    RETURN_FROM_SESSION(problem->context, problem,
                        pirls_gpu_add_clusters(problem->state, rows_of(problem->state, request),
                                               request, labels, lines, done, error));
}

static pirls_status gpu_rows(pirls_context *context, const pirls_family *family,
                             pirls_curvature curvature, const double *params, int64_t count,
                             const double *eta, const double *y, const double *weights,
                             const pirls_rows *out, pirls_error *error) {
    const double *const inputs[] = {eta, y, weights};
    RETURN_FROM_SESSION(
        context, NULL,
        pirls_gpu_family_rows(gpu, family, curvature, params, count, inputs, out, error));
}

static pirls_status gpu_scan(pirls_problem *problem, pirls_scan *scan, pirls_error *error) {
    RETURN_FROM_SESSION(problem->context, problem, pirls_gpu_scan(problem->state, scan, error));
}

static pirls_status gpu_fetch(pirls_context *context, const void *device, size_t bytes, void *host,
                              pirls_error *error) {
    RETURN_FROM_SESSION(context, NULL, pirls_gpu_download(gpu, host, device, bytes, error));
}

const pirls_backend_table pirls_gpu_backend = {
    .id = PIRLS_BACKEND_GPU,
    .reads_device = true,
    .probe = gpu_probe,
    .cost = gpu_cost,
    .open = gpu_open,
    .close = gpu_close,
    .answer = gpu_answer,
    .predict = gpu_predict,
    .rows = gpu_rows,
    .factor = pirls_gpu_factor,
    .factor_kept = pirls_gpu_factor_kept,
    .solve = pirls_gpu_solve,
    .root = pirls_gpu_root,
    .room = gpu_room,
    .clusters = gpu_clusters,
    .scan = gpu_scan,
    .fetch = gpu_fetch,
};
