/* Our declarations of the CUDA driver and of NVRTC, against the toolkit's headers. */
#include "gpu/driver/api.h"
#include "support/harness.h"

/* The tables as they are declared, before the headers rename half of their members. */
#define OUR_TYPE(name, suffix, ...) typedef unsigned (*ours_##name)(__VA_ARGS__);
PIRLS_DRIVER_FUNCTIONS(OUR_TYPE)
PIRLS_NVRTC_FUNCTIONS(OUR_TYPE)

#if __has_include(<cuda.h>) && __has_include(<nvrtc.h>)
#include <cuda.h>
#include <nvrtc.h>
#elif __has_include("/usr/local/cuda/include/nvrtc.h")
#include "/usr/local/cuda/include/cuda.h"
#include "/usr/local/cuda/include/nvrtc.h"
#endif

#if defined(CUDA_VERSION) && CUDA_VERSION >= 12000
#define SPELLING(symbol) #symbol
#define CHECK_FUNCTION(name, suffix, ...)                                                          \
    ck_assert_str_eq(SPELLING(name), #name suffix);                                                \
    ck_assert_msg(__builtin_types_compatible_p(ours_##name, __typeof__(&(name))), #name);
#define CHECK_CONSTANT(name, value) ck_assert_msg((name) == (value), #name);
#define CHECK_MEMBER(ours, theirs)                                                                 \
    ck_assert(offsetof(pirls_cu_kernel_node, ours) == offsetof(CUDA_KERNEL_NODE_PARAMS, theirs))

TEST(declarations_match_the_cuda_headers) {
    PIRLS_DRIVER_FUNCTIONS(CHECK_FUNCTION)
    PIRLS_NVRTC_FUNCTIONS(CHECK_FUNCTION)
    PIRLS_CUDA_CONSTANTS(CHECK_CONSTANT)
    ck_assert(sizeof(pirls_cu_kernel_node) == sizeof(CUDA_KERNEL_NODE_PARAMS));
    CHECK_MEMBER(function, func);
    CHECK_MEMBER(grid, gridDimX);
    CHECK_MEMBER(block, blockDimX);
    CHECK_MEMBER(shared_bytes, sharedMemBytes);
    CHECK_MEMBER(arguments, kernelParams);
    CHECK_MEMBER(extra, extra);
    CHECK_MEMBER(kernel, kern);
    CHECK_MEMBER(context, ctx);
    ck_assert(sizeof(pirls_cu_launch) == sizeof(CUlaunchConfig));
    ck_assert(offsetof(pirls_cu_launch, shared_bytes) == offsetof(CUlaunchConfig, sharedMemBytes));
    ck_assert(sizeof(pirls_cu_copy) == sizeof(CUDA_MEMCPY2D));
    ck_assert(offsetof(pirls_cu_copy, from.host) == offsetof(CUDA_MEMCPY2D, srcHost));
    ck_assert(offsetof(pirls_cu_copy, to.device) == offsetof(CUDA_MEMCPY2D, dstDevice));
    ck_assert(offsetof(pirls_cu_copy, bytes) == offsetof(CUDA_MEMCPY2D, WidthInBytes));
}
#else
TEST(declarations_match_the_cuda_headers) { skip("no headers of CUDA 12 or later"); }
#endif
