#include "cpu/isa.h"

#if PIRLS_X86
#define PIRLS_HAS_FMA
#include "families/vectorize.h"

#define KERNELS pirls_kernels_avx2
#define KERNEL static __attribute__((target(PIRLS_TARGET_AVX2)))
#include "families/kernels.inc"
#endif
