/* What a problem keeps on the device: the design, with its data handle, and the response. */
#ifndef PIRLS_GPU_RESIDENT_H
#define PIRLS_GPU_RESIDENT_H

#include "gpu/design.h"

/* The form that suits the problem. If either would do, it is that of any copy that there is. */
const pirls_gpu_design *pirls_gpu_design_of(const pirls_problem *problem);

bool pirls_gpu_is_resident(const pirls_gpu_device *device, const pirls_data *data,
                           const pirls_gpu_design *design);

/* Fills `out` for an entered session, uploading the design unless it is there already. */
pirls_status pirls_gpu_settle(pirls_gpu *gpu, const pirls_data *data,
                              const pirls_gpu_design *design, const pirls_response *response,
                              pirls_gpu_problem *out, pirls_error *error);
/* The same for the response alone. */
pirls_status pirls_gpu_settle_response(pirls_gpu *gpu, const pirls_response *response,
                                       pirls_gpu_problem *out, pirls_error *error);

#endif
