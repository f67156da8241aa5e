/* Every host allocation of the library goes through here. */
#ifndef PIRLS_MEMORY_H
#define PIRLS_MEMORY_H

#include <stddef.h>
#include <stdint.h>

/* `count` items of `size` bytes, aligned to 64 bytes and not cleared. NULL if there is no memory or
 * the product overflows; never NULL merely because `count` is 0. */
void *pirls_alloc(int64_t count, size_t size);
void *pirls_alloc_zeros(int64_t count, size_t size);
char *pirls_copy_string(const char *text);
void pirls_free(void *memory);

/* Memory that only grows, so that repeated calls allocate nothing. All zero is empty. */
typedef struct pirls_buffer {
    void *memory;
    size_t capacity;
} pirls_buffer;

/* Room for `count` items, with the contents kept. NULL on failure, which leaves it as it was. */
void *pirls_buffer_reserve(pirls_buffer *buffer, int64_t count, size_t size);
void pirls_buffer_free(pirls_buffer *buffer);

#endif
