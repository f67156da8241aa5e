#include "systems/iterative/conjugate.h"

#include <string.h>

#include "base/algebra.h"
#include "base/clock.h"
#include "base/team.h"
#include "pass/scans.h"
#include "systems/iterative/cliques.h"

/* The diagonal is slow once a WINDOW of iterations, after the first, leaves more than SLOW of some
 * residual. It always serves a factor of FEW_LEVELS. */
enum { WINDOW = 10, FEW_LEVELS = 8 };
static const double SLOW = 0.1;

pirls_status pirls_conjugate_init(pirls_conjugate *solver, pirls_run *run, pirls_panel *panel,
                                  int64_t limit) {
    *solver = (pirls_conjugate){.run = run, .panel = panel, .limit = limit, .gain = 1};
    solver->direction = pirls_panel_alloc(panel, 3 * panel->rest, sizeof(pirls_quad));
    solver->pairs = pirls_alloc((int64_t)panel->others * panel->others, sizeof *solver->pairs);
    if (!solver->direction || !solver->pairs) return PIRLS_FAIL_MEMORY(run->error);
    solver->image = solver->direction + panel->rest;
    solver->work = solver->image + panel->rest;
    return pirls_slopes_init(&solver->slopes, panel, run->error);
}

static void drop_pairs(pirls_conjugate *solver) {
    while (solver->pair_count > 0)
        pirls_laplacian_destroy(solver->pairs[--solver->pair_count].graph);
}

void pirls_conjugate_free(pirls_conjugate *solver) {
    drop_pairs(solver);
    pirls_slopes_free(&solver->slopes);
    pirls_free(solver->pairs);
    pirls_panel_release(solver->panel, solver->direction);
}

static int32_t levels_of(const pirls_panel *panel, int k) {
    return panel->firsts[k + 1] - panel->firsts[k];
}

static const double *diagonal_of(const pirls_panel *panel) {
    return panel->sums.diagonal + panel->q + panel->groups;
}

static void precondition(const pirls_conjugate *solver, const pirls_quad *r, pirls_quad *z) {
    const pirls_panel *panel = solver->panel;
    const double *diagonal = panel->sums.reduced ? panel->sums.reduced : diagonal_of(panel);
    for (int k = 0; k < panel->others; k++) {
        bool alone = !solver->slow || levels_of(panel, k) <= FEW_LEVELS;
        for (int32_t l = panel->firsts[k]; l < panel->firsts[k + 1]; l++)
            z[l] = r[l] * (alone && diagonal[l] > 1e-290 ? 1 / diagonal[l] : 0);
    }
    for (const pirls_pair_factor *p = solver->pairs; p < solver->pairs + solver->pair_count; p++) {
        int32_t one = panel->firsts[p->one], other = panel->firsts[p->other];
        int32_t ones = levels_of(panel, p->one);
        int32_t others = p->one == p->other ? 0 : levels_of(panel, p->other);
        pirls_quad *x = memcpy(solver->work, r + one, ones * sizeof *r);
        for (int32_t l = 0; l < others; l++) x[ones + l] = -r[other + l];
        pirls_laplacian_solve(p->graph, x);
        for (int32_t l = 0; l < ones; l++) z[one + l] += x[l];
        for (int32_t l = 0; l < others; l++) z[other + l] -= x[ones + l];
    }
    pirls_slopes_precondition(&solver->slopes, r, z);
}

static void dot(int64_t count, const pirls_quad *a, const pirls_quad *b, pirls_quad *out) {
    pirls_quad sum = {0};
    for (int64_t l = 0; l < count; l++) sum += a[l] * b[l];
    *out = sum;
}

static void measure_gain(pirls_conjugate *solver) {
    const pirls_panel *panel = solver->panel;
    pirls_quad *noise = solver->direction, size;
    for (int l = 0; l < panel->rest; l++)
        noise[l] = (pirls_quad){pirls_generic(l) * sqrt(fabs(diagonal_of(panel)[l]))};
    precondition(solver, noise, solver->image);
    dot(panel->rest, noise, solver->image, &size);
    solver->gain = fmax(1, size[0] / (double)panel->rest);
}

static bool has_cliques(const pirls_panel *panel, const pirls_pair_factor *pair) {
    return pair->one == pair->other && levels_of(panel, pair->one) <= PIRLS_CLIQUE_LEVELS;
}

