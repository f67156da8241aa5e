/* SHA-256, as FIPS 180-4 defines it. */
#ifndef PIRLS_DIGEST_H
#define PIRLS_DIGEST_H

#include <stddef.h>
#include <stdint.h>

typedef struct pirls_digest {
    unsigned char bytes[32];
} pirls_digest;

typedef struct pirls_hasher {
    uint32_t state[8];
    uint64_t length;
    unsigned char block[64];
} pirls_hasher;

pirls_hasher pirls_hasher_start(void);
void pirls_hasher_add(pirls_hasher *hasher, const void *bytes, size_t size);
pirls_digest pirls_hasher_finish(pirls_hasher *hasher);

#endif
