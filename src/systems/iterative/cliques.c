#include "systems/iterative/cliques.h"

#include <math.h>
#include <sys/param.h>

#include "base/team.h"

enum { MOST_TASKS = 32, LEAST_TASK = 16384 };

typedef struct tables {
    const pirls_panel *panel;
    const int32_t *codes;
    int64_t first, levels, tasks;
    double *edges; /* for each task, by the two ends in either order */
} tables;

static void add_groups(void *argument, int task) {
    const tables *t = argument;
    const pirls_panel *panel = t->panel;
    double *edges = t->edges + task * t->levels * t->levels, weights[PIRLS_CLIQUE_LEVELS] = {0};
    for (int64_t g = panel->groups * task / t->tasks, end = panel->groups * (task + 1) / t->tasks;
         g < end; g++) {
        int64_t near[PIRLS_CLIQUE_LEVELS], count = 0;
        double total = 0;
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
            int64_t level = t->codes[i] - t->first;
            double weight = fabs(panel->w[i]);
            if (!(weight > 0)) continue;
            if (weights[level] == 0) near[count++] = level;
            weights[level] += weight;
            total += weight;
        }
        for (int64_t i = 0; i < count; i++) {
            double share = weights[near[i]] / total, *line = edges + near[i] * t->levels;
            for (int64_t k = i + 1; k < count; k++) line[near[k]] += share * weights[near[k]];
            weights[near[i]] = 0;
        }
    }
}

bool pirls_cliques_add(const pirls_panel *panel, int other, pirls_laplacian *graph) {
    int32_t first = panel->firsts[other], levels = panel->firsts[other + 1] - first;
    tables t = {panel,
                pirls_panel_codes(panel, other),
                first,
                levels,
                MIN(MOST_TASKS, panel->rows / LEAST_TASK + 1),
                NULL};
    if (!(t.edges = pirls_alloc_zeros(t.tasks * levels * levels, sizeof *t.edges))) return false;
    pirls_team_run(panel->plain ? NULL : panel->problem->context, 1e-8 * (double)panel->rows,
                   (int)t.tasks, add_groups, &t);
    const double *edge = t.edges;
    for (int64_t task = 0; task < t.tasks; task++)
        for (int32_t a = 0; a < levels; a++)
            for (int32_t b = 0; b < levels; b++, edge++)
                if (*edge > 0) pirls_laplacian_link(graph, a, b, *edge);
    pirls_free(t.edges);
    return true;
}
