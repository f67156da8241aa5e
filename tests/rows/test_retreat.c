/* Under auto, the CPU finishes any kind of work on which the card fails. */
#include <string.h>

#include "base/error.h"
#include "gpu/driver/api.h"
#include "support/job_work.h"
#include "support/joints.h"
#include "support/mock_cuda.h"
#include "support/passes.h"

static pirls_backend_table card;

/* Auto takes a card on which nothing costs anything. */
static pirls_cost no_cost(const pirls_problem *problem) {
    (void)problem;
    return (pirls_cost){.gram_pass = 0x1p-40, .gradient_pass = 0x1p-40};
}

/* The jobs that make fits, predictions, sandwiches, paths and streams. */
static const int chosen[] = {0, 1, 3, 4, 6, 7, 8, 10, 11, 12, 15, 19};
enum { CHOSEN = sizeof chosen / sizeof *chosen };

static void assert_finished(const job *job, double expected) {
    attempt a = {0};
    ASSERT_OK(pirls_context_create(&a.context, &error));
    a.context->card = &card;
    ck_assert_msg(job_run(job, &a) == PIRLS_OK, "%s: %s", job_name(job), a.error.message);
    ASSERT_NEAR(a.answer, expected, 1e-6 * fabs(expected));
    attempt_close(&a);
}

/* ---- The real backend, on a driver that fails from the start ---- */

static const struct {
    const char *failing;
    unsigned result;
    const char *reason;
} failures[] = {{"nvrtcCompileProgram", PIRLS_NVRTC_ERROR_COMPILATION, "NVRTC 12.1 failed"},
                {"cuLaunchKernel", PIRLS_CUDA_ERROR_LAUNCH_TIMEOUT, "watchdog"},
                {"cuLaunchKernel", 701, "failed while running a kernel"},
                {"cuMemHostAlloc", PIRLS_CUDA_ERROR_OUT_OF_MEMORY, "memory"}};

TEST_IN(the_cpu_does_the_work_of_a_failing_driver, PART_COMMON,
        sizeof failures / sizeof *failures) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = mock_cuda_install();
    mock->failing = failures[_i].failing;
    mock->result = failures[_i].result;
    set_variable("PIRLS_GRAPH", "0");
    card = pirls_gpu_backend;
    card.cost = no_cost;
    for (int k = 0; k < CHOSEN; k++) {
        const job *job = job_make(chosen[k]);
        assert_finished(job, job_answer(job));
    }
    context->card = &card;
    const joint_sample s = joint_draw(WEIBULL, 200, "1 C2", NULL);
    const pirls_fit *fit = make_fit(s.data, s.family, s.response, NULL);
    ck_assert_int_eq(pirls_fit_backend(fit), PIRLS_BACKEND_CPU);
    ck_assert_int_eq(pirls_fit_outcome(fit), PIRLS_CONVERGED);
    ck_assert_msg(strstr(pirls_fit_backend_reason(fit), failures[_i].reason), "%s",
                  pirls_fit_backend_reason(fit));
    ck_assert_int_eq(mock->depth, 0);
}

/* ---- The CPU's own functions in the card's place, which fail from some call on ---- */

static meter calls;

#define MAY_FAIL(failure)                                                                          \
    if (meter_refuses(&calls))                                                                     \
    return PIRLS_FAIL(failure, PIRLS_ERROR_GPU, "the card failed. Fix: use another.")

static pirls_status card_open(pirls_problem *problem, pirls_error *failure) {
    MAY_FAIL(failure);
    return pirls_cpu_backend.open(problem, failure);
}

static pirls_status card_answer(pirls_problem *problem, const pirls_request *request,
                                pirls_reply *reply, pirls_error *failure) {
    MAY_FAIL(failure);
    return pirls_cpu_backend.answer(problem, request, reply, failure);
}

static pirls_status card_predict(pirls_problem *problem, const double *beta, const pirls_root *root,
                                 int64_t first, int64_t count, double *eta, double *square,
                                 pirls_error *failure) {
    MAY_FAIL(failure);
    return pirls_cpu_backend.predict(problem, beta, root, first, count, eta, square, failure);
}

static pirls_status card_rows(pirls_context *owner, const pirls_family *family,
                              pirls_curvature curvature, const double *params, int64_t count,
                              const double *eta, const double *y, const double *weights,
                              const pirls_rows *out, pirls_error *failure) {
    MAY_FAIL(failure);
    return pirls_cpu_backend.rows(owner, family, curvature, params, count, eta, y, weights, out,
                                  failure);
}

