/* Sandwich covariances B M B. With B = L L' from the fit, the meat is formed as L'M L, which is
 * well conditioned however the design is. M itself is not, so it is never formed for columns that
 * nearly cancel. */
#include <float.h>
#include <inttypes.h>

#include "base/algebra.h"
#include "linalg/blas.h"
#include "linalg/whiten.h"
#include "results/byrow.h"
#include "rows/inspect.h"

/* Clusters are added up in batches of this many doubles, or of two a row if that is more. */
enum { BATCH_DOUBLES = 1 << 23, RUN = 256 };

/* The variance inflation from which the columns are whitened for the meat. */
static const double INFLATED = 1e4;

typedef struct sandwich {
    const pirls_fit *fit;
    pirls_sandwich kind;
    double *scores; /* a row each */
    double *meat, *unit;
    double *spare;  /* p by p */
    double no_rest; /* what rounding may leave between a leverage of 1 and 1 */
    pirls_basis basis;

    pirls_array labels;
    int64_t *slots; /* by label: the cluster's place among those with a row of positive weight */
    int64_t clusters, first, batch;
    double *sums, *lost; /* batch by p: the second is what rounding took from the first */
    double *expanded;    /* RUN by p */
} sandwich;

/* About the largest product of a diagonal entry of L L' with that of its inverse. */
static double inflation(const sandwich *s, const double *root) {
    enum { PROBES = 4 };
    size_t p = s->fit->columns;
    double *y = s->unit + p, *variance = y + p, *square = variance + p, largest = 0;
    pirls_clear(2 * p, variance);
    for (size_t q = 0; q < PROBES; q++)
        for (size_t j = 0; j < p; j++) {
            const double *column = root + j * p;
            double rest = pirls_generic((int)(PROBES * j + q)) / 1.5 - pirls_dot((int)j, column, y);
            y[j] = column[j] != 0 ? rest / column[j] : 0;
            square[j] += y[j] * y[j] / PROBES;
            for (size_t i = 0; q == 0 && i <= j; i++) variance[i] += column[i] * column[i];
        }
    for (size_t j = 0; j < p; j++) largest = fmax(largest, variance[j] * square[j]);
    return largest;
}

static pirls_status note_clusters(pirls_run *run, const pirls_chunk *chunk, sandwich *s) {
    for (int64_t i = 0; i < chunk->count; i++) {
        int64_t label = pirls_array_integer(&s->labels, chunk->first + i);
        if (label < 0 || label >= s->labels.length)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the cluster is %" PRId64 ". Fix: number the clusters from 0.",
                                 label);
        if (chunk->wp[i] > 0 && s->slots[label] == 0) s->slots[label] = ++s->clusters;
    }
    return PIRLS_OK;
}

/* Each row's score if clustered, and otherwise its square with the correction for leverage. */
static pirls_status find_scores(pirls_run *run, pirls_chunk *chunk, void *state) {
    sandwich *s = state;
    double *scores = s->scores + chunk->first, *weight = chunk->spare[1], *square = chunk->spare[2];
    bool leveraged = s->kind == PIRLS_HC2 || s->kind == PIRLS_HC3;
    PIRLS_TRY(pirls_byrow_eta(run, chunk, s->fit, leveraged ? square : NULL));
    PIRLS_TRY(pirls_chunk_rows(run, chunk, chunk->eta,
                               (pirls_rows){.grad_eta = scores, .w_fisher = weight}));
    for (int64_t i = 0; i < chunk->count; i++) {
        bool counts = chunk->wp[i] > 0 && isfinite(chunk->eta[i]);
        double rest = leveraged && counts ? 1 - weight[i] * square[i] : 1;
        if (!counts) scores[i] = 0;
        if (!isfinite(scores[i]))
            return PIRLS_FAIL_AT(
                run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                "the row has no finite score. Fix: pass the data that were fitted.");
        if (rest < s->no_rest)
            return PIRLS_FAIL_AT(run->error, PIRLS_ERROR_DATA, chunk->first + i, -1,
                                 "the leverage is 1, so HC2 and HC3 are not defined. Fix: use HC0 "
                                 "or HC1, or drop the row and the column that fits it.");
        if (s->kind != PIRLS_CLUSTERED)
            scores[i] *= scores[i] / (s->kind == PIRLS_HC3 ? rest * rest : rest);
    }
    return s->kind == PIRLS_CLUSTERED ? note_clusters(run, chunk, s) : PIRLS_OK;
}

/* The sums are compensated, as L will cancel all but the last digits of raw years' sums. */
static void add_entry(void *state, int64_t row, int64_t column, double value) {
    const sandwich *s = state;
    int64_t slot = s->slots[pirls_array_integer(&s->labels, row)] - 1 - s->first;
    if (slot < 0 || slot >= s->batch) return;
    int64_t at = column * s->batch + slot;
    double term = s->scores[row] * value, before = s->sums[at], sum = before + term;
    double taken = sum - before;
    s->lost[at] += (before - (sum - taken)) + (term - taken);
    s->sums[at] = sum;
}

