/* What is the CPU backend's own: instruction sets, threads, forks and very long designs. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/threads.h"
#include "cpu/state.h"
#include "support/passes.h"

extern const pirls_tile_kernels wide_kernels;

static const pirls_stage fit_stage = {.mode = PIRLS_STAGE_FIT, .weight = PIRLS_WEIGHT_FISHER};

/* Widths from 1 to 13 and from 193 reach every edge of the blocked kernels. */
TEST_IN(every_instruction_set_matches_the_reference, PART_CPU, PIRLS_ISA_AVX512 + 2) {
    static const char *const schemas[] = {"C1",
                                          "R2",
                                          "C3",
                                          "R4+",
                                          "r5",
                                          "c6",
                                          "C7+",
                                          "R8",
                                          "C9",
                                          "r10+",
                                          "C11",
                                          "C12",
                                          "R13",
                                          "R35+",
                                          "C199",
                                          "V0 V1 V2 V3 V4 V5 V6 R17 R16",
                                          "1 F3",
                                          "F3 A4",
                                          "V1 F5 F6 O7 F8",
                                          "F9 I5 F7 F6 F5 F4 C3",
                                          "1 C40 F9 F2 A5 F6 N3 F7 F5 F8 F5 F4 F9 Q3 S9 Z9"};
    if (_i <= PIRLS_ISA_AVX512 && _i > (int)pirls_isa_get()) {
        skip("this instruction set is not available");
        return;
    }
    for (size_t k = 0; k < sizeof schemas / sizeof *schemas; k++) {
        mix mix = make_mix(600 + 7 * (int64_t)k, schemas[k]);
        pair pair = open_logistic(&mix, random_response(mix.rows));
        pirls_cpu *cpu = pair.own->problem.state;
        cpu->kernels = _i > PIRLS_ISA_AVX512 ? &wide_kernels : pirls_tile_kernels_for(_i);
        compare_all(&pair);
    }
}

static bool same_sums(const pirls_sums *a, const pirls_sums *b, int64_t p) {
    bool same = a->deviance == b->deviance && a->pearson == b->pearson;
    for (int64_t j = 0; j < p; j++) {
        same &= a->gradient[j] == b->gradient[j];
        for (int64_t k = j * p; a->gram && k <= j * p + j; k++) same &= a->gram[k] == b->gram[k];
    }
    return same;
}

static const struct {
    int64_t rows;
    const char *schema;
} threaded[] = {
    {100003, "1 C9"}, {60001, "R40"}, {9000, "c600"}, {80000, "1 V0 F7 O30 N4 S12 Z12"}};

TEST_IN(the_thread_count_changes_no_bit_of_a_pass, PART_CPU, 4) {
    static const int counts[] = {1, 2, 3, 7};
    mix mix = make_mix(threaded[_i].rows, threaded[_i].schema);
    const pirls_family *family = make_family("binomial", NULL);
    pirls_response response = random_response(mix.rows);
    pirls_point point = {.beta = random_beta(&mix, 1), .params = pirls_family_params(family)};
    pirls_sums first[3];
    double ratio = 0;
    for (int k = 0; k < 4; k++) {
        opened *own =
            open_on(backend, make_context(counts[k]), mix.data, family, PIRLS_FISHER, response);
        for (int kind = 0; kind < 3; kind++) {
            point.stride = kind == 2 ? 3 : 1;
            pirls_sums sums = run_pass(own, &point, fit_stage, NULL, kind != 0);
            if (k == 0) first[kind] = sums;
            ck_assert(same_sums(&sums, &first[kind], mix.columns));
        }
        pirls_cost cost = own->table->cost(&own->problem);
        if (k == 0) ratio = cost.gram_pass / cost.gradient_pass;
        ck_assert(cost.gram_pass / cost.gradient_pass == ratio);
    }
}

