/* The arguments of the kernels that take a row entry by entry. */
#ifndef PIRLS_GPU_KERNELS_ENTRIES_H
#define PIRLS_GPU_KERNELS_ENTRIES_H

#ifndef __CUDACC__
#include "gpu/kernels/arguments.h"
#endif

/* A pirls_root, with its number of others. */
typedef struct pirls_gpu_root_view {
    long long first, levels, q;
    const double *others, *by_level, *variance;
} pirls_gpu_root_view;

typedef struct pirls_gpu_squares_args {
    pirls_gpu_matrix x; /* as in pirls_gpu_columns */
    pirls_gpu_span span;
    pirls_gpu_root_view root;
    double *out;
} pirls_gpu_squares_args;

/* Lines are laid out as pass/request.h says. */
typedef struct pirls_gpu_clusters_args {
    pirls_gpu_matrix x;
    pirls_gpu_span span;
    pirls_gpu_root_view root;
    pirls_gpu_array labels, weights;
    const double *scores,
        *slopes; /* of the span's rows; those with a slope above `cut` have none */
    double cut;
    const long long *picks;
    long long first, count, width; /* of the lines */
    double *lines;                 /* and then a value that is 1 if a term was not finite */
    int *exponents;                /* of each sum's largest term, biased */
    unsigned long long *limbs;     /* two for each sum, in each of the copies */
    long long copies;
} pirls_gpu_clusters_args;

#endif
