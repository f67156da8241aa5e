/* What the host and the kernels both know: plain C, compiled by cc and at the head of every module.
 * Pointers are to memory that the device can reach. */
#ifndef PIRLS_GPU_ARGUMENTS_H
#define PIRLS_GPU_ARGUMENTS_H

#ifndef __CUDACC__
#include "families/stage.h"
#endif

enum {
    PIRLS_GPU_RUN = 256,   /* rows in a run of a subsample */
    PIRLS_GPU_PARAMS = 16, /* PIRLS_MAX_PARAMS */
    PIRLS_GPU_RUNGS = 8    /* PIRLS_LADDER_RUNGS */
};

/* The result of a pass is these totals, then the gradient, then the Gram matrix, column-major and
 * packed, of which only the upper triangle is written. The flags are held as a double. */
enum {
    PIRLS_GPU_DEVIANCE,
    PIRLS_GPU_PEARSON,
    PIRLS_GPU_PRIOR_WEIGHT,
    PIRLS_GPU_FLAGS,
    PIRLS_GPU_TOTALS
};

typedef struct pirls_gpu_array {
    const void *values; /* NULL if absent */
    long long type;     /* a pirls_type */
} pirls_gpu_array;

typedef struct pirls_gpu_matrix {
    const void *values;
    long long leading, columns;
    int single, row_major; /* float32; the layout */
} pirls_gpu_matrix;

/* Of the rows in every `stride`-th run, `count` from the `first` on. `first` is a multiple of the
 * run and `stride` is at least 1. Arrays that go with a span have `count` values, side by side. */
typedef struct pirls_gpu_span {
    long long first, count, stride;
} pirls_gpu_span;

/* The values that change from one call to the next. They travel through memory, not as arguments,
 * so that a graph can be replayed. */
typedef struct pirls_gpu_call {
    pirls_stage stage;
    double params[PIRLS_GPU_PARAMS];
    double step[PIRLS_GPU_RUNGS];
    double dispersion;
} pirls_gpu_call;

/* All that a row's term needs besides X beta. */
typedef struct pirls_gpu_rows {
    pirls_gpu_array y, weights, offset;
    pirls_gpu_span span;
    const pirls_gpu_call *call;
} pirls_gpu_rows;

#endif
