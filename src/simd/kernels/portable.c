#include "simd/kernels.h"

#define KERNELS pirls_tile_kernels_portable
#define TARGET
#define LANES 2
#if PIRLS_X86
#define WIDE 2 /* without FMA, the product takes a register */
#else
#define WIDE 4
#endif
#ifdef __aarch64__
#include <arm_neon.h>
#define MADD(a, b, c) vfmaq_f64(c, a, b)
#else
#define MADD(a, b, c) ((a) * (b) + (c))
#endif
#define MADD_SINGLES(a, b, c) ((a) * (b) + (c))
#include "simd/kernels/all.h"
