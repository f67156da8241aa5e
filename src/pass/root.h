/* A covariance in the form that single rows use. */
#ifndef PIRLS_ROOT_H
#define PIRLS_ROOT_H

#include <stdint.h>

/* It is F F' + V. A row of F has q values, one for each column that is not among the `levels` from
 * `first` on. V is diagonal, and zero but for those. */
typedef struct pirls_root {
    int64_t first, levels;
    const double *others;   /* their rows of F: upper triangular, q by q */
    const double *by_level; /* the levels' rows of F, one after another */
    const double *variance; /* the levels' part of V */
} pirls_root;

/* The column's number among the levels, or -1. */
static inline int64_t pirls_root_level(const pirls_root *root, int64_t column) {
    return (uint64_t)(column - root->first) < (uint64_t)root->levels ? column - root->first : -1;
}

/* The number among the others of a column that is not a level. */
static inline int64_t pirls_root_other(const pirls_root *root, int64_t column) {
    return column < root->first ? column : column - root->levels;
}

#endif
