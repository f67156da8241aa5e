/* The scans of a panel on the device. */
#include <string.h>

#include "gpu/panel/panel.h"
#include "gpu/sort.h"

_Static_assert(sizeof(pirls_panel_lost) == sizeof(pirls_lost_row), "the kernels write lost rows");

/* Beyond these the host is quicker, since it follows a chain of any length in one go. */
enum { MOST_PEELS = 32, MOST_SWEEPS = 8 };

/* The gradient's array is free between requests, and holds two whole numbers a row. */
static pirls_panel_scan_args arguments(const pirls_gpu_panel *state) {
    return (pirls_panel_scan_args){.view = state->view,
                                   .cells = (unsigned *)state->view.g,
                                   .out = state->direction,
                                   .sides = {state->sides[0], state->sides[1]}};
}

/* Runs a kernel that counts some of so many items, and adds them to `total`. */
static pirls_status count_in(pirls_gpu *gpu, const char *name, int64_t items,
                             pirls_panel_scan_args args, int64_t *total, pirls_error *error) {
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, sizeof(double), &outbox, error));
    PIRLS_TRY(pirls_gpu_panel_total(gpu, name, items, &args, sizeof args,
                                    (pirls_gpu_panel_totals){&args.parts, outbox, 1}, error));
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    *total += (int64_t) * (double *)outbox;
    return PIRLS_OK;
}

/* Whether the kernel counts no row. */
static pirls_status finds_none(const pirls_panel *panel, pirls_gpu_panel *state, const char *name,
                               pirls_panel_scan_args args, bool *none, pirls_error *error) {
    int64_t count = 0;
    PIRLS_TRY(pirls_gpu_panel_weigh(panel, state, error));
    PIRLS_TRY(count_in(state->gpu, name, panel->rows, args, &count, error));
    *none = count == 0;
    return PIRLS_OK;
}

static pirls_status take_sides(const pirls_panel *panel, const int8_t sides[2], double top,
                               bool *done, pirls_error *error) {
    memcpy(((pirls_gpu_panel *)panel->state)->sides, sides, 2);
    pirls_panel_scan_args args = arguments(panel->state);
    args.bound = top;
    PIRLS_RETURN_FROM_PANEL(panel,
                            finds_none(panel, state, "pirls_panel_find_states", args, done, error));
}

static pirls_status none_light(const pirls_panel *panel, double bound, bool *none,
                               pirls_error *error) {
    pirls_panel_scan_args args = arguments(panel->state);
    args.bound = bound;
    PIRLS_RETURN_FROM_PANEL(panel,
                            finds_none(panel, state, "pirls_panel_find_light", args, none, error));
}

/* Gives every row of positive weight the state of no side. */
static pirls_status clear_sides(const pirls_panel *panel, pirls_gpu_panel *state,
                                pirls_error *error) {
    return finds_none(panel, state, "pirls_panel_find_states",
                      (pirls_panel_scan_args){.view = state->view}, &(bool){false}, error);
}

static pirls_status tally(const pirls_gpu_panel *state, bool of_rest, pirls_error *error) {
    const pirls_panel_view *view = &state->view;
    const pirls_panel_scan_args args = {.view = *view, .of_rest = of_rest};
    return pirls_gpu_panel_add(
        state->gpu, "pirls_panel_tally", &args, sizeof args,
        (pirls_panel_finish_args){of_rest ? view->layout.rest : view->layout.groups, view->sums,
                                  view->heads, PIRLS_PANEL_STATES},
        error);
}

static pirls_status mark_levels(const pirls_panel *panel, const pirls_gpu_panel *state,
                                bool singles, int64_t *marked, pirls_error *error) {
    pirls_panel_scan_args args = arguments(state);
    args.singles = singles;
    for (*marked = 0; args.of_rest < 2; args.of_rest++) {
        PIRLS_TRY(tally(state, args.of_rest, error));
        PIRLS_TRY(count_in(state->gpu, "pirls_panel_judge",
                           args.of_rest ? panel->rest : panel->groups, args, marked, error));
    }
    return PIRLS_OK;
}

static pirls_status find_pure_in(const pirls_panel *panel, const pirls_gpu_panel *state,
                                 uint8_t *marks, pirls_error *error) {
    PIRLS_TRY(mark_levels(panel, state, false, &(int64_t){0}, error));
    return pirls_gpu_download(state->gpu, marks, state->view.marks, pirls_panel_levels(panel),
                              error);
}

static pirls_status find_pure(const pirls_panel *panel, uint8_t *marks, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, find_pure_in(panel, state, marks, error));
}

/* Makes room for the arguments' lost rows, and sends any that are given. */
static pirls_status place_lost(pirls_gpu *gpu, const pirls_lost_row *rows,
                               pirls_panel_scan_args *args, pirls_error *error) {
    void *memory = NULL;
    size_t bytes = args->count * sizeof *rows;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_RESULT, bytes, &memory, error));
    args->lost = memory;
    return rows ? pirls_gpu_upload(gpu, memory, rows, bytes, error) : PIRLS_OK;
}

static pirls_status lose_pure_in(const pirls_panel *panel, const pirls_gpu_panel *state,
                                 pirls_buffer *rows, int64_t *count, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    pirls_panel_scan_args args = arguments(state);
    int64_t dropped = 0;
    PIRLS_TRY(count_in(gpu, "pirls_panel_drop", panel->rows, args, &dropped, error));
    pirls_lost_row *lost = pirls_buffer_reserve(rows, *count + dropped, sizeof *lost);
    if (!lost) return PIRLS_FAIL_MEMORY(error);
    PIRLS_TRY(pirls_gpu_sort(gpu, args.cells, panel->rows, 1, args.cells + panel->rows, error));
    args.cells += panel->rows;
    args.count = dropped;
    PIRLS_TRY(place_lost(gpu, NULL, &args, error));
    PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_lose", dropped, args));
    PIRLS_TRY(pirls_gpu_download(gpu, lost + *count, args.lost, dropped * sizeof *lost, error));
    *count += dropped;
    return PIRLS_OK;
}

