/* A panel's memory on the device, the host's copies of it, and its table. */
#include "gpu/panel/panel.h"

#include <sys/param.h>

_Static_assert((int)PIRLS_PANEL_LANES == PIRLS_QUAD, "the kernels' quads are the library's");

enum { MOST_PINNED = 512 << 20 };

static size_t place(const pirls_panel *panel, char *base, pirls_gpu_panel *state) {
    pirls_panel_view *view = &state->view;
    int64_t q = view->q = panel->q, n = view->leading = roundup(panel->rows, 32);
    int64_t levels = pirls_panel_levels(panel), lanes = (int64_t)panel->blocks * PIRLS_QUAD;
    int64_t terms = pirls_panel_terms(panel);
    int64_t pieces = howmany(n * MAX(terms, 1), PIRLS_PANEL_PIECE);
    const struct {
        double **array;
        int64_t count;
    } all[] = {{&view->x, n * q},
               {&view->z, n * (q + 1)},
               {&view->y, n},
               {&view->wp, n},
               {&view->offset, panel->problem->response.offset.values ? n : 0},
               {&view->w, n},
               {&view->entry_w, n * terms},
               {&view->values, n * panel->sloped},
               {&view->g, n},
               {&view->records, terms ? n * PIRLS_PANEL_REST_SUMS : 0},
               {&view->transform, q * q},
               {&view->centres, lanes * panel->rest},
               {&view->pulls, lanes * panel->rest},
               {&view->means, lanes * panel->groups},
               {&view->gradient, levels},
               {&view->diagonal, levels},
               {&view->reduced, panel->rest},
               {&view->sums,
                MAX(panel->groups * PIRLS_PANEL_GROUP_SUMS, panel->rest * PIRLS_PANEL_REST_SUMS)},
               {&view->heads, pieces * PIRLS_PANEL_REST_SUMS},
               {&state->beta, q + levels},
               {&state->direction, q + levels},
               {&state->vectors, panel->rest * 4 * PIRLS_QUAD}};
    size_t used = 0;
    for (size_t k = 0; k < sizeof all / sizeof *all; k++)
        *all[k].array =
            pirls_gpu_panel_take(all[k].count ? base : NULL, &used, all[k].count, sizeof(double));
    view->states = pirls_gpu_panel_take(base, &used, n, 1);
    view->marks = pirls_gpu_panel_take(base, &used, levels, 1);
    return used;
}

/* The order comes as narrow numbers, and is widened where it lies. */
static pirls_status show_design(pirls_panel *panel, const pirls_gpu_panel *state, void *room,
                                pirls_error *error) {
    const pirls_panel_view *view = &state->view;
    int64_t n = panel->rows;
    panel->order = room;
    panel->x = (double *)(panel->order + n);
    PIRLS_TRY(
        pirls_gpu_download(state->gpu, panel->x, view->layout.order, n * sizeof(uint32_t), error));
    for (int64_t i = 0; i < n; i++) panel->order[i] = ((const uint32_t *)panel->x)[i];
    for (int64_t j = 0; j < panel->q; j++)
        PIRLS_TRY(pirls_gpu_download(state->gpu, panel->x + j * n, view->x + j * view->leading,
                                     n * sizeof(double), error));
    return PIRLS_OK;
}

static pirls_status show_part(pirls_panel *panel, const pirls_gpu_panel *state, unsigned part,
                              void *room, pirls_error *error) {
    const pirls_panel_view *view = &state->view;
    pirls_gpu *gpu = state->gpu;
    size_t n = panel->rows, starts = (panel->groups + 1) * sizeof(int64_t);
    switch (part) {
    case PIRLS_PANEL_LEVELS:
        PIRLS_TRY(pirls_gpu_download(gpu, panel->starts = room, view->layout.groups.starts, starts,
                                     error));
        panel->values = (double *)((char *)room + starts);
        PIRLS_TRY(pirls_gpu_download(gpu, panel->values, view->values,
                                     n * panel->sloped * sizeof(double), error));
        panel->codes = (int32_t *)(panel->values + n * panel->sloped);
        return pirls_gpu_download(gpu, panel->codes, view->layout.codes,
                                  view->layout.rest.count * sizeof(int32_t), error);
    case PIRLS_PANEL_RESPONSE:
        PIRLS_TRY(pirls_gpu_download(gpu, panel->y = room, view->y, n * sizeof(double), error));
        return pirls_gpu_download(gpu, panel->wp = panel->y + n, view->wp, n * sizeof(double),
                                  error);
    case PIRLS_PANEL_WEIGHTS:
        return pirls_gpu_download(gpu, panel->w = room, view->w, n * sizeof(double), error);
    default: return show_design(panel, state, room, error);
    }
}

