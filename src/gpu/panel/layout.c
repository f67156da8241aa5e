/* Sorting a design's rows by its absorbed factors. */
#include <sys/param.h>

#include "gpu/panel/panel.h"
#include "gpu/sort.h"

/* A handle has one of these for each device that has used it. */
typedef struct copy {
    struct copy *next;
    const pirls_gpu_device *device;
    void *memory;
    pirls_panel_layout layout;
} copy;

static void release(void *state) {
    for (copy *old = state, *next; old; old = next) {
        next = old->next;
        pirls_gpu_free(old->device, old->memory);
        pirls_free(old);
    }
}

static size_t place(const pirls_panel *panel, char *base, pirls_panel_layout *layout) {
    int64_t n = panel->rows, entries = n * pirls_panel_terms(panel);
    size_t used = 0;
    *layout = (pirls_panel_layout){.groups = {.count = n, .levels = panel->groups},
                                   .rest = {.count = entries, .levels = panel->rest},
                                   .others = pirls_panel_terms(panel),
                                   .plain = panel->others};
    layout->groups.starts = pirls_gpu_panel_take(base, &used, panel->groups + 1, sizeof(int64_t));
    layout->rest.starts = pirls_gpu_panel_take(base, &used, panel->rest + 1, sizeof(int64_t));
    layout->groups.keys = pirls_gpu_panel_take(base, &used, n, sizeof(unsigned));
    layout->order = pirls_gpu_panel_take(base, &used, n, sizeof(unsigned));
    unsigned **arrays[] = {&layout->rest.keys, &layout->codes, &layout->entry_rows,
                           &layout->entry_groups};
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++)
        *arrays[k] = pirls_gpu_panel_take(base, &used, entries, sizeof(unsigned));
    if (!panel->sloped && panel->others > 1 && panel->others <= PIRLS_PANEL_MATED)
        layout->mates =
            pirls_gpu_panel_take(base, &used, entries * (panel->others - 1), sizeof(unsigned));
    return used;
}

/* Uploads a factor's codes to the room after the cells, and queues the writing of those. */
static pirls_status find_cells(pirls_gpu *gpu, const pirls_factor *factor,
                               pirls_panel_sort_args *args, pirls_error *error) {
    int64_t n = args->layout.groups.count;
    args->codes = (pirls_gpu_array){args->cells + n, factor->codes.type};
    args->first_code = factor->first_code;
    PIRLS_TRY(pirls_gpu_upload(gpu, args->cells + n, factor->codes.values,
                               pirls_type_bytes(factor->codes.type, n), error));
    return PIRLS_PANEL_EACH(gpu, "pirls_panel_cells", n, *args);
}

static pirls_status sort(pirls_gpu *gpu, const pirls_panel *panel, const pirls_panel_layout *layout,
                         pirls_error *error) {
    int64_t n = panel->rows;
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(gpu, sizeof(double), &outbox, error));
    /* Z has no use yet. */
    void *room = ((const pirls_gpu_panel *)panel->state)->view.z;
    pirls_panel_sort_args args = {.layout = *layout, .cells = room, .unsorted = outbox};
    *args.unsorted = 0;
    PIRLS_TRY(find_cells(gpu, panel->grouped, &args, error));
    PIRLS_TRY(pirls_gpu_flush(gpu, error));
    if (*args.unsorted != 0) {
        PIRLS_TRY(pirls_gpu_sort(gpu, args.cells, n, panel->groups - 1, layout->order, error));
        args.order = layout->order;
    }
    PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_group_keys", n, args));
    args.order = layout->order;
    for (; args.other < layout->others; args.other++) {
        const pirls_factor *factor = panel->factors[args.other];
        args.first_level = panel->firsts[args.other];
        PIRLS_TRY(find_cells(gpu, factor, &args, error));
        PIRLS_TRY(pirls_gpu_sort(gpu, args.cells, n, factor->levels - 1,
                                 layout->entry_rows + args.other * n, error));
        PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_rest_keys", n, args));
    }
    PIRLS_TRY(PIRLS_PANEL_EACH(gpu, "pirls_panel_index", MAX(n, panel->groups), args));
    return pirls_gpu_flush(gpu, error);
}

/* Under the notes' lock. */
static pirls_status find(pirls_gpu *gpu, const pirls_panel *panel, pirls_attachment *slot,
                         pirls_panel_layout *layout, pirls_error *error) {
    copy *known = slot->state;
    while (known && known->device != gpu->device) known = known->next;
    if (!known) {
        if (!(known = pirls_alloc(1, sizeof *known))) return PIRLS_FAIL_MEMORY(error);
        *known = (copy){.device = gpu->device};
        pirls_status status =
            pirls_gpu_alloc(gpu->device, place(panel, NULL, layout), &known->memory, error);
        (void)place(panel, known->memory, &known->layout);
        if (status == PIRLS_OK) status = sort(gpu, panel, &known->layout, error);
        if (status != PIRLS_OK) {
            release(known);
            return status;
        }
        known->next = slot->state;
        *slot = (pirls_attachment){known, release};
    }
    *layout = known->layout;
    return PIRLS_OK;
}

size_t pirls_gpu_panel_layout_bytes(const pirls_panel *panel) {
    return place(panel, NULL, &(pirls_panel_layout){0});
}

pirls_status pirls_gpu_panel_lay_out(pirls_gpu *gpu, const pirls_panel *panel,
                                     pirls_panel_layout *layout, pirls_error *error) {
    pirls_data_notes *notes = panel->problem->data->notes;
    pthread_mutex_lock(&notes->lock);
    pirls_status status = find(gpu, panel, &notes->sorted, layout, error);
    pthread_mutex_unlock(&notes->lock);
    return status;
}
