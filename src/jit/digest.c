#include "jit/digest.h"

#include <string.h>

/* The fractions of the cube roots of the first 64 primes. */
static const uint32_t round_constants[64] = {
    0x428a2f98, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1, 0x923f82a4, 0xab1c5ed5,
    0xd807aa98, 0x12835b01, 0x243185be, 0x550c7dc3, 0x72be5d74, 0x80deb1fe, 0x9bdc06a7, 0xc19bf174,
    0xe49b69c1, 0xefbe4786, 0x0fc19dc6, 0x240ca1cc, 0x2de92c6f, 0x4a7484aa, 0x5cb0a9dc, 0x76f988da,
    0x983e5152, 0xa831c66d, 0xb00327c8, 0xbf597fc7, 0xc6e00bf3, 0xd5a79147, 0x06ca6351, 0x14292967,
    0x27b70a85, 0x2e1b2138, 0x4d2c6dfc, 0x53380d13, 0x650a7354, 0x766a0abb, 0x81c2c92e, 0x92722c85,
    0xa2bfe8a1, 0xa81a664b, 0xc24b8b70, 0xc76c51a3, 0xd192e819, 0xd6990624, 0xf40e3585, 0x106aa070,
    0x19a4c116, 0x1e376c08, 0x2748774c, 0x34b0bcb5, 0x391c0cb3, 0x4ed8aa4a, 0x5b9cca4f, 0x682e6ff3,
    0x748f82ee, 0x78a5636f, 0x84c87814, 0x8cc70208, 0x90befffa, 0xa4506ceb, 0xbef9a3f7, 0xc67178f2};

pirls_hasher pirls_hasher_start(void) {
    /* The fractions of the square roots of the first 8. */
    return (pirls_hasher){.state = {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f,
                                    0x9b05688c, 0x1f83d9ab, 0x5be0cd19}};
}

static uint32_t rotate(uint32_t word, int bits) { return word >> bits | word << (32 - bits); }

static void compress(pirls_hasher *hasher) {
    uint32_t w[64] = {0};
    for (int k = 0; k < 64; k++) w[k / 4] = w[k / 4] << 8 | hasher->block[k];
    for (int k = 16; k < 64; k++)
        w[k] = w[k - 16] + (rotate(w[k - 15], 7) ^ rotate(w[k - 15], 18) ^ w[k - 15] >> 3) +
               w[k - 7] + (rotate(w[k - 2], 17) ^ rotate(w[k - 2], 19) ^ w[k - 2] >> 10);

    uint32_t *state = hasher->state;
    uint32_t a = state[0], b = state[1], c = state[2], d = state[3];
    uint32_t e = state[4], f = state[5], g = state[6], h = state[7];
    for (int k = 0; k < 64; k++) {
        uint32_t first = h + (rotate(e, 6) ^ rotate(e, 11) ^ rotate(e, 25)) + ((e & f) ^ (~e & g)) +
                         round_constants[k] + w[k];
        uint32_t second =
            (rotate(a, 2) ^ rotate(a, 13) ^ rotate(a, 22)) + ((a & b) | (c & (a | b)));
        h = g, g = f, f = e, e = d + first;
        d = c, c = b, b = a, a = first + second;
    }
    const uint32_t mixed[8] = {a, b, c, d, e, f, g, h};
    for (int k = 0; k < 8; k++) state[k] += mixed[k];
}

void pirls_hasher_add(pirls_hasher *hasher, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        size_t used = hasher->length % 64;
        size_t take = size - done < 64 - used ? size - done : 64 - used;
        memcpy(hasher->block + used, (const unsigned char *)bytes + done, take);
        hasher->length += take;
        done += take;
        if (used + take == 64) compress(hasher);
    }
}

pirls_digest pirls_hasher_finish(pirls_hasher *hasher) {
    static const unsigned char padding[64] = {0x80};
    unsigned char bits[8];
    for (int k = 0; k < 8; k++) bits[k] = (unsigned char)(hasher->length * 8 >> (56 - 8 * k));
    pirls_hasher_add(hasher, padding, 64 - (hasher->length + 8) % 64);
    pirls_hasher_add(hasher, bits, 8);

    pirls_digest digest;
    for (int k = 0; k < 32; k++)
        digest.bytes[k] = (unsigned char)(hasher->state[k / 4] >> (24 - k % 4 * 8));
    return digest;
}
