/* Device memory and compiled kernels for tests. All of it lasts until the test ends. */
#ifndef PIRLS_TEST_GPU_SUPPORT_H
#define PIRLS_TEST_GPU_SUPPORT_H

#include "gpu/driver/module.h"
#include "support/passes.h"

/* NULL if the device has not that much free. */
void *device_memory(size_t bytes);
/* A copy of a host array, `shift` values past an aligned address. */
pirls_array on_device(pirls_array host, int shift);
/* A design of one matrix, like the host one, with its values moved to the device. */
pirls_data *matrix_on_device(const pirls_data *host, int shift);

/* A context whose GPU session was started with the environment variable set to 0. */
pirls_context *context_without(const char *variable);

/* An NVRTC that knows the card: that at PIRLS_OLDEST_NVRTC, if it will do. Without one it skips the
 * test and gives NULL, or fails the test if PIRLS_REQUIRE_NVRTC is set. */
const pirls_nvrtc *find_nvrtc(const pirls_gpu_target *target);
void assert_compiles(const pirls_nvrtc *nvrtc, pirls_gpu_source source,
                     const pirls_gpu_target *target);

/* Gives the context's card a watchdog, and so slow a rate that each launch has one run of rows. */
void assume_watchdog(void);

#endif
