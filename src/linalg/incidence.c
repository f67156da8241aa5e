#include "linalg/incidence.h"

#include <stdbool.h>
#include <string.h>

#include "base/error.h"
#include "base/memory.h"

/* Of the values of all the unknowns in all the choices. */
static const double MOST_VALUES = 1 << 28;

typedef struct pivot {
    int64_t equation; /* that gives the unknown, or -1 if it is free */
    int32_t unknown;
} pivot;

typedef struct plan {
    const pirls_incidence *system;
    int64_t *starts, *uses; /* the equations of each unknown */
    int64_t *degrees;       /* those of them that are not spent */
    int64_t *below;         /* in the stack of the equations that have had so many unknowns left */
    int64_t tops[PIRLS_MAX_ABSORBED];
    uint8_t *left; /* each equation's unknowns that are not known, or SPENT */
    bool *known;
    pivot *order;
    int32_t early, late; /* the order is filled from both ends */
    int64_t free;
} plan;

enum { SPENT = 255 };

static const int32_t *terms_of(const pirls_incidence *system, int64_t equation) {
    return system->terms + equation * system->width;
}

static void list_uses(plan *p) {
    const pirls_incidence *system = p->system;
    int64_t total = system->count * system->width;
    memset(p->left, system->width, system->count);
    for (int64_t k = 0; k < total; k++) p->degrees[system->terms[k]]++;
    for (int32_t v = 1; v < system->unknowns; v++)
        p->starts[v + 1] = p->starts[v] + p->degrees[v - 1];
    for (int64_t e = 0, k = 0; e < system->count; e++)
        for (int t = 0; t < system->width; t++) p->uses[p->starts[system->terms[k++] + 1]++] = e;
}

/* An unknown in one equation alone can satisfy it, after all the others have their values. */
static void peel(plan *p) {
    for (int32_t first = 0, next = p->late; first < p->system->unknowns; first++) {
        if (p->degrees[first] != 1 || p->known[first]) continue;
        p->known[first] = true;
        for (p->order[--p->late].unknown = first; next > p->late;) {
            pivot *own = &p->order[--next];
            own->equation = -1;
            for (int64_t k = p->starts[own->unknown]; k < p->starts[own->unknown + 1]; k++)
                if (p->left[p->uses[k]] != SPENT) own->equation = p->uses[k];
            p->free += own->equation < 0;
            if (own->equation < 0) continue;
            p->left[own->equation] = SPENT;
            for (int k = 0; k < p->system->width; k++) {
                int32_t v = terms_of(p->system, own->equation)[k];
                if (p->known[v] || --p->degrees[v] != 1) continue;
                p->known[v] = true;
                p->order[--p->late].unknown = v;
            }
        }
    }
}

static void learn(plan *p, int32_t unknown, int64_t equation) {
    p->known[unknown] = true;
    p->order[p->early++] = (pivot){equation, unknown};
    p->free += equation < 0;
    if (equation >= 0) p->left[equation] = SPENT;
    for (int64_t k = p->starts[unknown]; k < p->starts[unknown + 1]; k++) {
        int64_t use = p->uses[k];
        if (p->left[use] == SPENT || --p->left[use] == 0) continue;
        p->below[use * p->system->width + p->left[use]] = p->tops[p->left[use]];
        p->tops[p->left[use]] = use;
    }
}

/* The equation with the fewest unknowns left, of those that have lost any, or -1. */
static int64_t pop(plan *p) {
    for (int left = 1; left < p->system->width; left++)
        while (p->tops[left] >= 0) {
            int64_t equation = p->tops[left];
            p->tops[left] = p->below[equation * p->system->width + left];
            if (p->left[equation] == left) return equation;
        }
    return -1;
}

static void propagate(plan *p) {
    memset(p->tops, -1, sizeof p->tops);
    for (int32_t next = 0; p->early < p->late;) {
        int64_t equation = pop(p);
        int32_t best = -1;
        for (int k = 0; equation >= 0 && k < p->system->width; k++) {
            int32_t v = terms_of(p->system, equation)[k];
            if (!p->known[v] && (best < 0 || p->degrees[v] > p->degrees[best])) best = v;
        }
        while (best < 0 && p->known[next]) next++;
        learn(p, best < 0 ? next : best, best >= 0 && p->left[equation] == 1 ? equation : -1);
    }
}

static uint32_t reduce(uint64_t value) { return (uint32_t)(value % PIRLS_PRIME); }

/* The equation's left side, in the first `count` of `choices`. */
static void add_terms(const int32_t *terms, int width, const uint32_t *values, int64_t choices,
                      int64_t count, uint32_t *restrict sums) {
    memset(sums, 0, count * sizeof *sums);
    for (int k = 0; k < width; k++) {
        const uint32_t *own = values + terms[k] * choices;
        for (int64_t t = 0; t < count; t++) {
            uint32_t sum = sums[t] + own[t];
            sums[t] = sum >= PIRLS_PRIME ? sum - PIRLS_PRIME : sum;
        }
    }
}

