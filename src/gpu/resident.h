/* What a problem keeps on the device: the design, with its data handle, and the response. */
#ifndef PIRLS_GPU_RESIDENT_H
#define PIRLS_GPU_RESIDENT_H

#include "gpu/design.h"

/* The form that suits the problem. If either would do, it is that of any copy that there is. */
const pirls_gpu_design *pirls_gpu_design_of(const pirls_problem *problem);

bool pirls_gpu_is_resident(const pirls_gpu_device *device, const pirls_data *data,
                           const pirls_gpu_design *design);

/* Fills `out` for an entered session, uploading the design unless it is there already. */
pirls_status pirls_gpu_settle(pirls_gpu *gpu, const pirls_data *whole,
                              const pirls_gpu_design *design, const pirls_response *response,
                              pirls_gpu_problem *out, pirls_error *error);
/* The same for the response alone. */
pirls_status pirls_gpu_settle_response(pirls_gpu *gpu, const pirls_response *response,
                                       pirls_gpu_problem *out, pirls_error *error);

/* The arrays of a joint design, which may be NULL: its offsets, and then its family's columns. */
static inline int pirls_gpu_joint_arrays(const pirls_joint *joint) {
    return joint ? joint->count + joint->column_count : 0;
}

static inline pirls_array pirls_gpu_joint_array(const pirls_joint *joint, int k) {
    return k < joint->count ? joint->offsets[k] : joint->columns[k - joint->count];
}

/* Settles their rows from `first` on. */
pirls_status pirls_gpu_settle_arrays(pirls_gpu *gpu, const pirls_joint *joint, int64_t first,
                                     int64_t rows, pirls_gpu_problem *out, pirls_error *error);

#endif
