#include "simd/kernels.h"

#if PIRLS_X86
#include <immintrin.h>

#define KERNELS pirls_tile_kernels_avx512
#define TARGET __attribute__((target(PIRLS_TARGET_AVX512)))
#define LANES 8
#define WIDE 6
#define MADD _mm512_fmadd_pd
#define MADD_SINGLES _mm512_fmadd_ps
#include "simd/kernels/all.h"
#endif
