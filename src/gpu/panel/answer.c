/* The requests that a panel answers on the device. The family runs in the kernels of rowwise.h. */
#include <string.h>

#include "base/algebra.h"
#include "gpu/driver/watchdog.h"
#include "gpu/panel/panel.h"
#include "gpu/rowwise.h"

static pirls_status find_eta(const pirls_gpu_problem *problem, pirls_gpu_span span,
                             const double *beta, double *eta, pirls_error *error) {
    return pirls_gpu_panel_eta(problem->resident, span, beta, false, eta, error);
}

static pirls_gpu_problem problem_of(const pirls_panel *panel, const pirls_gpu_panel *state) {
    static const pirls_gpu_design design = {.product = find_eta};
    return (pirls_gpu_problem){
        .gpu = state->gpu,
        .design = &design,
        .resident = state,
        .family = pirls_family_device_code(panel->problem->family, panel->problem->curvature)};
}

static pirls_gpu_rows rows_of(const pirls_gpu_panel *state, const pirls_request *request) {
    const pirls_panel_view *view = &state->view;
    pirls_gpu_call call = {
        .stage = request->stage, .dispersion = request->dispersion, .skipped = NAN, .origin = -1};
    memcpy(call.params, request->point.params, sizeof call.params);
    memcpy(call.step, request->step, sizeof call.step);
    return (pirls_gpu_rows){
        .y = {view->y, PIRLS_FLOAT64},
        .weights = {view->wp, PIRLS_FLOAT64},
        .offset = {request->point.skip_offset ? NULL : view->offset, PIRLS_FLOAT64},
        .span = {0, view->layout.groups.count, 1},
        .call = pirls_gpu_send(state->gpu, &call, sizeof call)};
}

/* Leaves g and, for a Gram matrix, w in the view, and the totals in `result`. */
static pirls_status find_terms(const pirls_panel *panel, const pirls_gpu_panel *state,
                               const pirls_request *request, double *result, pirls_error *error) {
    const pirls_gpu_problem problem = problem_of(panel, state);
    const pirls_panel_view *view = &state->view;
    pirls_gpu_rows rows = rows_of(state, request);
    double *eta = view->z, *safe = eta + view->leading;
    pirls_panel_sums_args args = {.view = *view, .damping = panel->sums.damping};
    PIRLS_TRY(find_eta(&problem, rows.span, state->beta, eta, error));
    if (request->gram && request->stage.mode == PIRLS_STAGE_FIT &&
        request->stage.weight == PIRLS_WEIGHT_HESSIAN) {
        pirls_request other = *request;
        other.stage.weight = PIRLS_WEIGHT_SOLVER;
        const pirls_gpu_rows safely = rows_of(state, &other);
        PIRLS_TRY(pirls_gpu_terms(&problem, &safely, eta, NULL, safe, result, false, error));
        args.safe = safe;
        args.part = PIRLS_PANEL_STRAIGHT;
    }
    PIRLS_TRY(pirls_gpu_terms(&problem, &rows, eta, view->g, request->gram ? view->w : NULL, result,
                              false, error));
    if (!request->gram || (!args.safe && args.damping == 0)) return PIRLS_OK;
    return PIRLS_PANEL_EACH(state->gpu, "pirls_panel_mend", panel->rows, args);
}

/* The totals of a block. */
enum { SHIFTS, SQUARES = PIRLS_QUAD, PULLS = 2 * PIRLS_QUAD, NOISE = 3 * PIRLS_QUAD, TOTALS };

static pirls_status add_block(const pirls_gpu_panel *state, pirls_panel_sums_args args,
                              double *totals, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    const pirls_panel_view *view = &state->view;
    const pirls_panel_list groups = view->layout.groups, rest = view->layout.rest;
    PIRLS_TRY(pirls_gpu_panel_add(
        gpu, "pirls_panel_add_groups", &args, sizeof args,
        (pirls_panel_finish_args){groups, view->sums, view->heads, PIRLS_PANEL_GROUP_SUMS}, error));
    PIRLS_TRY(pirls_gpu_panel_total(
        gpu, "pirls_panel_find_means", groups.levels, &args, sizeof args,
        (pirls_gpu_panel_totals){&args.parts, totals + SHIFTS, PIRLS_QUAD}, error));
    PIRLS_TRY(pirls_gpu_panel_total(
        gpu, "pirls_panel_centre", groups.count, &args, sizeof args,
        (pirls_gpu_panel_totals){&args.parts, totals + SQUARES, 2 * PIRLS_QUAD}, error));
    PIRLS_TRY(pirls_gpu_panel_add(
        gpu, "pirls_panel_add_rest", &args, sizeof args,
        (pirls_panel_finish_args){rest, view->sums, view->heads, PIRLS_PANEL_REST_SUMS}, error));
    return pirls_gpu_panel_total(gpu, "pirls_panel_find_pulls", rest.levels, &args, sizeof args,
                                 (pirls_gpu_panel_totals){&args.parts, totals + NOISE, 1}, error);
}

/* The gradient and the Gram matrix of the centred columns. */
static pirls_status add_products(const pirls_panel *panel, const pirls_gpu_panel *state,
                                 double *result, pirls_error *error) {
    const pirls_panel_view *view = &state->view;
    const pirls_gpu_span whole = {0, panel->rows, 1};
    int64_t q = panel->q, done = 0;
    int64_t rows = pirls_gpu_launch_rows(state->gpu, (double)((q + 8) * (q + 8)), whole.count);
    const pirls_gpu_columns z = {.x = {.values = view->z, .leading = view->leading, .columns = q}};
    do {
        if (done > 0) PIRLS_TRY(pirls_gpu_pause(state->gpu, error));
        PIRLS_TRY(pirls_gpu_cross(state->gpu, &z, pirls_gpu_chunk(whole, done, rows),
                                  view->z + q * view->leading + done, view->w + done, result,
                                  done > 0, error));
    } while ((done += rows) < whole.count);
    return PIRLS_OK;
}

