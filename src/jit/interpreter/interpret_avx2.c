#include "base/isa.h"

#if PIRLS_X86
#define PIRLS_HAS_FMA
#include "families/vectorize.h"

#define RUN pirls_interpret_avx2
#define BIND pirls_interpreter_bind_avx2
#define KERNEL static __attribute__((target(PIRLS_TARGET_AVX2)))
#include "jit/interpreter/run.inc"

#include "jit/interpreter/family.inc"
#endif
