/* A CUDA device, shared by the whole process, and its memory. */
#ifndef PIRLS_GPU_DEVICE_H
#define PIRLS_GPU_DEVICE_H

#include <stdbool.h>

#include "gpu/driver/api.h"

/* What decides the shape of a kernel, and its price. Rates are the card's peaks. */
typedef struct pirls_gpu_target {
    int architecture; /* that kernels are compiled for: 90 for sm_90 */
    int processors;
    int shared_bytes;   /* the most that a block may have */
    bool tensor;        /* FP64 tensor cores are there, and wanted */
    bool ptx;           /* the card is newer than NVRTC, so the driver finishes the compilation */
    bool watchdog;      /* a kernel that runs for seconds is killed */
    int cluster;        /* the most blocks that a cluster may have: 1 if there can be none */
    int double_ratio;   /* how many times slower FP64 is than FP32 */
    double clock;       /* cycles a second */
    double bandwidth;   /* bytes a second from its memory */
    double single_rate; /* FP32 operations a second, without tensor cores */
} pirls_gpu_target;

/* The card on which prices were measured. It stands for any that has not been started. */
extern const pirls_gpu_target pirls_gpu_h100;

/* FP64 operations a second, without tensor cores. */
static inline double pirls_gpu_double_rate(const pirls_gpu_target *target) {
    return target->single_rate / target->double_ratio;
}

/* How many times longer than on the H100 that makes arithmetic in doubles take. */
static inline double pirls_gpu_slowness(const pirls_gpu_target *target) {
    return pirls_gpu_double_rate(&pirls_gpu_h100) / pirls_gpu_double_rate(target);
}

typedef struct pirls_gpu_device {
    const pirls_driver *driver;
    const pirls_nvrtc *nvrtc;
    int ordinal;
    pirls_cu_context context; /* the primary one, retained for good */
    pirls_gpu_target target;
} pirls_gpu_device;

/* Starts the device at its first use. It lives as long as the process. */
pirls_status pirls_gpu_device_get(int64_t ordinal, const pirls_gpu_device **device,
                                  pirls_error *error);
/* The device if it has been started, else NULL. */
const pirls_gpu_device *pirls_gpu_device_find(int64_t ordinal);

/* Whether the environment variable, a switch that is on by default, is set to 0. */
bool pirls_gpu_switched_off(const char *variable);

/* Turns the result of a driver call into a status. `doing` completes "the GPU failed while ...". */
pirls_status pirls_gpu_check(const pirls_gpu_device *device, unsigned result, const char *doing,
                             pirls_error *error);

/* Make the device's context current on this thread, and restore the one before. Pushing fails in a
 * forked child. */
pirls_status pirls_gpu_push(const pirls_gpu_device *device, pirls_error *error);
void pirls_gpu_pop(const pirls_gpu_device *device);

/* Device memory aligned to 256 bytes, not cleared. The context must be current. */
pirls_status pirls_gpu_alloc(const pirls_gpu_device *device, size_t bytes, void **memory,
                             pirls_error *error);
/* Pinned host memory, which kernels reach by the same address. Free it with cuMemFreeHost. */
pirls_status pirls_gpu_alloc_pinned(const pirls_gpu_device *device, size_t bytes, void **memory,
                                    pirls_error *error);
/* For any thread at any time, a forked child included. NULL is allowed. */
void pirls_gpu_free(const pirls_gpu_device *device, void *memory);

/* 0 if the driver cannot say. */
size_t pirls_gpu_free_bytes(const pirls_gpu_device *device);

/* Checks that a caller's array, called `name` in messages, lies in this device's memory. */
pirls_status pirls_gpu_check_array(const pirls_gpu_device *device, const pirls_array *array,
                                   const char *name, pirls_error *error);

#endif
