/* Short launches for a card that drives a display, whose watchdog kills work that runs for about
 * two seconds. On any other card these change nothing. */
#ifndef PIRLS_GPU_WATCHDOG_H
#define PIRLS_GPU_WATCHDOG_H

#include "gpu/driver/session.h"

/* FP64 operations for a family's terms at one value of eta. */
enum { PIRLS_GPU_ROW_OPERATIONS = 400 };

/* The rows of a launch that takes so many FP64 operations for each: `most`, or else a smaller
 * multiple of the run. */
int64_t pirls_gpu_launch_rows(const pirls_gpu *gpu, double operations, int64_t most);

/* Follows each such launch. The driver may time all that is queued as one piece of work, so this
 * runs it. */
static inline pirls_status pirls_gpu_pause(pirls_gpu *gpu, pirls_error *error) {
    return gpu->target.watchdog ? pirls_gpu_flush(gpu, error) : PIRLS_OK;
}

#endif
