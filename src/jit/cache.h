/* Compiled code kept on disk between processes. Every failure here is a miss: the caller compiles
 * again and nothing else happens. Any number of threads and processes may share a folder.
 *
 * Entries are native code, so a folder or an entry that another user owns or can write is left
 * unused. Files that pirls did not name are never touched. */
#ifndef PIRLS_CACHE_H
#define PIRLS_CACHE_H

#include <stdbool.h>

#include "jit/digest.h"
#include "pirls.h"

enum {
    PIRLS_CACHE_LIMIT = 256 << 20, /* bytes in a folder; past it the least recently used go */
    PIRLS_CACHE_HEADER = 72        /* bytes that an entry's file has before its contents */
};

/* The key of all that decides the output: source, options, target and compiler version. */
pirls_digest pirls_cache_key(const char *const *parts, int count);

/* The entry's bytes, for pirls_free, or NULL. */
void *pirls_cache_load(const pirls_context *context, const pirls_digest *key, size_t *size);
void pirls_cache_store(const pirls_context *context, const pirls_digest *key, const void *bytes,
                       size_t size);

/* Whether the bytes of a file are a whole, undamaged entry for `key`. */
bool pirls_cache_entry_is_sound(const pirls_digest *key, const void *file, size_t size);

#endif
