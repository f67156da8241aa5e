#include "fit/absorbed/structure.h"

#include "base/error.h"
#include "linalg/incidence.h"

/* The work that an exact rank may take: about a second, and more with the rows. */
static const double MOST_STEPS = 1e9, STEPS_A_ROW = 200;

enum { MOST_SWEEPS = 3 };

static int32_t root_of(int32_t *parents, int32_t level) {
    while (parents[level] != level) level = parents[level] = parents[parents[level]];
    return level;
}

/* Levels of the rest with rows become their own parents, and the others get -1. Returns the number
 * of the first. */
static int64_t find_present(const pirls_panel *panel, int32_t *parents) {
    int64_t count = 0;
    for (int64_t l = 0; l < panel->rest; l++) parents[l] = -1;
    for (int k = 0; k < panel->others; k++) {
        const int32_t *codes = pirls_panel_codes(panel, k);
        int64_t all = count + panel->firsts[k + 1] - panel->firsts[k];
        for (int64_t i = 0; i < panel->rows && count < all; i++)
            if (parents[codes[i]] < 0 && panel->wp[i] > 0) parents[codes[i]] = codes[i], count++;
    }
    return count;
}

/* The group's first row of positive weight from `row` on, or -1. */
static int64_t next_row(const pirls_panel *panel, int64_t group, int64_t row) {
    while (row < panel->starts[group + 1] && !(panel->wp[row] > 0)) row++;
    return row < panel->starts[group + 1] ? row : -1;
}

int64_t pirls_structure_components(const pirls_panel *panel, int32_t *labels) {
    int32_t *parents = labels + panel->groups;
    int64_t count = find_present(panel, parents);
    for (int64_t g = 0; g < panel->groups; g++) {
        int64_t first = next_row(panel, g, panel->starts[g]);
        labels[g] = first < 0 ? -1 : panel->others ? panel->codes[first] : (int32_t)g;
        count += first >= 0 && !panel->others;
        for (int64_t i = first; i >= 0 && panel->others && count > 1; i = next_row(panel, g, i + 1))
            for (int k = 0; k < panel->others; k++) {
                int32_t a = root_of(parents, labels[g]);
                int32_t b = root_of(parents, pirls_panel_codes(panel, k)[i]);
                count -= a != b;
                parents[a < b ? b : a] = a < b ? a : b;
            }
    }
    for (int64_t l = pirls_panel_levels(panel) - 1; panel->others && l >= 0; l--)
        if (labels[l] >= 0) labels[l] = root_of(parents, labels[l]);
    return count;
}

/* Two rows of a group give an equation in the rest. Most of those say that two levels of one factor
 * are equal in any null vector, once earlier ones have done so, and such levels form a class. */
typedef struct classes {
    const pirls_panel *panel;
    int32_t *parents;
    int64_t count;
    bool open; /* some equation of the latest sweep said more */
} classes;

static void compare_rows(classes *c, int64_t one, int64_t other) {
    int32_t low = -1, high = -1;
    for (int k = 0; k < c->panel->others; k++) {
        const int32_t *codes = pirls_panel_codes(c->panel, k);
        int32_t a = root_of(c->parents, codes[one]), b = root_of(c->parents, codes[other]);
        if (a == b) continue;
        if (low >= 0) {
            c->open = true;
            return;
        }
        low = a < b ? a : b, high = a < b ? b : a;
    }
    if (low >= 0) c->parents[high] = low, c->count--;
}

static void sweep(classes *c) {
    const pirls_panel *panel = c->panel;
    c->open = false;
    for (int64_t g = 0; g < panel->groups && c->count > panel->others; g++)
        for (int64_t i = next_row(panel, g, panel->starts[g]), next; i >= 0; i = next)
            if ((next = next_row(panel, g, i + 1)) >= 0) compare_rows(c, i, next);
    c->open &= c->count > panel->others;
}

/* The rank of the equations between the classes, or -1, with a solution for their roots. If any are
 * left, each row is one in its classes and its group, which takes up one of the rank. */
static pirls_status solve_classes(classes *c, int64_t *rank, uint32_t *solution,
                                  pirls_error *error) {
    const pirls_panel *panel = c->panel;
    c->open = true;
    for (int64_t k = 0, before = -1; c->open && k < MOST_SWEEPS && before != c->count; k++) {
        before = c->count;
        sweep(c);
    }
    for (int64_t l = 0; l < panel->rest; l++) solution[l] = pirls_residue(l);
    if (!c->open) return PIRLS_OK;
    int32_t *terms = pirls_alloc(panel->rows * (panel->others + 1), sizeof *terms), *term = terms;
    if (!terms) return PIRLS_FAIL_MEMORY(error);
    pirls_incidence system = {terms, 0, panel->others + 1, (int32_t)pirls_panel_levels(panel)};
    int64_t groups = 0;
    for (int64_t g = 0; g < panel->groups; g++) {
        int64_t i = next_row(panel, g, panel->starts[g]);
        for (groups += i >= 0; i >= 0; i = next_row(panel, g, i + 1), system.count++) {
            for (int k = 0; k < panel->others; k++)
                *term++ = root_of(c->parents, pirls_panel_codes(panel, k)[i]);
            *term++ = (int32_t)(panel->rest + g);
        }
    }
    pirls_status status = pirls_incidence_solve(
        &system, MOST_STEPS + STEPS_A_ROW * (double)panel->rows, rank, solution, error);
    if (*rank >= 0) *rank -= groups;
    pirls_free(terms);
    return status;
}

