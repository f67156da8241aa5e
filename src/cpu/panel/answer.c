/* The requests that a panel answers. */
#include "base/error.h"
#include "cpu/panel/panel.h"

static void visit_ladder(const pirls_panel *panel, const void *task, const pirls_slab *slab,
                         void *scratch, pirls_partial *partial) {
    const pirls_request *request = task;
    int64_t count = slab->count;
    const double *wp = panel->wp + slab->first;
    double *eta = scratch, *slope = eta + count, *trial = slope + count;
    pirls_panel_eta(panel, slab, request->point.beta, !request->point.skip_offset, eta);
    pirls_panel_eta(panel, slab, request->direction, false, slope);
    for (int64_t i = 0; i < count; i++)
        if (fabs(slope[i]) > partial->peak * (1 + fabs(eta[i])) && wp[i] > 0)
            partial->peak = fabs(slope[i]) / (1 + fabs(eta[i]));
    for (int k = 0; k < request->rungs; k++) {
        pirls_totals totals = {0};
        for (int64_t i = 0; i < count; i++) trial[i] = eta[i] + request->step[k] * slope[i];
        pirls_host_terms(panel->code, request->point.params, &request->stage, count, trial,
                         panel->y + slab->first, wp, trial + count, trial + 2 * count, &totals);
        partial->sum[k] += totals.deviance;
        partial->flags[k] |= totals.flags;
    }
}

static void visit_likelihood(const pirls_panel *panel, const void *task, const pirls_slab *slab,
                             void *scratch, pirls_partial *partial) {
    const pirls_request *request = task;
    pirls_panel_eta(panel, slab, request->point.beta, true, scratch);
    pirls_host_likelihood(panel->code, request->point.params, (int)request->part,
                          request->dispersion, slab->count, scratch, panel->y + slab->first,
                          panel->wp + slab->first, partial->sum);
}

pirls_status pirls_cpu_panel_answer(pirls_panel *panel, const pirls_request *request,
                                    pirls_reply *reply, pirls_error *error) {
    if (request->kind == PIRLS_ASK_SUMS)
        return pirls_panel_add_up(panel, request, &reply->sums, error);
    const pirls_partial *total = NULL;
    const pirls_panel_pass pass = {request->kind == PIRLS_ASK_LADDER ? visit_ladder
                                                                     : visit_likelihood,
                                   request, PIRLS_LADDER_RUNGS, 5};
    PIRLS_TRY(pirls_panel_run(panel, pass, &total, error));
    for (int k = 0; k < request->rungs; k++) {
        reply->ladder.deviance[k] = total->sum[k];
        reply->ladder.flags[k] = total->flags[k];
    }
    reply->ladder.movement = total->peak;
    if (request->kind == PIRLS_ASK_LIKELIHOOD)
        reply->likelihood = (pirls_likelihood){total->sum[0], total->sum[1], total->sum[2]};
    return PIRLS_OK;
}
