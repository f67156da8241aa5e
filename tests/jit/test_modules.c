/* Custom families compiled for the host: their results, the caches and the compiler. */
#define _XOPEN_SOURCE 700
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "jit/compiler.h"
#include "support/mock_cuda.h"
#include "support/pairs.h"

enum { ROWS = 200 };

/* Every output of the host code, end to end. */
static double *all_outputs(const pirls_family *family, const row_set *rows) {
    const pirls_host_code *code = host_code(family, PIRLS_OBSERVED, true);
    const double *params = pirls_family_params(family);
    double(*all)[ROWS] = scratch(12, sizeof *all);
    pirls_rows out = {all[0], all[1], all[2], all[3], all[4], all[5], all[6], all[7], NULL};
    pirls_totals totals = {0};
    pirls_host_rows(code, params, ROWS, rows->eta, rows->y, rows->wp, &out);
    pirls_host_start(code, params, ROWS, rows->y, rows->wp, all[8]);
    pirls_host_terms(code, params, &(pirls_stage){.weight = PIRLS_WEIGHT_SOLVER}, ROWS, rows->eta,
                     rows->y, rows->wp, all[9], all[10], &totals);
    for (int part = PIRLS_LIKELIHOOD_SATURATED; part <= PIRLS_LIKELIHOOD_THETA; part += 2)
        pirls_host_likelihood(code, params, part, 0.7, ROWS, rows->eta, rows->y, rows->wp, all[11]);
    all[11][3] = totals.deviance, all[11][4] = totals.pearson, all[11][5] = totals.flags;
    return all[0];
}

TEST_IN(a_generated_builtin_has_the_bits_of_the_builtin, PART_CPU, 4) {
    static const int pairs[][2] = {{2, 2}, {8, 1}, {4, 5}, {14, 9}};
    const pirls_family *builtin = make_pair(pairs[_i][0], pairs[_i][1]);
    row_set rows = draw_rows(builtin, ROWS);
    for (int i = 0; _i == 0 && i < ROWS / 2; i++) rows.y[i] = round(rows.y[i]);
    const double *expected = all_outputs(builtin, &rows),
                 *values = all_outputs(make_spec_family((pirls_spec){.builtin = builtin}), &rows);
    for (int k = 0; k < 12 * ROWS; k++)
        if (values[k] != expected[k]) ASSERT_NEAR(values[k], expected[k], 0);
}

BACKEND_TEST(the_body_of_a_builtin_works_as_a_custom_one) {
    const pirls_family *builtin = make_pair(1, 5);
    const pirls_family *restated =
        make_spec_family((pirls_spec){.body = pirls_family_body(builtin),
                                      .param_count = 2,
                                      .param_names = (const char *[]){"sigma", "nu"},
                                      .param_values = (double[]){0.7, 4}});
    pirls_row expected = run_row(builtin, 0.3, 2), row = run_row(restated, 0.3, 2);
    ck_assert(row.dev == expected.dev && row.grad_eta == expected.grad_eta &&
              row.w_hessian == expected.w_hessian);
}

/* A family that no other test has compiled, whose every output is `value`. */
static pirls_family *constant_family(int value) {
    char body[128];
    (void)snprintf(body, sizeof body,
                   "mu = grad_eta = w_fisher = w_hessian = w_solver = z_f = z_h = dev = %d;",
                   value);
    return make_spec_family((pirls_spec){.spec_id = "reused", .body = body});
}

static pirls_status evaluate(pirls_context *own, const pirls_family *family, double *mu,
                             pirls_error *problem) {
    double one = 1;
    return pirls_family_rows(own, family, PIRLS_BACKEND_REFERENCE, PIRLS_FISHER, 1, &one, &one,
                             NULL, &(pirls_rows){.mu = mu}, problem);
}

static void close_workshop(void *shop) { pirls_workshop_close(shop); }

static pirls_workshop *make_workshop(void) {
    pirls_workshop *shop = scratch(1, sizeof *shop);
    ASSERT_OK(pirls_workshop_open(shop, &error));
    defer(close_workshop, shop);
    return shop;
}

