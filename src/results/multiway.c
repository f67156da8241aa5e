/* pirls_fit_sandwich_ways: a sandwich for each intersection of the ways, of rows that are here. */
#include <inttypes.h>
#include <string.h>

#include "base/sized.h"
#include "results/absorbed/view.h"
#include "results/adjust.h"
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
    pirls_combination sum;
    pirls_error *error;

    int64_t rows;
    int64_t *work;   /* three for each row, and one more */
    int64_t *labels; /* of an intersection at each depth */
    double *term;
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

static pirls_status add_term(multiway *m, int ways) {
    pirls_sandwich_options options = m->options;
    pirls_clustering clustering = {0};
    options.clustering = &clustering;
    PIRLS_TRY(pirls_fit_sandwich_with(m->context, m->fit, m->data, m->family, m->backend,
                                      m->response, &options, m->term, m->error));
    pirls_combination_add(&m->sum, ways, m->term, clustering);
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
        PIRLS_TRY(add_term(m, depth + 1));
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

/* `data` is the caller's own. */
static pirls_status combine(multiway *m, const pirls_data *data) {
    for (int w = 0; m->count > 1 && w < m->count; w++) PIRLS_TRY(check_labels(m, m->ways[w]));
    m->work = pirls_alloc(m->count > 1 ? (m->count + 2) * m->rows + 1 : 1, sizeof *m->work);
    m->term = pirls_alloc(m->sum.side * m->sum.side, sizeof *m->term);
    if (!m->work || !m->term) return PIRLS_FAIL_MEMORY(m->error);
    if (m->count > 1) m->labels = m->work + 3 * m->rows + 1;
    PIRLS_TRY(m->count ? add_subsets(m) : add_term(m, 0));
    for (int k = 0; k < data->absorbed_count; k++) {
        bool nested = false;
        for (int w = 0; w < m->count && !nested; w++)
            PIRLS_TRY(is_nested(m, &data->absorbed[k], &m->ways[w], &nested));
        m->sum.nested |= (uint64_t)nested << k;
    }
    return pirls_combination_finish(&m->sum, m->error);
}

static pirls_status check(multiway *m, int64_t count, pirls_adjustment adjustment) {
    const pirls_sandwich_options *options = &m->options;
    if (pirls_array_given(options->clusters))
        return PIRLS_FAIL(m->error, PIRLS_ERROR_ARGUMENT,
                          "clusters are given in the options. Fix: give them among the ways.");
    m->sum.kind = options->kind;
    m->sum.ways = m->ways ? count : 0;
    m->sum.side =
        options->columns || options->column_count ? options->column_count : m->fit->columns;
    PIRLS_TRY(pirls_inspect_arrays(m->response, m->rows, m->error));
    PIRLS_TRY(pirls_fit_check_columns(m->fit, options->columns, m->sum.side, m->error));
    PIRLS_TRY(pirls_combination_begin(&m->sum, options->clustering ? PIRLS_ADJUST_NONE : adjustment,
                                      m->error));
    m->count = (int)m->sum.ways;
    return PIRLS_OK;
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
                  .sum = {.fit = fit, .total = covariance},
                  .error = error,
                  .rows = data->rows};
    PIRLS_TRY(pirls_sized_read(options, &m.options, sizeof m.options,
                               offsetof(pirls_sandwich_options, clustering),
                               "PIRLS_SANDWICH_OPTIONS_INIT", error));
    PIRLS_TRY(check(&m, count, adjustment));
    pirls_view view = {0};
    pirls_status status = PIRLS_OK;
    if (pirls_absorbed_takes(fit, data)) {
        status = pirls_view_scores(&view, context, fit, data, m.response, error);
        m.fit = &view.fit, m.data = view.data, m.response = &view.response;
        if (backend == PIRLS_BACKEND_AUTO) m.backend = PIRLS_BACKEND_CPU;
    }
    if (status == PIRLS_OK) status = combine(&m, data);
    if (status == PIRLS_OK && adjusted) *adjusted = m.sum.adjusted;
    if (status == PIRLS_OK && m.options.clustering)
        *m.options.clustering =
            (pirls_clustering){m.count ? (int64_t)m.sum.adjusted.clusters : 0, m.sum.nested};
    pirls_view_free(&view);
    pirls_free(m.work);
    pirls_free(m.term);
    return status;
}
