/* Threads that add up chunks of work in a fixed order. */
#ifndef PIRLS_POOL_H
#define PIRLS_POOL_H

#include <stddef.h>

#include "pirls.h"

enum { PIRLS_PARTIAL_FLAGS = 8 };

/* What a chunk gives. Flags combine by OR, `peak` by maximum and `sum` by addition. */
typedef struct pirls_partial {
    unsigned flags[PIRLS_PARTIAL_FLAGS];
    double peak;
    _Alignas(64) double sum[];
} pirls_partial;

typedef struct pirls_job {
    int64_t chunks;
    int64_t sums;   /* the length of a partial's `sum` */
    size_t scratch; /* bytes for each thread */
    int threads;    /* at most this many, the caller included */
    /* Adds a chunk to a partial that starts as zeros. `scratch` is aligned and holds anything. */
    void (*run)(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial);
    /* Optional. It takes each partial, first to last and one at a time, in place of the total. */
    void (*take)(const void *argument, int64_t chunk, const pirls_partial *partial);
    const void *argument;
    /* Optional. The caller asks it between its own chunks, and stops unless it gives PIRLS_OK. */
    pirls_status (*poll)(void *poller, pirls_error *error);
    void *poller;
} pirls_job;

/* One caller at a time. Workers start when a job first wants them, and take no signals. A forked
 * child may go on using an idle pool. */
typedef struct pirls_pool pirls_pool;

/* NULL if there is no memory. */
pirls_pool *pirls_pool_create(void);
void pirls_pool_destroy(pirls_pool *pool);

/* Combines the partials of all the chunks, first to last. `total` lasts until the next job. */
pirls_status pirls_pool_run(pirls_pool *pool, const pirls_job *job, const pirls_partial **total,
                            pirls_error *error);

#endif