/* Makes the graph, with any edges that take all the threads. */
static bool begin_pair(const pirls_panel *panel, pirls_pair_factor *pair) {
    int32_t others = pair->one == pair->other ? 0 : levels_of(panel, pair->other);
    pair->graph = pirls_laplacian_create(levels_of(panel, pair->one) + others);
    return pair->graph &&
           (!has_cliques(panel, pair) || pirls_cliques_add(panel, pair->one, pair->graph));
}

static bool factor_pair(const pirls_panel *panel, pirls_pair_factor *pair) {
    const int32_t *one = pirls_panel_codes(panel, pair->one);
    const int32_t *other = pirls_panel_codes(panel, pair->other);
    int32_t first = panel->firsts[pair->one], ones = levels_of(panel, pair->one);
    bool grouped = pair->one == pair->other, stars = grouped && !has_cliques(panel, pair);
    for (int64_t g = 0; stars && g < panel->groups; g++) {
        int64_t start = panel->starts[g];
        pirls_laplacian_star(pair->graph, panel->starts[g + 1] - start, one + start, first,
                             panel->w + start);
    }
    for (int64_t i = 0; !grouped && i < panel->rows; i++)
        pirls_laplacian_link(pair->graph, one[i] - first,
                             ones + other[i] - panel->firsts[pair->other], fabs(panel->w[i]));
    return pirls_laplacian_factor(pair->graph);
}

static void factor_task(void *argument, int task) {
    const pirls_conjugate *solver = argument;
    pirls_pair_factor *pair = &solver->pairs[task];
    if (factor_pair(solver->panel, pair)) return;
    pirls_laplacian_destroy(pair->graph);
    pair->graph = NULL;
}

static pirls_status factor_pairs(pirls_conjugate *solver) {
    const pirls_panel *panel = solver->panel;
    drop_pairs(solver);
    PIRLS_TRY(pirls_panel_show(solver->panel, PIRLS_PANEL_LEVELS | PIRLS_PANEL_WEIGHTS,
                               solver->run->error));
    for (int one = 0; one < panel->others; one++)
        for (int other = one; other < panel->others; other++) {
            int32_t fewest = one == other ? FEW_LEVELS : FEW_LEVELS * FEW_LEVELS;
            if (levels_of(panel, one) > fewest && levels_of(panel, other) > fewest)
                solver->pairs[solver->pair_count++] = (pirls_pair_factor){one, other, NULL};
        }
    for (int k = 0; k < solver->pair_count; k++)
        if (!begin_pair(panel, &solver->pairs[k])) return PIRLS_FAIL_MEMORY(solver->run->error);
    pirls_team_run(panel->plain ? NULL : panel->problem->context, 2e-8 * (double)panel->rows,
                   solver->pair_count, factor_task, solver);
    for (int k = 0; k < solver->pair_count; k++)
        if (!solver->pairs[k].graph) return PIRLS_FAIL_MEMORY(solver->run->error);
    solver->slow = solver->current = true;
    measure_gain(solver);
    return PIRLS_OK;
}

/* The backend's functions for the vectors, if it has some and they serve. The next three are the
 * host's. Between calls, its `image` is the preconditioned residual. */
static const pirls_panel_solver *elsewhere(const pirls_conjugate *solver) {
    return solver->slow ? NULL : solver->panel->solver;
}

static pirls_status start(pirls_conjugate *solver, const pirls_quad *r, pirls_quad *size) {
    const pirls_panel *panel = solver->panel;
    if (elsewhere(solver)) return panel->solver->start(panel, r, size, solver->run->error);
    memset(solver->direction, 0, panel->rest * sizeof *r);
    precondition(solver, r, solver->image);
    dot(panel->rest, r, solver->image, size);
    return PIRLS_OK;
}

static pirls_status turn_to(pirls_conjugate *solver, const pirls_quad *turn,
                            pirls_quad *curvature) {
    const pirls_panel *panel = solver->panel;
    pirls_quad *direction = solver->direction, *image = solver->image;
    const pirls_quad times = *turn;
    if (elsewhere(solver)) return panel->solver->turn(panel, turn, curvature, solver->run->error);
    for (int64_t l = 0; l < panel->rest; l++) direction[l] = image[l] + times * direction[l];
    PIRLS_TRY(pirls_panel_product(panel, direction, image, solver->run->error));
    dot(panel->rest, direction, image, curvature);
    return PIRLS_OK;
}

