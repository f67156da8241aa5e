/* The gap of a central difference at one row. NVRTC compiles this too. */
#ifndef PIRLS_GAP_H
#define PIRLS_GAP_H

#ifndef __CUDACC__
#include "base/stage.h"
#endif

/* Of eta's scale, or of the logarithm of a parameter. */
#define PIRLS_GAP 1e-4

/* Near an end of eta's domain, the distance from it is the scale. */
PIRLS_STAGE_FN double pirls_drift_gap(const pirls_stage *stage, double gap, double eta,
                                      int by_eta) {
    double below = eta - stage->lower, above = stage->upper - eta;
    double near = PIRLS_GAP * (below < above ? below : above);
    return by_eta && near < gap ? near : gap;
}

#endif
