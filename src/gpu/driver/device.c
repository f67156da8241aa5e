#include "gpu/driver/device.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/error.h"
#include "base/memory.h"

enum { TURING = 75, PORTABLE_CLUSTER = 8 };

const pirls_gpu_target pirls_gpu_h100 = {.architecture = 90,
                                         .processors = 132,
                                         .shared_bytes = 227 << 10,
                                         .tensor = true,
                                         .cluster = PORTABLE_CLUSTER,
                                         .clock = 1.98e9,
                                         .bandwidth = 3.35e12,
                                         .single_rate = 6.69e13,
                                         .double_ratio = 2};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pirls_gpu_device devices[PIRLS_MAX_DEVICES];
static atomic_bool started[PIRLS_MAX_DEVICES];

bool pirls_gpu_switched_off(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "0") == 0;
}

static const char *describe(const pirls_gpu_device *device, unsigned result) {
    const char *reason = NULL;
    device->driver->cuGetErrorString(result, &reason);
    return reason ? reason : "no reason given";
}

/* The codes between these are of calls that were refused, which leave CUDA sound. */
static bool is_fault(unsigned result) {
    return result == PIRLS_CUDA_ERROR_ILLEGAL_ADDRESS || result == PIRLS_CUDA_ERROR_ASSERT ||
           (result >= PIRLS_CUDA_ERROR_HARDWARE_STACK_ERROR &&
            result <= PIRLS_CUDA_ERROR_LAUNCH_FAILED);
}

pirls_status pirls_gpu_check(const pirls_gpu_device *device, unsigned result, const char *doing,
                             pirls_error *error) {
    if (!result) return PIRLS_OK;
    if (result == PIRLS_CUDA_ERROR_OUT_OF_MEMORY)
        return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                          "out of device memory while %s. Fix: free some memory on the GPU, or use "
                          "the cpu backend.",
                          doing);
    if (result == PIRLS_CUDA_ERROR_LAUNCH_TIMEOUT)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_GPU,
            "the display's watchdog killed a kernel that ran too long (error %u), and "
            "CUDA is unusable for the rest of this process. Fix: restart, and use a "
            "card that drives no display, or go on with the cpu backend.",
            result);
    if (is_fault(result))
        return PIRLS_FAIL(
            error, PIRLS_ERROR_GPU,
            "a kernel faulted (%s, error %u), and CUDA is unusable for the rest of "
            "this process. Fix: check any custom family's body and that device arrays "
            "are still allocated, then restart, or go on with the cpu backend.",
            describe(device, result), result);
    return PIRLS_FAIL(error, PIRLS_ERROR_GPU,
                      "the GPU failed while %s (%s, error %u). Fix: check nvidia-smi, or use the "
                      "cpu backend.",
                      doing, describe(device, result), result);
}

