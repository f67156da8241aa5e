#include "fit/absorbed/rank.h"

#include <stdlib.h>

#include "base/algebra.h"
#include "fit/absorbed/nullity.h"
#include "fit/absorbed/outline.h"
#include "fit/absorbed/structure.h"

/* The work that an elimination may take, and more for each row: before the probes, and after. */
static const double FIRST_STEPS = 1e8, FIRST_A_ROW = 100, MOST_STEPS = 1e10, MOST_A_ROW = 2000;

/* Values of a probe that are so near are the same. */
static const double SAME = 1e-10;

typedef struct keyed {
    double key;
    int32_t level;
    bool leads; /* it is the first of a class */
} keyed;

static int by_key(const void *one, const void *other) {
    const keyed *a = one, *b = other;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->level - b->level;
}

/* Divides one class by its keys. A long chain of near ones may be a slow trend, and falls apart. */
static void divide(keyed *members, int64_t count) {
    double low = INFINITY, high = -INFINITY;
    for (int64_t k = 0; k < count; k++)
        low = pirls_lesser(low, members[k].key), high = pirls_greater(high, members[k].key);
    if (high - low <= SAME) return;
    qsort(members, count, sizeof *members, by_key);
    for (int64_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && members[end].key - members[end - 1].key <= SAME) end++;
        bool same = members[end - 1].key - members[first].key <= 10 * SAME;
        for (int64_t k = first; k < end; k++) members[k].leads = k == first || !same;
    }
}

/* Levels of one factor that are equal in every probe are so in every null vector. A poor solve can
 * only tell too many apart. */
static void find_equal(const pirls_panel *panel, const pirls_quad *probes, keyed *order,
                       int32_t *equal) {
    for (int k = 0; k < panel->others; k++)
        for (int32_t l = panel->firsts[k]; l < panel->firsts[k + 1]; l++)
            order[l] = (keyed){0, l, l == panel->firsts[k]};
    for (int lane = 0; lane < PIRLS_QUAD; lane++) {
        for (int64_t k = 0; k < panel->rest; k++) order[k].key = probes[order[k].level][lane];
        for (int64_t first = 0, end = 1; first < panel->rest; first = end++) {
            while (end < panel->rest && !order[end].leads) end++;
            divide(order + first, end - first);
        }
    }
    for (int32_t k = 0, leader = 0; k < panel->rest; k++)
        equal[order[k].level] = leader = order[k].leads ? order[k].level : leader;
}

/* Levels that meet at random defeat an elimination, but nearly all of them are then equal. */
static pirls_status eliminate_classes(const pirls_probes *probes, int64_t *rank, double *null) {
    const pirls_panel *panel = probes->system->panel;
    keyed *order = (keyed *)(probes->values + panel->rest);
    int32_t *equal = (int32_t *)(order + panel->rest);
    find_equal(panel, probes->values, order, equal);
    return pirls_structure_rank(panel, equal, MOST_STEPS + MOST_A_ROW * (double)panel->rows, rank,
                                null, probes->system->model.run->error);
}

static pirls_status complete_probe(const pirls_probes *probes, double *null) {
    const pirls_panel *panel = probes->system->panel;
    const double *diagonal = panel->sums.diagonal + panel->q;
    for (int64_t g = 0; g < panel->groups; g++)
        null[g] = diagonal[g] > 0 ? 0 : pirls_generic((int)g);
    for (int64_t l = 0; l < panel->rest; l++) null[panel->groups + l] = probes->values[l][0];
    return pirls_panel_substitute(panel, null + panel->groups, 1, null,
                                  probes->system->model.run->error);
}

pirls_status pirls_absorbed_rank(pirls_iterative *system, int64_t *rank, double *null) {
    const pirls_panel *panel = system->panel;
    pirls_error *error = system->model.run->error;
    int64_t found = -1;
    pirls_probes probes = {0};
    if (!panel->sloped)
        PIRLS_TRY(pirls_outline_rank(system->panel, FIRST_STEPS + FIRST_A_ROW * (double)panel->rows,
                                     &found, null, error));
    pirls_status status = found < 0 ? pirls_probes_begin(&probes, system) : PIRLS_OK;
    if (status == PIRLS_OK && found < 0)
        status = panel->sloped ? complete_probe(&probes, null)
                               : eliminate_classes(&probes, &found, null);
    if (status == PIRLS_OK && panel->sloped && probes.reached) {
        found = 0;
        if (rank) status = pirls_nullity_rank(&probes, &found);
    }
    pirls_free(probes.values);
    if (rank) *rank = found;
    if (status != PIRLS_OK || found >= 0) return status;
    return PIRLS_FAIL(
        error, PIRLS_ERROR_LIMIT,
        "the rows determine so few of the absorbed effects that their rank, and so the "
        "degrees of freedom, cannot be found. Fix: absorb fewer terms, or drop the "
        "levels that have very few rows.");
}
