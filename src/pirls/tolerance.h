/* When a fit ends, unless the caller says. NVRTC compiles this too. */
#ifndef PIRLS_TOLERANCE_H
#define PIRLS_TOLERANCE_H

#ifndef __CUDACC__
#include "families/numeric.h"
#endif

enum { PIRLS_DEFAULT_ITERATIONS = 200 };

/* The covariance is from before the last step, and its relative error is that step's change in
 * eta: the tolerance over the root of the rows. */
PIRLS_FN double pirls_default_tolerance(double rows) {
    return fmin(1e-5, fmax(1e-10, 1e-12 * rows));
}

#endif
