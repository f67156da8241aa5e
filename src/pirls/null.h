/* The null model. */
#ifndef PIRLS_NULL_H
#define PIRLS_NULL_H

#include "pirls/guess.h"

/* Sets the baseline's `eta` and `deviance` from the best constant plus the offset. Both are NaN if
 * no constant is valid, and `eta` also if it is no place to start from: on the edge of the domain,
 * or on its way to infinity. */
pirls_status pirls_null_fit(pirls_run *run, pirls_baseline *baseline);

/* The deviance at eta = offset, or NaN if that is not valid. */
pirls_status pirls_null_at_offset(pirls_run *run, double *deviance);

#endif