TEST(a_missing_compiler_or_folder_is_an_error_that_passes) {
    const pirls_family *family = constant_family(101);
    const pirls_workshop *shop = make_workshop();
    char *compiler = scratch(PIRLS_PATH_SIZE, 1);
    (void)snprintf(compiler, PIRLS_PATH_SIZE, "%s", pirls_compiler_command());
    double mu = 0;
    set_variable("TMPDIR", shop->source);
    ASSERT_FAILS(evaluate(context, family, &mu, &error), PIRLS_ERROR_COMPILE, "TMPDIR");
    set_variable("TMPDIR", shop->folder);
    set_variable("PIRLS_CC", shop->source);
    ASSERT_FAILS(evaluate(context, family, &mu, &error), PIRLS_ERROR_COMPILE, "needs a C compiler");
    ASSERT_OK(evaluate(context, make_family("poisson", NULL), &mu, &error));
    set_variable("PIRLS_CC", "false");
    ASSERT_FAILS(evaluate(context, family, &mu, &error), PIRLS_ERROR_COMPILE, "false failed");
    set_variable("PIRLS_CC", compiler);
    ASSERT_OK(evaluate(context, family, &mu, &error));
    ck_assert(mu == 101);
    ck_assert_msg(rmdir(shop->folder) == 0, "temporary files were left behind");
}

/* The compiler is a script that notes each compilation, and a forked child does the first. */
TEST(a_second_process_finds_the_module_on_disk) {
    const pirls_workshop *shop = make_workshop();
    char text[3 * PIRLS_PATH_SIZE];
    (void)snprintf(text, sizeof text, "[ $1 = --version ] || printf . >>'%s'\nexec %s \"$@\"\n",
                   shop->log, pirls_compiler_command());
    ASSERT_OK(pirls_file_write(shop->source, text, strlen(text), &error));
    (void)snprintf(text, sizeof text, "sh %s", shop->source);
    set_variable("PIRLS_CC", text);

    const pirls_family *family = constant_family(102);
    double mu = 0;
    pid_t child = fork();
    if (child == 0) _exit(evaluate(context, family, &mu, NULL));
    int status = -1;
    ck_assert(waitpid(child, &status, 0) == child && status == 0);
    ASSERT_OK(evaluate(context, family, &mu, &error));
    ck_assert(mu == 102);
    ASSERT_OK(pirls_context_set_cache(context, "", &error));
    ASSERT_OK(evaluate(context, constant_family(102), &mu, &error));
    ASSERT_OK(evaluate(context, constant_family(103), &mu, &error));
    ck_assert(mu == 103);
    size_t compilations = 0;
    pirls_free(pirls_file_read(shop->log, &compilations));
    ck_assert_uint_eq(compilations, 2);
}

TEST(a_warm_cache_needs_no_compiler_and_no_folder_that_may_run_programs) {
    double mu = 0;
    for (int value = 106; value < 108; value++) {
        pid_t child = fork();
        folders_are_noexec = child == 0;
        if (child == 0) _exit(evaluate(context, constant_family(value), &mu, NULL));
        int status = -1;
        ck_assert(waitpid(child, &status, 0) == child && status == 0);
    }
    set_variable("PIRLS_CC", "false");
    for (int value = 106; value < 108; value++) {
        folders_are_noexec = true;
        pirls_status status = evaluate(context, constant_family(value), &mu, &error);
        folders_are_noexec = false;
        ASSERT_OK(status);
        ck_assert(mu == value);
    }
}

typedef struct racer {
    pthread_t thread;
    const pirls_family *family;
    double mu;
} racer;

static void *race(void *handle) {
    racer *self = handle;
    pirls_context *own = NULL;
    if (pirls_context_create(&own, NULL) == PIRLS_OK &&
        pirls_context_set_cache(own, "", NULL) == PIRLS_OK)
        (void)evaluate(own, self->family, &self->mu, NULL);
    pirls_context_destroy(own);
    return NULL;
}

TEST(threads_may_compile_at_once) {
    racer racers[3] = {{.family = constant_family(104)}, {.family = constant_family(105)}};
    racers[2].family = racers[0].family;
    for (int k = 0; k < 3; k++)
        ck_assert_int_eq(pthread_create(&racers[k].thread, NULL, race, &racers[k]), 0);
    for (int k = 0; k < 3; k++) pthread_join(racers[k].thread, NULL);
    ck_assert(racers[0].mu == 104 && racers[1].mu == 105 && racers[2].mu == 104);
}
