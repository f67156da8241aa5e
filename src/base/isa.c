#include "base/isa.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static pirls_isa chosen;

static pirls_isa supported(void) {
#if PIRLS_X86
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return PIRLS_ISA_PORTABLE;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw"))
        return PIRLS_ISA_AVX512;
    return PIRLS_ISA_AVX2;
#else
    return PIRLS_ISA_PORTABLE;
#endif
}

static void choose(void) {
    const char *asked = getenv("PIRLS_ISA");
    chosen = supported();
    for (pirls_isa isa = PIRLS_ISA_PORTABLE; asked && isa < chosen; isa++)
        if (strcmp(asked, pirls_isa_name(isa)) == 0) chosen = isa;
}

pirls_isa pirls_isa_get(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose);
    return chosen;
}

const char *pirls_isa_name(pirls_isa isa) {
    static const char *const names[] = {"portable", "avx2", "avx512"};
    return names[isa];
}