static pirls_status advance(pirls_conjugate *solver, const pirls_quad *length, pirls_quad *r,
                            pirls_quad *x, pirls_quad *terms, pirls_quad *size) {
    const pirls_panel *panel = solver->panel;
    const double *diagonal = diagonal_of(panel);
    pirls_quad times = *length, sum = {0};
    if (elsewhere(solver))
        return panel->solver->advance(panel, length, terms, size, solver->run->error);
    for (int64_t l = 0; l < panel->rest; l++) {
        x[l] += times * solver->direction[l];
        r[l] -= times * solver->image[l];
        sum += diagonal[l] * x[l] * x[l];
    }
    *terms = sum;
    precondition(solver, r, solver->image);
    dot(panel->rest, r, solver->image, size);
    return PIRLS_OK;
}

/* Iterates from x, towards a `part` of the residual that it has. */
static pirls_status iterate(pirls_conjugate *solver, pirls_quad *r, pirls_quad *x,
                            pirls_accuracy *accuracy) {
    pirls_quad size = {0}, goal = {0}, going = {0}, turn = {0};
    PIRLS_TRY(start(solver, r, &size));
    const pirls_quad first = size;
    pirls_quad earlier = size;
    for (int k = 0; k < PIRLS_QUAD; k++) {
        goal[k] = fmax(fmax(accuracy->part * size[k], accuracy->enough[k]),
                       solver->gain * accuracy->noise[k]);
        going[k] = size[k] > goal[k];
    }
    for (int64_t taken = 0; taken < solver->limit && going[0] + going[1] + going[2] + going[3] > 0;
         taken++) {
        pirls_quad curvature = {0}, length = {0}, terms = {0}, before = size;
        PIRLS_TRY(pirls_run_poll(solver->run));
        double began = pirls_now();
        PIRLS_TRY(pirls_run_count(solver->run, began, PIRLS_PASS_OTHER,
                                  turn_to(solver, &turn, &curvature)));
        for (int k = 0; k < PIRLS_QUAD; k++) {
            going[k] = going[k] > 0 && curvature[k] > 0;
            if (going[k] > 0) length[k] = size[k] / curvature[k];
        }
        PIRLS_TRY(advance(solver, &length, r, x, &terms, &size));
        for (int k = 0; k < PIRLS_QUAD; k++) {
            /* What rounding adds to the residual is partly in the null space, and so stays. */
            goal[k] =
                fmax(goal[k], fmin(solver->gain * PIRLS_ROUNDING * terms[k], 1e-6 * first[k]));
            going[k] = going[k] > 0 && size[k] > goal[k];
            turn[k] = going[k] > 0 ? size[k] / before[k] : 0;
        }
        if (solver->slow || (taken + 1) % WINDOW) continue;
        bool lags = false;
        for (int k = 0; k < PIRLS_QUAD; k++) lags |= going[k] > 0 && size[k] > SLOW * earlier[k];
        if (lags && taken >= WINDOW) break;
        earlier = size;
    }
    accuracy->left = goal[0];
    accuracy->reached = true;
    for (int k = 0; k < PIRLS_QUAD; k++) accuracy->reached &= size[k] <= goal[k];
    return elsewhere(solver) ? elsewhere(solver)->finish(solver->panel, r, x, solver->run->error)
                             : PIRLS_OK;
}

pirls_status pirls_conjugate_solve(pirls_conjugate *solver, pirls_quad *r, pirls_quad *x,
                                   pirls_accuracy *accuracy) {
    if (!elsewhere(solver)) memset(x, 0, solver->panel->rest * sizeof *x);
    if (solver->panel->sloped) {
        PIRLS_TRY(pirls_panel_show(solver->panel, PIRLS_PANEL_WEIGHTS, solver->run->error));
        pirls_slopes_factor(&solver->slopes);
        measure_gain(solver);
    }
    if (!solver->slow) {
        PIRLS_TRY(iterate(solver, r, x, accuracy));
        if (accuracy->reached) return PIRLS_OK;
    }
    if (!solver->current) PIRLS_TRY(factor_pairs(solver));
    return iterate(solver, r, x, accuracy);
}
