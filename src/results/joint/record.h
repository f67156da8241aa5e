/* What a fit with several predictors has beyond any other. */
#ifndef PIRLS_RESULTS_JOINT_RECORD_H
#define PIRLS_RESULTS_JOINT_RECORD_H

#include "pass/joint.h"

/* The fit's coefficients are as the caller sees them.
 *
 * Its `direction` is how far they moved on their way to infinity. Its `sway` is a mix of the
 * directions that the limit leaves open, so long that a quantity is undetermined if its change
 * along that is more than PIRLS_UNDETERMINED standard errors. Its `cut` is 0. */
struct pirls_fit_joint {
    int64_t count;
    int64_t first[PIRLS_MAX_ETAS + 1]; /* coefficient of each predictor, and the end of the last */
    int64_t diverges[PIRLS_MAX_ETAS];
    char advice[512]; /* empty where that of the outcome serves */
};

enum { PIRLS_UNDETERMINED = 30 };

#endif
