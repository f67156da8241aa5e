#include "rows/query.h"

#include "base/algebra.h"

typedef struct inquiry {
    const pirls_mask *mask;
    const pirls_query *query;
    pirls_answer *answer;
    pirls_row_list *rows;
} inquiry;

/* Marks in a chunk's `flags`. */
enum { SEPARATED = 1 };

/* Zeroes the weights of the separated rows, and marks those. */
static pirls_status apply_cuts(pirls_run *run, pirls_chunk *chunk, const pirls_mask *mask) {
    int64_t p = run->problem.data->columns;
    memset(chunk->flags, 0, chunk->count * sizeof *chunk->flags);
    for (int64_t k = 0; k < mask->cut_count; k++) {
        const double *cut = mask->cuts + k * (p + 1);
        PIRLS_TRY(pirls_chunk_product(run, chunk, cut, chunk->eta));
        for (int64_t i = 0; i < chunk->count; i++) {
            if (!(chunk->wp[i] > 0 && fabs(chunk->eta[i]) > cut[p])) continue;
            chunk->wp[i] = 0;
            chunk->flags[i] = SEPARATED;
        }
    }
    return PIRLS_OK;
}

/* Writes the chunk's weights with zeros for the suspects. It uses the first spare array. */
static pirls_status drop_suspects(pirls_run *run, pirls_chunk *chunk, const pirls_mask *mask,
                                  double *weights) {
    if (!mask->step) {
        pirls_copy(chunk->count, chunk->wp, weights);
        return PIRLS_OK;
    }
    double *slope = weights, *curvature = chunk->spare[0];
    PIRLS_TRY(pirls_chunk_product(run, chunk, mask->step, slope));
    PIRLS_TRY(pirls_chunk_eta(run, chunk, mask->beta, NULL, NULL));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.w_fisher = curvature}));
    for (int64_t i = 0; i < chunk->count; i++) {
        double size = 1 + fabs(chunk->eta[i]);
        bool moves = fabs(slope[i]) > 0.01 * fmin(fmin(1, mask->largest), mask->relative * size);
        bool spent = fabs(curvature[i]) * size * size <= mask->decrement + 1e-12 * chunk->wp[i];
        weights[i] = (moves && mask->relative > 1e-4) || spent ? 0 : chunk->wp[i];
    }
    return PIRLS_OK;
}

static pirls_status write_weights(pirls_run *run, pirls_chunk *chunk, void *mask) {
    PIRLS_TRY(apply_cuts(run, chunk, mask));
    return drop_suspects(run, chunk, mask, (double *)run->masked_weights.memory + chunk->first);
}

pirls_status pirls_mask_weigh(pirls_run *run, const pirls_mask *mask) {
    pirls_response response = run->response;
    if (!pirls_mask_is_empty(mask)) {
        int64_t rows = run->problem.data->rows;
        double *weights = pirls_buffer_reserve(&run->masked_weights, rows, sizeof *weights);
        if (!weights) return PIRLS_FAIL_MEMORY(run->error);
        PIRLS_TRY(pirls_run_walk(run, write_weights, (void *)mask));
        response.weights = (pirls_array){.values = weights, .length = rows};
    }
    return pirls_run_reopen(run, response);
}

static pirls_status measure_slopes(pirls_run *run, pirls_chunk *chunk, const inquiry *q) {
    double *slope = chunk->spare[0];
    PIRLS_TRY(pirls_chunk_product(run, chunk, q->query->v, slope));
    PIRLS_TRY(pirls_chunk_eta(run, chunk, q->query->beta, NULL, NULL));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (chunk->wp[i] == 0) continue;
        q->answer->largest = fmax(q->answer->largest, fabs(slope[i]));
        q->answer->relative = fmax(q->answer->relative, fabs(slope[i]) / (1 + fabs(chunk->eta[i])));
    }
    return PIRLS_OK;
}

