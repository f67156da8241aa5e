/* Threads claim chunks in order and fill a ring of partials. Whoever finishes the oldest chunk adds
 * it, and any that wait behind it, to the total. So the order of adding is fixed, the work is
 * shared out as it comes, and the memory follows the threads, not the chunks. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "base/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

/* Spare partials let the others run ahead of a thread that is held up. */
enum { SLOTS_PER_THREAD = 4, LARGE_PARTIAL = 1 << 20, PAGE = 4096 };

struct pirls_pool {
    pthread_mutex_t lock;
    pthread_cond_t posted, progressed;
    pid_t owner; /* of the workers */
    int worker_count;
    bool closing;
    pirls_buffer memory; /* the total, the ring, then each thread's scratch */

    /* The job in hand. */
    const pirls_job *job;
    size_t partial_bytes, scratch_bytes;
    int slots;
    int seats, busy; /* workers that may yet join, and those that have and are not done */
    int64_t claimed, merged, end;
    bool merging;
    bool ready[SLOTS_PER_THREAD * PIRLS_MAX_THREADS];

    pthread_t workers[PIRLS_MAX_THREADS];
};

/* The calling thread's duty to poll. */
typedef struct watch {
    const pirls_job *job;
    pirls_error *error;
    double due;
    pirls_status status;
} watch;

static bool cancelled(watch *watch) {
    if (!watch || !watch->job->poll || pirls_now() < watch->due) return false;
    watch->status = watch->job->poll(watch->job->poller, watch->error);
    watch->due = pirls_now() + PIRLS_POLL_SECONDS;
    return watch->status != PIRLS_OK;
}

/* Chunk 0 goes straight to the total. */
static pirls_partial *partial_of(const pirls_pool *pool, int64_t chunk) {
    size_t index = chunk == 0 ? 0 : 1 + (size_t)(chunk % pool->slots);
    return (pirls_partial *)((char *)pool->memory.memory + index * pool->partial_bytes);
}

static void compute(const pirls_pool *pool, int64_t chunk, int seat) {
    char *scratch = (char *)pool->memory.memory + (1 + pool->slots) * pool->partial_bytes +
                    seat * pool->scratch_bytes;
    pirls_partial *partial = memset(partial_of(pool, chunk), 0, pool->partial_bytes);
    pool->job->run(pool->job->argument, chunk, scratch, partial);
}

static void add_lines(double *restrict total, const double *restrict part, int64_t count) {
    for (int64_t k = 0; k < count; k += 8)
        for (int lane = 0; lane < 8; lane++) total[k + lane] += part[k + lane];
}

static void merge(const pirls_pool *pool, int64_t chunk) {
    pirls_partial *total = partial_of(pool, 0);
    const pirls_partial *part = partial_of(pool, chunk);
    if (pool->job->take) pool->job->take(pool->job->argument, chunk, part);
    if (pool->job->take || chunk == 0) return;
    for (int k = 0; k < PIRLS_PARTIAL_FLAGS; k++) total->flags[k] |= part->flags[k];
    if (part->peak > total->peak) total->peak = part->peak;
    add_lines(total->sum, part->sum, pool->job->sums);
}

/* This and `take_part` are entered and left with the lock held. */
static void merge_ready(pirls_pool *pool) {
    if (pool->merging) return;
    pool->merging = true;
    while (pool->ready[pool->merged % pool->slots]) {
        int64_t chunk = pool->merged;
        pthread_mutex_unlock(&pool->lock);
        merge(pool, chunk);
        pthread_mutex_lock(&pool->lock);
        pool->ready[pool->merged++ % pool->slots] = false;
        pthread_cond_broadcast(&pool->progressed);
    }
    pool->merging = false;
}

static void take_part(pirls_pool *pool, int seat, watch *watch) {
    while (pool->claimed < pool->end) {
        if (pool->claimed - pool->merged == pool->slots) {
            pthread_cond_wait(&pool->progressed, &pool->lock);
            continue;
        }
        int64_t chunk = pool->claimed++;
        pthread_mutex_unlock(&pool->lock);
        compute(pool, chunk, seat);
        bool stop = cancelled(watch);
        pthread_mutex_lock(&pool->lock);
        if (stop) pool->end = pool->claimed;
        pool->ready[chunk % pool->slots] = true;
        merge_ready(pool);
    }
}

