/* From source to kernels: compiled once a process, and kept on disk between processes. */
#ifndef PIRLS_GPU_MODULE_H
#define PIRLS_GPU_MODULE_H

#include "gpu/driver/session.h"

enum { PIRLS_GPU_SOURCE_FILES = 8 };

/* A module is, in this order: `family`, `likelihood` or else base/stage.h, kernels/arguments.h,
 * kernels/common.cuh, `defines`, `generated`, `parted` as a function, and the files. Any member may
 * be NULL, and so may any file. */
typedef struct pirls_gpu_source {
    const char *family;                        /* from pirls_family_device_code */
    const char *likelihood;                    /* from pirls_likelihood_device_code */
    const char *defines, *generated;           /* any text */
    const char *parted;                        /* the statements of a pirls_parted */
    const char *files[PIRLS_GPU_SOURCE_FILES]; /* embedded, such as "gpu/kernels/tile.cuh" */
} pirls_gpu_source;

/* The `extern "C"` kernel of that name, allowed all of the block's shared memory. Finding one that
 * is loaded takes a few microseconds and allocates nothing, so callers need not keep it. */
pirls_status pirls_gpu_kernel(pirls_gpu *gpu, const pirls_gpu_source *source, const char *name,
                              pirls_cu_function *kernel, pirls_error *error);

/* The same for a kernel in one file that needs no family. */
static inline pirls_status pirls_gpu_plain_kernel(pirls_gpu *gpu, const char *file,
                                                  const char *name, pirls_cu_function *kernel,
                                                  pirls_error *error) {
    return pirls_gpu_kernel(gpu, &(pirls_gpu_source){.files = {file}}, name, kernel, error);
}

#define PIRLS_GPU_BASICS "gpu/kernels/basics.cu"
#define PIRLS_GPU_ALGEBRA "gpu/kernels/algebra.cu"

/* Whether the device has a module with this family code. */
bool pirls_gpu_has_family(const pirls_gpu_device *device, const char *family);

/* Compiles to a cubin, or to PTX if the target says so, for pirls_free, with no device and no
 * cache. */
pirls_status pirls_gpu_compile(const pirls_nvrtc *nvrtc, const pirls_gpu_source *source,
                               const pirls_gpu_target *target, void **image, size_t *size,
                               pirls_error *error);

#endif
