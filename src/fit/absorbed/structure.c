#include "fit/absorbed/structure.h"

#include "base/error.h"
#include "linalg/incidence.h"

enum { MOST_SWEEPS = 3, ROWS_A_CLASS = 24 };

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

/* The rank of the equations between the classes, or -1, with a solution for their roots. Each row
 * of a `chosen` group is one in its classes and its group, which takes up one of the rank. */
static pirls_status solve_groups(const classes *c, const bool *chosen, double most, int64_t *rank,
                                 uint32_t *solution, pirls_error *error) {
    const pirls_panel *panel = c->panel;
    int64_t rows = 0, groups = 0;
    for (int64_t g = 0; g < panel->groups; g++)
        rows += chosen[g] * (panel->starts[g + 1] - panel->starts[g]);
    int32_t *terms = pirls_alloc(rows * (panel->others + 1), sizeof *terms), *term = terms;
    if (!terms) return PIRLS_FAIL_MEMORY(error);
    pirls_incidence system = {terms, 0, panel->others + 1, 0};
    for (int64_t g = 0; g < panel->groups; g++) {
        int64_t i = chosen[g] ? next_row(panel, g, panel->starts[g]) : -1;
        for (groups += i >= 0; i >= 0; i = next_row(panel, g, i + 1), system.count++) {
            for (int k = 0; k < panel->others; k++)
                *term++ = root_of(c->parents, pirls_panel_codes(panel, k)[i]);
            *term++ = (int32_t)(panel->rest + groups - 1);
        }
    }
    system.unknowns = (int32_t)(panel->rest + groups);
    pirls_status status = pirls_incidence_solve(&system, most, rank, solution, error);
    if (*rank >= 0) *rank -= groups;
    pirls_free(terms);
    return status;
}

/* Whether a generic solution of some groups gives all the rows of this one the same sum. If so,
 * this one says nothing new. */
static bool is_implied(const classes *c, int64_t group, const uint32_t *solution) {
    const pirls_panel *panel = c->panel;
    int64_t before = -1;
    for (int64_t i = next_row(panel, group, panel->starts[group]); i >= 0;
         i = next_row(panel, group, i + 1)) {
        int64_t sum = 0;
        for (int k = 0; k < panel->others; k++)
            sum += solution[root_of(c->parents, pirls_panel_codes(panel, k)[i])];
        if (before >= 0 && (sum - before) % PIRLS_PRIME != 0) return false;
        before = sum;
    }
    return true;
}

/* The same for all the groups. Where the rows are many, a sample of them implies most. */
static pirls_status solve_classes(classes *c, double most, int64_t *rank, uint32_t *solution,
                                  pirls_error *error) {
    const pirls_panel *panel = c->panel;
    c->open = true;
    for (int64_t k = 0, before = -1; c->open && k < MOST_SWEEPS && before != c->count; k++) {
        before = c->count;
        sweep(c);
    }
    for (int64_t l = 0; l < panel->rest; l++) solution[l] = pirls_residue(l);
    if (!c->open) return PIRLS_OK;
    bool *chosen = pirls_alloc(panel->groups, sizeof *chosen), more = false;
    if (!chosen) return PIRLS_FAIL_MEMORY(error);
    uint64_t every = 1 + (uint64_t)(panel->rows / (ROWS_A_CLASS * c->count));
    for (int64_t g = 0; g < panel->groups; g++) chosen[g] = pirls_mix(g) % every == 0;
    pirls_status status = solve_groups(c, chosen, most, rank, solution, error);
    for (int64_t g = 0; status == PIRLS_OK && g < panel->groups; g++)
        if (!chosen[g] && (*rank < 0 || !is_implied(c, g, solution))) more = chosen[g] = true;
    if (more) status = solve_groups(c, chosen, most, rank, solution, error);
    pirls_free(chosen);
    return status;
}

pirls_status pirls_structure_rank(const pirls_panel *panel, const int32_t *equal, double most,
                                  int64_t *rank, double *null, pirls_error *error) {
    int32_t *parents = pirls_alloc_zeros(2 * pirls_panel_levels(panel), sizeof *parents);
    if (!parents) return PIRLS_FAIL_MEMORY(error);
    uint32_t *solution = (uint32_t *)parents + pirls_panel_levels(panel);
    int64_t present = find_present(panel, parents), between = 0;
    classes c = {.panel = panel, .parents = parents, .count = present};
    for (int32_t l = 0; equal && l < panel->rest; l++)
        if (parents[l] >= 0 && parents[equal[l]] >= 0) c.count -= (parents[l] = equal[l]) != l;
    pirls_status status = solve_classes(&c, most, &between, solution, error);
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

static void keep_slopes(const pirls_panel *panel, double *kept) {
    double *rest = kept + panel->groups;
    for (int64_t g = 0; g < panel->groups; g++)
        for (int64_t i = panel->starts[g]; kept[g] > 0 && i < panel->starts[g + 1]; i++) {
            bool counts = panel->wp[i] > 0;
            for (int k = 0; counts && k < pirls_panel_terms(panel); k++)
                if (k < panel->others)
                    counts = rest[pirls_panel_codes(panel, k)[i]] > 0;
                else
                    rest[pirls_panel_codes(panel, k)[i]] = 1;
        }
}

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
    if (panel->sloped) keep_slopes(panel, kept);
    pirls_free(tallies);
    return PIRLS_OK;
}
