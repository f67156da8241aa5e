/* Finding coefficients to start from. */
#ifndef PIRLS_START_H
#define PIRLS_START_H

#include "pirls/model.h"

/* The intercept-only fit, which is the start when nothing better is found. */
typedef struct pirls_baseline {
    int64_t column; /* a constant column of the design, or -1 */
    double value;   /* its value */
    double eta;     /* NaN if there is no such fit */
    double deviance;
} pirls_baseline;

/* Leaves the model ready for Newton's method, or not `finite` if no start was found. `given` may be
 * NULL, and is passed over if its objective is not finite or is a hundred times the baseline's.
 * `tolerance` is that of the fit. */
pirls_status pirls_start_find(pirls_model *model, const double *given,
                              const pirls_baseline *baseline, double tolerance);

/* Moves the coefficients well inside the link's domain, and evaluates there. */
pirls_status pirls_start_inside(pirls_model *model, const pirls_baseline *baseline);

/* A typical distance from eta to the nearer end of its domain. */
double pirls_start_reach(const pirls_model *model, const pirls_baseline *baseline);

#endif
