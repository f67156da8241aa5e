#include "gpu/roster/resident.h"

#include <string.h>
#include <sys/param.h>

#include "base/error.h"

/* The least rows in a piece, and the most sums that the pieces of X'WX may have. */
enum { LEAST_PIECE = 64, GRAM_SUMS = 1 << 22 };

typedef struct upload {
    pirls_gpu *gpu;
    const pirls_roster *roster;
    pirls_gpu_resident_roster *own;
    pirls_error *error;
} upload;

/* Sets the pointer at `device` to room for `count` items, which are copied unless `host` is NULL.
 */
static pirls_status put(const upload *u, const void *host, int64_t count, size_t size,
                        void *device) {
    pirls_gpu_resident_roster *own = u->own;
    void **list =
        (void **)pirls_buffer_reserve(&own->allocations, own->allocation_count + 1, sizeof *list);
    void *memory = NULL;
    if (!list) return PIRLS_FAIL_MEMORY(u->error);
    PIRLS_TRY(pirls_gpu_alloc(own->device, count * size, &memory, u->error));
    list[own->allocation_count++] = memory;
    memcpy(device, (const void *)&memory, sizeof memory);
    return host ? pirls_gpu_upload(u->gpu, memory, host, count * size, u->error) : PIRLS_OK;
}

/* `starts` are those of the segments, and become their joins. */
static pirls_status cut_pieces(const upload *u, int *starts, int64_t length, pirls_gpu_listing *l) {
    for (int64_t s = 0; s < l->segments; s++)
        l->pieces += MAX(1, (starts[s + 1] - starts[s] + length - 1) / length);
    if (l->pieces == l->segments)
        return put(u, starts, l->segments + 1, sizeof *starts, (void *)&l->starts);
    int *pieces = pirls_alloc(l->pieces + 1, sizeof *pieces), count = 0;
    if (!pieces) return PIRLS_FAIL_MEMORY(u->error);
    for (int64_t s = 0; s < l->segments; s++) {
        int64_t at = starts[s];
        starts[s] = count;
        do pieces[count++] = (int)at;
        while ((at += length) < starts[s + 1]);
    }
    pieces[count] = starts[l->segments];
    starts[l->segments] = count;
    pirls_status status = put(u, pieces, l->pieces + 1, sizeof *pieces, (void *)&l->starts);
    pirls_free(pieces);
    PIRLS_TRY(status);
    return put(u, starts, l->segments + 1, sizeof *starts, (void *)&l->joins);
}

static int64_t piece_length(int64_t longest) {
    return MAX(LEAST_PIECE, (int64_t)sqrt((double)longest));
}

static pirls_status list_rows(const upload *u, const int32_t *places, pirls_gpu_listing *l) {
    int64_t n = u->roster->rows;
    bool sorted = true;
    for (int64_t i = 1; i < n && sorted; i++) sorted = places[i - 1] <= places[i];
    int *starts = pirls_alloc_zeros(l->segments + 2 + (sorted ? 0 : n), sizeof *starts),
        longest = 0;
    if (!starts) return PIRLS_FAIL_MEMORY(u->error);
    int *next = starts + 1, *order = next + l->segments + 1;
    for (int64_t i = 0; i < n; i++) next[places[i] + 1]++;
    for (int64_t s = 0; s < l->segments; s++) {
        longest = MAX(longest, next[s + 1]);
        next[s + 1] += next[s];
    }
    for (int64_t i = 0; !sorted && i < n; i++) order[next[places[i]]++] = (int)i;
    pirls_status status = cut_pieces(u, sorted ? next : starts, piece_length(longest), l);
    if (status == PIRLS_OK && !sorted) status = put(u, order, n, sizeof *order, (void *)&l->order);
    pirls_free(starts);
    return status;
}

static const int32_t *places_of(const pirls_roster *roster, int link) {
    return link < roster->terms ? roster->term[link].codes
                                : roster->pairing[link - roster->terms].places;
}

