#include "fit/mixed/rows.h"

#include <string.h>

#include "base/algebra.h"

static bool is_linear(const pirls_family *family) {
    return strcmp(pirls_family_name(family), "gaussian") == 0 &&
           strcmp(pirls_family_link(family), "identity") == 0;
}

pirls_status pirls_mixed_rows_make(pirls_mixed_rows *r, const pirls_data *data,
                                   const pirls_fit *fit) {
    pirls_run *run = &r->run;
    int64_t p = fit->columns, kept = 0;
    double *moments = pirls_alloc(p * (p + 2), sizeof *moments);
    if (!moments) return PIRLS_FAIL_MEMORY(run->error);
    double *transform = moments + 2 * p;
    for (int64_t j = 0; j < p; j++)
        if (!pirls_fit_leaves_out(fit, j)) pirls_copy(p, fit->root + j * p, transform + p * kept++);
    bool separated = fit->mixed || fit->outcome == PIRLS_SEPARATION;
    r->plan = (pirls_roster_plan){.data = data,
                                  .transform = transform,
                                  .base = fit->finite,
                                  .columns = (int)kept,
                                  .subtracts = is_linear(run->family),
                                  .left_out = fit->flagged,
                                  .left_out_count = separated ? fit->flagged_count : 0,
                                  .moments = moments};
    r->roster = (pirls_roster){.problem = &run->problem,
                               .table = run->table->id == PIRLS_BACKEND_GPU ? &pirls_gpu_roster
                                                                            : &pirls_cpu_roster,
                               .plain = run->table->id == PIRLS_BACKEND_REFERENCE};
    return pirls_roster_make(&r->roster, &r->plan, run->error);
}

static pirls_status answer(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    pirls_mixed_rows *r = (pirls_mixed_rows *)problem;
    return request->point.intercept_only
               ? r->host->answer(problem, request, reply, error)
               : r->roster.table->answer(&r->roster, request, reply, error);
}

pirls_status pirls_mixed_rows_serve(pirls_mixed_rows *r) {
    r->open = r->roster.table->open;
    if (r->open) PIRLS_TRY(r->roster.table->open(&r->roster, r->run.error));
    r->host = r->run.table;
    r->table = *r->host;
    r->table.answer = answer;
    r->run.table = &r->table;
    return PIRLS_OK;
}

void pirls_mixed_rows_close(pirls_mixed_rows *r) {
    if (r->open) r->roster.table->close(&r->roster);
    pirls_roster_free(&r->roster);
    pirls_free(r->plan.moments);
    pirls_run_close(&r->run);
}
