#include "simd/kernels.h"

#if PIRLS_X86
#include <immintrin.h>

#define KERNELS pirls_tile_kernels_avx2
#define TARGET __attribute__((target(PIRLS_TARGET_AVX2)))
#define LANES 4
#define WIDE 3
#define MADD _mm256_fmadd_pd
#define MADD_SINGLES _mm256_fmadd_ps
#include "simd/kernels/all.h"
#endif
