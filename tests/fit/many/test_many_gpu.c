/* What is particular to many models on the GPU. */
#include "fit/many/device.h"
#include "support/gpu_support.h"
#include "support/responses.h"

static responses draw_counts(int64_t n, int64_t p, int64_t models) {
    return responses_draw(sample_pair("negative_binomial", "log"), n, p, models);
}

/* The hard model is fetched with all the others, or alone. */
TEST_IN(device_arrays_give_the_same_bits, PART_GPU, 2) {
    int64_t n = 70, models = _i ? 150 : 50;
    responses b = draw_counts(n, 4, models);
    for (int64_t i = 0; i < n; i++) b.y[7 * n + i] = 0;
    b.response.offset = doubles(b.design.x + n, n);
    pirls_many *expected = responses_fit(&b);
    ck_assert_int_eq(pirls_many_outcome(expected, 7), PIRLS_SEPARATION);
    b.data = matrix_on_device(b.data, 1);
    b.response.y = on_device(b.response.y, 1);
    b.response.offset = on_device(b.response.offset, 0);
    assert_same_bits(&b, responses_fit(&b), expected);
}

TEST_IN(cards_without_tensor_cores_agree, PART_GPU, 2) {
    responses b = draw_counts(150, _i ? 32 : 10, 20);
    pirls_many *many = NULL;
    ASSERT_OK(pirls_fit_many(context_without("PIRLS_TENSOR"), b.data, b.design.family, &b.response,
                             b.models, &b.options, &many, &error));
    assert_equals_single_fits(&b, many, 1e-8);
    pirls_many_destroy(many);
}

/* The full solver would hide a kernel that gave up on everything. */
TEST_IN(easy_models_never_reach_the_full_solver, PART_CPU | PART_GPU, 3) {
    responses b = draw_counts(200, 10, 50);
    pirls_context *own =
        _i == 2 && backend == PIRLS_BACKEND_GPU ? context_without("PIRLS_TENSOR") : context;
    if (_i == 1) ASSERT_OK(pirls_family_set_param(b.design.family, "theta", NAN, &error));
    pirls_many_call call = {.problem = {own, b.data, b.design.family, PIRLS_OBSERVED, b.response},
                            .error = &error,
                            .rows = 200,
                            .models = b.models,
                            .p = 10,
                            .many = pirls_many_allocate(b.models, 10)};
    ASSERT_OK(pirls_many_read(&call, &b.options));
    if (backend == PIRLS_BACKEND_CPU) ASSERT_OK(pirls_many_expand(&call));
    ASSERT_OK(backend == PIRLS_BACKEND_CPU ? pirls_many_fit_small(&call)
                                           : pirls_gpu_fit_small(&call));
    ck_assert_int_eq(call.done, b.models);
    pirls_many_destroy(call.many);
    pirls_free(call.x);
}

TEST_IN(a_memory_limit_changes_no_bit, PART_GPU, 2) {
    int64_t n = 70, models = 21;
    responses b = draw_counts(n, 4, models);
    double *thetas = DOUBLES(models);
    for (int64_t m = 0; m < models; m++) thetas[m] = 1 + (double)m;
    b.options.params = doubles(thetas, models);
    b.options.layout = _i ? PIRLS_ROW_MAJOR : PIRLS_COLUMN_MAJOR;
    b.response.offset = doubles(b.design.x + n, n);
    b.response.weights = on_device(b.response.y, 0);
    pirls_many *expected = responses_fit(&b);
    ASSERT_OK(pirls_context_set_device_memory(context, 6 * n * (int64_t)sizeof(double), &error));
    assert_same_bits(&b, responses_fit(&b), expected);
}
