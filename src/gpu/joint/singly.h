/* The sums of a joint design from the base's own kernels, which take one slope or weight at a time.
 * So a wide matrix gets the panels, and a table its lists. */
#ifndef PIRLS_GPU_SINGLY_H
#define PIRLS_GPU_SINGLY_H

#include "gpu/joint/seats.h"

/* A chunk of the rows. */
typedef struct pirls_gpu_singly {
    const pirls_gpu_problem *problem;
    const pirls_request *request;
    const pirls_gpu_route *route;
    const pirls_gpu_seating *seating;
    pirls_gpu_rows rows;
    double *spare, *extras; /* room for an array, and for the extra columns */
    int64_t leading;
    double *result; /* of the whole pass, on the device, to which the sums are added */
} pirls_gpu_singly;

/* Writes the extra columns, which the next two read. */
pirls_status pirls_gpu_singly_begin(const pirls_gpu_singly *chunk, pirls_error *error);
pirls_status pirls_gpu_singly_slope(const pirls_gpu_singly *chunk, int eta, const double *slope,
                                    pirls_error *error);
/* For the etas j <= k. */
pirls_status pirls_gpu_singly_weight(const pirls_gpu_singly *chunk, int j, int k,
                                     const double *weight, pirls_error *error);

/* Queues pirls_place_gram if the arguments have columns, and otherwise pirls_place_gradient. */
pirls_status pirls_gpu_place(pirls_gpu *gpu, pirls_gpu_place_args args, pirls_error *error);

#endif
