/* Copying the regressors and the response into a panel's order. Z serves as room on the way. */
#include "gpu/panel/panel.h"
#include "gpu/stream/divided.h"

static pirls_status place(const pirls_gpu_panel *state, pirls_panel_place_args args,
                          pirls_error *error) {
    args.order = state->view.layout.order;
    args.rows = state->view.layout.groups.count;
    return PIRLS_PANEL_EACH(state->gpu, "pirls_panel_place", args.rows, args);
}

static pirls_panel_place_args plain(const void *values, pirls_type type, double *out) {
    return (pirls_panel_place_args){.values = {values, type}, .out = out, .step = 1, .scale = 1};
}

/* Writes the columns of a host block to their places in Z. */
static pirls_status send_block(const pirls_gpu_panel *state, const pirls_block *block,
                               pirls_error *error) {
    enum { VALUES = 1 << 23 };
    const pirls_panel_view *view = &state->view;
    int64_t n = view->layout.groups.count, size = 1024 * (VALUES / 1024 / block->width + 1);
    size = size < n ? size : n;
    double *values = pirls_alloc(size * block->width, sizeof *values);
    pirls_status status = values ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
    for (int64_t first = 0; first < n && status == PIRLS_OK; first += size) {
        int64_t count = n - first < size ? n - first : size;
        pirls_block_expand(block, first, count, values, count);
        status =
            pirls_gpu_upload_lines(state->gpu, view->z + block->first * view->leading + first,
                                   view->leading * sizeof *values, values, count * sizeof *values,
                                   count * sizeof *values, block->width, error);
    }
    pirls_free(values);
    return status;
}

/* A column of a block that is in device memory. */
static pirls_panel_place_args device_column(const pirls_block *block, int64_t j, double *out) {
    bool matrix = block->kind == PIRLS_BLOCK_MATRIX,
         by_rows = matrix && block->layout == PIRLS_ROW_MAJOR;
    pirls_type type = block->values.type;
    pirls_panel_place_args args =
        plain((const char *)block->values.values +
                  pirls_type_bytes(type, by_rows ? j : j * block->leading),
              type, out);
    if (by_rows) args.step = block->leading;
    if (!matrix) args.scale = block->scale;
    return args;
}

static pirls_status fill_design(const pirls_panel *panel, const pirls_gpu_panel *state,
                                const pirls_gpu_problem *open, double *unclean,
                                pirls_error *error) {
    const pirls_panel_view *view = &state->view;
    const pirls_data *data = panel->problem->data;
    if (open)
        PIRLS_TRY(open->design->expand(open, (pirls_gpu_span){0, panel->rows, 1}, view->z,
                                       view->leading, error));
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        bool there = !open && block->values.memory == PIRLS_DEVICE;
        if (!open && !there) PIRLS_TRY(send_block(state, block, error));
        for (int64_t j = 0, at = block->first * view->leading; j < block->width;
             j++, at += view->leading) {
            pirls_panel_place_args args = there ? device_column(block, j, view->x + at)
                                                : plain(view->z + at, PIRLS_FLOAT64, view->x + at);
            args.unclean = unclean;
            PIRLS_TRY(place(state, args, error));
        }
    }
    return PIRLS_OK;
}

/* An absent array gives ones. Unless it is NULL, `there` has the array's values on the device. */
static pirls_status fill_array(const pirls_gpu_panel *state, const pirls_array *array,
                               const void *there, double *out, pirls_error *error) {
    const void *values = there ? there : array->values;
    if (!there && values && array->memory == PIRLS_HOST) {
        PIRLS_TRY(pirls_gpu_upload(state->gpu, state->view.z, values,
                                   pirls_type_bytes(array->type, array->length), error));
        values = state->view.z;
    }
    return place(state, plain(values, array->type, out), error);
}

static pirls_status fill_arrays(const pirls_panel *panel, const pirls_gpu_panel *state,
                                const pirls_gpu_problem *open, pirls_error *error) {
    const pirls_response *response = &panel->problem->response;
    const pirls_panel_view *view = &state->view;
    PIRLS_TRY(fill_array(state, &response->y, open ? open->y.values : NULL, view->y, error));
    PIRLS_TRY(
        fill_array(state, &response->weights, open ? open->weights.values : NULL, view->wp, error));
    if (view->offset)
        PIRLS_TRY(fill_array(state, &response->offset, open ? open->offset.values : NULL,
                             view->offset, error));
    for (int k = 0; k < panel->sloped; k++)
        PIRLS_TRY(fill_array(state, panel->slopes[panel->others + k], NULL,
                             view->values + k * panel->rows, error));
    return PIRLS_OK;
}

pirls_status pirls_gpu_panel_fill(const pirls_panel *panel, pirls_gpu_panel *state, bool *finite,
                                  pirls_error *error) {
    const pirls_problem *problem = panel->problem;
    /* The open problem has these columns, unless it recodes them or has them in several places. */
    bool whole = !problem->data->has_contrasts && !pirls_gpu_is_divided(problem);
    const pirls_gpu_problem *open = whole ? problem->state : NULL;
    void *unclean = NULL;
    PIRLS_TRY(pirls_gpu_outbox(state->gpu, sizeof(double), &unclean, error));
    *(double *)unclean = 0;
    PIRLS_TRY(fill_design(panel, state, open, unclean, error));
    PIRLS_TRY(fill_arrays(panel, state, open, error));
    PIRLS_TRY(pirls_gpu_flush(state->gpu, error));
    *finite = *(double *)unclean == 0;
    return PIRLS_OK;
}
