/* Many small models on the device, each fitted whole by one warp. */
#ifndef PIRLS_MANY_DEVICE_H
#define PIRLS_MANY_DEVICE_H

#include "fit/many/call.h"
#include "fit/many/kernels/many.h"
#include "gpu/driver/module.h"

typedef struct pirls_gpu_many_plan {
    int warps; /* in a block */
    char defines[448];
} pirls_gpu_many_plan;

/* The kernel for a call of at most PIRLS_GPU_MANY_COLUMNS columns. The source refers to `plan`. */
pirls_gpu_source pirls_gpu_many_source(const pirls_gpu_target *target, const pirls_many_call *call,
                                       pirls_gpu_many_plan *plan);

/* The expected seconds of the next, without start-up, compilation and upload. It starts nothing.
 * They are infinite if a launch would be too long for the card's watchdog. */
double pirls_gpu_many_seconds(const pirls_many_call *call);

/* Every model of a small design, by fit/many/small.h. Takes the context's lock. */
pirls_status pirls_gpu_fit_small(pirls_many_call *call);

/* ---- device_input.c ---- */

/* Whether the models may go in several launches, which packed values prevent. */
bool pirls_gpu_many_can_cut(const pirls_many_call *call);
/* The most models in one launch, so that their responses keep within the context's limit. */
int64_t pirls_gpu_many_round(const pirls_many_call *call);
/* Fills in the pointers of `args`, for its models from `first` on and a grid of so many warps. The
 * last of the inputs are still in the stream. */
pirls_status pirls_gpu_many_send(pirls_gpu *gpu, const pirls_many_call *call, int64_t first,
                                 int64_t warps, pirls_gpu_many_args *args);

#endif
