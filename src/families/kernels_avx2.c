#include "base/isa.h"

#if PIRLS_X86
#define PIRLS_HAS_FMA
#include "families/vectorize.h"

#define BIND_KERNELS pirls_bind_avx2
#define KERNEL static __attribute__((target(PIRLS_TARGET_AVX2)))
#include "families/kernels.inc"
#endif
