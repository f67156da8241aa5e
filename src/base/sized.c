#include "base/sized.h"

#include <string.h>

#include "base/error.h"

enum { LARGEST = 4096 };

pirls_status pirls_sized_read(const void *given, void *own, size_t size, size_t least,
                              const char *init, pirls_error *error) {
    if (!given) return PIRLS_OK;
    size_t given_size = *(const size_t *)given;
    if (given_size < least || given_size > LARGEST)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a struct gives its size as %zu. Fix: start it from %s.", given_size,
                          init);
    for (size_t k = size; k < given_size; k++)
        if (((const char *)given)[k] != 0)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "an option is set that pirls " PIRLS_VERSION
                              " does not have. Fix: upgrade the library.");
    memcpy(own, given, given_size < size ? given_size : size);
    return PIRLS_OK;
}
