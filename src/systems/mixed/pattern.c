#include "systems/mixed/pattern.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/error.h"

/* Work on the border runs so many times slower than that on a block. */
static const double BORDER_COST = 30;

/* Lists each group's entries, whose lines are for now their numbers in the rest. */
static void list_entries(pirls_pattern *p, const pirls_roster *roster, const pirls_pairing *first) {
    const pirls_pairing *end = first + (roster->terms - roster->leading);
    int32_t *next = p->starts + 1;
    for (const pirls_pairing *q = first; q < end; q++)
        for (int64_t c = 0; c < q->count; c++) next[q->cells[c][0]]++;
    for (int32_t g = 0, total = 0; g < roster->groups; g++) {
        p->pairs += 0.5 * next[g] * (next[g] + 1.0);
        total += next[g];
        next[g] = total - next[g];
    }
    for (const pirls_pairing *q = first; q < end; q++)
        for (int64_t c = 0; c < q->count; c++)
            p->entries[next[q->cells[c][0]]++] =
                (pirls_entry){(int32_t)(roster->term[q->other].first - p->grouped + q->cells[c][1]),
                              (int32_t)(q->first - p->first_entry + c)};
}

static int32_t find_root(int32_t *parents, int32_t j) {
    while (parents[j] != j) j = parents[j] = parents[parents[j]];
    return j;
}

/* The blocks of the rest's first `inner`, if the others are the border. */
typedef struct division {
    int32_t inner, widest;
    double cost, stored;
    int32_t *roots, *sizes;
} division;

static void divide(const pirls_pattern *p, const pirls_roster *roster, int32_t inner, division *d) {
    for (int32_t j = 0; j < inner; j++) d->roots[j] = j, d->sizes[j] = 0;
    for (int64_t g = 0; g < roster->groups; g++)
        for (int32_t e = p->starts[g], root = -1; e < p->starts[g + 1]; e++) {
            if (p->entries[e].line >= inner) continue;
            int32_t own = find_root(d->roots, p->entries[e].line);
            if (root < 0) root = own;
            d->roots[own] = root;
        }
    for (int32_t j = 0; j < inner; j++) d->sizes[d->roots[j] = find_root(d->roots, j)]++;
    double rest = (double)(roster->effects - p->grouped), border = rest - inner;
    d->inner = inner;
    d->widest = 0;
    d->stored = rest * border;
    d->cost = (BORDER_COST * inner + border) * border * border;
    for (int32_t j = 0; j < inner; j++) {
        double size = d->sizes[j];
        d->widest = MAX(d->widest, d->sizes[j]);
        d->stored += size * size;
        d->cost += (size + BORDER_COST * border) * size * size;
    }
}

/* The border is the smallest few factors, or none. */
static void choose_border(const pirls_pattern *p, const pirls_roster *roster, division *d) {
    int32_t best = (int32_t)(roster->effects - p->grouped);
    divide(p, roster, best, d);
    double least = d->cost;
    for (int k = roster->terms - 1; k > roster->leading; k--) {
        if (roster->term[k].factor != k) continue;
        divide(p, roster, (int32_t)(roster->term[k].first - p->grouped), d);
        if (d->cost < least) least = d->cost, best = d->inner;
    }
    if (d->inner != best) divide(p, roster, best, d);
}

static pirls_status arrange(pirls_pattern *p, const division *d, pirls_arrow *arrow,
                            pirls_error *error) {
    arrow->border = arrow->size - d->inner;
    if (d->stored > (double)PIRLS_MAX_COLUMNS * PIRLS_MAX_COLUMNS)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_LIMIT,
            "beside those of the largest factor there are %d random effects, of which "
            "%d are crossed with each other, and their matrices would take %.1f GB. "
            "Fix: pool rare levels to leave %d at most, or drop a term.",
            arrow->size, d->widest + arrow->border, 16e-9 * d->stored, PIRLS_MAX_COLUMNS);
    int *starts = pirls_alloc(d->inner + 1, sizeof *starts), next = arrow->border;
    if (!starts) return PIRLS_FAIL_MEMORY(error);
    for (int32_t j = 0; j < d->inner; j++) {
        if (d->roots[j] != j) continue;
        starts[arrow->count] = next;
        next += d->sizes[j];
        d->sizes[j] = starts[arrow->count++];
    }
    starts[arrow->count] = next;
    for (int32_t j = 0; j < arrow->size; j++)
        p->lines[j] = j < d->inner ? d->sizes[d->roots[j]]++ : j - d->inner;
    if (pirls_arrow_allocate(arrow, starts)) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                      "out of host memory: the matrices of %d crossed random effects take %.1f GB. "
                      "Fix: pool rare levels, or drop a term.",
                      d->widest + arrow->border, 16e-9 * d->stored);
}

/* Going by lines and back sorts each group's entries. Meetings carry the `at` on the way. */
static void sort_entries(pirls_pattern *p, int32_t groups, int32_t rest) {
    int32_t *next = p->meeting_starts + 1;
    for (int64_t e = 0; e < p->entry_count; e++) next[p->lines[p->entries[e].line]]++;
    for (int32_t j = 0, total = 0; j < rest; j++) {
        total += next[j];
        next[j] = total - next[j];
    }
    for (int32_t g = 0; g < groups; g++)
        for (const pirls_entry *e = p->entries + p->starts[g]; e < p->entries + p->starts[g + 1];
             e++)
            p->meetings[next[p->lines[e->line]]++] = (pirls_meeting){g, e->at};
    memmove(p->starts + 1, p->starts, groups * sizeof *p->starts);
    for (int32_t j = 0; j < rest; j++)
        for (int32_t m = p->meeting_starts[j]; m < p->meeting_starts[j + 1]; m++) {
            int32_t entry = p->starts[p->meetings[m].group + 1]++;
            p->entries[entry] = (pirls_entry){j, p->meetings[m].entry};
            p->meetings[m].entry = entry;
        }
}

pirls_status pirls_pattern_find(pirls_pattern *p, const pirls_roster *roster, pirls_arrow *arrow,
                                pirls_error *error) {
    int leading = roster->leading;
    const pirls_pairing *first = roster->pairing + leading * (leading + 1) / 2;
    p->grouped = leading * roster->groups;
    p->first_entry = leading * (leading + 1) / 2 * roster->groups;
    p->entry_count = (roster->grouped_products - p->first_entry) / leading;
    if (p->entry_count > INT32_MAX)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "the largest factor meets the other random terms in %" PRId64
                          " combinations, of %d at most. Fix: drop a term.",
                          p->entry_count, INT32_MAX);
    int64_t rest = roster->effects - p->grouped;
    arrow->size = (int)rest;
    p->starts = pirls_alloc_zeros(roster->groups + 4 * rest + 2, sizeof *p->starts);
    p->entries = pirls_alloc(p->entry_count, sizeof *p->entries);
    p->meetings = pirls_alloc(p->entry_count, sizeof *p->meetings);
    if (!p->starts || !p->entries || !p->meetings) return PIRLS_FAIL_MEMORY(error);
    p->meeting_starts = p->starts + roster->groups + 1;
    p->lines = p->meeting_starts + rest + 1;
    division d = {.roots = p->lines + rest, .sizes = p->lines + 2 * rest};
    list_entries(p, roster, first);
    choose_border(p, roster, &d);
    PIRLS_TRY(arrange(p, &d, arrow, error));
    sort_entries(p, (int32_t)roster->groups, arrow->size);
    return PIRLS_OK;
}

void pirls_pattern_free(pirls_pattern *p) {
    pirls_free(p->starts);
    pirls_free(p->entries);
    pirls_free(p->meetings);
}
