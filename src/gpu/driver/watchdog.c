#include "gpu/driver/watchdog.h"

#include <math.h>

/* At the card's peak rate, which leaves room for a kernel that gets a tenth of that. */
static const double LAUNCH_SECONDS = 0.05;

int64_t pirls_gpu_launch_rows(const pirls_gpu *gpu, double operations, int64_t most) {
    if (!gpu->target.watchdog) return most;
    double runs = LAUNCH_SECONDS * pirls_gpu_double_rate(&gpu->target) / operations / PIRLS_GPU_RUN;
    return (int64_t)fmin(fmax(floor(runs), 1) * PIRLS_GPU_RUN, (double)most);
}
