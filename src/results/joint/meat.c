/* The requests of a sandwich, for the rows of a joint design. */
#include "results/meat.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "linalg/blas.h"
#include "results/joint/reader.h"
#include "rows/inspect.h"

/* A matrix of products loses this many times its rounding to the collinearity of a column. */
static const double MOST_INFLATION = 1e6;

typedef struct scoring {
    const pirls_request *request;
    pirls_reply *reply;
    const pirls_scorer *scorer;
    int p;
    double *room;
    bool done;
} scoring;

static void add_to_clusters(const pirls_joint_reader *reader, const pirls_joint_tile *in,
                            void *state) {
    const scoring *s = state;
    const pirls_cluster_sums *sums = &s->reply->clusters;
    for (int i = 0; i < in->tile->count; i++) {
        int64_t at = pirls_array_integer(&s->scorer->labels, in->tile->first + i) -
                     s->request->scoring.first;
        if (at < 0 || at >= sums->count || !(in->tile->wp[i] > 0)) continue;
        double *line = sums->lines + at * (1 + s->p);
        line[0] = (double)at + 1;
        pirls_joint_reader_add_scores(reader, in, i, line + 1, 1);
    }
}

static void add_squares(const pirls_joint_reader *reader, const pirls_joint_tile *in, void *state) {
    const scoring *s = state;
    int count = in->tile->count;
    pirls_clear((size_t)count * s->p, s->room);
    for (int i = 0; i < count; i++)
        pirls_joint_reader_add_scores(reader, in, i, s->room + i, count);
    pirls_dtrmm(count, s->p, s->request->scoring.root.others, s->p, s->room, count);
    pirls_dsyrk(s->p, count, 1, s->room, count, 1, s->reply->sums.gram, s->p);
}

/* Turns the products of scores in the terms of a pass into those in the caller's thresholds. */
static void convert_thresholds(const pirls_joint *joint, int64_t p, double *m) {
    int64_t first = joint->first[1] - 1;
    double *own = m + first * p, corner = own[first];
    for (int64_t i = 0; i < first; i++) own[i] = -own[i];
    for (int64_t j = first + 1; j < p; j++) {
        double sum = 0;
        for (int64_t i = 0; i < first; i++) own[i] -= m[j * p + i];
        for (int64_t i = first; i < p; i++) sum += m[MAX(i, j) * p + MIN(i, j)];
        corner += m[j * p + first] + sum;
        m[j * p + first] = -sum;
    }
    own[first] = corner;
}

/* One pass of the backend serves, unless columns nearly cancel. */
static pirls_status square_by_pass(pirls_run *run, scoring *s) {
    const pirls_stage squares = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_FISHER};
    const pirls_joint *joint = run->problem.data->joint;
    const double *root = s->request->scoring.root.others;
    int64_t p = s->p;
    double *beta = s->room, *meat = s->reply->sums.gram, largest = 0, trace = 0;
    pirls_sums sums = {.gradient = s->room + p};
    PIRLS_TRY(pirls_inspect_locations(run, &sums));
    pirls_copy(p, s->request->point.beta, beta);
    pirls_joint_convert(joint, beta);
    sums.gram = meat;
    PIRLS_TRY(pirls_run_pass(run, &(pirls_point){.beta = beta}, &squares, NULL, &sums));
    PIRLS_TRY(pirls_inspect_flags(run, sums.flags));
    if (joint->shape == PIRLS_SHAPE_ORDINAL) convert_thresholds(joint, p, meat);
    for (int64_t j = 0; j < p; j++) {
        double variance = 0;
        for (int64_t k = j; k < p; k++) variance += root[k * p + j] * root[k * p + j];
        largest = fmax(largest, variance * meat[j * p + j]);
    }
    pirls_congruence(s->p, root, meat);
    for (int64_t j = 0; j < p; j++) trace += meat[j * p + j];
    s->done = largest <= MOST_INFLATION * trace / (double)p;
    if (!s->done) pirls_clear(p * p, meat);
    return PIRLS_OK;
}

static pirls_status begin(pirls_run *run, scoring *s) {
    PIRLS_TRY(pirls_inspect_survey(run));
    s->reply->survey = run->survey;
    if (s->request->kind != PIRLS_ASK_CLUSTERS) return square_by_pass(run, s);
    pirls_cluster_sums *sums = &s->reply->clusters;
    *sums = (pirls_cluster_sums){sums->lines, s->request->scoring.count, s->scorer->clusters,
                                 run->problem.data->rows};
    pirls_clear(sums->count * (1 + s->p), sums->lines);
    s->done = sums->count == 0;
    return PIRLS_OK;
}

static pirls_status answer(const pirls_joint_call *call, scoring *s) {
    pirls_run run;
    PIRLS_TRY(pirls_joint_call_check(call, &run));
    pirls_status status = pirls_run_open(&run, call->backend, 1);
    if (status == PIRLS_OK) status = begin(&run, s);
    pirls_run_close(&run);
    if (status != PIRLS_OK || s->done) return status;
    pirls_joint_reader reader;
    status = pirls_joint_reader_open(&reader, call);
    if (status == PIRLS_OK)
        status = pirls_joint_reader_visit(
            &reader, 0, call->data->rows, 0, 0,
            s->request->kind == PIRLS_ASK_CLUSTERS ? add_to_clusters : add_squares, s);
    pirls_joint_reader_close(&reader);
    return status;
}

pirls_status pirls_joint_label(pirls_scorer *scorer, pirls_array labels, int64_t limit) {
    pthread_mutex_t *lock = &scorer->run->problem.context->lock;
    pthread_mutex_lock(lock);
    pirls_status status = pirls_scorer_label(scorer, labels, limit);
    pthread_mutex_unlock(lock);
    return status;
}

pirls_status pirls_joint_score(const pirls_scorer *scorer, pirls_backend backend,
                               const pirls_request *request, pirls_reply *reply) {
    const pirls_run *run = scorer->run;
    int64_t p = run->problem.data->columns;
    if (request->scoring.root.levels || !request->point.beta ||
        (request->kind != PIRLS_ASK_CLUSTERS && !request->scoring.root.others))
        return PIRLS_FAIL(run->error, PIRLS_ERROR_ARGUMENT,
                          "the design is joined, and the fit was not to one. Fix: give the rows "
                          "that were fitted.");
    const pirls_fit view = {.columns = p, .finite = (double *)request->point.beta, .theta = NAN};
    const pirls_joint_call call = {
        run->problem.context, &view,     run->problem.data, run->family, backend,
        &run->response,       run->error};
    scoring s = {request, reply, scorer, (int)p, pirls_alloc(p, sizeof(double[PIRLS_TILE_ROWS])),
                 false};
    pirls_status status = s.room ? answer(&call, &s) : PIRLS_FAIL_MEMORY(run->error);
    pirls_free(s.room);
    return status;
}