static pirls_status lose_pure(const pirls_panel *panel, pirls_buffer *rows, int64_t *count,
                              pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, lose_pure_in(panel, state, rows, count, error));
}

static pirls_status weigh_in(const pirls_gpu_panel *state, const pirls_lost_row *rows,
                             int64_t count, bool restored, pirls_error *error) {
    pirls_panel_scan_args args = {.view = state->view, .count = count, .restored = restored};
    PIRLS_TRY(place_lost(state->gpu, rows, &args, error));
    PIRLS_TRY(PIRLS_PANEL_EACH(state->gpu, "pirls_panel_weigh", count, args));
    return pirls_gpu_flush(state->gpu, error);
}

static pirls_status weigh(const pirls_panel *panel, const pirls_lost_row *rows, int64_t count,
                          bool restored, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, weigh_in(state, rows, count, restored, error));
}

static pirls_status slopes_in(const pirls_panel *panel, const pirls_gpu_panel *state,
                              const pirls_lost_row *rows, int64_t count, const double *v,
                              double *out, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    pirls_panel_scan_args args = {
        .view = state->view, .count = count, .v = state->beta, .out = state->view.g};
    PIRLS_TRY(place_lost(gpu, rows, &args, error));
    PIRLS_TRY(pirls_gpu_upload(gpu, state->beta, v,
                               (panel->q + pirls_panel_levels(panel)) * sizeof *v, error));
    PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_lost_slopes", count, args));
    return pirls_gpu_download(gpu, out, args.out, count * sizeof *out, error);
}

static pirls_status slopes(const pirls_panel *panel, const pirls_lost_row *rows, int64_t count,
                           const double *v, double *out, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, slopes_in(panel, state, rows, count, v, out, error));
}

static pirls_status unite_in(const pirls_panel *panel, pirls_gpu_panel *state, bool classes,
                             int32_t *roots, bool *done, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    pirls_panel_unite_args args = {.view = state->view,
                                   .parents = (int *)state->vectors,
                                   .roots = (int *)state->vectors + panel->rest,
                                   .classes = classes};
    void *outbox = NULL;
    PIRLS_TRY(clear_sides(panel, state, error));
    PIRLS_TRY(pirls_gpu_outbox(gpu, sizeof(double[2]), &outbox, error));
    const double *joined = outbox, *open = joined + 1;
    PIRLS_TRY(tally(state, true, error));
    PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_plant", panel->rest, args));
    for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
        PIRLS_TRY(pirls_gpu_panel_total(gpu, "pirls_panel_unite", panel->rows, &args, sizeof args,
                                        (pirls_gpu_panel_totals){&args.parts, outbox, 2}, error));
        PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_flatten", panel->rest, args));
        PIRLS_TRY(pirls_gpu_flush(gpu, error));
        *done = !classes || *open == 0;
        if (*done || *joined == 0) break;
    }
    return pirls_gpu_download(gpu, roots, args.roots, panel->rest * sizeof *roots, error);
}

static pirls_status unite(const pirls_panel *panel, bool classes, int32_t *roots, bool *done,
                          pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, unite_in(panel, state, classes, roots, done, error));
}

static pirls_status lead_in(const pirls_panel *panel, pirls_gpu_panel *state, const double *v,
                            double *out, pirls_error *error) {
    pirls_gpu *gpu = state->gpu;
    const pirls_panel_scan_args args = {
        .view = state->view, .v = state->beta, .out = state->direction};
    PIRLS_TRY(pirls_gpu_panel_weigh(panel, state, error));
    PIRLS_TRY(pirls_gpu_upload(gpu, state->beta, v, panel->rest * sizeof *v, error));
    PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_lead", panel->groups, args));
    return pirls_gpu_download(gpu, out, args.out, panel->groups * sizeof *out, error);
}

static pirls_status lead(const pirls_panel *panel, const double *v, double *out,
                         pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, lead_in(panel, state, v, out, error));
}

static pirls_status peel_in(const pirls_panel *panel, pirls_gpu_panel *state, int64_t *count,
                            double *kept, bool *done, pirls_error *error) {
    const pirls_panel_scan_args args = arguments(state);
    int64_t marked = *count = 0;
    PIRLS_TRY(clear_sides(panel, state, error));
    for (int round = 0; round < MOST_PEELS; round++) {
        PIRLS_TRY(mark_levels(panel, state, true, &marked, error));
        if ((*done = marked == 0))
            return pirls_gpu_download(state->gpu, kept, args.out,
                                      pirls_panel_levels(panel) * sizeof *kept, error);
        PIRLS_TRY(count_in(state->gpu, "pirls_panel_drop", panel->rows, args, count, error));
    }
    return PIRLS_OK;
}

static pirls_status peel(const pirls_panel *panel, int64_t *count, double *kept, bool *done,
                         pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, peel_in(panel, state, count, kept, done, error));
}

const pirls_panel_scans pirls_gpu_panel_scans = {.take_sides = take_sides,
                                                 .find_pure = find_pure,
                                                 .lose_pure = lose_pure,
                                                 .weigh = weigh,
                                                 .slopes = slopes,
                                                 .none_light = none_light,
                                                 .unite = unite,
                                                 .lead = lead,
                                                 .peel = peel};
