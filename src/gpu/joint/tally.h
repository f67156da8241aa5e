/* What the rows of a joint design have in common. Counts take few values, so the part of a
 * likelihood that depends only on the count and on constants is found once for each. */
#ifndef PIRLS_GPU_TALLY_H
#define PIRLS_GPU_TALLY_H

#include "gpu/design.h"

/* Sets `counted` for a problem that has just been opened, and is not divided. It runs its work. */
pirls_status pirls_gpu_tally(pirls_gpu_problem *problem, pirls_error *error);

/* The `shared` of the request's route. */
unsigned pirls_gpu_shared_inputs(const pirls_gpu_problem *problem, const pirls_request *request);

/* Where the request's rows differ only by a response that is counted, one row for each with its
 * count as the weight. Otherwise those that are given. */
pirls_gpu_rows pirls_gpu_tallied_rows(const pirls_gpu_problem *problem,
                                      const pirls_request *request, pirls_gpu_rows rows);

#endif
