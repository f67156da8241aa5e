/* A change of columns, from X to X T. T is upper triangular with a diagonal of ones: each column
 * gains multiples of some before it, its sources. Most columns have none. */
#ifndef PIRLS_TRANSFORM_H
#define PIRLS_TRANSFORM_H

#include <stdbool.h>
#include <stdint.h>

typedef struct pirls_multiple {
    int64_t column;
    double value;
} pirls_multiple;

typedef struct pirls_transform {
    int64_t columns;
    const int64_t *starts; /* of each column's sources, and the end of the last */
    const pirls_multiple *sources;
} pirls_transform;

#define PIRLS_EACH_SOURCE(source, transform, j)                                                    \
    for (const pirls_multiple *(source) = (transform)->sources + (transform)->starts[j];           \
         (source) < (transform)->sources + (transform)->starts[(j) + 1]; (source)++)

static inline bool pirls_transform_changes(const pirls_transform *transform, int64_t j) {
    return transform->starts[j + 1] > transform->starts[j];
}

/* The number of sources of all the columns. */
static inline int64_t pirls_transform_size(const pirls_transform *transform) {
    return transform->starts[transform->columns];
}

/* Writes the entries of column j of T that are not zero. */
void pirls_transform_column(const pirls_transform *transform, int64_t j, double *column);

/* These take NULL for the identity, and replace x by T x, T'x and T^-1 x. */
void pirls_transform_times(const pirls_transform *transform, double *x);
void pirls_transform_transposed_times(const pirls_transform *transform, double *x);
void pirls_transform_solve(const pirls_transform *transform, double *x);
/* Likewise, this replaces the column-major X by X T. */
void pirls_transform_apply(const pirls_transform *transform, int rows, double *x, int64_t leading);

#endif
