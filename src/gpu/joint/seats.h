/* The coefficients of a joint design, in terms of the spread that kernels/joint.h describes. */
#ifndef PIRLS_GPU_SEATS_H
#define PIRLS_GPU_SEATS_H

#include "gpu/joint/plan.h"

/* Each array lasts for the call in hand. */
typedef struct pirls_gpu_seating {
    int p;
    pirls_gpu_seat (*seats)[2]; /* on the host, after any transform */
    pirls_gpu_extras extras;
    /* On the device, as kernels/joint.h has them. */
    const double *beta, *direction, *changes;
    const pirls_gpu_seat (*sent)[2];
} pirls_gpu_seating;

/* Free the seats even after a failure. `ranks` is NULL, or each base column's place in a tile. */
pirls_status pirls_gpu_seat_all(const pirls_gpu_problem *problem, const pirls_request *request,
                                const pirls_gpu_route *route, const int *ranks, int padded_etas,
                                pirls_gpu_seating *seating, pirls_error *error);

/* The coefficients that have a seat in an eta. */
pirls_gpu_range pirls_gpu_eta_range(const pirls_joint *joint, const pirls_request *request,
                                    int eta);

#endif