static pirls_status show_parts(pirls_panel *panel, pirls_gpu_panel *state, unsigned parts,
                               pirls_error *error) {
    int64_t n = panel->rows;
    const int64_t words[PIRLS_PANEL_PARTS] = {panel->groups + 2 + n * panel->sloped +
                                                  n * pirls_panel_terms(panel) / 2,
                                              2 * n, n, n * (panel->q + 1)};
    for (int k = 0; k < PIRLS_PANEL_PARTS; k++) {
        if (!((parts & ~state->shown) >> k & 1)) continue;
        if (!state->copies[k] && !(state->copies[k] = pirls_alloc(words[k], sizeof(double))))
            return PIRLS_FAIL_MEMORY(error);
        PIRLS_TRY(show_part(panel, state, 1U << k, state->copies[k], error));
        state->shown |= 1U << k;
    }
    return PIRLS_OK;
}

static pirls_status furnish(pirls_panel *panel, pirls_gpu_panel *state, bool *finite,
                            pirls_error *error) {
    size_t bytes = place(panel, NULL, state), all = bytes + pirls_gpu_panel_layout_bytes(panel);
    size_t limit = panel->problem->context->device_memory;
    if (limit > 0 && all > limit)
        return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                          "absorbed effects need %zu bytes of device memory, and cannot be "
                          "streamed within the limit of %zu. Fix: raise that, or use the cpu "
                          "backend.",
                          all, limit);
    PIRLS_TRY(pirls_gpu_alloc(state->gpu->device, bytes, &state->memory, error));
    (void)place(panel, state->memory, state);
    PIRLS_TRY(pirls_gpu_panel_lay_out(state->gpu, panel, &state->view.layout, error));
    PIRLS_TRY(pirls_gpu_panel_fill(panel, state, finite, error));
    PIRLS_TRY(pirls_gpu_panel_mark(panel, state, error));
    if (panel->sloped) {
        state->revalued = true;
        return show_parts(panel, state, PIRLS_PANEL_ALL & ~PIRLS_PANEL_WEIGHTS, error);
    }
    panel->scans = &pirls_gpu_panel_scans;
    panel->solver = &pirls_gpu_panel_solver;
    return PIRLS_OK;
}

static pirls_status make(pirls_panel *panel, bool *finite, pirls_error *error) {
    if (panel->rows > INT32_MAX)
        return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                          "a GPU absorbs effects in %d rows at most. Fix: use the cpu backend.",
                          INT32_MAX);
    if (!(panel->state = pirls_alloc_zeros(1, sizeof(pirls_gpu_panel))))
        return PIRLS_FAIL_MEMORY(error);
    PIRLS_RETURN_FROM_PANEL(panel, furnish(panel, state, finite, error));
}

static void release(pirls_panel *panel) {
    pirls_gpu_panel *state = panel->state;
    if (!state) return;
    if (state->memory) pirls_gpu_free(state->gpu->device, state->memory);
    for (int k = 0; k < PIRLS_PANEL_PARTS; k++) pirls_free(state->copies[k]);
    pirls_free(panel->marks);
    pirls_free(state);
}

static pirls_status show(pirls_panel *panel, unsigned parts, pirls_error *error) {
    PIRLS_RETURN_FROM_PANEL(panel, show_parts(panel, state, parts, error));
}

/* Pinned memory cannot be paged out, and the context keeps it. */
static void *room(const pirls_problem *problem, size_t bytes) {
    pirls_gpu *gpu = NULL;
    void *memory = NULL;
    if (bytes > MOST_PINNED || pirls_gpu_enter(problem->context, problem, &gpu, NULL) != PIRLS_OK)
        return NULL;
    pirls_status status = pirls_gpu_vectors(gpu, bytes, &memory, NULL);
    pirls_gpu_leave(gpu);
    return status == PIRLS_OK ? memory : NULL;
}

static void reweigh(pirls_panel *panel) { ((pirls_gpu_panel *)panel->state)->reweighed = true; }

pirls_status pirls_gpu_panel_weigh(const pirls_panel *panel, pirls_gpu_panel *state,
                                   pirls_error *error) {
    if (state->revalued)
        PIRLS_TRY(pirls_gpu_upload(state->gpu, state->view.values, panel->values,
                                   panel->rows * panel->sloped * sizeof(double), error));
    state->revalued = false;
    if (!state->reweighed) return PIRLS_OK;
    state->reweighed = false;
    return pirls_gpu_upload(state->gpu, state->view.wp, panel->wp, panel->rows * sizeof(double),
                            error);
}

const pirls_panel_table pirls_gpu_panel_table = {.make = make,
                                                 .free = release,
                                                 .answer = pirls_gpu_panel_answer,
                                                 .product = pirls_gpu_panel_product,
                                                 .substitute = pirls_gpu_panel_substitute,
                                                 .complete = pirls_gpu_panel_complete,
                                                 .predict = pirls_gpu_panel_predict,
                                                 .room = room,
                                                 .show = show,
                                                 .reweigh = reweigh};
