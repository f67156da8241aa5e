#include "rows/calls.h"

static pirls_status retreat(pirls_run *run, pirls_status status, const pirls_error *refusal) {
    const pirls_request notice = {
        .kind = PIRLS_ASK_MASK, .point.params = run->params, .mask = run->mask};
    return pirls_choice_retreat(&run->choice, &run->problem, status, refusal, &notice, &run->table,
                                &run->open, run->reason, run->error);
}

pirls_status pirls_run_retreat(pirls_run *run, pirls_status status) {
    if (!run->choice.on_card) return status;
    const pirls_error refusal = run->error ? *run->error : (pirls_error){.message = "it failed"};
    return retreat(run, status, &refusal);
}

/* Returns from the enclosing function once `call`, which writes to `error`, has succeeded or has
 * failed for good. A run retreats once at most. */
#define RETURN_FROM_EITHER(call)                                                                   \
    for (pirls_error refusal, *error = &refusal;;) {                                               \
        bool chosen = run->choice.on_card;                                                         \
        if (!chosen) error = run->error;                                                           \
        pirls_status status = (call);                                                              \
        if (status == PIRLS_OK || !chosen) return status;                                          \
        PIRLS_TRY(retreat(run, status, &refusal));                                                 \
    }

pirls_status pirls_run_predict(pirls_run *run, const double *beta, const pirls_root *root,
                               int64_t first, int64_t count, double *eta, double *square) {
    RETURN_FROM_EITHER(
        run->table->predict(&run->problem, beta, root, first, count, eta, square, error));
}

pirls_status pirls_run_rows(pirls_run *run, int64_t count, const double *eta, const double *y,
                            const double *weights, const pirls_rows *out) {
    RETURN_FROM_EITHER(pirls_backend_rows(run->table, run->problem.context, run->family,
                                          run->problem.curvature, run->params, count, eta, y,
                                          weights, out, error));
}

static pirls_status room(pirls_run *run, size_t bytes, void **memory, pirls_error *error) {
    *memory = NULL;
    if (!run->table->room) return PIRLS_OK;
    return run->table->room(run->problem.context, bytes, memory, error);
}

pirls_status pirls_run_room(pirls_run *run, size_t bytes, void **memory) {
    RETURN_FROM_EITHER(room(run, bytes, memory, error));
}

static pirls_status clusters(pirls_run *run, const pirls_request *request, pirls_array labels,
                             double *lines, bool *done, pirls_error *error) {
    *done = false;
    if (!run->table->clusters) return PIRLS_OK;
    return run->table->clusters(&run->problem, request, labels, lines, done, error);
}

pirls_status pirls_run_clusters(pirls_run *run, const pirls_request *request, pirls_array labels,
                                double *lines, bool *done) {
    RETURN_FROM_EITHER(clusters(run, request, labels, lines, done, error));
}
