/* pirls_fit_sandwich_ways: sums of one-way sandwiches, with their factors for small samples. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "base/sized.h"
#include "results/absorbed/record.h"
#include "results/absorbed/view.h"
#include "rows/inspect.h"

typedef struct multiway {
    pirls_context *context;
    const pirls_fit *fit;
    const pirls_data *data;
    const pirls_family *family;
    pirls_backend backend;
    const pirls_response *response;
    pirls_sandwich_options options;
    const pirls_array *ways;
    int count;
    pirls_adjusted adjusted;
    pirls_error *error;

    int64_t rows, side;
    int64_t *work;   /* three for each row, and one more */
    int64_t *labels; /* of an intersection at each depth */
    double *term, *total;
} multiway;

static bool counts(const multiway *m, int64_t row) {
    return pirls_array_value_or(&m->response->weights, row, 1) > 0;
}

static pirls_status check_labels(const multiway *m, pirls_array labels) {
    PIRLS_TRY(pirls_array_check_integers(labels, "clusters", m->rows, m->error));
    for (int64_t i = 0; i < m->rows; i++)
        if ((uint64_t)pirls_array_integer(&labels, i) >= (uint64_t)m->rows)
            return PIRLS_FAIL_AT(m->error, PIRLS_ERROR_DATA, i, -1,
                                 "the cluster is %" PRId64 ". Fix: number the clusters from 0.",
                                 pirls_array_integer(&labels, i));
    return PIRLS_OK;
}

/* Those with a row of positive weight. */
static double count_clusters(const multiway *m, const pirls_array *labels) {
    uint8_t *seen = memset(m->work, 0, m->rows);
    int64_t count = 0;
    for (int64_t i = 0; i < m->rows; i++) seen[pirls_array_integer(labels, i)] |= counts(m, i);
    for (int64_t c = 0; c < m->rows; c++) count += seen[c];
    return (double)count;
}

/* Numbers the pairs that occur, by way of the rows sorted by their first label. */
static void intersect(const multiway *m, const pirls_array *one, const pirls_array *other,
                      int64_t *out) {
    int64_t n = m->rows, *next = memset(m->work, 0, (n + 1) * sizeof *next), *order = next + n + 1;
    int64_t *latest = memset(order + n, -1, n * sizeof *latest), count = 0;
    for (int64_t i = 0; i < n; i++) next[pirls_array_integer(one, i) + 1]++;
    for (int64_t c = 0; c < n; c++) next[c + 1] += next[c];
    for (int64_t i = 0; i < n; i++) order[next[pirls_array_integer(one, i)]++] = i;
    for (int64_t c = 0, k = 0; k < n; c++)
        for (int64_t first = count; k < next[c]; k++) {
            int64_t *number = &latest[pirls_array_integer(other, order[k])];
            if (*number < first) *number = count++;
            out[order[k]] = *number;
        }
}

static pirls_status add_term(multiway *m, double times) {
    PIRLS_TRY(pirls_fit_sandwich_with(m->context, m->fit, m->data, m->family, m->backend,
                                      m->response, &m->options, m->term, m->error));
    for (int64_t k = 0; k < m->side * m->side; k++) m->total[k] += times * m->term[k];
    return PIRLS_OK;
}

/* Goes through the subsets of the ways depth first, so that each adds one way to an earlier one. */
static pirls_status add_subsets(multiway *m) {
    pirls_array labels[PIRLS_MAX_WAYS];
    int chosen[PIRLS_MAX_WAYS] = {0};
    for (int depth = 0; depth >= 0;) {
        labels[depth] = m->ways[chosen[depth]];
        if (depth > 0) {
            int64_t *out = m->labels + (depth - 1) * m->rows;
            intersect(m, &labels[depth - 1], &labels[depth], out);
            labels[depth] = (pirls_array){out, m->rows, PIRLS_INT64, PIRLS_HOST};
        }
        m->options.clusters = labels[depth];
        double times = depth % 2 ? -1 : 1;
        if (m->adjusted.adjustment != PIRLS_ADJUST_PLAIN) {
            double clusters = count_clusters(m, &labels[depth]);
            m->adjusted.clusters = fmin(m->adjusted.clusters, clusters);
            times *= (clusters - 1) / clusters;
        }
        PIRLS_TRY(add_term(m, times));
        if (chosen[depth] + 1 < m->count)
            chosen[depth + 1] = chosen[depth] + 1, depth++;
        else if (--depth >= 0)
            chosen[depth]++;
    }
    return PIRLS_OK;
}