pirls_status pirls_structure_rank(const pirls_panel *panel, int64_t *rank, double *null,
                                  pirls_error *error) {
    int32_t *parents = pirls_alloc_zeros(2 * pirls_panel_levels(panel), sizeof *parents);
    if (!parents) return PIRLS_FAIL_MEMORY(error);
    uint32_t *solution = (uint32_t *)parents + pirls_panel_levels(panel);
    int64_t present = find_present(panel, parents), between = 0;
    classes c = {.panel = panel, .parents = parents, .count = present};
    pirls_status status = solve_classes(&c, &between, solution, error);
    for (int32_t l = 0; l < panel->rest; l++)
        null[panel->groups + l] = solution[parents[l] < 0 ? l : root_of(parents, l)];
    *rank = between < 0 ? -1 : present - c.count + between;
    for (int64_t g = 0; g < panel->groups; g++) {
        int64_t row = next_row(panel, g, panel->starts[g]);
        *rank += row >= 0 && between >= 0;
        null[g] = row >= 0 ? 0 : pirls_residue(~(uint64_t)g);
        for (int k = 0; row >= 0 && k < panel->others; k++)
            null[g] -= null[panel->groups + pirls_panel_codes(panel, k)[row]];
    }
    pirls_free(parents);
    return status;
}

/* Where a level has one row, these are that row and its group. */
typedef struct tally {
    int64_t count, rows, groups;
} tally;

pirls_status pirls_structure_singletons(const pirls_panel *panel, int64_t *count, double *kept,
                                        pirls_error *error) {
    int64_t levels = pirls_panel_levels(panel);
    tally *tallies = pirls_alloc_zeros(levels, sizeof *tallies + sizeof(int32_t));
    if (!tallies) return PIRLS_FAIL_MEMORY(error);
    int32_t *stack = (int32_t *)(tallies + levels), top = 0;
    for (int k = -1; k < panel->others; k++) {
        const int32_t *codes = pirls_panel_codes(panel, k < 0 ? 0 : k);
        for (int64_t g = 0; g < panel->groups; g++)
            for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
                tally *t = &tallies[k < 0 ? g : panel->groups + codes[i]];
                if (panel->wp[i] > 0) *t = (tally){t->count + 1, t->rows ^ i, t->groups ^ g};
            }
    }
    for (int32_t l = 0; l < levels; l++)
        if (tallies[l].count == 1) stack[top++] = l;
    for (*count = 0; top > 0;) {
        const tally own = tallies[stack[--top]];
        *count += own.count;
        for (int k = -1; own.count && k < panel->others; k++) {
            int64_t l = k < 0 ? own.groups : panel->groups + pirls_panel_codes(panel, k)[own.rows];
            tally *t = &tallies[l];
            *t = (tally){t->count - 1, t->rows ^ own.rows, t->groups ^ own.groups};
            if (t->count == 1) stack[top++] = (int32_t)l;
        }
    }
    for (int64_t l = 0; l < levels; l++) kept[l] = tallies[l].count > 0;
    pirls_free(tallies);
    return PIRLS_OK;
}

/* Each singleton adds 1. Among the levels that are left, a constant can be moved from any factor of
 * the rest to the groups, in each component. The bound is tight if nothing else can be done. */
pirls_status pirls_structure_bound(const pirls_panel *panel, const double *null, int64_t *rank,
                                   bool *tight, pirls_error *error) {
    int64_t levels = pirls_panel_levels(panel);
    double *kept = pirls_alloc(levels, 2 * sizeof *kept + sizeof(int32_t));
    if (!kept) return PIRLS_FAIL_MEMORY(error);
    double *constants = kept + levels;
    int32_t *labels = (int32_t *)(constants + levels);
    pirls_status status = pirls_structure_singletons(panel, rank, kept, error);
    (void)pirls_structure_components(panel, labels);
    *tight = true;
    for (int64_t g = 0; status == PIRLS_OK && g < panel->groups; g++) *rank += kept[g] > 0;
    for (int k = 0; status == PIRLS_OK && k < panel->others; k++) {
        for (int64_t c = 0; c < levels; c++) constants[c] = NAN;
        for (int64_t l = panel->groups + panel->firsts[k]; l < panel->groups + panel->firsts[k + 1];
             l++) {
            if (kept[l] == 0) continue;
            double *constant = &constants[labels[l]];
            *rank += !isnan(*constant);
            if (isnan(*constant)) *constant = null[l];
            *tight &= fabs(null[l] - *constant) <= 1e-8;
        }
    }
    pirls_free(kept);
    return status;
}
