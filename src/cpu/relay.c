#include "cpu/relay.h"

#include <string.h>
#include <sys/param.h>

#include "base/team.h"

/* One round is being filled and one delivered, and the one before may not quite be done with. */
enum { ROUNDS = 3, SPANS = 64 };

bool pirls_relay_begin(pirls_relay *relay, int64_t tiles, int64_t share, int threads) {
    relay->buckets = 1;
    while (threads > 1 && relay->buckets < MIN(2 * threads, PIRLS_MAX_BUCKETS)) relay->buckets *= 2;
    relay->share = share;
    relay->tiles = tiles;
    relay->ring = MIN(ROUNDS * share * relay->buckets, tiles);
    relay->starved = false;
    for (int k = 0; k < relay->buckets; k++) relay->lanes[k].stage = relay->lanes[k].delivered = 0;
    pirls_buffer *parcels = pirls_buffer_reserve(&relay->parcels, relay->ring, sizeof *parcels);
    while (parcels && relay->held < relay->ring) parcels[relay->held++] = (pirls_buffer){0};
    return parcels != NULL;
}

static pirls_buffer *buffer_of(const pirls_relay *relay, int64_t tile) {
    return (pirls_buffer *)relay->parcels.memory + tile % relay->ring;
}

void pirls_relay_post(pirls_relay *relay, int64_t tile, const pirls_parcel *parcel) {
    size_t bytes = sizeof *parcel + parcel->starts[relay->buckets] * sizeof(double);
    void *copy = pirls_buffer_reserve(buffer_of(relay, tile), 1, bytes);
    if (copy)
        memcpy(copy, parcel, bytes);
    else
        relay->starved = true;
}

static void deliver(pirls_relay *relay, int bucket, int64_t end) {
    for (int64_t *tile = &relay->lanes[bucket].delivered; *tile < end && !relay->starved;) {
        pirls_span spans[SPANS];
        int count = 0;
        for (; count < SPANS && *tile < end; ++*tile) {
            const pirls_parcel *parcel = buffer_of(relay, *tile)->memory;
            spans[count++] =
                (pirls_span){(const char *)(parcel->records + parcel->starts[bucket]),
                             (const char *)(parcel->records + parcel->starts[bucket + 1])};
        }
        relay->kernels->deposit(relay->ledger, spans, count, relay->table);
    }
}

static void await_all(const pirls_relay *relay, int stage) {
    for (int k = 0; k < relay->buckets; k++) (void)pirls_team_await(&relay->lanes[k].stage, stage);
}

void pirls_relay_enter(pirls_relay *relay, int64_t chunk) {
    int round = (int)(chunk / relay->buckets);
    await_all(relay, 2 * (round - 1));
    (void)pirls_team_await(&relay->lanes[chunk % relay->buckets].stage, 2 * round);
}

void pirls_relay_leave(pirls_relay *relay, int64_t chunk) {
    int round = (int)(chunk / relay->buckets), bucket = (int)(chunk % relay->buckets);
    relay->lanes[bucket].stage++;
    await_all(relay, 2 * round - 1);
    deliver(relay, bucket, (chunk - bucket) * relay->share);
    relay->lanes[bucket].stage++;
}

static void deliver_rest(void *relay, int bucket) {
    deliver(relay, bucket, ((const pirls_relay *)relay)->tiles);
}

bool pirls_relay_end(pirls_relay *relay, pirls_context *context) {
    pirls_team_run(context, 4e-6 * (double)relay->ring, relay->buckets, deliver_rest, relay);
    return !relay->starved;
}

void pirls_relay_free(pirls_relay *relay) {
    while (relay->held) pirls_buffer_free((pirls_buffer *)relay->parcels.memory + --relay->held);
    pirls_buffer_free(&relay->parcels);
}
