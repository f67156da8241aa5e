/* Fast 64-bit hashes that notice accidents. They are no defence against design. */
#ifndef PIRLS_HASH_H
#define PIRLS_HASH_H

#include "base/data.h"

uint64_t pirls_hash_bytes(uint64_t seed, const void *bytes, size_t length);
/* Slower, but a call may go on from the result of another, wherever that ended. */
uint64_t pirls_hash_words(uint64_t seed, const uint64_t *words, size_t count);
/* Of the sizes, and of every value in host memory. `data` is NULL for no rows. */
uint64_t pirls_hash_rows(const pirls_data *data, const pirls_response *response);
/* Of the family's code, whatever its parameters. */
uint64_t pirls_hash_family(const pirls_family *family);

#endif
