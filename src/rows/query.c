#include "rows/query.h"

#include "base/algebra.h"

typedef struct inquiry {
    const pirls_query *query;
    pirls_answer *answer;
} inquiry;

/* Marks in a chunk's `flags`. */
enum { SEPARATED = 1 };

pirls_status pirls_row_list_add(pirls_row_list *list, int64_t row, pirls_error *error) {
    int64_t *rows = pirls_buffer_reserve(&list->storage, list->count + 1, sizeof row);
    if (!rows) return PIRLS_FAIL_MEMORY(error);
    rows[list->count++] = row;
    return PIRLS_OK;
}

/* Zeroes the weights of the separated rows, and marks those. */
static pirls_status apply_cuts(pirls_run *run, pirls_chunk *chunk) {
    int64_t p = run->problem.data->columns;
    memset(chunk->flags, 0, chunk->count * sizeof *chunk->flags);
    for (int64_t k = 0; k < run->mask.cut_count; k++) {
        const double *cut = run->mask.cuts + k * (p + 1);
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
static pirls_status drop_suspects(pirls_run *run, pirls_chunk *chunk, double *weights) {
    const pirls_mask *mask = &run->mask;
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

static pirls_status write_weights(pirls_run *run, pirls_chunk *chunk, void *weights) {
    PIRLS_TRY(apply_cuts(run, chunk));
    return drop_suspects(run, chunk, (double *)weights + chunk->first);
}

pirls_status pirls_mask_apply(pirls_run *run, pirls_mask mask) {
    run->mask = mask;
    if (run->relay) return PIRLS_OK;
    pirls_response response = run->response;
    if (mask.cut_count > 0 || mask.step) {
        int64_t rows = run->problem.data->rows;
        double *weights = pirls_buffer_reserve(&run->masked_weights, rows, sizeof *weights);
        if (!weights) return PIRLS_FAIL_MEMORY(run->error);
        PIRLS_TRY(pirls_run_walk(run, write_weights, weights));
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
    PIRLS_TRY(drop_suspects(run, chunk, unsuspected));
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
        PIRLS_TRY(pirls_row_list_add(q->query->rows, chunk->first + i, run->error));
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
            PIRLS_TRY(pirls_row_list_add(q->query->rows, chunk->first + i, run->error));
    }
    return PIRLS_OK;
}

static pirls_status visit(pirls_run *run, pirls_chunk *chunk, void *state) {
    static pirls_status (*const visitors[])(pirls_run *, pirls_chunk *, const inquiry *) = {
        measure_slopes, weigh_limits, find_lead, list_separated, list_edge};
    const inquiry *q = state;
    PIRLS_TRY(apply_cuts(run, chunk));
    return visitors[q->query->kind](run, chunk, q);
}

pirls_status pirls_query_ask(pirls_run *run, const pirls_query *query, pirls_answer *answer) {
    *answer = (pirls_answer){.least = INFINITY};
    if (run->relay) return pirls_run_relay(run, query, answer);
    return pirls_run_walk(run, visit, &(inquiry){query, answer});
}

void pirls_answer_add(pirls_answer *total, const pirls_answer *more) {
    total->count += more->count;
    total->surprises += more->surprises;
    total->now += more->now;
    total->limit += more->limit;
    total->largest = fmax(total->largest, more->largest);
    total->relative = fmax(total->relative, more->relative);
    total->least = fmin(total->least, more->least);
}
