#ifndef _DEFAULT_SOURCE
#define _DEFAULT_SOURCE
#endif
#include "base/memory.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };

static bool fits(int64_t count, size_t size) {
    return count >= 0 && (size == 0 || (uint64_t)count <= (PTRDIFF_MAX - HUGE_PAGE) / size);
}

void *pirls_alloc(int64_t count, size_t size) {
    if (!fits(count, size)) return NULL;
    size_t bytes = (size_t)count * size, unit = bytes / 2 < HUGE_PAGE ? ALIGNMENT : HUGE_PAGE;
    void *memory = aligned_alloc(unit, (bytes / unit + 1) * unit);
#ifdef MADV_HUGEPAGE
    /* Faulting a large matrix in by small pages takes as long as factoring it on many cores. */
    if (memory && unit == HUGE_PAGE) (void)madvise(memory, bytes, MADV_HUGEPAGE);
#endif
    return memory;
}

void *pirls_alloc_zeros(int64_t count, size_t size) {
    void *memory = pirls_alloc(count, size);
    return memory ? memset(memory, 0, (size_t)count * size) : NULL;
}

char *pirls_copy_string(const char *text) {
    size_t size = strlen(text) + 1;
    char *copy = pirls_alloc(1, size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void pirls_free(void *memory) { free(memory); }

void *pirls_buffer_reserve(pirls_buffer *buffer, int64_t count, size_t size) {
    if (!fits(count, size)) return NULL;
    size_t bytes = (size_t)count * size;
    if (buffer->memory && bytes <= buffer->capacity) return buffer->memory;
    /* Growing by half at least keeps a run of small appends linear. */
    if (bytes < buffer->capacity + buffer->capacity / 2)
        bytes = buffer->capacity + buffer->capacity / 2;
    void *memory = pirls_alloc(1, bytes);
    if (!memory) return NULL;
    if (buffer->memory) memcpy(memory, buffer->memory, buffer->capacity);
    pirls_free(buffer->memory);
    *buffer = (pirls_buffer){memory, bytes};
    return memory;
}

void pirls_buffer_free(pirls_buffer *buffer) {
    pirls_free(buffer->memory);
    *buffer = (pirls_buffer){0};
}
