#include "fit/absorbed/lost.h"

int64_t pirls_lost_count(const pirls_limits *limits) {
    bool mixed = limits->sides.both || limits->slopes;
    return mixed && limits->system->panel->others > 0 ? limits->count : 0;
}

/* The record's number for a level of the panel. */
static int64_t renumber(const pirls_panel *panel, const pirls_fit_absorbed *record, int64_t level) {
    int64_t first = 0;
    int k = 0;
    while (level < panel->places[k] || level >= panel->places[k] + record->sizes[k])
        first += record->sizes[k++];
    return first + level - panel->places[k];
}

pirls_status pirls_lost_list(const pirls_limits *limits, const double *slopes,
                             pirls_fit_absorbed *record) {
    pirls_panel *panel = limits->system->panel;
    const pirls_lost_row *rows = limits->rows.memory;
    double *effects = pirls_absorbed_levels(record, PIRLS_LEVELS_EFFECTS);
    if (pirls_absorbed_lost_count(record) == 0) return PIRLS_OK;
    PIRLS_TRY(pirls_panel_show(panel, PIRLS_PANEL_LEVELS, limits->system->model.run->error));
    for (int64_t i = 0; i < pirls_absorbed_lost_count(record); i++) {
        int64_t levels[PIRLS_MAX_ABSORBED + 1] = {renumber(panel, record, rows[i].group)};
        for (int k = 0; k < panel->others; k++)
            levels[k + 1] =
                renumber(panel, record, panel->groups + pirls_panel_codes(panel, k)[rows[i].row]);
        uint64_t key = 0;
        double sum = 0;
        for (int k = 0; k <= panel->others; k++)
            key += pirls_mix(levels[k]), sum += effects[levels[k]];
        pirls_absorbed_lost(record)[i] = pirls_absorbed_key(key);
        for (int k = 0; sum * slopes[i] == -INFINITY && k <= panel->others; k++)
            if (isinf(effects[levels[k]])) effects[levels[k]] = NAN;
    }
    pirls_absorbed_sort_lost(record);
    return PIRLS_OK;
}