static bool is_turned(const pirls_panel *panel) {
    for (int64_t j = 0; j < panel->q; j++)
        for (int64_t k = 0; k < j; k++)
            if (panel->sums.transform[j * panel->q + k] != 0) return true;
    return false;
}

static void read_totals(pirls_panel *panel, const double *result, const double *blocks,
                        pirls_sums *sums) {
    pirls_panel_sums *own = &panel->sums;
    int64_t q = panel->q;
    sums->deviance = result[PIRLS_GPU_DEVIANCE];
    sums->pearson = result[PIRLS_GPU_PEARSON];
    sums->prior_weight = result[PIRLS_GPU_PRIOR_WEIGHT];
    sums->flags = (unsigned)result[PIRLS_GPU_FLAGS];
    own->noise = blocks[NOISE];
    for (int64_t j = 0; j < q; j++) {
        const double *lane = blocks + (j + 1) / PIRLS_QUAD * TOTALS + (j + 1) % PIRLS_QUAD;
        own->shifts[j] = lane[SHIFTS];
        own->diagonal[j] = lane[SQUARES];
        sums->gradient[j] = lane[PULLS];
        own->gradient[j] = result[PIRLS_GPU_TOTALS + j];
        pirls_copy(j + 1, result + PIRLS_GPU_TOTALS + (j + 1) * q, own->gram + j * q);
    }
}

static pirls_status add_up(pirls_panel *panel, pirls_gpu_panel *state, const pirls_request *request,
                           pirls_sums *sums, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    const pirls_panel_view *view = &state->view;
    pirls_panel_sums *own = &panel->sums;
    int64_t q = panel->q, size = PIRLS_GPU_TOTALS + q * (q + 1);
    size_t quads = panel->blocks * panel->rest * sizeof(pirls_quad),
           levels = pirls_panel_levels(panel) * sizeof(double);
    pirls_panel_sums_args args = {.view = *view, .turned = is_turned(panel)};
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, (size + (int64_t)panel->blocks * TOTALS) * sizeof(double),
                               &outbox, error));
    double *result = outbox, *blocks = result + size;
    if (request->gram) state->shown &= ~PIRLS_PANEL_WEIGHTS;
    PIRLS_TRY(pirls_gpu_upload(gpu, view->centres, own->centres, quads, error));
    if (args.turned)
        PIRLS_TRY(
            pirls_gpu_upload(gpu, view->transform, own->transform, q * q * sizeof(double), error));
    PIRLS_TRY(find_terms(panel, state, request, result, error));
    for (; args.block < panel->blocks; args.block++) {
        PIRLS_TRY(add_block(state, args, blocks + args.block * TOTALS, error));
        PIRLS_TRY(pirls_gpu_pause(gpu, error));
    }
    PIRLS_TRY(add_products(panel, state, result, error));
    PIRLS_TRY(pirls_gpu_download(gpu, sums->gradient + q, view->gradient, levels, error));
    PIRLS_TRY(pirls_gpu_download(gpu, own->diagonal + q, view->diagonal, levels, error));
    read_totals(panel, result, blocks, sums);
    return pirls_gpu_download(gpu, own->pulls, view->pulls, quads, error);
}

static pirls_status answer(pirls_panel *panel, pirls_gpu_panel *state, const pirls_request *request,
                           pirls_reply *reply, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    size_t bytes = (panel->q + pirls_panel_levels(panel)) * sizeof(double);
    PIRLS_TRY(pirls_gpu_panel_weigh(panel, state, error));
    PIRLS_TRY(pirls_gpu_upload(gpu, state->beta, request->point.beta, bytes, error));
    if (request->kind == PIRLS_ASK_SUMS) return add_up(panel, state, request, &reply->sums, error);

    bool ladder = request->kind == PIRLS_ASK_LADDER;
    if (ladder)
        PIRLS_TRY(pirls_gpu_upload(gpu, state->direction, request->direction, bytes, error));
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, sizeof(double[PIRLS_GPU_LADDER_TOTALS]), &outbox, error));
    const pirls_gpu_problem problem = problem_of(panel, state);
    const double *result = outbox;
    PIRLS_TRY(pirls_gpu_sum_design(
        &problem, ladder ? PIRLS_GPU_LADDER : (pirls_gpu_sum)request->part,
        (pirls_gpu_rowwise_args){.rows = rows_of(state, request), .rungs = request->rungs},
        state->beta, ladder ? state->direction : NULL, outbox, error));
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    for (int k = 0; k < request->rungs; k++) {
        reply->ladder.deviance[k] = result[k];
        reply->ladder.flags[k] = (unsigned)result[PIRLS_GPU_RUNG_FLAGS + k];
    }
    if (ladder)
        reply->ladder.movement = result[PIRLS_GPU_MOVEMENT];
    else
        reply->likelihood = (pirls_likelihood){result[0], result[1], result[2]};
    return PIRLS_OK;
}

pirls_status pirls_gpu_panel_answer(pirls_panel *panel, const pirls_request *request,
                                    pirls_reply *reply, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, answer(panel, state, request, reply, error));
}
