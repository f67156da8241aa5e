/* Conjugate gradients whose vectors stay on the device. */
#include <string.h>

#include "gpu/panel/panel.h"

static pirls_panel_solver_args arguments(const pirls_panel *panel, const pirls_gpu_panel *state,
                                         const pirls_quad *times) {
    int64_t count = PIRLS_QUAD * panel->rest;
    pirls_panel_solver_args args = {.r = state->vectors,
                                    .x = state->vectors + count,
                                    .direction = state->vectors + 2 * count,
                                    .image = state->vectors + 3 * count,
                                    .diagonal = state->view.diagonal + panel->groups,
                                    .reduced = state->view.reduced,
                                    .count = count};
    memcpy(args.times, times, sizeof args.times);
    return args;
}

/* Runs a kernel whose totals are so many quads. */
static pirls_status run(pirls_gpu *gpu, const char *name, pirls_panel_solver_args args, int count,
                        pirls_quad *totals, pirls_error *error) {
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, count * sizeof *totals, &outbox, error));
    PIRLS_TRY(pirls_gpu_panel_total(
        gpu, name, args.count, &args, sizeof args,
        (pirls_gpu_panel_totals){&args.parts, outbox, count * PIRLS_QUAD}, error));
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    memcpy(totals, outbox, count * sizeof *totals);
    return PIRLS_OK;
}

static pirls_status advance_in(const pirls_panel *panel, const pirls_gpu_panel *state,
                               const pirls_quad *length, pirls_quad *terms, pirls_quad *size,
                               pirls_error *error) {
    pirls_quad totals[2];
    PIRLS_TRY(
        run(state->gpu, "pirls_panel_advance", arguments(panel, state, length), 2, totals, error));
    *terms = totals[0];
    *size = totals[1];
    return PIRLS_OK;
}

static pirls_status advance(const pirls_panel *panel, const pirls_quad *length, pirls_quad *terms,
                            pirls_quad *size, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, advance_in(panel, state, length, terms, size, error));
}

static pirls_status start_in(const pirls_panel *panel, const pirls_gpu_panel *state,
                             const pirls_quad *r, pirls_quad *size, pirls_error *error) {
    pirls_quad zeros = {0};
    const pirls_panel_solver_args args = arguments(panel, state, &zeros);
    PIRLS_TRY(pirls_gpu_upload(state->gpu, args.r, r, panel->rest * sizeof *r, error));
    pirls_gpu_copy(state->gpu, args.x, NULL, 3 * args.count);
    return advance_in(panel, state, &zeros, &zeros, size, error);
}

static pirls_status start(const pirls_panel *panel, const pirls_quad *r, pirls_quad *size,
                          pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, start_in(panel, state, r, size, error));
}

static pirls_status turn_in(const pirls_gpu_panel *state, pirls_panel_solver_args args,
                            pirls_quad *curvature, pirls_error *error) {
    PIRLS_TRY(PIRLS_PANEL_EACH(state->gpu, "pirls_panel_turn", args.count, args));
    PIRLS_TRY(pirls_gpu_panel_multiply(state, args.direction, args.image, error));
    return run(state->gpu, "pirls_panel_curvature", args, 1, curvature, error);
}

static pirls_status turn(const pirls_panel *panel, const pirls_quad *times, pirls_quad *curvature,
                         pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel,
                            turn_in(state, arguments(panel, state, times), curvature, error));
}

static pirls_status finish_in(const pirls_panel *panel, const pirls_gpu_panel *state, pirls_quad *r,
                              pirls_quad *x, pirls_error *error) {
    const pirls_panel_solver_args args = arguments(panel, state, &(pirls_quad){0});
    PIRLS_TRY(pirls_gpu_download(state->gpu, r, args.r, panel->rest * sizeof *r, error));
    return pirls_gpu_download(state->gpu, x, args.x, panel->rest * sizeof *x, error);
}

static pirls_status finish(const pirls_panel *panel, pirls_quad *r, pirls_quad *x,
                           pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, finish_in(panel, state, r, x, error));
}

const pirls_panel_solver pirls_gpu_panel_solver = {start, turn, advance, finish};
