/* The shape of a block of indicator columns, without its rows. */
#ifndef PIRLS_GROUPING_H
#define PIRLS_GROUPING_H

#include "base/data.h"

/* It travels between processes as whole words. */
typedef struct pirls_grouping {
    int64_t first, count; /* its first column, and its factors */
    struct pirls_axis {
        int64_t codes; /* a number that factors share if they have the same codes */
        int64_t levels, reference;
    } axes[PIRLS_MAX_FACTORS];
} pirls_grouping;

enum { PIRLS_GROUPING_WORDS = sizeof(pirls_grouping) / sizeof(int64_t) };

/* Counts the factor blocks that have no number, and describes them unless `out` is NULL. */
int64_t pirls_data_groupings(const pirls_data *data, pirls_grouping *out);

/* Its columns, or -1 if it cannot be part of a design that has so many. */
int64_t pirls_grouping_width(const pirls_grouping *grouping, int64_t columns);

#endif