static uint32_t dot(int64_t count, const uint32_t *a, const uint32_t *b) {
    uint64_t sum = 0;
    for (int64_t t = 0; t < count; t++) {
        uint64_t product = (uint64_t)a[t] * b[t];
        sum += (product & PIRLS_PRIME) + (product >> 31);
    }
    return reduce(sum);
}

/* Returns the rank of the constraints, or `choices` if there are too few to tell. Mix r satisfies
 * the first r independent ones, and is made of the first r + 1 choices. */
static int64_t constrain(const plan *p, int64_t choices, uint32_t *values, uint32_t *solution) {
    const pirls_incidence *system = p->system;
    uint32_t *sums = values + system->unknowns * choices, *mixes = sums + choices;
    for (const pivot *own = p->order; own < p->order + system->unknowns; own++) {
        uint32_t *value = values + own->unknown * choices;
        if (own->equation < 0) {
            for (int64_t t = 0; t < choices; t++)
                value[t] = pirls_residue(own->unknown * choices + t);
            continue;
        }
        const int32_t *terms = terms_of(system, own->equation);
        add_terms(terms, system->width, values, choices, choices, sums);
        for (int64_t t = 0; t < choices; t++) value[t] = PIRLS_PRIME - sums[t];
    }
    int64_t rank = 0;
    for (int64_t t = 0; t < choices; t++) mixes[t * (choices + 1)] = 1;
    for (int64_t e = 0; e < system->count; e++) {
        if (p->left[e] == SPENT) continue;
        const uint32_t *mix = mixes + rank * choices;
        add_terms(terms_of(system, e), system->width, values, choices, rank + 1, sums);
        uint64_t miss = dot(rank + 1, sums, mix);
        if (miss == 0) continue;
        if (++rank == choices) return rank;
        add_terms(terms_of(system, e), system->width, values, choices, choices, sums);
        for (int64_t r = rank; r < choices; r++) {
            uint32_t *later = mixes + r * choices;
            uint64_t times =
                PIRLS_PRIME - reduce(dot(rank, sums, later) + (uint64_t)sums[r] * later[r]);
            for (int64_t t = 0; t < rank; t++) later[t] = reduce(miss * later[t] + times * mix[t]);
            later[r] = reduce(miss * later[r]);
        }
    }
    for (int64_t v = 0; v < system->unknowns; v++)
        solution[v] = dot(rank + 1, values + v * choices, mixes + rank * choices);
    return rank;
}

static pirls_status find_rank(plan *p, double most, int64_t *rank, uint32_t *solution,
                              pirls_error *error) {
    const pirls_incidence *system = p->system;
    list_uses(p);
    peel(p);
    propagate(p);
    *rank = -1;
    for (int64_t choices = 4;; choices *= 2) {
        double size = (double)choices,
               steps = (double)(system->count * system->width) + size * size;
        if (choices > 4 && (size * steps > most || size * system->unknowns > MOST_VALUES))
            return PIRLS_OK;
        uint32_t *values =
            pirls_alloc_zeros((system->unknowns + 1 + choices) * choices, sizeof *values);
        if (!values) return PIRLS_FAIL_MEMORY(error);
        int64_t constraints = constrain(p, choices, values, solution);
        pirls_free(values);
        if (constraints == choices) continue;
        *rank = system->unknowns - p->free + constraints;
        return PIRLS_OK;
    }
}

pirls_status pirls_incidence_solve(const pirls_incidence *equations, double most, int64_t *rank,
                                   uint32_t *solution, pirls_error *error) {
    int64_t terms = equations->count * equations->width, unknowns = equations->unknowns;
    plan p = {.system = equations,
              .starts = pirls_alloc_zeros(2 * unknowns + 1, sizeof *p.starts),
              .uses = pirls_alloc(2 * terms, sizeof *p.uses),
              .left = pirls_alloc_zeros(equations->count, sizeof *p.left),
              .known = pirls_alloc_zeros(unknowns, sizeof *p.known),
              .order = pirls_alloc(unknowns, sizeof *p.order),
              .late = equations->unknowns};
    pirls_status status = PIRLS_OK;
    if (p.starts && p.uses && p.left && p.known && p.order) {
        p.degrees = p.starts + unknowns + 1;
        p.below = p.uses + terms;
        status = find_rank(&p, most, rank, solution, error);
    } else {
        status = PIRLS_FAIL_MEMORY(error);
    }
    pirls_free(p.starts), pirls_free(p.uses), pirls_free(p.left);
    pirls_free(p.known), pirls_free(p.order);
    return status;
}
