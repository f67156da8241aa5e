#include "systems/iterative/lanes.h"

#include <sys/param.h>

#include "base/team.h"

enum { MOST_TASKS = 16, LEAST_TASK = 4096 };

/* The products of a block with the same or a later one. The last quad is for the gain. */
typedef struct tile {
    const pirls_quad *pulls, *moves, *later_moves, *later_residuals;
    int64_t count, tasks;
    pirls_quad sums[MOST_TASKS][PIRLS_QUAD + 1];
} tile;

static void add_stretch(void *argument, int task) {
    tile *t = argument;
    pirls_quad a = {0}, b = {0}, c = {0}, d = {0}, gain = {0};
    for (int64_t l = t->count * task / t->tasks, end = t->count * (task + 1) / t->tasks; l < end;
         l++) {
        const double *pull = (const double *)&t->pulls[l], *move = (const double *)&t->moves[l];
        const pirls_quad later = t->later_moves[l], left = t->later_residuals[l];
        a += pull[0] * later + move[0] * left, b += pull[1] * later + move[1] * left;
        c += pull[2] * later + move[2] * left, d += pull[3] * later + move[3] * left;
        gain += pull[0] * later;
    }
    pirls_quad *sums = t->sums[task];
    sums[0] = a, sums[1] = b, sums[2] = c, sums[3] = d, sums[PIRLS_QUAD] = gain;
}

/* Leaves the totals in the first task's sums. */
static void add_tile(const pirls_panel *panel, tile *t) {
    t->count = panel->rest;
    t->tasks = MIN(MOST_TASKS, t->count / LEAST_TASK + 1);
    pirls_team_run(panel->plain ? NULL : panel->problem->context, 1.5e-8 * (double)t->count,
                   (int)t->tasks, add_stretch, t);
    for (int task = 1; task < t->tasks; task++)
        for (int k = 0; k <= PIRLS_QUAD; k++) t->sums[0][k] += t->sums[task][k];
}

double pirls_lanes_explain(const pirls_panel *panel, const pirls_quad *moves,
                           const pirls_quad *residuals, double *gradient, double *upper) {
    int64_t q = panel->q, rest = panel->rest;
    double gain = 0;
    for (int64_t one = 0; one < panel->blocks; one++)
        for (int64_t later = one; later < panel->blocks; later++) {
            tile t = {.pulls = panel->sums.pulls + one * rest,
                      .moves = moves + one * rest,
                      .later_moves = moves + later * rest,
                      .later_residuals = residuals + later * rest};
            add_tile(panel, &t);
            if (later == 0) gain = t.sums[0][PIRLS_QUAD][0];
            for (int64_t lane = 0, j = later * PIRLS_QUAD - 1; lane < PIRLS_QUAD && j < q;
                 lane++, j++)
                for (int64_t row = 0, k = one * PIRLS_QUAD - 1;
                     j >= 0 && row < PIRLS_QUAD && k <= j; row++, k++)
                    *(k < 0 ? &gradient[j] : &upper[j * q + k]) = t.sums[0][row][lane];
        }
    return gain;
}

/* A lane that counts for nothing may hold anything. */
void pirls_lanes_add(const pirls_panel *panel, const pirls_quad *quads, const double *slopes,
                     double sign, double *out) {
    for (int b = 0; b < panel->blocks; b++, quads += panel->rest) {
        double times[PIRLS_QUAD];
        int lanes[PIRLS_QUAD], used = 0;
        for (int lane = b == 0, j = b * PIRLS_QUAD + lane - 1; lane < PIRLS_QUAD && j < panel->q;
             lane++, j++)
            if (slopes[j] != 0) times[used] = sign * slopes[j], lanes[used++] = lane;
        for (int64_t l = 0; used > 0 && l < panel->rest; l++) {
            double sum = out[l];
            for (int k = 0; k < used; k++) sum += times[k] * ((const double *)&quads[l])[lanes[k]];
            out[l] = sum;
        }
    }
}