/* Whether each level of the factor lies in one cluster. */
static pirls_status is_nested(const multiway *m, const pirls_factor *factor,
                              const pirls_array *labels, bool *nested) {
    int64_t *clusters = pirls_alloc(factor->levels, sizeof *clusters), i = 0;
    if (!clusters) return PIRLS_FAIL_MEMORY(m->error);
    for (memset(clusters, -1, factor->levels * sizeof *clusters); i < m->rows; i++) {
        int64_t *own = &clusters[pirls_factor_level(factor, i)],
                label = pirls_array_integer(labels, i);
        if (!counts(m, i)) continue;
        if (*own >= 0 && *own != label) break;
        *own = label;
    }
    *nested = i == m->rows;
    pirls_free(clusters);
    return PIRLS_OK;
}

/* `fit` and `data` are the caller's own. */
static pirls_status find_factor(multiway *m, const pirls_fit *fit, const pirls_data *data,
                                pirls_sandwich kind) {
    pirls_adjusted *a = &m->adjusted;
    bool nested[PIRLS_MAX_ABSORBED] = {0}, full = a->adjustment == PIRLS_ADJUST_FULL;
    for (int k = 0; full && k < data->absorbed_count; k++)
        for (int w = 0; w < m->count && !nested[k]; w++)
            PIRLS_TRY(is_nested(m, &data->absorbed[k], &m->ways[w], &nested[k]));
    bool trims = full && fit->absorbed;
    double n = (double)(trims ? fit->absorbed->about.kept_rows : fit->observations);
    a->parameters = trims ? pirls_absorbed_parameters(fit, nested) : fit->edf;
    double df = n > a->parameters ? n - a->parameters : NAN;
    if (kind == PIRLS_HC1 && a->adjustment != PIRLS_ADJUST_NONE) a->factor = n / df;
    if (kind == PIRLS_CLUSTERED && full) a->factor = a->clusters / (a->clusters - 1) * (n - 1) / df;
    if (full && fit->estimates_dispersion) a->df = kind == PIRLS_CLUSTERED ? a->clusters - 1 : df;
    return PIRLS_OK;
}

/* By a Cholesky factor, with a little added to the diagonal, of the entries that are defined. */
static bool is_indefinite(int64_t side, const double *matrix, double *upper) {
    for (int64_t j = 0; j < side; j++) {
        double *column = upper + j * side, own = matrix[j * (side + 1)];
        for (int64_t k = 0; k < j; k++) {
            double pivot = upper[k * (side + 1)];
            column[k] =
                isnan(own) || !(pivot > 0)
                    ? 0
                    : (matrix[j * side + k] - pirls_dot((int)k, upper + k * side, column)) / pivot;
        }
        double square = own * (1 + 1e-8) - pirls_dot((int)j, column, column);
        if (square < 0) return true;
        column[j] = sqrt(square);
    }
    return false;
}

static pirls_status combine(multiway *m, const pirls_fit *fit, const pirls_data *data) {
    pirls_sandwich kind = m->options.kind;
    bool needs_work = m->count > 1 || (m->count && m->adjusted.adjustment != PIRLS_ADJUST_PLAIN);
    for (int w = 0; needs_work && w < m->count; w++) PIRLS_TRY(check_labels(m, m->ways[w]));
    m->work =
        pirls_alloc(m->count > 1 ? (m->count + 2) * m->rows + 1 : m->rows / 8 + 1, sizeof *m->work);
    m->term = pirls_alloc(m->side * m->side, sizeof *m->term);
    if (!m->work || !m->term) return PIRLS_FAIL_MEMORY(m->error);
    if (m->count > 1) m->labels = m->work + 3 * m->rows + 1;
    pirls_clear(m->side * m->side, m->total);
    if (kind == PIRLS_HC1) m->options.kind = PIRLS_HC0;
    PIRLS_TRY(m->count ? add_subsets(m) : add_term(m, 1));
    PIRLS_TRY(find_factor(m, fit, data, kind));
    for (int64_t k = 0; k < m->side * m->side; k++) m->total[k] *= m->adjusted.factor;
    m->adjusted.indefinite = m->count > 1 && is_indefinite(m->side, m->total, m->term);
    return PIRLS_OK;
}

