#include "validation/differences.h"

#include <float.h>
#include <math.h>

/* An estimate takes four steps in a row. */
enum { ESTIMATES = PIRLS_STENCIL_STEPS - 3, WIDE_ESTIMATES = 5, SHORT_STEP = 4 };

double pirls_stencil_offset(int point) {
    return point == 0 ? 0 : (point % 2 ? 2.0 : -2.0) / (1 << (point - 1) / 2);
}

/* Order 0 is the mean of the two neighbours. Each error is a series in h^2. */
static double difference(const double *stencil, int step, int order) {
    double above = stencil[2 * step + 1], below = stencil[2 * step + 2];
    double h = pirls_stencil_offset(2 * step + 1);
    if (order == 0) return above / 2 + below / 2;
    if (order == 1) return (above - below) / (2 * h);
    return ((above - stencil[0]) + (below - stencil[0])) / (h * h);
}

/* Two rounds of Richardson extrapolation, from `step` and from the next, which should agree. */
static pirls_estimate extrapolate(const double *stencil, int step, int order) {
    double d[4];
    for (int k = 0; k < 4; k++) d[k] = difference(stencil, step + k, order);
    for (int k = 0; k < 3; k++) d[k] = d[k + 1] + (d[k + 1] - d[k]) / 3;
    for (int k = 0; k < 2; k++) d[k] = d[k + 1] + (d[k + 1] - d[k]) / 15;
    double gap = fabs(d[1] - d[0]);
    return (pirls_estimate){d[1], isfinite(gap) ? gap : INFINITY};
}

pirls_estimate pirls_stencil_derivative(const double *stencil, double x, int order, double unit) {
    pirls_estimate all[ESTIMATES], best = {NAN, INFINITY};
    for (int k = 0; k < ESTIMATES; k++) {
        double h = pirls_stencil_offset(2 * (k + 3) + 1);
        double size = unit + fabs(stencil[0]) + fabs(x * difference(stencil, k + 3, 1));
        all[k] = extrapolate(stencil, k, order);
        all[k].doubt = 8 * (all[k].doubt + 8 * DBL_EPSILON * size / (order == 1 ? h : h * h));
        if (all[k].doubt < best.doubt) best = all[k];
    }
    /* A formula that has lost digits is a staircase. Short steps then agree perfectly on the slope
     * of one stair, and only the long ones show that it is wrong. So the best estimate is trusted
     * no further than the others bear it out. */
    double dissent = 0;
    for (int k = 0; k < ESTIMATES; k++)
        dissent = fmax(dissent, fabs(all[k].value - best.value) - all[k].doubt);
    best.doubt += 4 * dissent;
    return best;
}

/* Only wide steps count, for the same reason. */
double pirls_stencil_roughness(const double *stencil) {
    double roughness = INFINITY;
    for (int k = 0, used = 0; k < ESTIMATES && used < WIDE_ESTIMATES; k++) {
        pirls_estimate smooth = extrapolate(stencil, k, 0);
        if (isinf(smooth.doubt)) continue;
        roughness = fmin(roughness, fabs(smooth.value - stencil[0]) + smooth.doubt);
        used++;
    }
    return roughness;
}

bool pirls_stencil_is_flat(const double *stencil) {
    return stencil[2 * SHORT_STEP + 1] == stencil[0] || stencil[2 * SHORT_STEP + 2] == stencil[0];
}
