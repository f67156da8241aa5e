/* Passes over a design whose widest factor is apart. Its sums stay on the device while any segments
 * add to them, and a pass replies for the other columns alone until they are collected. */
#ifndef PIRLS_GPU_APART_H
#define PIRLS_GPU_APART_H

#include "gpu/design.h"

/* The block that is apart in the passes of this request, or NULL. */
const pirls_block *pirls_gpu_apart(const pirls_gpu_problem *problem, const pirls_request *request);

/* Gives the pass their place, and queues the clearing of it unless the problem `continues`. */
pirls_status pirls_gpu_apart_begin(const pirls_gpu_problem *problem, pirls_gpu_pass *pass,
                                   pirls_error *error);

/* Copies a session's to the reply, or adds them to what it has. The copy comes first, and also
 * moves the other columns' gradient to its place. */
pirls_status pirls_gpu_apart_collect(pirls_gpu *gpu, const pirls_data *data,
                                     const pirls_request *request, bool add, pirls_sums *sums,
                                     pirls_error *error);

#endif
