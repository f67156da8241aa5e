/* The GPU's pirls_wide_table. Each call enters the session, and runs its work. */
#include "base/error.h"
#include "gpu/wide/wide.h"
#include "pass/wide.h"

/* The members of any call, of which each reads its own. */
typedef struct call {
    pirls_gpu_problem *problem;
    pirls_gpu_wide_room room;
    const double *in, *scale, *ridge;
    double *out, by;
    pirls_residual sums;
    pirls_error *error;
} call;

static pirls_status serve(pirls_problem *problem, pirls_status (*work)(call *), call *c) {
    pirls_gpu *gpu = NULL;
    c->problem = problem->state;
    PIRLS_TRY(pirls_gpu_enter(problem->context, problem, &gpu, c->error));
    pirls_status status = pirls_gpu_wide_room_of(c->problem, &c->room, c->error);
    if (status == PIRLS_OK) status = work(c);
    pirls_gpu_leave(gpu);
    return status;
}

static pirls_status send(const call *c, const double *device, const double *host) {
    return pirls_gpu_upload(c->problem->gpu, (void *)device, host,
                            c->room.vectors.count * sizeof *host, c->error);
}

static pirls_status fetch(const call *c, const double *device) {
    return pirls_gpu_download(c->problem->gpu, c->out, device,
                              c->room.vectors.count * sizeof *device, c->error);
}

/* Into the image. */
static pirls_status queue_across(const call *c, const double *by_row, bool squares) {
    const pirls_gpu_wide *wide = c->problem->resident;
    return pirls_gpu_wide_multiply(c->problem,
                                   (pirls_gpu_lines_args){.lines = wide->columns,
                                                          .in = by_row,
                                                          .out = c->room.vectors.image,
                                                          .count = c->room.vectors.count,
                                                          .squares = squares},
                                   c->error);
}

/* Of the direction. */
static pirls_status queue_image(const call *c) {
    const pirls_gpu_wide *wide = c->problem->resident;
    PIRLS_TRY(pirls_gpu_wide_multiply(c->problem,
                                      (pirls_gpu_lines_args){.lines = wide->rows,
                                                             .in = c->room.vectors.direction,
                                                             .weight = c->room.kept,
                                                             .out = c->room.eta,
                                                             .count = c->problem->data->rows},
                                      c->error));
    return queue_across(c, c->room.eta, false);
}

/* A kernel on the vectors. One that `adds` is run, and gives the call's sums. */
static pirls_status launch(call *c, const char *name, bool adds) {
    pirls_gpu *gpu = c->problem->gpu;
    const pirls_gpu_source source = pirls_gpu_wide_source();
    pirls_gpu_conjugate_args arguments = c->room.vectors;
    pirls_gpu_shape shape = pirls_gpu_spread(gpu, arguments.count);
    pirls_cu_function kernel = NULL;
    void *parts = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, name, &kernel, c->error));
    PIRLS_TRY(pirls_gpu_outbox(gpu, shape.blocks * sizeof(pirls_residual), &parts, c->error));
    arguments.parts = parts;
    arguments.by = c->by;
    pirls_gpu_launch(gpu, kernel, shape, &arguments, sizeof arguments);
    if (!adds) return PIRLS_OK;
    PIRLS_TRY(pirls_gpu_flush(gpu, c->error));
    for (size_t k = 0; k < shape.blocks; k++)
        c->sums.size += arguments.parts[2 * k], c->sums.bound += arguments.parts[2 * k + 1];
    return PIRLS_OK;
}

static pirls_status run_keep(call *c) {
    pirls_gpu_copy(c->problem->gpu, c->room.kept, c->room.latest, c->problem->data->rows);
    c->problem->holds_weights = true;
    if (!c->out) return pirls_gpu_flush(c->problem->gpu, c->error);
    PIRLS_TRY(queue_across(c, c->room.kept, true));
    return fetch(c, c->room.vectors.image);
}

static pirls_status run_weights(call *c) {
    return pirls_gpu_download(c->problem->gpu, c->out, c->room.kept,
                              c->problem->data->rows * sizeof *c->out, c->error);
}

static pirls_status run_multiply(call *c) {
    PIRLS_TRY(send(c, c->room.vectors.direction, c->in));
    PIRLS_TRY(queue_image(c));
    return fetch(c, c->room.vectors.image);
}

static pirls_status run_advance(call *c) { return launch(c, "pirls_wide_advance", true); }

/* x, the direction and its image come before r. */
static pirls_status run_begin(call *c) {
    const pirls_gpu_conjugate_args *vectors = &c->room.vectors;
    PIRLS_TRY(send(c, vectors->r, c->in));
    PIRLS_TRY(send(c, vectors->scale, c->scale));
    if (c->problem->ridge != c->ridge) PIRLS_TRY(send(c, vectors->ridge, c->ridge));
    c->problem->ridge = c->ridge;
    pirls_gpu_copy(c->problem->gpu, vectors->x, NULL, vectors->r - vectors->x);
    return run_advance(c);
}

static pirls_status run_curve(call *c) {
    PIRLS_TRY(launch(c, "pirls_wide_turn", false));
    PIRLS_TRY(queue_image(c));
    return launch(c, "pirls_wide_curve", true);
}

static pirls_status run_finish(call *c) { return fetch(c, c->room.vectors.x); }

static pirls_status keep(pirls_problem *problem, double *diagonal, pirls_error *error) {
    return serve(problem, run_keep, &(call){.out = diagonal, .error = error});
}

static bool holds(const pirls_problem *problem) {
    return ((const pirls_gpu_problem *)problem->state)->holds_weights;
}

static pirls_status weights(pirls_problem *problem, double *by_row, pirls_error *error) {
    return serve(problem, run_weights, &(call){.out = by_row, .error = error});
}

static pirls_status multiply(pirls_problem *problem, const double *v, double *out,
                             pirls_error *error) {
    return serve(problem, run_multiply, &(call){.in = v, .out = out, .error = error});
}

static pirls_status begin(pirls_problem *problem, const double *r, const double *scale,
                          const double *ridge, pirls_residual *left, pirls_error *error) {
    call c = {.in = r, .scale = scale, .ridge = ridge, .error = error};
    PIRLS_TRY(serve(problem, run_begin, &c));
    *left = c.sums;
    return PIRLS_OK;
}

static pirls_status curve(pirls_problem *problem, double turn, double *curvature,
                          pirls_error *error) {
    call c = {.by = turn, .error = error};
    PIRLS_TRY(serve(problem, run_curve, &c));
    *curvature = c.sums.size;
    return PIRLS_OK;
}

static pirls_status advance(pirls_problem *problem, double length, pirls_residual *left,
                            pirls_error *error) {
    call c = {.by = length, .error = error};
    PIRLS_TRY(serve(problem, run_advance, &c));
    *left = c.sums;
    return PIRLS_OK;
}

static pirls_status finish(pirls_problem *problem, double *x, pirls_error *error) {
    return serve(problem, run_finish, &(call){.out = x, .error = error});
}

const pirls_wide_table pirls_gpu_wide_table = {keep,  holds, weights, multiply,
                                               begin, curve, advance, finish};
