/* Adds the rows of a sweep to one table that is too large to give each thread a copy.
 *
 * The table is divided into buckets. Each tile leaves a parcel of records, sorted by bucket. Chunks
 * go in rounds, one for each bucket, and after its own tiles a chunk delivers its bucket's records
 * from the round before. So every sum takes its rows in their order, whatever the threads, and no
 * thread waits unless another falls a round behind. */
#ifndef PIRLS_RELAY_H
#define PIRLS_RELAY_H

#include <stdatomic.h>

#include "base/context.h"
#include "simd/kernels.h"

enum { PIRLS_MAX_BUCKETS = 128 };

typedef struct pirls_parcel {
    uint32_t starts[PIRLS_MAX_BUCKETS + 8]; /* of each bucket's records, and the end of the last */
    double records[];
} pirls_parcel;

/* All zero is empty. It keeps its memory from sweep to sweep. */
typedef struct pirls_relay {
    /* The caller sets these. */
    const pirls_tile_kernels *kernels;
    const pirls_ledger *ledger;
    double *table;

    int buckets; /* a power of two */
    int64_t share, tiles;
    int64_t ring, held; /* parcels in use, and those that have a buffer */
    pirls_buffer parcels;
    atomic_bool starved;
    struct {
        _Alignas(PIRLS_CACHE_LINE) atomic_int stage; /* twice the rounds done, and 1 for tiles */
        int64_t delivered;                           /* tiles */
    } lanes[PIRLS_MAX_BUCKETS];
} pirls_relay;

/* For a sweep of so many tiles, of which a chunk has a `share`. False if there is no memory. */
bool pirls_relay_begin(pirls_relay *relay, int64_t tiles, int64_t share, int threads);

/* Around the tiles of each chunk. */
void pirls_relay_enter(pirls_relay *relay, int64_t chunk);
void pirls_relay_leave(pirls_relay *relay, int64_t chunk);
/* Copies a tile's parcel. Written in place, each record would wait for lines in another core. */
void pirls_relay_post(pirls_relay *relay, int64_t tile, const pirls_parcel *parcel);

/* Delivers the rest, after the sweep. False if there was no memory for some parcel. */
bool pirls_relay_end(pirls_relay *relay, pirls_context *context);

void pirls_relay_free(pirls_relay *relay);

#endif
