#include "pass/panel.h"

#include "base/algebra.h"
#include "base/error.h"
#include "jit/module.h"

/* What a fit takes of the room beside the sums: vectors of coefficients, and for the rest arrays of
 * blocks and single ones. */
enum { VECTORS = 15, BLOCKS = 2, QUADS = 4, LINE = 64 };

void *pirls_panel_alloc(pirls_panel *panel, int64_t count, size_t size) {
    size_t bytes = (count * size / LINE + 1) * LINE;
    if (!panel->room || bytes > panel->room_bytes - panel->taken) return pirls_alloc(count, size);
    panel->taken += bytes;
    return panel->room + panel->taken - bytes;
}

void pirls_panel_release(const pirls_panel *panel, void *memory) {
    if (!memory || (uintptr_t)memory - (uintptr_t)panel->room >= panel->taken) pirls_free(memory);
}

static bool allocate(pirls_panel *panel) {
    int64_t q = panel->q, levels = pirls_panel_levels(panel);
    pirls_panel_sums *sums = &panel->sums;
    int64_t doubles = (VECTORS + 1) * (q + levels) + 3 * q * (q + 2) + 2 * (int64_t)LINE;
    int64_t quads = ((BLOCKS + 2) * (int64_t)panel->blocks + QUADS) * panel->rest;
    panel->room_bytes = doubles * sizeof(double) + quads * sizeof(pirls_quad);
    if (panel->table->room) panel->room = panel->table->room(panel->problem, panel->room_bytes);
    sums->transform = pirls_panel_alloc(panel, q * (2 * q + 3) + levels, sizeof *sums->transform);
    sums->centres = pirls_panel_alloc(panel, panel->rest * 2 * panel->blocks, sizeof(pirls_quad));
    sums->means =
        pirls_alloc(panel->table->show ? 0 : panel->blocks * panel->groups, sizeof(pirls_quad));
    if (!sums->transform || !sums->centres || !sums->means) return false;
    pirls_clear(2 * q * q, sums->transform);
    sums->gram = sums->transform + q * q;
    sums->gradient = sums->gram + q * q;
    sums->shifts = sums->gradient + q;
    sums->diagonal = sums->shifts + q;
    sums->pulls = sums->centres + panel->blocks * panel->rest;
    return true;
}

static void add_term(pirls_panel *panel, const pirls_data *data, int k) {
    int term = pirls_panel_terms(panel);
    panel->places[k] = pirls_panel_levels(panel);
    panel->rest += data->absorbed[k].levels;
    panel->factors[term] = &data->absorbed[k];
    panel->slopes[term] = &data->slopes[k];
    panel->firsts[term + 1] = (int32_t)panel->rest;
    ++*(data->slopes[k].values ? &panel->sloped : &panel->others);
}

pirls_status pirls_panel_make(pirls_panel *panel, const pirls_panel_table *table,
                              const pirls_problem *problem, const pirls_data *data, bool plain,
                              bool *finite, pirls_error *error) {
    const pirls_factor *largest = NULL;
    for (int k = 0; k < data->absorbed_count; k++)
        if (!data->slopes[k].values && (!largest || data->absorbed[k].levels > largest->levels))
            largest = &data->absorbed[k];
    if (!largest)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "only slopes are absorbed. Fix: absorb some factor's own effects too, or "
                          "give the slopes as an ordinary interaction.");
    *panel = (pirls_panel){.table = table,
                           .problem = problem,
                           .plain = plain,
                           .q = (int)data->columns,
                           .blocks = (int)data->columns / PIRLS_QUAD + 1,
                           .rows = data->rows,
                           .groups = largest->levels,
                           .grouped = largest};
    for (int k = 0; k < data->absorbed_count; k++)
        if (&data->absorbed[k] != largest && !data->slopes[k].values) add_term(panel, data, k);
    for (int k = 0; k < data->absorbed_count; k++)
        if (data->slopes[k].values) add_term(panel, data, k);
    PIRLS_TRY(pirls_host_code_get(problem->context, problem->family, problem->curvature, !plain,
                                  &panel->code, error));
    return allocate(panel) ? table->make(panel, finite, error) : PIRLS_FAIL_MEMORY(error);
}

void pirls_panel_free(pirls_panel *panel) {
    if (panel->table) panel->table->free(panel);
    pirls_panel_release(panel, panel->sums.transform);
    pirls_panel_release(panel, panel->sums.centres);
    pirls_free(panel->sums.means);
}

/* `eta` has room for two values a row. */
static pirls_status list_edge(pirls_panel *panel, const pirls_request *request, double *eta,
                              pirls_answer *answer, pirls_error *error) {
    const pirls_rule rule = pirls_problem_rule(panel->problem, request);
    double *before = eta + panel->rows, totals[PIRLS_RULE_TOTALS] = {0};
    PIRLS_TRY(pirls_panel_show(panel, PIRLS_PANEL_RESPONSE | PIRLS_PANEL_DESIGN, error));
    PIRLS_TRY(pirls_panel_predict(panel, request->query.beta, true, eta, error));
    PIRLS_TRY(pirls_panel_predict(panel, request->query.v, true, before, error));
    for (int64_t i = 0; i < panel->rows; i++) {
        const pirls_case row = {.eta = eta[i], .xv = before[i]};
        if (panel->wp[i] > 0 && pirls_rule_add(&rule, PIRLS_QUERY_EDGE, &row, totals))
            request->query.listed[panel->order[i] / 8] |= 1 << panel->order[i] % 8;
    }
    *answer = pirls_answer_of(totals);
    return PIRLS_OK;
}

pirls_status pirls_panel_answer(pirls_panel *panel, const pirls_request *request,
                                pirls_reply *reply, pirls_error *error) {
    if (request->kind == PIRLS_ASK_QUERY) {
        double *eta = pirls_alloc(2 * panel->rows, sizeof *eta);
        pirls_status status =
            eta ? list_edge(panel, request, eta, &reply->query, error) : PIRLS_FAIL_MEMORY(error);
        pirls_free(eta);
        return status;
    }
    double limit = request->stage.mode == PIRLS_STAGE_INTERVAL ? 0 : panel->limit;
    PIRLS_TRY(panel->table->answer(panel, request, reply, error));
    if (request->kind == PIRLS_ASK_SUMS) reply->sums.deviance += limit;
    for (int k = 0; k < request->rungs; k++) reply->ladder.deviance[k] += limit;
    return PIRLS_OK;
}
