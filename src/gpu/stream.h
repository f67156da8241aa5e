/* Bringing a segment's rows to its device. The lane is locked, and `gpu` is its entered session. */
#ifndef PIRLS_GPU_STREAM_H
#define PIRLS_GPU_STREAM_H

#include "gpu/division.h"

/* Uploads a resident segment, or does once what a streamed one would otherwise do in each pass. */
pirls_status pirls_gpu_prepare(pirls_gpu *gpu, pirls_gpu_division *division,
                               pirls_gpu_segment *segment, pirls_error *error);

/* Fills the slot with a streamed segment's part of `response`, which `out` is pointed to, and of
 * the design if that is wanted. Only every `stride`-th run of rows need arrive. */
pirls_status pirls_gpu_stream(pirls_gpu_division *division, const pirls_gpu_segment *segment,
                              const pirls_response *response, bool with_design, int64_t stride,
                              pirls_gpu_problem *out, pirls_error *error);

#endif
