/* A panel's linear maps on the device. */
#include <string.h>

#include "gpu/panel/panel.h"

pirls_status pirls_gpu_panel_eta(const pirls_gpu_panel *state, pirls_gpu_span span,
                                 const double *beta, bool offset, double *eta, pirls_error *error) {
    pirls_panel_map_args args = {state->view, beta, eta, span};
    if (!offset) args.view.offset = NULL;
    return PIRLS_PANEL_EACH(state->gpu, "pirls_panel_eta", span.count, args);
}

static pirls_status predict(const pirls_panel *panel, pirls_gpu_panel *state, const double *beta,
                            bool offset, double *eta, pirls_error *error) {
    PIRLS_TRY(pirls_gpu_panel_weigh(panel, state, error));
    PIRLS_TRY(pirls_gpu_upload(state->gpu, state->beta, beta,
                               (panel->q + pirls_panel_levels(panel)) * sizeof *beta, error));
    PIRLS_TRY(pirls_gpu_panel_eta(state, (pirls_gpu_span){0, panel->rows, 1}, state->beta, offset,
                                  state->view.z, error));
    return pirls_gpu_download(state->gpu, eta, state->view.z, panel->rows * sizeof *eta, error);
}

pirls_status pirls_gpu_panel_predict(const pirls_panel *panel, const double *beta, bool offset,
                                     double *eta, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, predict(panel, state, beta, offset, eta, error));
}

static pirls_status add_up(const pirls_gpu_panel *state, const char *name, pirls_panel_list list,
                           int width, const double *v, double *out, pirls_error *error) {
    const pirls_panel_map_args args = {.view = state->view, .v = v, .out = out};
    return pirls_gpu_panel_add(state->gpu, name, &args, sizeof args,
                               (pirls_panel_finish_args){list, out, args.view.heads, width}, error);
}

pirls_status pirls_gpu_panel_multiply(const pirls_gpu_panel *state, const double *v, double *out,
                                      pirls_error *error) {
    const pirls_panel_view *view = &state->view;
    PIRLS_TRY(add_up(state, "pirls_panel_average_quads", view->layout.groups, PIRLS_QUAD, v,
                     view->sums, error));
    return add_up(state, "pirls_panel_pull", view->layout.rest, PIRLS_QUAD, v, out, error);
}

static pirls_status product(const pirls_panel *panel, const pirls_gpu_panel *state,
                            const pirls_quad *v, pirls_quad *out, pirls_error *error) {
    size_t bytes = panel->rest * sizeof *v;
    double *image = state->vectors + PIRLS_QUAD * panel->rest;
    PIRLS_TRY(pirls_gpu_upload(state->gpu, state->vectors, v, bytes, error));
    PIRLS_TRY(pirls_gpu_panel_multiply(state, state->vectors, image, error));
    return pirls_gpu_download(state->gpu, out, image, bytes, error);
}

pirls_status pirls_gpu_panel_product(const pirls_panel *panel, const pirls_quad *v, pirls_quad *out,
                                     pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, product(panel, state, v, out, error));
}

/* Leaves each group's weighted mean of D v in the view's `sums`. */
static pirls_status average(const pirls_panel *panel, const pirls_gpu_panel *state, const double *v,
                            pirls_error *error) {
    PIRLS_TRY(pirls_gpu_upload(state->gpu, state->vectors, v, panel->rest * sizeof *v, error));
    return add_up(state, "pirls_panel_average", state->view.layout.groups, 1, state->vectors,
                  state->view.sums, error);
}

static pirls_status substitute(const pirls_panel *panel, const pirls_gpu_panel *state,
                               const double *v, int stride, double *out, pirls_error *error) {
    PIRLS_TRY(average(panel, state, v, error));
    double *means = pirls_alloc(panel->groups, sizeof *means);
    if (!means) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = pirls_gpu_download(state->gpu, means, state->view.sums,
                                             panel->groups * sizeof *means, error);
    for (int64_t g = 0; status == PIRLS_OK && g < panel->groups; g++) out[g * stride] -= means[g];
    pirls_free(means);
    return status;
}

pirls_status pirls_gpu_panel_substitute(const pirls_panel *panel, const double *v, int stride,
                                        double *out, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, substitute(panel, state, v, stride, out, error));
}

static pirls_status complete(const pirls_panel *panel, const pirls_gpu_panel *state,
                             pirls_panel_step *step, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    void *gain = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, sizeof(double), &gain, error));
    if (panel->rest) PIRLS_TRY(average(panel, state, step->rest, error));
    pirls_panel_step_args args = {.view = state->view,
                                  .slopes =
                                      pirls_gpu_send(gpu, step->slopes, panel->q * sizeof(double)),
                                  .out = state->view.sums,
                                  .moves = step->moves,
                                  .closed = step->closed};
    PIRLS_TRY(pirls_gpu_panel_total(gpu, "pirls_panel_complete", panel->groups, &args, sizeof args,
                                    (pirls_gpu_panel_totals){&args.parts, gain, 1}, error));
    PIRLS_TRY(
        pirls_gpu_download(gpu, step->groups, args.out, panel->groups * sizeof(double), error));
    step->gain = *(double *)gain;
    return PIRLS_OK;
}

pirls_status pirls_gpu_panel_complete(const pirls_panel *panel, pirls_panel_step *step,
                                      pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, complete(panel, state, step, error));
}
