/* Masks and queries, from products with the design. */
#ifndef PIRLS_GPU_QUERY_H
#define PIRLS_GPU_QUERY_H

#include "gpu/design.h"
#include "gpu/driver/module.h"

/* `family` may be NULL. */
pirls_gpu_source pirls_gpu_query_source(const char *family);

/* Gives the problem its marks and masked weights, unless it has them or the mask is empty. It runs
 * its work. */
pirls_status pirls_gpu_mask(pirls_gpu_problem *problem, const pirls_request *request,
                            pirls_error *error);

pirls_status pirls_gpu_query(pirls_gpu_problem *problem, const pirls_request *request,
                             pirls_reply *reply, pirls_error *error);

#endif
