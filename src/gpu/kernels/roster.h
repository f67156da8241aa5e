/* What the host and the kernels for a roster both know. See pass/roster.h. */
#ifndef PIRLS_GPU_ROSTER_ARGUMENTS_H
#define PIRLS_GPU_ROSTER_ARGUMENTS_H

#ifndef __CUDACC__
#include "gpu/kernels/arguments.h"
#endif

/* A term, with `places` for its codes and no `other` slope, or a pairing. */
typedef struct pirls_gpu_link {
    const int *places;
    const double *one, *other;
    long long first;
    double times; /* that a pairing counts in a leverage */
} pirls_gpu_link;

enum { PIRLS_ROSTER_SUMS, PIRLS_ROSTER_RUNG, PIRLS_ROSTER_THETA, PIRLS_ROSTER_DRIFT };

/* The totals: three sums that depend on the kind, then the flags and a rung's movement. */
enum { PIRLS_ROSTER_FLAGS = 3, PIRLS_ROSTER_MOVEMENT, PIRLS_ROSTER_TOTALS };

typedef struct pirls_gpu_roster_args {
    long long first, rows; /* of this launch */
    int kind, width, terms, pairings;
    const double *x, *y, *wp, *offset;
    const pirls_gpu_link *links; /* the terms, and then the pairings */
    const pirls_gpu_call *call;
    const double *beta, *direction;
    const double *inverse, *root, *spread;
    double gap; /* or a rung's length */
    long long param;
    double *gradient, *weight, *parts;
} pirls_gpu_roster_args;

/* Each of the `segments` gets `columns` sums over its rows, which are those of `order` between two
 * `starts`. A row gives the product of the `factors`, and of one value of its line of `matrix`, or
 * of two if there are more columns than its `width`. Any of those arrays may be NULL. */
typedef struct pirls_gpu_segment_args {
    long long segments, columns, width;
    const int *starts, *order;
    const double *factors[3], *matrix;
    double *out;
} pirls_gpu_segment_args;

#endif
