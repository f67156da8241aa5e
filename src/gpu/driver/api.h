/* The few functions of the CUDA driver and of NVRTC that pirls calls, declared here so that a build
 * needs no CUDA headers. tests/gpu/test_gpu_api.c compares them with the real ones. */
#ifndef PIRLS_GPU_API_H
#define PIRLS_GPU_API_H

#include <stdbool.h>

#include "pirls.h"

typedef struct CUctx_st *pirls_cu_context;
typedef struct CUmod_st *pirls_cu_module;
typedef struct CUfunc_st *pirls_cu_function;
typedef struct CUstream_st *pirls_cu_stream;
typedef struct CUgraph_st *pirls_cu_graph;
typedef struct CUgraphNode_st *pirls_cu_node;
typedef struct CUgraphExec_st *pirls_cu_executable;
typedef struct _nvrtcProgram *pirls_nvrtc_program;
typedef unsigned long long pirls_cu_address;

struct CUDA_KERNEL_NODE_PARAMS_v2_st;
typedef struct pirls_cu_kernel_node {
    pirls_cu_function function;
    unsigned grid[3], block[3], shared_bytes;
    void **arguments, **extra;
    void *kernel, *context;
} pirls_cu_kernel_node;

struct CUlaunchConfig_st;
typedef struct pirls_cu_launch {
    unsigned grid[3], block[3], shared_bytes;
    pirls_cu_stream stream;
    void *attributes;
    unsigned attribute_count;
} pirls_cu_launch;

struct CUDA_MEMCPY2D_st;
typedef struct pirls_cu_copy {
    struct {
        size_t x, y;
        unsigned type;
        const void *host;
        pirls_cu_address device;
        void *array;
        size_t pitch;
    } from, to;
    size_t bytes, lines;
} pirls_cu_copy;

/* X(name, value): the constant PIRLS_<name>. */
#define PIRLS_CUDA_CONSTANTS(X)                                                                    \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                 \
    X(CUDA_ERROR_NOT_INITIALIZED, 3)                                                               \
    X(CUDA_ERROR_STUB_LIBRARY, 34)                                                                 \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                   \
    X(CUDA_ERROR_NOT_READY, 600)                                                                   \
    X(CUDA_ERROR_ILLEGAL_ADDRESS, 700)                                                             \
    X(CUDA_ERROR_LAUNCH_TIMEOUT, 702)                                                              \
    X(CUDA_ERROR_ASSERT, 710)                                                                      \
    X(CUDA_ERROR_HARDWARE_STACK_ERROR, 714)                                                        \
    X(CUDA_ERROR_LAUNCH_FAILED, 719)                                                               \
    X(CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 13)                                                          \
    X(CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT, 17)                                                 \
    X(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 36)                                                   \
    X(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 37)                                             \
    X(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO, 87)                               \
    X(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, 120)                                                     \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                            \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                            \
    X(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 97)                                   \
    X(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 1)                                                      \
    X(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 8)                                          \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                         \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                      \
    X(CU_MEMORYTYPE_HOST, 1)                                                                       \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                     \
    X(CU_STREAM_NON_BLOCKING, 1)                                                                   \
    X(CU_MEMHOSTALLOC_DEVICEMAP, 2)                                                                \
    X(NVRTC_ERROR_OUT_OF_MEMORY, 1)                                                                \
    X(NVRTC_ERROR_INVALID_OPTION, 5)                                                               \
    X(NVRTC_ERROR_COMPILATION, 6)

#define PIRLS_DECLARE_CONSTANT(name, value) PIRLS_##name = (value),
enum { PIRLS_CUDA_CONSTANTS(PIRLS_DECLARE_CONSTANT) };

