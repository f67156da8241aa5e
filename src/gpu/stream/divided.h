/* The backend's functions for a problem that is open on a division. */
#ifndef PIRLS_GPU_DIVIDED_H
#define PIRLS_GPU_DIVIDED_H

#include "gpu/stream/division.h"

static inline bool pirls_gpu_is_divided(const pirls_problem *problem) {
    return ((const pirls_gpu_problem *)problem->state)->division != NULL;
}

/* Prepares the division of a problem, whose `state` is set, and uploads the resident responses. */
pirls_status pirls_gpu_divided_open(pirls_problem *problem, pirls_error *error);

/* Each calls the backend's own on the segments. */
pirls_status pirls_gpu_divided_answer(pirls_problem *problem, const pirls_request *request,
                                      pirls_reply *reply, pirls_error *error);
pirls_status pirls_gpu_divided_predict(pirls_problem *problem, const double *beta,
                                       const pirls_root *root, int64_t first, int64_t count,
                                       double *eta, double *square, pirls_error *error);

#endif
