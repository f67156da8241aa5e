/* CUDA that is missing, mismatched or failing, played by a mock so that no card is needed. */
#include "gpu/driver/api.h"
#include "support/mock_cuda.h"

static const struct {
    int driver, nvrtc;
    const char *lacks, *failing;
    unsigned result;
    pirls_status status;
    const char *text;
} machines[] = {
    {0, 12, NULL, NULL, 0, PIRLS_ERROR_NO_GPU, "no CUDA driver was found"},
    {11, 12, "cuGraphAddKernelNode_v2", NULL, 0, PIRLS_ERROR_NO_GPU, "driver is too old"},
    {12, 12, NULL, "cuInit", PIRLS_CUDA_ERROR_NO_DEVICE, PIRLS_ERROR_NO_GPU, "sees no device"},
    {12, 12, NULL, "cuInit", PIRLS_CUDA_ERROR_STUB_LIBRARY, PIRLS_ERROR_NO_GPU, "stub"},
    {12, 12, NULL, "cuInit", UNKNOWN_ERROR, PIRLS_ERROR_NO_GPU, "does not start"},
    {12, 0, NULL, NULL, 0, PIRLS_ERROR_NO_GPU, "run-time compiler, was not found"},
    {12, 11, NULL, NULL, 0, PIRLS_ERROR_NO_GPU, "run-time compiler, was not found"},
    {12, 13, NULL, NULL, 0, PIRLS_ERROR_NO_GPU, "NVRTC 13 is too new for the driver"},
    {12, 12, NULL, "nvrtcCompileProgram", PIRLS_NVRTC_ERROR_INVALID_OPTION, PIRLS_ERROR_NO_GPU,
     "cannot compile for this card"},
    {12, 12, NULL, "cuDevicePrimaryCtxRetain", PIRLS_CUDA_ERROR_OUT_OF_MEMORY, PIRLS_ERROR_MEMORY,
     "out of device memory"},
    {12, 12, NULL, "cuModuleLoadData", UNKNOWN_ERROR, PIRLS_ERROR_GPU, "loading a kernel"},
    {12, 12, NULL, "cuMemAlloc_v2", PIRLS_CUDA_ERROR_OUT_OF_MEMORY, PIRLS_ERROR_MEMORY,
     "out of device memory"},
    {12, 12, NULL, "cuStreamSynchronize", PIRLS_CUDA_ERROR_ILLEGAL_ADDRESS, PIRLS_ERROR_GPU,
     "unusable for the rest of this process"}};

TEST_IN(an_unusable_gpu_is_explained_and_the_cpu_goes_on, PART_COMMON,
        sizeof machines / sizeof *machines) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = mock_cuda_install();
    mock->driver = machines[_i].driver;
    mock->nvrtc = machines[_i].nvrtc;
    mock->lacks = machines[_i].lacks;
    mock->failing = machines[_i].failing;
    mock->result = machines[_i].result;
    sample s = sample_draw(sample_pair("poisson", "log"), 100, 3);
    pirls_data *data = make_dense(s.x, s.n, s.p);
    pirls_response response = sample_response(&s);
    pirls_options options = make_options();
    options.backend = PIRLS_BACKEND_GPU;
    for (int round = 0; round < 2; round++) {
        pirls_fit *fit = NULL;
        ASSERT_FAILS(pirls_fit_create(context, data, s.family, &response, &options, &fit, &error),
                     machines[_i].status, machines[_i].text);
        assert_optimal(&s, make_fit(data, s.family, response, NULL));
    }
    ck_assert_int_eq(mock->depth, 0);
}

TEST(an_nvrtc_installed_later_is_found) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = mock_cuda_install();
    mock->nvrtc = 0;
    ASSERT_FAILS(pirls_context_probe(context, PIRLS_BACKEND_GPU, &error), PIRLS_ERROR_NO_GPU,
                 "PIRLS_NVRTC");
    mock->nvrtc = 12;
    ASSERT_OK(pirls_context_probe(context, PIRLS_BACKEND_GPU, &error));
}

TEST_IN(each_call_to_the_driver_may_fail, PART_COMMON, 4 * BLIND_JOBS) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = mock_cuda_install();
    backend = PIRLS_BACKEND_GPU;
    int way = _i / BLIND_JOBS;
    bool memory = way > 0;
    mock->result = memory ? PIRLS_CUDA_ERROR_OUT_OF_MEMORY : UNKNOWN_ERROR;
    refuse_each_in_turn(job_make(_i % BLIND_JOBS), way == 3 ? &host_memory : &mock->calls, way == 2,
                        memory ? PIRLS_ERROR_MEMORY : PIRLS_ERROR_GPU);
    ck_assert_int_eq(mock->calls.held, 0);
    ck_assert_int_eq(mock->depth, 0);
}