static void add_host_block(sandwich *s, const pirls_chunk *chunk, const pirls_block *block) {
    if (pirls_block_has_zeros(block)) {
        pirls_block_visit(block, chunk->first, chunk->count, add_entry, s);
        return;
    }
    for (int64_t row = chunk->first, end = row + chunk->count; row < end; row += RUN) {
        int64_t count = end - row < RUN ? end - row : RUN;
        pirls_block_expand(block, row, count, s->expanded, RUN);
        for (int64_t j = 0; j < block->width; j++)
            for (int64_t i = 0; i < count; i++)
                add_entry(s, row + i, block->first + j, s->expanded[j * RUN + i]);
    }
}

/* A column in device memory comes to the host as X times a unit vector. */
static pirls_status add_clusters(pirls_run *run, pirls_chunk *chunk, void *state) {
    sandwich *s = state;
    const pirls_data *data = run->problem.data;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        bool on_device = block->values.memory == PIRLS_DEVICE;
        if (!on_device) add_host_block(s, chunk, block);
        for (int64_t j = block->first; on_device && j < block->first + block->width; j++) {
            s->unit[j] = 1;
            PIRLS_TRY(pirls_chunk_product(run, chunk, s->unit, chunk->eta));
            s->unit[j] = 0;
            for (int64_t i = 0; i < chunk->count; i++)
                add_entry(s, chunk->first + i, j, chunk->eta[i]);
        }
    }
    return PIRLS_OK;
}

static pirls_status clustered_meat(pirls_run *run, sandwich *s) {
    int64_t p = s->fit->columns, room = 2 * s->labels.length;
    if (s->clusters < 2)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "all the rows are in one cluster. Fix: give at least two.");
    s->batch = (room > BATCH_DOUBLES ? room : BATCH_DOUBLES) / p;
    if (s->batch > BATCH_DOUBLES) s->batch = BATCH_DOUBLES;
    if (s->batch > s->clusters) s->batch = s->clusters;
    s->sums = pirls_alloc((2 * s->batch + RUN) * p, sizeof(double));
    if (!s->sums) return PIRLS_FAIL_MEMORY(run->error);
    s->lost = s->sums + s->batch * p;
    s->expanded = s->lost + s->batch * p;
    double factor = (double)s->clusters / (double)(s->clusters - 1);
    for (s->first = 0; s->first < s->clusters; s->first += s->batch) {
        int batch = (int)s->batch;
        pirls_clear(2 * s->batch * p, s->sums);
        PIRLS_TRY(pirls_run_walk(run, add_clusters, s));
        for (int64_t k = 0; k < s->batch * p; k++) s->sums[k] += s->lost[k];
        pirls_dtrmm(batch, (int)p, s->fit->root, (int)p, s->sums, batch);
        pirls_dsyrk((int)p, batch, factor, s->sums, batch, s->first > 0, s->meat, (int)p);
    }
    return PIRLS_OK;
}

static void mirror(size_t p, double *m, bool swap) {
    for (size_t j = 0; j < p; j++)
        for (size_t i = 0; i < j; i++) {
            double lower = m[i * p + j];
            m[i * p + j] = m[j * p + i];
            if (swap) m[j * p + i] = lower;
        }
}

/* M = A'M A, for the upper triangle of a symmetric M and an upper triangular A. */
static void congruence(int p, const double *a, double *m) {
    mirror(p, m, false);
    pirls_dtrmm(p, p, a, p, m, p);
    mirror(p, m, true);
    pirls_dtrmm(p, p, a, p, m, p);
}

/* T^-1 L, the root for the columns of X T. */
static const double *turn_root(const sandwich *s, const pirls_transform *transform) {
    int64_t p = s->fit->columns;
    if (!transform) return s->fit->root;
    pirls_copy(p * p, s->fit->root, s->spare);
    for (pirls_transform leading = *transform; leading.columns > 0; leading.columns--)
        pirls_transform_solve(&leading, s->spare + (leading.columns - 1) * p);
    return s->spare;
}

/* The Gram matrix with the squared scores for weights. */
static pirls_status plain_meat(pirls_run *run, sandwich *s) {
    int p = (int)s->fit->columns;
    const pirls_point point = {.beta = s->unit, .params = run->params, .skip_offset = true};
    const pirls_cholesky copy = {
        .p = p, .r = s->spare, .context = run->problem.context, .table = run->table};
    const pirls_transform *transform = NULL;
    bool *dropped = (bool *)(s->unit + 4 * (size_t)p), changed = true;
    for (size_t j = 0; j < (size_t)p; j++) dropped[j] = s->fit->root[j * p + j] == 0;
    PIRLS_TRY(pirls_run_reweight(
        run, (pirls_array){.values = s->scores, .length = run->problem.data->rows}));
    for (int round = 0; changed; round++) {
        PIRLS_TRY(pirls_run_pass(run, &point, &(pirls_stage){.mode = PIRLS_STAGE_INTERVAL},
                                 transform,
                                 &(pirls_sums){.gradient = s->unit + p, .gram = s->meat}));
        if (round == PIRLS_MAX_WHITENINGS || inflation(s, turn_root(s, transform)) < INFLATED)
            break;
        pirls_copy((size_t)p * p, s->meat, s->spare);
        const pirls_whitening job = {&copy, pirls_nearest_kin(round), PIRLS_KIN_ALL, dropped, NULL,
                                     NULL};
        PIRLS_TRY(pirls_whiten(&job, &s->basis, &transform, &changed, run->error));
    }
    congruence(p, turn_root(s, transform), s->meat);
    return PIRLS_OK;
}

