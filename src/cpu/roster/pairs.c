/* The combinations of levels that occur in a roster. */
#include <string.h>

#include "base/error.h"
#include "cpu/roster/make.h"

/* The rows in the order of a term's levels, or NULL if there is no memory. */
static int32_t *order_by(const pirls_roster *roster, const pirls_roster_term *term) {
    int32_t *order = pirls_alloc_zeros(roster->rows + term->levels + 1, sizeof *order);
    if (!order) return NULL;
    int32_t *next = order + roster->rows;
    for (int64_t i = 0; i < roster->rows; i++) next[term->codes[i] + 1]++;
    for (int64_t l = 0; l < term->levels; l++) next[l + 1] += next[l];
    for (int64_t i = 0; i < roster->rows; i++) order[next[term->codes[i]]++] = (int32_t)i;
    return order;
}

/* Numbers the cells. `latest` is room for each of the other's levels. */
static void number_cells(const pirls_roster *roster, const int32_t *order, int32_t *latest,
                         pirls_pairing *pairing) {
    const pirls_roster_term *one = &roster->term[pairing->one];
    const pirls_roster_term *other = &roster->term[pairing->other];
    memset(latest, -1, other->levels * sizeof *latest);
    for (int64_t k = 0, level = -1, first = 0; k < roster->rows; k++) {
        int64_t i = order ? order[k] : k;
        if (one->codes[i] != level) level = one->codes[i], first = pairing->count;
        int32_t *cell = &latest[other->codes[i]];
        if (*cell < first) *cell = (int32_t)pairing->count++;
        pairing->places[i] = *cell;
    }
}

static bool find_cells(const pirls_roster *roster, pirls_pairing *pairing) {
    const pirls_roster_term *one = &roster->term[pairing->one];
    const pirls_roster_term *other = &roster->term[pairing->other];
    int32_t *order = pairing->one > 0 ? order_by(roster, one) : NULL;
    int32_t *latest = pirls_alloc(other->levels, sizeof *latest);
    pairing->places = pirls_alloc(roster->rows, sizeof *pairing->places);
    if (latest && pairing->places && (order || pairing->one == 0)) {
        number_cells(roster, order, latest, pairing);
        pairing->cells = pirls_alloc(pairing->count, sizeof *pairing->cells);
    }
    pirls_free(order);
    pirls_free(latest);
    if (!pairing->cells || !pairing->places) {
        pirls_free(pairing->places);
        return false;
    }
    for (int64_t i = 0; i < roster->rows; i++) {
        pairing->cells[pairing->places[i]][0] = one->codes[i];
        pairing->cells[pairing->places[i]][1] = other->codes[i];
    }
    return true;
}

/* Terms of the same two factors share their cells. */
static bool add_pairing(pirls_roster *roster, int one, int other) {
    pirls_pairing *pairing = &roster->pairing[roster->pairings];
    int left = roster->term[one].factor, right = roster->term[other].factor;
    *pairing = (pirls_pairing){.one = one, .other = other};
    if (left == right) {
        pairing->count = roster->term[one].levels;
        pairing->places = roster->term[one].codes;
    } else if (left != one || right != other) {
        const pirls_pairing *first = roster->pairing;
        while (first->one != left || first->other != right) first++;
        *pairing = (pirls_pairing){one, other, 0, first->count, first->places, first->cells};
    } else if (!find_cells(roster, pairing)) {
        return false;
    }
    pairing->first = roster->product_count;
    roster->product_count += pairing->count;
    roster->pairings++;
    return true;
}

pirls_status pirls_roster_pair(pirls_roster *roster, pirls_error *error) {
    int terms = roster->terms;
    roster->pairing = pirls_alloc(terms * (terms + 1) / 2, sizeof *roster->pairing);
    if (!roster->pairing) return PIRLS_FAIL_MEMORY(error);
    for (int kind = 0; kind < 3; kind++) {
        roster->grouped_products = roster->product_count;
        for (int one = 0; one < terms; one++)
            for (int other = one; other < terms; other++)
                if ((one >= roster->leading) + (other >= roster->leading) == kind &&
                    !add_pairing(roster, one, other))
                    return PIRLS_FAIL_MEMORY(error);
    }
    roster->products = pirls_alloc(roster->product_count, sizeof *roster->products);
    return roster->products ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
}
