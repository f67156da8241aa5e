/* Scrambling a word, for hashes and for random choices that are the same in every run. */
#ifndef PIRLS_MIX_H
#define PIRLS_MIX_H

#include <stdint.h>

static inline uint64_t pirls_mix(uint64_t word) {
    word = (word + 1) * 0x9e3779b97f4a7c15ULL;
    word = (word ^ word >> 32) * 0xd6e8feb86659fd93ULL;
    return word ^ word >> 29;
}

#endif
