#include "support/faults.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_BLOCKS = 4096 };

meter host_memory;
size_t largest_block;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool watching;
static void *blocks[MOST_BLOCKS];

bool meter_refuses(meter *m) {
    int64_t request = ++m->requests;
    return request >= m->first && request <= m->last;
}

void meter_arm(meter *m, int64_t first, int64_t last) {
    m->requests = 0;
    m->first = first;
    m->last = last;
}

void *__real_aligned_alloc(size_t alignment, size_t size);
void __real_free(void *memory);

void *__wrap_aligned_alloc(size_t alignment, size_t size) {
    if (!watching) return __real_aligned_alloc(alignment, size);
    bool refused = meter_refuses(&host_memory) || size > largest_block;
    void *memory = refused ? NULL : __real_aligned_alloc(alignment, size);
    if (!memory) return NULL;
    pthread_mutex_lock(&lock);
    if (host_memory.held == MOST_BLOCKS) abort();
    blocks[host_memory.held++] = memory;
    pthread_mutex_unlock(&lock);
    /* Whatever reads this before it writes gets NaN. */
    return memset(memory, 0xff, size < 1 << 20 ? size : 1 << 20);
}

void __wrap_free(void *memory) {
    if (watching && memory) {
        pthread_mutex_lock(&lock);
        for (int64_t k = 0; k < host_memory.held; k++)
            if (blocks[k] == memory) blocks[k] = blocks[--host_memory.held];
        pthread_mutex_unlock(&lock);
    }
    __real_free(memory);
}

static void stop_watching(void *unused) {
    (void)unused;
    watching = false;
}

void watch_host_memory(void) {
    meter_arm(&host_memory, 0, 0);
    host_memory.held = 0;
    largest_block = SIZE_MAX;
    watching = true;
    defer(stop_watching, NULL);
}

void refuse_each_in_turn(const job *job, meter *m, bool for_good, pirls_status expected) {
    double answer = job_answer(job); /* which also loads the code that the process keeps */
    watch_host_memory();
    int64_t held = m->held, failures = 0;
    for (int64_t k = 1, requests = 1; k <= requests; k++) {
        attempt a = {0};
        meter_arm(m, k, for_good ? INT64_MAX : k);
        pirls_status status = job_run(job, &a);
        requests = m->requests < k ? 0 : k + 1;
        meter_arm(m, 0, 0);
        error = a.error;
        failures += status != PIRLS_OK;
        if (status != PIRLS_OK) {
            ck_assert_msg(status == expected && strstr(error.message, "Fix: "),
                          "%s, request %d: %s", job_name(job), (int)k, error.message);
            ASSERT_OK(job_run(job, &a));
        }
        /* A GPU that is short of memory may stream the rows, and so add them in another order. */
        bool right =
            fabs(a.answer - answer) <= (backend == PIRLS_BACKEND_GPU) * 1e-6 * fabs(answer);
        attempt_close(&a);
        ck_assert_msg(right, "%s, request %d: a wrong answer", job_name(job), (int)k);
        ck_assert_msg(m->held == held && host_memory.held == 0, "%s, request %d: a leak",
                      job_name(job), (int)k);
    }
    ck_assert_int_gt(failures, 0);
}
