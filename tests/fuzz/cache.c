/* The reader of cache entries, on arbitrary files and on sound entries with one change. */
#include <stdlib.h>
#include <string.h>

#include "jit/cache.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    const char *name = "key";
    pirls_digest key = pirls_cache_key(&name, 1);
    if (pirls_cache_entry_is_sound(&key, bytes, size)) abort();
    if (size < 2) return 0;

    pirls_hasher hasher = pirls_hasher_start();
    pirls_hasher_add(&hasher, bytes, size / 3);
    pirls_hasher_add(&hasher, bytes + size / 3, size - size / 3);
    pirls_digest contents = pirls_hasher_finish(&hasher);
    size_t total = PIRLS_CACHE_HEADER + size;
    unsigned char *file = malloc(total);
    if (!file) abort();
    memcpy(file, "pirls 1", 8);
    memcpy(file + 8, &key, sizeof key);
    memcpy(file + 8 + sizeof key, &contents, sizeof contents);
    memcpy(file + PIRLS_CACHE_HEADER, bytes, size);
    if (!pirls_cache_entry_is_sound(&key, file, total)) abort();
    if (pirls_cache_entry_is_sound(&key, file, bytes[0] % total)) abort();
    file[bytes[0] % total] ^= bytes[1] | 1U;
    if (pirls_cache_entry_is_sound(&key, file, total)) abort();
    free(file);
    return 0;
}
