#include "base/array.h"

#include <inttypes.h>
#include <string.h>

#include "base/error.h"

size_t pirls_type_bytes(pirls_type type, int64_t length) {
    static const size_t sizes[] = {8, 4, 8, 4, 2, 1};
    return type == PIRLS_INT4 ? ((size_t)length + 7) / 8 * 4 : (size_t)length * sizes[type];
}

pirls_status pirls_array_check(pirls_array array, const char *name, int64_t length,
                               pirls_error *error) {
    if (!array.values && (array.length != 0 || length != 0))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` has no values. Fix: point it at an array.", name);
    if ((unsigned)array.type > PIRLS_INT4 || (unsigned)array.memory > PIRLS_DEVICE)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` has an unknown type or kind of memory. Fix: use a pirls_type and "
                          "a pirls_memory.",
                          name);
    if (array.length < 0 || array.length > PTRDIFF_MAX / 8)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` has a length of %" PRId64 ". Fix: give its number of values.", name,
                          array.length);
    if (length >= 0 && array.length != length)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` has %" PRId64 " values, where %" PRId64
                          " are needed. Fix: make the sizes match.",
                          name, array.length, length);
    if ((uintptr_t)array.values % pirls_type_bytes(array.type, 1) != 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "`%s` is not aligned to its type. Fix: copy it to aligned memory.", name);
    return PIRLS_OK;
}

pirls_status pirls_array_check_doubles(pirls_array array, const char *name, int64_t length,
                                       pirls_error *error) {
    PIRLS_TRY(pirls_array_check(array, name, length, error));
    if (array.type == PIRLS_FLOAT64 && array.memory == PIRLS_HOST) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "`%s` is not float64 in host memory. Fix: convert it to that.", name);
}

pirls_status pirls_array_check_integers(pirls_array array, const char *name, int64_t length,
                                        pirls_error *error) {
    PIRLS_TRY(pirls_array_check(array, name, length, error));
    if (array.type > PIRLS_FLOAT32 && array.memory == PIRLS_HOST) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "`%s` is not integers in host memory. Fix: convert it to that.", name);
}

pirls_status pirls_layout_check(pirls_layout layout, pirls_error *error) {
    if ((unsigned)layout <= PIRLS_ROW_MAJOR) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "unknown layout. Fix: use PIRLS_COLUMN_MAJOR or PIRLS_ROW_MAJOR.");
}

void pirls_array_widen(const pirls_array *array, int64_t first, int64_t count, double fallback,
                       double *out) {
    if (!array->values)
        for (int64_t i = 0; i < count; i++) out[i] = fallback;
    else if (array->type == PIRLS_FLOAT64)
        memcpy(out, (const double *)array->values + first, (size_t)count * sizeof *out);
    else
        for (int64_t i = 0; i < count; i++) out[i] = pirls_array_value(array, first + i);
}
