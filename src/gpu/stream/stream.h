/* Bringing a segment's rows to its device, with its lane locked and the lane's session entered. */
#ifndef PIRLS_GPU_STREAM_H
#define PIRLS_GPU_STREAM_H

#include "gpu/stream/division.h"

/* Finds or makes a form of the segment, which uploads a resident one. The stride of that is 1. */
pirls_status pirls_gpu_prepare(pirls_gpu *gpu, pirls_gpu_division *division,
                               pirls_gpu_segment *segment, int64_t stride,
                               const pirls_gpu_form **prepared, pirls_error *error);

/* Fills the slot with the form's rows of `response` and of any arrays of a joint design, at which
 * it points `out`, and of the design if that is wanted. */
pirls_status pirls_gpu_stream(pirls_gpu_division *division, const pirls_gpu_segment *segment,
                              const pirls_gpu_form *form, const pirls_response *response,
                              bool with_design, pirls_gpu_problem *out, pirls_error *error);

#endif
