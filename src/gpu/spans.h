/* A pass in several launches, where one would be too long for a watchdog. */
#ifndef PIRLS_GPU_SPANS_H
#define PIRLS_GPU_SPANS_H

#include "gpu/design.h"

/* The design's `transformed` if the request asks for that, and else its `pass`. */
pirls_status pirls_gpu_pass_in_spans(const pirls_gpu_problem *problem, const pirls_request *request,
                                     const pirls_gpu_pass *pass, pirls_error *error);

#endif
