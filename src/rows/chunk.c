/* What a visitor can ask about the rows of its chunk. */
#include <string.h>

#include "families/host.h"
#include "families/numeric.h"
#include "rows/calls.h"

pirls_status pirls_chunk_product(pirls_run *run, const pirls_chunk *chunk, const double *beta,
                                 double *out) {
    return pirls_run_predict(run, beta, NULL, chunk->first, chunk->count, out, NULL);
}

pirls_status pirls_chunk_eta(pirls_run *run, pirls_chunk *chunk, const double *beta) {
    PIRLS_TRY(pirls_chunk_product(run, chunk, beta, chunk->eta));
    for (int64_t i = 0; i < chunk->count; i++) chunk->eta[i] += chunk->offset[i];
    return PIRLS_OK;
}

pirls_status pirls_chunk_rows(pirls_run *run, const pirls_chunk *chunk, const double *eta,
                              pirls_rows out) {
    if (chunk->code) {
        pirls_host_counted_rows(chunk->code, run->params, chunk->count, eta, chunk->y, chunk->wp,
                                &out);
        return PIRLS_OK;
    }
    return pirls_run_rows(run, chunk->count, eta, chunk->y, chunk->wp, &out);
}

/* Far enough out, terms in eta that cancel would swallow a term in y alone. So a row whose raw
 * deviance has levelled off nearer in is left there. `out.mu` serves as scratch. */
static pirls_status stop_where_level(pirls_run *run, pirls_chunk *chunk, pirls_rows out) {
    static const double near = 640;
    double *eta = chunk->eta, *pull = out.mu;
    double *at = pirls_alloc(chunk->count, sizeof *at);
    if (!at) return PIRLS_FAIL_MEMORY(run->error);
    for (int64_t i = 0; i < chunk->count; i++)
        at[i] = isinf(eta[i]) ? copysign(near, eta[i]) : eta[i];
    pirls_status status =
        pirls_chunk_rows(run, chunk, at, (pirls_rows){.grad_eta = pull, .dev = out.dev});
    for (int64_t i = 0; status == PIRLS_OK && i < chunk->count; i++)
        if (isfinite(out.dev[i]) && fabs(pull[i]) < 1e-15 * fabs(out.dev[i])) eta[i] = at[i];
    pirls_free(at);
    return status;
}

/* A custom body may give NaN too far out, so nearer points are tried in turn. */
pirls_status pirls_chunk_limits(pirls_run *run, pirls_chunk *chunk, pirls_rows out) {
    static const double far[] = {1e300, 700, 30, 8, 3};
    double *eta = chunk->eta;
    bool any = false;
    for (int64_t i = 0; i < chunk->count; i++) any |= fabs(eta[i]) == INFINITY;
    if (!any) return pirls_chunk_rows(run, chunk, eta, out);
    if (run->traits->raw_deviance && out.dev) PIRLS_TRY(stop_where_level(run, chunk, out));
    for (int64_t i = 0; i < chunk->count; i++)
        if (isinf(eta[i])) eta[i] = copysign(far[0], eta[i]);
    for (int k = 0;; k++) {
        bool again = false;
        PIRLS_TRY(pirls_chunk_rows(run, chunk, eta, out));
        for (int64_t i = 0; k + 1 < 5 && i < chunk->count; i++)
            if (fabs(eta[i]) == far[k] && (isnan(out.mu[i]) || (out.dev && isnan(out.dev[i])))) {
                eta[i] = copysign(far[k + 1], eta[i]);
                again = true;
            }
        if (!again) return PIRLS_OK;
    }
}

pirls_status pirls_chunk_measure(pirls_run *run, pirls_chunk *chunk, double *dev, double *work) {
    if (!run->traits->raw_deviance) return PIRLS_OK;
    for (int64_t i = 0; i < chunk->count; i++) chunk->eta[i] = pirls_from_bits(PIRLS_LEAST_ETA);
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.dev = work}));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (chunk->wp[i] > 0 && !isfinite(work[i]))
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the family's deviance has no least value at the response %.15g, "
                                 "so there is no deviance residual. Fix: use Pearson residuals.",
                                 chunk->y[i]);
        dev[i] -= work[i];
    }
    return PIRLS_OK;
}

/* A central difference of the fourth order. */
pirls_status pirls_chunk_slope(pirls_run *run, const pirls_chunk *chunk, size_t field,
                               double *out) {
    static const double nodes[] = {-2, -1, 1, 2}, weights[] = {1, -8, 8, -1};
    double *step = chunk->spare[0], *at = chunk->spare[1], *values = chunk->spare[2];
    pirls_rows rows = {0};
    memcpy((char *)&rows + field, (const void *)&values, sizeof values);
    for (int64_t i = 0; i < chunk->count; i++) {
        double eta = chunk->eta[i];
        double room = fmin(eta - run->traits->eta_lower, run->traits->eta_upper - eta);
        step[i] = 1e-3 * fmin(fmax(1, 1e-3 * fabs(eta)), room);
        out[i] = 0;
    }
    for (int k = 0; k < 4; k++) {
        for (int64_t i = 0; i < chunk->count; i++) at[i] = chunk->eta[i] + nodes[k] * step[i];
        PIRLS_TRY(pirls_chunk_rows(run, chunk, at, rows));
        for (int64_t i = 0; i < chunk->count; i++)
            out[i] += weights[k] * values[i] / (12 * step[i]);
    }
    return PIRLS_OK;
}
