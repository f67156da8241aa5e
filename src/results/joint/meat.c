/* The meat of a sandwich for a fit with several predictors. */
#include "results/meat.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "linalg/blas.h"
#include "results/joint/reader.h"
#include "rows/inspect.h"

/* The sums that are held at once, and the clusters that BLAS takes at once. */
enum { MOST_SUMS = 1 << 24, BLOCK = 256 };

/* A matrix of products loses this many times its rounding to the collinearity of a column. */
static const double MOST_INFLATION = 1e6;

/* The clusters from `first` on, whose scores are being added up. Without labels each row is one. */
typedef struct window {
    pirls_array labels;
    int64_t first, count;
    double *sums; /* one cluster's after another */
    bool *seen;
} window;

static void visit(const pirls_joint_reader *reader, const pirls_joint_tile *in, void *state) {
    const window *w = state;
    for (int i = 0; i < in->tile->count; i++) {
        int64_t row = in->tile->first + i;
        int64_t at = (w->labels.values ? pirls_array_integer(&w->labels, row) : row) - w->first;
        if (at < 0 || at >= w->count || !(in->tile->wp[i] > 0)) continue;
        pirls_joint_reader_add_scores(reader, in, i, w->sums + at * reader->fit->columns, 1);
        w->seen[at] = true;
    }
}

/* Returns the number of clusters that had rows. */
static int64_t add_window(const pirls_fit *fit, const window *w, double *block, double *meat) {
    int64_t p = fit->columns, seen = 0;
    for (int64_t at = 0; at < w->count;) {
        int height = 0;
        for (; at < w->count && height < BLOCK; height += w->seen[at++])
            for (int64_t j = 0; j < p && w->seen[at]; j++)
                block[j * BLOCK + height] = w->sums[at * p + j];
        if (height == 0) break;
        pirls_dtrmm(height, (int)p, fit->root, (int)p, block, BLOCK);
        pirls_dsyrk((int)p, height, 1, block, BLOCK, 1, meat, (int)p);
        seen += height;
    }
    return seen;
}

static pirls_status count_labels(pirls_array labels, int64_t rows, int64_t *count,
                                 pirls_error *error) {
    PIRLS_TRY(pirls_array_check_integers(labels, "clusters", rows, error));
    for (int64_t i = *count = 0; i < rows; i++) {
        int64_t label = pirls_array_integer(&labels, i);
        if (label < 0 || label >= rows)
            return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, i, -1,
                                 "the cluster is %" PRId64 ". Fix: number the clusters from 0, "
                                 "below the number of rows.",
                                 label);
        *count = MAX(*count, label + 1);
    }
    return PIRLS_OK;
}

static pirls_status add_scores(pirls_joint_reader *reader, bool clustered, pirls_array labels,
                               double *meat) {
    int64_t p = reader->fit->columns, rows = reader->joint->base->rows, end = rows, seen = 0;
    if (clustered) PIRLS_TRY(count_labels(labels, rows, &end, reader->run.error));
    int64_t most = MIN(end, MAX(MOST_SUMS / p / PIRLS_TILE_ROWS, 1) * PIRLS_TILE_ROWS);
    double *block = pirls_alloc((BLOCK + most) * p + most, sizeof *block);
    if (!block) return PIRLS_FAIL_MEMORY(reader->run.error);
    window w = {labels, 0, 0, block + BLOCK * p, (bool *)(block + (BLOCK + most) * p)};
    pirls_status status = PIRLS_OK;
    pirls_clear(p * p, meat);
    for (; w.first < end && status == PIRLS_OK; w.first += most) {
        w.count = MIN(most, end - w.first);
        pirls_clear(most * p + most, w.sums);
        status = clustered ? pirls_joint_reader_visit(reader, 0, rows, 0, 0, visit, &w)
                           : pirls_joint_reader_visit(reader, w.first, w.first + w.count, 0, 1e-7,
                                                      visit, &w);
        if (status == PIRLS_OK) seen += add_window(reader->fit, &w, block, meat);
    }
    pirls_free(block);
    if (status != PIRLS_OK || !clustered) return status;
    if (seen < 2)
        return PIRLS_FAIL(reader->run.error, PIRLS_ERROR_DATA,
                          "every row is in the same cluster. Fix: give at least 2 clusters.");
    for (int64_t k = 0; k < p * p; k++) meat[k] *= (double)seen / (double)(seen - 1);
    return PIRLS_OK;
}

static pirls_status ask(pirls_run *run, const pirls_fit *fit, double *meat) {
    const pirls_stage squares = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_FISHER};
    pirls_sums sums = {.gradient = pirls_alloc(fit->columns + PIRLS_MAX_ETAS, sizeof(double))};
    if (!sums.gradient) return PIRLS_FAIL_MEMORY(run->error);
    pirls_status status = pirls_inspect_response(run);
    if (status == PIRLS_OK) status = pirls_inspect_locations(run, &sums);
    sums.gram = meat;
    if (status == PIRLS_OK)
        status = pirls_run_pass(run, &(pirls_point){.beta = fit->finite}, &squares, NULL, &sums);
    pirls_free(sums.gradient);
    return status == PIRLS_OK ? pirls_inspect_flags(run, sums.flags) : status;
}

/* One pass of the backend serves unless columns nearly cancel. Then it leaves `done` false. */
static pirls_status add_by_pass(const pirls_joint_call *call, double *meat, bool *done) {
    const pirls_fit *fit = call->fit;
    pirls_run run;
    PIRLS_TRY(pirls_joint_call_check(call, &run));
    pirls_status status = pirls_run_open(&run, call->backend, 1);
    if (status == PIRLS_OK) status = ask(&run, fit, meat);
    pirls_run_close(&run);
    PIRLS_TRY(status);
    double most = MOST_INFLATION * fit->weight / (double)fit->observations;
    for (int64_t j = 0; j < fit->columns; j++)
        if (pirls_fit_variance(fit, j) * meat[j * fit->columns + j] > most) return PIRLS_OK;
    pirls_congruence((int)fit->columns, fit->root, meat);
    *done = true;
    return PIRLS_OK;
}

pirls_status pirls_joint_meat(const pirls_joint_call *call, pirls_sandwich kind,
                              pirls_array clusters, double *meat) {
    bool done = false, clustered = kind == PIRLS_CLUSTERED;
    if (kind == PIRLS_HC2 || kind == PIRLS_HC3)
        return PIRLS_FAIL(
            call->error, PIRLS_ERROR_ARGUMENT,
            "HC2 and HC3 need leverages, which a fit with several predictors does not "
            "have. Fix: use HC0, HC1 or clusters.");
    if (!clustered && call->data->joint && call->data->joint->shape != PIRLS_SHAPE_ORDINAL)
        PIRLS_TRY(add_by_pass(call, meat, &done));
    if (done) return PIRLS_OK;
    pirls_joint_reader reader;
    pirls_status status = pirls_joint_reader_open(&reader, call);
    if (status == PIRLS_OK) status = add_scores(&reader, clustered, clusters, meat);
    pirls_joint_reader_close(&reader);
    return status;
}
