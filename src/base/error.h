/* Filling the caller's pirls_error. */
#ifndef PIRLS_ERROR_H
#define PIRLS_ERROR_H

#include "pirls.h"

/* `format` reads "<cause>. Fix: <what to do>."; a text too long for the message loses the end of
 * its cause, never its fix. `row` and `column` are -1 where they do not apply. */
void pirls_error_set(pirls_error *error, pirls_status status, int64_t row, int64_t column,
                     const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Expressions whose value is `status`, so that analysers see the failure. */
#define PIRLS_FAIL_AT(error, status, row, column, ...)                                             \
    (pirls_error_set(error, status, row, column, __VA_ARGS__), (status))
#define PIRLS_FAIL(error, status, ...) PIRLS_FAIL_AT(error, status, -1, -1, __VA_ARGS__)
#define PIRLS_FAIL_MEMORY(error)                                                                   \
    PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,                                                          \
               "out of host memory. Fix: free some memory or fit a smaller model.")

#define PIRLS_TRY(call)                                                                            \
    do {                                                                                           \
        pirls_status tried_ = (call);                                                              \
        if (tried_ != PIRLS_OK) return tried_;                                                     \
    } while (0)

/* Returns an error from the enclosing function if the argument is NULL. */
#define PIRLS_REQUIRE(pointer, error)                                                              \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,                                         \
                              "`%s` is NULL. Fix: pass a valid pointer.", #pointer);               \
    } while (0)

#endif
