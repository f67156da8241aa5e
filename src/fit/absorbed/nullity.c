#include "fit/absorbed/nullity.h"

#include "base/algebra.h"

/* An entry over the first size belongs to a piece, and one over the second proves it. */
static const double PRESENT = 1e-8, PROVEN = 1e-6;

enum { MOST_ROUNDS = 8192, MOST_ENTRIES = 1 << 25, ENTRIES_A_LEVEL = 16 };

/* A piece that has been found, as so many of these: the entry at `level` over that at its pivot. */
typedef struct entry {
    int32_t level, pivot;
    double ratio;
} entry;

/* What is known of a piece, at its root. */
typedef struct piece {
    double logs, weight; /* sums over its entries, of which the first gives their usual size */
    double score;
    int32_t pivot;
} piece;

typedef struct counter {
    const pirls_panel *panel;
    const double *diagonal;
    int terms[PIRLS_MAX_ABSORBED], term_count; /* the others that take part */
    double *v;
    int32_t *parents; /* -1 outside all pieces */
    piece *pieces;
    pirls_buffer entries;
    int64_t ends[MOST_ROUNDS + 1], rounds; /* of each round's entries */
    int64_t nullity;
} counter;

static int32_t root_of(int32_t *parents, int32_t level) {
    while (parents[level] != level) level = parents[level] = parents[parents[level]];
    return level;
}

/* A pivot's own entry is cleared last, since the others need it. */
static void reduce(counter *c) {
    const entry *entries = c->entries.memory;
    for (int64_t round = 0; round < c->rounds; round++) {
        const entry *first = entries + c->ends[round], *end = entries + c->ends[round + 1];
        for (const entry *e = first; e < end; e++)
            if (e->level != e->pivot) c->v[e->level] -= e->ratio * c->v[e->pivot];
        for (const entry *e = first; e < end; e++) c->v[e->pivot] = 0;
    }
}

/* Returns the number of levels in the pieces, or 0 if none of those is proven. */
static int64_t find_pieces(counter *c) {
    const pirls_panel *panel = c->panel;
    int64_t count = 0;
    bool proven = false;
    for (int32_t l = 0; l < panel->rest; l++) {
        count += (c->parents[l] = fabs(c->v[l]) > PRESENT ? l : -1) >= 0;
        proven |= fabs(c->v[l]) > PROVEN;
        c->pieces[l] = (piece){.pivot = -1};
    }
    for (int64_t g = 0; proven && g < panel->groups; g++) {
        int32_t first = -1;
        for (int t = 0; t < c->term_count; t++) {
            const int32_t *codes = pirls_panel_codes(panel, c->terms[t]);
            for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
                if (c->parents[codes[i]] < 0 || !(panel->wp[i] > 0)) continue;
                int32_t root = root_of(c->parents, codes[i]);
                c->parents[root] = first = first < 0 ? root : first;
            }
        }
    }
    return proven ? count : 0;
}

/* A pivot is not small, and has many rows, from each term in turn. Then the null vectors of the
 * whole graph go first, and the rest fall apart. */
static void choose_pivots(counter *c) {
    const pirls_panel *panel = c->panel;
    for (int32_t l = 0; l < panel->rest; l++) {
        if (!(fabs(c->v[l]) > PROVEN)) continue;
        piece *own = &c->pieces[root_of(c->parents, l)];
        own->logs += c->diagonal[l] * log(fabs(c->v[l]));
        own->weight += c->diagonal[l];
    }
    for (int t = 0; t < c->term_count; t++) {
        double turn = t == c->rounds % c->term_count ? 1e30 : 1;
        for (int32_t l = panel->firsts[c->terms[t]]; l < panel->firsts[c->terms[t] + 1]; l++) {
            if (!(fabs(c->v[l]) > PROVEN)) continue;
            piece *own = &c->pieces[root_of(c->parents, l)];
            double size = fabs(c->v[l]) / exp(own->logs / own->weight);
            double score = turn * c->diagonal[l] * pirls_lesser(size, 4);
            if (size > 0.5 && score > own->score) own->score = score, own->pivot = l;
        }
    }
}

static void keep_pieces(counter *c, entry *entries) {
    int64_t count = c->ends[c->rounds];
    for (int32_t l = 0; l < c->panel->rest; l++) {
        int32_t pivot = c->parents[l] < 0 ? -1 : c->pieces[root_of(c->parents, l)].pivot;
        if (pivot >= 0) entries[count++] = (entry){l, pivot, c->v[l] / c->v[pivot]};
        c->nullity += pivot == l;
    }
    c->ends[++c->rounds] = count;
}

/* It is `done` once four probes in a row show nothing new. */
static pirls_status count_pieces(counter *c, pirls_probes *probes, bool *done) {
    const pirls_panel *panel = c->panel;
    for (int lane = 0, quiet = 0; quiet < PIRLS_QUAD; lane++) {
        if (lane == PIRLS_QUAD) PIRLS_TRY(pirls_probes_draw(probes));
        lane %= PIRLS_QUAD;
        for (int t = 0; t < c->term_count; t++)
            for (int32_t l = panel->firsts[c->terms[t]]; l < panel->firsts[c->terms[t] + 1]; l++)
                c->v[l] = c->diagonal[l] > 0 ? probes->values[l][lane] : 0;
        reduce(c);
        int64_t count = find_pieces(c), total = c->ends[c->rounds] + count;
        if (!probes->reached || c->rounds == MOST_ROUNDS ||
            total > MOST_ENTRIES + ENTRIES_A_LEVEL * panel->rest)
            return PIRLS_OK;
        quiet = count ? 0 : quiet + 1;
        if (quiet) continue;
        entry *entries = pirls_buffer_reserve(&c->entries, total, sizeof *entries);
        if (!entries) return PIRLS_FAIL_MEMORY(probes->system->model.run->error);
        choose_pivots(c);
        keep_pieces(c, entries);
    }
    *done = true;
    return PIRLS_OK;
}

pirls_status pirls_nullity_rank(pirls_probes *probes, int64_t *rank) {
    const pirls_panel *panel = probes->system->panel;
    const double *diagonal = panel->sums.diagonal + panel->q;
    counter *c = pirls_alloc_zeros(
        1, sizeof *c + panel->rest * (sizeof *c->v + sizeof *c->pieces + sizeof *c->parents));
    if (!c) return PIRLS_FAIL_MEMORY(probes->system->model.run->error);
    c->panel = panel;
    c->diagonal = diagonal + panel->groups;
    c->v = (double *)(c + 1);
    c->pieces = (piece *)(c->v + panel->rest);
    c->parents = (int32_t *)(c->pieces + panel->rest);
    for (int k = 0; k < pirls_panel_terms(panel); k++)
        if (!pirls_slopes_of_groups(&probes->system->conjugate.slopes, k))
            c->terms[c->term_count++] = k;
    bool done = false;
    pirls_status status = count_pieces(c, probes, &done);
    *rank = done ? -c->nullity : -1;
    for (int64_t l = 0; done && l < pirls_panel_levels(panel); l++) *rank += diagonal[l] > 0;
    pirls_buffer_free(&c->entries);
    pirls_free(c);
    return status;
}
