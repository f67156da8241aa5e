#include "results/absorbed/record.h"

#include <stdlib.h>

#include "base/spread.h"

static int64_t words_of(int64_t columns, int64_t factors, int64_t levels) {
    return (int64_t)(sizeof(pirls_fit_absorbed) / sizeof(double)) +
           PIRLS_ABSORBED_VECTORS * (columns + levels) + (PIRLS_LEVELS_CENTRES + columns) * levels +
           pirls_absorbed_mark_count(columns, factors);
}

pirls_fit_absorbed *pirls_absorbed_allocate(pirls_context *context, const pirls_data *data,
                                            int64_t lost) {
    pirls_fit_absorbed head = {.about.factors = data->absorbed_count,
                               .columns = data->columns,
                               .sloped = pirls_data_sloped(data)};
    for (int k = 0; k < data->absorbed_count; k++)
        head.levels += head.sizes[k] = data->absorbed[k].levels;
    head.words = words_of(head.columns, head.about.factors, head.levels) + lost;
    pirls_fit_absorbed *record = pirls_alloc(head.words, sizeof(double));
    if (!record) return NULL;
    pirls_spread_clear(context, head.words - (int64_t)(sizeof head / sizeof(double)),
                       record->values);
    *record = head;
    return record;
}

bool pirls_absorbed_is_whole(const pirls_fit_absorbed *record, int64_t columns, int64_t words) {
    if (words < words_of(columns, 1, 1) || record->words != words || record->columns != columns ||
        record->about.factors < 1 || record->about.factors > PIRLS_MAX_ABSORBED)
        return false;
    int64_t levels = 0;
    for (int k = 0; k < record->about.factors; k++) {
        if (record->sizes[k] < 1 || record->sizes[k] > PIRLS_MAX_EFFECTS) return false;
        levels += record->sizes[k];
    }
    return record->levels == levels && words >= words_of(columns, record->about.factors, levels);
}

static int by_key(const void *one, const void *other) {
    double a = *(const double *)one, b = *(const double *)other;
    return (a > b) - (a < b);
}

void pirls_absorbed_sort_lost(pirls_fit_absorbed *record) {
    qsort(pirls_absorbed_lost(record), pirls_absorbed_lost_count(record), sizeof(double), by_key);
}

bool pirls_absorbed_has_lost(const pirls_fit_absorbed *record, double key) {
    return bsearch(&key, pirls_absorbed_lost(record), pirls_absorbed_lost_count(record), sizeof key,
                   by_key) != NULL;
}

void pirls_absorbed_copy_nulls(pirls_context *context, pirls_fit_absorbed *record) {
    pirls_spread_copy(context, record->levels, pirls_absorbed_levels(record, PIRLS_LEVELS_NULL),
                      pirls_absorbed_levels(record, PIRLS_LEVELS_NULL + 1));
    pirls_spread_copy(context, record->columns + record->levels,
                      pirls_absorbed_vector(record, PIRLS_VECTOR_ALIAS),
                      pirls_absorbed_vector(record, PIRLS_VECTOR_ALIAS + 1));
}

double pirls_absorbed_parameters(const pirls_fit *fit, uint64_t nested) {
    const pirls_fit_absorbed *record = fit->absorbed;
    const double *kept = pirls_absorbed_levels(record, PIRLS_LEVELS_KEPT);
    double count = 1;
    for (int64_t j = 0; j < fit->columns; j++) count += !pirls_fit_leaves_out(fit, j);
    for (int k = 0; k < record->about.factors; kept += record->sizes[k++]) {
        bool slopes = record->sloped >> k & 1;
        if (!slopes && nested >> k & 1) continue;
        for (int64_t l = 0; l < record->sizes[k]; l++) count += kept[l];
        count -= !slopes;
    }
    return count;
}

double pirls_absorbed_small_sample(const pirls_fit *fit) {
    double rows = (double)fit->absorbed->about.kept_rows;
    return fit->estimates_dispersion ? 1 : (rows - 1) / (rows - pirls_absorbed_parameters(fit, 0));
}

const pirls_absorption *pirls_fit_absorption(const pirls_fit *fit) {
    return fit->absorbed ? &fit->absorbed->about : NULL;
}

const double *pirls_fit_effects(const pirls_fit *fit, int64_t factor, int64_t *count) {
    const pirls_fit_absorbed *record = fit->absorbed;
    bool has = record && factor >= 0 && factor < record->about.factors;
    if (count) *count = has ? record->sizes[factor] : 0;
    if (!has) return NULL;
    const double *effects = pirls_absorbed_levels(record, PIRLS_LEVELS_EFFECTS);
    for (int k = 0; k < factor; k++) effects += record->sizes[k];
    return effects;
}