static pirls_status weigh_limits(pirls_run *run, pirls_chunk *chunk, const inquiry *q) {
    pirls_answer *answer = q->answer;
    double *now = chunk->spare[0], *limit = chunk->spare[1], *pull = chunk->spare[2];
    double *unsuspected = chunk->spare[3], *slope = chunk->spare[4];
    PIRLS_TRY(drop_suspects(run, chunk, q->mask, unsuspected));
    PIRLS_TRY(pirls_chunk_product(run, chunk, q->query->v, slope));
    PIRLS_TRY(pirls_chunk_eta(run, chunk, q->query->beta, NULL, NULL));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta, (pirls_rows){.dev = now, .grad_eta = pull}));
    for (int64_t i = 0; i < chunk->count; i++) {
        bool moved = chunk->wp[i] > 0 && fabs(slope[i]) > q->query->cut;
        answer->surprises += chunk->wp[i] > 0 && moved != (unsuspected[i] == 0);
        if (moved)
            chunk->eta[i] = copysign(INFINITY, slope[i]);
        else
            slope[i] = 0;
    }
    PIRLS_TRY(pirls_chunk_limits(
        run, chunk, (pirls_rows){.mu = chunk->spare[3], .dev = limit, .flags = chunk->flags}));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (slope[i] == 0) continue;
        /* Where the body could not be taken all the way, its slope must vouch for the row. */
        if (fabs(chunk->eta[i]) < 1e300)
            limit[i] = pull[i] * slope[i] >= 0 && isfinite(limit[i]) ? fmin(limit[i], now[i]) : NAN;
        answer->count++;
        answer->now += now[i];
        answer->limit += chunk->flags[i] & PIRLS_FLAG_OUTSIDE_DOMAIN ? INFINITY : limit[i];
    }
    return PIRLS_OK;
}

static pirls_status find_lead(pirls_run *run, pirls_chunk *chunk, const inquiry *q) {
    double *slope = chunk->spare[0];
    PIRLS_TRY(pirls_chunk_product(run, chunk, q->query->v, slope));
    PIRLS_TRY(pirls_chunk_product(run, chunk, q->query->beta, chunk->eta));
    for (int64_t i = 0; i < chunk->count; i++)
        if (chunk->flags[i] == SEPARATED)
            q->answer->largest = fmax(q->answer->largest, fabs(slope[i] / chunk->eta[i]));
    return PIRLS_OK;
}

static pirls_status list_separated(pirls_run *run, pirls_chunk *chunk, const inquiry *q) {
    PIRLS_TRY(pirls_chunk_product(run, chunk, q->query->v, chunk->eta));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (chunk->wp[i] > 0) q->answer->largest = fmax(q->answer->largest, fabs(chunk->eta[i]));
        if (chunk->flags[i] != SEPARATED) continue;
        q->answer->least = fmin(q->answer->least, fabs(chunk->eta[i]));
        PIRLS_TRY(pirls_row_list_add(q->rows, chunk->first + i, run->error));
    }
    return PIRLS_OK;
}

static double distance(const pirls_query *query, double eta) {
    return fmin(eta - query->lower, query->upper - eta);
}

static pirls_status list_edge(pirls_run *run, pirls_chunk *chunk, const inquiry *q) {
    double *before = chunk->spare[0];
    PIRLS_TRY(pirls_chunk_product(run, chunk, q->query->v, before));
    PIRLS_TRY(pirls_chunk_eta(run, chunk, q->query->beta, NULL, NULL));
    for (int64_t i = 0; i < chunk->count; i++) {
        double now = distance(q->query, chunk->eta[i]);
        if (chunk->wp[i] > 0 &&
            now < fmax(q->query->cut, 0.5 * distance(q->query, before[i] + chunk->offset[i])))
            PIRLS_TRY(pirls_row_list_add(q->rows, chunk->first + i, run->error));
    }
    return PIRLS_OK;
}

static pirls_status find_invalid(pirls_run *run, pirls_chunk *chunk, const inquiry *q) {
    (void)q;
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->offset, (pirls_rows){.flags = chunk->flags}));
    const char *range = run->traits->response_range;
    for (int64_t i = 0; i < chunk->count; i++)
        if (chunk->wp[i] > 0 && chunk->flags[i] & PIRLS_FLAG_INVALID_RESPONSE)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the response %.15g is outside the range of the %s family. Fix: "
                                 "give responses that are %s, or choose another family.",
                                 chunk->y[i], pirls_family_name(run->family),
                                 range ? range : "valid for it");
    return PIRLS_OK;
}

static pirls_status visit(pirls_run *run, pirls_chunk *chunk, void *state) {
    static pirls_status (*const visitors[])(pirls_run *, pirls_chunk *, const inquiry *) = {
        measure_slopes, weigh_limits, find_lead, list_separated, list_edge, find_invalid};
    const inquiry *q = state;
    PIRLS_TRY(apply_cuts(run, chunk, q->mask));
    return visitors[q->query->kind](run, chunk, q);
}

pirls_status pirls_query_answer(pirls_run *run, const pirls_request *request, pirls_reply *reply) {
    return pirls_run_visit(run, visit,
                           &(inquiry){&request->mask, &request->query, &reply->query, reply->rows});
}