TEST_IN(the_thread_count_changes_no_bit_of_a_fit, PART_CPU, 2) {
    static const int counts[] = {1, 2, 3, 7};
    mix mix = make_mix(60000, _i ? "1 V0 F7 O30 N4 S12 Z12" : "1 R20");
    const pirls_family *family = make_family("quasibinomial", NULL);
    pirls_response response = random_response(mix.rows);
    const pirls_fit *first = NULL;
    for (int k = 0; k < 4; k++) {
        ASSERT_OK(pirls_context_set_threads(context, counts[k], &error));
        const pirls_fit *fit = make_fit(mix.data, family, response, NULL);
        if (k == 0) first = fit;
        ck_assert_mem_eq(pirls_fit_coef(fit), pirls_fit_coef(first), mix.columns * sizeof(double));
        ck_assert_mem_eq(pirls_fit_se(fit), pirls_fit_se(first), mix.columns * sizeof(double));
        ck_assert(pirls_fit_null_deviance(fit) == pirls_fit_null_deviance(first));
    }
}

#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define THREAD_SANITIZER
#endif
#endif

CPU_TEST(a_forked_child_goes_on_with_the_context) {
#if defined(__SANITIZE_THREAD__) || defined(THREAD_SANITIZER)
    skip("ThreadSanitizer allows no threads after a fork");
#else
    mix mix = make_mix(100000, "1 C5 F9");
    ASSERT_OK(pirls_context_set_threads(context, 3, &error));
    pair pair = open_logistic(&mix, random_response(mix.rows));
    pirls_sums before = run_pass(pair.own, &pair.point, fit_stage, NULL, true);
    pirls_sums after = {.gradient = DOUBLES(mix.columns),
                        .gram = DOUBLES(mix.columns * mix.columns)};
    for (int passes = 0; passes < 3; passes++) {
        pid_t child = fork();
        if (child == 0) {
            bool good = true;
            alarm(60);
            for (int k = 0; k < passes; k++)
                good &= try_pass(pair.own, &pair.point, fit_stage, NULL, &after) == PIRLS_OK &&
                        same_sums(&after, &before, mix.columns);
            pirls_context_destroy(context);
            _exit(good ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        int status = -1;
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        ck_assert_int_eq(status, 0);
    }
    after = run_pass(pair.own, &pair.point, fit_stage, NULL, true);
    ck_assert(same_sums(&after, &before, mix.columns));
#endif
}

static void doze(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    (void)argument, (void)scratch;
    nanosleep(&(struct timespec){.tv_nsec = 1000 * (chunk * 7 % 300)}, NULL);
    partial->sum[0] = 1 / (double)(chunk + 1);
    partial->flags[1] = 1U << chunk % 5;
    partial->peak = (double)(chunk % 37);
}

static pirls_status cancel(void *caller, pirls_error *reason) {
    bool here = pthread_equal(pthread_self(), *(pthread_t *)caller);
    return PIRLS_FAIL(reason, PIRLS_ERROR_CANCELLED, "polled %s. Fix: none.",
                      here ? "here" : "away");
}

static void release_pool(void *pool) { pirls_pool_destroy(pool); }

TEST_IN(a_pool_stops_when_told_and_then_adds_in_order, PART_CPU, 2) {
    pirls_pool *pool = pirls_pool_create();
    defer(release_pool, pool);
    pthread_t caller = pthread_self();
    pirls_job job = {.chunks = INT32_MAX,
                     .sums = 1,
                     .threads = _i ? 5 : 1,
                     .run = doze,
                     .poll = cancel,
                     .poller = &caller};
    const pirls_partial *total = NULL;
    ASSERT_FAILS(pirls_pool_run(pool, &job, &total, &error), PIRLS_ERROR_CANCELLED, "here");

    job.chunks = 200;
    job.poll = NULL;
    ASSERT_OK(pirls_pool_run(pool, &job, &total, &error));
    double sum = 0;
    for (int k = 1; k <= job.chunks; k++) sum += 1.0 / k;
    ck_assert(total->sum[0] == sum && total->flags[1] == 31 && total->peak == 36);
}

/* Pages that are never written cost nothing. */
CPU_TEST(rows_past_32_bits_are_reached) {
    const int64_t stride = 4096, far = (int64_t)1 << 32, n = far + 1000;
    int8_t *x =
        mmap(NULL, n, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (x == MAP_FAILED) {
        skip("there is no room to map 4 GiB");
        return;
    }
    x[far + 3] = 7;
    pirls_array column = {x, n, PIRLS_INT8, PIRLS_HOST};
    pirls_data *data = make_data(n);
    ASSERT_OK(pirls_data_add_column(data, column, 2, &error));
    const pirls_family *family = make_family("gaussian", NULL);
    opened *own =
        open_on(backend, context, data, family, PIRLS_FISHER, (pirls_response){.y = column});
    pirls_point point = {
        .beta = &(double){3}, .params = pirls_family_params(family), .stride = stride};
    pirls_sums sums = run_pass(own, &point, fit_stage, NULL, true);
    double eta[1000];
    ASSERT_OK(own->table->predict(&own->problem, point.beta, NULL, far, 1000, eta, NULL, &error));
    munmap(x, n);
    ck_assert(sums.gram[0] == 14 * 14 && sums.gradient[0] == 14 * (7 - 42) && eta[3] == 42);
}

static void remove_path(void *path) { (void)remove(path); }

/* Makes a folder if `text` is NULL. */
static const char *put(const char *root, const char *name, const char *text) {
    char *path = scratch(1, 256);
    (void)snprintf(path, 256, "%s/%s", root, name);
    defer(remove_path, path);
    FILE *file = text ? fopen(path, "w") : NULL;
    ck_assert(text ? file && fputs(text, file) >= 0 && fclose(file) == 0 : mkdir(path, 0700) == 0);
    return path;
}

CPU_TEST(the_tightest_cgroup_quota_counts) {
    static const char pattern[] = "/tmp/pirls-cgroup-XXXXXX";
    char *root = mkdtemp(memcpy(scratch(1, sizeof pattern), pattern, sizeof pattern));
    ck_assert_ptr_nonnull(root);
    defer(remove_path, root);
    const char *unified = put(root, "v2", "0::/a/b\n");
    const char *split = put(root, "v1", "4:cpuset:/a\n3:cpu,cpuacct:/not/mounted\n");
    ck_assert(isinf(pirls_cgroup_quota(unified, root)));
    put(root, "a", NULL);
    put(root, "a/b", NULL);
    put(root, "a/b/cpu.max", "max 100000\n");
    ck_assert(isinf(pirls_cgroup_quota(unified, root)));
    put(root, "cpu.max", "800000 100000\n");
    put(root, "a/cpu.max", "125000 50000\n");
    ck_assert(pirls_cgroup_quota(unified, root) == 2.5);

    put(root, "cpu", NULL);
    put(root, "cpu/cpu.cfs_period_us", "100000\n");
    put(root, "cpu/cpu.cfs_quota_us", "-1\n");
    ck_assert(isinf(pirls_cgroup_quota(split, root)));
    put(root, "cpu/cpu.cfs_quota_us", "300000\n");
    ck_assert(pirls_cgroup_quota(split, root) == 3);
}

CPU_TEST(the_environment_sets_the_default_thread_count) {
    static const char *const values[] = {"5", "99999", "0", "many"};
    int counts[4];
    for (int k = 0; k < 4; k++) {
        set_variable("PIRLS_THREADS", values[k]);
        counts[k] = pirls_threads_default();
    }
    set_variable("PIRLS_THREADS", NULL);
    int cores = pirls_threads_default();
    ck_assert(cores >= 1 && cores <= sysconf(_SC_NPROCESSORS_ONLN));
    ck_assert(counts[0] == 5 && counts[1] == PIRLS_MAX_THREADS);
    ck_assert(counts[2] == cores && counts[3] == cores);
}
