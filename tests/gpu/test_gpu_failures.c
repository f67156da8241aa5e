/* The ways in which the GPU backend fails, and what still works afterwards. */
#define _POSIX_C_SOURCE 200809L
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/gpu_support.h"
#include "support/simulate.h"

static sample small_sample(void) { return sample_draw(sample_pair("binomial", "logit"), 500, 3); }

static pirls_status try_on(const pirls_data *data, const pirls_family *family,
                           pirls_response response, pirls_backend id) {
    pirls_options options = PIRLS_OPTIONS_INIT;
    options.backend = id;
    return try_fit(data, family, response, &options);
}

static pirls_family *family_of(const char *body) {
    return make_spec_family((pirls_spec){.body = body});
}

static pirls_status try_rows(const pirls_family *family) {
    double one = 1, dev = 0;
    return pirls_family_rows(context, family, PIRLS_BACKEND_GPU, PIRLS_FISHER, 1, &one, &one, NULL,
                             &(pirls_rows){.dev = &dev}, &error);
}

static void assert_child_succeeds(pid_t child) {
    int status = -1;
    ck_assert(child > 0 && waitpid(child, &status, 0) == child);
    ck_assert_int_eq(status, 0);
}

TEST(without_a_gpu_the_error_says_why_and_auto_knows) {
    if (pirls_context_probe(context, PIRLS_BACKEND_GPU, &error) == PIRLS_OK) {
        skip("there is a GPU");
        return;
    }
    sample s = small_sample();
    pirls_data *data = make_dense(s.x, s.n, s.p);
    ASSERT_FAILS(pirls_data_upload(context, data, &error), PIRLS_ERROR_NO_GPU, "");
    ASSERT_FAILS(try_on(data, s.family, sample_response(&s), PIRLS_BACKEND_GPU), PIRLS_ERROR_NO_GPU,
                 "");
    ck_assert(
        isinf(pirls_gpu_backend.cost(&(pirls_problem){.context = context, .data = data}).setup));
    ASSERT_OK(try_on(data, s.family, sample_response(&s), PIRLS_BACKEND_AUTO));
}

GPU_TEST(a_device_that_is_not_there_is_refused) {
    ASSERT_OK(pirls_context_set_device(context, 1000, &error));
    ASSERT_FAILS(pirls_context_probe(context, backend, &error), PIRLS_ERROR_NO_GPU, "device 1000");
    ASSERT_OK(pirls_context_set_device(context, 0, &error));
    ASSERT_OK(pirls_context_probe(context, backend, &error));
}

GPU_TEST(host_memory_does_not_pass_for_device_memory) {
    sample s = small_sample();
    pirls_data *data = make_data(s.n);
    pirls_array x = {s.x, s.n * s.p, PIRLS_FLOAT64, PIRLS_DEVICE};
    ASSERT_OK(pirls_data_add_matrix(data, x, s.p, PIRLS_COLUMN_MAJOR, 0, &error));
    pirls_response response = sample_response(&s);
    ASSERT_FAILS(try_on(data, s.family, response, backend), PIRLS_ERROR_ARGUMENT,
                 "`matrix` is marked");
    data = make_dense(s.x, s.n, s.p);
    response.y.memory = PIRLS_DEVICE;
    ASSERT_FAILS(try_on(data, s.family, response, backend), PIRLS_ERROR_ARGUMENT, "`y` is marked");
    ASSERT_OK(try_on(data, s.family, sample_response(&s), backend));
}

GPU_TEST(too_little_device_memory_leaves_the_handles_usable) {
    sample s = small_sample();
    pirls_data *data = make_dense(s.x, s.n, s.p);
    for (int k = 0; k < 2; k++) {
        ASSERT_OK(pirls_context_set_device_memory(context, 1000, &error));
        ASSERT_FAILS(pirls_data_upload(context, data, &error), PIRLS_ERROR_MEMORY, "device memory");
        ASSERT_OK(pirls_context_set_device_memory(context, 0, &error));
        ASSERT_OK(pirls_data_upload(context, data, &error));
        assert_optimal(&s, sample_fit(&s, NULL));
    }
}

GPU_TEST(a_compile_error_quotes_the_line_of_the_body) {
    ASSERT_FAILS(try_rows(family_of("mu = eta_i;\ndev = misspelt * 2;\n"
                                    "grad_eta = w_fisher = w_hessian = w_solver = z_f = z_h = 1;")),
                 PIRLS_ERROR_COMPILE, "dev = misspelt * 2;");
    ASSERT_OK(try_rows(make_family("poisson", NULL)));
}

GPU_TEST(a_forked_child_is_told_why_and_keeps_the_cpu) {
    sample s = small_sample();
    pirls_data *data = NULL;
    ASSERT_OK(pirls_data_create(s.n, &data, &error));
    ASSERT_OK(
        pirls_data_add_matrix(data, doubles(s.x, s.n * s.p), s.p, PIRLS_COLUMN_MAJOR, 0, &error));
    pirls_response response = sample_response(&s);
    ASSERT_OK(try_on(data, s.family, response, backend));
    pid_t child = fork();
    if (child == 0) {
        bool good = try_on(data, s.family, response, backend) == PIRLS_ERROR_NO_GPU &&
                    strstr(error.message, "fork") &&
                    try_on(data, s.family, response, PIRLS_BACKEND_AUTO) == PIRLS_OK;
        pirls_data_destroy(data);
        pirls_context_destroy(context);
        _exit(!good);
    }
    assert_child_succeeds(child);
    ASSERT_OK(try_on(data, s.family, response, backend));
    pirls_data_destroy(data);
}

GPU_TEST(a_kernel_fault_is_an_error_and_the_cpu_goes_on) {
    if (!in_own_process(_i)) return;
    ASSERT_FAILS(try_rows(family_of(
                     "__trap();\n"
                     "mu = dev = grad_eta = w_fisher = w_hessian = w_solver = z_f = z_h = 1;")),
                 PIRLS_ERROR_GPU, "restart");
    sample s = small_sample();
    pirls_data *data = make_dense(s.x, s.n, s.p);
    ASSERT_FAILS(try_on(data, s.family, sample_response(&s), backend), PIRLS_ERROR_GPU, "restart");
    ASSERT_OK(try_on(data, s.family, sample_response(&s), PIRLS_BACKEND_AUTO));
}

/* Only the first pass from this start reaches the trap. */
GPU_TEST(a_fault_inside_a_fit_ends_it) {
    if (!in_own_process(_i)) return;
    pirls_family *family = family_of("#ifdef __CUDA_ARCH__\n"
                                     "if (eta_i == 41.5) __trap();\n"
                                     "#endif\n"
                                     "mu = eta_i;\n"
                                     "z_f = z_h = y_i;\n"
                                     "w_fisher = w_hessian = w_solver = wp;\n"
                                     "grad_eta = wp * (y_i - mu);\n"
                                     "dev = grad_eta * (y_i - mu);");
    sample s = small_sample();
    pirls_data *data = make_dense(s.x, s.n, s.p);
    pirls_options options = make_options();
    ASSERT_OK(try_fit(data, family, sample_response(&s), &options));
    options.start = doubles((double[]){41.5, 0, 0}, 3);
    ASSERT_FAILS(try_fit(data, family, sample_response(&s), &options), PIRLS_ERROR_GPU, "restart");
    options.backend = PIRLS_BACKEND_CPU;
    ASSERT_OK(try_fit(data, family, sample_response(&s), &options));
}
