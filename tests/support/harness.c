#define _XOPEN_SOURCE 700
#include "support/harness.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_TESTS = 1024, EXIT_SKIPPED = 77 };

pirls_backend backend;
pirls_context *context;
pirls_error error;
gsl_rng *rng;

static struct {
    const TTest *test;
    int parts, repeats;
} tests[MAX_TESTS];
static int test_count, skip_count;
static const char *part_name;

typedef struct deferred {
    void (*release)(void *);
    void *handle;
    struct deferred *next;
} deferred;
static deferred *pending;

void register_test(const TTest *test, int parts, int repeats) {
    if (test_count == MAX_TESTS) abort();
    tests[test_count].test = test;
    tests[test_count].parts = parts;
    tests[test_count++].repeats = repeats;
}

bool is_thorough(void) { return getenv("PIRLS_TEST_SEEDS") != NULL; }

void skip(const char *reason) {
    static char last[256];
    if (strcmp(reason, last) != 0) printf("skipped %s: %s\n", tcase_name(), reason);
    (void)snprintf(last, sizeof last, "%s", reason);
    skip_count++;
}

bool in_own_process(int repeat) {
    if (getenv("PIRLS_TEST_ALONE")) return true;
    char shard[32], output[2000] = "";
    (void)snprintf(shard, sizeof shard, "%d/%d", repeat + 1, INT_MAX);
    FILE *log = tmpfile();
    if (!log) abort();
    pid_t child = fork();
    if (child == 0) {
        if (setenv("PIRLS_TEST_ALONE", "1", 1) == 0 && setenv("PIRLS_TEST_SHARD", shard, 1) == 0 &&
            dup2(fileno(log), STDOUT_FILENO) >= 0)
            execl("/proc/self/exe", "suite", part_name, tcase_name(), (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    int status = -1;
    if (child > 0) (void)waitpid(child, &status, 0);
    rewind(log);
    (void)fread(output, 1, sizeof output - 1, log);
    (void)fclose(log);
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED)
        skip(output);
    else
        ck_assert_msg(status == 0, "its process ended with status %d:\n%s", status, output);
    return false;
}

void defer(void (*release)(void *), void *handle) {
    deferred *entry = malloc(sizeof *entry);
    if (!entry) abort();
    *entry = (deferred){release, handle, pending};
    pending = entry;
}

void *scratch(int64_t count, size_t size) {
    void *memory = calloc(count ? (size_t)count : 1, size);
    if (!memory) abort();
    defer(free, memory);
    return memory;
}

static void put_variable(const char *name, const char *value) {
    ck_assert((value ? setenv(name, value, 1) : unsetenv(name)) == 0);
}

typedef struct saved {
    const char *name;
    char *value;
} saved;

static void restore(void *variable) {
    saved *before = variable;
    put_variable(before->name, before->value);
    free(before->value);
}

void set_variable(const char *name, const char *value) {
    saved *before = scratch(1, sizeof *before);
    const char *present = getenv(name);
    *before = (saved){name, present ? strdup(present) : NULL};
    defer(restore, before);
    put_variable(name, value);
}

static void release_family(void *family) { pirls_family_destroy(family); }
static void release_data(void *data) { pirls_data_destroy(data); }
static void release_fit(void *fit) { pirls_fit_destroy(fit); }

pirls_family *make_family(const char *name, const char *link) {
    pirls_family *family = NULL;
    ASSERT_OK(pirls_family_create(name, link, &family, &error));
    defer(release_family, family);
    return family;
}

pirls_family *make_spec_family(pirls_spec spec) {
    pirls_family *family = NULL;
    spec.size = sizeof spec;
    ASSERT_OK(pirls_family_create_custom(&spec, &family, &error));
    defer(release_family, family);
    return family;
}

pirls_data *make_data(int64_t rows) {
    pirls_data *data = NULL;
    ASSERT_OK(pirls_data_create(rows, &data, &error));
    defer(release_data, data);
    return data;
}

pirls_data *make_dense(const double *column_major, int64_t rows, int64_t columns) {
    pirls_data *data = make_data(rows);
    ASSERT_OK(pirls_data_add_matrix(data, doubles(column_major, rows * columns), columns,
                                    PIRLS_COLUMN_MAJOR, 0, &error));
    return data;
}

pirls_options make_options(void) {
    pirls_options options = PIRLS_OPTIONS_INIT;
    options.backend = backend;
    return options;
}

pirls_fit *make_fit(const pirls_data *data, const pirls_family *family, pirls_response response,
                    const pirls_options *options) {
    pirls_options defaults = make_options();
    pirls_fit *fit = NULL;
    ASSERT_OK(pirls_fit_create(context, data, family, &response, options ? options : &defaults,
                               &fit, &error));
    defer(release_fit, fit);
    return fit;
}

pirls_status try_fit(const pirls_data *data, const pirls_family *family, pirls_response response,
                     const pirls_options *options) {
    pirls_options settings = options ? *options : make_options();
    pirls_fit *fit = (pirls_fit *)&settings;
    pirls_status status =
        pirls_fit_create(context, data, family, &response, &settings, &fit, &error);
    ck_assert_int_eq(fit == NULL, status != PIRLS_OK);
    pirls_fit_destroy(fit);
    return status;
}

void assert_fails(pirls_status status, pirls_status expected, const char *text, const char *file,
                  int line) {
    if (status != expected || error.status != expected || !strstr(error.message, text) ||
        !strstr(error.message, "Fix: "))
        ck_abort_msg("%s:%d: expected status %d with \"%s\", got %d with \"%s\"", file, line,
                     expected, text, status, status == PIRLS_OK ? "" : error.message);
}

void assert_near(double value, double expected, double bound, const char *what, const char *file,
                 int line) {
    if (value == expected || (isnan(value) && isnan(expected))) return;
    if (isinf(expected) || !(fabs(value - expected) <= bound))
        ck_abort_msg("%s:%d: %s is %.17g, not within %g of %.17g", file, line, what, value, bound,
                     expected);
}

static void tear_down(void) {
    while (pending) {
        deferred *entry = pending;
        pending = entry->next;
        entry->release(entry->handle);
        free(entry);
    }
    pirls_context_destroy(context);
    context = NULL;
}

static void set_up(void) {
    tear_down(); /* Check skips it after a failure */
    gsl_rng_set(rng, 1);
    ASSERT_OK(pirls_context_create(&context, &error));
}

static int choose_part(const char *argument) {
    static const char *const names[] = {"common", "reference", "cpu", "gpu"};
    static const pirls_backend backends[] = {PIRLS_BACKEND_AUTO, PIRLS_BACKEND_REFERENCE,
                                             PIRLS_BACKEND_CPU, PIRLS_BACKEND_GPU};
    const char *slash = strrchr(argument, '/');
    const char *name = slash ? slash + 1 : argument;
    for (int k = 0; k < 4; k++)
        if (strncmp(name, names[k], strlen(names[k])) == 0) {
            backend = backends[k];
            part_name = names[k];
            return 1 << k;
        }
    return 0;
}

/* PIRLS_TEST_SHARD=3/16 keeps every 16th test from the third, for processes side by side. */
static bool is_in_shard(int position) {
    char *slash = getenv("PIRLS_TEST_SHARD");
    if (!slash) return true;
    long shard = strtol(slash, &slash, 10), shards = *slash ? strtol(slash + 1, NULL, 10) : 0;
    return shards > 0 && position % shards + 1 == shard;
}

/* PIRLS_TEST_EVERY=3 keeps every third case of a test that has many. Neighbouring tests, which
 * often share their cases, keep different ones. */
static bool is_sampled(int test, int repeat) {
    const char *given = getenv("PIRLS_TEST_EVERY");
    long every = given ? strtol(given, NULL, 10) : 1;
    return every < 2 || tests[test].repeats < 2 * every || (test + repeat) % every == 0;
}

static Suite *build_suite(int part, const char *only, int *count) {
    Suite *suite = suite_create(pirls_backend_name(backend));
    TCase *group = NULL;
    const char *file = "";
    for (int k = 0, position = 0; k < test_count; k++) {
        const TTest *test = tests[k].test;
        bool named = !only || strstr(test->file, only) || strcmp(test->name, only) == 0;
        if (!(tests[k].parts & part) || !named) continue;
        if (strcmp(file, test->file) != 0) {
            file = test->file;
            group = tcase_create(strrchr(file, '/') + 1);
            tcase_add_checked_fixture(group, set_up, tear_down);
            suite_add_tcase(suite, group);
        }
        for (int repeat = 0; repeat < tests[k].repeats; repeat++) {
            if (!is_sampled(k, repeat) || !is_in_shard(position++)) continue;
            tcase_add_loop_test(group, test, repeat, repeat + 1);
            ++*count;
        }
    }
    return suite;
}

static bool backend_is_usable(void) {
    pirls_context *trial = NULL;
    bool usable = pirls_context_create(&trial, &error) == PIRLS_OK &&
                  pirls_context_probe(trial, backend, &error) == PIRLS_OK;
    pirls_context_destroy(trial);
    return usable;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

int main(int argc, char **argv) {
    int part = argc > 1 ? choose_part(argv[1]) : 0;
    char folder[] = "/tmp/pirls-test-XXXXXX";
    if (!part || !mkdtemp(folder) || setenv("PIRLS_CACHE_DIR", folder, 0) != 0) {
        (void)fprintf(stderr, "usage: %s common|reference|cpu|gpu [FILE|TEST]\n", argv[0]);
        return EXIT_FAILURE;
    }
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    int count = 0, failed = 0;
    SRunner *runner = srunner_create(build_suite(part, argc > 2 ? argv[2] : NULL, &count));
    (void)unsetenv("PIRLS_TEST_SHARD"); /* for the tests that run this program again */
    (void)unsetenv("PIRLS_TEST_EVERY");
    if (backend_is_usable()) {
        rng = gsl_rng_alloc(gsl_rng_mt19937);
        /* One process: CUDA does not survive a fork, and compiled modules are shared. */
        srunner_set_fork_status(runner, CK_NOFORK);
        srunner_run_all(runner, CK_ENV);
        failed = srunner_ntests_failed(runner);
        tear_down();
        gsl_rng_free(rng);
    } else {
        printf("skipped: %s\n", error.message);
        skip_count = count;
    }
    srunner_free(runner);
    (void)nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    printf("%d passed, %d failed, %d skipped\n", count - failed - skip_count, failed, skip_count);
    return failed ? EXIT_FAILURE : skip_count == count ? EXIT_SKIPPED : EXIT_SUCCESS;
}