static void *serve(void *argument) {
    pirls_pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->closing) {
        if (pool->seats == 0) {
            pthread_cond_wait(&pool->posted, &pool->lock);
            continue;
        }
        pool->busy++;
        take_part(pool, pool->seats--, NULL);
        pool->seats = 0;
        if (--pool->busy == 0) pthread_cond_broadcast(&pool->progressed);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* After a fork the workers are gone, but the lock and the conditions still count them. */
static void start_afresh(pirls_pool *pool) {
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->posted, NULL);
    pthread_cond_init(&pool->progressed, NULL);
    pool->owner = getpid();
    pool->worker_count = 0;
}

static void start_workers(pirls_pool *pool, int count) {
    if (pool->owner != getpid()) start_afresh(pool);
    if (pool->worker_count >= count) return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool->worker_count < count &&
           pthread_create(&pool->workers[pool->worker_count], NULL, serve, pool) == 0)
        pool->worker_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void run_together(pirls_pool *pool, int threads, watch *watch) {
    start_workers(pool, threads - 1);
    pthread_mutex_lock(&pool->lock);
    pool->claimed = pool->merged = 0;
    pool->end = pool->job->chunks;
    pool->seats = threads - 1;
    for (int k = 1; k < threads; k++) pthread_cond_signal(&pool->posted);
    take_part(pool, 0, watch);
    pool->seats = 0;
    while (pool->busy > 0) pthread_cond_wait(&pool->progressed, &pool->lock);
    pthread_mutex_unlock(&pool->lock);
}

static void run_alone(const pirls_pool *pool, watch *watch) {
    for (int64_t chunk = 0; chunk < pool->job->chunks; chunk++) {
        compute(pool, chunk, 0);
        merge(pool, chunk);
        if (cancelled(watch)) return;
    }
}

static size_t round_up(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

static bool reserve(pirls_pool *pool, int threads) {
    const pirls_job *job = pool->job;
    /* Whole pages keep one core's prefetcher off the lines that another is writing. */
    size_t unit = threads > 1 ? PAGE : sizeof(pirls_partial);
    pool->partial_bytes = round_up(sizeof(pirls_partial) + job->sums * sizeof(double), unit);
    pool->scratch_bytes = round_up(job->scratch, unit);
    if (threads == 1)
        pool->slots = job->chunks > 1;
    else
        pool->slots =
            pool->partial_bytes > LARGE_PARTIAL ? threads + 1 : SLOTS_PER_THREAD * threads;
    size_t bytes = (1 + pool->slots) * pool->partial_bytes + threads * pool->scratch_bytes;
    if (bytes > pool->memory.capacity) pirls_buffer_free(&pool->memory); /* nothing to keep */
    return pirls_buffer_reserve(&pool->memory, 1, bytes) != NULL;
}

pirls_status pirls_pool_run(pirls_pool *pool, const pirls_job *job, const pirls_partial **total,
                            pirls_error *error) {
    int threads = job->chunks < job->threads ? (int)job->chunks : job->threads;
    pool->job = job;
    while (!reserve(pool, threads)) {
        if (threads == 1) return PIRLS_FAIL_MEMORY(error);
        threads /= 2;
    }
    watch watch = {job, error, pirls_now() + PIRLS_POLL_SECONDS, PIRLS_OK};
    if (threads == 1)
        run_alone(pool, &watch);
    else
        run_together(pool, threads, &watch);
    *total = partial_of(pool, 0);
    return watch.status;
}

pirls_pool *pirls_pool_create(void) {
    pirls_pool *pool = pirls_alloc_zeros(1, sizeof *pool);
    if (pool) start_afresh(pool);
    return pool;
}

void pirls_pool_destroy(pirls_pool *pool) {
    if (!pool) return;
    if (pool->owner != getpid()) start_afresh(pool);
    pthread_mutex_lock(&pool->lock);
    pool->closing = true;
    pthread_cond_broadcast(&pool->posted);
    pthread_mutex_unlock(&pool->lock);
    for (int k = 0; k < pool->worker_count; k++) pthread_join(pool->workers[k], NULL);
    pthread_cond_destroy(&pool->posted);
    pthread_cond_destroy(&pool->progressed);
    pthread_mutex_destroy(&pool->lock);
    pirls_buffer_free(&pool->memory);
    pirls_free(pool);
}
