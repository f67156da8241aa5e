/* The AVX-512 kernels' widths on generic vectors, so that any processor can check them. */
#define KERNELS wide_kernels
#define TARGET
#define LANES 8
#define WIDE 6
#define MADD(a, b, c) ((a) * (b) + (c))
#define MADD_SINGLES MADD
#include "simd/kernels/all.h"