static pirls_status put_link(const upload *u, int k) {
    const pirls_roster *roster = u->roster;
    pirls_gpu_link *links = u->own->links, *link = &links[k];
    pirls_gpu_listing *listing = &u->own->listings[k];
    if (k < roster->terms) {
        const pirls_roster_term *term = &roster->term[k];
        link->first = term->first;
        listing->segments = term->levels;
        if (term->slope)
            PIRLS_TRY(put(u, term->slope, roster->rows, sizeof(double), (void *)&link->one));
    } else {
        const pirls_pairing *q = &roster->pairing[k - roster->terms];
        *link = (pirls_gpu_link){NULL, links[q->one].one, links[q->other].one, q->first,
                                 q->one == q->other ? 1 : 2};
        listing->segments = q->count;
    }
    const int32_t *places = places_of(roster, k);
    for (int earlier = 0; earlier < k; earlier++) {
        if (places_of(roster, earlier) != places) continue;
        link->places = links[earlier].places;
        *listing = u->own->listings[earlier];
        return PIRLS_OK;
    }
    PIRLS_TRY(put(u, places, roster->rows, sizeof *places, (void *)&link->places));
    return list_rows(u, places, listing);
}

static pirls_status put_all(const upload *u) {
    const pirls_roster *roster = u->roster;
    pirls_gpu_resident_roster *own = u->own;
    pirls_gpu_roster_args *rows = &own->rows;
    int64_t n = roster->rows, width = roster->width, p = width + roster->effects;
    int links = roster->terms + roster->pairings;
    own->device = u->gpu->device;
    own->links = pirls_alloc_zeros(links, sizeof *own->links);
    own->listings = pirls_alloc_zeros(links, sizeof *own->listings);
    if (!own->links || !own->listings) return PIRLS_FAIL_MEMORY(u->error);
    *rows = (pirls_gpu_roster_args){
        .rows = n, .width = roster->width, .terms = roster->terms, .pairings = roster->pairings};
    const struct {
        const void *device;
        const double *host;
        int64_t count;
    } arrays[] = {{(const void *)&rows->x, roster->x, n * width},
                  {(const void *)&rows->y, roster->y, n},
                  {(const void *)&rows->wp, roster->wp, n},
                  {(const void *)&rows->offset, roster->offset, n},
                  {(void *)&rows->gradient, NULL, n},
                  {(void *)&rows->weight, NULL, n},
                  {(void *)&own->beta, NULL, p},
                  {(void *)&own->gradient, NULL, p},
                  {(void *)&own->products, NULL, roster->product_count},
                  {(void *)&own->cross, NULL, roster->effects * width},
                  {(void *)&own->gram, NULL, width * width}};
    for (size_t k = 0; k < sizeof arrays / sizeof *arrays; k++)
        PIRLS_TRY(
            put(u, arrays[k].host, arrays[k].count, sizeof(double), (void *)arrays[k].device));
    for (int k = 0; k < links; k++) PIRLS_TRY(put_link(u, k));
    PIRLS_TRY(put(u, own->links, links, sizeof *own->links, (void *)&rows->links));
    own->whole.segments = 1;
    int64_t length = MAX(piece_length(n), n / MAX(1, GRAM_SUMS / (width * width)));
    return cut_pieces(u, (int[]){0, (int)n}, length, &own->whole);
}

pirls_status pirls_gpu_roster_open(pirls_roster *roster, pirls_error *error) {
    upload u = {NULL, roster, roster->state = pirls_alloc_zeros(1, sizeof *u.own), error};
    if (!u.own) return PIRLS_FAIL_MEMORY(error);
    PIRLS_TRY(pirls_gpu_enter(roster->problem->context, roster->problem, &u.gpu, error));
    pirls_status status = put_all(&u);
    pirls_gpu_leave(u.gpu);
    return status;
}

void pirls_gpu_roster_close(pirls_roster *roster) {
    pirls_gpu_resident_roster *own = roster->state;
    if (!own) return;
    for (int64_t k = 0; k < own->allocation_count; k++)
        pirls_gpu_free(own->device, ((void **)own->allocations.memory)[k]);
    pirls_buffer_free(&own->allocations);
    pirls_free(own->links);
    pirls_free(own->listings);
    pirls_free(own);
}
