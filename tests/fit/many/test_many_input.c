/* pirls_fit_many's errors, progress and choice of backend. */
#include <threads.h>

#include "gpu/driver/api.h"
#include "support/responses.h"

enum { N = 60, P = 4, MODELS = 40 };

static responses draw(void) {
    return responses_draw(sample_pair("negative_binomial", "log"), N, P, MODELS);
}

#define ASSERT_REFUSED(b, status, text)                                                            \
    ASSERT_FAILS(responses_try(b, &(pirls_many *){0}), status, text)

BACKEND_LOOP(a_bad_value_names_its_row_and_first_model, 5) {
    static const struct {
        int array;
        double value;
        const char *text;
    } cases[] = {{0, NAN, "row 17, column 21: the response is NaN"},
                 {0, -1, "row 17, column 21: the response -1 is outside"},
                 {1, -2, "row 17, column 21: the weight is negative"},
                 {1, NAN, "row 17, column 21: the weight is NaN"},
                 {2, INFINITY, "row 17, column 21: the offset is infinite"}};
    responses b = draw();
    double *arrays[] = {b.y, DOUBLES(b.response.y.length), DOUBLES(b.response.y.length)};
    for (int k = 0; k < N * MODELS; k++) arrays[1][k] = 1;
    b.response.weights = doubles(arrays[1], b.response.y.length);
    b.response.offset = doubles(arrays[2], b.response.y.length);
    for (int m = 21; m < 38; m++) arrays[cases[_i].array][m * N + 38 - m] = cases[_i].value;
    ASSERT_REFUSED(&b, PIRLS_ERROR_DATA, cases[_i].text);
    ck_assert(error.row == 17 && error.column == 21);
}

BACKEND_TEST(bad_designs_and_weights_are_errors) {
    responses b = draw();
    b.response.weights = doubles(DOUBLES(N), N);
    ASSERT_REFUSED(&b, PIRLS_ERROR_DATA, "every weight is zero");
    b = draw();
    b.design.x[2 * N + 5] = NAN;
    ASSERT_REFUSED(&b, PIRLS_ERROR_DATA, "row 5, column 2: the design holds NaN");
}

TEST(wrong_sizes_are_errors) {
    const responses good = draw();
    responses b = good;
    b.models = 0;
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "0 models");
    b.models = INT64_MAX;
    ASSERT_REFUSED(&b, PIRLS_ERROR_LIMIT, "models were asked for");
    b.models = MODELS - 1;
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "`y` has 2400 values, for 60 rows and 39 models");
    b = good;
    b.response.offset = doubles(b.y, N + 1);
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "`offset` has 61 values");
    b = good;
    b.options.params = doubles(b.y, 1);
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "params");
    b = good;
    b.options.penalty = doubles(b.y, P);
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "penalty");
}

TEST(wrong_options_are_errors) {
    const responses good = draw();
    responses b = good;
    b.options.size = 0;
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "PIRLS_MANY_OPTIONS_INIT");
    b = good;
    b.options.tolerance = -1;
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "tolerance");
    b = good;
    double *params = DOUBLES(MODELS);
    for (int m = 0; m < MODELS; m++) params[m] = m == 7 ? -1 : 1;
    b.options.params = doubles(params, MODELS);
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "column 7: `theta`");
    params[7] = 1e200;
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "column 7: `theta`");
    b = good;
    b.design.family = make_family("tweedie", NULL);
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "`power` of the tweedie family is not set");
    b = good;
    b.response.y.memory = PIRLS_DEVICE;
    b.options.backend = PIRLS_BACKEND_CPU;
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "cannot read device memory");
    b = good;
    b.data = NULL;
    ASSERT_REFUSED(&b, PIRLS_ERROR_ARGUMENT, "`data` is NULL");
    ck_assert(pirls_many_count(NULL) == 0 && !pirls_many_coef(NULL));
}

typedef struct listener {
    int64_t calls, done, cancel_from;
} listener;

static int hear(const pirls_progress *progress, void *user) {
    listener *heard = user;
    ck_assert_int_ge(progress->iterations, heard->done);
    heard->done = progress->iterations;
    /* Long enough for the next report to be due at once. */
    if (heard->calls == 0) (void)thrd_sleep(&(struct timespec){.tv_nsec = 110000000}, NULL);
    return ++heard->calls >= heard->cancel_from;
}

BACKEND_TEST(progress_counts_models_and_can_cancel) {
    responses b = draw();
    listener heard = {.cancel_from = INT64_MAX};
    ASSERT_OK(pirls_context_set_threads(context, 1, &error));
    b.options.progress = hear;
    b.options.user = &heard;
    pirls_many *expected = responses_fit(&b);
    ck_assert_int_eq(heard.done, MODELS);
    for (int64_t call = 1; call <= 2; call++) {
        heard = (listener){.cancel_from = call};
        ASSERT_REFUSED(&b, PIRLS_ERROR_CANCELLED, "cancelled");
        ck_assert_int_eq(heard.calls, call);
        ck_assert_int_lt(heard.done, MODELS);
    }
    b.options.progress = NULL;
    assert_same_bits(&b, responses_fit(&b), expected);
}

TEST(small_work_leaves_cuda_alone) {
    responses b = draw();
    pirls_cuda_state before = pirls_cuda_status();
    pirls_many *many = NULL;
    ASSERT_OK(
        pirls_fit_many(context, b.data, b.design.family, &b.response, MODELS, NULL, &many, &error));
    ck_assert_int_eq(pirls_cuda_status(), before);
    if (before != PIRLS_CUDA_STARTED) ck_assert_int_eq(pirls_many_backend(many), PIRLS_BACKEND_CPU);
    pirls_many_destroy(many);
}
