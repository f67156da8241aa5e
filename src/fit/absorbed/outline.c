#include "fit/absorbed/outline.h"

#include "base/error.h"
#include "base/spread.h"
#include "fit/absorbed/structure.h"
#include "linalg/incidence.h"
#include "pass/scans.h"

static pirls_status show(pirls_panel *panel, pirls_error *error) {
    return pirls_panel_show(panel, PIRLS_PANEL_LEVELS | PIRLS_PANEL_RESPONSE, error);
}

/* Counts the groups that have rows. */
static double complete_null(const void *argument, int64_t first, int64_t end) {
    double *null = (double *)argument;
    int64_t count = 0;
    for (int64_t g = first; g < end; g++) {
        count += !isnan(null[g]);
        null[g] = isnan(null[g]) ? pirls_residue(~(uint64_t)g) : -null[g];
    }
    return (double)count;
}

/* With no equation open, a null vector is free in each class. */
static pirls_status scan_rank(const pirls_panel *panel, int32_t *roots, int64_t *rank, double *null,
                              bool *done, pirls_error *error) {
    double *rest = null + panel->groups;
    PIRLS_TRY(panel->scans->unite(panel, true, roots, done, error));
    if (!*done) return PIRLS_OK;
    *rank = 0;
    for (int64_t l = 0; l < panel->rest; l++) {
        *rank += roots[l] >= 0 && roots[l] != l;
        rest[l] = pirls_residue(roots[l] < 0 ? l : roots[l]);
    }
    PIRLS_TRY(panel->scans->lead(panel, rest, null, error));
    *rank +=
        (int64_t)pirls_spread(panel->problem->context, panel->groups, 2e-9, complete_null, null);
    return PIRLS_OK;
}

pirls_status pirls_outline_rank(pirls_panel *panel, double most, int64_t *rank, double *null,
                                pirls_error *error) {
    bool done = false;
    if (panel->scans) {
        int32_t *roots = pirls_alloc(panel->rest, sizeof *roots);
        pirls_status status =
            roots ? scan_rank(panel, roots, rank, null, &done, error) : PIRLS_FAIL_MEMORY(error);
        pirls_free(roots);
        PIRLS_TRY(status);
    }
    if (done) return PIRLS_OK;
    PIRLS_TRY(show(panel, error));
    return pirls_structure_rank(panel, NULL, most, rank, null, error);
}

typedef struct labelling {
    const double *leads;
    int32_t *labels;
    bool alone; /* there is no other factor, so each group that has rows counts as a component */
} labelling;

static double label_groups(const void *argument, int64_t first, int64_t end) {
    const labelling *own = argument;
    int64_t count = 0;
    for (int64_t g = first; g < end; g++) {
        own->labels[g] = isnan(own->leads[g]) ? -1
                         : own->alone         ? (int32_t)g
                                              : (int32_t)own->leads[g];
        count += own->alone && own->labels[g] >= 0;
    }
    return (double)count;
}

pirls_status pirls_outline_components(pirls_panel *panel, int64_t *count, int32_t *labels,
                                      double *work, pirls_error *error) {
    if (!panel->scans) {
        PIRLS_TRY(show(panel, error));
        *count = pirls_structure_components(panel, labels);
        return PIRLS_OK;
    }
    int32_t *roots = labels + panel->groups;
    double *rest = work + panel->groups;
    PIRLS_TRY(panel->scans->unite(panel, false, roots, &(bool){false}, error));
    int64_t found = 0;
    for (int64_t l = 0; l < panel->rest; l++) {
        found += roots[l] == l;
        rest[l] = l < panel->firsts[1] ? roots[l] : 0;
    }
    PIRLS_TRY(panel->scans->lead(panel, rest, work, error));
    *count =
        found + (int64_t)pirls_spread(panel->problem->context, panel->groups, 2e-9, label_groups,
                                      &(labelling){work, labels, !panel->others});
    return PIRLS_OK;
}

pirls_status pirls_outline_singletons(pirls_panel *panel, int64_t *count, double *kept,
                                      pirls_error *error) {
    bool done = false;
    if (panel->scans) PIRLS_TRY(panel->scans->peel(panel, count, kept, &done, error));
    if (done) return PIRLS_OK;
    PIRLS_TRY(show(panel, error));
    return pirls_structure_singletons(panel, count, kept, error);
}
