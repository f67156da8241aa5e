/* Reading a pirls_array of any type. */
#ifndef PIRLS_ARRAY_H
#define PIRLS_ARRAY_H

#include <stdbool.h>

#include "pirls.h"

/* The bytes that `length` values of the type take; PIRLS_INT4 is rounded up to whole words. */
size_t pirls_type_bytes(pirls_type type, int64_t length);

/* Whether a caller's array is anything but absent. Once it is checked, `values` alone tells. */
static inline bool pirls_array_given(pirls_array array) { return array.values || array.length; }

/* Checks a caller's array, called `name` in messages: present, aligned, of a known type and memory,
 * and of `length` values unless that is negative. */
pirls_status pirls_array_check(pirls_array array, const char *name, int64_t length,
                               pirls_error *error);

/* The same for an array that must be host doubles. */
pirls_status pirls_array_check_doubles(pirls_array array, const char *name, int64_t length,
                                       pirls_error *error);

/* The same for host integers. */
pirls_status pirls_array_check_integers(pirls_array array, const char *name, int64_t length,
                                        pirls_error *error);

pirls_status pirls_layout_check(pirls_layout layout, pirls_error *error);

/* Value `index` of a host array of integers. */
static inline int64_t pirls_array_integer(const pirls_array *array, int64_t index) {
    switch (array->type) {
    case PIRLS_INT64: return ((const int64_t *)array->values)[index];
    case PIRLS_INT32: return ((const int32_t *)array->values)[index];
    case PIRLS_INT16: return ((const int16_t *)array->values)[index];
    case PIRLS_INT8: return ((const int8_t *)array->values)[index];
    default: {
        uint32_t nibble = ((const uint32_t *)array->values)[index / 8] >> (index % 8 * 4) & 15U;
        return (int64_t)(nibble ^ 8U) - 8;
    }
    }
}

/* Value `index` of any host array. */
static inline double pirls_array_value(const pirls_array *array, int64_t index) {
    if (array->type == PIRLS_FLOAT64) return ((const double *)array->values)[index];
    if (array->type == PIRLS_FLOAT32) return ((const float *)array->values)[index];
    return (double)pirls_array_integer(array, index);
}

/* The same for one that may be absent. */
static inline double pirls_array_value_or(const pirls_array *array, int64_t index,
                                          double fallback) {
    return array->values ? pirls_array_value(array, index) : fallback;
}

/* Widens `count` host values from `first` on. An absent array gives `fallback` throughout. */
void pirls_array_widen(const pirls_array *array, int64_t first, int64_t count, double fallback,
                       double *out);

#endif