/* X(name, suffix of its symbol, parameters...). Each returns 0 or an error code. */
#define PIRLS_DRIVER_FUNCTIONS(X)                                                                  \
    X(cuInit, "", unsigned)                                                                        \
    X(cuDriverGetVersion, "", int *)                                                               \
    X(cuGetErrorString, "", unsigned, const char **)                                               \
    X(cuDeviceGetCount, "", int *)                                                                 \
    X(cuDeviceGet, "", int *, int)                                                                 \
    X(cuDeviceGetAttribute, "", int *, unsigned, int)                                              \
    X(cuDevicePrimaryCtxRetain, "", pirls_cu_context *, int)                                       \
    X(cuCtxPushCurrent, "_v2", pirls_cu_context)                                                   \
    X(cuCtxPopCurrent, "_v2", pirls_cu_context *)                                                  \
    X(cuMemGetInfo, "_v2", size_t *, size_t *)                                                     \
    X(cuMemAlloc, "_v2", pirls_cu_address *, size_t)                                               \
    X(cuMemFree, "_v2", pirls_cu_address)                                                          \
    X(cuMemHostAlloc, "", void **, size_t, unsigned)                                               \
    X(cuMemFreeHost, "", void *)                                                                   \
    X(cuMemcpyHtoDAsync, "_v2", pirls_cu_address, const void *, size_t, pirls_cu_stream)           \
    X(cuMemcpyDtoHAsync, "_v2", void *, pirls_cu_address, size_t, pirls_cu_stream)                 \
    X(cuMemcpyDtoDAsync, "_v2", pirls_cu_address, pirls_cu_address, size_t, pirls_cu_stream)       \
    X(cuMemcpy2DAsync, "_v2", const struct CUDA_MEMCPY2D_st *, pirls_cu_stream)                    \
    X(cuPointerGetAttribute, "", void *, unsigned, pirls_cu_address)                               \
    X(cuStreamCreate, "", pirls_cu_stream *, unsigned)                                             \
    X(cuStreamDestroy, "_v2", pirls_cu_stream)                                                     \
    X(cuStreamQuery, "", pirls_cu_stream)                                                          \
    X(cuStreamSynchronize, "", pirls_cu_stream)                                                    \
    X(cuModuleLoadData, "", pirls_cu_module *, const void *)                                       \
    X(cuModuleGetFunction, "", pirls_cu_function *, pirls_cu_module, const char *)                 \
    X(cuFuncGetAttribute, "", int *, unsigned, pirls_cu_function)                                  \
    X(cuFuncSetAttribute, "", pirls_cu_function, unsigned, int)                                    \
    X(cuOccupancyMaxActiveClusters, "", int *, pirls_cu_function,                                  \
      const struct CUlaunchConfig_st *)                                                            \
    X(cuOccupancyMaxPotentialClusterSize, "", int *, pirls_cu_function,                            \
      const struct CUlaunchConfig_st *)                                                            \
    X(cuLaunchKernel, "", pirls_cu_function, unsigned, unsigned, unsigned, unsigned, unsigned,     \
      unsigned, unsigned, pirls_cu_stream, void **, void **)                                       \
    X(cuGraphCreate, "", pirls_cu_graph *, unsigned)                                               \
    X(cuGraphAddKernelNode, "_v2", pirls_cu_node *, pirls_cu_graph, const pirls_cu_node *, size_t, \
      const struct CUDA_KERNEL_NODE_PARAMS_v2_st *)                                                \
    X(cuGraphInstantiateWithFlags, "", pirls_cu_executable *, pirls_cu_graph, unsigned long long)  \
    X(cuGraphLaunch, "", pirls_cu_executable, pirls_cu_stream)                                     \
    X(cuGraphExecDestroy, "", pirls_cu_executable)                                                 \
    X(cuGraphDestroy, "", pirls_cu_graph)

#define PIRLS_NVRTC_FUNCTIONS(X)                                                                   \
    X(nvrtcVersion, "", int *, int *)                                                              \
    X(nvrtcCreateProgram, "", pirls_nvrtc_program *, const char *, const char *, int,              \
      const char *const *, const char *const *)                                                    \
    X(nvrtcDestroyProgram, "", pirls_nvrtc_program *)                                              \
    X(nvrtcCompileProgram, "", pirls_nvrtc_program, int, const char *const *)                      \
    X(nvrtcGetProgramLogSize, "", pirls_nvrtc_program, size_t *)                                   \
    X(nvrtcGetProgramLog, "", pirls_nvrtc_program, char *)                                         \
    X(nvrtcGetNumSupportedArchs, "", int *)                                                        \
    X(nvrtcGetSupportedArchs, "", int *)                                                           \
    X(nvrtcGetPTXSize, "", pirls_nvrtc_program, size_t *)                                          \
    X(nvrtcGetPTX, "", pirls_nvrtc_program, char *)                                                \
    X(nvrtcGetCUBINSize, "", pirls_nvrtc_program, size_t *)                                        \
    X(nvrtcGetCUBIN, "", pirls_nvrtc_program, char *)

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is a declarator */
#define PIRLS_DECLARE_FUNCTION(name, suffix, ...) unsigned (*name)(__VA_ARGS__);

typedef struct pirls_driver {
    PIRLS_DRIVER_FUNCTIONS(PIRLS_DECLARE_FUNCTION)
    int version; /* 1000 major + 10 minor, of the newest CUDA that it runs */
    int devices;
} pirls_driver;

typedef struct pirls_nvrtc {
    PIRLS_NVRTC_FUNCTIONS(PIRLS_DECLARE_FUNCTION)
    int major, minor;
} pirls_nvrtc;

/* Each loads its library at the first call that succeeds, and keeps it for the life of the process.
 * The driver is started too. An NVRTC of a CUDA release past `major` is passed over. */
pirls_status pirls_driver_load(const pirls_driver **driver, pirls_error *error);
pirls_status pirls_nvrtc_load(int major, const pirls_nvrtc **nvrtc, pirls_error *error);

/* Loads the NVRTC at `path`, whatever its release, apart from the process's own. False if there is
 * none. */
bool pirls_nvrtc_open(const char *path, pirls_nvrtc *nvrtc);

typedef enum pirls_cuda_state {
    PIRLS_CUDA_UNTRIED,
    PIRLS_CUDA_STARTED,
    PIRLS_CUDA_ABSENT, /* the last try to load the driver or NVRTC failed */
    PIRLS_CUDA_FORKED  /* a parent of this process started it, so no driver call is safe */
} pirls_cuda_state;

/* Neither loads anything nor takes a lock. The second fails under PIRLS_CUDA_FORKED. */
pirls_cuda_state pirls_cuda_status(void);
pirls_status pirls_cuda_check_fork(pirls_error *error);

#endif
