/* The sums by which a fit knows its rows again. */
#include "base/algebra.h"
#include "gpu/panel/panel.h"

static pirls_status add(const pirls_gpu_panel *state, pirls_panel_mark_args args, double *marks,
                        pirls_error *error) {
    args.order = state->view.layout.order;
    args.rows = state->view.layout.groups.count;
    return pirls_gpu_panel_total(state->gpu, "pirls_panel_mark", args.rows, &args, sizeof args,
                                 (pirls_gpu_panel_totals){&args.parts, marks, 2}, error);
}

pirls_status pirls_gpu_panel_mark(pirls_panel *panel, const pirls_gpu_panel *state,
                                  pirls_error *error) {
    const pirls_panel_view *view = &state->view;
    int64_t q = panel->q, factors = 1 + pirls_panel_terms(panel), count = 2 * (q + factors + 3);
    void *outbox = NULL;
    PIRLS_TRY(pirls_gpu_outbox(state->gpu, count * sizeof(double), &outbox, error));
    double *marks = outbox;
    pirls_clear(count, marks);
    for (int64_t j = 0; j < q; j++, marks += 2)
        PIRLS_TRY(add(state, (pirls_panel_mark_args){.values = view->x + j * view->leading}, marks,
                      error));
    for (int k = 0; k < factors; k++, marks += 2) {
        pirls_panel_mark_args args = {.codes = view->layout.groups.keys};
        for (int other = 0; other < factors - 1; other++)
            if (panel->places[k] == panel->groups + panel->firsts[other])
                args = (pirls_panel_mark_args){
                    .values = other < panel->others
                                  ? NULL
                                  : view->values + (other - panel->others) * panel->rows,
                    .codes = view->layout.codes + other * panel->rows,
                    .first_level = panel->firsts[other]};
        PIRLS_TRY(add(state, args, marks, error));
    }
    const double *arrays[] = {view->y, view->wp, view->offset};
    for (int k = 0; k < 3 && arrays[k]; k++, marks += 2)
        PIRLS_TRY(add(state, (pirls_panel_mark_args){.values = arrays[k]}, marks, error));
    PIRLS_TRY(pirls_gpu_flush(state->gpu, error));
    if (!(panel->marks = pirls_alloc(count, sizeof *marks))) return PIRLS_FAIL_MEMORY(error);
    pirls_copy(count, outbox, panel->marks);
    return PIRLS_OK;
}
