/* The arguments of many.cu, for the host and the kernel. */
#ifndef PIRLS_GPU_MANY_ARGUMENTS_H
#define PIRLS_GPU_MANY_ARGUMENTS_H

#ifndef __CUDACC__
#include "fit/many/rules.h"
#include "gpu/kernels/arguments.h"
#endif

enum {
    PIRLS_GPU_MANY_COLUMNS = 32, /* at most: a lane has a row of the Hessian */
    PIRLS_GPU_MANY_ARRAYS = 3    /* y, weights and offset */
};

/* A model's record is its coefficients, their standard errors, and these. */
enum {
    PIRLS_GPU_MANY_DEVIANCE,
    PIRLS_GPU_MANY_DISPERSION,
    PIRLS_GPU_MANY_DF_TEST,
    PIRLS_GPU_MANY_THETA,
    PIRLS_GPU_MANY_SCALARS
};

/* The doubles of shared memory that a warp needs: two factors for each row of a tile, the
 * coefficients, and the Gram matrix with the gradient beside it, at an odd pitch. */
#define PIRLS_GPU_MANY_PITCH(p) (((p) + 1) | 1)
#define PIRLS_GPU_MANY_SHARED(p) (96 + ((p)*PIRLS_GPU_MANY_PITCH(p) + 1) / 2 * 2)

/* A model's value for a row is at row * down + model * across. */
typedef struct pirls_gpu_many_array {
    pirls_gpu_array array;
    long long down, across;
    double *staging; /* a column for each warp, unless it holds columns of doubles already */
} pirls_gpu_many_array;

typedef struct pirls_gpu_many_args {
    pirls_small_rules rules;
    pirls_gpu_many_array arrays[PIRLS_GPU_MANY_ARRAYS];
    long long models;
    int rows, rank; /* of the design and of the penalty */
    /* The design twice over, filled out with zeros to whole tiles: as column-major blocks of 32
     * rows, and of 4. Each makes the loads of one product contiguous. */
    const double *tiles, *fragments;
    const double *peaks;
    const double *penalty, *root; /* S in full, and its root as pirls_penalty has it */
    const double *params;
    long long params_across;   /* 0 if the models share them */
    unsigned long long *queue; /* the next model */

    /* In host memory. A model's mark becomes 1 + its PIRLS_SMALL_ outcome once its record is
     * complete. */
    double *records;
    volatile int *marks;
    const volatile int *cancelled;
} pirls_gpu_many_args;

#endif
