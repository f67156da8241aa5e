/* The argument of the kernels of query.cu, as both they and the host see it. */
#ifndef PIRLS_GPU_KERNELS_QUERY_H
#define PIRLS_GPU_KERNELS_QUERY_H

#ifndef __CUDACC__
#include "gpu/kernels/arguments.h"
#include "pass/rule.h"
#endif

/* What changes from one call to the next. */
typedef struct pirls_gpu_question {
    pirls_rule rule;
    double census;
    long long kind;
} pirls_gpu_question;

typedef struct pirls_gpu_query_args {
    pirls_gpu_rows rows; /* with no stride, and the caller's own weights */
    const pirls_gpu_question *question;
    const double *xv, *eta, *xw; /* products on the span, without the offset; any may be NULL */
    const double *cut;           /* marks the rows with |xv| above it; if NULL, the suspects */
    /* These three go by the row of the design. */
    unsigned char *marks; /* or NULL */
    pirls_gpu_array weights;
    unsigned *listed; /* a bit each, or NULL */
    double *parts;
} pirls_gpu_query_args;

#endif
