/* Threads that share what the header lets them, and cancellation. .ci/faults runs this under
 * ThreadSanitizer. */
#include <pthread.h>
#include <string.h>

#include "faults.h"

enum { THREADS = 4 };

typedef struct worker {
    pthread_t thread;
    const job *job;
    attempt attempt;
    pirls_status status;
} worker;

static void *work(void *argument) {
    worker *w = argument;
    w->status = job_run(w->job, &w->attempt);
    return NULL;
}

static int cancel_at_once(const pirls_progress *progress, void *user) {
    (void)progress, (void)user;
    return 1;
}

/* Every thread starts from the handles of `shared`, and makes those that are missing. */
static void run_at_once(const job *job, const attempt *shared) {
    worker *workers = scratch(THREADS, sizeof *workers);
    for (worker *w = workers; w < workers + THREADS; w++) {
        *w = (worker){.job = job, .attempt = *shared};
        ck_assert_int_eq(pthread_create(&w->thread, NULL, work, w), 0);
    }
    for (int k = 0; k < THREADS; k++) pthread_join(workers[k].thread, NULL);
    double answer = job_answer(job);
    for (worker *w = workers; w < workers + THREADS; w++) {
        ck_assert_msg(w->status == PIRLS_OK, "%s: %s", job_name(job), w->attempt.error.message);
        ck_assert_msg(w->attempt.answer == answer, "%s: a wrong answer", job_name(job));
        if (shared->context) w->attempt.context = NULL;
        if (shared->data) w->attempt.data = NULL, w->attempt.family = NULL;
        attempt_close(&w->attempt);
    }
}

JOB_TEST(threads_may_work_on_handles_of_their_own) { run_at_once(job_make(_i), &(attempt){0}); }

/* A cancelled run leaves handles in which little has been worked out, so the threads race to. */
JOB_TEST(threads_may_share_handles) {
    const job *job = job_make(_i);
    for (int share_context = 0; share_context < 2; share_context++) {
        attempt owner = {.progress = cancel_at_once};
        (void)job_run(job, &owner);
        run_at_once(job, &(attempt){.context = share_context ? owner.context : NULL,
                                    .data = owner.data,
                                    .family = owner.family});
        attempt_close(&owner);
    }
}

static int cancel_if_refused(const pirls_progress *progress, void *polls) {
    (void)progress;
    return meter_refuses(polls);
}

/* The callback says so only once, and that must be enough. */
JOB_TEST(work_may_be_cancelled_at_each_poll) {
    const job *job = job_make(_i);
    double answer = job_answer(job);
    watch_host_memory();
    meter polls = {0};
    attempt a = {.progress = cancel_if_refused, .user = &polls};
    for (int64_t k = 1;; k += 1 + k / 64) {
        meter_arm(&polls, k, k);
        pirls_status status = job_run(job, &a);
        if (polls.requests < k) break;
        error = a.error;
        ASSERT_FAILS(status, PIRLS_ERROR_CANCELLED, "cancelled");
        ck_assert_int_eq(polls.requests, k);
    }
    ck_assert_msg(a.answer == answer, "%s: a wrong answer", job_name(job));
    attempt_close(&a);
    ck_assert_int_eq(host_memory.held, 0);
}