static pirls_status check(const multiway *m, int64_t count, pirls_adjustment adjustment) {
    pirls_error *error = m->error;
    pirls_sandwich kind = m->options.kind;
    if ((unsigned)adjustment > PIRLS_ADJUST_FULL)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "unknown adjustment. Fix: use a pirls_adjustment.");
    if (count > PIRLS_MAX_WAYS)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "clusters are given in %" PRId64 " ways. Fix: give %d at most.", count,
                          PIRLS_MAX_WAYS);
    if (count < 0 || (count > 0) != (kind == PIRLS_CLUSTERED) || (count > 0 && !m->ways) ||
        pirls_array_given(m->options.clusters))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the clusters do not suit the sandwich. Fix: give a clustered one at "
                          "least one way of clustering, and any other none.");
    if (m->fit->absorbed && (kind == PIRLS_HC2 || kind == PIRLS_HC3))
        return pirls_view_refuse("the leverages of HC2 and HC3", error);
    if (count > 0 && adjustment > PIRLS_ADJUST_PLAIN && m->response->weights.memory == PIRLS_DEVICE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "this adjustment counts the clusters that have weight, and the weights "
                          "are in device memory. Fix: copy them to the host.");
    PIRLS_TRY(pirls_inspect_arrays(m->response, m->rows, error));
    return pirls_fit_check_columns(m->fit, m->options.columns, m->side, error);
}

pirls_status pirls_fit_sandwich_ways(pirls_context *context, const pirls_fitted *fitted,
                                     const pirls_family *family, pirls_backend backend,
                                     const pirls_sandwich_options *options, const pirls_array *ways,
                                     int64_t count, pirls_adjustment adjustment, double *covariance,
                                     pirls_adjusted *adjusted, pirls_error *error) {
    PIRLS_REQUIRE(fitted, error);
    const pirls_fit *fit = fitted->fit;
    const pirls_data *data = fitted->data;
    PIRLS_REQUIRE(fit, error);
    PIRLS_REQUIRE(data, error);
    PIRLS_REQUIRE(covariance, error);
    multiway m = {.context = context,
                  .fit = fit,
                  .data = data,
                  .family = family,
                  .backend = backend,
                  .response = &fitted->response,
                  .options = PIRLS_SANDWICH_OPTIONS_INIT,
                  .ways = ways,
                  .count = (int)count,
                  .adjusted = {adjustment, 0, 1, pirls_fit_df_test(fit), NAN, NAN},
                  .error = error,
                  .rows = data->rows,
                  .total = covariance};
    PIRLS_TRY(pirls_sized_read(options, &m.options, sizeof m.options, sizeof m.options,
                               "PIRLS_SANDWICH_OPTIONS_INIT", error));
    m.side = m.options.columns || m.options.column_count ? m.options.column_count : fit->columns;
    PIRLS_TRY(check(&m, count, adjustment));
    if (adjustment == PIRLS_ADJUST_AUTO)
        m.adjusted.adjustment = fit->absorbed ? PIRLS_ADJUST_FULL : PIRLS_ADJUST_PLAIN;
    pirls_view view = {0};
    pirls_status status = PIRLS_OK;
    if (pirls_absorbed_takes(fit, data)) {
        status = pirls_view_scores(&view, context, fit, data, m.response, error);
        m.fit = &view.fit, m.data = view.data, m.response = &view.response;
        if (backend == PIRLS_BACKEND_AUTO) m.backend = PIRLS_BACKEND_CPU;
    }
    if (status == PIRLS_OK) status = combine(&m, fit, data);
    if (status == PIRLS_OK && adjusted) *adjusted = m.adjusted;
    pirls_view_free(&view);
    pirls_free(m.work);
    pirls_free(m.term);
    return status;
}
