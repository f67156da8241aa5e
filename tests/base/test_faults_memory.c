/* Host and device memory: running out of them, and not hoarding them. */
#include "gpu/driver/api.h"
#include "support/faults.h"
#include "support/specs.h"

static meter device_memory;
static pirls_driver real;

static unsigned allocate(pirls_cu_address *address, size_t bytes) {
    if (meter_refuses(&device_memory)) return PIRLS_CUDA_ERROR_OUT_OF_MEMORY;
    device_memory.held++;
    return real.cuMemAlloc(address, bytes);
}

static unsigned pin(void **memory, size_t bytes, unsigned flags) {
    if (meter_refuses(&device_memory)) return PIRLS_CUDA_ERROR_OUT_OF_MEMORY;
    device_memory.held++;
    return real.cuMemHostAlloc(memory, bytes, flags);
}

static unsigned release(pirls_cu_address address) {
    device_memory.held--;
    return real.cuMemFree(address);
}

static unsigned unpin(void *memory) {
    device_memory.held--;
    return real.cuMemFreeHost(memory);
}

static void restore_driver(void *driver) { *(pirls_driver *)driver = real; }

/* Puts the meter between the library and the driver, until the test ends. */
static void watch_device_memory(void) {
    const pirls_driver *loaded = NULL;
    ASSERT_OK(pirls_driver_load(&loaded, &error));
    pirls_driver *driver = (pirls_driver *)loaded;
    real = *driver;
    defer(restore_driver, driver);
    driver->cuMemAlloc = allocate;
    driver->cuMemHostAlloc = pin;
    driver->cuMemFree = release;
    driver->cuMemFreeHost = unpin;
    meter_arm(&device_memory, 0, 0);
}

JOB_TEST(each_host_allocation_may_fail) {
    refuse_each_in_turn(job_make(_i), &host_memory, false, PIRLS_ERROR_MEMORY);
}

TEST_IN(host_memory_may_run_out_for_good, PART_CPU, JOBS) {
    refuse_each_in_turn(job_make(_i), &host_memory, true, PIRLS_ERROR_MEMORY);
}

TEST_IN(each_device_allocation_may_fail, PART_GPU, JOBS_ON_GPU) {
    watch_device_memory();
    refuse_each_in_turn(job_make(_i), &device_memory, false, PIRLS_ERROR_MEMORY);
}

/* Code is kept once it is loaded, so only the first use of a family comes this way. */
CPU_TEST(each_allocation_of_a_first_compilation_may_fail) {
    sample s = sample_draw(sample_pair("gaussian", "identity"), 20, 2);
    pirls_family *family =
        make_spec_family(expression_spec("eta", "(y - mu)^2 + 0.125 * (y - eta)^2", NULL));
    pirls_data *data = make_dense(s.x, s.n, s.p);
    pirls_response response = sample_response(&s);
    pirls_fit *expected = sample_fit(&s, NULL), *fit = NULL;
    watch_host_memory();
    for (int64_t k = 1; !fit; k++) {
        meter_arm(&host_memory, k, k);
        pirls_status status =
            pirls_fit_create(context, data, family, &response, NULL, &fit, &error);
        if (!fit) ASSERT_FAILS(status, PIRLS_ERROR_MEMORY, "host memory");
    }
    ASSERT_NEAR(pirls_fit_coef(fit)[1], pirls_fit_coef(expected)[1], 1e-10);
    pirls_fit_destroy(fit);
}

/* Every other fit has a new design. A buffer that grew would show as a request. */
TEST_IN(ten_thousand_fits_leave_memory_flat, PART_CPU | PART_GPU, 1) {
    sample s = sample_draw(sample_pair("poisson", "log"), 60, 4);
    pirls_response response = sample_response(&s);
    pirls_options options = make_options();
    pirls_data *kept = make_dense(s.x, s.n, s.p);
    watch_host_memory();
    if (backend == PIRLS_BACKEND_GPU) watch_device_memory();
    int64_t first[4] = {0};
    for (int round = 0; round <= 100; round++) {
        meter_arm(&host_memory, 0, 0);
        meter_arm(&device_memory, 0, 0);
        pirls_data *fresh = NULL;
        ASSERT_OK(pirls_data_create(s.n, &fresh, &error));
        ASSERT_OK(pirls_data_add_matrix(fresh, doubles(s.x, s.n * s.p), s.p, PIRLS_COLUMN_MAJOR, 0,
                                        &error));
        for (int k = 0; k < 100; k++) {
            pirls_fit *fit = NULL;
            s.y[k % s.n] = (k + round) % 7;
            ASSERT_OK(pirls_fit_create(context, k % 2 ? fresh : kept, s.family, &response, &options,
                                       &fit, &error));
            pirls_fit_destroy(fit);
        }
        pirls_data_destroy(fresh);
        int64_t now[4] = {host_memory.held, device_memory.held, host_memory.requests,
                          device_memory.requests};
        for (int k = 0; k < 4; k++) {
            if (round == 1) first[k] = now[k];
            if (round > 1) ck_assert_int_le(now[k], first[k]);
        }
    }
}
