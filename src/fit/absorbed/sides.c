#include "fit/absorbed/sides.h"

#include <string.h>

#include "base/mix.h"
#include "pass/scans.h"

enum { REMEMBERED = 256 };

static pirls_row row_at(const pirls_iterative *system, double eta, double y, double wp) {
    pirls_row row = {0};
    pirls_host_rows(
        system->panel->code, system->model.run->params, 1, &eta, &y, &wp,
        &(pirls_rows){
            .mu = &row.mu, .grad_eta = &row.grad_eta, .dev = &row.dev, .flags = &row.flags});
    return row;
}

double pirls_side_limit(const pirls_iterative *system, double y, double wp, int side) {
    const pirls_rule rule = {.raw = system->model.run->traits->raw_deviance};
    for (double far = pirls_rule_far(&rule, side);;) {
        pirls_row row = row_at(system, far, y, wp);
        double further = pirls_rule_further(far, row.mu, row.dev, row.grad_eta);
        if (further == far) return row.flags & PIRLS_FLAG_OUTSIDE_DOMAIN ? NAN : row.dev;
        far = further;
    }
}

/* The deviance must fall all the way from the row's start. */
static int8_t side_of(const pirls_iterative *system, double y) {
    double start = 0;
    pirls_host_start(system->panel->code, system->model.run->params, 1, &y, &(double){1}, &start);
    const pirls_row there = row_at(system, start, y, 1);
    int8_t side = there.grad_eta > 0 ? 1 : -1;
    double limit = pirls_side_limit(system, y, 1, side);
    if (!(limit < there.dev)) return 0;
    for (int k = 0; k < 8; k++)
        if (side * row_at(system, start + side * ldexp(0.25, k), y, 1).grad_eta <
            -1e-14 * (1 + fabs(y)))
            return 0;
    return side;
}

/* A built-in family's deviance is 0 at any response between 0 and this, the range of its means. */
static double top_of(const pirls_run *run) {
    return !run->traits->link || isfinite(run->traits->link(2)) ? INFINITY : 1;
}

pirls_status pirls_sides_show(pirls_sides *sides, const pirls_iterative *system) {
    pirls_panel *panel = system->panel;
    const pirls_run *run = system->model.run;
    if (sides->of_row) return PIRLS_OK;
    PIRLS_TRY(pirls_panel_show(panel, PIRLS_PANEL_ALL & ~PIRLS_PANEL_WEIGHTS, run->error));
    int8_t *of_row = sides->of_row = pirls_alloc(panel->rows, sizeof *of_row);
    if (!of_row) return PIRLS_FAIL_MEMORY(run->error);
    double seen[REMEMBERED], top = top_of(run);
    int8_t known[REMEMBERED] = {0};
    bool custom = run->traits->raw_deviance;
    for (int k = 0; k < REMEMBERED; k++) seen[k] = NAN;
    for (int64_t i = 0; i < panel->rows; i++) {
        double y = panel->y[i];
        uint64_t bits = 0;
        memcpy(&bits, &y, sizeof bits);
        size_t slot = pirls_mix(bits) % REMEMBERED;
        bool may = panel->wp[i] > 0 && (custom || y <= 0 || y >= top);
        if (may && seen[slot] != y) known[slot] = side_of(system, seen[slot] = y);
        of_row[i] = (int8_t)(may * known[slot]);
    }
    return PIRLS_OK;
}

pirls_status pirls_sides_find(pirls_sides *sides, const pirls_iterative *system) {
    const pirls_panel *panel = system->panel;
    const pirls_run *run = system->model.run;
    bool custom = run->traits->raw_deviance;
    if (!custom && strcmp(pirls_family_link(run->family), "identity") == 0) return PIRLS_OK;
    if (!custom && panel->scans && !panel->wp) {
        if (run->survey.zeros > 0) sides->of_count[0] = side_of(system, 0);
        if (run->survey.ones > 0 && top_of(run) == 1) sides->of_count[1] = side_of(system, 1);
        PIRLS_TRY(panel->scans->take_sides(panel, sides->of_count, top_of(run), &sides->scanned,
                                           run->error));
    }
    /* Once the host has the weights, it sets rows aside itself. */
    if (!sides->scanned || panel->wp) PIRLS_TRY(pirls_sides_show(sides, system));
    const int8_t *all = sides->scanned ? sides->of_count : sides->of_row;
    size_t count = sides->scanned ? 2 : panel->rows;
    bool up = memchr(all, 1, count), down = memchr(all, -1, count);
    sides->any = up || down;
    sides->both = up && down;
    return PIRLS_OK;
}