/* L M L', by way of the order reversed, in which L' is upper triangular. */
static void wrap(const pirls_fit *fit, double factor, double *meat, double *covariance) {
    size_t p = fit->columns, last = p * p - 1;
    mirror(p, meat, false);
    for (size_t k = 0; k <= last; k++) covariance[k] = meat[last - k];
    for (size_t k = 0; k <= last; k++) meat[k] = fit->root[last - (k % p * p + k / p)];
    congruence((int)p, meat, covariance);
    for (size_t k = 0; k <= last; k++) meat[k] = covariance[last - k];
    for (size_t j = 0; j < p; j++)
        for (size_t i = 0; i <= j; i++)
            covariance[j * p + i] = covariance[i * p + j] = factor * meat[j * p + i];
}

static pirls_status find_meat(pirls_run *run, pirls_backend backend, sandwich *s) {
    PIRLS_TRY(pirls_run_open(run, backend, 2));
    int64_t p = s->fit->columns, rows = run->problem.data->rows;
    s->meat = pirls_alloc_zeros(p * p + 5 * p + rows, sizeof(double));
    s->slots = pirls_alloc_zeros(s->labels.length, sizeof(int64_t));
    if (!s->meat || !s->slots) return PIRLS_FAIL_MEMORY(run->error);
    s->unit = s->meat + p * p;
    s->scores = s->unit + 5 * p;
    s->no_rest = 1e-10 + 16 * DBL_EPSILON * sqrt(inflation(s, s->fit->root));
    PIRLS_TRY(pirls_run_walk(run, find_scores, s));
    return s->kind == PIRLS_CLUSTERED ? clustered_meat(run, s) : plain_meat(run, s);
}

static pirls_status check_kind(pirls_sandwich kind, pirls_array clusters, int64_t rows,
                               pirls_error *error) {
    if ((unsigned)kind > PIRLS_CLUSTERED)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown sandwich. Fix: use a pirls_sandwich.");
    if (kind != PIRLS_CLUSTERED && !pirls_array_given(clusters)) return PIRLS_OK;
    if (kind != PIRLS_CLUSTERED)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "clusters are given for a sandwich that is not clustered. Fix: ask for "
                          "the clustered one, or leave them out.");
    return pirls_array_check_integers(clusters, "clusters", rows, error);
}

pirls_status pirls_fit_finite_sandwich(pirls_context *context, const pirls_fit *fit,
                                       const pirls_data *data, const pirls_family *family,
                                       pirls_backend backend, const pirls_response *response,
                                       pirls_sandwich kind, pirls_array clusters,
                                       double *covariance, pirls_error *error) {
    pirls_run run;
    PIRLS_REQUIRE(covariance, error);
    PIRLS_TRY(pirls_run_make(&run, context, data, family, response, error));
    PIRLS_TRY(pirls_inspect_arrays(response, data->rows, error));
    PIRLS_TRY(pirls_byrow_check(&run, fit));
    PIRLS_TRY(check_kind(kind, clusters, data->rows, error));
    sandwich s = {.fit = fit, .kind = kind, .spare = covariance, .labels = clusters};
    pirls_status status = find_meat(&run, backend, &s);
    pirls_run_close(&run);
    double df = pirls_fit_df_residual(fit);
    if (status == PIRLS_OK)
        wrap(fit,
             kind != PIRLS_HC1 ? 1
             : df > 0          ? (double)fit->observations / df
                               : NAN,
             s.meat, covariance);
    pirls_free(s.meat);
    pirls_free(s.slots);
    pirls_free(s.sums);
    pirls_buffer_free(&s.basis.storage);
    return status;
}

pirls_status pirls_fit_sandwich(pirls_context *context, const pirls_fit *fit,
                                const pirls_data *data, const pirls_family *family,
                                pirls_backend backend, const pirls_response *response,
                                pirls_sandwich kind, pirls_array clusters, double *covariance,
                                pirls_error *error) {
    PIRLS_TRY(pirls_fit_finite_sandwich(context, fit, data, family, backend, response, kind,
                                        clusters, covariance, error));
    for (size_t j = 0, p = fit->columns; j < p; j++)
        for (size_t i = 0; !pirls_fit_has_variance(fit, j) && i < p; i++)
            covariance[j * p + i] = covariance[i * p + j] = NAN;
    return PIRLS_OK;
}
