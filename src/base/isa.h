/* The instruction set that tuned host code uses, chosen once for the process. */
#ifndef PIRLS_ISA_H
#define PIRLS_ISA_H

/* AVX2 includes FMA. AVX-512 is F, DQ, VL and BW. */
typedef enum pirls_isa { PIRLS_ISA_PORTABLE, PIRLS_ISA_AVX2, PIRLS_ISA_AVX512 } pirls_isa;

/* Only where PIRLS_X86 is 1 are there sets beyond the portable one. The strings are for
 * __attribute__((target(...))). */
#if defined(__x86_64__)
#define PIRLS_X86 1
#define PIRLS_TARGET_AVX2 "avx2,fma"
#define PIRLS_TARGET_AVX512 "avx2,fma,avx512f,avx512dq,avx512vl,avx512bw"
#else
#define PIRLS_X86 0
#endif

/* The best that the processor has. PIRLS_ISA=portable, avx2 or avx512 in the environment can lower
 * it, and any other value is ignored. */
pirls_isa pirls_isa_get(void);
/* "portable", "avx2" or "avx512". */
const char *pirls_isa_name(pirls_isa isa);

#endif