static pirls_status card_room(pirls_context *owner, size_t bytes, void **memory,
                              pirls_error *failure) {
    (void)owner;
    MAY_FAIL(failure);
    *memory = scratch(1, bytes + 1);
    return PIRLS_OK;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it has the type of the table's member */
static pirls_status card_clusters(pirls_problem *problem, const pirls_request *request,
                                  pirls_array labels, double *lines, bool *done,
                                  pirls_error *failure) {
    (void)problem, (void)request, (void)labels, (void)lines;
    MAY_FAIL(failure);
    *done = false;
    return PIRLS_OK;
}

static void install_card(void) {
    card = pirls_cpu_backend;
    card.id = PIRLS_BACKEND_GPU;
    card.cost = no_cost;
    card.open = card_open;
    card.answer = card_answer;
    card.predict = card_predict;
    card.rows = card_rows;
    card.room = card_room;
    card.clusters = card_clusters;
    meter_arm(&calls, 0, 0);
}

/* A quick run tries about forty of a long job's calls. */
static int64_t step_for(int64_t count) { return is_thorough() ? 1 : 1 + count / 40; }

TEST_IN(the_cpu_takes_over_at_any_call, PART_COMMON, CHOSEN) {
    const job *job = job_make(chosen[_i]);
    double expected = job_answer(job);
    install_card();
    assert_finished(job, expected);
    int64_t count = calls.requests;
    ck_assert(count > 0 || job->work == fit_many);
    for (int64_t k = count; k > 0; k -= step_for(count)) {
        meter_arm(&calls, k, INT64_MAX);
        assert_finished(job, expected);
    }
}

TEST_IN(the_cpu_takes_over_several_predictors_at_any_call, PART_COMMON, JOINT_KINDS) {
    const joint_sample s = joint_draw(_i, 300, _i == ORDINAL ? "C2" : "1 C2", NULL);
    install_card();
    context->card = &card;
    const pirls_fit *expected = make_fit(s.data, s.family, s.response, NULL);
    ck_assert_int_eq(pirls_fit_backend(expected), PIRLS_BACKEND_GPU);
    for (int64_t count = calls.requests, k = count; k > 0; k -= step_for(count)) {
        meter_arm(&calls, k, INT64_MAX);
        const pirls_fit *fit = make_fit(s.data, s.family, s.response, NULL);
        ck_assert_int_eq(pirls_fit_backend(fit), PIRLS_BACKEND_CPU);
        ck_assert_str_eq(pirls_fit_backend_reason(fit), "the GPU is not usable: the card failed");
        assert_same_fit(fit, expected, 1e-7);
    }
}

/* The card answers requests, but its products with X'WX find no driver. */
TEST(the_cpu_takes_over_conjugate_gradients) {
    if (!in_own_process(_i)) return;
    mock_cuda_install()->driver = 0;
    sample s = sample_draw(sample_pair("poisson", "log"), 200, 3);
    const pirls_fitted fitted = {.data = make_dense(s.x, s.n, s.p),
                                 .response = sample_response(&s)};
    pirls_options options = PIRLS_OPTIONS_INIT;
    options.method = PIRLS_METHOD_ITERATIVE;
    options.diagonal_penalty = doubles((double[]){1, 1, 1}, 3);
    pirls_fitted on[] = {fitted, fitted};
    double variance[2];
    for (int k = 0; k < 2; k++) {
        if (k) install_card(), context->card = &card;
        on[k].fit = make_fit(fitted.data, s.family, fitted.response, &options);
        ASSERT_OK(pirls_fit_solve_covariance(context, on + k, s.family, PIRLS_BACKEND_AUTO,
                                             PIRLS_COVARIANCE_SCALED, (int64_t[]){1}, 1,
                                             variance + k, &error));
    }
    ck_assert_int_eq(pirls_fit_backend(on[1].fit), PIRLS_BACKEND_CPU);
    ck_assert_ptr_nonnull(strstr(pirls_fit_backend_reason(on[1].fit), "not usable"));
    ck_assert(pirls_fit_coef(on[0].fit)[1] == pirls_fit_coef(on[1].fit)[1]);
    ck_assert(variance[0] > 0 && variance[0] == variance[1]);
}

static pirls_status read_once(int64_t index, pirls_batch *batch, void *rows, pirls_error *failure) {
    (void)failure;
    if (index == 0) *batch = *(const pirls_batch *)rows;
    return PIRLS_OK;
}

TEST(a_stream_that_leaves_the_card_says_why) {
    sample s = sample_draw(sample_pair("poisson", "log"), 200, 3);
    pirls_batch rows = {.data = make_dense(s.x, s.n, s.p), .response = sample_response(&s)};
    install_card();
    context->card = &card;
    for (int64_t k = 0; k < 7; k++) {
        meter_arm(&calls, k, k);
        pirls_fit *fit = NULL;
        ASSERT_OK(pirls_fit_from_source(context, read_once, &rows, s.family, NULL, &fit, &error));
        ck_assert_int_eq(pirls_fit_backend(fit), k ? PIRLS_BACKEND_CPU : PIRLS_BACKEND_GPU);
        ck_assert((strstr(pirls_fit_backend_reason(fit), "the card failed") != NULL) == (k > 0));
        pirls_fit_destroy(fit);
    }
}
