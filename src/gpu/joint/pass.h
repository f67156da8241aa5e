/* The sums and the ladder of a joint design. */
#ifndef PIRLS_GPU_JOINT_PASS_H
#define PIRLS_GPU_JOINT_PASS_H

#include "gpu/design.h"

/* Queues the request for its `rows`. `result` is the outbox, as for one predictor. */
pirls_status pirls_gpu_joint_pass(const pirls_gpu_problem *problem, const pirls_request *request,
                                  pirls_gpu_rows rows, double *result, pirls_error *error);

#endif
