#include "rows/scorer.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/team.h"
#include "rows/calls.h"
#include "rows/clusters.h"
#include "rows/fitted.h"
#include "rows/inspect.h"

enum { STRETCHES = 64 };

typedef struct census {
    pirls_array labels;
    uint64_t largest[STRETCHES]; /* a negative label is above any other */
} census;

static void find_largest(void *argument, int task) {
    census *c = argument;
    const pirls_array labels = c->labels;
    uint64_t largest = 0;
    for (int64_t i = labels.length * task / STRETCHES, end = labels.length * (task + 1) / STRETCHES;
         i < end; i++)
        largest = MAX(largest, (uint64_t)pirls_array_integer(&labels, i));
    c->largest[task] = largest;
}

pirls_status pirls_scorer_label(pirls_scorer *scorer, pirls_array labels, int64_t limit) {
    pirls_run *run = scorer->run;
    PIRLS_TRY(pirls_array_check_integers(labels, "clusters", run->problem.data->rows, run->error));
    census c = {.labels = labels};
    pirls_team_run(run->problem.context, 1e-9 * (double)labels.length, STRETCHES, find_largest, &c);
    for (int k = 1; k < STRETCHES; k++) c.largest[0] = MAX(c.largest[0], c.largest[k]);
    for (int64_t i = 0; c.largest[0] >= (uint64_t)limit; i++)
        if ((uint64_t)pirls_array_integer(&labels, i) >= (uint64_t)limit)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, i, -1,
                                 "the cluster is %" PRId64 ". Fix: number the clusters from 0.",
                                 pirls_array_integer(&labels, i));
    scorer->labels = labels;
    scorer->clusters = (int64_t)c.largest[0] + 1;
    return PIRLS_OK;
}

typedef struct scoring {
    const pirls_request *request;
    double *scores;
} scoring;

/* For clusters each row's score, or NaN if it has no weight. Otherwise its square, with the
 * correction for leverage. */
static pirls_status score_rows(pirls_run *run, pirls_chunk *chunk, void *state) {
    const scoring *s = state;
    const pirls_scoring *asked = &s->request->scoring;
    double *scores = s->scores + chunk->first, *weight = chunk->spare[0];
    bool clustered = s->request->kind == PIRLS_ASK_CLUSTERS;
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta,
                               (pirls_rows){.grad_eta = scores, .w_fisher = weight}));
    for (int64_t i = 0; i < chunk->count; i++) {
        if (!(chunk->wp[i] > 0 && isfinite(chunk->eta[i]))) {
            scores[i] = clustered && chunk->wp[i] == 0 ? NAN : 0;
            continue;
        }
        if (!isfinite(scores[i]))
            return PIRLS_FAIL_AT(
                run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                "the row has no finite score. Fix: pass the data that were fitted.");
        if (clustered) continue;
        double rest = chunk->square ? 1 - weight[i] * chunk->square[i] : 1;
        if (rest < asked->no_rest)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the leverage is 1, so HC2 and HC3 are not defined. Fix: use HC0 "
                                 "or HC1, or drop the row and the column that fits it.");
        scores[i] *= scores[i] / (asked->power == 2 ? rest * rest : rest);
    }
    return PIRLS_OK;
}

static pirls_status find_scores(pirls_scorer *scorer, const pirls_request *request) {
    pirls_run *run = scorer->run;
    if (scorer->scores) return PIRLS_OK;
    scorer->scores = pirls_alloc(run->problem.data->rows, sizeof *scorer->scores);
    if (!scorer->scores) return PIRLS_FAIL_MEMORY(run->error);
    const pirls_walk walk = {.vectors = {request->point.beta},
                             .root = request->scoring.power ? &request->scoring.root : NULL,
                             .evaluates = true,
                             .visit = score_rows,
                             .state = &(scoring){request, scorer->scores}};
    const double *cut = request->mask.cuts;
    return pirls_walk_fitted(run, walk,
                             (pirls_cut){cut, cut ? cut[run->problem.data->columns] : 0});
}

/* Squared scores are one of the weights that a pass can give its rows. Those that are corrected for
 * leverage go to it as prior weights. */
static pirls_status add_squares(pirls_scorer *scorer, pirls_request request, pirls_reply *reply) {
    pirls_run *run = scorer->run;
    const pirls_data *data = run->problem.data;
    if (!scorer->ready && request.scoring.power) {
        PIRLS_TRY(find_scores(scorer, &request));
        PIRLS_TRY(
            pirls_run_reweight(run, (pirls_array){.values = scorer->scores, .length = data->rows}));
    } else if (!scorer->ready && !pirls_mask_is_empty(&request.mask)) {
        PIRLS_TRY(pirls_mask_apply(run, request.mask));
    }
    if (request.scoring.power) {
        request.stage = (pirls_stage){.mode = PIRLS_STAGE_INTERVAL};
        request.point.skip_offset = true;
    }
    PIRLS_TRY(pirls_run_ask(run, &request, reply));
    bool finite = !(reply->sums.flags & PIRLS_STAGE_BAD_ETA);
    for (int64_t j = 0; j < data->columns; j++) finite &= isfinite(reply->sums.gradient[j]) != 0;
    return finite ? PIRLS_OK : find_scores(scorer, &request);
}

static pirls_status add_clusters(pirls_scorer *scorer, const pirls_request *request,
                                 pirls_reply *reply) {
    pirls_run *run = scorer->run;
    pirls_cluster_sums *sums = &reply->clusters;
    bool done = false;
    sums->count = request->scoring.count;
    sums->labels = scorer->clusters;
    sums->rows = run->problem.data->rows;
    if (sums->count == 0) return PIRLS_OK;
    PIRLS_TRY(pirls_run_clusters(run, request, scorer->labels, sums->lines, &done));
    if (done) return PIRLS_OK;
    PIRLS_TRY(find_scores(scorer, request));
    if (run->problem.data->on_device)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "the scores overflow. Fix: rescale the columns or the weights.");
    return pirls_clusters_add(run, &request->scoring, scorer->labels, scorer->scores, sums->lines);
}

pirls_status pirls_scorer_answer(pirls_scorer *scorer, const pirls_request *request,
                                 pirls_reply *reply) {
    if (!scorer->ready) PIRLS_TRY(pirls_inspect_survey(scorer->run));
    PIRLS_TRY(request->kind == PIRLS_ASK_CLUSTERS ? add_clusters(scorer, request, reply)
                                                  : add_squares(scorer, *request, reply));
    scorer->ready = true;
    reply->survey = scorer->run->survey;
    return PIRLS_OK;
}
