/* A reply has the number of levels that the part has rows of, an entry for each, and then a bit for
 * each cluster. */
#include "scale/tally.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "results/absorbed/spelled.h"

enum { TILE = 256, MIXED = -1 };

typedef struct entry {
    int64_t level, rows;
    int64_t cluster; /* of all those rows, or MIXED */
} entry;

enum { ENTRY_WORDS = sizeof(entry) / sizeof(int64_t) };

static void add_entry(entry *total, entry more) {
    bool same = total->rows == 0 || total->cluster == more.cluster;
    *total = (entry){more.level, total->rows + more.rows, same ? more.cluster : MIXED};
}

/* `cut` is a mask's, and `x` has room for a tile of the regressors. */
static void add_rows(const pirls_batch *rows, const double *cut, double *x, entry *entries,
                     uint64_t *clusters) {
    const pirls_data *data = rows->data;
    const double *slopes = cut + pirls_spelled_width(data->absorbed->levels, data->columns);
    bool moves = false;
    for (int64_t j = 0; j < data->columns; j++) moves |= slopes[j] != 0;
    for (int64_t i = 0; i < data->rows; i++) {
        if (moves && i % TILE == 0) pirls_data_expand(data, i, MIN(TILE, data->rows - i), x, TILE);
        int64_t level = pirls_factor_level(data->absorbed, i);
        double slope = cut[level];
        for (int64_t j = 0; moves && j < data->columns; j++)
            slope += slopes[j] * x[j * TILE + i % TILE];
        if (fabs(slope) > slopes[data->columns] ||
            !(pirls_array_value_or(&rows->response.weights, i, 1) > 0))
            continue;
        int64_t cluster = clusters ? pirls_array_integer(&rows->clusters, i) : 0;
        add_entry(entries + level, (entry){level, 1, cluster});
        if (clusters) clusters[cluster / 64] |= (uint64_t)1 << cluster % 64;
    }
}

pirls_status pirls_tally_serve(const pirls_batch *rows, const pirls_sent_request *sent,
                               pirls_buffer *reply, int64_t *length, pirls_error *error) {
    const pirls_data *data = rows->data;
    const pirls_mask *mask = &sent->request.mask;
    if (!data->absorbed_count || mask->cut_count != 1 || !mask->cuts)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the part has no absorbed factor. Fix: give it the rows that were "
                          "fitted, and send it the requests of its own fit.");
    int64_t levels = data->absorbed->levels, words = 0, count = 0;
    if (sent->tally == PIRLS_TALLY_CLUSTERS) {
        PIRLS_TRY(pirls_array_check_integers(rows->clusters, "clusters", data->rows, error));
        for (int64_t i = 0; i < data->rows; i++)
            words =
                MAX(words, (int64_t)((uint64_t)pirls_array_integer(&rows->clusters, i) / 64 + 1));
    }
    int64_t *room =
        pirls_reply_reserve(reply, 1 + ENTRY_WORDS * levels + words + TILE * data->columns);
    if (!room) return PIRLS_FAIL_MEMORY(error);
    entry *entries = (entry *)(room + 1);
    uint64_t *clusters = (uint64_t *)(entries + levels);
    add_rows(rows, mask->cuts, (double *)(clusters + words), entries, words ? clusters : NULL);
    for (int64_t l = 0; l < levels; l++)
        if (entries[l].rows > 0) entries[count++] = entries[l];
    memmove(entries + count, clusters, words * sizeof *clusters);
    *length = 1 + ENTRY_WORDS * (*room = count) + words;
    return PIRLS_OK;
}

typedef struct totals {
    entry *entries;
    int64_t levels, words;
    pirls_buffer clusters;
} totals;

static pirls_status add_reply(void *state, const pirls_sent_reply *sent, int64_t first,
                              pirls_error *error) {
    totals *t = state;
    const int64_t *values = (const int64_t *)(sent + 1);
    const entry *entries = (const entry *)(values + 1);
    bool sound =
        sent->length > 0 && (uint64_t)*values <= (uint64_t)(sent->length - 1) / ENTRY_WORDS;
    for (int64_t k = 0; sound && k < *values; k++)
        if ((sound = (uint64_t)entries[k].level < (uint64_t)t->levels))
            add_entry(t->entries + entries[k].level, entries[k]);
    if (!sound)
        return PIRLS_FAIL_AT(error, PIRLS_ERROR_SOURCE, first, -1,
                             "the levels from here on are not the fit's. Fix: give the rows that "
                             "were fitted.");
    int64_t words = sent->length - 1 - ENTRY_WORDS * *values;
    uint64_t *clusters = pirls_buffer_reserve(&t->clusters, MAX(t->words, words) + 1, 8);
    if (!clusters) return PIRLS_FAIL_MEMORY(error);
    while (t->words < words) clusters[t->words++] = 0;
    for (int64_t k = 0; k < words; k++) clusters[k] |= ((const uint64_t *)(entries + *values))[k];
    return PIRLS_OK;
}

/* The totals are to be freed whatever this returns. */
static pirls_status gather(pirls_run *run, pirls_parts *parts, const pirls_fit *fit, int kind,
                           totals *t) {
    t->levels = fit->levels;
    t->entries = pirls_alloc_zeros(ENTRY_WORDS * fit->levels + fit->columns + 1, sizeof(double));
    if (!t->entries) return PIRLS_FAIL_MEMORY(run->error);
    double *cut = (double *)(t->entries + fit->levels);
    if (fit->cut > 0) pirls_copy(fit->columns, fit->direction, cut);
    cut[fit->columns] = fit->cut;
    const pirls_request request = {.kind = PIRLS_ASK_SURVEY,
                                   .point = pirls_point_zero(run->params),
                                   .mask = {.cuts = cut, .cut_count = 1}};
    pirls_reply reply = pirls_reply_empty();
    void *state = run->problem.state;
    run->problem.state = t;
    parts->tally = kind;
    pirls_status status = pirls_gather(run, parts, &request, &reply, add_reply);
    parts->tally = 0;
    run->problem.state = state;
    return status;
}

static void free_totals(totals *t) {
    pirls_free(t->entries);
    pirls_buffer_free(&t->clusters);
}

pirls_status pirls_tally_rows(pirls_run *run, pirls_parts *parts, const pirls_fit *fit,
                              int64_t *counts) {
    totals t = {0};
    pirls_status status = gather(run, parts, fit, PIRLS_TALLY_ROWS, &t);
    for (int64_t l = 0; status == PIRLS_OK && l < t.levels; l++) counts[l] += t.entries[l].rows;
    free_totals(&t);
    return status;
}

pirls_status pirls_tally_clusters(pirls_run *run, pirls_parts *parts, const pirls_fit *fit,
                                  pirls_clustering *found) {
    totals t = {0};
    pirls_status status = gather(run, parts, fit, PIRLS_TALLY_CLUSTERS, &t);
    *found = (pirls_clustering){.nested = 1};
    for (int64_t l = 0; status == PIRLS_OK && l < t.levels; l++)
        found->nested &= t.entries[l].cluster != MIXED;
    for (int64_t k = 0; k < t.words; k++)
        found->clusters += __builtin_popcountll(((const uint64_t *)t.clusters.memory)[k]);
    free_totals(&t);
    return status;
}
