#include "pass/panel.h"

#include "base/error.h"
#include "jit/module.h"

static bool allocate(pirls_panel *panel) {
    int64_t q = panel->q, levels = pirls_panel_levels(panel);
    pirls_panel_sums *sums = &panel->sums;
    sums->transform = pirls_alloc_zeros(2 * q * (q + 1) + levels, sizeof *sums->transform);
    sums->centres = pirls_alloc_zeros(panel->blocks * (levels + panel->rest), sizeof(pirls_quad));
    if (!sums->transform || !sums->centres) return false;
    sums->gram = sums->transform + q * q;
    sums->gradient = sums->gram + q * q;
    sums->diagonal = sums->gradient + q;
    sums->pulls = sums->centres + panel->blocks * panel->rest;
    sums->means = sums->pulls + panel->blocks * panel->rest;
    return true;
}

pirls_status pirls_panel_make(pirls_panel *panel, const pirls_panel_table *table,
                              const pirls_problem *problem, const pirls_data *data, bool plain,
                              bool *finite, pirls_error *error) {
    const pirls_factor *largest = data->absorbed;
    for (int k = 1; k < data->absorbed_count; k++)
        if (data->absorbed[k].levels > largest->levels) largest = &data->absorbed[k];
    *panel = (pirls_panel){.table = table,
                           .problem = problem,
                           .plain = plain,
                           .q = (int)data->columns,
                           .blocks = (int)data->columns / PIRLS_QUAD + 1,
                           .rows = data->rows,
                           .groups = largest->levels,
                           .grouped = largest};
    for (int k = 0; k < data->absorbed_count; k++) {
        if (&data->absorbed[k] == largest) continue;
        panel->places[k] = pirls_panel_levels(panel);
        panel->rest += data->absorbed[k].levels;
        panel->factors[panel->others++] = &data->absorbed[k];
        panel->firsts[panel->others] = (int32_t)panel->rest;
    }
    PIRLS_TRY(pirls_host_code_get(problem->context, problem->family, problem->curvature, !plain,
                                  &panel->code, error));
    return allocate(panel) ? table->make(panel, finite, error) : PIRLS_FAIL_MEMORY(error);
}

void pirls_panel_free(pirls_panel *panel) {
    if (panel->table) panel->table->free(panel);
    pirls_free(panel->sums.transform);
    pirls_free(panel->sums.centres);
}

pirls_status pirls_panel_answer(pirls_panel *panel, const pirls_request *request,
                                pirls_reply *reply, pirls_error *error) {
    double limit = request->stage.mode == PIRLS_STAGE_INTERVAL ? 0 : panel->limit;
    PIRLS_TRY(panel->table->answer(panel, request, reply, error));
    if (request->kind == PIRLS_ASK_SUMS) reply->sums.deviance += limit;
    for (int k = 0; k < request->rungs; k++) reply->ladder.deviance[k] += limit;
    return PIRLS_OK;
}
