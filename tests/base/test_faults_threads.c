/* Threads that share what the header lets them, and cancellation. .ci/faults runs this under
 * ThreadSanitizer. */
#include <pthread.h>
#include <string.h>
#include <threads.h>

#include "support/faults.h"
#include "support/responses.h"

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
        if (shared->fit) w->attempt.fit = NULL;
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

static void *change_threads(void *stop) {
    for (int k = 0; !*(atomic_bool *)stop; k++) {
        (void)pirls_context_set_threads(context, 1 + k % 3, NULL);
        (void)thrd_sleep(&(struct timespec){.tv_nsec = 100000}, NULL);
    }
    return NULL;
}

/* Unlike other calls, it lets go of the context between its stages. */
CPU_TEST(the_thread_count_may_change_while_many_models_are_fitted) {
    responses b = responses_draw(sample_pair("poisson", "log"), 200, 4, 100);
    const pirls_many *expected = responses_fit(&b);
    atomic_bool stop = false;
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, change_threads, &stop), 0);
    for (int k = 0; k < 20; k++) assert_same_bits(&b, responses_fit(&b), expected);
    stop = true;
    pthread_join(thread, NULL);
}

CPU_TEST(threads_may_share_a_fit) {
    int shared = 0;
    for (int k = 0; k < JOBS; k++) {
        const job *job = job_make(k);
        attempt owner = {0};
        ASSERT_OK(job_run(job, &owner));
        shared += owner.fit != NULL;
        if (owner.fit)
            run_at_once(job,
                        &(attempt){.data = owner.data, .family = owner.family, .fit = owner.fit});
        attempt_close(&owner);
    }
    ck_assert_int_gt(shared, 0);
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
    ck_assert_msg(polls.requests > 0 || !job_reports_progress(job), "%s never polls",
                  job_name(job));
    ck_assert_msg(a.answer == answer, "%s: a wrong answer", job_name(job));
    attempt_close(&a);
    ck_assert_int_eq(host_memory.held, 0);
}
