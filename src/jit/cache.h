/* Compiled code kept on disk between processes. Every failure here is a miss: the caller compiles
 * again and nothing else happens. Any number of threads and processes may share a folder. */
#ifndef PIRLS_CACHE_H
#define PIRLS_CACHE_H

#include <stdbool.h>

#include "pirls.h"

typedef struct pirls_digest {
    unsigned char bytes[32];
} pirls_digest;

/* The key of all that decides the output: source, options, target and compiler version. */
pirls_digest pirls_cache_key(const char *const *parts, int count);

/* The entry's bytes, for pirls_free, or NULL. */
void *pirls_cache_load(const pirls_context *context, const pirls_digest *key, size_t *size);
void pirls_cache_store(const pirls_context *context, const pirls_digest *key, const void *bytes,
                       size_t size);

#endif