static unsigned read_target(const pirls_driver *driver, int handle, pirls_gpu_target *target) {
    int major = 0, minor = 0, watchdog = 0, clusters = 0, kilohertz = 0, memory_kilohertz = 0,
        bus_bits = 0;
    const struct {
        int *value;
        unsigned attribute;
    } wanted[] = {
        {&major, PIRLS_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
        {&minor, PIRLS_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
        {&watchdog, PIRLS_CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT},
        {&clusters, PIRLS_CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH},
        {&kilohertz, PIRLS_CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
        {&memory_kilohertz, PIRLS_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
        {&bus_bits, PIRLS_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
        {&target->double_ratio, PIRLS_CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO},
        {&target->processors, PIRLS_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
        {&target->shared_bytes, PIRLS_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN}};
    unsigned result = 0;
    for (size_t k = 0; k < sizeof wanted / sizeof *wanted && !result; k++)
        result = driver->cuDeviceGetAttribute(wanted[k].value, wanted[k].attribute, handle);
    target->architecture = 10 * major + minor;
    /* Other cards accept the instruction, but have no FP64 hardware behind it to speak of. */
    target->tensor = major >= 8 && major <= 10 && minor == 0;
    target->watchdog = watchdog;
    target->cluster = clusters && major >= 9 ? PORTABLE_CLUSTER : 1;
    target->clock = 1e3 * kilohertz;
    /* Memory moves a bit on each edge of its clock, and a fused multiply-add counts as two. */
    target->bandwidth = 2e3 * memory_kilohertz * bus_bits / 8;
    target->single_rate =
        2 * target->clock * target->processors * (target->architecture > 80 ? 128 : 64);
    return result;
}

/* A card that NVRTC does not know gets PTX for the newest generation that it does know. */
static pirls_status suit_compiler(const pirls_nvrtc *nvrtc, pirls_gpu_target *target,
                                  pirls_error *error) {
    /* Clusters exchange values by st.async, which came with CUDA 12.1. */
    if (nvrtc->major == 12 && nvrtc->minor == 0) target->cluster = 1;
    int count = 0, best = 0;
    nvrtc->nvrtcGetNumSupportedArchs(&count);
    int *known = pirls_alloc_zeros(count + 1, sizeof *known);
    if (!known) return PIRLS_FAIL_MEMORY(error);
    nvrtc->nvrtcGetSupportedArchs(known);
    for (int k = 0; k < count && known[k] <= target->architecture; k++)
        if (known[k] == target->architecture || known[k] % 10 == 0) best = known[k];
    pirls_free(known);
    target->ptx = best >= TURING && best < target->architecture;
    if (target->ptx) target->architecture = best;
    return PIRLS_OK;
}

static pirls_status start(pirls_gpu_device *device, pirls_error *error) {
    const pirls_driver *driver = device->driver;
    int handle = 0;
    unsigned result = driver->cuDeviceGet(&handle, device->ordinal);
    if (!result) result = read_target(driver, handle, &device->target);
    PIRLS_TRY(pirls_gpu_check(device, result, "starting", error));
    if (device->target.architecture < TURING)
        return PIRLS_FAIL(error, PIRLS_ERROR_NO_GPU,
                          "CUDA device %d is an sm_%d, which is older than Turing (sm_%d). Fix: "
                          "choose a newer card, or use the cpu backend.",
                          device->ordinal, device->target.architecture, TURING);
    PIRLS_TRY(pirls_nvrtc_load(driver->version / 1000, &device->nvrtc, error));
    PIRLS_TRY(suit_compiler(device->nvrtc, &device->target, error));
    return pirls_gpu_check(device, driver->cuDevicePrimaryCtxRetain(&device->context, handle),
                           "starting", error);
}

pirls_status pirls_gpu_device_get(int64_t ordinal, const pirls_gpu_device **device,
                                  pirls_error *error) {
    const pirls_driver *driver = NULL;
    PIRLS_TRY(pirls_driver_load(&driver, error));
    int count = driver->devices < PIRLS_MAX_DEVICES ? driver->devices : PIRLS_MAX_DEVICES;
    if (ordinal >= count)
        return PIRLS_FAIL(error, PIRLS_ERROR_NO_GPU,
                          "there is no CUDA device %" PRId64 ". Fix: choose one from 0 to %d.",
                          ordinal, count - 1);
    pirls_status status = PIRLS_OK;
    pthread_mutex_lock(&lock);
    if (!started[ordinal]) {
        devices[ordinal] = (pirls_gpu_device){.driver = driver, .ordinal = (int)ordinal};
        status = start(&devices[ordinal], error);
        started[ordinal] = status == PIRLS_OK;
    }
    pthread_mutex_unlock(&lock);
    *device = &devices[ordinal];
    return status;
}

const pirls_gpu_device *pirls_gpu_device_find(int64_t ordinal) {
    return ordinal < PIRLS_MAX_DEVICES && started[ordinal] ? &devices[ordinal] : NULL;
}

pirls_status pirls_gpu_push(const pirls_gpu_device *device, pirls_error *error) {
    PIRLS_TRY(pirls_cuda_check_fork(error));
    return pirls_gpu_check(device, device->driver->cuCtxPushCurrent(device->context),
                           "making its context current", error);
}

void pirls_gpu_pop(const pirls_gpu_device *device) {
    pirls_cu_context popped = NULL;
    device->driver->cuCtxPopCurrent(&popped);
}

pirls_status pirls_gpu_alloc(const pirls_gpu_device *device, size_t bytes, void **memory,
                             pirls_error *error) {
    pirls_cu_address address = 0;
    unsigned result = device->driver->cuMemAlloc(&address, bytes ? bytes : 1);
    *memory = NULL;
    if (!result) memcpy(memory, &address, sizeof *memory);
    size_t free_bytes = 0, total = 0;
    if (result != PIRLS_CUDA_ERROR_OUT_OF_MEMORY ||
        device->driver->cuMemGetInfo(&free_bytes, &total))
        return pirls_gpu_check(device, result, "allocating", error);
    return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                      "out of device memory: %zu MiB are needed, and %zu of %zu are free. Fix: "
                      "destroy data that are no longer needed, store the design as float32 or "
                      "factors, or use the cpu backend.",
                      (bytes >> 20) + 1, free_bytes >> 20, total >> 20);
}

pirls_status pirls_gpu_alloc_pinned(const pirls_gpu_device *device, size_t bytes, void **memory,
                                    pirls_error *error) {
    unsigned result =
        device->driver->cuMemHostAlloc(memory, bytes, PIRLS_CU_MEMHOSTALLOC_DEVICEMAP);
    if (result) *memory = NULL;
    if (result == PIRLS_CUDA_ERROR_OUT_OF_MEMORY) return PIRLS_FAIL_MEMORY(error);
    return pirls_gpu_check(device, result, "pinning host memory", error);
}

void pirls_gpu_free(const pirls_gpu_device *device, void *memory) {
    if (!memory || pirls_gpu_push(device, NULL) != PIRLS_OK) return;
    device->driver->cuMemFree((uintptr_t)memory);
    pirls_gpu_pop(device);
}

size_t pirls_gpu_free_bytes(const pirls_gpu_device *device) {
    size_t free_bytes = 0, total = 0;
    if (pirls_gpu_push(device, NULL) != PIRLS_OK) return 0;
    device->driver->cuMemGetInfo(&free_bytes, &total);
    pirls_gpu_pop(device);
    return free_bytes;
}

/* The device that holds the byte, or -1. */
static int owner(const pirls_driver *driver, uintptr_t address) {
    unsigned type = 0;
    int ordinal = -1;
    if (driver->cuPointerGetAttribute(&type, PIRLS_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) ||
        type != PIRLS_CU_MEMORYTYPE_DEVICE ||
        driver->cuPointerGetAttribute(&ordinal, PIRLS_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address))
        return -1;
    return ordinal;
}

pirls_status pirls_gpu_check_array(const pirls_gpu_device *device, const pirls_array *array,
                                   const char *name, pirls_error *error) {
    uintptr_t first = (uintptr_t)array->values;
    int ordinal = owner(device->driver, first);
    if (ordinal < 0)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "`%s` is marked as device memory, but is not. Fix: mark it PIRLS_HOST, or "
            "pass a CUDA allocation that is still alive.",
            name);
    if (ordinal != device->ordinal)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` is on device %d, and the context uses device %d. Fix: move it, or "
                          "set the context's device.",
                          name, ordinal, device->ordinal);
    if (owner(device->driver, first + pirls_type_bytes(array->type, array->length) - 1) != ordinal)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` runs past the end of its device memory. Fix: correct its length or "
                          "its type.",
                          name);
    return PIRLS_OK;
}

/* The legacy default stream puts the copy after the caller's own work. */
pirls_status pirls_array_download(pirls_array array, void *host, pirls_error *error) {
    PIRLS_REQUIRE(host, error);
    PIRLS_TRY(pirls_array_check(array, "array", -1, error));
    PIRLS_TRY(pirls_cuda_check_fork(error));
    const pirls_driver *driver = NULL;
    const pirls_gpu_device *device = NULL;
    PIRLS_TRY(pirls_driver_load(&driver, error));
    int ordinal = owner(driver, (uintptr_t)array.values);
    PIRLS_TRY(pirls_gpu_device_get(ordinal < 0 ? 0 : ordinal, &device, error));
    PIRLS_TRY(pirls_gpu_push(device, error));
    pirls_status status = pirls_gpu_check_array(device, &array, "array", error);
    if (status == PIRLS_OK) {
        unsigned result = driver->cuMemcpyDtoHAsync(
            host, (uintptr_t)array.values, pirls_type_bytes(array.type, array.length), NULL);
        if (!result) result = driver->cuStreamSynchronize(NULL);
        status = pirls_gpu_check(device, result, "sending an array", error);
    }
    pirls_gpu_pop(device);
    return status;
}
